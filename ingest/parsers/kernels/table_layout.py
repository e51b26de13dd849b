"""A printed table: how its lines are cut into columns, and the figures in each row."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ingest.lines import Line
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.figures import Figure, Measured, Rate, Rated, gather, gather_rates
from ingest.parsers.kernels.params import Params
from ingest.parsers.kernels.table_cells import (
    FIGURE,
    GAPS,
    TableColumn,
    are_heads,
    heads_by_alignment,
    names_time,
    read_columns,
    split_cells,
    split_commas,
    split_words,
    with_sizes_named,
)
from ingest.parsers.kernels.table_units import BareFigures, Caption
from ingest.parsers.kernels.units import (
    RateUnit,
    ms_per,
    rate_unit,
    scaled,
)
from ingest.setups import Setup

MOST_PADDING = 12


@dataclass
class Table:
    columns: list[TableColumn]
    first_row: list[str]
    split: Callable[[str], list[str]]
    has_index: bool
    heads: Line
    is_continued: bool  # pandas prints the columns that did not fit as another table below
    width: int  # of its line of heads
    title: str | None = None
    caption: Caption = field(default_factory=Caption)
    params: Params = field(default_factory=dict)
    setup: Setup = field(default_factory=Setup)
    settings_by_index: dict[str, Params] = field(default_factory=dict)

    def holds(self, what: str) -> bool:
        return any(column.holds == what for column in self.columns)

    def give_unit(self, unit: RateUnit | float) -> None:
        """To the columns that lack one. A unit of time is given as its milliseconds."""
        for index, column in enumerate(self.columns):
            if isinstance(unit, RateUnit) and column.holds == "unitless" and not names_time(column.head):
                self.columns[index] = TableColumn(column.head, "rate", rate=unit)
            elif isinstance(unit, RateUnit) and column.holds == "rate" and "/" not in column.head:
                self.columns[index] = column._replace(rate=column.rate or unit)
            elif not isinstance(unit, RateUnit) and column.holds == "unitless":
                self.columns[index] = TableColumn(column.head, "time", unit)


class TableRow(NamedTuple):
    table: Table
    line: Line
    settings: Params
    cells: list[str]

    @property
    def bare(self) -> BareFigures:
        pairs = zip(self.table.columns, self.cells, strict=True)
        found = {
            column.head: scaled(read_number(cell), 1) for column, cell in pairs if column.holds == "unitless"
        }
        return BareFigures(
            self.table.params | self.settings, {head: one for head, one in found.items() if one}
        )


def measured_in(row: TableRow) -> Sequence[Measured | Rated]:
    """A rate beside a time was worked out from it, and adds nothing."""
    times: list[Figure] = []
    rates: list[Rate] = []
    for column, cell in zip(row.table.columns, row.cells, strict=True):
        figure = FIGURE.fullmatch(cell)
        if column.holds == "time" and cell not in GAPS:
            unit_ms = ms_per(figure[2]) if figure and figure[2] else column.unit_ms
            times.append(Figure(column.head, figure[1] if figure and unit_ms else cell, unit_ms or 0))
        elif column.rate and cell not in GAPS:
            unit = rate_unit(figure[3]) if figure and figure[3] else column.rate
            rates.append(Rate(column.head, figure[1] if figure and not figure[2] else cell, unit))
    if not row.table.holds("time"):
        return gather_rates(rates)
    return [replace(measured, is_per_call=True) for measured in gather(times)]


def whole_rows(rows: Sequence[TableRow]) -> list[BareFigures]:
    """Joins the parts of a row that pandas has wrapped."""
    whole: dict[Hashable, BareFigures] = {}
    for settings, figures in (row.bare for row in rows):
        whole.setdefault(frozenset(settings.items()), BareFigures(settings, {})).figures.update(figures)
    return list(whole.values())


def lay_out(heads_line: Line, row_text: str) -> Table | None:
    """The first way of cutting the two lines that gives a head for every cell."""
    is_continued = heads_line.text.rstrip().endswith("\\")
    heads_text, row_text = heads_line.text.rstrip(" \\"), row_text.rstrip(" \\")
    for split, heads in (
        (split_cells, split_cells(heads_text)),
        (split_cells, heads_by_alignment(heads_text, row_text) if "|" not in row_text else []),
        (split_words, split_words(heads_text) if "|" not in row_text else []),
        (split_commas, split_commas(heads_text) if " " not in row_text else []),
    ):
        cells = split(row_text)
        if not any(figure and figure[2] for figure in map(FIGURE.fullmatch, cells)):
            heads = with_sizes_named(heads)
        if cells[:1] == ["0"] and heads[:1] == [""] and len(heads) == len(cells):
            heads = heads[1:]
        has_index = len(cells) == len(heads) + 1 and cells[0].isdigit()
        if row_text.startswith("0  ") and heads_text.startswith("   ") and not has_index:
            continue  # a frame's first row, cut short
        if len(cells) == len(heads) + has_index and (are_heads(heads) or (has_index and len(heads) == 1)):
            cells = cells[has_index:]
            columns = read_columns(heads, cells)
            return Table(columns, cells, split, has_index, heads_line, is_continued, len(heads_text))
    return None


def are_wrapped_heads(start: str, end: str, row_text: str) -> bool:
    """They break where the first row does, give or take the padding that a copy loses."""
    is_broken_alike = len(end) < len(row_text) and abs(len(start) - len(row_text)) <= MOST_PADDING
    heads = split_cells(start + end) if is_broken_alike and "  " in start.strip() else []
    return are_heads(heads) and len(split_cells(end)) < len(split_cells(row_text)) - 1


def is_cut(text: str, cells: list[str], width: int) -> bool:
    """pandas pads every line to one width, so a short one whose last number lost decimals is cut."""
    decimals = [len(cell.partition(".")[2]) for cell in cells[-2:]]
    return len(text.rstrip()) < width and decimals[-1] < decimals[0]

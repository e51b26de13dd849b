"""Tables that a benchmark prints: Triton's perf_report, a pandas frame, Markdown or padded columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.kernels.figures import Figure, gather
from ingest.parsers.kernels.free_text import is_free_text
from ingest.parsers.kernels.params import Params, has_size, read_value, take_params
from ingest.parsers.kernels.surroundings import Surroundings
from ingest.parsers.kernels.table_cells import (
    FIGURE,
    LONGEST_ROW,
    TableColumn,
    are_heads,
    heads_by_alignment,
    is_rule,
    read_columns,
    split_cells,
    split_words,
)
from ingest.parsers.kernels.units import MS_PER_UNIT, TIME_MARKERS, UNIT_IN_NAME_MARKERS, ms_per
from ingest.parsers.kernels.vocabulary import is_size, speaks_of_kernels
from ingest.patterns import lazy_pattern

MOST_PADDING = 12
NO_UNIT_ADVICE = (
    "If they are times, give the time unit, as with a line `# roofwatch: unit=ms` above the table."
)

_TITLE = lazy_pattern(r"([^/\\]{1,120}):")
# Tables of a whole model, and Nsight's of API calls, copies and ranges.
_OF_NO_KERNEL = lazy_pattern(
    r"ttft|tpot|\bitl\b|\bt/s|tok(?:en)?s?/s|first.token|per.token|\bload|e2e|time \(%\) +total time", re.I
)
_NAMES_THE_VARIANT = lazy_pattern(r"provider|backend|impl\w*|variant|method|kernel|version|name|op\w*", re.I)
_GAPS = ("", "-", "--", "N/A", "n/a", "NaN", "nan", "None", "OOM", "...")


@dataclass
class _Table:
    columns: list[TableColumn]
    split: Callable[[str], list[str]]
    has_index: bool
    title: str | None
    params: Params
    is_continued: bool  # pandas prints the columns that did not fit as another table below
    width: int  # of its line of heads
    settings_by_index: dict[str, Params] = field(default_factory=dict)


class PrintedTable(Parser):
    format = "table"
    # A frame with no unit is found by its first index, or by an input that Triton has made a float.
    markers = (*TIME_MARKERS, *UNIT_IN_NAME_MARKERS, "\n0  ", ".0  ")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.surroundings = Surroundings(reading)
        self.table: _Table | None = None
        self.unfinished: _Table | None = None
        self.last_hopeful_line = 0

    def read(self, line: Line) -> bool:
        text = line.text if len(line.text) <= LONGEST_ROW else ""
        if self.table and self._continue(line, text, self.table):
            return True
        self.table = None
        cells = split_cells(text)
        if len(cells) == 1 and self.following:
            cells = split_words(text)
        if len(cells) > 1 and any(map(FIGURE.fullmatch, cells)):
            self.table = self._start(line)
        elif are_heads(cells) or are_heads(split_words(text)):
            self.last_hopeful_line = self.last_hopeful_line if self.following else line.number
        self.following = bool(self.table) or line.number - self.last_hopeful_line < 2
        return self.table is not None and self._continue(line, text, self.table)

    def _start(self, first_row: Line) -> _Table | None:
        above = [line for line in self.reading.lines_before(first_row, 4) if not is_rule(line.text or "-")]
        if not above or len(above[-1].text) > LONGEST_ROW or _OF_NO_KERNEL.search(above[-1].text):
            return None
        if len(above) > 1 and _are_wrapped_heads(above[-2].text, above[-1].text, first_row.text):
            self.reading.warn(
                above[-2], "A terminal has wrapped this table, so it was left out. Paste it unwrapped."
            )
            return None
        title = _TITLE.fullmatch(above[-2].text.strip()) if len(above) > 1 else None
        table = _lay_out(above[-1].text, first_row.text, title[1] if title else None)
        if table is None or all(column.holds in ("setting", "other") for column in table.columns):
            return None
        self.surroundings.catch_up(above[-1])
        if table.has_index and (unfinished := self.unfinished):
            table.title, table.settings_by_index = unfinished.title, unfinished.settings_by_index
        elif not self._is_of_kernels(table, first_row):
            return None
        self.unfinished = table if table.is_continued else None
        table.title = table.title or self.surroundings.title
        table.params = self.surroundings.params
        self._settle_unit(above[-1], table)
        return table

    def _is_of_kernels(self, table: _Table, first_row: Line) -> bool:
        around = self.surroundings
        heads = [column.head for column in table.columns]
        is_named = any(
            map(speaks_of_kernels, [*heads, first_row.text, table.title or "", around.title or ""])
        )
        if around.is_other_software or not any(column.holds == "time" for column in table.columns):
            is_triton = table.has_index and table.title is not None
            return is_triton or (is_named and any(map(is_size, heads)))
        return is_named or table.has_index or any(map(is_size, heads)) or has_size(around.params)

    def _settle_unit(self, heads: Line, table: _Table) -> None:
        held = {column.holds for column in table.columns}
        if "unitless" in held and (unit := self.reading.time_unit):
            table.columns = [
                TableColumn(column.head, "time", MS_PER_UNIT[unit]) if column.holds == "unitless" else column
                for column in table.columns
            ]
        elif "unitless" in held:
            self.reading.warn(
                heads, f"This table gives no unit, so its values were left out. {NO_UNIT_ADVICE}"
            )
        elif "time" not in held:
            self.reading.warn(
                heads, "This table holds rates, not times, so it was left out. Have the script report times."
            )
        if any(column.head == "..." for column in table.columns):
            self.reading.warn(heads, "pandas left columns out of this table. Print it with to_string().")

    def _continue(self, line: Line, text: str, table: _Table) -> bool:
        if text.strip() and is_rule(text):
            return True
        cells = table.split(text.rstrip(" \\"))
        index = cells.pop(0) if table.has_index and cells else ""
        if not any(map(FIGURE.fullmatch, cells)) or (table.has_index and not index.isdigit()):
            return bool(cells) and all(cell in _GAPS for cell in cells)
        if table.has_index and _is_cut(text, cells, table.width):
            self.reading.warn(line, "This row is cut off, so it was left out.")
        elif len(cells) == len(table.columns):
            self._read_row(line, table, index, cells)
        elif table.has_index or len(cells) > 2:
            self.reading.warn(line, f"This row does not have {len(table.columns)} cells, so it was left out.")
        else:
            return False
        self.surroundings.skip(line)
        return True

    def _read_row(self, line: Line, table: _Table, index: str, cells: list[str]) -> None:
        settings = dict(table.settings_by_index.get(index, {}))
        figures: list[Figure] = []
        for column, cell in zip(table.columns, cells, strict=True):
            if column.holds == "setting" and cell:
                rest, pairs = take_params(cell) if "=" in cell else (cell, {})
                settings |= pairs | ({column.head or "name": read_value(rest)} if rest else {})
            elif column.holds == "time" and cell not in _GAPS:
                figure = FIGURE.fullmatch(cell)
                unit_ms = ms_per(figure[2]) if figure and figure[2] else column.unit_ms
                figures.append(Figure(column.head, figure[1] if figure and unit_ms else cell, unit_ms or 0))
        if table.is_continued:
            table.settings_by_index[index] = settings
        for measured in gather(figures):
            params = table.params | settings
            if not measured.subject and (key := _variant_key(settings)):
                measured.subject = str(params.pop(key))
            measured.is_per_call = True
            if kernel := measured.to_kernel(self.format, (line.excerpt(),), table.title, params):
                self.reading.emit(kernel.model_copy(update={"setup": self.surroundings.setup}))
            else:
                self.reading.warn(
                    line, "A cell of this row is not a median or mean above zero, so it was left out."
                )


def _lay_out(heads_text: str, row_text: str, title: str | None) -> _Table | None:
    """The first way of cutting the two lines that gives a head for every cell."""
    is_continued = heads_text.rstrip().endswith("\\")
    heads_text, row_text = heads_text.rstrip(" \\"), row_text.rstrip(" \\")
    for split, heads in (
        (split_cells, split_cells(heads_text)),
        (split_cells, heads_by_alignment(heads_text, row_text) if "|" not in row_text else []),
        (split_words, split_words(heads_text) if "|" not in row_text else []),
    ):
        cells = split(row_text)
        if cells[:1] == ["0"] and heads[:1] == [""] and len(heads) == len(cells):
            heads = heads[1:]
        has_index = len(cells) == len(heads) + 1 and cells[0].isdigit()
        if row_text.startswith("0  ") and heads_text.startswith("   ") and not has_index:
            continue  # a frame's first row, cut short
        if len(cells) == len(heads) + has_index and (are_heads(heads) or (has_index and len(heads) == 1)):
            columns = read_columns(heads, cells[has_index:], title or "", has_index)
            return _Table(columns, split, has_index, title, {}, is_continued, len(heads_text))
    return None


def _are_wrapped_heads(start: str, end: str, row_text: str) -> bool:
    """They break where the first row does, give or take the padding that a copy loses."""
    is_broken_alike = len(end) < len(row_text) and abs(len(start) - len(row_text)) <= MOST_PADDING
    heads = split_cells(start + end) if is_broken_alike and "  " in start.strip() else []
    return are_heads(heads) and len(split_cells(end)) < len(split_cells(row_text)) - 1


def _is_cut(text: str, cells: list[str], width: int) -> bool:
    """pandas pads every line to one width, so a short one whose last number lost decimals is cut."""
    decimals = [len(cell.partition(".")[2]) for cell in cells[-2:]]
    return len(text.rstrip()) < width and decimals[-1] < decimals[0]


def _variant_key(settings: Params) -> str | None:
    """Finds, in a table of one time a row, the column that says whose time it is."""
    worded = [
        key
        for key, value in settings.items()
        if isinstance(value, str) and not value.startswith("[") and not is_free_text(value, key)
    ]
    return next(filter(_NAMES_THE_VARIANT.fullmatch, worded), worded[0] if worded else None)

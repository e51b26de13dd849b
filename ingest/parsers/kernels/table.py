"""Tables that a benchmark prints: Triton's perf_report, a pandas frame, Markdown or padded columns."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.figures import Figure, Measured, Rate, Rated, gather, gather_rates
from ingest.parsers.kernels.free_text import SENTENCE_WORDS, is_free_text
from ingest.parsers.kernels.params import Params, has_size, is_shape, read_value, take_params, tidy
from ingest.parsers.kernels.surroundings import Surroundings
from ingest.parsers.kernels.table_cells import (
    FIGURE,
    GAPS,
    LONGEST_ROW,
    TableColumn,
    are_heads,
    heads_by_alignment,
    is_rule,
    names_time,
    read_columns,
    read_size,
    split_cells,
    split_commas,
    split_words,
    with_bare_figures,
    with_sizes_named,
)
from ingest.parsers.kernels.table_units import TUTORIAL_MARKERS, Caption, Row, assumed_unit, read_caption
from ingest.parsers.kernels.units import (
    MS_PER_UNIT,
    RATE_MARKERS,
    RATE_UNIT,
    TIME_MARKERS,
    UNIT_IN_NAME_MARKERS,
    RateUnit,
    ms_per,
    rate_in_name,
    rate_unit,
    rates_in,
    scaled,
    unit_in_name,
)
from ingest.parsers.kernels.vocabulary import (
    DEVICE_WORDS,
    IMPLEMENTATION_WORDS,
    is_size,
    operator_in,
    precision_in,
    speaks_of_kernels,
    words,
)
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

MOST_PADDING = 12
MOST_HELD_ROWS = 5000
LINES_TO_FIRST_ROW = 8  # from a sentence, past blank lines, a fence, a title, the heads and a rule
CAPTION_REACH = 8
UNIT_ADVICE = (
    "Are they TFLOPS, GB/s or times? Write `in TFLOPS` or `in GB/s` above the table, or give the time unit, "
    "as with a line `# roofwatch: unit=ms` there."
)

_TITLE = lazy_pattern(r"(.{1,120}):")
_EQUAL_SIZES = lazy_pattern(r"[MNKmnk](?: ?= ?[MNKmnk]){1,2}")
_MAY_INTRODUCE = lazy_pattern("|".join((RATE_UNIT, *TUTORIAL_MARKERS)))
_OF_A_MODEL = lazy_pattern(r"model|price|vram|tdp|tps|mem(?:ory)?(?: size)?(?: \(gb\))?", re.I)
_NAMES_THE_DEVICE = lazy_pattern(r"gpu|device|card|hardware", re.I)
# Tables of a whole model, and Nsight's of API calls, copies and ranges.
_OF_NO_KERNEL = lazy_pattern(
    r"ttft|tpot|\bitl\b|\bt/s|tok(?:en)?s?/s|first.token|per.token|\bload|e2e|time \(%\) +total time", re.I
)
_NAMES_THE_VARIANT = lazy_pattern(r"provider|backend|impl\w*|variant|method|kernel|version|name|op\w*", re.I)


@dataclass
class _Table:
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


class _Row(NamedTuple):
    table: _Table
    line: Line
    settings: Params
    cells: list[str]

    @property
    def bare(self) -> Row:
        pairs = zip(self.table.columns, self.cells, strict=True)
        found = {
            column.head: scaled(read_number(cell), 1) for column, cell in pairs if column.holds == "unitless"
        }
        return Row(self.table.params | self.settings, {head: one for head, one in found.items() if one})


class PrintedTable(Parser):
    format = "table"
    # A frame with no unit is found by its first index, or by an input that Triton has made a float.
    markers = (*TIME_MARKERS, *UNIT_IN_NAME_MARKERS, *RATE_MARKERS, "\n0  ", ".0  ", *TUTORIAL_MARKERS)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.surroundings = Surroundings(reading)
        self.table: _Table | None = None
        self.unfinished: _Table | None = None
        self.held: list[_Row] = []  # of a table with no unit, which only all its figures can tell
        self.last_hopeful_line = 0
        self.follows_until = 0  # a line's number

    def read(self, line: Line) -> bool:
        text = line.text if len(line.text) <= LONGEST_ROW else ""
        if self.table and self._continue(line, text, self.table):
            return True
        self.table = None
        if self.held and not self.unfinished:
            self.finish()
        cells = split_cells(text)
        if len(cells) == 1 and self.following:
            cells = split_words(text)
        if len(cells) == 1 and line.number <= self.follows_until:
            cells = split_commas(text)
        if len(cells) > 1 and any(map(FIGURE.fullmatch, cells)):
            self.table = self._start(line)
        elif are_heads(cells) or are_heads(split_words(text)):
            self.last_hopeful_line = self.last_hopeful_line if self.following else line.number
        # A logger's line introduces no table, and a log may have a rate on every line.
        if not self.table and line.stamp is None and _MAY_INTRODUCE.search(text):
            self.follows_until = line.number + LINES_TO_FIRST_ROW
        self.following = (
            bool(self.table) or line.number - self.last_hopeful_line < 2 or line.number < self.follows_until
        )
        return self.table is not None and self._continue(line, text, self.table)

    def finish(self) -> None:
        rows, self.held = self.held, []
        if not rows:
            return
        first = rows[0].table
        unit = assumed_unit(first.title or "", first.caption, _whole_rows(rows))
        if unit is None:
            self.reading.warn(
                first.heads, f"This table gives no unit, so its values were left out. {UNIT_ADVICE}"
            )
        for table in {id(row.table): row.table for row in rows}.values() if unit else ():
            table.give_unit(unit or 0)
        for row in rows:
            self._emit(row, is_unit_assumed=unit is not None)

    def _start(self, first_row: Line) -> _Table | None:
        above = [line for line in self.reading.lines_before(first_row, 4) if not is_rule(line.text or "-")]
        if not above or len(above[-1].text) > LONGEST_ROW or _OF_NO_KERNEL.search(above[-1].text):
            return None
        if len(above) > 1 and _are_wrapped_heads(above[-2].text, above[-1].text, first_row.text):
            self.reading.warn(
                above[-2], "A terminal has wrapped this table, so it was left out. Paste it unwrapped."
            )
            return None
        if (table := _lay_out(above[-1], first_row.text)) is None:
            return None
        unfinished = self.unfinished if table.has_index else None
        if unfinished:
            table.title, table.caption, table.heads = unfinished.title, unfinished.caption, unfinished.heads
            table.settings_by_index = unfinished.settings_by_index
        else:
            self.finish()
            title = _TITLE.fullmatch(above[-2].text.strip()) if len(above) > 1 else None
            table.title = title[1] if title and not set("/\\") & set(rate_in_name(title[1])[0]) else None
            before = self.reading.lines_before(table.heads, CAPTION_REACH)
            table.caption = read_caption([line.text for line in before])
        self._find_bare_figures(table, first_row, is_rest=unfinished is not None)
        is_measured = any(map(table.holds, ("time", "unitless", "rate")))
        if not is_measured and not (table.is_continued and table.has_index and table.title):
            return None
        self.surroundings.catch_up(above[-1])
        if not unfinished and not self._is_of_kernels(table, first_row):
            return None
        self.unfinished = table if table.is_continued else None
        table.params, table.setup = self.surroundings.params, self.surroundings.setup
        self._settle_unit(table)
        table.title = self._name(table)
        return table

    def _find_bare_figures(self, table: _Table, first_row: Line, is_rest: bool) -> None:
        is_plot = table.title is not None and " " not in table.title and "|" not in first_row.text
        is_frame = table.has_index or (is_plot and "." in table.first_row[-1])
        caption = table.caption
        # Flash attention is as often a model's setting as the subject.
        is_hinted = caption.likely_rate and operator_in(caption.operator or "") not in (None, "attention")
        if is_frame or caption.rate or is_hinted:
            table.columns = with_bare_figures(table.columns, table.first_row, is_frame, 0 if is_rest else 1)

    def _is_of_kernels(self, table: _Table, first_row: Line) -> bool:
        around = self.surroundings
        heads = [column.head for column in table.columns]
        labels = [*heads, first_row.text, table.title or "", around.title or ""]
        is_named = any(map(speaks_of_kernels, labels))
        is_sized = any(is_size(head.partition("=")[0]) for head in heads)
        if table.holds("time") and not around.is_other_software:
            return is_named or table.has_index or is_sized or has_size(around.params)
        if table.has_index and table.title is not None:
            return True
        if table.holds("time"):
            return is_named and is_sized
        # A data sheet has rates and number formats too, but no operator and no shape.
        has_shape = any(map(is_shape, table.first_row))
        has_operator = any(map(operator_in, labels)) or bool(table.caption.operator)
        is_implemented = any(word in IMPLEMENTATION_WORDS for head in heads for word in words(head))
        is_swept = is_sized or has_shape
        is_matmul = {"m", "n", "k"} <= {head.lower() for head in heads} or any(
            map(_EQUAL_SIZES.fullmatch, heads)
        )
        if any(map(_OF_A_MODEL.fullmatch, heads)) and not (is_matmul or has_shape):
            return False
        is_stated = table.holds("rate") or table.caption.rate is not None
        return is_matmul or (is_named and is_swept) or (is_stated and (has_operator or is_implemented))

    def _settle_unit(self, table: _Table) -> None:
        """What the title says goes before what the user gave for all tables, and that before a sentence."""
        title, given = table.title or "", self.reading.time_unit
        in_title = table.caption.rate if table.title and rates_in(title) else unit_in_name(title)[1]
        for unit in filter(None, (in_title, given and MS_PER_UNIT[given], table.caption.rate)):
            table.give_unit(unit)
        has_figures = table.holds("time") or table.holds("unitless") or any(one.rate for one in table.columns)
        if table.holds("rate") and not has_figures:
            self.reading.warn(
                table.heads,
                "This table's rates are in neither TFLOPS nor GB/s, so they were left out. "
                "If they are, say so above the table; otherwise have the script report times.",
            )
        if any(column.head == "..." for column in table.columns):
            self.reading.warn(
                table.heads, "pandas left columns out of this table. Print it with to_string()."
            )

    def _name(self, table: _Table) -> str | None:
        """A sentence is no name, but may hold the operator's."""
        title = table.title and (tidy(rate_in_name(table.title)[0]) if rates_in(table.title) else table.title)
        if table.holds("time") and not (title and is_free_text(title)):
            return title or self.surroundings.title
        is_label = title and not is_free_text(title) and not (" " in title and SENTENCE_WORDS.search(title))
        if title and is_label and (operator_in(title) or table.has_index):
            return title
        script = self.surroundings.title
        return table.caption.operator or (script if script and operator_in(script) else title or script)

    def _continue(self, line: Line, text: str, table: _Table) -> bool:
        if text.strip() and is_rule(text):
            return True
        cells = table.split(text.rstrip(" \\"))
        if len(cells) < (width := len(table.columns) + table.has_index) and "|" not in text:
            # Its widest figures may stand only one space apart.
            loose = split_words(text.rstrip(" \\"))
            cells = loose if len(loose) == width and all(map(FIGURE.fullmatch, loose)) else cells
        index = cells.pop(0) if table.has_index and cells else ""
        if not any(map(FIGURE.fullmatch, cells)) or (table.has_index and not index.isdigit()):
            return bool(cells or index.startswith("..")) and all(cell in GAPS for cell in cells)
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
        for column, cell in zip(table.columns, cells, strict=True):
            if column.holds == "setting" and cell:
                rest, pairs = take_params(cell) if "=" in cell else (cell, {})
                rest = read_size(rest) if is_size(column.head) and not table.holds("time") else rest
                keys = (
                    column.head.split("=") if _EQUAL_SIZES.fullmatch(column.head) else [column.head or "name"]
                )
                settings |= pairs | {key.strip(): read_value(rest) for key in keys if rest}
        if table.is_continued:
            table.settings_by_index[index] = settings
        row = _Row(table, line, settings, cells)
        if not table.holds("unitless"):
            self._emit(row, is_unit_assumed=False)
        elif len(self.held) < MOST_HELD_ROWS:
            self.held.append(row)

    def _emit(self, row: _Row, is_unit_assumed: bool) -> None:
        table, settings = row.table, row.settings
        for measured in _measured_in(row):
            params, setup = table.params | settings, table.setup
            if isinstance(measured, Rated):
                # A person may give a size as a column's head, and a device as a row's.
                measured.subject, in_head = take_params(measured.subject)
                params |= in_head
                if device := next(filter(_NAMES_THE_DEVICE.fullmatch, settings), None):
                    setup = _setup_on(str(settings[device])) or setup
            if not measured.subject and (key := _variant_key(settings)):
                measured.subject = str(params.pop(key))
            if kernel := measured.to_kernel(self.format, (row.line.excerpt(),), table.title, params):
                facts = {
                    "is_unit_assumed": is_unit_assumed,
                    "caption_precision": _unclaimed_precision(table),
                    "table_line": table.heads.number
                    if is_unit_assumed or isinstance(measured, Rated)
                    else None,
                }
                self.reading.emit(kernel.model_copy(update=facts | {"setup": setup}))
            else:
                self.reading.warn(
                    row.line, "A cell of this row is not a median or mean above zero, so it was left out."
                )


def _measured_in(row: _Row) -> Sequence[Measured | Rated]:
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


def _whole_rows(rows: Sequence[_Row]) -> list[Row]:
    """Joins the parts of a row that pandas has wrapped."""
    whole: dict[Hashable, Row] = {}
    for settings, figures in (row.bare for row in rows):
        whole.setdefault(frozenset(settings.items()), Row(settings, {})).figures.update(figures)
    return list(whole.values())


def _unclaimed_precision(table: _Table) -> str | None:
    """A sentence that names the format of one column says nothing of the others."""
    named = table.caption.precision
    return None if any(precision_in(column.head) == named for column in table.columns) else named


def _setup_on(device: str) -> Setup | None:
    is_a_name = any(map(str.isdigit, device)) and DEVICE_WORDS.isdisjoint(words(device)) and len(device) > 1
    return Setup().with_identity("log", device=device) if is_a_name else None


def _lay_out(heads_line: Line, row_text: str) -> _Table | None:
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
            return _Table(columns, cells, split, has_index, heads_line, is_continued, len(heads_text))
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

"""Tables that a benchmark prints: Triton's perf_report, a pandas frame, Markdown or padded columns."""

import re

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.kernels.figures import Rated
from ingest.parsers.kernels.free_text import SENTENCE_WORDS, is_free_text
from ingest.parsers.kernels.params import Params, has_size, is_shape, read_value, take_params, tidy
from ingest.parsers.kernels.surroundings import Surroundings
from ingest.parsers.kernels.table_cells import (
    FIGURE,
    GAPS,
    LONGEST_ROW,
    are_heads,
    is_rule,
    read_size,
    split_cells,
    split_commas,
    split_words,
    with_bare_figures,
)
from ingest.parsers.kernels.table_layout import (
    Table,
    TableRow,
    are_wrapped_heads,
    is_cut,
    lay_out,
    measured_in,
    whole_rows,
)
from ingest.parsers.kernels.table_units import (
    TUTORIAL_MARKERS,
    assumed_unit,
    read_caption,
)
from ingest.parsers.kernels.units import (
    MS_PER_UNIT,
    RATE_MARKERS,
    RATE_UNIT,
    TIME_MARKERS,
    UNIT_IN_NAME_MARKERS,
    rate_in_name,
    rates_in,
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

MOST_HELD_ROWS = 5000
LINES_TO_FIRST_ROW = 8  # from a sentence, past blank lines, a fence, a title, the heads and a rule
MOST_IDLE_MENTIONS = 100  # a log that gives a rate at every step introduces no table by it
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


class PrintedTable(Parser):
    format = "table"
    # A frame with no unit is found by its first index, or by an input that Triton has made a float.
    markers = (*TIME_MARKERS, *UNIT_IN_NAME_MARKERS, *RATE_MARKERS, "\n0  ", ".0  ", *TUTORIAL_MARKERS)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.surroundings = Surroundings(reading)
        self.table: Table | None = None
        self.unfinished: Table | None = None
        self.held: list[TableRow] = []  # of a table with no unit, which only all its figures can tell
        self.last_hopeful_line = self.last_row_line = 0
        self.follows_until = 0  # a line's number
        self.idle_mentions = 0  # of a rate, since the last table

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
            is_one_more = self.idle_mentions >= MOST_IDLE_MENTIONS and line.number == self.last_row_line + 1
            self.table, self.last_row_line = None if is_one_more else self._start(line), line.number
        elif are_heads(cells) or are_heads(split_words(text)):
            self.last_hopeful_line = self.last_hopeful_line if self.following else line.number
        if self.table:
            self.idle_mentions = 0
        elif self.idle_mentions < MOST_IDLE_MENTIONS and _MAY_INTRODUCE.search(text):
            self.follows_until, self.idle_mentions = line.number + LINES_TO_FIRST_ROW, self.idle_mentions + 1
        self.following = (
            bool(self.table) or line.number - self.last_hopeful_line < 2 or line.number < self.follows_until
        )
        return self.table is not None and self._continue(line, text, self.table)

    def finish(self) -> None:
        rows, self.held = self.held, []
        if not rows:
            return
        first = rows[0].table
        unit = assumed_unit(first.title or "", first.caption, whole_rows(rows))
        if unit is None:
            self.reading.warn(
                first.heads, f"This table gives no unit, so its values were left out. {UNIT_ADVICE}"
            )
        for table in {id(row.table): row.table for row in rows}.values() if unit else ():
            table.give_unit(unit or 0)
        for row in rows:
            self._emit(row, is_unit_assumed=unit is not None)

    def _start(self, first_row: Line) -> Table | None:
        above = [line for line in self.reading.lines_before(first_row, 4) if not is_rule(line.text or "-")]
        if not above or len(above[-1].text) > LONGEST_ROW or _OF_NO_KERNEL.search(above[-1].text):
            return None
        if len(above) > 1 and are_wrapped_heads(above[-2].text, above[-1].text, first_row.text):
            self.reading.warn(
                above[-2], "A terminal has wrapped this table, so it was left out. Paste it unwrapped."
            )
            return None
        if (table := lay_out(above[-1], first_row.text)) is None:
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

    def _find_bare_figures(self, table: Table, first_row: Line, is_rest: bool) -> None:
        is_plot = table.title is not None and " " not in table.title and "|" not in first_row.text
        is_frame = table.has_index or (is_plot and "." in table.first_row[-1])
        caption = table.caption
        # Flash attention is as often a model's setting as the subject.
        is_hinted = caption.likely_rate and operator_in(caption.operator or "") not in (None, "attention")
        if is_frame or caption.rate or is_hinted:
            table.columns = with_bare_figures(table.columns, table.first_row, is_frame, 0 if is_rest else 1)

    def _is_of_kernels(self, table: Table, first_row: Line) -> bool:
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

    def _settle_unit(self, table: Table) -> None:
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

    def _name(self, table: Table) -> str | None:
        """A sentence is no name, but may hold the operator's."""
        title = table.title and (tidy(rate_in_name(table.title)[0]) if rates_in(table.title) else table.title)
        if table.holds("time") and not (title and is_free_text(title)):
            return title or self.surroundings.title
        is_label = title and not is_free_text(title) and not (" " in title and SENTENCE_WORDS.search(title))
        if title and is_label and (operator_in(title) or table.has_index):
            return title
        script = self.surroundings.title
        return table.caption.operator or (script if script and operator_in(script) else title or script)

    def _continue(self, line: Line, text: str, table: Table) -> bool:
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
        if table.has_index and is_cut(text, cells, table.width):
            self.reading.warn(line, "This row is cut off, so it was left out.")
        elif len(cells) == len(table.columns):
            self._read_row(line, table, index, cells)
        elif table.has_index or len(cells) > 2:
            self.reading.warn(line, f"This row does not have {len(table.columns)} cells, so it was left out.")
        else:
            return False
        self.surroundings.skip(line)
        return True

    def _read_row(self, line: Line, table: Table, index: str, cells: list[str]) -> None:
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
        row = TableRow(table, line, settings, cells)
        if not table.holds("unitless"):
            self._emit(row, is_unit_assumed=False)
        elif len(self.held) < MOST_HELD_ROWS:
            self.held.append(row)

    def _emit(self, row: TableRow, is_unit_assumed: bool) -> None:
        table, settings = row.table, row.settings
        for measured in measured_in(row):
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


def _unclaimed_precision(table: Table) -> str | None:
    """A sentence that names the format of one column says nothing of the others."""
    named = table.caption.precision
    return None if any(precision_in(column.head) == named for column in table.columns) else named


def _setup_on(device: str) -> Setup | None:
    is_a_name = any(map(str.isdigit, device)) and DEVICE_WORDS.isdisjoint(words(device)) and len(device) > 1
    return Setup().with_identity("log", device=device) if is_a_name else None


def _variant_key(settings: Params) -> str | None:
    """Finds, in a table of one time a row, the column that says whose time it is."""
    worded = [
        key
        for key, value in settings.items()
        if isinstance(value, str) and not value.startswith("[") and not is_free_text(value, key)
    ]
    return next(filter(_NAMES_THE_VARIANT.fullmatch, worded), worded[0] if worded else None)

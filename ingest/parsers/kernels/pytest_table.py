"""pytest-benchmark's terminal tables, with any columns, and both of its comparisons."""

import re
from itertools import product
from typing import NamedTuple

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.namesakes import emit_apart
from ingest.parsers.kernels.pytest_ids import IdParts, group_name, path_length, split_id
from ingest.parsers.kernels.units import NUMBER, UNIT, last_digit, ms_per, read_count, scaled
from ingest.parsers.kernels.vocabulary import UNNAMED
from ingest.parsers.kernels.wrapped_rows import ONLY_FIGURES, WrappedRow, WrappedRows
from ingest.patterns import lazy_pattern
from ingest.records import Kernel

LONGEST_ROW = 4000
MOST_LINES_IN_A_BANNER = 6
TIMES = ("min", "max", "mean", "stddev", "median", "iqr")
STATISTICS = (*TIMES, "outliers", "ops", "rounds", "iterations")

_HEAD = lazy_pattern(rf"Name \(time in ({UNIT})\)")
_GROUP = lazy_pattern(r"(.{1,200})': ?[0-9]+ ?tests[\w, ]{0,20}+\W*+")
# --benchmark-time-unit puts its prefix on the rate too, so `mops` are thousandths of an operation.
_OPS_SCALES = {"(Kops/s)": 1e3, "(Mops/s)": 1e6, "(mops/s)": 1e-3, "(uops/s)": 1e-6, "(nops/s)": 1e-9}
_RATE_TOLERANCE = 0.05
_CELL = lazy_pattern(rf"{NUMBER}|[0-9]+;[0-9]*|[-+][0-9.,]+%|N/A|nan|inf")
_RATIO = lazy_pattern(r"\((?:>?[0-9.]+|inf|nan)\)")
_CUT_RATIO = lazy_pattern(r"\(>?[0-9.]*")
_TWO_RATIOS = lazy_pattern(r"[0-9] \([0-9.]{3,7}\) +[0-9.,]{1,24} \([0-9.]{3,7}\)")
_RUN_SUFFIX = lazy_pattern(r" \((NOW|(?:[^()]{0,200}/)?[0-9]{4}[^()]{0,200}|[\w./-]{1,200})\)$")
_TRIAL = lazy_pattern(r"[0-9]{4}|NOW|\?{4}")


class _Column(NamedTuple):
    statistic: str
    run: str | None = None  # in `compare --between`
    scale: float = 1.0


class PytestTable(Parser):
    format = "pytest-benchmark"
    markers = ("Name (time in ", " (1.0) ")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.tests: list[tuple[str, Kernel]] = []  # of the open table
        self.heads = ""
        self.columns: list[_Column] = []
        self.unit_ms = 1.0
        self.group: str | None = None
        self.is_under_heads = self.is_in_rule = False
        self.rows = WrappedRows()
        self.short_row: WrappedRow | None = None  # cut off, unless the next line completes it
        self.rowless_heads: Line | None = None
        self.warned_of_no_heads = False

    def read(self, line: Line) -> bool:
        text = line.text[:LONGEST_ROW].replace("|", " ")
        if head := _HEAD.search(text):
            self._start(line, ms_per(head[1]), text[head.end() :])
            return True
        if not self.following:
            return self._warn_of_no_heads(line, text)
        if self._continues_heads(text):
            return True
        self.is_in_rule = self.is_in_rule and (not text.strip() or self.rows.add_to_rule(text.strip()))
        if not self.is_in_rule:
            for row in self.rows.add(line):
                self._read_line(row.line, row.text[:LONGEST_ROW].replace("|", " "))
        return self.following

    def finish(self) -> None:
        for row in self.rows.rest():
            self._read_line(*row)
        self._end_table()

    def _read_line(self, line: Line, text: str) -> None:
        if not self.following or self._completes_row(text):
            return
        self._read_short_row()
        if not text.strip(" \t-:"):
            self.rows = WrappedRows() if "--" in text else self.rows  # what follows the last rule is no row
            return
        name, cells = _split_row(text)
        self.rowless_heads = None if cells else self.rowless_heads
        if name and len(cells) >= len(self.columns):
            self._read_row(line, text)
        elif name and (len(cells) > 1 or (cells and name.startswith("test"))):
            self.short_row = WrappedRow(line, text)
        elif _TWO_RATIOS.search(text) or (name.startswith("test_") and "  " in name):
            self._warn_of_row(line)
        elif ONLY_FIGURES.fullmatch(text):
            self.reading.warn(
                line,
                "This looks like the end of a wrapped row, whose last figure may then have lost digits. Paste the "
                "table with its rules, or use --benchmark-json.",
            )
        else:
            self._end_table()

    def _end_table(self) -> None:
        self._read_short_row()
        emit_apart(self.reading, self.tests)
        self.tests = []
        if self.rowless_heads:
            self.reading.warn(self.rowless_heads, "No row follows this header. Paste the whole table.")
        self.rowless_heads, self.following = None, False

    def _start(self, line: Line, unit_ms: float, heads: str) -> None:
        self.finish()
        self.rowless_heads = line
        self.group = self._group_above(line)
        self.unit_ms, self.heads, self.columns = unit_ms, heads, _read_heads(heads)
        self.rows = WrappedRows()
        self.following = self.is_under_heads = self.is_in_rule = True

    def _group_above(self, heads: Line) -> str | None:
        for count in (1, MOST_LINES_IN_A_BANNER):
            above = "".join(line.text for line in self.reading.lines_before(heads, count))[-LONGEST_ROW:]
            if "benchmark" in above:
                break
        banner = _GROUP.fullmatch(re.split("benchmark ?'", above)[-1])
        return banner[1] if banner else None

    def _continues_heads(self, text: str) -> bool:
        """A terminal wraps the line of heads anywhere, in a word too."""
        if self.is_under_heads and text.strip(" -"):
            joins = (self.heads + text, f"{self.heads} {text}")
            for may_be_cut, joined in product((False, True), joins):
                if len(joined) < LONGEST_ROW and _are_heads(joined, may_be_cut):
                    self.heads, self.columns = joined, _read_heads(joined)
                    return True
        self.is_under_heads = False
        return False

    def _completes_row(self, text: str) -> bool:
        if row := self.short_row:
            for joined in (f"{row.text} {text}", row.text + text):
                name, cells = _split_row(joined)
                if name == _split_row(row.text)[0] and len(cells) == len(self.columns):
                    self.short_row = None
                    self._read_row(row.line, joined)
                    return True
        return False

    def _read_short_row(self) -> None:
        if self.short_row:
            (line, text), self.short_row = self.short_row, None
            name, cells = _split_row(text)
            whole = dict(zip(self.columns, cells[:-1], strict=False))
            if _Column("median") in whole and _is_ordered({c.statistic: cell for c, cell in whole.items()}):
                self._emit(line, name, None, whole)
            else:
                self._warn_of_row(line)

    def _read_row(self, line: Line, text: str) -> None:
        name, cells = _split_row(text, most_cells=len(self.columns))
        row = dict(zip(self.columns, cells, strict=True))
        decimals = {len(cell.partition(".")[2]) for c, cell in row.items() if c.statistic in TIMES}
        if 4 in decimals and cells[-1][0].isdigit() and self._is_cut(cells[-1]):
            self._warn_of_row(line)
            return
        for run in dict.fromkeys(column.run for column in self.columns if column.statistic in STATISTICS):
            of_run = {column: cell for column, cell in row.items() if column.run == run}
            if any(cell != "N/A" for cell in of_run.values()):
                self._emit(line, name, run, of_run)

    def _is_cut(self, last_cell: str) -> bool:
        is_the_time = self.columns[-1].statistic in ("median", "mean")
        return is_the_time and len(last_cell.partition(".")[2]) < 4

    def _emit(self, line: Line, name: str, run: str | None, row: dict[_Column, str]) -> None:
        times = {c.statistic: scaled(read_number(cell), self.unit_ms) for c, cell in row.items()}
        rates = [scaled(read_number(cell), c.scale) for c, cell in row.items() if c.statistic == "ops"]
        mean_by_rate = scaled(1 / rates[0], 1000) if rates and rates[0] else None
        printed = next((name for name in ("median", "mean") if times.get(name)), None)
        time_ms = times[printed] if printed else mean_by_rate
        steps = {
            c.statistic: last_digit(cell) * self.unit_ms for c, cell in row.items() if times[c.statistic]
        }
        if time_ms is None:
            self.reading.warn(
                line, "This row has no median or mean above zero. Add median to --benchmark-columns."
            )
            return
        mean = times.get("mean")
        if mean and mean_by_rate and abs(mean - mean_by_rate) > _RATE_TOLERANCE * mean + steps["mean"]:
            self.reading.warn(line, "This row's mean and OPS disagree. Check that the table was not edited.")
        if suffix := _RUN_SUFFIX.search(name[-420:]):
            name, run = name.removesuffix(suffix[0]), suffix[1].rpartition("/")[2]
        parts = split_id(name)
        if _TRIAL.fullmatch(name):
            parts, run = IdParts(self.group or UNNAMED, name, {}), name
        saved_run = None if run in ("NOW", "????") else run
        rounds = [read_count(cell) for column, cell in row.items() if column.statistic == "rounds"]
        start = len(line.text) - len(line.text.lstrip()) + path_length(name)
        start = line.text.rfind("]") + 1 or len(line.text) if parts.has_free_text else start
        kernel = Kernel(
            format=self.format,
            sources=(line.excerpt(start),),
            **parts.fields(),
            time_ms=time_ms,
            stddev_ms=times.get("stddev"),
            iqr_ms=times.get("iqr"),
            min_ms=times.get("min"),
            resolution_ms=scaled(steps.get(printed or ""), 1),
            rounds=rounds[0] if rounds else None,
            group=group_name(self.group),
            label=saved_run,
            saved_run=saved_run,
        )
        self.tests.append((name, kernel))

    def _warn_of_row(self, line: Line) -> None:
        self.reading.warn(
            line,
            f"This pytest-benchmark row does not fill the table's {len(self.columns)} columns, so it was "
            "left out. Paste the whole row, or use --benchmark-json.",
        )

    def _warn_of_no_heads(self, line: Line, text: str) -> bool:
        is_row = _TWO_RATIOS.search(text) is not None
        if is_row and not self.warned_of_no_heads:
            self.warned_of_no_heads = True
            self.reading.warn(
                line,
                "This looks like a pytest-benchmark row, but its unit and columns are unknown. "
                "Include the table's 'Name (time in ...)' line.",
            )
        return is_row


def _are_heads(text: str, may_be_cut: bool) -> bool:
    whole, _, last = text.rstrip().rpartition(" ")
    is_cut = may_be_cut and any(head.lower().startswith(last.lower()) for head in (*STATISTICS, *_OPS_SCALES))
    return all(column.statistic in STATISTICS for column in _read_heads(whole if is_cut else text))


def _read_heads(text: str) -> list[_Column]:
    columns: list[_Column] = []
    is_between_runs = "Δ" in text
    run: str | None = None
    for word in text.split():
        statistic = word.lower().removesuffix("(*)")
        if word in _OPS_SCALES and columns:
            columns[-1] = columns[-1]._replace(scale=_OPS_SCALES[word])
        elif statistic in STATISTICS:
            columns.append(_Column(statistic, run))
        elif is_between_runs and not word.startswith("Δ"):
            run = word.rpartition("/")[2]
        else:
            columns.append(_Column(f"other {len(columns)}", "other"))
    return columns


def _split_row(text: str, most_cells: int = LONGEST_ROW) -> tuple[str, list[str]]:
    """The name and the cells without their ratios. Names hold anything, so cells are read from the right."""
    tokens = text.split()
    if tokens and _CUT_RATIO.fullmatch(tokens[-1]):
        tokens.pop()
    cells: list[str] = []
    while len(tokens) > 1 and len(cells) < most_cells:
        width = 2 if _RATIO.fullmatch(tokens[-1]) and len(tokens) > 2 else 1
        if not _CELL.fullmatch(tokens[-width]):
            break
        cells.append(tokens[-width])
        del tokens[-width:]
    return (text.strip() if not cells else " ".join(tokens)), cells[::-1]


def _is_ordered(cells: dict[str, str]) -> bool:
    """It is False where cells are missing from the middle of a row, so that the rest lie under the wrong heads."""
    times = [read_number(cells[name]) or 0 for name in ("min", "median", "max") if name in cells]
    return times == sorted(times)

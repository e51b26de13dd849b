"""What torch.utils.benchmark prints: a Compare table, and a single Measurement."""

import re
from typing import NamedTuple

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.free_text import without_free_text
from ingest.parsers.kernels.params import Params, read_value, take_params, tidy
from ingest.parsers.kernels.surroundings import Surroundings
from ingest.parsers.kernels.units import MS_PER_UNIT, NUMBER, UNIT, last_digit, ms_per, scaled
from ingest.parsers.kernels.vocabulary import UNNAMED, is_precision
from ingest.patterns import lazy_pattern
from ingest.records import Kernel
from ingest.setups import Setup

LONGEST_ROW = 4000
MOST_CELLS = 100_000  # a table waits for its footer, which holds the unit
MOST_TITLE_LINES = 60

_TITLE = lazy_pattern(r"\[-++ (.{0,300}?) -++\]")
_THREADS = lazy_pattern(r"([0-9]{1,5}) threads: -")
_FOOTER = lazy_pattern(rf"Times are in \w+ \(({UNIT})\)")
_CELL = lazy_pattern(rf"({NUMBER})(?: +\(! *([0-9]{{1,6}})%\))?")
_ENVIRONMENT = lazy_pattern(r"\(([^()]{1,80})\)  +(?=\S)")
_TIME = lazy_pattern(rf"(Median: +|IQR: +)?({NUMBER}) ({UNIT})(?: \(.{{1,60}}\))?")
_COUNTS = lazy_pattern(r"([0-9]{1,9}) measurements?, [0-9]+ runs.{0,20}, ([0-9]{1,5}) thread")
_AFTERWORD = lazy_pattern(r"WARNING: Interquartile|This (?:could|suggests)|(?:Mean|Median):")


def _pytorch() -> Setup:
    return Setup().with_identity("log", runtime="pytorch")


def _describe(*labels: str) -> tuple[str | None, Params]:
    """The variant and parameters in a row's and a column's label. Either may be the shape."""
    variant: list[str] = []
    params: Params = {}
    for label in labels:
        rest, pairs = take_params(label)
        params |= pairs
        if rest and not isinstance(size := read_value(rest), str):
            params["size" if "size" not in params else "size2"] = size
        elif rest:
            variant.append(rest)
    if len(variant) > 1 and (precision := next(filter(is_precision, variant), None)):
        variant.remove(precision)
        params["dtype"] = precision
    return " ".join(variant) or None, params


class _Cell(NamedTuple):
    line: Line
    variant: str | None
    params: Params
    number: str
    iqr_percent: int | None


class TorchCompare(Parser):
    format = "torch-benchmark-compare"
    markers = ("[-", " threads: -")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.title = self.environment = ""
        self.heads: list[str] = []
        self.threads: Params = {}
        self.cells: list[_Cell] = []

    def read(self, line: Line) -> bool:
        text = line.text[:LONGEST_ROW].strip()
        if title := _TITLE.fullmatch(text):
            self.finish()
            self.title, self.following = title[1].strip(), True
        elif threads := _THREADS.match(text):
            if not self.following:  # the paste starts below the title
                before = self.reading.lines_before(line, 1)
                self.heads = _split(before[0].text) if before else []
            self.threads, self.following = {"threads": int(threads[1])}, True
        elif not self.following:
            return False
        elif footer := _FOOTER.match(text):
            self._close(ms_per(footer[1]))
        elif "|" in text and not self.heads:
            self.heads = _split(text)
        elif "|" in text and len(self.cells) < MOST_CELLS:
            self._read_row(line, text)
        elif text.strip("."):
            self.finish()
            return False
        return True

    def finish(self) -> None:
        unit = self.reading.time_unit
        if self.cells and unit is None:
            self.reading.warn(
                self.cells[0].line,
                f"This table's unit is in its footer, 'Times are in ...', which does not follow within "
                f"{MOST_CELLS:,} cells. If they are times, give the time unit, as with a line "
                "`# roofwatch: unit=ms` above the table.",
            )
        self._close(MS_PER_UNIT[unit] if unit else None)

    def _read_row(self, line: Line, text: str) -> None:
        label, cells = text.partition("|")[0].strip(), _split(text)
        if environment := _ENVIRONMENT.match(label):
            self.environment, label = environment[1], label[environment.end() :]
        figures = [_CELL.fullmatch(cell) for cell in cells]
        if len(cells) != len(self.heads) or any(c and not f for c, f in zip(cells, figures, strict=True)):
            self.reading.warn(
                line, f"This row does not have a time or a gap under each of {len(self.heads)} columns."
            )
            return
        for head, figure in zip(self.heads, figures, strict=True):
            if figure:
                variant, params = _describe(self.environment, label, head)
                spread = int(figure[2]) if figure[2] else None
                self.cells.append(_Cell(line, variant, params | self.threads, figure[1], spread))

    def _close(self, unit_ms: float | None) -> None:
        name, shared = take_params(self.title) if "=" in self.title else (self.title, {})
        for cell in self.cells if unit_ms else ():
            self._emit(cell, name or UNNAMED, shared, unit_ms or 0)
        self.title, self.environment, self.heads, self.threads, self.cells = "", "", [], {}, []
        self.following = False

    def _emit(self, cell: _Cell, name: str, shared: Params, unit_ms: float) -> None:
        time_ms = scaled(read_number(cell.number), unit_ms)
        if time_ms is None:
            self.reading.warn(cell.line, f"A time of {cell.number} measures nothing, so it was left out.")
            return
        kernel = Kernel(
            format=self.format,
            sources=(cell.line.excerpt(),),
            setup=_pytorch(),
            name=name,
            variant=cell.variant,
            params=shared | cell.params,
            time_ms=time_ms,
            iqr_ms=scaled(cell.iqr_percent, time_ms / 100),
            resolution_ms=scaled(last_digit(cell.number), unit_ms),
        )
        self.reading.emit(without_free_text(kernel, cell.number))


def _split(row: str) -> list[str]:
    return [cell.strip() for cell in row[:LONGEST_ROW].split("|")[1:]]


class TorchMeasurement(Parser):
    format = "torch-benchmark"
    markers = ("common.Measurement object at",)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.surroundings = Surroundings(reading)
        self.first_line: Line | None = None
        self.titles: list[str] = []
        self.kernel: Kernel | None = None

    def read(self, line: Line) -> bool:
        text = line.text[:LONGEST_ROW].strip()
        if self.markers[0] in line.text:
            self.finish()
            self.surroundings.catch_up(line)
            self.first_line, self.following = line, True
            return True
        time = _TIME.fullmatch(text)
        if self.kernel is None:
            self._read_opening(line, text, time)
        elif time and (time[1] or "").startswith("IQR"):
            self._update(iqr_ms=scaled(read_number(time[2]), ms_per(time[3])))
        elif counts := _COUNTS.match(text):
            self._update(rounds=int(counts[1]), params=self.kernel.params | {"threads": int(counts[2])})
        elif not _AFTERWORD.match(text):  # a script's recap of the same measurement is no second one
            self.finish()
            return False
        self.surroundings.skip(line)
        return True

    def finish(self) -> None:
        if self.kernel:
            self.reading.emit(self.kernel)
        elif self.first_line:
            self.reading.warn(self.first_line, "This torch.utils.benchmark measurement has no usable time.")
        self.first_line, self.titles, self.kernel, self.following = None, [], None, False

    def _read_opening(self, line: Line, text: str, time: re.Match[str] | None) -> None:
        time_ms = scaled(read_number(time[2]), ms_per(time[3])) if time else None
        if time and time_ms:
            self.kernel = without_free_text(self._kernel(line, time_ms), time[2])
        elif time or len(self.titles) == MOST_TITLE_LINES:
            self.finish()
        else:
            self.titles.append(text)

    def _kernel(self, line: Line, time_ms: float) -> Kernel:
        """The lines above the time are `label: sub-label`, a description and the set-up code."""
        setup_at = next((at for at, text in enumerate(self.titles) if text.startswith("setup:")), None)
        title, *descriptions = [text for text in self.titles[:setup_at] if text] or [UNNAMED]
        if title.startswith("stmt:"):
            title, descriptions = "; ".join(descriptions)[:200] or UNNAMED, [tidy(title[5:])]
        name, _, sub_label = title.partition(": ")
        variant, params = _describe(sub_label, *descriptions)
        return Kernel(
            format=self.format,
            sources=(line.excerpt(),),
            setup=_pytorch(),
            name=name,
            variant=variant or self.surroundings.caption,
            params=self.surroundings.params | params,
            time_ms=time_ms,
        )

    def _update(self, **fields: object) -> None:
        self.kernel = self.kernel and self.kernel.model_copy(update=fields)

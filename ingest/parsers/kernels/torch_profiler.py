"""The tables of torch.profiler, with or without their heads."""

import string
from typing import Literal, NamedTuple

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.params import Params
from ingest.parsers.kernels.profiles.tally import Shares
from ingest.parsers.kernels.units import NUMBER, ms_per, read_count, scaled
from ingest.patterns import lazy_pattern
from ingest.records import Kernel, ProfileRow
from ingest.setups import Setup

LONGEST_ROW = 4000
SHAPES_WIDTH = 80

_CLOCK = r"[A-Z]\w{1,15}"  # CPU, CUDA, XPU
_HEAD = lazy_pattern(
    rf"(?:Self )?{_CLOCK} Mem|(?:Self {_CLOCK}(?: total)?|{_CLOCK} total) %"
    rf"|Self (?P<self>{_CLOCK})(?: total)?|(?P<total>{_CLOCK}) total|(?P<average>{_CLOCK}) time avg"
    r"|(?P<calls>(?:#|Number) of Calls)"
)
_TIME = lazy_pattern(rf"({NUMBER})(us|ms|s)")
_SHARE = lazy_pattern(rf"-?{NUMBER}%|0|NaN|nan%")
_MEMORY = lazy_pattern(rf"(?<!\S)-?{NUMBER} [KMG]?[bB](?!\S)")
_SHAPES = lazy_pattern(r"\[[\[\]0-9, ]*+")
_FLOPS_HEAD = lazy_pattern(r"Total ([KMGTP]?)FLOP[sS]")
_FIRST_CELL = lazy_pattern(rf"[^:\s] {{2,200}}{NUMBER}(?:%|us|ms|s)(?!\S)")
_FOOTER = lazy_pattern(rf"(?:Self )?({_CLOCK}) time total: (?:{_TIME.pattern})?")
_ROW_START = lazy_pattern(rf"[0-9]% {{1,40}}{NUMBER}(?:us|ms|s) {{1,40}}[0-9.]{{1,12}}%")


_Kind = Literal["share", "self", "total", "average", "calls"]
_KINDS: tuple[_Kind, ...] = ("self", "total", "average", "calls")


class _Column(NamedTuple):
    kind: _Kind
    is_device: bool = False


_SHARE_COLUMN, _CALLS_COLUMN = _Column("share"), _Column("calls")
_HOST = (_SHARE_COLUMN, _Column("self"), _SHARE_COLUMN, _Column("total"), _Column("average"))
_DEVICE = (_SHARE_COLUMN, _Column("total", True), _Column("average", True))
# For rows pasted without their heads: with a device, the same before torch 1.7, and the CPU alone.
_USUAL_COLUMNS = (
    (*_HOST, _Column("self", True), *_DEVICE, _CALLS_COLUMN),
    (*_HOST, *_DEVICE, _CALLS_COLUMN),
    (*_HOST, _CALLS_COLUMN),
)


class _Row(NamedTuple):
    name: str
    cells: dict[_Column, str]
    rest: str  # node id, shapes, FLOPs and source location
    shares: list[str]  # of the host's self time, the host's total, and the device's self time

    def ms(self, kind: Literal["self", "total", "average"], is_device: bool) -> float | None:
        time = _TIME.fullmatch(self.cells.get(_Column(kind, is_device), ""))
        return scaled(read_number(time[1]), ms_per(time[2])) if time else None

    @property
    def calls(self) -> int | None:
        return read_count(self.cells.get(_CALLS_COLUMN, ""))

    def ms_per_call(self, is_device: bool) -> float | None:
        by_total = scaled(self.ms("total", is_device), 1 / self.calls) if self.calls else None
        return self.ms("average", is_device) or by_total


class TorchProfiler(Parser):
    format = "torch-profiler"
    markers = (
        *("Self CPU", "CPU total", " time avg", " time total: "),
        *(f"{digit}{unit} " for digit in string.digits for unit in ("us", "ms")),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.rows: list[Kernel] = []  # held back for the footers, which give the totals
        self.totals: dict[str, float | None] = {}
        self.shares = (Shares(), Shares())  # of the host's time and the device's, for a table without footers
        self._end_table()

    def finish(self) -> None:
        self._end_table()

    def _end_table(self) -> None:
        is_device = any(row.profile_row != "host operator" for row in self.rows)
        stated_ms = self.totals.get("busy_ms" if is_device else "wall_ms")
        totals = {"rows_total_ms": stated_ms or self.shares[is_device].total_ms}
        for row in self.rows:
            self.reading.emit(
                row.model_copy(update=totals | (self.totals if "busy_ms" in self.totals else {}))
            )
        self.rows, self.totals, self.shares = [], {}, (Shares(), Shares())
        self.columns: tuple[_Column, ...] = ()
        self.table_line: int | None = None
        self.last_row_number = 0
        self.flops_scale: float | None = None
        self.has_overloads = self.has_stacks = self.following = False
        self.setup = Setup().with_identity("log", runtime="pytorch")

    def read(self, line: Line) -> bool:
        text = line.text[:LONGEST_ROW].removeprefix("#").replace("|", " ").replace("\t", "  ")
        if footer := _FOOTER.match(text.lstrip()):
            total_ms = scaled(read_number(footer[2]), ms_per(footer[3])) if footer[2] else None
            self.totals["wall_ms" if footer[1] == "CPU" else "busy_ms"] = total_ms
            return True
        if self.totals:
            self._end_table()
        if "Name" in text and self._read_heads(line, text):
            return True
        if not self.following and "%" not in text:
            return False
        layouts = (self.columns,) if self.columns else _USUAL_COLUMNS
        if row := next(filter(None, (_split_row(text, columns) for columns in layouts)), None):
            self._emit(line, row)
        elif (_FIRST_CELL if self.following else _ROW_START).search(text):
            self.reading.warn(
                line,
                "This profiler row is cut off or does not fit its table's columns, so it was left out. "
                "Paste whole rows, unwrapped.",
            )
        elif text.strip(" -.:") and not (self.has_stacks and line.number - self.last_row_number < 200):
            self._end_table()
            return False
        else:
            return not text.strip(" -.:") or text.startswith(" " * 20)
        return True

    def _read_heads(self, line: Line, text: str) -> bool:
        columns, device = [], None
        for head in _HEAD.finditer(text):
            clock = head["self"] or head["total"] or head["average"] or "CPU"
            device = device if clock == "CPU" else clock.lower()
            if head[0].endswith("%"):
                columns.append(_SHARE_COLUMN)
            elif not head[0].endswith("Mem"):
                columns.append(_Column(next(kind for kind in _KINDS if head[kind]), clock != "CPU"))
        if len(columns) < 2:
            return False
        self._end_table()
        self.columns, self.table_line, self.following = tuple(columns), line.number, True
        self.last_row_number = line.number
        self.has_overloads, self.has_stacks = "Overload Name" in text, "Source Location" in text
        if flops := _FLOPS_HEAD.search(text):
            self.flops_scale = 1000.0 ** " KMGTP".index(flops[1] or " ")
        # ROCm builds print CUDA too, so the head is only a hint.
        self.setup = self.setup.with_identity("guess", backend=device)
        return True

    def _emit(self, line: Line, row: _Row) -> None:
        self.table_line, self.last_row_number = self.table_line or line.number, line.number
        self.following = True
        # The host's time for a device operator is launching and waiting, not work.
        is_device = row.ms_per_call(is_device=True) is not None
        time_ms = row.ms_per_call(is_device)
        if time_ms is None:
            if not row.name.startswith("["):  # `[memory]` rows never have a time
                self.reading.warn(line, "This profiler row has no time for one call, so it was left out.")
            return
        if len(row.shares) == 2 + is_device:
            self.shares[is_device].add(row.ms("self", is_device), row.shares[2 * is_device])
        has_no_host_time = _Column("total") in row.cells and row.ms("total", False) is None
        on_device: ProfileRow = "device kernel" if has_no_host_time else "device operator"
        name, overload = row.name, ""
        if self.has_overloads and "::" in name.partition(" ")[0]:
            name, _, overload = name.partition(" ")
        params, flops, shown = self._read_rest(row)
        self.rows.append(
            Kernel(
                format=self.format,
                sources=(line.excerpt(len(line.text) - len(line.text.lstrip()), _end_of(line, row, shown)),),
                setup=self.setup,
                name=name,
                variant=overload or None,
                params=params,
                time_ms=time_ms,
                profile_line=self.table_line,
                profile_row=on_device if is_device else "host operator",
                calls=row.calls,
                self_ms=(row.ms("self", is_device) or 0) if _Column("self", is_device) in row.cells else None,
                flops=flops,
            )
        )

    def _read_rest(self, row: _Row) -> tuple[Params, float | None, int]:
        """Shapes, FLOPs of one call, and how many words of the rest they take."""
        params: Params = {}
        words = row.rest.split()
        taken = 1 if len(words) > 1 and words[0].lstrip("-").isdigit() else 0  # a node id
        if shapes := _SHAPES.match(" ".join(words[taken:])):
            spelled = shapes[0][: SHAPES_WIDTH * 4]
            # What follows whole shapes is the FLOPs, whose digits the pattern has taken too.
            is_whole = spelled.count("[") == spelled.count("]")
            spelled = spelled[: spelled.rfind("]") + 1] if is_whole else spelled[:SHAPES_WIDTH].rstrip()
            taken += len(spelled.split())
            params = {"shapes": spelled} if spelled.strip("[], ") else {}
        if self.flops_scale and row.calls and taken < len(words):
            return params, scaled(read_number(words[taken]), self.flops_scale / row.calls), taken + 1
        return params, None, taken


def _split_row(text: str, columns: tuple[_Column, ...]) -> _Row | None:
    """Names hold spaces and numbers, so the row starts where its words first fit the columns."""
    words = _MEMORY.sub("", text).split()
    for start in range(1, len(words) - len(columns) + 1):
        cells = words[start : start + len(columns)]
        if all(map(_fits, columns, cells)) and not _is_figure(words[start - 1]):
            row = dict(zip(columns, cells, strict=True))
            shares = [cell for column, cell in zip(columns, cells, strict=True) if column == _SHARE_COLUMN]
            return _Row(" ".join(words[:start]), row, " ".join(words[start + len(columns) :]), shares)
    return None


def _fits(column: _Column, cell: str) -> bool:
    if column.kind == "calls":
        return cell.isdecimal()
    return (_SHARE if column.kind == "share" else _TIME).fullmatch(cell) is not None


def _is_figure(word: str) -> bool:
    return word.endswith("%") or _TIME.fullmatch(word) is not None


def _end_of(line: Line, row: _Row, shown_words: int) -> int:
    """Finds where the measurement ends and the source location, a path, begins."""
    hidden_words = max(len(row.rest.split()) - shown_words, 0)
    return len(line.text[:LONGEST_ROW].rstrip(" |").rsplit(None, hidden_words)[0])

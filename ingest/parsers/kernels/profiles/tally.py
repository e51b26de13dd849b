"""Adds up the rows of one profile that are the same operator at the same shape."""

from dataclasses import dataclass
from typing import Any

from ingest.lines import Excerpt
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.params import Params
from ingest.parsers.kernels.units import scaled
from ingest.records import Kernel

MOST_SOURCES = 4
MOST_CALLS = 2**31 - 1
LEAST_TELLING_PERCENT = 3  # printed with one decimal, it is then right to 2%


@dataclass
class _Sum:
    params: Params
    sources: list[Excerpt]
    calls: int = 0
    total_ms: float = 0


class Shares:
    """Works out a table's total from its share column, which still tells it when rows are cut off."""

    def __init__(self) -> None:
        self.percent = 0.0
        self.total_ms: float | None = None

    def add(self, time_ms: float | None, share: str) -> None:
        """The largest share is the least rounded."""
        percent = read_number(share.removesuffix("%"), may_group=False) or 0
        if time_ms and max(self.percent, LEAST_TELLING_PERCENT) < percent <= 100:
            self.percent, self.total_ms = percent, scaled(time_ms, 100 / percent)


class ProfileTotals:
    """`fields` are those that all its timings share."""

    def __init__(self, first_line: int, **fields: Any) -> None:
        self.fields = {"profile_line": first_line, **fields}
        self.sums: dict[tuple[str, str], _Sum] = {}
        self.shares = Shares()
        self.stated_ms = 0.0  # by the profile's own total lines

    def add(self, name: str, params: Params, calls: int, total_ms: float, source: Excerpt) -> None:
        row = self.sums.setdefault((name, str(params)), _Sum(params, []))
        row.calls += calls
        row.total_ms += total_ms
        row.sources += [source] * (len(row.sources) < MOST_SOURCES)

    def emit(self, reading: Reading) -> None:
        """A row that took no measurable time adds nothing to a profile."""
        all_ms = sum(max(row.total_ms, 0) for row in self.sums.values())
        for (name, _), row in self.sums.items():
            if 0 < row.calls <= MOST_CALLS and (time_ms := scaled(row.total_ms, 1 / row.calls)):
                times = {
                    "time_ms": time_ms,
                    "calls": row.calls,
                    "self_ms": scaled(row.total_ms, 1),
                    "step_share": scaled(row.total_ms, 1 / all_ms),
                    "rows_total_ms": scaled(self.stated_ms, 1) or self.shares.total_ms,
                }
                reading.emit(
                    Kernel(name=name, params=row.params, sources=tuple(row.sources), **times, **self.fields)
                )


class ProfileParser(Parser):
    """Follows the rows of one profile at a time."""

    tally: ProfileTotals | None = None

    def finish(self) -> None:
        if self.tally:
            self.tally.emit(self.reading)
        self.tally, self.following = None, False

"""Adds up the rows of one profile that are the same operator at the same shape."""

from dataclasses import dataclass
from typing import Any

from ingest.lines import Excerpt
from ingest.parsers.base import Reading
from ingest.parsers.kernels.params import Params
from ingest.parsers.kernels.units import scaled
from ingest.records import Kernel

MOST_SOURCES = 4
MOST_CALLS = 2**31 - 1


@dataclass
class _Sum:
    params: Params
    sources: list[Excerpt]
    calls: int = 0
    total_ms: float = 0


class Tally:
    """`fields` are those that all its timings share."""

    def __init__(self, first_line: int, **fields: Any) -> None:
        self.fields = {"profile_line": first_line, **fields}
        self.sums: dict[tuple[str, str], _Sum] = {}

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
                }
                reading.emit(
                    Kernel(name=name, params=row.params, sources=tuple(row.sources), **times, **self.fields)
                )

"""Profiles, with each piece of work counted once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from roofwatch.diagnose.kernels.benchmarks import titled
from roofwatch.diagnose.kernels.operators import ProfiledOperator, by_time_lost, with_steps_joined
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.timings import Timing

ROUNDING = 1.02
MUCH_MORE = 1.25


@dataclass(frozen=True, eq=False)
class Profile:
    timings: tuple[Timing, ...]

    @property
    def first(self) -> Timing:
        return self.timings[0]

    @property
    def title(self) -> str:
        return titled(f"Profile in {self.place}", self.first)

    @property
    def place(self) -> str:
        line = self.first.kernel.profile_line
        return self.first.log_name if line == 1 else f"{self.first.log_name}, line {line}"

    @cached_property
    def is_on_device(self) -> bool:
        return any(timing.kernel.profile_row != "host operator" for timing in self.timings)

    @cached_property
    def points(self) -> list[Point]:
        """The rows that did the work. In a device's profile the host only launches and waits."""
        return [
            Point(timing.kernel.name, timing.kernel.name, timing.kernel.params, (timing,))
            for timing in self.timings
            if not (self.is_on_device and timing.kernel.profile_row == "host operator")
        ]

    @property
    def is_benchmark_suite(self) -> bool:
        """Its rows are separate calls, and no step of a model."""
        return self.first.kernel.format == "test-backend-ops"

    @cached_property
    def operators(self) -> list[ProfiledOperator]:
        """The rows that count each piece of work once, the one that loses most time first."""
        rows = [
            ProfiledOperator(point, point.kernel.calls or 1, point.kernel.self_ms or 0)
            for point in self._disjoint()
        ]
        return by_time_lost(with_steps_joined(rows))

    @cached_property
    def listed_ms(self) -> float:
        return sum(operator.total_ms for operator in self.operators)

    @cached_property
    def total_ms(self) -> float:
        """The file's own total, where its rows fall short of that, as those of a table that was cut off do."""
        stated_ms = self.first.kernel.rows_total_ms or 0
        if self.first.kernel.format == "torch-profiler":
            stated_ms = self.first.kernel.busy_ms or stated_ms
        return stated_ms if stated_ms > ROUNDING * self.listed_ms else self.listed_ms

    @property
    def unlisted_ms(self) -> float:
        return self.total_ms - self.listed_ms

    def is_like(self, other: "Profile") -> bool:
        names = [{operator.name for operator in each.operators} for each in (self, other)]
        return self.is_on_device == other.is_on_device and 2 * len(names[0] & names[1]) > min(map(len, names))

    def _disjoint(self) -> list[Point]:
        """In PyTorch's table a kernel's time is also in the operator that launched it, and a label's in all under it.

        Kernel rows count where operators have no device time, or miss much of it, as with a replayed graph.
        """
        busy_ms = self.first.kernel.busy_ms if self.first.kernel.format == "torch-profiler" else None
        most_ms = ROUNDING * (busy_ms or math.inf)
        rows = [point for point in self.points if 0 < (point.kernel.self_ms or 0) <= most_ms]
        labels = {
            timing.kernel.name for timing in self.timings if timing.kernel.profile_row != "device kernel"
        }
        operators = [row for row in rows if row.kernel.profile_row != "device kernel"]
        kernels = [row for row in rows if row.name not in labels]
        operators_ms, kernels_ms = (
            sum(row.kernel.self_ms or 0 for row in each) for each in (operators, kernels)
        )
        kernels_cover_more = busy_ms and MUCH_MORE * operators_ms < kernels_ms <= most_ms
        return kernels if kernels_cover_more or not operators else operators


def profiles_in(timings: Sequence[Timing]) -> list[Profile]:
    tables: dict[tuple[str, int | None], list[Timing]] = defaultdict(list)
    for timing in timings:
        if timing.kernel.profile_row:
            tables[timing.log_id, timing.kernel.profile_line].append(timing)
    return [Profile(tuple(rows)) for rows in tables.values()]

"""Profiler tables, and two of them side by side with each piece of work counted once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dashboard.analysis.kernels.benchmarks import titled
from dashboard.analysis.kernels.points import Point
from dashboard.analysis.kernels.timings import Timing


class Cost(NamedTuple):
    self_ms: float  # of all calls, without child operators
    calls: int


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
        return f"{self.first.log_name}, line {self.first.kernel.profile_line}"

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

    @cached_property
    def costs(self) -> dict[str, Cost]:
        """Self time by operator, over all its shapes.

        A device kernel's time is also in the operator that launched it, and a label's in everything under
        it, so their rows count only in a table that gives no operator any device time.
        """
        kernels = [point.kernel for point in self.points if point.kernel.self_ms]
        operators = [kernel for kernel in kernels if kernel.profile_row != "device kernel"]
        labels = {
            timing.kernel.name for timing in self.timings if timing.kernel.profile_row != "device kernel"
        }
        costs: dict[str, Cost] = {}
        for kernel in operators or [kernel for kernel in kernels if kernel.name not in labels]:
            self_ms, calls = costs.get(kernel.name, Cost(0, 0))
            costs[kernel.name] = Cost(self_ms + (kernel.self_ms or 0), calls + (kernel.calls or 0))
        return costs


class OperatorCosts(NamedTuple):
    name: str
    costs: tuple[Cost | None, ...]  # one for each profile; None where its table does not list the operator


def profiles_in(timings: Sequence[Timing]) -> list[Profile]:
    tables: dict[tuple[str, int | None], list[Timing]] = defaultdict(list)
    for timing in timings:
        if timing.kernel.profile_row:
            tables[timing.log_id, timing.kernel.profile_line].append(timing)
    return [Profile(tuple(rows)) for rows in tables.values()]


def side_by_side(profiles: Sequence[Profile]) -> list[OperatorCosts]:
    """The costliest operator first."""
    names = dict.fromkeys(name for profile in profiles for name in profile.costs)
    rows = [OperatorCosts(name, tuple(profile.costs.get(name) for profile in profiles)) for name in names]
    return sorted(rows, key=lambda row: -max(cost.self_ms for cost in row.costs if cost))

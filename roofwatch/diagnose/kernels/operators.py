"""A row of a profile beside its ceiling."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ingest.parsers.kernels.params import Params
from roofwatch.diagnose.kernels.ceilings import Ceiling, ceiling_of
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.work import work_of
from roofwatch.diagnose.kernels.work_counts import KernelWork

LEAST_SELF_SHARE = 0.5
LEAST_STEPS = 3

_SIZE = re.compile(r"[0-9]+")


@dataclass(frozen=True, eq=False)
class ProfiledOperator:
    point: Point
    calls: int
    total_ms: float  # of all calls, without child operators
    # Where it joins the rows of a decode, whose context grows with each step. `point` is the middle one's.
    steps: tuple["ProfiledOperator", ...] = ()
    shapes: str | None = None  # with that size as a range

    @property
    def name(self) -> str:
        return (
            self.point.name
            if self.point.variant == self.point.name
            else f"{self.point.name} {self.point.variant}"
        )

    @property
    def params(self) -> Params:
        return self.point.params | ({"shapes": self.shapes} if self.shapes else {})

    @property
    def points(self) -> list[Point]:
        return [step.point for step in self.steps or (self,)]

    @cached_property
    def shape(self) -> str:
        """Spells it with its number format."""
        params = self.params.items()
        return " ".join(
            str(value) if key in ("shapes", "dtype", "type_a", "tensor") else f"{key}={value}"
            for key, value in params
        )

    @cached_property
    def work(self) -> KernelWork | None:
        """Gives None too for a row such as `aten::linear`, whose children do the work."""
        does_the_work = self.total_ms >= LEAST_SELF_SHARE * sum(
            step.calls * step.point.time_ms for step in self.steps or (self,)
        )
        return work_of(self.point) if does_the_work else None

    @cached_property
    def ceiling(self) -> Ceiling | None:
        """Gives that of one call."""
        return found if self.work and isinstance(found := ceiling_of(self.point), Ceiling) else None

    @cached_property
    def ceiling_ms(self) -> float | None:
        of_calls = (
            [(step.calls, ceiling_of(step.point)) for step in self.steps or (self,)] if self.ceiling else []
        )
        return sum(calls * each.time_ms for calls, each in of_calls if isinstance(each, Ceiling)) or None

    @property
    def lost_ms(self) -> float | None:
        return None if self.ceiling_ms is None else max(self.total_ms - self.ceiling_ms, 0)

    @property
    def share_of_ceiling(self) -> float | None:
        return None if self.ceiling_ms is None else self.ceiling_ms / self.total_ms


def with_steps_joined(rows: Sequence[ProfiledOperator]) -> list[ProfiledOperator]:
    """Apart, each step's attention would rank as a trifle."""
    by_pattern: dict[tuple[Hashable, str], dict[int, ProfiledOperator]] = defaultdict(dict)
    for row in rows:
        shapes = str(row.point.params.get("shapes", ""))
        rest = (row.name, row.calls, str(row.point.params | {"shapes": ""}))
        for size in dict.fromkeys(_SIZE.findall(shapes)):
            by_pattern[rest, re.sub(rf"\b{size}\b", "*", shapes)][int(size)] = row
    apart, joined = dict.fromkeys(rows), []
    for (_, pattern), by_size in by_pattern.items():
        sizes = sorted(size for size, row in by_size.items() if row in apart)
        # A step may be missing, where the context equals another of its sizes.
        if len(sizes) >= LEAST_STEPS and sizes[-1] - sizes[0] <= 1.1 * len(sizes):
            steps = tuple(by_size[size] for size in sizes)
            calls, total_ms = sum(step.calls for step in steps), sum(step.total_ms for step in steps)
            shapes = pattern.replace("*", f"{sizes[0]}–{sizes[-1]}")
            joined.append(ProfiledOperator(steps[len(steps) // 2].point, calls, total_ms, steps, shapes))
            for step in steps:
                del apart[step]
    return [*apart, *joined]


def by_time_lost(operators: Iterable[ProfiledOperator]) -> list[ProfiledOperator]:
    """Ranks them by time lost. One without a ceiling may lose all its time, and is ranked by that."""
    return sorted(operators, key=lambda each: -(each.total_ms if each.lost_ms is None else each.lost_ms))

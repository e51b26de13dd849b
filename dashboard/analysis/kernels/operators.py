"""A row of a profile beside its ceiling."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dashboard.analysis.kernels.ceilings import Ceiling, ceiling_of
from dashboard.analysis.kernels.points import Point
from dashboard.analysis.kernels.work import work_of
from dashboard.analysis.kernels.work_counts import Work

LEAST_SELF_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Operator:
    point: Point
    calls: int
    total_ms: float  # of all calls, without child operators

    @property
    def name(self) -> str:
        return (
            self.point.name
            if self.point.variant == self.point.name
            else f"{self.point.name} {self.point.variant}"
        )

    @cached_property
    def shape(self) -> str:
        """With its number format."""
        params = self.point.params.items()
        return " ".join(
            str(value) if key in ("shapes", "dtype", "type_a", "tensor") else f"{key}={value}"
            for key, value in params
        )

    @cached_property
    def work(self) -> Work | None:
        """None too for a row such as `aten::linear`, whose children do the work."""
        does_the_work = self.total_ms >= LEAST_SELF_SHARE * self.calls * self.point.time_ms
        return work_of(self.point) if does_the_work else None

    @cached_property
    def ceiling(self) -> Ceiling | None:
        """Of one call."""
        return found if self.work and isinstance(found := ceiling_of(self.point), Ceiling) else None

    @property
    def ceiling_ms(self) -> float | None:
        return self.calls * self.ceiling.time_ms if self.ceiling else None

    @property
    def lost_ms(self) -> float | None:
        return None if self.ceiling_ms is None else max(self.total_ms - self.ceiling_ms, 0)

    @property
    def share_of_ceiling(self) -> float | None:
        return None if self.ceiling_ms is None else self.ceiling_ms / self.total_ms


def ranked(operators: Iterable[Operator]) -> list[Operator]:
    """By time lost. One without a ceiling may lose all its time, and is ranked by that."""
    return sorted(operators, key=lambda each: -(each.total_ms if each.lost_ms is None else each.lost_ms))

"""Two profiles, operator by operator."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from roofwatch.diagnose.kernels.operators import ProfiledOperator
from roofwatch.diagnose.kernels.profiles import Profile

UNLISTED = "Not listed"


class OperatorChange(NamedTuple):
    name: str
    shape: str  # empty for all the shapes that only one profile has
    base_ms: float
    new_ms: float

    @property
    def added_ms(self) -> float:
        return self.new_ms - self.base_ms


@dataclass(frozen=True)
class ProfileChanges:
    rows: list[OperatorChange]  # the largest change first
    steps_ratio: float  # how many times more steps the new profile has; its times are divided by this

    @property
    def base_ms(self) -> float:
        return sum(row.base_ms for row in self.rows)

    @property
    def new_ms(self) -> float:
        return sum(row.new_ms for row in self.rows)


def changes_between(base: Profile, new: Profile) -> ProfileChanges:
    """Number formats are left out of the match, so that fp16 meets fp32, but for benchmarks of each format."""
    key = _exact_key if base.is_benchmark_suite else _key
    shared = set(map(key, base.operators)) & set(map(key, new.operators))
    calls: tuple[Counter[Hashable], ...] = (Counter(), Counter())
    times_ms: dict[tuple[str, str], list[float]] = {}
    for side, profile in enumerate((base, new)):
        for operator in profile.operators:
            row = key(operator) if key(operator) in shared else (operator.name, "")
            if row in shared or not profile.is_benchmark_suite:  # a case that one suite skipped is no change
                calls[side][row] += operator.calls
                times_ms.setdefault(row, [0, 0])[side] += operator.total_ms
        if profile.unlisted_ms:
            times_ms.setdefault((UNLISTED, ""), [0, 0])[side] = profile.unlisted_ms
    steps_ratio = median([calls[1][row] / calls[0][row] for row in calls[0] if calls[1][row]] or [1])
    rows = [
        OperatorChange(*row, base_ms, new_ms / steps_ratio) for row, (base_ms, new_ms) in times_ms.items()
    ]
    return ProfileChanges(sorted(rows, key=lambda row: -abs(row.added_ms)), steps_ratio)


def _exact_key(operator: ProfiledOperator) -> tuple[str, str]:
    return operator.name, operator.shape


def _key(operator: ProfiledOperator) -> tuple[str, str]:
    types = {str(value) for key, value in operator.point.params.items() if key in ("dtype", "type_a")}
    return operator.name, " ".join(word for word in operator.shape.split() if word not in types)

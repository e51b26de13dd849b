"""A sweep: the speed of each combination of settings, in each test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dashboard.analysis.identity.identify import Identity
from dashboard.analysis.judging.cohort import PhaseName

Value = int | str
Point = tuple[Value, ...]  # one value for each of a sweep's settings

LEAST_DIFFERENCE = 0.03
ALL_LAYERS = 999
# Of two equally fast values the lower costs less, or with -1 the higher: it takes less of the GPU's memory.
COSTS = {
    "threads": 1,
    "prefill_threads": 1,
    "batch": 1,
    "micro_batch": 1,
    "gpu_layers": 1,
    "cpu_expert_layers": -1,
}


class Speed(NamedTuple):
    tps: float
    spread_tps: float  # a standard deviation, or 0 where there was one run and none was printed

    def beats(self, other: "Speed") -> bool:
        return self.tps - other.tps > max(self.spread_tps + other.spread_tps, LEAST_DIFFERENCE * self.tps)


@dataclass(frozen=True)
class Test:
    phase: PhaseName
    tokens: int | None
    depth: int
    sequences: int
    speeds: Mapping[Point, Speed]

    @property
    def title(self) -> str:
        length = f" of {self.tokens:,} tokens" if self.tokens and self.phase == "prefill" else ""
        depth = f" at depth {self.depth:,}" if self.depth else ""
        return f"{self.phase.capitalize()}{length}{depth}" + f", {self.sequences} sequences" * (
            self.sequences > 1
        )


@dataclass(frozen=True)
class Sweep:
    identity: Identity  # of its first run
    settings: tuple[str, ...]  # that vary: fields of Settings, a benchmark's other columns, or "quant"
    tests: tuple[Test, ...]  # of each phase, the one with the most points comes first
    default: Point | None  # the runtime's, if it was among those tried
    run_id: str  # its first

    @property
    def title(self) -> str:
        title = self.identity.title
        return title.replace(f" {self.identity.setup.quant}", "", 1) if "quant" in self.settings else title

    @property
    def main_tests(self) -> dict[PhaseName, Test]:
        return dict(sorted({test.phase: test for test in reversed(self.tests)}.items(), reverse=True))

    def named(self, point: Point) -> dict[str, Value]:
        return dict(zip(self.settings, point, strict=True))

    def best(self, test: Test, among: Iterable[Point] | None = None) -> Point:
        """The fastest, or the cheapest whose spread reaches it."""
        speeds = {point: test.speeds[point] for point in (test.speeds if among is None else among)}
        fastest_tps = max(speed.tps for speed in speeds.values())
        close = [point for point, speed in speeds.items() if speed.tps + speed.spread_tps >= fastest_tps]
        return min(close, key=lambda point: (self._cost(point), -speeds[point].tps))

    def along(self, test: Test, setting: str, through: Point) -> dict[Value, Speed]:
        """By the value of one setting, in order, with the others as they are at that point."""
        axis = self.settings.index(setting)
        line = {
            point[axis]: speed
            for point, speed in test.speeds.items()
            if (*point[:axis], through[axis], *point[axis + 1 :]) == through
        }
        return dict(sorted(line.items(), key=lambda item: order_of(item[0])))

    def matters(self, test: Test, setting: str) -> bool | None:
        """Whether changing it alone moves the speed beyond noise anywhere. None if it never changed alone."""
        axis = self.settings.index(setting)
        by_others: dict[Point, list[Speed]] = defaultdict(list)
        for point, speed in test.speeds.items():
            by_others[point[:axis] + point[axis + 1 :]].append(speed)
        lines = [line for line in by_others.values() if len(line) > 1]
        return any(max(line).beats(min(line)) for line in lines) if lines else None

    def _cost(self, point: Point) -> list[float]:
        return [
            COSTS[name] * order_of(value)[0] for name, value in self.named(point).items() if name in COSTS
        ]


def order_of(value: Value) -> tuple[float, str]:
    """Numbers by size, where -1 is all; then words."""
    return (ALL_LAYERS if value == -1 else value, "") if isinstance(value, int) else (float("inf"), value)

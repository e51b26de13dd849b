"""A sweep: the speed of each combination of settings, in each test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import log
from typing import NamedTuple, Self

from estimator.serving.commands import ALL_LAYERS
from estimator.vocabulary.settings import SETTINGS, SettingValue
from estimator.workload import Phase
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.workloads import COSTLY_CONTEXT
from roofwatch.stats.difference import is_clearly_above

Combination = tuple[SettingValue, ...]  # one value for each of a sweep's settings

LEAST_DIFFERENCE = 0.03
NOISY_SPREAD = 0.05


class MeanSpeed(NamedTuple):
    tps: float
    spread_tps: float  # a standard deviation, or 0 where there was one run and none was printed

    @property
    def sure_tps(self) -> float:
        """About the 95% lower bound of a mean of five repetitions."""
        return max(self.tps - self.spread_tps, self.tps / 100)

    def ties(self, leader: "MeanSpeed") -> bool:
        """Its own noise can make up for a little, and never for a difference that matters."""
        near = 1 - LEAST_DIFFERENCE
        reaches = not self.spread_tps or self.tps + self.spread_tps >= leader.tps
        return reaches and self.tps >= near * leader.tps and self.sure_tps >= near * leader.sure_tps

    def beats(self, other: "MeanSpeed") -> bool:
        noise_tps = self.spread_tps + other.spread_tps
        return is_clearly_above(self.tps, other.tps, noise_tps, 1 / (1 - LEAST_DIFFERENCE))


@dataclass(frozen=True)
class SweepTest:
    phase: Phase
    tokens: int | None
    depth: int
    sequences: int
    speeds: Mapping[Combination, MeanSpeed]

    def distance_from(self, prompt_tokens: int) -> float:
        """Measures it from a request with that prompt, in logarithms: by the context that it attends to, then by
        length.
        """
        if self.phase == "decode":
            return abs(log((COSTLY_CONTEXT + self.depth) / (COSTLY_CONTEXT + prompt_tokens)))
        tokens, prompt_tokens = self.tokens or 1, max(prompt_tokens, 1)
        context = (COSTLY_CONTEXT + self.depth + tokens / 2) / (COSTLY_CONTEXT + prompt_tokens / 2)
        return abs(log(context)) + abs(log(min(tokens, COSTLY_CONTEXT) / min(prompt_tokens, COSTLY_CONTEXT)))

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
    tests: tuple[SweepTest, ...]  # the first of each phase is its main one
    default: Combination | None  # the runtime's, if it was among those tried
    run_id: str  # its first
    identities: Mapping[Combination, Identity] = field(default_factory=dict)

    @property
    def title(self) -> str:
        title = self.identity.title
        return title.replace(f" {self.identity.setup.quant}", "", 1) if "quant" in self.settings else title

    @property
    def main_tests(self) -> dict[Phase, SweepTest]:
        return dict(sorted({test.phase: test for test in reversed(self.tests)}.items(), reverse=True))

    def for_prompt(self, prompt_tokens: int) -> Self:
        """The tests that are most like a request with that prompt become the main ones."""
        nearest = sorted(self.tests, key=lambda test: (test.sequences, test.distance_from(prompt_tokens)))
        main = replace(self, tests=tuple(nearest)).main_tests.values()
        ordered = sorted(main, key=lambda test: -len(test.speeds))
        return replace(self, tests=(*ordered, *(test for test in self.tests if test not in ordered)))

    def named(self, point: Combination) -> dict[str, SettingValue]:
        return dict(zip(self.settings, point, strict=True))

    def best(self, test: SweepTest, among: Iterable[Combination] | None = None) -> Combination:
        """The one that is surely fastest, or the cheapest that ties with it."""
        speeds = {point: test.speeds[point] for point in (test.speeds if among is None else among)}
        leader = max(speeds.values(), key=lambda speed: speed.sure_tps)
        close = [point for point, speed in speeds.items() if speed.ties(leader)]
        return min(close, key=lambda point: (self.cost(point), -speeds[point].tps))

    def too_noisy(self, test: SweepTest) -> list[Combination]:
        """Those whose noise leaves open which is the best."""
        best = self.best(test)
        rivals = [point for point, speed in test.speeds.items() if not test.speeds[best].beats(speed)]
        noisy = [
            point for point in rivals if test.speeds[point].spread_tps > NOISY_SPREAD * test.speeds[point].tps
        ]
        return noisy if len(rivals) > 1 else []

    def along(self, test: SweepTest, setting: str, through: Combination) -> dict[SettingValue, MeanSpeed]:
        """Gives the speeds by the value of one setting, in order, with the others as they are at that point."""
        axis = self.settings.index(setting)
        line = {
            point[axis]: speed
            for point, speed in test.speeds.items()
            if (*point[:axis], through[axis], *point[axis + 1 :]) == through
        }
        return dict(sorted(line.items(), key=lambda item: order_of(item[0])))

    def matters(self, test: SweepTest, setting: str) -> bool | None:
        """Says whether changing it alone moves the speed anywhere. None if noise hides that, or it was not tried."""
        axis = self.settings.index(setting)
        by_others: dict[Combination, list[MeanSpeed]] = defaultdict(list)
        for point, speed in test.speeds.items():
            by_others[point[:axis] + point[axis + 1 :]].append(speed)
        lines = [line for line in by_others.values() if len(line) > 1]
        if any(speed.beats(min(line, key=sum)) or max(line).beats(speed) for line in lines for speed in line):
            return True
        are_close = all(min(line).tps >= (1 - LEAST_DIFFERENCE) * max(line).tps for line in lines)
        return False if lines and are_close else None

    def cost(self, point: Combination) -> list[float]:
        return [
            SETTINGS[name].cost * order_of(value)[0]
            for name, value in self.named(point).items()
            if name in SETTINGS and SETTINGS[name].cost
        ]


def order_of(value: SettingValue) -> tuple[float, str]:
    """Numbers by size, where -1 is all; then words."""
    return (ALL_LAYERS if value == -1 else value, "") if isinstance(value, int) else (float("inf"), value)

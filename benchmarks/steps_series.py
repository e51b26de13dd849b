"""Constructed benchmark histories whose steps are known, and a score for a detector on them."""

from dataclasses import dataclass

import numpy as np

from roofwatch.stats.noise import Floats
from roofwatch.stats.steps import find_steps

TOLERANCE_RUNS = 2


@dataclass(frozen=True)
class Rig:
    """A machine's habits."""

    jitter: float
    throttle_chance: float
    second_level_chance: float

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Rig":
        return cls(
            jitter=float(random.choice([0.005, 0.01, 0.02, 0.03, 0.05])),
            throttle_chance=float(random.choice([0, 0.02, 0.05])),
            second_level_chance=float(random.choice([0, 0, 0, 0, 0.3])),
        )

    def speeds(self, random: np.random.Generator, runs: int) -> Floats:
        """Around 1. The jitter is heavy-tailed, and some of each run's lingers into the next."""
        shocks = random.laplace(scale=self.jitter / np.sqrt(2), size=runs + 1)
        logarithms = 0.97 * shocks[1:] + 0.25 * shocks[:-1]
        logarithms -= (random.random(runs) < self.throttle_chance) * (0.05 + random.exponential(0.15, runs))
        logarithms -= (random.random(runs) < self.second_level_chance) * 4 * self.jitter
        speeds: Floats = np.exp(logarithms)
        return speeds


def history(random: np.random.Generator, runs: int, step_count: int) -> tuple[Floats, list[int]]:
    """Speeds, and the first run of each new level. A step may be as late as the last three runs."""
    speeds = 100 * Rig.drawn(random).speeds(random, runs)
    starts = sorted(random.choice(np.arange(runs - 3, 9, -10), step_count, replace=False).tolist())
    for start in starts:
        speeds[start:] *= np.exp(random.choice([-1, 1]) * random.choice([0.04, 0.06, 0.1, 0.15, 0.25]))
    return speeds, starts


def score(seed: int, series_count: int) -> tuple[float, float]:
    """F1 over all steps, and the share of stable series with an alarm."""
    random = np.random.default_rng(seed)
    hits = claims = 0
    alarms = []
    for _ in range(series_count):
        speeds, starts = history(random, int(random.integers(40, 200)), int(random.choice([0, 0, 1, 2, 3])))
        found = [step.first_after for step in find_steps(speeds)]
        hits += sum(any(abs(place - start) <= TOLERANCE_RUNS for place in found) for start in starts)
        claims += len(found) + len(starts)
        if not starts:
            alarms.append(bool(found))
    return 2 * hits / claims, float(np.mean(alarms))


if __name__ == "__main__":
    print("F1 {:.2f}, alarms on {:.1%} of stable series".format(*score(seed=0, series_count=2_000)))

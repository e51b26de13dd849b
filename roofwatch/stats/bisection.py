"""Which commit made the step? Commits are measured in pairs, so that drift cancels. docs/commits.md has the method.

Commits are numbered from 0, the good end. A loss is how much longer the later of two took, in logarithms.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from roofwatch.stats.noise import Floats

CERTAINTY = 0.995
LIKELY = 0.6  # from here on, the suspect is held against the commit before it
FEWEST_OWN_PAIRS = 3
STRAY_SHARE, STRAY_WIDTH = 0.12, 0.35  # of the pairs that a throttled run spoils
_STEP_SHARES = np.linspace(0.4, 1.4, 11)  # of the step between the two ends
_WIDTHS = np.geomspace(0.006, 0.3, 16)


class Pair(NamedTuple):
    earlier: int
    later: int
    loss: float


class Found(NamedTuple):
    """The step lies after `good`, and at `bad` at the latest."""

    good: int
    bad: int
    own_loss: float | None  # between those two, if they were held against each other


class Bisection:
    def __init__(self, last: int, end_losses: Sequence[float]) -> None:
        self.last, self.step = last, median(end_losses)
        self.pairs: list[Pair] = []
        self.skipped: set[int] = set()
        # By the step's size and the noise, for a pair that the step lies in, and for one that it does not.
        self._evidence: dict[tuple[int, int], Floats] = {}
        for loss in end_losses:
            self.add(Pair(0, last, loss))

    def add(self, pair: Pair) -> None:
        self.pairs.append(pair)
        offsets = pair.loss - np.array([self.step * _STEP_SHARES, 0 * _STEP_SHARES])[:, :, None]
        likelihood = (1 - STRAY_SHARE) * _bell(offsets, _WIDTHS) + STRAY_SHARE * _bell(
            offsets, STRAY_WIDTH + abs(self.step)
        )
        self._evidence[pair[:2]] = self._evidence.get(pair[:2], 0) + np.log(likelihood + 1e-300)

    def next_pair(self) -> tuple[int, int] | None:
        """Gives None once it is settled."""
        edges, chances = self._chances()
        best = int(chances.argmax())
        if chances[best] >= CERTAINTY and self._has_own_step(edges[best], edges[best + 1]):
            return None
        if chances[best] >= LIKELY:
            return edges[best], edges[best + 1]
        before = np.cumsum(chances)[:-1]
        # Each new commit costs a build, so one that was measured is taken if it splits nearly as well.
        is_new = ~np.isin(edges[1:-1], [pair.later for pair in self.pairs])
        return 0, edges[1 + int((np.abs(before - 0.5) + 0.1 * is_new).argmin())]

    def found(self) -> Found:
        edges, chances = self._chances()
        if self.next_pair() is None:
            good, bad = edges[chances.argmax()], edges[chances.argmax() + 1]
            return Found(good, bad, median(self._losses(good, bad)))
        first, last = np.searchsorted(np.cumsum(chances), [(1 - CERTAINTY) / 2, (1 + CERTAINTY) / 2])
        # The step may be no single one, so each end must itself have been seen at its level.
        levels = {pair.later: median(self._losses(0, pair.later)) for pair in self.pairs if not pair.earlier}
        return Found(
            max(
                (one for one, loss in levels.items() if one <= edges[first] and loss < self.step / 4),
                default=0,
            ),
            min(
                (one for one, loss in levels.items() if one > edges[last] and loss > 3 * self.step / 4),
                default=self.last,
            ),
            None,
        )

    def _losses(self, earlier: int, later: int) -> list[float]:
        return [pair.loss for pair in self.pairs if pair[:2] == (earlier, later)]

    def _has_own_step(self, earlier: int, later: int) -> bool:
        """Ruling out the others does not show that this one did anything."""
        losses = self._losses(earlier, later)
        return len(losses) >= FEWEST_OWN_PAIRS and median(losses) > _STEP_SHARES[0] * self.step

    def _chances(self) -> tuple[list[int], Floats]:
        """Gives the commits that can be measured, and the chance that the step lies between each two."""
        cuts = sorted({0, self.last, *(end for ends in self._evidence for end in ends)})
        within = np.array(
            [
                sum(
                    own[0 if earlier < cut <= later else 1]
                    for (earlier, later), own in self._evidence.items()
                )
                for cut in cuts[1:]
            ]
        )
        weights = np.exp(within - within.max()).sum(axis=(1, 2))
        by_commit = np.repeat(weights, np.diff(cuts))
        edges = [commit for commit in range(self.last + 1) if commit not in self.skipped]
        chances: Floats = np.add.reduceat(by_commit, edges[:-1]) / by_commit.sum()
        return edges, chances


def _bell(offsets: Floats, widths: Floats | float) -> Floats:
    density: Floats = np.exp(-0.5 * (offsets / widths) ** 2) / (math.sqrt(2 * math.pi) * widths)
    return density

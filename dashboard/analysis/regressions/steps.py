"""Finds where a series of speeds moved to a new level. docs/regressions.md explains the method."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dashboard.analysis.regressions import noise
from dashboard.analysis.regressions.drift import spans_of_change
from dashboard.analysis.regressions.noise import Floats, Surprise, median
from dashboard.analysis.regressions.partition import SHORTEST_STRETCH, Partition, candidate_levels

LEAST_STEP = 0.02
FEWEST_RUNS = 2 * SHORTEST_STRETCH

# Evidence that a step must bring, in nats.
PENALTY = 2.5  # plus the logarithm of the number of places where it could be
RECENT_RUNS = 5
RECENT_DISCOUNT = 3.0  # the newest runs are few, and the ones that people are waiting on
EARLY_SURCHARGE = 3.0  # the first runs of a set-up are often cold
SAME_COMMIT_SURCHARGE = 3.0
FIRST_FIT_CAUTION = 1.2  # a false step in the first fit would hide the habit that caused it
WANDER_CAUTION = 2.5

LONGEST_BATCH = 8  # more runs of one commit than this are taken to span several jobs
WINDOW = 1200  # longer series are read in overlapping windows, to keep the time linear
OVERLAP = 100
SEAM = 5


@dataclass(frozen=True)
class Step:
    last_before: int
    first_after: int  # the next run, unless the change was gradual
    before: float
    after: float

    @property
    def gradual(self) -> bool:
        return self.first_after > self.last_before + 1


def find_steps(speeds: Floats, new_commit: NDArray[np.bool_] | None = None, caution: float = 1) -> list[Step]:
    """`speeds` are positive and in order. `new_commit` is false where a run repeats the last one's code.

    `caution` multiplies the evidence that a step must bring.
    """
    if len(speeds) < FEWEST_RUNS:
        return []
    values = np.log(speeds)
    new_commit = np.ones(len(values), bool) if new_commit is None else new_commit
    spans: list[tuple[int, int]] = []
    window_count = math.ceil(len(values) / WINDOW)
    for start, end in pairwise(len(values) * index // window_count for index in range(window_count + 1)):
        offset = max(start - OVERLAP, 0)
        window = slice(offset, end + OVERLAP)
        # Two windows may place a step on their seam a little differently: the earlier one has it.
        taken = spans[-1][1] + SEAM if spans else 0
        for last, first in _changes(values[window], new_commit[window], caution):
            last, first = last + offset, first + offset
            if last >= taken and first >= start - SEAM and last < end + SEAM:
                spans.append((last, first))
    return _sized(values, spans)


def _changes(values: Floats, new_commit: NDArray[np.bool_], caution: float) -> list[tuple[int, int]]:
    width, batch_effect = _width(values, new_commit)
    bins = np.rint((values - values[0]) * (noise.BINS_PER_WIDTH / width)).astype(np.intp)
    levels = candidate_levels(bins)
    penalties = caution * _penalties(new_commit)

    rough = Partition(bins, levels, Surprise.usual())
    cuts = rough.cuts(penalties * FIRST_FIT_CAUTION * batch_effect)
    residuals = rough.residuals(cuts)
    fine = Partition(bins, levels, Surprise.learnt(residuals))
    if len(cuts) > 1:  # a wandering machine, cut into many steps, would look steady between them
        residuals = rough.residuals(rough.cuts(penalties * WANDER_CAUTION * batch_effect))
    dependence = max(noise.memory(residuals), batch_effect)
    penalties *= dependence
    cuts = fine.centred(fine.cuts(penalties), penalties)
    return spans_of_change(fine, cuts, dependence * PENALTY)


def _width(values: Floats, new_commit: NDArray[np.bool_]) -> tuple[float, float]:
    """The noise, and how many runs of one commit it takes to say as much as one independent run."""
    within = noise.width_from_differences(values)
    starts = np.flatnonzero(new_commit[1:]) + 1
    batch = round(len(values) / (len(starts) + 1))
    if batch == 1 or not len(starts):
        return within, 1.0
    between = noise.between_jobs(np.split(values, starts), within)
    across = math.hypot(within, between)
    return across, 1 + (min(batch, LONGEST_BATCH) - 1) * (between / across) ** 2


def _penalties(new_commit: NDArray[np.bool_]) -> Floats:
    penalties = np.full(len(new_commit) + 1, PENALTY + math.log(len(new_commit)) + SAME_COMMIT_SURCHARGE)
    commits = 1 + np.count_nonzero(new_commit[1:])
    penalties[:-1][new_commit] = PENALTY + math.log(commits)
    penalties[: min(RECENT_RUNS, len(new_commit) // 4)] += EARLY_SURCHARGE
    penalties[-RECENT_RUNS - 1 :] -= (
        RECENT_DISCOUNT * commits / len(new_commit)
    )  # one commit's repeats are one job
    return penalties


def _sized(values: Floats, spans: list[tuple[int, int]]) -> list[Step]:
    """Drops the smallest change until all that are left matter."""
    starts = [0, *(first for _, first in spans)]
    ends = [*(last + 1 for last, _ in spans), len(values)]
    levels = [median(values[start:end]) for start, end in zip(starts, ends, strict=True)]
    while len(levels) > 1:
        sizes = np.abs(np.diff(levels))
        smallest = int(sizes.argmin())
        if sizes[smallest] >= math.log1p(LEAST_STEP):
            break
        del starts[smallest + 1], ends[smallest], levels[smallest + 1]
        levels[smallest] = median(values[starts[smallest] : ends[smallest]])
    return [
        Step(end - 1, start, math.exp(before), math.exp(after))
        for end, start, (before, after) in zip(ends, starts[1:], pairwise(levels), strict=False)
    ]

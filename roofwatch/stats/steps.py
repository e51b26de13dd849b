"""Finds where a series of speeds moved to a new level. docs/regressions.md explains the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from roofwatch.stats import noise
from roofwatch.stats.noise import Floats, NoiseModel, median
from roofwatch.stats.partition import SHORTEST_STRETCH, Partition, Span, candidate_levels, spans_of_change
from roofwatch.stats.significance import t_tail

LEAST_STEP = 0.02
PLAIN_WIDTHS = 3  # a smaller step is still listed if it is so many times the noise, as on a quiet machine
FEWEST_RUNS = 2 * SHORTEST_STRETCH

# Evidence that a step must bring, in nats.
PENALTY = 2.5  # plus the logarithm of the number of places where it could be
RECENT_RUNS = 5
RECENT_DISCOUNT = 3.0  # the newest runs are few, and the ones that people are waiting on
EARLY_SURCHARGE = 3.0  # the first runs of a set-up are often cold
SAME_COMMIT_SURCHARGE = 3.0
FIRST_FIT_CAUTION = 1.2  # a false step in the first fit would hide the habit that caused it
WANDER_CAUTION = 2.5
PRIOR_FREEDOM = 8  # the width of a short series is already widened, so t need not be as well

# Of one commit's runs, at most so many count as sharing the machine's state: the first figure where
# pauses divide them, the second where they were made in one go.
LONGEST_BATCH, LONGEST_JOB = 8, 24
# A series is searched in blocks counted from its first run, each with some of its neighbours' runs. So a
# new run changes only the last block's steps, and costs the same however long the series is.
BLOCK = 150
OVERLAP = 50
SEAM = 5
MOST_UNSETTLED_RUNS = BLOCK + 2 * OVERLAP  # that the last block's search reads


@dataclass(frozen=True)
class Step:
    last_before: int
    first_after: int  # the next run, unless the change was gradual
    before: float
    after: float
    block: int  # in which it was found
    chance: float  # that noise alone makes such a step somewhere in the block

    @property
    def gradual(self) -> bool:
        return self.first_after > self.last_before + 1


def find_steps(
    speeds: Floats,
    new_commit: NDArray[np.bool_] | None = None,
    caution: float = 1,
    first: int = 0,
    settled: Sequence[Step] = (),
    after_pause: NDArray[np.bool_] | None = None,
) -> list[Step]:
    """`speeds` are positive and in order. `new_commit` is false where a run repeats the last one's code.

    `caution` multiplies the evidence that a step must bring. To go on after runs were appended, give the runs
    from `first_needed` on as `first`, and the steps that are `settled`; the later steps are returned.
    """
    count, values = first + len(speeds), np.log(speeds)
    if count < FEWEST_RUNS:
        return []
    new_commit = np.ones(len(values), bool) if new_commit is None else new_commit
    new_job = new_commit if after_pause is None else new_commit | after_pause
    steps = list(settled)
    for block in range((first + OVERLAP) // BLOCK, _open_block(count) + 1):
        start, end = block * BLOCK, count if block == _open_block(count) else (block + 1) * BLOCK
        offset = max(start - OVERLAP, 0)
        window = slice(offset - first, end + OVERLAP - first)
        # Two blocks may place a step on their seam a little differently: the earlier one has it.
        taken = steps[-1].first_after + SEAM if steps else 0
        spans, width = _changes(values[window], new_commit[window], new_job[window], caution, block)
        for found in _listed(values[window], spans, width):
            step = replace(
                found,
                last_before=found.last_before + offset,
                first_after=found.first_after + offset,
                block=block,
            )
            if (
                step.last_before >= taken
                and step.first_after >= start - SEAM
                and step.last_before < end + SEAM
            ):
                steps.append(step)
    return steps[len(settled) :]


def first_needed(searched_count: int) -> int:
    """The index of the first run to read again, when runs were appended to so many."""
    return max(_open_block(searched_count) * BLOCK - OVERLAP, 0)


def is_settled(step: Step, searched_count: int) -> bool:
    """Says whether no appended run can change it."""
    return step.block < _open_block(searched_count)


def _open_block(count: int) -> int:
    return max(count - OVERLAP, 0) // BLOCK


def _changes(
    values: Floats, new_commit: NDArray[np.bool_], new_job: NDArray[np.bool_], caution: float, block: int
) -> tuple[list[Span], float]:
    """Gives the changes, and the noise that a run adds to the level of its stretch."""
    width, batch_effect = _width(values, new_commit, new_job)
    bins = np.rint((values - values[0]) * (noise.BINS_PER_WIDTH / width)).astype(np.intp)
    levels = candidate_levels(bins)
    even = caution * _penalties(new_commit, block)
    penalties = even + caution * _for_age(new_commit)

    rough = Partition(bins, levels, NoiseModel.usual())
    cuts = rough.cuts(penalties * FIRST_FIT_CAUTION * batch_effect)
    residuals = rough.residuals(cuts)
    fine = Partition(bins, levels, NoiseModel.learnt(residuals))
    if len(cuts) > 1:  # a wandering machine, cut into many steps, would look steady between them
        residuals = rough.residuals(rough.cuts(penalties * WANDER_CAUTION * batch_effect))
    dependence = max(noise.autocorrelation_factor(residuals), batch_effect)
    # Age decides whether a step is reported. It must not pull the step to a later commit.
    cuts = fine.centred(fine.cuts(penalties * dependence), even * dependence)
    return spans_of_change(fine, cuts, dependence * PENALTY), width * math.sqrt(dependence)


def _width(values: Floats, new_commit: NDArray[np.bool_], new_job: NDArray[np.bool_]) -> tuple[float, float]:
    """The noise, and how many runs of one commit it takes to say as much as one independent run."""
    within = noise.width_from_differences(values)
    starts = np.flatnonzero(new_commit[1:]) + 1
    batch = round(len(values) / (len(starts) + 1))
    if batch == 1 or not len(starts):
        return within, 1.0
    between = noise.between_jobs(np.split(values, starts), within)
    across = math.hypot(within, between)
    job = round(len(values) / (np.count_nonzero(new_job[1:]) + 1))
    return across, 1 + (max(min(batch, LONGEST_BATCH), min(job, LONGEST_JOB)) - 1) * (between / across) ** 2


def _penalties(new_commit: NDArray[np.bool_], block: int) -> Floats:
    least = PENALTY + math.log(block + 1)
    penalties = np.full(len(new_commit) + 1, least + math.log(len(new_commit)) + SAME_COMMIT_SURCHARGE)
    penalties[:-1][new_commit] = least + math.log(1 + np.count_nonzero(new_commit[1:]))
    return penalties


def _for_age(new_commit: NDArray[np.bool_]) -> Floats:
    adjustments = np.zeros(len(new_commit) + 1)
    adjustments[: min(RECENT_RUNS, len(new_commit) // 4)] += EARLY_SURCHARGE
    # A commit's repeats are one job.
    commits_per_run = (1 + np.count_nonzero(new_commit[1:])) / len(new_commit)
    adjustments[-RECENT_RUNS - 1 :] -= RECENT_DISCOUNT * commits_per_run
    return adjustments


def _listed(values: Floats, spans: list[Span], width: float) -> list[Step]:
    """Two small steps in a row may add up to one that matters, so those are sized without the small ones."""
    least = math.log1p(LEAST_STEP)
    plain = _sized(values, spans, width, PLAIN_WIDTHS * width) if PLAIN_WIDTHS * width < least else []
    small = [step for step in plain if abs(math.log(step.after / step.before)) < least and not step.gradual]
    steps = {step.first_after: step for step in (*small, *_sized(values, spans, width, least))}
    return [steps[first] for first in sorted(steps)]


def _sized(values: Floats, spans: list[Span], width: float, least: float) -> list[Step]:
    """Drops the smallest change until all that are left are at least so large, in logarithms."""
    starts = [0, *(first for _, first in spans)]
    ends = [*(last + 1 for last, _ in spans), len(values)]
    levels = [median(values[start:end]) for start, end in zip(starts, ends, strict=True)]
    while len(levels) > 1:
        sizes = np.abs(np.diff(levels))
        smallest = int(sizes.argmin())
        if sizes[smallest] >= least:
            break
        del starts[smallest + 1], ends[smallest], levels[smallest + 1]
        levels[smallest] = median(values[starts[smallest] : ends[smallest]])
    steps = []
    for index, (before, after) in enumerate(pairwise(levels)):
        error = width * math.sqrt(sum(1 / (ends[side] - starts[side]) for side in (index, index + 1)))
        chance = min(len(values) * t_tail(abs(after - before) / error, len(values) + PRIOR_FREEDOM), 1)
        steps.append(Step(ends[index] - 1, starts[index + 1], math.exp(before), math.exp(after), 0, chance))
    return steps

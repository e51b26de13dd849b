"""What a series' last runs say of its newest: whether it lies far off, and when the next is due."""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from roofwatch.lab.metrics import Metric
from roofwatch.stats.noise import Floats, local_residuals, median, width_from_differences

FEWEST_EARLIER_RUNS = 8
LEVEL_RUNS = 20
FAR_WIDTHS = 6
FAR_STEPS = 5  # times the metric's least step
BEYOND_HABIT = 1.5  # times the worst of the earlier runs
# A shorter history hardly shows its habits, so only a loss that no noise explains counts.
FEWEST_EARLIER_JOBS = 3
FAR_STEPS_AT_FIRST = 25
LAST_JOBS = 3

FEWEST_PAUSES = 5
SHORTEST_RHYTHM_S = 24 * 3600  # an afternoon's experiments are no schedule
MISSED_TURNS = 2.5
BEYOND_LONGEST_PAUSE = 1.5


@dataclass(frozen=True)
class Outlier:
    level: float
    value: float  # the median, if the newest job repeated its run


@dataclass(frozen=True)
class Rhythm:
    usual_pause_s: float
    overdue_after_s: float


@dataclass(frozen=True)
class LastJobs:
    first_stored_at: datetime
    medians: tuple[float, ...]


def last_jobs_of(
    values: Floats, jobs: NDArray[np.bool_], stored_at: NDArray[np.datetime64]
) -> LastJobs | None:
    starts = np.flatnonzero(jobs)[-LAST_JOBS:]
    if len(starts) < LAST_JOBS:
        return None
    return LastJobs(stored_at[starts[0] :].min().item(), tuple(map(median, np.split(values, starts)[1:])))


def outlier_in(values: Floats, jobs: NDArray[np.bool_], runs_at_level: int, metric: Metric) -> Outlier | None:
    """`jobs` is true for the first run of each. `runs_at_level` counts those since the last step."""
    start = int(np.flatnonzero(jobs)[-1])
    level_start = max(len(values) - runs_at_level, start - LEVEL_RUNS, 0)
    is_young = start < FEWEST_EARLIER_RUNS
    if (is_young and np.count_nonzero(jobs) <= FEWEST_EARLIER_JOBS) or level_start >= start:
        return None
    costs = np.log(values) * (1 if metric.is_time else -1)
    earlier, level = costs[:start], median(costs[level_start:start])
    excess = median(costs[start:]) - level
    if excess < math.log1p((FAR_STEPS_AT_FIRST if is_young else FAR_STEPS) * metric.least_step):
        return None
    far = FAR_WIDTHS * width_from_differences(earlier)
    # The bad runs that lead up to this one are no habit.
    habit = local_residuals(earlier)[: np.flatnonzero(earlier - level < far)[-1] + 1].max()
    if excess < max(far, BEYOND_HABIT * habit):
        return None
    return Outlier(median(values[level_start:start]), median(values[start:]))


def rhythm_of(times_s: Floats, span_s: float) -> Rhythm | None:
    """The usual pause is the one in which half the time passes, so a job's repeats do not shorten it."""
    if len(times_s) <= FEWEST_PAUSES or span_s < SHORTEST_RHYTHM_S:
        return None
    pauses = np.sort(np.diff(np.sort(times_s)))
    elapsed = pauses.cumsum()
    usual = float(pauses[elapsed.searchsorted(elapsed[-1] / 2)])
    if not usual or np.count_nonzero(pauses >= usual / 2) < FEWEST_PAUSES:
        return None
    return Rhythm(usual, max(MISSED_TURNS * usual, BEYOND_LONGEST_PAUSE * float(pauses[-1])))

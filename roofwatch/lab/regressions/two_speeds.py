"""Whether a series holds two machines or two branches, of which one is slower."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roofwatch.lab.metrics import Metric
from roofwatch.stats.noise import Floats, median

FEWEST_NIGHTS = 4  # with both speeds, and as many before them with one
FEWEST_NIGHTS_ALWAYS_APART = 8
GAP_STEPS = 4  # times the metric's least step
GAP_DEVIATIONS = 5
STRAY_SHARE = 0.1  # of the earlier nights may have had a slow job


@dataclass(frozen=True)
class TwoSpeeds:
    faster: float
    slower: float
    is_new: bool  # earlier, all of a night's jobs were at the faster one
    are_of_branches: bool = False


def two_speeds_in(
    values: Floats, jobs: NDArray[np.uint64], nights: NDArray[np.uint64], metric: Metric
) -> TwoSpeeds | None:
    """`jobs` and `nights` give each run a key. A night's runs are neighbours, and a job's share a speed."""
    same_night = nights[1:] == nights[:-1]
    if np.count_nonzero(same_night & (jobs[1:] != jobs[:-1])) < FEWEST_NIGHTS:
        return None
    sign = 1 if metric.is_time else -1
    starts = np.flatnonzero(~same_night) + 1
    by_night = [
        np.array([median(costs[own == job]) for job in np.unique(own)])
        for costs, own in zip(np.split(sign * np.log(values), starts), np.split(jobs, starts), strict=True)
    ]
    # Tonight's second log may be on its way, but a machine that has gone is no longer a second speed.
    shared = [costs for costs in by_night if len(costs) > 1]
    if len(shared) < FEWEST_NIGHTS or all(len(costs) == 1 for costs in by_night[-FEWEST_NIGHTS:]):
        return None
    recent = np.concatenate(shared[-FEWEST_NIGHTS:])
    middle = (recent.min() + recent.max()) / 2
    is_split = [costs.min() < middle < costs.max() for costs in shared]
    if not all(is_split[-FEWEST_NIGHTS:]):
        return None
    fast, slow = recent[recent < middle], recent[recent >= middle]
    deviation = math.sqrt((fast.var() * len(fast) + slow.var() * len(slow)) / (len(recent) - 2))
    if slow.mean() - fast.mean() < max(math.log1p(GAP_STEPS * metric.least_step), GAP_DEVIATIONS * deviation):
        return None
    earlier = shared[: len(shared) - [*is_split[::-1], False].index(False)]
    slow_nights = sum(costs.max() > middle for costs in earlier)
    is_new = bool(len(earlier) >= FEWEST_NIGHTS and slow_nights <= STRAY_SHARE * len(earlier))
    # One machine that alternates between two speeds has both on some nights only.
    if not is_new and (earlier or len(shared) < FEWEST_NIGHTS_ALWAYS_APART):
        return None
    return TwoSpeeds(math.exp(sign * fast.mean()), math.exp(sign * slow.mean()), is_new)

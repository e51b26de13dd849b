"""The ratio of two things that were measured in turn, so that drift cancels within each pair."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from roofwatch.stats.significance import t_95

FEWEST_PAIRS = 2


class Gain(NamedTuple):
    """A relative gain in speed, with its 95% interval."""

    likely: float
    low: float
    high: float


def paired_gain(base_s: Sequence[float], new_s: Sequence[float]) -> Gain:
    """Takes the times of each pair. Their number must not depend on what they showed."""
    ratios = [math.log(base / new) for base, new in zip(base_s, new_s, strict=True)]
    mean, margin = fmean(ratios), t_95(len(ratios) - 1) * stdev(ratios) / math.sqrt(len(ratios))
    return Gain(math.expm1(mean), math.expm1(mean - margin), math.expm1(mean + margin))

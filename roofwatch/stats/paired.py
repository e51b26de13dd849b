"""The ratio of two things that were measured in turn, so that drift cancels within each pair."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from roofwatch.stats.noise import LEAST_WIDTH
from roofwatch.stats.significance import t_95, t_beyond

FEWEST_PAIRS = 2
FALSE_VERDICTS = 0.05  # over all the looks at all the rows of one comparison
FIRST_LOOK = 4
LOOK_GROWTH = 1.5
TRIMMED_SHARE = 0.2  # at either end, so that a throttled run decides nothing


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


class PairedChange(NamedTuple):
    """In logarithms."""

    change: float
    margin: float
    noise: float  # of one run


def looks_up_to(most_pairs: int) -> list[int]:
    """Gives the numbers of pairs after which a verdict is tried.

    All but the last are even, so that each side goes first as often.
    """
    looks = [FIRST_LOOK]
    while (following := 2 * math.ceil(looks[-1] * LOOK_GROWTH / 2)) < most_pairs:
        looks.append(following)
    return sorted({min(look, most_pairs) for look in (*looks, most_pairs)})


def paired_change(changes: Sequence[float], tries: int) -> PairedChange:
    """Gives a trimmed mean, with Tukey and McLaughlin's interval. So many intervals all hold together at 95%."""
    ordered, count = np.sort(changes), len(changes)
    cut = int(TRIMMED_SHARE * count)
    kept = ordered[cut : count - cut]
    if count < FEWEST_PAIRS:
        return PairedChange(float(kept.mean()), math.inf, 0)
    spread = float(ordered.clip(kept[0], kept[-1]).std(ddof=1))
    spread = max(spread * math.sqrt(count * (count - 1) / (len(kept) * (len(kept) - 1))), LEAST_WIDTH)
    margin = t_beyond(FALSE_VERDICTS / 2 / tries, len(kept) - 1) * spread / math.sqrt(count)
    return PairedChange(float(kept.mean()), margin, spread / math.sqrt(2))

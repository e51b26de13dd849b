"""Two sides to a change, an interval and a verdict. docs/regressions.md explains the method."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from roofwatch.stats.noise import BETWEEN_JOBS, LEAST_WIDTH, Floats, median
from roofwatch.stats.significance import Z_95, t_95, t_tail

ChangeVerdict = Literal["faster", "slower", "same", "unclear"]
NoiseSource = Literal["runs", "history", "repetitions", "assumed", "pairs"]

DEFAULT_MIN_CHANGE = 0.03
ASSUMED_NOISE = 0.05  # of one run, where neither repeats nor history show it
SAME_WITHIN = 0.05  # `same` rules out a change of this size
STRAY_WIDTHS = 4.0
JOB_RUNS = 5  # runs made one after another share the machine's state
JOB_CORRELATION = 0.25
FURTHEST_STRAY = 0.4  # so that one collapsed run does not make a whole history useless
FEWEST_HISTORY_RUNS = 8
# The prior keeps a few lucky runs from shrinking the noise, which is what t's long tails are for; so they stop
# growing here, and a second run never makes an interval much wider than one did.
LEAST_FREEDOM = 8
Z_POWER_80 = 0.84
# Two unchanged runs on a shared machine typically lie this far apart, and as a run may stall, their gap has
# the long tails of Cauchy's distribution. benchmarks/steps_unchanged.py shows both.
TYPICAL_GAP = 0.07
CAUCHY_95 = 12.706
LARGE_LOSS = 0.1
HALVED = math.log(2)  # no noise excuses such a loss
MOST_STRAY_SHARE = 0.2  # of a side that is called the same
FEWEST_RUNS_ADVISED = 3  # of two, neither can be called the stray


@dataclass(frozen=True)
class Invocations:
    values: Floats  # one for each invocation
    spreads: Sequence[float] = ()  # relative scatter of the repetitions inside an invocation, where known
    repetitions: Sequence[float] = ()  # of all the invocations, with their strays, if each lists its own
    stray_repetitions: int = 0  # left out of `values` and `spreads`


@dataclass(frozen=True)
class Difference:
    base: float
    new: float
    interval: tuple[float, float]  # 95%, on `change`
    verdict: ChangeVerdict
    noise: float  # of one run, relative
    noise_from: NoiseSource
    set_aside: int  # stray runs
    chance: float  # of a change this large, in this direction, if nothing changed
    runs_to_settle: int | None  # on each side, if more runs can
    large_loss: float | None  # a change for the worse that no measured noise excuses, confirmed or not
    slack: float  # of its margin, in logarithms

    @property
    def needs_repeating(self) -> bool:
        return self.large_loss is not None and self.verdict == "unclear"

    @property
    def runs_needed(self) -> int | None:
        return self.runs_to_settle if self.verdict == "unclear" else None

    @property
    def change(self) -> float:
        return self.new / self.base - 1


def difference_between(
    base: Invocations,
    new: Invocations,
    *,
    is_time: bool = False,
    min_change: float = DEFAULT_MIN_CHANGE,
    history: Floats | None = None,
    assumed_noise: float = ASSUMED_NOISE,
    slack: float = 0,
    can_stall: bool = True,
) -> Difference:
    """`history` holds how far, in logarithms, this set-up's other runs fell from their level.

    `slack` is a doubt that no number of runs removes, such as a difference in workload.
    """
    prior, source = _prior_noise([*base.spreads, *new.spreads], history, assumed_noise)
    sign = -1 if is_time else 1
    speeds = _without_strays(sign * np.log(base.values), sign * np.log(new.values))
    before, after = (sign * side for side in speeds)
    freedom = len(before) + len(after) - 2
    variance = (prior**2 + _squares(before) + _squares(after)) / (1 + freedom)
    error = math.sqrt(_variance_of_mean(before, after, variance) + _variance_of_mean(after, before, variance))
    margin = error * (_t_95(freedom + 1) if freedom else Z_95)
    if history is not None and source == "history" and freedom:
        wander = {runs: _wander(history, runs) for runs in {len(before), len(after)}}
        margin = max(margin, math.hypot(wander[len(before)], wander[len(after)]))
    change = _mean(after) - _mean(before)
    degrees = math.inf  # a noise that was assumed is taken as known
    if freedom:
        degrees = max(freedom + 1, LEAST_FREEDOM)
    elif history is not None and source == "history":
        degrees = max(len(history) - 1, LEAST_FREEDOM)
    chance = t_tail(max(abs(change) - slack, 0) / margin * t_95(degrees), degrees)
    noise_from = "runs" if freedom > 1 else source
    if noise_from == "assumed" and can_stall:
        chance = max(chance, t_tail(max(abs(change) - slack, 0) / TYPICAL_GAP, 1))
        margin = max(margin, CAUCHY_95 * TYPICAL_GAP)
    margin += slack
    verdict = verdict_on(change, margin, min_change, is_time)

    least_loss = -sign * math.log1p(-sign * max(LARGE_LOSS, min_change)) - 1e-9
    loss = _loss_with_strays(base, new, sign, history, assumed_noise)
    if noise_from == "assumed" or -sign * change >= HALVED:
        loss = max(loss, -sign * change)
    has_many_strays = max(_stray_share(base, before), _stray_share(new, after)) > MOST_STRAY_SHARE
    if (loss >= least_loss and verdict != "slower") or (has_many_strays and verdict == "same"):
        verdict = "unclear"
    needed = _runs_needed(change, variance, min_change, slack)
    return Difference(
        base=_typical(base.values, before),
        new=_typical(new.values, after),
        interval=(math.expm1(change - margin), math.expm1(change + margin)),
        verdict=verdict,
        noise=math.sqrt(variance),
        noise_from=noise_from,
        set_aside=len(base.values) + len(new.values) - len(before) - len(after),
        chance=chance,
        runs_to_settle=needed
        and max(needed, min(len(base.values), len(new.values)) + 1, FEWEST_RUNS_ADVISED),
        large_loss=math.expm1(-sign * loss) if loss >= least_loss else None,
        slack=slack,
    )


def without_stray_repetitions(rates: Floats) -> Floats:
    """One invocation's repetitions, less a throttled one if there are enough to tell."""
    return np.exp(_without_strays(np.log(rates))[0]) if len(rates) >= JOB_RUNS else rates


def _prior_noise(spreads: list[float], history: Floats | None, assumed: float) -> tuple[float, NoiseSource]:
    """What is known of the noise before the runs are seen. It counts for one run."""
    if history is not None and len(history) >= FEWEST_HISTORY_RUNS:
        # Throttled runs count in full: a lone run may be one of them.
        freedom, capped = len(history) - 1, history.clip(-FURTHEST_STRAY, FURTHEST_STRAY)
        noise = math.sqrt(float(capped @ capped) / freedom) * _t_95(freedom) / Z_95
        return max(noise, LEAST_WIDTH), "history"
    if spreads:
        within = math.sqrt(sum(min(spread, FURTHEST_STRAY) ** 2 for spread in spreads) / len(spreads))
        return math.hypot(within, BETWEEN_JOBS), "repetitions"
    return assumed, "assumed"


def _loss_with_strays(
    base: Invocations, new: Invocations, sign: int, history: Floats | None, assumed_noise: float
) -> float:
    """Measures it with all the rounds but the new side's slowest, or 0 if the base's own noise explains it.

    Slow rounds that only the new side has are part of the change. They must not be set aside, nor pass for noise.
    """
    prior, source = _prior_noise(list(base.spreads), history, assumed_noise)
    before, after = (sign * np.log(side.repetitions or side.values) for side in (base, new))
    if len(after) == 1 and source == "history":  # whose strays tell how often a lone run is that slow
        return 0
    loss = _mean(before) - _mean(np.sort(after)[len(after) > 1 :])
    variance = (prior**2 + _squares(np.log(base.values))) / len(base.values)
    error = math.sqrt(
        variance * sum(_job_effect(len(side.values)) / len(side.values) for side in (base, new))
    )
    return loss if loss > STRAY_WIDTHS * max(error, prior if source == "history" else 0) else 0


def _stray_share(side: Invocations, kept: Floats) -> float:
    return max(
        (len(side.values) - len(kept)) / len(side.values),
        side.stray_repetitions / max(len(side.repetitions), 1),
    )


def _wander(history: Floats, runs: int) -> float:
    """How far, at 95%, the level of so many runs in a row has strayed with no change to blame."""
    size = min(runs, len(history) // 4)
    windows = np.arange(len(history) - size + 1)[:, None] + np.arange(size)
    stretches = np.sort(history.clip(-FURTHEST_STRAY, FURTHEST_STRAY)[windows])
    levels = (stretches[:, (size - 1) // 2] + stretches[:, size // 2]) / 2
    return math.sqrt(float(levels @ levels) / len(levels)) * _t_95(len(history) // size - 1)


def _without_strays(*sides: Floats) -> list[Floats]:
    """Sets aside runs far from their side's median. Of two runs, neither can be called the stray."""
    offsets = [side - median(side) for side in sides]
    # The middle run of an odd count lies on the median and says nothing of the scatter.
    telling = np.concatenate([np.sort(np.abs(own))[len(own) % 2 :] for own in offsets])
    if not len(telling):
        return list(sides)
    reach = STRAY_WIDTHS * max(float(np.sort(telling)[(len(telling) - 1) // 2]) / 0.6745, 0.01)
    return [_within(side, own, reach) for side, own in zip(sides, offsets, strict=True)]


def _within(side: Floats, offsets: Floats, reach: float) -> Floats:
    # Of a few runs, one that is far faster may well be the only one that was not throttled.
    near = side[(offsets >= -reach) & ((offsets <= reach) | (len(side) < JOB_RUNS))]
    return near if len(near) >= 2 and 2 * len(near) > len(side) else side


def _mean(values: Floats) -> float:
    """NumPy's own takes several times as long on a few values, and a lab compares thousands of pairs."""
    return math.fsum(values.tolist()) / len(values)


def _squares(values: Floats) -> float:
    deviations = values - _mean(values)
    return float(deviations @ deviations)


def _variance_of_mean(side: Floats, other: Floats, pooled: float) -> float:
    """Many quiet runs on the other side must not vouch for a few noisy ones on this."""
    own = _squares(side) / (len(side) - 1) if 1 < len(side) < len(other) else 0.0
    return max(pooled, own) * _job_effect(len(side)) / len(side)


def _job_effect(runs: int) -> float:
    return 1 + (min(runs, JOB_RUNS) - 1) * JOB_CORRELATION


def _typical(values: Floats, kept_logarithms: Floats) -> float:
    return float(values[0]) if len(values) == 1 else math.exp(_mean(kept_logarithms))


def _t_95(freedom: int) -> float:
    return t_95(max(freedom, LEAST_FREEDOM))


def verdict_on(change: float, margin: float, min_change: float, is_time: bool) -> ChangeVerdict:
    matters = abs(math.expm1(change)) >= min_change - 1e-9
    if matters and abs(change) > margin:
        return "faster" if (change > 0) != is_time else "slower"
    bound = max(min_change, SAME_WITHIN)
    if not matters and math.expm1(change - margin) > -bound and math.expm1(change + margin) < bound:
        return "same"
    return "unclear"


def _runs_needed(change: float, variance: float, min_change: float, slack: float) -> int | None:
    """Counts those needed to confirm the change seen or, if it is too small to matter, to rule out one that does."""
    matters = abs(math.expm1(change)) >= min_change - 1e-9
    distance = abs(change) if matters else math.log1p(max(min_change, SAME_WITHIN)) - abs(change)
    if slack and slack >= distance:
        return None
    independent = math.ceil(2 * variance * ((Z_95 + Z_POWER_80) / max(distance - slack, 0.005)) ** 2)
    return math.ceil(independent * _job_effect(independent))


def is_clearly_above(value: float, other: float, noise: float, least_ratio: float) -> bool:
    """Tests two figures of one job, whose noise is known. `noise` is that of both together."""
    return bool(value - other > noise and value >= least_ratio * other)


class StrayRuns:
    """How often a lone run in these histories lay far off. Throttled runs make it far likelier than a bell says."""

    def __init__(self, histories: Iterable[Floats]) -> None:
        self._widths = np.sort(np.concatenate([[], *map(_in_widths_of_the_others, histories)]))

    def share_beyond(self, widths: float) -> float:
        beyond = len(self._widths) - np.searchsorted(self._widths, widths)
        return float(beyond / max(len(self._widths), 1))


def _in_widths_of_the_others(residuals: Floats) -> Floats:
    squares = residuals.clip(-FURTHEST_STRAY, FURTHEST_STRAY) ** 2
    others = np.sqrt((squares.sum() - squares).clip(0) / (len(residuals) - 2))
    widths: Floats = np.abs(residuals) / np.maximum(others, LEAST_WIDTH)
    return widths

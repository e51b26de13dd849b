"""A row of a comparison: one pair's verdict, and the words that go with it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from roofwatch.diagnose.workloads import LEAST_TOKENS, allowance
from roofwatch.lab.comparing.matching import Pair
from roofwatch.lab.metrics import NOTABLE_FAILED_SHARE
from roofwatch.lab.regressions.series import Series
from roofwatch.stats.difference import FURTHEST_STRAY, Difference, StrayRuns, difference_between
from roofwatch.stats.noise import Floats
from roofwatch.stats.significance import largest_chance_that_stands
from roofwatch.wording import counted, percent

FEW_TOKENS_NOISE = 0.15
NOTABLE_ALLOWANCE = 0.005
MOST_RUNS_ADVISED = 100


@dataclass(frozen=True)
class ComparedPair:
    pair: Pair
    judgement: Difference
    warnings: tuple[str, ...]

    @property
    def series(self) -> Series:
        return self.pair.new.series

    @property
    def slowdown(self) -> float:
        """It is in logarithms, so that times and rates sort together."""
        change = math.log1p(self.judgement.change)
        return change if self.series.metric.is_time else -change

    @property
    def ceiling_shares(self) -> tuple[float | None, float | None]:
        base, new = self.pair.base.ceiling_tps, self.pair.new.ceiling_tps
        return base and self.judgement.base / base, new and self.judgement.new / new

    @property
    def fails_more_requests(self) -> bool:
        return (
            self.pair.new.requests.failed_share - self.pair.base.requests.failed_share > NOTABLE_FAILED_SHARE
        )

    @property
    def is_worse(self) -> bool:
        return (
            self.judgement.verdict == "slower" or self.judgement.needs_repeating or self.fails_more_requests
        )

    @property
    def stray_repetitions(self) -> int:
        return self.pair.base.invocations.stray_repetitions + self.pair.new.invocations.stray_repetitions

    @property
    def runs_needed(self) -> int | None:
        """More runs do not make up for requests that fail."""
        return None if has_failures(self.pair) else self.judgement.runs_needed

    @property
    def remarks(self) -> list[str]:
        return [*self.pair.differences, *self.warnings, *filter(None, [self._next_step()])]

    def _next_step(self) -> str | None:
        needed = self.runs_needed
        if self.judgement.needs_repeating:
            loss = f"{self.judgement.large_loss:+.0%} is too large to pass"
            if self.judgement.set_aside or self.stray_repetitions:
                return f"counting slow ones, {loss}, so repeat both sides in turn"
            if self.pair.base.series.workload != self.series.workload:
                return f"{loss}, so repeat both sides with one workload"
            return f"{loss}, so repeat both sides in turn" + (f", about {needed:,} times" if needed else "")
        if needed and needed > MOST_RUNS_ADVISED:
            return "it is too close to settle with more runs"
        return f"about {counted(needed, 'run')} on each side would settle it" if needed else None

    def json(self) -> dict[str, Any]:
        judgement = self.judgement
        return self.series.json() | {
            "base": judgement.base,
            "new": judgement.new,
            "relative_change": judgement.change,
            "interval": list(judgement.interval),
            "verdict": judgement.verdict,
            "base_runs": self.pair.base.series.count,
            "new_runs": self.pair.new.series.count,
            "base_ceiling_share": self.ceiling_shares[0],
            "new_ceiling_share": self.ceiling_shares[1],
            "noise": judgement.noise,
            "noise_from": judgement.noise_from,
            "runs_needed": self.runs_needed,
            "needs_repeating": judgement.needs_repeating,
            "base_failed_requests": self.pair.base.requests.failed,
            "new_failed_requests": self.pair.new.requests.failed,
            "differences": list(self.pair.differences),
            "warnings": list(self.warnings),
        }


def has_failures(pair: Pair) -> bool:
    """The requests that are left had the server to themselves, so their speed says little."""
    return max(pair.base.requests.failed_share, pair.new.requests.failed_share) > NOTABLE_FAILED_SHARE


def row_of(pair: Pair, min_change: float, history: Floats | None) -> ComparedPair:
    base, new, metric = pair.base, pair.new, pair.new.series.metric
    warnings, min_change = [], max(min_change, metric.least_change)
    for_workload = allowance(metric.timed, base.workload, new.workload)
    if base.series.workload != new.series.workload and base.series.name is None:
        widened = f", so the interval is {percent(math.expm1(for_workload))} wider"
        warnings.append(
            f"the workload went from {base.series.workload} to {new.series.workload}"
            + (widened if for_workload >= NOTABLE_ALLOWANCE else "")
        )
    is_short = any(group.workload.tokens < LEAST_TOKENS - 0.5 for group in (base, new))
    for_rounding = math.log1p((base.rounding + new.rounding) / 2)
    judgement = difference_between(
        base.invocations,
        new.invocations,
        is_time=metric.is_time,
        min_change=min_change,
        history=history,
        assumed_noise=FEW_TOKENS_NOISE if is_short else metric.assumed_noise,
        slack=for_workload + for_rounding,
        can_stall=metric.unit != "MB",
    )
    if has_failures(pair) and judgement.verdict != "slower":
        judgement = replace(judgement, verdict="unclear")
    for side, requests in (("base", base.requests), ("new", new.requests)):
        if requests.failed:
            total = counted(requests.succeeded + requests.failed, "request")
            warnings.append(f"{requests.failed:,} of the {side} side's {total} failed")
    if is_short and judgement.noise_from == "assumed":
        warnings.append(f"a rate over fewer than {LEAST_TOKENS} tokens is noisy")
    if for_rounding >= min_change / 2 > 0:
        warnings.append("the log prints too few digits to show a small change")
    if judgement.set_aside:
        warnings.append(f"{counted(judgement.set_aside, 'stray run')} set aside")
    if strays := base.invocations.stray_repetitions + new.invocations.stray_repetitions:
        warnings.append(f"{counted(strays, 'stray repetition')} set aside")
    if base.handles & new.handles:
        warnings.append("some runs are on both sides")
    return ComparedPair(pair, judgement, tuple(warnings))


def beyond_chance(rows: list[ComparedPair], histories: dict[int, Floats]) -> list[ComparedPair]:
    """A verdict that so many comparisons would give by chance becomes unclear, unless the change is vast."""
    strays = StrayRuns(histories[key] for row in rows if (key := row.pair.base.series.key) in histories)
    chances = [_chance(row, strays) for row in rows]
    bars = {
        verdict: largest_chance_that_stands(
            [chance if row.slowdown * sign > 0 else 1 for row, chance in zip(rows, chances, strict=True)]
        )
        for verdict, sign in (("slower", 1), ("faster", -1))
    }
    doubt = f"chance alone could give this in one of {counted(len(rows), 'comparison')}"
    return [
        ComparedPair(row.pair, replace(row.judgement, verdict="unclear"), (*row.warnings, doubt))
        if chance > bars.get(row.judgement.verdict, 1) and not _is_vast(row.judgement)
        else row
        for row, chance in zip(rows, chances, strict=True)
    ]


def _is_vast(judgement: Difference) -> bool:
    """It is asked only of an interval that leaves out zero.

    A few collapsed runs in the histories must not excuse any loss.
    """
    return min(abs(math.log1p(end)) for end in judgement.interval) > FURTHEST_STRAY


def _chance(row: ComparedPair, strays: StrayRuns) -> float:
    judgement, slower_side = row.judgement, row.pair.new if row.slowdown > 0 else row.pair.base
    if slower_side.series.count > 1:
        return judgement.chance
    return max(judgement.chance, strays.share_beyond(abs(row.slowdown) / judgement.noise))

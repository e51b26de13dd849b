"""Two sides, pair by pair, to verdicts and the words that go with them."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.cohort import LEAST_TOKENS
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions import matching
from dashboard.analysis.regressions.discoveries import StrayRuns, largest_chance_that_stands
from dashboard.analysis.regressions.groups import Group, SideInput
from dashboard.analysis.regressions.matching import Across, Pair
from dashboard.analysis.regressions.measurements import LEAST_STEP_SHARE
from dashboard.analysis.regressions.noise import (
    Floats,
)
from dashboard.analysis.regressions.series import PARAMETER, Series
from dashboard.analysis.regressions.stored_noise import stored_scatter
from dashboard.analysis.regressions.verdicts import (
    DEFAULT_MIN_CHANGE,
    Judgement,
    Verdict,
    judge,
)
from dashboard.analysis.regressions.workloads import allowance
from dashboard.analysis.wording import counted, percent

VERDICTS: tuple[Verdict, ...] = ("slower", "unclear", "faster", "same")
FEW_TOKENS_NOISE = 0.15
NOTABLE_ALLOWANCE = 0.005
MOST_NOTES = 5
MOST_RUNS_ADVISED = 100
MOST_PROMPTS = 16  # in one band, to count as a fixed suite


@dataclass(frozen=True)
class Row:
    pair: Pair
    judgement: Judgement
    warnings: tuple[str, ...]

    @property
    def series(self) -> Series:
        return self.pair.new.series

    @property
    def slowdown(self) -> float:
        """In logarithms, so that times and rates sort together."""
        change = math.log1p(self.judgement.change)
        return change if self.series.metric.is_time else -change

    @property
    def ceiling_shares(self) -> tuple[float | None, float | None]:
        base, new = self.pair.base.ceiling_tps, self.pair.new.ceiling_tps
        return base and self.judgement.base / base, new and self.judgement.new / new

    @property
    def remarks(self) -> list[str]:
        needed = self.judgement.runs_needed
        settling = [f"about {counted(needed, 'run')} on each side would settle it"] if needed else []
        if needed and needed > MOST_RUNS_ADVISED:
            settling = ["it is too close to settle with more runs"]
        return [*self.pair.differences, *self.warnings, *settling]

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
            "runs_needed": judgement.runs_needed,
            "differences": list(self.pair.differences),
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True)
class Comparison:
    base: SideInput
    new: SideInput
    min_change: float
    rows: list[Row]  # regressions first, the worst leading
    unmatched: list[tuple[str, Series]]  # each with its side, base or new
    warnings: list[str]
    metrics: tuple[str, ...]  # that were asked for
    across_to_try: str | None  # if nothing pairs up

    @property
    def gated_rows(self) -> list[Row]:
        return [row for row in self.rows if row.series.metric.gates(self.metrics)]

    @property
    def regressed(self) -> bool:
        return any(row.judgement.verdict == "slower" for row in self.gated_rows)

    @property
    def lost_measurements(self) -> bool:
        """Whether the base measured something that the new side did not."""
        return any(side == "base" and series.metric.gates(self.metrics) for side, series in self.unmatched)

    @property
    def summary(self) -> str:
        counts = Counter(row.judgement.verdict for row in self.rows)
        verdicts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])
        alone = f"; {len(self.unmatched):,} on one side only" if self.unmatched else ""
        return f"{verdicts or 'Nothing to compare'}{alone}."

    def json(self) -> dict[str, Any]:
        return {
            "comparisons": [row.json() for row in self.rows],
            "unmatched": [{"side": side} | series.json() for side, series in self.unmatched],
            "warnings": self.warnings,
        }


def compare(
    base: SideInput,
    new: SideInput,
    stored: Callable[[], Workspace | None],
    across: Across | None = None,
    min_change: float = DEFAULT_MIN_CHANGE,
    metrics: tuple[str, ...] = (),
) -> Comparison:
    """`stored` is asked for the set-ups' history only if a pair has too few runs to show its own noise."""
    base_groups, new_groups = base.groups(), new.groups()
    if metrics:
        base_groups = [group for group in base_groups if group.series.metric.name in metrics]
        new_groups = [group for group in new_groups if group.series.metric.name in metrics]
    matched = matching.match(base_groups, new_groups, across)
    pairs = [
        pair for pair in matched.pairs if max(pair.base.step_share, pair.new.step_share) >= LEAST_STEP_SHARE
    ]
    pooled, by_prompt = _split_by_prompt(pairs, base, new)
    histories = stored_scatter(pooled, stored, Selection(as_of=base.selection.as_of))
    rows = [_row(pair, min_change, histories.get(pair.base.series.key)) for pair in pooled]
    rows += [_row(pair, min_change, None) for pair in by_prompt]
    rows = [
        row
        for is_gated in (True, False)
        for row in _beyond_chance(
            [one for one in rows if one.series.metric.gates(metrics) == is_gated], histories
        )
    ]
    rows.sort(key=lambda row: (VERDICTS.index(row.judgement.verdict), -abs(row.slowdown), row.series.title))
    warnings, across_to_try = [], None
    if not any(row.series.metric.gates(metrics) for row in rows):
        reason, across_to_try = _why_no_pair(base_groups, new_groups, across, metrics)
        warnings.append(reason)
    if overlapped := base.overlapped() + new.overlapped():
        warnings.append(f"Left out: {counted(overlapped, 'request')} that overlapped with others.")
    if minor := len(matched.pairs) - len(pairs):
        warnings.append(
            f"Left out: {counted(minor, 'operator')} under {LEAST_STEP_SHARE:.0%} of the profile's time."
        )
    notes = list(dict.fromkeys((*base.notes, *new.notes)))
    warnings += notes[:MOST_NOTES]
    if len(notes) > MOST_NOTES:
        warnings.append(f"And {counted(len(notes) - MOST_NOTES, 'more warning')} about these logs.")
    unmatched = [
        (side, group.series)
        for side, groups in (("base", matched.base_only), ("new", matched.new_only))
        for group in groups
        if group.step_share >= LEAST_STEP_SHARE
    ]
    return Comparison(base, new, min_change, rows, unmatched, warnings, metrics, across_to_try)


def _split_by_prompt(pairs: list[Pair], base: SideInput, new: SideInput) -> tuple[list[Pair], list[Pair]]:
    """Where both sides ran the same few prompts, pooling them would pass their lengths off as noise."""
    mixed = [
        pair
        for pair in pairs
        if pair.base.series.metric.name in ("prefill_tps", "ttft_ms")
        and pair.base.series.tokens == pair.new.series.tokens
        and len(set(pair.base.series.tokens or ())) > 1
    ]
    in_base = base.by_prompt([pair.base.series.key for pair in mixed])
    in_new = new.by_prompt([pair.new.series.key for pair in mixed])
    pooled, split = [], []
    for pair in pairs:
        before, after = in_base.get(pair.base.series.key, {}), in_new.get(pair.new.series.key, {})
        if before.keys() == after.keys() and 0 < len(before) <= MOST_PROMPTS:
            split += [Pair(before[tokens], after[tokens], pair.differences) for tokens in before]
        else:
            pooled.append(pair)
    return pooled, split


def _row(pair: Pair, min_change: float, history: Floats | None) -> Row:
    base, new, metric = pair.base, pair.new, pair.new.series.metric
    warnings = []
    for_workload = allowance(metric, base.workload, new.workload)
    if base.series.workload != new.series.workload and base.series.name is None:
        widened = f", so the interval is {percent(math.expm1(for_workload))} wider"
        warnings.append(
            f"the workload went from {base.series.workload} to {new.series.workload}"
            + (widened if for_workload >= NOTABLE_ALLOWANCE else "")
        )
    is_short = any(group.workload.tokens < LEAST_TOKENS - 0.5 for group in (base, new))
    for_rounding = math.log1p((base.rounding + new.rounding) / 2)
    judgement = judge(
        base.invocations,
        new.invocations,
        is_time=metric.is_time,
        min_change=min_change,
        history=history,
        assumed_noise=FEW_TOKENS_NOISE if is_short else metric.assumed_noise,
        slack=for_workload + for_rounding,
    )
    if is_short and judgement.noise_from == "assumed":
        warnings.append(f"a rate over fewer than {LEAST_TOKENS} tokens is noisy")
    if for_rounding >= min_change / 2 > 0:
        warnings.append("the log prints too few digits to show a small change")
    if judgement.set_aside:
        warnings.append(f"{counted(judgement.set_aside, 'stray run')} set aside")
    if strays := base.stray_repetitions + new.stray_repetitions:
        warnings.append(f"{counted(strays, 'stray repetition')} set aside")
    if base.handles & new.handles:
        warnings.append("some runs are on both sides")
    return Row(pair, judgement, tuple(warnings))


def _beyond_chance(rows: list[Row], histories: dict[int, Floats]) -> list[Row]:
    """A verdict that so many comparisons would give by chance becomes unclear."""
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
        Row(row.pair, replace(row.judgement, verdict="unclear"), (*row.warnings, doubt))
        if chance > bars.get(row.judgement.verdict, 1)
        else row
        for row, chance in zip(rows, chances, strict=True)
    ]


def _chance(row: Row, strays: StrayRuns) -> float:
    judgement, slower_side = row.judgement, row.pair.new if row.slowdown > 0 else row.pair.base
    if slower_side.series.count > 1:
        return judgement.chance
    return max(judgement.chance, strays.share_beyond(abs(row.slowdown) / judgement.noise))


def _why_no_pair(
    base: list[Group], new: list[Group], across: Across | None, metrics: tuple[str, ...]
) -> tuple[str, str | None]:
    """And what to compare across, if that would help."""
    base, new = ([group for group in side if group.series.metric.gates(metrics)] for side in (base, new))
    if not base or not new:
        return f"The {'new' if base else 'base'} side holds no figure to compare.", None
    for name, values in matching.dimensions(base, new).items():
        if across is None and matching.match(base, new, Across(name)).pairs:
            differing = f"{matching.dimension_title(name)} ({', '.join(values[:4])})"
            reason = f"The sides differ in {differing}. If that is on purpose, compare across it."
            return reason, name.removeprefix(PARAMETER)
    if across and not across.values:
        reason = f"No runs match across {across.dimension}. If a side has several values, name the two."
        return reason, f"{across.dimension}=BASE_VALUE,NEW_VALUE"
    return "No model, quantisation, machine and workload is on both sides, and no kernel.", None

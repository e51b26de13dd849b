"""Like work in one log or paste differs beyond noise: two builds, or before and after. It needs no device."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from estimator.workload import Mask
from ingest.records.arrays import RowIndexes, groups
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.diagnose.workloads import TypicalCounts, allowance, is_benchmark
from roofwatch.stats.difference import is_clearly_above
from roofwatch.wording import counted, figure, percent, rate

# A longer log, or one of many builds or nights, is a history, and its steps are found there.
MOST_RUNS = 60
MOST_JOBS = 3
LEAST_RATIO = 1.4  # between the nearest runs of the two sides
LEAST_BENCHMARK_RATIO = 1.15  # where each run has the spread of its repetitions
LIKE_RATIO = 2  # at most this much may be due to the workloads, from one run to the next larger
SAME_RATIO = 1.1
LEAST_PROMPT_TOKENS = 64  # without a warm-up, a shorter prompt's time is mostly one-off costs
FIND_THE_DIFFERENCE = (
    "Find what differs between the two: the build, a flag, or the state of the machine. Run them in turn to confirm "
    "it, and bisect if it is the build."
)
MAY_BE_UNLIKE = "The log does not show that both ran the same model on the same device."


class LevelChange(NamedTuple):
    phase: PhaseRuns
    before: RowIndexes
    after: RowIndexes

    def medians(self, phase: PhaseRuns | None = None) -> tuple[float, float]:
        tps = (phase or self.phase).tps
        return float(np.median(tps[self.before])), float(np.median(tps[self.after]))

    @property
    def ratio(self) -> float:
        before, after = self.medians()
        return after / before


class ChangedWithinLog(RunRule):
    name = "changed-within-log"
    causes = ("throttling", "prefill-below-roofline", "decode-below-roofline")

    def fires(self, run_set: RunSet) -> Mask:
        return _later_runs(run_set, _changes(run_set))

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return _later_runs(run_set, (change for change in _changes(run_set) if _is_slowdown(run_set, change)))

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        changes = [change for change in _changes(run_set) if np.isin(change.after, rows).any()]
        change = max(changes, key=lambda one: (_is_slowdown(run_set, one), abs(np.log(one.ratio))))
        (before_tps, after_tps), ratio = change.medians(), change.ratio
        size = f"{percent(1 - ratio)} slower" if ratio < 1 else f"{ratio:.1f} times as fast"
        if _is_other_phase_unchanged(run_set, change):
            size += f", while {'decode' if change.phase is run_set.prefill else 'prefill'} is unchanged"
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(int(change.after[0])),
            message=(
                f"{change.phase.name.capitalize()} goes from {rate(before_tps)} ({_where(run_set, change.before)}) "
                f"to {figure(after_tps)} ({_where(run_set, change.after)}): {size}."
            ),
            next_step=FIND_THE_DIFFERENCE,
            caveats=() if _is_same_work(run_set, change) else (MAY_BE_UNLIKE,),
            lost_s=float(np.sum(change.phase.seconds_lost(before_tps)[change.after])) or None,
        )


def _later_runs(run_set: RunSet, changes: Iterator[LevelChange]) -> Mask:
    runs = run_set.no_runs()
    for change in changes:
        runs[change.after] = True
    return runs


def _changes(run_set: RunSet) -> Iterator[LevelChange]:
    edges = run_set.log_edges
    sizes, jobs = np.diff(edges), run_set.job[edges[1:] - 1] - run_set.job[edges[:-1]] + 1
    for log in np.flatnonzero((sizes > 1) & (sizes <= MOST_RUNS) & (jobs <= MOST_JOBS)):
        rows = np.arange(edges[log], edges[log + 1])
        for phase in run_set.phases:
            usable = rows[phase.judged[rows] & ~run_set.speculative[rows]]
            if usable.size > 1 and phase.tps[usable].max() >= LEAST_BENCHMARK_RATIO * phase.tps[usable].min():
                yield from filter(
                    None, (_change_in(run_set, phase, like) for like in _like_work(run_set, phase, usable))
                )


def _like_work(run_set: RunSet, phase: PhaseRuns, rows: RowIndexes) -> Iterator[RowIndexes]:
    """Bands would part a before from its after by chance, so other runs than a benchmark's part only at a gap."""
    exact = np.where(is_benchmark(run_set.columns["format"][rows]), phase.workload[rows], -1)
    for like in groups(phase.sequences[rows], exact):
        by_size = rows[like][np.argsort(phase.context[rows[like]], kind="stable")]
        gaps = [
            at for at, pair in enumerate(pairwise(by_size), 1) if _explained_ratio(phase, *pair) > LIKE_RATIO
        ]
        yield from np.split(by_size, gaps)


def _explained_ratio(phase: PhaseRuns, *rows: int) -> float:
    return math.exp(
        allowance(phase.name, *(TypicalCounts(phase.tokens[row], phase.depth[row]) for row in rows))
    )


def _change_in(run_set: RunSet, phase: PhaseRuns, rows: RowIndexes) -> LevelChange | None:
    """One place in the log before which all runs are on one level, and after which all are on another."""
    rows = rows[np.argsort(run_set.columns["line"][rows], kind="stable")]
    tps, spread = phase.tps[rows], run_set.columns["stddev_tps"][rows]
    has_spread = not np.isnan(spread).any()
    is_short = phase.name == "prefill" and phase.tokens[rows[0]] < LEAST_PROMPT_TOKENS
    if rows.size < 2 or (is_short and not has_spread):
        return None
    cut = 1 + int(np.argmax(np.abs(np.diff(np.log(tps)))))
    slow, fast = sorted((tps[:cut], tps[cut:]), key=np.median)
    scatter = max(side.max() / side.min() for side in (slow, fast))
    least_ratio = max(scatter, LEAST_BENCHMARK_RATIO if has_spread else LEAST_RATIO)
    noise = 2 * np.hypot(spread[:cut].max(), spread[cut:].max()) if has_spread else 0
    if not is_clearly_above(fast.min(), slow.max(), noise, least_ratio):
        return None
    explained = min(_explained_ratio(phase, *pair) for pair in product(rows[:cut], rows[cut:]))
    if fast.min() < LEAST_BENCHMARK_RATIO * explained * slow.max():
        return None
    change = LevelChange(phase, rows[:cut], rows[cut:])
    builds = [_build(run_set, side) for side in (change.before, change.after)]
    if builds[0] and builds[1] and builds[0] != builds[1]:
        return change if builds[0] < builds[1] else LevelChange(phase, change.after, change.before)
    # One slow run among many is an outlier, or a cold start. One good run before several bad ones is neither.
    is_good_first = len(fast) == 1 and tps[0] == fast[0]
    return change if has_spread or min(len(slow), len(fast)) > 1 or rows.size == 2 or is_good_first else None


def _build(run_set: RunSet, rows: RowIndexes) -> int:
    return int(np.nan_to_num(run_set.build_numbers[rows[0]]))


def _is_other_phase_unchanged(run_set: RunSet, change: LevelChange) -> bool:
    before, after = change.medians(run_set.decode if change.phase is run_set.prefill else run_set.prefill)
    return 1 / SAME_RATIO < after / before < SAME_RATIO


def _is_same_work(run_set: RunSet, change: LevelChange) -> bool:
    """People also paste two models or two machines side by side, and name them only in prose."""
    setup, (before, after) = run_set.setup, (_build(run_set, side) for side in (change.before, change.after))
    is_one_machine = setup.device or before != after or min(len(change.before), len(change.after)) > 1
    is_one_model = setup.params_b or setup.origins.model not in (None, "guess")
    return bool(is_one_model and is_one_machine) or _is_other_phase_unchanged(run_set, change)


def _is_slowdown(run_set: RunSet, change: LevelChange) -> bool:
    return change.ratio < 1 and _is_same_work(run_set, change)


def _where(run_set: RunSet, rows: RowIndexes) -> str:
    line, build = run_set.columns["line"][rows[0]], _build(run_set, rows)
    place = f"line {line:,}" if len(rows) == 1 else f"{counted(len(rows), 'run')} from line {line:,}"
    return f"build {build}, {place}" if build else place

"""The same work gets slower run after run."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from estimator.workload import Floats, Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import unexplained
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.rules.like_runs import like_runs
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.wording import figure, percent, rate

LEAST_RUNS = 6
KEPT_SHARE = 0.85  # the last third's median over the first's
LEAST_FALLING_PAIRS = 0.8  # share of the pairs of runs in which the later is the slower
MOST_RUNS_PAIRED = 200
HEAT = "Prefill and decode both keep slowing, as they do when heat or a power limit lowers the clocks."
NEXT_STEP = "Log clocks, temperature and other load beside the runs."


class Sag(NamedTuple):
    phase: PhaseRuns
    rows: RowIndexes
    thirds_tps: list[float]

    @property
    def slow_rows(self) -> RowIndexes:
        slow: RowIndexes = self.rows[self.phase.tps[self.rows] <= KEPT_SHARE * self.thirds_tps[0]]
        return slow


class Throttling(RunRule):
    name = "throttling"

    def fires(self, run_set: RunSet) -> Mask:
        slow = run_set.no_runs()
        for sag in _sags(run_set):
            slow[sag.slow_rows] = True
        return slow

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        sags = list(_sags(run_set))
        sag = next(sag for sag in sags if rows[-1] in sag.slow_rows)
        job = run_set.job[rows[-1]]
        in_both_phases = any(one.phase is not sag.phase and run_set.job[one.rows[0]] == job for one in sags)
        early_tps, _, late_tps = sag.thirds_tps
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(int(rows[-1])),
            message=(
                f"{sag.phase.name.capitalize()} drops by {percent(1 - late_tps / early_tps)} over "
                f"{len(sag.rows):,} similar runs, from {rate(early_tps)} to {figure(late_tps)}."
            ),
            evidence=(
                f"Medians of the early, middle and late runs: {', '.join(map(figure, sag.thirds_tps))} tokens/s.",
            ),
            likely_cause=HEAT if in_both_phases else None,
            next_step=NEXT_STEP if in_both_phases else unexplained(NEXT_STEP),
            lost_s=float(np.sum(sag.phase.seconds_lost(early_tps)[sag.slow_rows])),
        )


def _sags(run_set: RunSet) -> Iterator[Sag]:
    for phase in reversed(run_set.phases):
        # Exactly the same context, or a chat that grows would look like heat. Without counts, nobody knows.
        has_count = ~np.isnan(run_set.columns["prompt_tokens"]) | ~np.isnan(
            run_set.columns["generated_tokens"]
        )
        groups = like_runs(run_set, phase, LEAST_RUNS, phase.depth, has_count)
        early_tps = np.fmax(phase.tps[groups.first()], phase.tps[groups.first(skip=1)])
        suspects = has_count[groups.first()] & (phase.tps[groups.last()] <= KEPT_SHARE * early_tps)
        for index in np.flatnonzero(suspects).tolist():
            rows = groups.group(index)
            thirds = [float(np.median(third)) for third in np.array_split(phase.tps[rows], 3)]
            if thirds[2] <= KEPT_SHARE * thirds[0] and _keeps_falling(phase.tps[rows], thirds):
                yield Sag(phase, rows, thirds)


def _keeps_falling(tps: Floats, thirds_tps: list[float]) -> bool:
    sample = tps[:: -(-len(tps) // MOST_RUNS_PAIRED)]
    earlier, later = np.triu_indices(len(sample), k=1)
    in_order = all(before >= after for before, after in pairwise(thirds_tps))
    return in_order and bool(np.mean(sample[later] < sample[earlier]) >= LEAST_FALLING_PAIRS)

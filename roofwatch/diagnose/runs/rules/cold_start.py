"""The first run of a log is far slower than those like it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimator.workload import Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.rules.like_runs import like_runs
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.wording import figure, rate

LEAST_RUNS = 3
SLOWER_BY = 1.5
NEXT_STEP = "Leave the first run out, or warm up with the same shapes{warm-up}."


class ColdRun(NamedTuple):
    phase: PhaseRuns
    row: int
    later_rows: RowIndexes


class ColdStart(RunRule):
    name = "cold-start"

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return run_set.no_runs()

    def fires(self, run_set: RunSet) -> Mask:
        cold = run_set.no_runs()
        cold[[run.row for run in _cold_runs(run_set)]] = True
        return cold

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        phase, row, later_rows = next(run for run in _cold_runs(run_set) if run.row == rows[0])
        warm_tps = float(np.median(phase.tps[later_rows]))
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=(
                f"The first run's {phase.name}, at {rate(phase.tps[row])}, is far slower than the "
                f"{len(later_rows):,} similar runs after it, whose median is {figure(warm_tps)}."
            ),
            likely_cause="Its time includes work that is done once, such as reading the weights in.",
            next_step=advise_for(run_set, self.name, NEXT_STEP),
            lost_s=float(phase.seconds_lost(warm_tps)[row]),
        )


def _cold_runs(run_set: RunSet) -> Iterator[ColdRun]:
    for phase in run_set.phases:
        groups = like_runs(run_set, phase, LEAST_RUNS)
        first = groups.first()
        suspects = run_set.opens_job[first] & (phase.tps[first] * SLOWER_BY < phase.tps[groups.first(skip=1)])
        for index in np.flatnonzero(suspects).tolist():
            rows = groups.group(index)
            if phase.tps[rows[0]] * SLOWER_BY < np.quantile(phase.tps[rows[1:]], 0.25):
                yield ColdRun(phase, int(rows[0]), rows[1:])

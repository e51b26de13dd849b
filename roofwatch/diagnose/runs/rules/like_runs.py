"""Groups runs that repeat the same work in one job."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet


class LikeRuns(NamedTuple):
    """Group i is `rows[starts[i]:ends[i]]`, in the log's order."""

    rows: RowIndexes
    starts: RowIndexes
    ends: RowIndexes

    def first(self, skip: int = 0) -> RowIndexes:
        return self.rows[self.starts + skip]

    def last(self) -> RowIndexes:
        return self.rows[self.ends - 1]

    def group(self, index: int) -> RowIndexes:
        return self.rows[self.starts[index] : self.ends[index]]


def like_runs(run_set: RunSet, phase: PhaseRuns, least_runs: int, *also_same: NDArray[Any]) -> LikeRuns:
    rows = np.flatnonzero(phase.judged & ~run_set.speculative)
    if rows.size < least_runs:
        return LikeRuns(rows, rows[:0], rows[:0])
    same = (run_set.job, phase.sequences, phase.workload, *also_same)
    keys = np.array([key[rows].astype(np.int64) for key in same])
    order = np.lexsort(keys)
    keys = keys[:, order]
    bounds = np.flatnonzero(np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0), True])
    is_large = np.diff(bounds) >= least_runs
    return LikeRuns(rows[order], bounds[:-1][is_large], bounds[1:][is_large])


def other_phase_row(run_set: RunSet, phase: PhaseRuns, row: int) -> int | None:
    """Finds where that phase was judged beside this run: in the run itself, or in a benchmark's nearest row."""
    if not np.isnan(phase.tps[row]):
        return row if phase.judged[row] else None
    is_of_one_phase = np.isnan(run_set.prefill.tps) | np.isnan(run_set.decode.tps)
    is_alike = (run_set.job == run_set.job[row]) & (run_set.prefill.depth == run_set.prefill.depth[row])
    rows = np.flatnonzero(phase.judged & is_of_one_phase & is_alike)
    return int(rows[np.argmin(np.abs(rows - row))]) if rows.size else None

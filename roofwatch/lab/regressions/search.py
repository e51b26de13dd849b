"""The search for steps in a stored series, from its first run or from a later one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from estimator.workload import Floats, Mask
from ingest.records.arrays import Columns
from roofwatch.diagnose.workloads import LONGEST_PAUSE_S
from roofwatch.lab.cache.series_parts import DIGEST_SQL
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.shifts import beyond_workloads
from roofwatch.lab.regressions.timeline import PLACE_SQL, Place, Since, Timeline
from roofwatch.stats.steps import Step, find_steps

TAIL_RUNS = 80  # a search always reads so many
# A server's requests fall into dozens of series, and each is one more chance of a false alarm.
MIXED_WORKLOAD_CAUTION = 2.0

# A run that names no commit or build may be of any code.
_POINTS_SQL = f"""series, value, {PLACE_SQL}, stored_at, hash(id) AS handle, {DIGEST_SQL} AS digest,
    if(coalesce(commit, build) IS NULL, hash(id), hash(commit, build)) AS code, hash(log_id, commit, build) AS job,
    coalesce(tokens::DOUBLE, 'nan') AS tokens, coalesce(depth, 0) AS depth, coalesce(expected_tps, 0) AS expected_tps,
    coalesce(step_share, 1) AS step_share, hash(commit, measured_at::DATE) AS night,
    hash(commit) AS commit_key, hash(measured_at::DATE) AS day"""


@dataclass(frozen=True)
class Search:
    series: Series
    points: Columns  # from the run numbered `first` on
    first: int = 0
    settled: Sequence[Step] = ()  # among the earlier runs

    @classmethod
    def from_run(cls, first: int, series: Series, newest: Columns, settled: Sequence[Step] = ()) -> Self:
        """`newest` may start earlier."""
        return cls(
            series, {name: values[first - series.count :] for name, values in newest.items()}, first, settled
        )

    @property
    def count(self) -> int:
        return self.first + len(self.points["value"])

    def place_of(self, number: int) -> Place:
        return Place(*(self.points[field][number - self.first].item() for field in Place._fields))

    @cached_property
    def times_s(self) -> Floats:
        return self.points["measured_at"].astype("datetime64[us]").astype(np.int64) / 1e6

    @cached_property
    def after_pause(self) -> Mask:
        return np.concatenate(([True], np.abs(np.diff(self.times_s)) > LONGEST_PAUSE_S))

    def steps(self) -> tuple[list[Step], list[Step]]:
        """Those of the blocks that were searched: all, and the ones to report."""
        series, points = self.series, self.points
        speeds = 1 / points["value"] if series.metric.is_time else points["value"]
        new_commit = np.r_[True, points["code"][1:] != points["code"][:-1]]
        if series.metric.name == "load_ms":  # a process prints its one load with every run
            new_commit[1:] &= speeds[1:] != speeds[:-1]
        is_mixed = series.has_mixed_workloads
        caution = MIXED_WORKLOAD_CAUTION if is_mixed else 1
        steps = find_steps(speeds, new_commit, caution, self.first, self.settled, self.after_pause)
        return steps, beyond_workloads(steps, series, points, self.first) if is_mixed else steps


@dataclass(frozen=True)
class Tail:
    """The last TAIL_RUNS runs of a series."""

    values: tuple[float, ...]
    handles: tuple[int, ...]
    level_starts: tuple[int, ...]  # places among them of the first run after each step

    @classmethod
    def of(cls, search: Search, steps: Sequence[Step]) -> Self:
        values, handles = (tuple(search.points[name][-TAIL_RUNS:].tolist()) for name in ("value", "handle"))
        starts = (step.first_after - search.count + len(values) for step in steps)
        return cls(values, handles, tuple(start for start in starts if start > 0))


def points_of(timeline: Timeline, since: Since) -> list[tuple[int, Columns]]:
    if not since:
        return []
    columns = timeline.columns(_POINTS_SQL, since, "NOT excluded", since)
    keys, starts = np.unique(columns["series"], return_index=True)
    return [
        (key, {name: values[start:end] for name, values in columns.items()})
        for key, (start, end) in zip(keys.tolist(), pairwise([*starts, None]), strict=True)
    ]

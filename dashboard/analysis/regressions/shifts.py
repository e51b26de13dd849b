"""Finds the steps of stored series, and the runs on either side of each."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dashboard.analysis.judging.verdicts import Columns
from dashboard.analysis.regressions.series import Series
from dashboard.analysis.regressions.steps import LEAST_STEP, Step, find_steps
from dashboard.analysis.regressions.timeline import TimedRun, Timeline
from dashboard.analysis.regressions.workloads import Workload, allowance

NEARBY_RUNS = 4  # how far new data may move a step that is still the same step
# A server's requests fall into dozens of series, and each is one more chance of a false alarm.
MIXED_WORKLOAD_CAUTION = 2.0

DIGEST_SQL = "hash(series, id, value, commit, build, measured_at, rank)"
# A run that names no commit or build may be of any code.
_POINTS_SQL = f"""series, value, hash(id) AS handle, {DIGEST_SQL} AS digest,
    if(coalesce(commit, build) IS NULL, hash(id), hash(commit, build)) AS code,
    coalesce(tokens::DOUBLE, 'nan') AS tokens, coalesce(depth, 0) AS depth"""


@dataclass(frozen=True)
class Shift:
    """A step, in the metric's own unit."""

    before: float
    after: float
    last_before: TimedRun
    first_after: TimedRun
    gradual: bool
    runs_after: int  # at the new level
    undone: bool  # the newest level is back where it was
    nearby_ids: frozenset[str]

    @property
    def sides(self) -> dict[str, str] | None:
        """The ids of the commits or builds before and after it, if they differ."""
        for kind in ("commit", "build"):
            base, new = getattr(self.last_before, kind), getattr(self.first_after, kind)
            if base and new and base != new:
                return {"base": f"{kind}:{base}", "new": f"{kind}:{new}"}
        return None


def shifts_in(timeline: Timeline, all_series: list[Series]) -> dict[int, list[Shift]]:
    """By the digest of the very runs that were searched, as the store may have changed meanwhile."""
    by_key = {series.key: series for series in all_series}
    columns = timeline.columns(_POINTS_SQL, by_key, "NOT excluded")
    keys, starts = np.unique(columns["series"], return_index=True)
    found, wanted = [], []
    for key, (start, end) in zip(keys.tolist(), pairwise([*starts, None]), strict=True):
        points = {name: values[start:end] for name, values in columns.items()}
        steps = _steps(by_key[key], points)
        found.append((by_key[key], points, steps))
        for step in steps:
            wanted += points["handle"][_nearby(step, len(points["handle"]))].tolist()
    runs = timeline.runs(wanted) if wanted else {}
    return {
        int(np.bitwise_xor.reduce(points["digest"])): _shifts(series, points["handle"], steps, runs)
        for series, points, steps in found
    }


def _shifts(
    series: Series, handles: NDArray[np.uint64], steps: list[Step], runs: dict[tuple[int, int], TimedRun]
) -> list[Shift]:
    power = -1 if series.metric.is_time else 1
    ends = [*(step.last_before + 1 for step in steps[1:]), len(handles)]
    shifts = []
    for step, end in zip(steps, ends, strict=False):
        near = {index: runs[series.key, int(handles[index])] for index in _nearby(step, len(handles))}
        remaining = math.log(steps[-1].after / step.before) / math.log(step.after / step.before)
        shifts.append(
            Shift(
                before=step.before**power,
                after=step.after**power,
                last_before=near[step.last_before],
                first_after=near[step.first_after],
                gradual=step.gradual,
                runs_after=end - step.first_after,
                undone=remaining < 0.25,
                nearby_ids=frozenset(run.id for run in near.values()),
            )
        )
    return shifts


def _steps(series: Series, points: Columns) -> list[Step]:
    speeds = 1 / points["value"] if series.metric.is_time else points["value"]
    new_commit = np.r_[True, points["code"][1:] != points["code"][:-1]]
    is_mixed = _widest_allowance(series) > math.log1p(LEAST_STEP)
    steps = find_steps(speeds, new_commit, MIXED_WORKLOAD_CAUTION if is_mixed else 1)
    if not is_mixed:
        return steps
    starts = [0, *(step.first_after for step in steps)]
    ends = [*(step.last_before + 1 for step in steps), len(speeds)]
    workloads = [
        Workload(np.median(points["tokens"][start:end]), np.median(points["depth"][start:end]))
        for start, end in zip(starts, ends, strict=True)
    ]
    return [
        step
        for step, (before, after) in zip(steps, pairwise(workloads), strict=True)
        if abs(math.log(step.after / step.before))
        >= allowance(series.metric, before, after) + math.log1p(LEAST_STEP)
    ]


def _widest_allowance(series: Series) -> float:
    lightest, heaviest = map(Workload, series.tokens or (1, 1), series.depth)
    return allowance(series.metric, lightest, heaviest)


def _nearby(step: Step, run_count: int) -> list[int]:
    offsets = range(-NEARBY_RUNS, NEARBY_RUNS + 1)
    indexes = {edge + offset for edge in (step.last_before, step.first_after) for offset in offsets}
    return [index for index in indexes if 0 <= index < run_count]

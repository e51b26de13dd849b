"""The steps of a stored series, and the runs on either side of each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from ingest.records.arrays import Columns
from roofwatch.diagnose.workloads import TypicalCounts, allowance
from roofwatch.lab.metrics import Metric
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.timeline import EARLIEST_TIME, TimedRun
from roofwatch.stats.noise import Floats, width_from_differences
from roofwatch.stats.steps import BLOCK, LEAST_STEP, OVERLAP, Step

NEARBY_RUNS = 4  # how far new data may move a step that is still the same step
UNDONE_SHARE = 0.25  # of a step may be left
# A level this far off is a slowdown of its own, however large the step was.
LEFT_STEPS, LEFT_WIDTHS = 2.5, 2


@dataclass(frozen=True)
class Shift:
    """A step, in the metric's own unit."""

    step: Step
    before: float
    after: float
    last_before: TimedRun
    first_after: TimedRun
    nearby_ids: frozenset[str]
    # `in_hindsight` sets these, as later runs change them.
    runs_after: int = 0  # at the new level
    undone: bool = False  # a later level was back where it had been
    partly_undone_to: float | None = None  # today's level, if it has won back much of the step

    @property
    def gradual(self) -> bool:
        return self.step.gradual

    @property
    def sides(self) -> dict[str, str] | None:
        """The ids of the commits or builds before and after it, if they differ."""
        for kind in ("commit", "build"):
            base, new = getattr(self.last_before, kind), getattr(self.first_after, kind)
            if base and new and base != new:
                return {"base": f"{kind}:{base}", "new": f"{kind}:{new}"}
        return None


def shift_at(step: Step, series: Series, nearby_runs: Mapping[int, TimedRun]) -> Shift:
    power = -1 if series.metric.is_time else 1
    return Shift(
        step=step,
        before=step.before**power,
        after=step.after**power,
        last_before=nearby_runs[step.last_before],
        first_after=nearby_runs[step.first_after],
        nearby_ids=frozenset(run.id for run in nearby_runs.values()),
    )


def in_hindsight(
    shifts: Sequence[Shift], run_count: int, newest: TimedRun, tolerance: float
) -> tuple[Shift, ...]:
    ends = [*(shift.step.last_before + 1 for shift in shifts[1:]), run_count]
    last_runs = [*(shift.last_before for shift in shifts[1:]), newest]

    def was_undone(index: int, shift: Shift) -> bool:
        # A step within one commit is the machine's. Later commits that were measured before it say nothing of it.
        since = shift.first_after.at if shift.first_after.code == shift.last_before.code else EARLIEST_TIME
        return any(
            last_runs[later].at >= since
            and is_undone(shift.before, shift.after, shifts[later].after, tolerance)
            for later in range(index + 1, len(shifts))
        )

    def partly_undone_to(shift: Shift) -> float | None:
        level_now = shifts[-1].after
        return level_now if 0 < _share_left(shift.before, shift.after, level_now) < 1 - UNDONE_SHARE else None

    return tuple(
        replace(
            shift,
            runs_after=ends[index] - shift.step.first_after,
            undone=was_undone(index, shift),
            partly_undone_to=partly_undone_to(shift),
        )
        for index, shift in enumerate(shifts)
    )


def level_tolerance(metric: Metric, values: Floats) -> float:
    """Says how far, in logarithms, two levels of a series with these newest runs may differ and count as one."""
    width = width_from_differences(np.log(values)) if len(values) > 1 else 0
    return max(math.log1p(LEFT_STEPS * metric.least_step), LEFT_WIDTHS * width)


def is_undone(before: float, after: float, level_now: float, tolerance: float) -> bool:
    return _share_left(before, after, level_now) < min(
        UNDONE_SHARE, tolerance / abs(math.log(after / before))
    )


def _share_left(before: float, after: float, level_now: float) -> float:
    return math.log(level_now / before) / math.log(after / before)


def nearby(step: Step, run_count: int) -> list[int]:
    offsets, window = range(-NEARBY_RUNS, NEARBY_RUNS + 1), _window(step.block, run_count)
    indexes = {edge + offset for edge in (step.last_before, step.first_after) for offset in offsets}
    return sorted(index for index in indexes if index in window)


def beyond_workloads(steps: Sequence[Step], series: Series, points: Columns, first: int) -> list[Step]:
    """Those that a change of prompt or context cannot explain. `points` start at the run numbered `first`."""
    unexplained = []
    for block, of_block in groupby(steps, key=lambda step: step.block):
        own, window = list(of_block), _window(block, first + len(points["tokens"]))
        starts = [window.start, *(step.first_after for step in own)]
        ends = [*(step.last_before + 1 for step in own), window.stop]
        stretches = [slice(start - first, end - first) for start, end in zip(starts, ends, strict=True)]
        workloads = [
            TypicalCounts(np.median(points["tokens"][rows]), np.median(points["depth"][rows]))
            for rows in stretches
        ]
        unexplained += [
            step
            for step, (before, after) in zip(own, pairwise(workloads), strict=True)
            if abs(math.log(step.after / step.before))
            >= allowance(series.metric.timed, before, after) + math.log1p(LEAST_STEP)
        ]
    return unexplained


def _window(block: int, run_count: int) -> range:
    """The runs that a block's search saw. What is said of its steps must rest on no others."""
    return range(max(block * BLOCK - OVERLAP, 0), min((block + 1) * BLOCK + OVERLAP, run_count))

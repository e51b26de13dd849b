"""All that a history needs of each series. The cache keeps it, and new runs at its end cost only the last block."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from dashboard.analysis.cache.results import Kept, Piece
from dashboard.analysis.cache.series_parts import DIGEST_SQL, series_sql
from dashboard.analysis.judging.cohort import LONGEST_PAUSE_S, Floats, Mask
from dashboard.analysis.judging.verdicts import Columns
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.measurements import LEAST_STEP_SHARE
from dashboard.analysis.regressions.newest import Outlier, Rhythm, outlier_in, rhythm_of
from dashboard.analysis.regressions.series import Series
from dashboard.analysis.regressions.shifts import (
    Shift,
    beyond_workloads,
    has_mixed_workloads,
    in_hindsight,
    nearby,
    shift_at,
)
from dashboard.analysis.regressions.steps import OVERLAP, Step, find_steps, first_needed, is_settled
from dashboard.analysis.regressions.timeline import EARLIEST, TimedRun, Timeline

TREND_RUNS = 30
LEVEL_RUNS = 10
HABIT_RUNS = 2 * OVERLAP  # so many are always read, however the search goes on
# A server's requests fall into dozens of series, and each is one more chance of a false alarm.
MIXED_WORKLOAD_CAUTION = 2.0

# A run that names no commit or build may be of any code.
_POINTS_SQL = f"""series, value, measured_at, hash(id) AS handle, {DIGEST_SQL} AS digest,
    if(coalesce(commit, build) IS NULL, hash(id), hash(commit, build)) AS code, hash(log_id, commit, build) AS job,
    coalesce(tokens::DOUBLE, 'nan') AS tokens, coalesce(depth, 0) AS depth, coalesce(expected_tps, 0) AS expected_tps,
    coalesce(step_share, 1) AS step_share"""


@dataclass(frozen=True)
class Bookmark:
    """Where the search goes on when runs are appended."""

    version: int  # of the runs so far
    at: datetime  # of the first run to read again
    is_mixed: bool
    settled: tuple[Step, ...]  # the last step that no new run can change, if there is one


@dataclass(frozen=True)
class Summary:
    """Of the runs that are not excluded, in the timeline's order."""

    count: int
    shifts: tuple[Shift, ...]
    first: TimedRun
    previous: TimedRun | None
    newest: TimedRun
    newest_expected_tps: float | None
    newest_step_share: float  # of its profile's time, or 1
    recent_values: tuple[float, ...]
    outlier: Outlier | None
    rhythm: Rhythm | None
    bookmark: Bookmark

    def is_minor_at(self, value: float) -> bool:
        """Whether it is an operator that would not matter to its profile, if it took so long."""
        share = self.newest_step_share
        return share < 1 and share * value / self.newest.value < LEAST_STEP_SHARE

    @property
    def runs_at_level(self) -> int:
        return _runs_at_level(self.shifts, self.count)

    @property
    def level_values(self) -> tuple[float, ...]:
        """The newest since the last step."""
        return self.recent_values[-min(self.runs_at_level, LEVEL_RUNS) :]


_KEPT = Kept("series", Summary, batch_runs=500_000)


def summaries_of(timeline: Timeline, budget_s: float = math.inf) -> list[tuple[Series, Summary | None]]:
    """Each series of the view, the most recently measured first. A summary is None if time ran out."""
    workspace = timeline.workspace
    selection = timeline.selection.for_any_setup()
    wider = replace(timeline, selection=selection) if timeline.order == "time" else timeline
    view = (
        "" if (wider.selection, wider.order) == (Selection(), "time") else f"{wider.selection} {wider.order}"
    )
    held: list[list[tuple[Series, Summary | None]]] = workspace.remembered(("summaries", view), list)
    if held:
        listed = held[0]
    else:
        parts, parameters = wider.parts()
        found = _KEPT.of(
            workspace, view, (series_sql(parts), parameters), partial(_summaries, wider), budget_s
        )
        listed = [(Series.of(piece, workspace), summary) for piece, summary in found]
        if all(summary for _, summary in listed):
            held.append(listed)
    if wider == timeline:
        return listed
    parts, parameters = timeline.parts()
    keys = set(workspace.columns(f"SELECT DISTINCT series FROM {parts}", parameters)["series"].tolist())
    return [(series, summary) for series, summary in listed if series.key in keys]


def newest_columns(timeline: Timeline, keys: Collection[int]) -> list[tuple[int, Columns]]:
    """Of each of these series, at least its last HABIT_RUNS runs. A pinned view is not worth a search first."""
    summaries = summaries_of(timeline) if timeline.selection == Selection() else []
    starts = {series.key: summary.bookmark.at for series, summary in summaries if summary}
    return _points(timeline, {key: starts.get(key, EARLIEST) for key in keys})


@dataclass(frozen=True)
class _Search:
    series: Series
    points: Columns  # from the run numbered `first` on
    first: int = 0
    earlier: Summary | None = None  # of the runs before those appended

    @property
    def count(self) -> int:
        return self.first + len(self.points["value"])

    @cached_property
    def times_s(self) -> Floats:
        return self.points["measured_at"].astype("datetime64[us]").astype(np.int64) / 1e6

    @cached_property
    def after_pause(self) -> Mask:
        return np.concatenate(([True], np.abs(np.diff(self.times_s)) > LONGEST_PAUSE_S))


def _summaries(timeline: Timeline, pieces: list[Piece], earlier: Mapping[int, Summary]) -> dict[int, Summary]:
    all_series = {piece["key"]: Series.of(piece, timeline.workspace) for piece in pieces}
    versions = {piece["key"]: piece["version"] for piece in pieces}
    since = {
        key: earlier[key].bookmark.at for key in all_series if key in earlier and timeline.order == "time"
    }
    resumed = (
        _resumed(all_series[key], versions[key], earlier[key], own) for key, own in _points(timeline, since)
    )
    searches = {search.series.key: search for search in resumed if search}
    afresh = dict.fromkeys(all_series.keys() - searches.keys(), EARLIEST)
    searches |= {key: _Search(all_series[key], own) for key, own in _points(timeline, afresh)}
    steps = {key: _steps(search) for key, search in searches.items()}
    handles = {key: _handles(search, steps[key][1]) for key, search in searches.items()}
    runs = timeline.runs({handle for own in handles.values() for handle in own.values()}, since | afresh)
    return {
        key: _summary(searches[key], *steps[key], {index: runs[key, handle] for index, handle in own.items()})
        for key, own in handles.items()
        if all((key, handle) in runs for handle in own.values())  # or else a log was deleted meanwhile
    }


def _points(timeline: Timeline, since: Mapping[int, datetime]) -> list[tuple[int, Columns]]:
    if not since:
        return []
    columns = timeline.columns(_POINTS_SQL, since, "NOT excluded", since)
    keys, starts = np.unique(columns["series"], return_index=True)
    return [
        (key, {name: values[start:end] for name, values in columns.items()})
        for key, (start, end) in zip(keys.tolist(), pairwise([*starts, None]), strict=True)
    ]


def _resumed(series: Series, version: int, earlier: Summary, points: Columns) -> _Search | None:
    """None unless the newest runs are all that has changed."""
    appended, first = series.count - earlier.count, first_needed(earlier.count)
    if appended <= 0 or series.count - first > len(points["digest"]):
        return None
    is_appended = earlier.bookmark.version ^ _version(points["digest"][-appended:]) == version
    if not is_appended or earlier.bookmark.is_mixed != has_mixed_workloads(series):
        return None
    return _Search(
        series, {name: values[first - series.count :] for name, values in points.items()}, first, earlier
    )


def _steps(search: _Search) -> tuple[list[Step], list[Step]]:
    """Those of the blocks that were searched: all, and the ones to report."""
    series, points = search.series, search.points
    speeds = 1 / points["value"] if series.metric.is_time else points["value"]
    new_commit = np.r_[True, points["code"][1:] != points["code"][:-1]]
    if series.metric.name == "load_ms":  # a process prints its one load with every run
        new_commit[1:] &= speeds[1:] != speeds[:-1]
    is_mixed, settled = has_mixed_workloads(series), search.earlier.bookmark.settled if search.earlier else ()
    caution = MIXED_WORKLOAD_CAUTION if is_mixed else 1
    steps = find_steps(speeds, new_commit, caution, search.first, settled, search.after_pause)
    return steps, beyond_workloads(steps, series, points, search.first) if is_mixed else steps


def _handles(search: _Search, steps: Sequence[Step]) -> dict[int, int]:
    """Of the runs that a summary names, by their numbers."""
    ends = (0, search.count - 2, search.count - 1)
    indexes = [*ends, *(index for step in steps for index in nearby(step, search.count))]
    return {
        index: int(search.points["handle"][index - search.first])
        for index in indexes
        if index >= search.first
    }


def _summary(
    search: _Search, steps: list[Step], reported: list[Step], runs: Mapping[int, TimedRun]
) -> Summary:
    points, earlier, count = search.points, search.earlier, search.count
    shifts = [shift for shift in earlier.shifts if is_settled(shift.step, earlier.count)] if earlier else []
    shifts += [shift_at(step, search.series, {i: runs[i] for i in nearby(step, count)}) for step in reported]
    settled = [
        *(earlier.bookmark.settled if earlier else ()),
        *(step for step in steps if is_settled(step, count)),
    ]
    version, new = (earlier.bookmark.version, earlier.count - count) if earlier else (0, 0)
    first = earlier.first if earlier and search.first else runs[0]
    in_view, is_mixed = in_hindsight(shifts, count), has_mixed_workloads(search.series)
    values, jobs = points["value"][-HABIT_RUNS:], points["job"][-HABIT_RUNS:]
    opens_job = np.r_[True, jobs[1:] != jobs[:-1]] | search.after_pause[-HABIT_RUNS:]
    # One of a server's requests says little, and they keep no schedule.
    outlier = (
        None
        if is_mixed
        else outlier_in(values, opens_job, _runs_at_level(in_view, count), search.series.metric)
    )
    rhythm = (
        None
        if is_mixed
        else rhythm_of(search.times_s[-HABIT_RUNS:], (runs[count - 1].at - first.at).total_seconds())
    )
    return Summary(
        count=count,
        shifts=in_view,
        first=first,
        previous=runs.get(count - 2),
        newest=runs[count - 1],
        newest_expected_tps=float(points["expected_tps"][-1]) or None,
        newest_step_share=float(points["step_share"][-1]),
        recent_values=tuple(values[-TREND_RUNS:].tolist()),
        outlier=outlier,
        rhythm=rhythm,
        bookmark=Bookmark(
            version=version ^ _version(points["digest"][new:]),
            at=points["measured_at"][first_needed(count) - search.first].astype("datetime64[us]").item(),
            is_mixed=is_mixed,
            settled=tuple(settled[-1:]),
        ),
    )


def _runs_at_level(shifts: Sequence[Shift], count: int) -> int:
    return shifts[-1].runs_after if shifts else count


def _version(digests: np.ndarray) -> int:
    return int(np.bitwise_xor.reduce(digests))

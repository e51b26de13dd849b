"""All that a history needs of each series. The cache keeps it, and new runs at its end cost only the last block."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ingest.records.arrays import Columns
from roofwatch.diagnose.measurements import LEVEL_RUNS
from roofwatch.lab.cache.results import CachedResults, Method, Shard
from roofwatch.lab.cache.series_parts import series_sql
from roofwatch.lab.metrics import LEAST_STEP_SHARE
from roofwatch.lab.regressions.newest import LastJobs, Outlier, Rhythm, last_jobs_of, outlier_in, rhythm_of
from roofwatch.lab.regressions.search import Search, Tail, points_of
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.shifts import (
    Shift,
    in_hindsight,
    level_tolerance,
    nearby,
    shift_at,
)
from roofwatch.lab.regressions.timeline import EARLIEST, PLACE_SQL, Place, Since, TimedRun, Timeline
from roofwatch.lab.regressions.two_speeds import TwoSpeeds, two_speeds_in
from roofwatch.lab.selection import Selection
from roofwatch.stats.steps import MOST_UNSETTLED_RUNS, OVERLAP, Step, first_needed, is_settled

TREND_RUNS = 30
HABIT_RUNS = 2 * OVERLAP  # so many are always read, however the search goes on


@dataclass(frozen=True)
class Bookmark:
    """Marks where the search goes on when runs are appended."""

    version: int  # of the runs so far
    place: Place  # of the first run to read again
    is_mixed: bool
    settled: tuple[Step, ...]  # the steps that no new run can change, reported or not


@dataclass(frozen=True)
class SeriesSummary:
    """It is a summary of the runs that are not excluded, in the timeline's order."""

    count: int
    shifts: tuple[Shift, ...]
    first: TimedRun
    previous: TimedRun | None
    newest: TimedRun
    newest_expected_tps: float | None
    newest_step_share: float  # of its profile's time, or 1
    tail: Tail
    level_tolerance: float
    outlier: Outlier | None
    rhythm: Rhythm | None
    last_jobs: LastJobs | None
    two_speeds: TwoSpeeds | None
    bookmark: Bookmark

    def is_minor_at(self, value: float) -> bool:
        """Says whether it is an operator that would not matter to its profile, if it took so long."""
        share = self.newest_step_share
        return share < 1 and share * value / self.newest.value < LEAST_STEP_SHARE

    @property
    def recent_values(self) -> tuple[float, ...]:
        return self.tail.values[-TREND_RUNS:]

    @property
    def runs_at_level(self) -> int:
        return _runs_at_level(self.shifts, self.count)

    @property
    def level_values(self) -> tuple[float, ...]:
        """The newest since the last step."""
        return self.recent_values[-min(self.runs_at_level, LEVEL_RUNS) :]


_SUMMARIES = CachedResults("series", SeriesSummary, batch_runs=500_000)


def summaries_of(timeline: Timeline, budget_s: float = math.inf) -> list[tuple[Series, SeriesSummary | None]]:
    """Summarises each series of the view, the most recently measured first. A summary is None if time ran out."""
    workspace = timeline.workspace
    selection = timeline.selection.for_any_setup()
    wider = replace(timeline, selection=selection)
    view = wider.name
    slot = workspace.memo.slot(("series summaries", view))
    listed: list[tuple[Series, SeriesSummary | None]] = slot.result
    if listed is None:
        parts, parameters = wider.parts()
        methods = [Method(partial(_resuming, wider), _runs_to_resume), Method(partial(_afresh, wider))]
        if selection.as_of and wider == Timeline(workspace, Selection(as_of=selection.as_of)):
            methods.insert(0, Method(partial(_from_live_view, wider), _runs_to_rewind))
        found = _SUMMARIES.of(workspace, view, (series_sql(parts), parameters), methods, budget_s)
        listed = [(Series.of(shard, workspace), summary) for shard, summary in found]
        if all(summary for _, summary in listed):
            slot.result = listed
    if wider == timeline:
        return listed
    parts, parameters = timeline.parts()
    keys = set(workspace.columns(f"SELECT DISTINCT series FROM {parts}", parameters)["series"].tolist())
    return [(series, summary) for series, summary in listed if series.key in keys]


def _from_live_view(
    pinned: Timeline, shards: list[Shard], _: Mapping[int, SeriesSummary]
) -> dict[int, SeriesSummary]:
    """Gives the summaries of the series that the live view has summarised, and that have at most had runs appended
    since.
    """
    workspace, by_key = pinned.workspace, {shard["key"]: shard for shard in shards}
    parts, parameters = Timeline(workspace, Selection()).parts()
    live = {
        shard["key"]: summary
        for shard, summary in _SUMMARIES.of(workspace, "", (series_sql(parts), parameters), methods=())
        if summary and shard["key"] in by_key
    }
    unchanged = {key: own for key, own in live.items() if own.bookmark.version == by_key[key]["version"]}
    since = tails_of_prefixes(pinned, live.keys() - unchanged.keys())
    searches, rewound = {}, {}
    for key, points in points_of(pinned, since):
        series, bookmark = Series.of(by_key[key], workspace), live[key].bookmark
        first = first_needed(series.count)
        if bookmark.is_mixed == series.has_mixed_workloads and series.count - first <= len(points["value"]):
            settled = [step for step in bookmark.settled if is_settled(step, series.count)]
            searches[key] = Search.from_run(first, series, points, settled)
            rewound[key] = replace(live[key], count=series.count)
    return unchanged | _summaries(pinned, shards, searches, since, rewound)


def _runs_to_rewind(shard: Shard, _: Mapping[int, SeriesSummary]) -> int:
    return min(int(shard["count"]), MOST_UNSETTLED_RUNS)


def _resuming(
    timeline: Timeline, shards: list[Shard], earlier: Mapping[int, SeriesSummary]
) -> dict[int, SeriesSummary]:
    """Gives the summaries of the series that only gained runs at their end."""
    by_key = {shard["key"]: shard for shard in shards if shard["key"] in earlier}
    since = {key: earlier[key].bookmark.place for key in by_key}
    resumed = (
        _resumed(Series.of(by_key[key], timeline.workspace), by_key[key]["version"], earlier[key], own)
        for key, own in points_of(timeline, since)
    )
    searches = {search.series.key: search for search in resumed if search}
    return _summaries(timeline, shards, searches, since, earlier)


def _runs_to_resume(shard: Shard, earlier: Mapping[int, SeriesSummary]) -> int:
    before = earlier.get(shard["key"])
    return max(shard["count"] - first_needed(before.count), 0) if before else 0


def _afresh(
    timeline: Timeline, shards: list[Shard], _: Mapping[int, SeriesSummary]
) -> dict[int, SeriesSummary]:
    all_series = {shard["key"]: Series.of(shard, timeline.workspace) for shard in shards}
    since = dict.fromkeys(all_series, EARLIEST)
    searches = {key: Search(all_series[key], own) for key, own in points_of(timeline, since)}
    return _summaries(timeline, shards, searches, since, {})


def _summaries(
    timeline: Timeline,
    shards: list[Shard],
    searches: Mapping[int, Search],
    since: Since,
    earlier: Mapping[int, SeriesSummary],
) -> dict[int, SeriesSummary]:
    if not searches:
        return {}
    versions = {shard["key"]: shard["version"] for shard in shards}
    steps = {key: search.steps() for key, search in searches.items()}
    handles = {key: _handles(search, steps[key][1]) for key, search in searches.items()}
    runs = timeline.runs({handle for own in handles.values() for handle in own.values()}, since)
    return {
        key: _summary(
            searches[key],
            versions[key],
            earlier.get(key),
            *steps[key],
            {index: runs[key, handle] for index, handle in own.items()},
        )
        for key, own in handles.items()
        if all((key, handle) in runs for handle in own.values())  # or else a log was deleted meanwhile
    }


def _resumed(series: Series, version: int, earlier: SeriesSummary, points: Columns) -> Search | None:
    """Gives None unless the newest runs are all that has changed."""
    appended, first = series.count - earlier.count, first_needed(earlier.count)
    if appended <= 0 or series.count - first > len(points["digest"]):
        return None
    is_appended = (
        earlier.bookmark.version ^ int(np.bitwise_xor.reduce(points["digest"][-appended:])) == version
    )
    if not is_appended or earlier.bookmark.is_mixed != series.has_mixed_workloads:
        return None
    return Search.from_run(first, series, points, earlier.bookmark.settled)


def _handles(search: Search, steps: Sequence[Step]) -> dict[int, int]:
    """Gives those of the runs that a summary names, by their numbers."""
    ends = (0, search.count - 2, search.count - 1)
    indexes = [*ends, *(index for step in steps for index in nearby(step, search.count))]
    return {
        index: int(search.points["handle"][index - search.first])
        for index in indexes
        if index >= search.first
    }


def _summary(
    search: Search,
    version: int,
    earlier: SeriesSummary | None,
    steps: list[Step],
    reported: list[Step],
    runs: Mapping[int, TimedRun],
) -> SeriesSummary:
    """`earlier` gives what is settled among the first `earlier.count` runs."""
    points, count = search.points, search.count
    shifts = [shift for shift in earlier.shifts if is_settled(shift.step, earlier.count)] if earlier else []
    shifts += [shift_at(step, search.series, {i: runs[i] for i in nearby(step, count)}) for step in reported]
    settled = [*search.settled, *(step for step in steps if is_settled(step, count))]
    first = earlier.first if earlier and search.first else runs[0]
    values, jobs = points["value"][-HABIT_RUNS:], points["job"][-HABIT_RUNS:]
    tolerance, is_mixed = level_tolerance(search.series.metric, values), search.series.has_mixed_workloads
    in_view = in_hindsight(shifts, count, runs[count - 1], tolerance)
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
    return SeriesSummary(
        count=count,
        shifts=in_view,
        first=first,
        previous=runs.get(count - 2),
        newest=runs[count - 1],
        newest_expected_tps=float(points["expected_tps"][-1]) or None,
        newest_step_share=float(points["step_share"][-1]),
        tail=Tail.of(search, [shift.step for shift in shifts]),
        level_tolerance=tolerance,
        outlier=outlier,
        rhythm=rhythm,
        last_jobs=last_jobs_of(values, opens_job, points["stored_at"][-HABIT_RUNS:]),
        two_speeds=None if is_mixed else _two_speeds(search),
        bookmark=Bookmark(
            version=version,
            place=search.place_of(first_needed(count)),
            is_mixed=is_mixed,
            settled=tuple(settled),
        ),
    )


def _two_speeds(search: Search) -> TwoSpeeds | None:
    """Those of two machines at one commit, or else of two branches on one day."""
    points, series = {name: values[-HABIT_RUNS:] for name, values in search.points.items()}, search.series
    if not series.identity.setup.machine and (
        speeds := two_speeds_in(points["value"], points["job"], points["night"], series.metric)
    ):
        return speeds
    speeds = two_speeds_in(points["value"], points["commit_key"], points["day"], series.metric)
    return speeds and replace(speeds, are_of_branches=True)


def _runs_at_level(shifts: Sequence[Shift], count: int) -> int:
    return shifts[-1].runs_after if shifts else count


_ENDS_OF_LOGS = """(
    SELECT log_id, stored_at, commit, build, unnest([first_at, measured_at]) AS measured_at FROM log_commits)"""


def tails_of_prefixes(pinned: Timeline, series: Collection[int]) -> Since:
    """Gives, for each that has only had runs appended since the pin, a place from which its unsettled runs are all
    read.
    """
    rows = pinned.workspace.rows(
        f"""WITH logs AS (
                SELECT log_id, stored_at, min(place) AS first, max(place) AS last
                FROM (SELECT *, struct_pack({PLACE_SQL}) AS place FROM {pinned.placed(_ENDS_OF_LOGS)}) GROUP BY ALL),
            parts AS (
                SELECT series, first, last, stored_at <= ? AS is_pinned,
                    sum(count * is_pinned::INT) OVER (PARTITION BY series ORDER BY first DESC) AS runs_from_here
                FROM series_parts JOIN logs USING (log_id, stored_at)
                WHERE NOT excluded AND series IN (SELECT unnest(?::UBIGINT[])))
            SELECT series, coalesce(max(first) FILTER (runs_from_here >= {MOST_UNSETTLED_RUNS}), min(first)) AS start
            FROM parts GROUP BY series
            -- Of runs in one place, the one stored later goes last.
            HAVING min(first) FILTER (NOT is_pinned) >= max(last) FILTER (is_pinned)""",
        [pinned.selection.as_of, list(series)],
    )
    return {row["series"]: Place(**row["start"]) for row in rows}

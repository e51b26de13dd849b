"""A newest run that is far too slow or lost requests, a series that has stopped, and one that holds two speeds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.metrics import NOTABLE_FAILED_SHARE, TABLES
from roofwatch.lab.regressions.events import Alert, AlertKind
from roofwatch.lab.regressions.newest import FEWEST_EARLIER_RUNS
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.summaries import SeriesSummary
from roofwatch.lab.regressions.timeline import EARLIEST_TIME, PLACE_SQL, Timeline
from roofwatch.lab.selection import Selection
from roofwatch.lab.user_data.marks import Mark
from roofwatch.stats.noise import median

THROUGHPUTS = ("output_tps", "total_tps")  # a load test has one of them
FIRST_TESTS = 5  # they show the share of requests that a series has always lost
DUE_SHARE = 0.75  # of its usual pause, after which a series' next run is due


def alerts_in(
    timeline: Timeline,
    summaries: Sequence[tuple[Series, SeriesSummary]],
    replaced: Collection[int],
    now: datetime,
) -> Iterator[Alert]:
    """`replaced` are the series that go on under other settings."""
    marks = {mark.key: mark for mark in timeline.workspace.marks}
    lives = _signs_of_life(timeline, now)
    failures = _unusual_failures(timeline, summaries)
    broken_logs = _missed_in_a_crash(timeline.workspace, summaries)

    def alert(series: Series, summary: SeriesSummary, kind: AlertKind, marked_id: str, **own: Any) -> Alert:
        unmarked = Mark(kind=f"{series.metric.name} {kind}", run_id=marked_id, nearby_ids=frozenset())
        return Alert(
            series=series,
            mark=marks.get(unmarked.key, unmarked),
            previous=None if kind == "silent" else summary.previous,
            run=summary.newest,
            kind=kind,
            usual_pause_s=summary.rhythm.usual_pause_s if summary.rhythm else None,
            **own,
        )

    for series, summary in summaries:
        newest, rhythm, raised = summary.newest, summary.rhythm, partial(alert, series, summary)
        if series.key in replaced or summary.is_minor_at(newest.value):
            continue
        newest_at, quiet_s = lives[newest.log_id]
        last_at = max(series.last_at, newest.placed_at)  # its own clock may be behind
        is_left_behind = rhythm and (newest_at - last_at).total_seconds() > rhythm.overdue_after_s
        silent = partial(raised, "silent", newest.id, before=newest.value, after=newest.value)
        if is_left_behind or (rhythm and quiet_s > rhythm.overdue_after_s):
            yield silent(have_all_stopped=not is_left_behind)
        elif series.key in broken_logs:
            yield silent(broken_log=broken_logs[series.key])
        elif series.key in failures:
            (first_id, share), usual = failures[series.key], median(np.array(summary.level_values))
            yield raised("failed-requests", first_id, before=usual, after=newest.value, failed_share=share)
        elif speeds := summary.two_speeds:
            yield raised(
                "two-speeds",
                summary.first.id,
                before=speeds.faster,
                after=speeds.slower,
                is_new=speeds.is_new,
                are_of_branches=speeds.are_of_branches,
            )
        # A few runs of nothing in particular may be of different models.
        if not is_left_behind and summary.outlier and (series.is_named or series.count > FEWEST_EARLIER_RUNS):
            yield raised("newest-run", newest.id, before=summary.outlier.level, after=summary.outlier.value)


def _missed_in_a_crash(
    workspace: Workspace, summaries: Sequence[tuple[Series, SeriesSummary]]
) -> dict[int, str]:
    """Gives, by series that was due when its machine's newest log broke off, that log's name."""
    newest = {series.place: summary.newest for series, summary in reversed(summaries)}
    missed = {}
    for series, summary in summaries:
        run, rhythm = newest[series.place], summary.rhythm
        if rhythm and (run.at - series.last_at).total_seconds() > DUE_SHARE * rhythm.usual_pause_s:
            missed[series.key] = run.log_id
    broken = {
        log_id: log["name"]
        for log_id in set(missed.values())
        if (log := workspace.logs.get(log_id))
        and log["warnings"]
        and any(warning.is_of_a_break for warning in workspace.warnings_of(log_id))
    }
    return {key: broken[log_id] for key, log_id in missed.items() if log_id in broken}


def _unusual_failures(
    timeline: Timeline, summaries: Sequence[tuple[Series, SeriesSummary]]
) -> dict[int, tuple[str, float]]:
    """Gives, by series, the load test since which so many requests fail, and the newest one's share.

    Speeds may hide it.
    """
    newest_ids = [summary.newest.id for series, summary in summaries if series.metric.name in THROUGHPUTS]
    if not newest_ids:
        return {}
    source, parameters = timeline.source(THROUGHPUTS)
    rows = timeline.workspace.rows(
        f"""WITH tests AS (
                SELECT series, id, failed_requests / (failed_requests + requests) AS share,
                    row_number() OVER (PARTITION BY series ORDER BY {PLACE_SQL}, id) AS number
                FROM (SELECT id, requests, failed_requests FROM loads) JOIN {source} USING (id) WHERE NOT excluded),
            judged AS (
                SELECT *, share > {NOTABLE_FAILED_SHARE} + least(quantile_disc(share, 0.25) OVER own,
                    quantile_disc(share, 0.5) FILTER (number <= {FIRST_TESTS}) OVER own) AS is_unusual,
                    share > 2 * lag(share) OVER (own ORDER BY number) AS has_doubled
                FROM tests WINDOW own AS (PARTITION BY series)),
            streaks AS (
                FROM judged QUALIFY number >= max(CASE WHEN is_unusual IS NOT true THEN number + 1
                    WHEN has_doubled THEN number ELSE 0 END) OVER (PARTITION BY series))
            SELECT series, arg_min(id, number) AS first_id, arg_max(share, number) AS share FROM streaks
            GROUP BY series HAVING bool_or(id IN (SELECT unnest(?::VARCHAR[])))""",
        [*parameters, newest_ids],
    )
    return {row["series"]: (row["first_id"], row["share"]) for row in rows}


def _signs_of_life(timeline: Timeline, now: datetime) -> dict[str, tuple[datetime, float]]:
    """Gives, by log, the time of the newest run on any machine, and the seconds since anything arrived.

    A sample has a newest run of its own. Nothing more is due of a sample, or in a view of a closed set of runs.
    """
    selection = timeline.selection.for_any_setup()
    workspace, (condition, parameters) = timeline.workspace, selection.sql()
    samples = [log_id for log_id, log in workspace.logs.items() if log["is_sample"]]
    own = " UNION ALL ".join(
        f"""SELECT if(list_contains(?::VARCHAR[], log_id), log_id, NULL) AS sample,
                max(measured_at) FILTER (NOT wrong_clock) AS newest, max(stored_at) AS arrived
            FROM {table} WHERE NOT excluded AND {condition} GROUP BY 1"""
        for table in TABLES
    )
    rows = workspace.memo.get(
        ("newest times", selection),
        lambda: workspace.rows(
            f"SELECT sample, max(newest) AS newest, max(arrived) AS arrived FROM ({own}) GROUP BY 1",
            [samples, *parameters] * len(TABLES),
        ),
    )
    is_open = replace(selection, since=None, as_of=None) == Selection()
    lives = {
        row["sample"]: (
            row["newest"] or EARLIEST_TIME,
            (now - row["arrived"]).total_seconds() if is_open and not row["sample"] else 0.0,
        )
        for row in rows
    }
    return defaultdict(lambda: lives.get(None, (EARLIEST_TIME, 0.0)), lives)

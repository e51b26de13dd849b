"""A newest run that is far too slow or lost requests, a series that has stopped, and one that holds two machines."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.events import Alert, AlertKind
from dashboard.analysis.regressions.measurements import NOTABLE_FAILED_SHARE, TABLES
from dashboard.analysis.regressions.newest import FEWEST_EARLIER_RUNS
from dashboard.analysis.regressions.noise import median
from dashboard.analysis.regressions.series import Series
from dashboard.analysis.regressions.summaries import Summary
from dashboard.analysis.regressions.timeline import EARLIEST_TIME, TimedRun, Timeline
from dashboard.user_data.marks import Mark

THROUGHPUTS = ("output_tps", "total_tps")  # a load test has one of them


def alerts_in(
    timeline: Timeline, summaries: Sequence[tuple[Series, Summary]], replaced: Collection[int], now: datetime
) -> Iterator[Alert]:
    """`replaced` are the series that go on under other settings."""
    marks = {mark.key: mark for mark in timeline.workspace.marks}
    lives = _signs_of_life(timeline, now)
    failed_shares = _unusual_failures(timeline, summaries)

    def alert(series: Series, summary: Summary, kind: AlertKind, marked: TimedRun, **own: Any) -> Alert:
        unmarked = Mark(kind=f"{series.metric.name} {kind}", run_id=marked.id, nearby_ids=frozenset())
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
        is_left_behind = rhythm and (newest_at - series.last_at).total_seconds() > rhythm.overdue_after_s
        if is_left_behind or (rhythm and quiet_s > rhythm.overdue_after_s):
            yield raised(
                "silent", newest, before=newest.value, after=newest.value, have_all_stopped=not is_left_behind
            )
        elif share := failed_shares.get(series.key):
            usual = median(np.array(summary.level_values))
            yield raised("failed-requests", newest, before=usual, after=newest.value, failed_share=share)
        elif speeds := summary.two_speeds:
            yield raised(
                "two-speeds", summary.first, before=speeds.faster, after=speeds.slower, is_new=speeds.is_new
            )
        # A few runs of nothing in particular may be of different models.
        if not is_left_behind and summary.outlier and (series.is_named or series.count > FEWEST_EARLIER_RUNS):
            yield raised("newest-run", newest, before=summary.outlier.level, after=summary.outlier.value)


def _unusual_failures(timeline: Timeline, summaries: Sequence[tuple[Series, Summary]]) -> dict[int, float]:
    """By series, the share of its newest load test's requests that failed. The rest can look as fast as ever."""
    newest_ids = [summary.newest.id for series, summary in summaries if series.metric.name in THROUGHPUTS]
    if not newest_ids:
        return {}
    source, parameters = timeline.source(THROUGHPUTS)
    rows = timeline.workspace.rows(
        f"""SELECT series, failed_requests / (failed_requests + requests) AS share
            FROM loads JOIN (SELECT id, series FROM {source} WHERE NOT excluded) USING (id)
            QUALIFY id IN (SELECT unnest(?::VARCHAR[]))
                AND share > quantile_disc(share, 0.25) OVER (PARTITION BY series) + {NOTABLE_FAILED_SHARE}""",
        [*parameters, newest_ids],
    )
    return {row["series"]: row["share"] for row in rows}


def _signs_of_life(timeline: Timeline, now: datetime) -> dict[str, tuple[datetime, float]]:
    """By log: the time of the newest run on any machine, and the seconds since anything arrived.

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
    rows = workspace.remembered(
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

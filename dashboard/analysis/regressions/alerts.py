"""A newest run far outside its history, and a series that has stopped. The next normal run clears either."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from dashboard.analysis.regressions.events import Alert, AlertKind
from dashboard.analysis.regressions.measurements import TABLES
from dashboard.analysis.regressions.series import Series
from dashboard.analysis.regressions.summaries import Summary
from dashboard.analysis.regressions.timeline import EARLIEST, TimedRun, Timeline
from dashboard.user_data.marks import Mark


def alerts_in(
    timeline: Timeline, summaries: Sequence[tuple[Series, Summary]], replaced: Collection[int]
) -> Iterator[Alert]:
    """`replaced` are the series that go on under other settings."""
    marks = {mark.key: mark for mark in timeline.workspace.marks}
    newest_times = _newest_times(timeline)

    def mark(series: Series, kind: AlertKind, run: TimedRun) -> Mark:
        unmarked = Mark(kind=f"{series.metric.name} {kind}", run_id=run.id, nearby_ids=frozenset())
        return marks.get(unmarked.key, unmarked)

    for series, summary in summaries:
        if series.key in replaced or summary.is_minor_at(summary.newest.value):
            continue
        newest, outlier, rhythm = summary.newest, summary.outlier, summary.rhythm
        kind: AlertKind = "newest-run"
        if rhythm and (newest_times[newest.log_id] - newest.at).total_seconds() > rhythm.overdue_after_s:
            kind, before, after, previous = "silent", newest.value, newest.value, None
        elif outlier:
            before, after, previous = outlier.level, outlier.value, summary.previous
        else:
            continue
        yield Alert(
            series=series,
            mark=mark(series, kind, newest),
            before=before,
            after=after,
            previous=previous,
            run=newest,
            kind=kind,
            usual_pause_s=rhythm.usual_pause_s if rhythm else None,
        )


def _newest_times(timeline: Timeline) -> dict[str, datetime]:
    """By log, what silence is measured against: the store's newest run, on any machine. A sample has its own."""
    selection = timeline.selection.for_any_setup()
    workspace, (condition, parameters) = timeline.workspace, selection.sql()
    samples = [log_id for log_id, log in workspace.logs.items() if log["is_sample"]]
    query = " UNION ALL ".join(
        f"""SELECT if(list_contains(?::VARCHAR[], log_id), log_id, NULL) AS sample, max(measured_at) AS newest
            FROM {table} WHERE NOT excluded AND {condition} GROUP BY 1"""
        for table in TABLES
    )
    rows = workspace.remembered(
        ("newest times", selection),
        lambda: workspace.rows(f"{query} ORDER BY 2", [samples, *parameters] * len(TABLES)),
    )
    newest = {row["sample"]: row["newest"] for row in rows}
    return defaultdict(lambda: newest.get(None, EARLIEST), newest)

"""One series, thinned to what a chart can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, chain, groupby

import numpy as np

from ingest.records.arrays import Columns
from ingest.records.base import log_id_of
from roofwatch.lab.metrics import METRICS, measurements_sql
from roofwatch.lab.regressions.events import Change
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.timeline import RUN_SQL, KnownCommit, Order, TimedRun

MOST_POINTS = 600
NEWEST_POINTS = 20
RUNS_AT_ONCE = 300_000
_COLUMNS = f"series, {RUN_SQL}, excluded, expected_low_tps, expected_high_tps, ceiling_tps"


@dataclass(frozen=True)
class TracePoint:
    run: TimedRun
    number: int  # its place in the whole series, from 1
    excluded: bool
    level: float | None  # None while the series drifts from one level to the next
    expected_low_tps: float | None
    expected_high_tps: float | None
    ceiling_tps: float | None
    subject: str | None  # of its commit


@dataclass(frozen=True)
class Trace:
    series: Series
    order: Order
    points: Sequence[TracePoint]
    run_count: int
    changes: Sequence[Change]  # in the order of the series

    def point(self, run_id: str | None) -> TracePoint | None:
        return next((point for point in self.points if point.run.id == run_id), None)


def series_with(history: History, run_id: str, metric: str | None) -> Series | None:
    """A link names a series by one of its runs, which no rename or new data can change."""
    condition, parameters = history.timeline.selection.sql()
    rows = history.timeline.workspace.rows(
        f"""SELECT series FROM {measurements_sql(METRICS if metric is None else [metric])}
            WHERE log_id = ? AND id = ? AND {condition}""",
        [log_id_of(run_id), run_id, *parameters],
    )
    return next((history.series[row["series"]] for row in rows if row["series"] in history.series), None)


def lead_run(history: History, series: Series) -> str:
    """The run of its worst step or alert, or else its newest."""
    runs = (event.run for event in history.events if event.series.key == series.key)
    newest = (summary.newest for one, summary in history.summaries if one.key == series.key)
    if run := next(chain(runs, newest), None):
        return run.id
    return str(history.timeline.columns("id", [series.key], "NOT excluded")["id"][-1])


def on_other_machines(history: History, series: Series) -> list[Series]:
    """The same model, back end and workload, the most recently measured first."""

    def work(one: Series) -> tuple[object, ...]:
        return (
            one.metric,
            one.model,
            one.fact("backend"),
            one.workload_key,
            one.sequences,
            one.name,
            one.variant,
            one.params,
        )

    others: dict[str | None, Series] = {}
    for one in history.series.values():
        if one.place != series.place and work(one) == work(series):
            others.setdefault(one.place, one)
    return list(others.values())


def trace_of(history: History, series: Series, chosen_id: str | None = None) -> Trace:
    """Keeps the chosen run, the newest, and those around each step. Where a setting changed, the runs before too."""
    return _trace(history, series, history.timeline.columns(_COLUMNS, _keys(history, series)), chosen_id)


def traces_of(history: History, all_series: Sequence[Series]) -> Iterator[Trace]:
    """It reads many series with each query."""
    totals = accumulate(series.count for series in all_series)
    for _, pairs in groupby(zip(totals, all_series, strict=True), lambda pair: pair[0] // RUNS_AT_ONCE):
        batch = {series.key: (series, _keys(history, series)) for _, series in pairs}
        columns = history.timeline.columns(_COLUMNS, {key for _, keys in batch.values() for key in keys})
        for series, keys in batch.values():
            ends = (
                np.searchsorted(columns["series"], np.array([key, key + 1], np.uint64))
                for key in sorted(keys)
            )
            rows = np.concatenate([np.arange(*own) for own in ends])
            yield _trace(history, series, {name: values[rows] for name, values in columns.items()}, None)


def _keys(history: History, series: Series) -> set[int]:
    return {
        series.key,
        *(change.earlier_series.key for change in history.changes_of(series) if change.earlier_series),
    }


def _trace(history: History, series: Series, columns: Columns, chosen_id: str | None) -> Trace:
    changes, commits = history.changes_of(series), history.timeline.commits
    if any(change.earlier_series for change in changes):
        order = np.lexsort((columns["at"], columns["rank"], columns["placed_at"]))
        columns = {name: values[order] for name, values in columns.items()}
    index_of = {run_id: index for index, run_id in enumerate(columns["id"].tolist())}
    changes.sort(key=lambda change: index_of[change.run.id])
    count = len(index_of)
    levels = np.full(count, np.median(columns["value"][~columns["excluded"]]))
    levels[:] = changes[0].shift.before if changes else levels
    wanted = {chosen_id}
    for shift in (change.shift for change in changes):
        levels[index_of[shift.last_before.id] + 1 :] = np.nan if shift.gradual else shift.before
        levels[index_of[shift.first_after.id] :] = shift.after
        wanted |= {shift.last_before.id, shift.first_after.id}
    kept = sorted(
        {index_of[run_id] for run_id in wanted if run_id in index_of}
        | set(np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int).tolist())
        | set(np.flatnonzero(columns["excluded"])[-NEWEST_POINTS:].tolist())
        | set(range(count)[-NEWEST_POINTS:])
    )
    cells = {name: values[kept].tolist() for name, values in columns.items()}
    names, unknown = [field.name for field in fields(TimedRun)], KnownCommit()
    points = [
        TracePoint(
            run=TimedRun(*(cells[name][row] for name in names)),
            number=index + 1,
            excluded=cells["excluded"][row],
            level=None if np.isnan(levels[index]) else float(levels[index]),
            expected_low_tps=cells["expected_low_tps"][row],
            expected_high_tps=cells["expected_high_tps"][row],
            ceiling_tps=cells["ceiling_tps"][row],
            subject=commits.get(cells["commit"][row], unknown).subject,
        )
        for row, index in enumerate(kept)
    ]
    return Trace(series, history.timeline.order, points, count, changes)

"""The steps of a history as a document."""

from collections.abc import Sequence
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.history import Change, History, history_of
from dashboard.analysis.regressions.series import Series, distinct_subjects
from dashboard.analysis.regressions.steps import FEWEST_RUNS, LEAST_STEP
from dashboard.analysis.regressions.timeline import Order, TimedRun, Timeline
from dashboard.analysis.regressions.trace import trace_of
from dashboard.analysis.wording import counted, percent
from dashboard.reports import document as doc
from dashboard.reports.runs.findings import quoted_lines

MOST_ITEMS = 20
MOST_ROWS = 200  # in a table; the JSON has them all
MOST_CHARTED = 6
FRESH_RUNS = 3  # a level that so few runs have shown may yet turn out to be a bad spell

_COLUMNS = (
    doc.Column("Set-up"),
    doc.Column("Measure"),
    doc.Column("Before", "figure"),
    doc.Column("After", "figure"),
    doc.Column("Unit"),
    doc.Column("Change", "change"),
    doc.Column("Last run before"),
    doc.Column("First run after"),
    doc.Column("State"),
    doc.Column("Id"),
    doc.Column("Chart", "link"),
)


def history_blocks(workspace: Workspace, selection: Selection, order: Order = "time") -> list[doc.Block]:
    """For a report on a view. Nothing, if no series is long enough to have a history."""
    history = history_of(Timeline(workspace, selection, order))
    return [doc.Heading("History"), *history_document(history).blocks] if history.searched else []


def history_document(history: History, chosen: Series | None = None) -> doc.Document:
    """With charts of the chosen series and of those with the worst steps, or else of the newest."""
    with_steps = [change.series for change in history.changes]
    charted = {series.key: series for series in [*filter(None, [chosen]), *with_steps]} or history.series
    cards = [item_card(item, history) for item in history.items[:MOST_ITEMS]]
    blocks = [headline(history), *cards, *later_items(history, MOST_ITEMS)]
    blocks += [_chart(history, series) for series in list(charted.values())[:MOST_CHARTED]]
    shifts = [change.shift for change in history.changes[:MOST_CHARTED]]
    if ids := [run.id for shift in shifts for run in (shift.last_before, shift.first_after)]:
        (quote,) = quoted_lines(history.timeline.workspace.store, [ids])
        blocks.append(doc.Folded("Source lines on either side of the first steps", quote))
    return doc.Document(f"History of {history.timeline.selection.description()}", blocks)


def headline(history: History) -> doc.Block:
    searched = f"{history.searched:,} series, by {history.timeline.order}"
    if not history.searched and not history.pending:
        needs = "" if history.timeline.order == "time" else f", each with a {history.timeline.order}"
        return doc.Text(f"No history yet: that takes {FEWEST_RUNS} runs of one set-up and workload{needs}.")
    if not history.changes:
        return doc.Text(f"No step of {percent(LEAST_STEP)} or more stands out from the noise in {searched}.")
    waiting = sum(change.needs_attention for change in history.changes)
    return doc.Text(
        f"{counted(len(history.changes), 'step')} in {searched}.",
        lead=f"{counted(waiting, 'open slowdown')}.",
    )


def later_items(history: History, skipped: int) -> list[doc.Block]:
    """One table of the steps that got no card."""
    rest = [change for item in history.items[skipped:] for change in item]
    return [doc.Folded(counted(len(rest), "more step"), _table(rest, history))] if rest else []


def item_title(item: Sequence[Change]) -> str:
    worst = item[0]
    others = f", with {counted(len(item) - 1, 'more step')}" if len(item) > 1 else ""
    return (
        f"{worst.series.metric.title} {worst.relative_change:+.1%} ({worst.verdict}) {worst.occasion}{others}"
    )


def run_text(run: TimedRun) -> str:
    return ", ".join(filter(None, [run.code, f"{run.at:%Y-%m-%d %H:%M}"]))


def item_card(item: Sequence[Change], history: History) -> doc.Card:
    worst, blocks = item[0], _table(item, history)
    tone: doc.Tone = "critical" if worst.needs_attention else "good" if worst.slowdown < 0 else "info"
    blocks += [doc.Text(note, lead="Note:") for note in dict.fromkeys(c.mark.note for c in item) if note]
    if not all(change.series.is_named for change in item):
        doubt = "The logs name no model or no device, so these runs may be of different ones."
        blocks.append(doc.Text(doubt, muted=True))
    return doc.Card(tone, item_title(item), blocks)


def _table(changes: Sequence[Change], history: History) -> list[doc.Block]:
    subjects = distinct_subjects([change.series for change in changes])
    rows = [[subject, *_cells(change, history)] for subject, change in zip(subjects, changes, strict=True)]
    return [doc.Table("steps", _COLUMNS, rows, MOST_ROWS)]


def _cells(change: Change, history: History) -> list[Any]:
    shift, series, timeline = change.shift, change.series, history.timeline
    state: list[str] = [change.mark.status]
    if shift.undone:
        state.append("since undone")
    elif shift.runs_after <= FRESH_RUNS:
        state.append(f"{counted(shift.runs_after, 'run')} at this level")
    place = {"order": timeline.order, "metric": series.metric.name, "run": shift.first_after.id}
    return [
        series.measure,
        shift.before,
        shift.after,
        series.metric.unit,
        change.relative_change,
        run_text(shift.last_before),
        run_text(shift.first_after),
        ", ".join(state),
        change.id,
        doc.Link("Chart", "history", {**timeline.selection.parameters(), **place}),
    ]


def _chart(history: History, series: Series) -> doc.Chart:
    def draw() -> Any:
        from dashboard.reports.charts.history import history_chart

        return history_chart(trace_of(history, series)).properties(title=series.title)

    return doc.Chart(f"{series.title}, by {history.timeline.order}", draw)

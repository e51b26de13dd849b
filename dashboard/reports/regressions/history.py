"""The steps and alerts of a history as a document."""

from dashboard.analysis.regressions.events import Change
from dashboard.analysis.regressions.history import History
from dashboard.analysis.regressions.series import Series
from dashboard.analysis.regressions.steps import FEWEST_RUNS
from dashboard.analysis.regressions.trace import trace_of
from dashboard.analysis.wording import counted
from dashboard.reports import charts
from dashboard.reports import document as doc
from dashboard.reports.regressions.items import events_table, item_card
from dashboard.reports.runs.findings import quoted_lines

MOST_ITEMS = 20
MOST_CHARTED = 6


def history_document(history: History, chosen: Series | None = None) -> doc.Document:
    cards = [item_card(item, history) for item in history.items[:MOST_ITEMS]]
    blocks = [headline(history), *cards, *later_items(history, MOST_ITEMS), *history_charts(history, chosen)]
    changes = history.changes[:MOST_CHARTED]
    if ids := [run.id for change in changes for run in (change.shift.last_before, change.run)]:
        (quote,) = quoted_lines(history.timeline.workspace.store, [ids])
        blocks.append(doc.Folded("Source lines on either side of the first steps", quote))
    return doc.Document(f"History of {history.timeline.selection.description()}", blocks)


def history_charts(history: History, chosen: Series | None = None) -> list[doc.Block]:
    """Of the chosen series and the worst one of each item, or else of the newest."""
    worst = [item.events[0].series for item in history.items]
    charted = {series.key: series for series in [*filter(None, [chosen]), *worst]} or history.series
    return [_chart(history, series) for series in list(charted.values())[:MOST_CHARTED]]


def headline(history: History) -> doc.Block:
    order = history.timeline.order
    searched = f"{history.searched:,} series" + ("" if order == "time" else f", by {order}")
    if not history.searched and not history.pending and not history.items:
        needs = "" if order == "time" else f", each with a {order}"
        return doc.Text(f"No history yet: that takes {FEWEST_RUNS} runs of one set-up and workload{needs}.")
    if not history.items:
        return doc.Text(f"No step or alert in {searched}.")
    waiting = history.open_items
    regressions = sum(isinstance(item.events[0], Change) for item in waiting)
    counts = ((regressions, "open regression"), (len(waiting) - regressions, "alert"))
    lead = " and ".join(counted(*count) for count in counts if count[0]) or "No open regression or alert"
    text = f"{counted(len(history.changes), 'step')} in {searched}."
    if unconfirmed := sum(change.is_open and not change.is_confirmed for change in history.changes):
        text += f" {counted(unconfirmed, 'slowdown')} may be chance, and will need more runs."
    return doc.Text(text, lead=f"{lead}.")


def later_items(history: History, skipped: int) -> list[doc.Block]:
    """One table of what got no card."""
    rest = [event for item in history.items[skipped:] for event in item.events]
    title = f"The other {len(rest):,} steps and alerts"
    return [doc.Folded(title, [events_table(rest, history)])] if rest else []


def _chart(history: History, series: Series) -> doc.Chart:
    return doc.Chart(
        f"{series.title}, by {history.timeline.order}",
        lambda: charts.history.history_chart(trace_of(history, series)).properties(title=series.title),
    )

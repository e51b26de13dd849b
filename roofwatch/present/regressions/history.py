"""The steps and alerts of a history as a document."""

from roofwatch.lab.regressions.events import Change
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.timeline import DEFAULT_ORDER
from roofwatch.lab.regressions.trace import trace_of
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import StoredMeasurements
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.present.findings import quoted_lines
from roofwatch.present.regressions.items import events_table, item_card, span_text
from roofwatch.stats.steps import FEWEST_RUNS
from roofwatch.wording import counted

MOST_ITEMS = 20
MOST_CHARTED = 6
STALE_AFTER_S = 36 * 3600
_ORDERED_BY = {
    "git": "their commit's place in git",
    "commit-date": "their commit's date",
    "build-number": "their build number",
    "first-measured": "when their commit was first measured",
    "time": "their time",
    "arrival": "when they arrived, which is an assumed order",
}


def history_document(history: History, chosen: Series | None = None) -> doc.Document:
    cards = [item_card(item, history) for item in history.items[:MOST_ITEMS]]
    blocks = [headline(history), *cards, *later_items(history, MOST_ITEMS), *history_charts(history, chosen)]
    changes = history.changes[:MOST_CHARTED]
    if ids := [run.id for change in changes for run in (change.shift.last_before, change.run)]:
        (quote,) = quoted_lines(StoredMeasurements(history.timeline.workspace), [ids])
        blocks.append(doc.Folded("Source lines on either side of the first steps", quote))
    return doc.Document(f"History of {history.timeline.selection.description()}", blocks)


def history_charts(history: History, chosen: Series | None = None) -> list[doc.Block]:
    """Draws those of the chosen series and the worst one of each item, or else of the newest."""
    worst = [item.events[0].series for item in history.items]
    charted = {series.key: series for series in [*filter(None, [chosen]), *worst]} or history.series
    return [_chart(history, series) for series in list(charted.values())[:MOST_CHARTED]]


def headline(history: History, is_brief: bool = False) -> doc.Block:
    if not history.searched and not history.pending and not history.items:
        return doc.Text(f"{_why_none(history)} {_branches(history)}".strip())
    waiting = history.open_items
    regressions = sum(isinstance(item.events[0], Change) for item in waiting)
    counts = ((regressions, "open regression"), (len(waiting) - regressions, "alert"))
    lead = " and ".join(counted(*count) for count in counts if count[0])
    if not lead and not history.is_judged and not history.pending:
        lead = f"Not judged: the newest runs are in no series of {FEWEST_RUNS} runs"
    elif not lead and history.items:
        lead = "No open regression or alert"
    steps = counted(len(history.changes), "step") if history.items else "No step or alert"
    sentences = [f"{steps} in {history.searched:,} series."]
    if unconfirmed := sum(change.is_open and not change.is_confirmed for change in history.changes):
        sentences.append(f"{counted(unconfirmed, 'slowdown')} may be chance, and will need more runs.")
    short = sum(series.count < FEWEST_RUNS for series, _ in history.summaries)
    if short and not (is_brief and waiting):
        sentences.append(f"{short:,} more {'has' if short == 1 else 'have'} too few runs to judge.")
    sentences += [_age(history), *[_order(history)] * (not is_brief), _branches(history)]
    return doc.Text(" ".join(filter(None, sentences)), lead=lead and f"{lead}.")


def _why_none(history: History) -> str:
    selection, order = history.timeline.selection, history.timeline.order
    if selection != Selection(as_of=selection.as_of):
        return f"No series with {FEWEST_RUNS} runs matches these filters."
    needs = ", each with a build" if order == "build" else ""
    return f"No history yet: that takes {FEWEST_RUNS} runs of one set-up and workload{needs}."


def _branches(history: History) -> str:
    count = sum(commit.on_branch for commit in history.timeline.commits.values())
    return (
        f"The runs of {counted(count, 'commit')} on branches or with uncommitted changes are left out."
        if count
        else ""
    )


def _age(history: History) -> str:
    if history.newest_at is None:
        return ""
    age_s = max((history.at - history.newest_at).total_seconds(), 0)
    when = f"The newest run is of {history.newest_at:%Y-%m-%d}"
    return f"{when}, {span_text(age_s)} ago." if age_s > STALE_AFTER_S else f"{when}."


def _order(history: History) -> str:
    if history.timeline.order != DEFAULT_ORDER:
        return f"Runs go by their {history.timeline.order}."
    used = {series.ordered_by for series in history.watched}
    evidence = [words for name, words in _ORDERED_BY.items() if name in used]
    return f"Runs go by {', or else by '.join(evidence)}." if evidence else ""


def later_items(history: History, skipped: int) -> list[doc.Block]:
    """One table of what got no card."""
    rest = [event for item in history.items[skipped:] for event in item.events]
    title = f"The other {len(rest):,} steps and alerts"
    return [doc.Folded(title, [events_table(rest, history)])] if rest else []


def _chart(history: History, series: Series) -> doc.Chart:
    return doc.Chart(
        f"History of {series.title}",
        lambda: charts.history.history_chart(trace_of(history, series)).properties(title=series.title),
    )

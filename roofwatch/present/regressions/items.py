"""An item of a history in words: one line, and a card with its series."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from roofwatch.lab.regressions.events import Alert, Change, Event
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.items import Item, in_common
from roofwatch.lab.regressions.series import distinct_subjects
from roofwatch.lab.regressions.timeline import TimedRun, short_commit
from roofwatch.present import document as doc
from roofwatch.wording import counted, percent, sentence

MOST_SIZES = 3
LONGEST_SUBJECT = 72
ALIKE_WITHIN = 1.1  # changes that differ by less than this factor get one figure
FRESH_RUNS = 3  # a level that so few runs have shown may yet turn out to be a bad spell
ASSUMED_ORDER = (
    "Runs with no time, or with a wrong clock, are taken in the order in which they arrived. "
    "`roofwatch edit --at` gives them a time."
)

_COLUMNS = (
    doc.Column("Set-up"),
    doc.Column("Change", "change"),
    doc.Column("Measure"),
    doc.Column("Before", "figure"),
    doc.Column("After", "figure"),
    doc.Column("Unit"),
    doc.Column("State"),
    doc.Column("Last run before"),
    doc.Column("First run after"),
    doc.Column("Id", "id"),
    doc.Column("Chart", "link"),
)


def item_title(item: Item, history: History) -> str:
    """Such as "Decode -12% at commit 1a2b3c4: all 5 machines, XNNPACK only"."""
    worst = item.leading[0]
    scope = in_common([event.series for event in item.leading], history.watched)
    if isinstance(worst, Alert) and worst.kind == "silent":
        return f"No run since {worst.series.last_at:%Y-%m-%d}: {scope}"
    if isinstance(worst, Alert) and worst.kind == "failed-requests":
        return f"{percent(worst.failed_share)} of the requests failed {_occasion(worst)}: {scope}"
    if isinstance(worst, Alert) and worst.kind == "two-speeds":
        return f"{sentence(_sizes(item.leading)).rstrip('.')} in some of each night's logs: {scope}"
    return f"{sentence(_sizes(item.leading)).rstrip('.')} {_occasion(item.earliest)}: {scope}"


def item_card(item: Item, history: History, is_folded: bool = False) -> doc.Card:
    worst = item.leading[0]
    differences = dict.fromkeys(
        difference for event in item.events if isinstance(event, Change) for difference in event.differences
    )
    blocks: list[doc.Block] = []
    if differences:
        blocks.append(doc.Text(sentence("; ".join(differences)), lead="A setting changed there:"))
    if isinstance(worst, Alert):
        blocks.append(doc.Text(_alert_text(worst)))
    if refuted := {event.reopened_from for event in item.events if isinstance(event, Change)} - {None}:
        marks = " or ".join(sorted(map(str, refuted)))
        blocks.append(
            doc.Text(f"It was marked as {marks}, and the runs since then are as slow.", lead="Reopened.")
        )
    if any(event.series.ordered_by == "arrival" for event in item.events):
        blocks.append(doc.Text(ASSUMED_ORDER, muted=True))
    blocks.append(events_table(item.events, history))
    notes = dict.fromkeys(event.mark.note for event in item.events)
    blocks += [doc.Text(note, lead="Note:") for note in notes if note]
    if not all(event.series.is_named for event in item.events):
        blocks.append(
            doc.Text(
                "The logs name no model or no device, so these runs may be of different ones.", muted=True
            )
        )
    if isinstance(first := item.earliest, Change) and first.is_open and first.bisect_command:
        lead = "To find the commit" if first.skips_commits or first.shift.gradual else "To confirm it"
        blocks += [
            doc.Text(f"{lead}, run your benchmark as COMMAND:", muted=True),
            doc.Code([first.bisect_command]),
        ]
    if address := item.earliest.commits_link:
        blocks.append(doc.WebLink("The commits between the last good run and the first bad one", address))
    is_gain = isinstance(worst, Change) and worst.slowdown < 0
    return doc.Card(
        "good" if is_gain else item.severity, item_title(item, history), blocks, is_folded=is_folded
    )


def chart_link(event: Event, history: History) -> doc.Link:
    timeline = history.timeline
    place = {"order": timeline.order, "metric": event.series.metric.name, "run": event.run.id}
    return doc.Link("Open its history", "history", {**timeline.selection.parameters(), **place})


def events_table(events: Sequence[Event], history: History) -> doc.Table:
    subjects = distinct_subjects([event.series for event in events])
    rows = [[subject, *_cells(event, history)] for subject, event in zip(subjects, events, strict=True)]
    return doc.Table("changes", _COLUMNS, rows, doc.MOST_ROWS).without_empty_columns()


def run_text(run: TimedRun) -> str:
    return ", ".join(filter(None, [run.code, f"{run.at:%Y-%m-%d %H:%M}"]))


def _brief(run: TimedRun) -> str:
    return f"{short_commit(run.commit)}, {run.at:%Y-%m-%d}" if run.commit else run_text(run)


def _sizes(events: Sequence[Event]) -> str:
    ratios = defaultdict(list)
    for event in events:
        ratios[event.series.metric.title.lower(), event.slowdown > 0].append(event.after / event.before)
    parts = []
    for (title, _), own in list(ratios.items())[:MOST_SIZES]:
        ends = (
            [median(own)]
            if max(own) / min(own) < ALIKE_WITHIN
            else sorted((min(own), max(own)), key=lambda ratio: abs(ratio - 1))
        )
        parts.append(
            f"{title} {' to '.join(f'{ratio - 1:+.{int(abs(ratio - 1) < 0.1)}%}' for ratio in ends)}"
        )
    return ", ".join(parts) + (" and more" if len(ratios) > MOST_SIZES else "")


def _occasion(event: Event) -> str:
    run, previous = event.run, event.previous
    code = f"commit {short_commit(run.commit)}" if run.commit else run.code
    if isinstance(event, Alert) or previous is None:
        return f"in the newest run ({code or run.at.date()})"
    if isinstance(event, Change) and event.shift.gradual:
        return f"gradually, from {previous.at:%Y-%m-%d} to {run.at:%Y-%m-%d}"
    if isinstance(event, Change) and event.skips_commits:
        count = f" (one of {event.unmeasured_commits + 1:,} commits)" if event.unmeasured_commits else ""
        return f"between {previous.code} and {run.code}{count}"
    if run.code and run.code != previous.code:
        is_named = isinstance(event, Change) and event.subject and run.commit != previous.commit
        return f"at {run.code}" + (
            f" “{_shortened(event.subject)}”" if isinstance(event, Change) and is_named else ""
        )
    return f"on {run.at:%Y-%m-%d}" + (f", with no change of {run.code}" if run.code else "")


def _shortened(subject: str | None) -> str:
    """Backticks would be markup."""
    text = (subject or "").replace("`", "'")
    return text if len(text) <= LONGEST_SUBJECT else f"{text[: LONGEST_SUBJECT - 1]}…"


def _alert_text(alert: Alert) -> str:
    if alert.kind == "failed-requests":
        return "Its speeds are those of the requests that were left. The next normal run clears this alert."
    if alert.kind == "two-speeds" and alert.are_of_branches:
        return (
            "Each day has commits at two speeds, so this series may hold two branches. "
            "Give each its own `--label`, and look at one with `roofwatch changes --label`."
        )
    if alert.kind == "two-speeds":
        return (
            "Each night has logs at two speeds, so this series may hold two machines. "
            "Give each its own `--machine`, and name the stored logs with `roofwatch edit`."
        )
    if alert.kind == "newest-run" or not alert.usual_pause_s:
        return "It is far outside its usual range. A normal run clears this alert; more slow runs make it a regression."
    pause = span_text(alert.usual_pause_s)
    if alert.broken_log:
        return f"It ran about every {pause}, and is missing from {alert.broken_log}, which broke off."
    others = "nothing has arrived from any machine" if alert.have_all_stopped else "others have run"
    return f"It ran about every {pause}, and {others} since. Its next run clears this."


def span_text(seconds: float) -> str:
    hours = seconds / 3600
    if hours > 60 * 24:
        return f"{hours / 730:.0f} months" if hours < 730 * 24 else f"{hours / 8766:.0f} years"
    if hours > 36:
        return f"{hours / 24:.0f} days" if hours > 240 else f"{hours / 24:.2g} days"
    return f"{hours:.2g} h" if hours > 1.5 else f"{seconds / 60:.0f} min"


def _cells(event: Event, history: History) -> list[Any]:
    state: list[str] = [event.mark.status]
    if isinstance(event, Change) and event.shift.undone:
        state.append("since undone")
    elif isinstance(event, Change) and event.slowdown > 0 and not event.reaches(1):
        state.append("too small to fail a gate")
    elif isinstance(event, Change):
        state += [] if event.is_confirmed else ["not confirmed yet"]
        if level := event.shift.partly_undone_to:
            state.append(f"partly undone, now {level / event.before - 1:+.0%}")
        state += [f"{counted(event.shift.runs_after, 'run')} at this level"] * (
            event.shift.runs_after <= FRESH_RUNS
        )
    previous = event.previous  # a series that stopped has nothing after its last run
    unit, size = event.series.metric.unit_for(event.before)
    return [
        previous and event.relative_change,
        event.series.measure,
        event.before / size,
        previous and event.after / size,
        unit,
        ", ".join(state),
        _brief(previous or event.run),
        previous and _brief(event.run),
        event.id,
        chart_link(event, history),
    ]

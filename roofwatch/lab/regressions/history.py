"""The series of a view, with their steps and alerts, worst first."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TypeVar

from ingest.dates import now
from ingest.errors import UnusableInput
from roofwatch.lab.regressions.alerts import alerts_in
from roofwatch.lab.regressions.events import Alert, Change, Event
from roofwatch.lab.regressions.items import Item, items_of, rank
from roofwatch.lab.regressions.series import Series, differences
from roofwatch.lab.regressions.shifts import Shift
from roofwatch.lab.regressions.summaries import SeriesSummary, summaries_of
from roofwatch.lab.regressions.switches import Switch, switches_in
from roofwatch.lab.regressions.timeline import KnownCommit, Timeline
from roofwatch.lab.regressions.triage import marks_of, reopened
from roofwatch.stats.significance import largest_chance_that_stands
from roofwatch.stats.steps import FEWEST_RUNS, LEAST_STEP

SomeEvent = TypeVar("SomeEvent", bound=Event)

ONE_NIGHT = timedelta(hours=12)  # the runs within it of the newest are that night's
MISSED_TURN = 1.5  # times a series' usual pause


@dataclass(frozen=True)
class History:
    timeline: Timeline
    series: dict[int, Series]  # by key, the most recently measured first
    summaries: list[tuple[Series, SeriesSummary]]  # in that order, with the series of a single run too
    changes: list[Change]  # those that need attention first, then by severity and size
    alerts: list[Alert]
    pending: int  # series not searched yet
    metrics: tuple[str, ...]  # that were asked for
    at: datetime  # when it was drawn up, or pinned

    @cached_property
    def events(self) -> list[Event]:
        return sorted([*self.changes, *self.alerts], key=rank)

    @cached_property
    def items(self) -> list[Item]:
        return items_of(self.changes, self.alerts)

    @property
    def open_items(self) -> list[Item]:
        return [item for item in self.items if item.needs_attention]

    @property
    def regressed(self) -> bool:
        return any(event.needs_attention and event.series.metric.gates(self.metrics) for event in self.events)

    @cached_property
    def newest_at(self) -> datetime | None:
        return max((series.last_at for series, _ in self.summaries), default=None)

    @property
    def is_judged(self) -> bool:
        """Says whether any of the newest runs had a history to be held against.

        If not, no regression is no all-clear.
        """
        judged = [*self.watched, *(change.series for change in self.changes)]
        return any(
            self.newest_at
            and series.last_at >= self.newest_at - ONE_NIGHT
            and series.metric.gates(self.metrics)
            for series in judged
        )

    @cached_property
    def watched(self) -> list[Series]:
        """Those that are long enough to show a step."""
        return [series for series in self.series.values() if series.count >= FEWEST_RUNS]

    @property
    def searched(self) -> int:
        return len(self.watched) - self.pending

    @property
    def longest(self) -> Series | None:
        """Gives the longest series of a speed, if there is one."""
        return max(
            self.series.values(), key=lambda one: (not one.metric.is_of_process, one.count), default=None
        )

    def changes_of(self, series: Series) -> list[Change]:
        return [change for change in self.changes if change.series.key == series.key]

    def named(self, words: Sequence[str]) -> list[Event]:
        """The steps and alerts that have these ids, or are at these commits or builds."""
        named: dict[str, Event] = {}
        for word in words:
            if not (own := [event for event in self.events if _is_called(event, word)]):
                raise UnusableInput(
                    f"No step or alert has the id, commit or build {word!r}. `roofwatch changes` lists them."
                )
            named |= {event.id: event for event in own}
        return list(named.values())


def history_of(timeline: Timeline, budget_s: float = math.inf, metrics: tuple[str, ...] = ()) -> History:
    """After `budget_s`, the series that are left are counted as pending; the next call goes on with them."""
    at = timeline.selection.as_of or now()
    # A lab that has stopped changes nothing in the store, so an answer lasts for its hour at most.
    slot = timeline.workspace.memo.slot(
        ("history", timeline.selection, timeline.order, metrics, at.date(), at.hour)
    )
    if isinstance(slot.result, History):
        return slot.result
    listed = [pair for pair in summaries_of(timeline, budget_s) if _is_followed(pair[0], metrics)]
    summaries = [(series, summary) for series, summary in listed if summary]
    switches = switches_in(timeline, summaries)
    newest_ids = {series.key: summary.newest.id for series, summary in summaries}
    replaced = {one.earlier.key for one in switches if one.last_run.id == newest_ids[one.earlier.key]}
    changes = _changes(timeline, summaries, switches)
    stepped = {change.series.key for change in changes}
    history = History(
        timeline,
        series={series.key: series for series, _ in listed if series.count > 1 or series.key in stepped},
        summaries=summaries,
        changes=sorted(_without_implied(changes), key=rank),
        alerts=sorted(_without_implied(list(alerts_in(timeline, summaries, replaced, at))), key=rank),
        pending=sum(series.count >= FEWEST_RUNS and not summary for series, summary in listed),
        metrics=metrics,
        at=at,
    )
    if len(summaries) == len(listed):
        slot.result = history
    return history


def _is_followed(series: Series, metrics: tuple[str, ...]) -> bool:
    """Load time and memory have no workload by which to tell the logs of unnamed set-ups apart."""
    if metrics:
        return series.metric.name in metrics
    return series.is_named or not series.metric.is_of_process


def _changes(
    timeline: Timeline, summaries: list[tuple[Series, SeriesSummary]], switches: list[Switch]
) -> list[Change]:
    earlier_series = {(one.later.key, one.shift): one.earlier for one in switches if one.shift}
    shifts = {
        series.key: [shift for shift in summary.shifts if _matters(shift, series, summary)]
        for series, summary in summaries
    }
    for key, shift in earlier_series:
        shifts[key].append(shift)
    stepped = [(series, shifts[series.key]) for series, _ in summaries if shifts[series.key]]
    steps = [(series, shift) for series, own in stepped for shift in own]
    marks = marks_of(timeline.workspace, stepped)
    confirmed = _confirmed(steps, sum(series.count >= FEWEST_RUNS for series, _ in summaries))
    by_key = {series.key: summary for series, summary in summaries}
    commits = {shift.first_after.commit for _, shift in steps if shift.first_after.commit}
    commits_before = timeline.commits_before(commits) if commits else {}
    known = timeline.commits if commits else {}
    changes = (
        Change(
            series=series,
            mark=mark,
            before=shift.before,
            after=shift.after,
            previous=shift.last_before,
            run=shift.first_after,
            shift=shift,
            is_confirmed=is_confirmed,
            earlier_series=(earlier := earlier_series.get((series.key, shift))),
            differences=differences(earlier.facts, series.facts) if earlier else (),
            unmeasured_commits=(unmeasured := _unmeasured_commits(shift, known)),
            skips_commits=bool(unmeasured)
            if unmeasured is not None
            else _skips_commits(
                shift,
                by_key[series.key],
                commits_before.get((series.fact("runtime"), shift.first_after.commit or "")),
            ),
            subject=known.get(shift.first_after.commit, KnownCommit()).subject,
        )
        for (series, shift), mark, is_confirmed in zip(steps, marks, confirmed, strict=True)
    )
    return [reopened(change, by_key[change.series.key]) for change in changes]


def _unmeasured_commits(shift: Shift, known: Mapping[str | None, KnownCommit]) -> int | None:
    good, bad = (
        known.get(run.commit, KnownCommit()).number for run in (shift.last_before, shift.first_after)
    )
    return None if good is None or bad is None or bad < good else max(bad - good - 1, 0)


def _skips_commits(shift: Shift, summary: SeriesSummary, commit_before: str | None) -> bool:
    """Says whether another machine measured one between, builds lie between, or the series missed its turn."""
    good, bad = shift.last_before, shift.first_after
    if not shift.sides:
        return False
    if good.build != bad.build and (good.build or "").isdecimal() and (bad.build or "").isdecimal():
        return int(bad.build or 0) - int(good.build or 0) != 1
    if commit_before and good.commit and commit_before != good.commit:
        return True
    pause_s = (bad.placed_at - good.placed_at).total_seconds()
    return bool(summary.rhythm and pause_s > MISSED_TURN * summary.rhythm.usual_pause_s)


def _matters(shift: Shift, series: Series, summary: SeriesSummary) -> bool:
    """The search has the last word on small steps, unless the metric asks for larger ones than it does."""
    (less, more), least = sorted((shift.before, shift.after)), series.metric.least_step
    return (least <= LEAST_STEP or more / less >= 1 + least - 1e-9) and not summary.is_minor_at(more)


def _confirmed(steps: list[tuple[Series, Shift]], series_count: int) -> list[bool]:
    """Steps at one commit and in one direction vouch for each other; every series is a chance of a false one."""
    occasions = [
        (
            shift.first_after.code or shift.first_after.at.date(),
            (shift.after > shift.before) == series.metric.is_time,
        )
        for series, shift in steps
    ]
    chances = defaultdict(list)
    for occasion, (_, shift) in zip(occasions, steps, strict=True):
        chances[occasion].append(shift.step.chance)
    bars = {occasion: largest_chance_that_stands(own, series_count) for occasion, own in chances.items()}
    return [
        shift.step.chance <= bars[occasion] for occasion, (_, shift) in zip(occasions, steps, strict=True)
    ]


def _without_implied(events: list[SomeEvent]) -> list[SomeEvent]:
    """Time to first token repeats prefill, unless it moved much further or somebody marked it otherwise."""
    of_prefill = {
        run_id: event
        for event in events
        if event.series.metric.name == "prefill_tps"
        for run_id in (event.run.id, *event.mark.nearby_ids)
    }

    def is_echo(event: Event) -> bool:
        prefill = of_prefill.get(event.run.id) if event.series.metric.name == "ttft_ms" else None
        return bool(
            prefill
            and min(0, 2 * prefill.slowdown) <= event.slowdown <= max(0, 2 * prefill.slowdown)
            and event.mark.text in ("open", prefill.mark.text)
        )

    return [event for event in events if not is_echo(event)]


def _is_called(event: Event, word: str) -> bool:
    run = event.run
    is_at_commit = word in (run.commit, run.build) or (len(word) >= 7 and (run.commit or "").startswith(word))
    has_commit_to_blame = not isinstance(event, Alert) or event.kind in ("newest-run", "failed-requests")
    return word == event.id or (is_at_commit and has_commit_to_blame)

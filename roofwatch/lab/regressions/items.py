"""Steps or alerts that share an occasion, and what their series have in common."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from estimator.vocabulary.backends import backend_title
from roofwatch.diagnose.findings import SEVERITIES, Severity
from roofwatch.lab.regressions.events import Alert, Change, Event
from roofwatch.lab.regressions.series import Series

MOST_NAMED = 2
# What tells series apart, the likelier cause first.
_DIMENSIONS = {
    "backend": "back ends",
    "runtime": "runtimes",
    "place": "machines",
    "model": "models",
    "device": "devices",
    "quant": "quantisations",
    "name": "kernels",
}


@dataclass(frozen=True)
class Item:
    key: str  # outlasts new data
    events: Sequence[Event]  # the worst first

    @cached_property
    def leading(self) -> Sequence[Event]:
        """Those that it is about: the open ones, if any need attention."""
        return [event for event in self.events if event.is_open] if self.needs_attention else self.events

    @property
    def earliest(self) -> Event:
        """It names the commit, which the series of a later one skipped. Of several, the one that skipped least."""
        first = min(event.run.place[:2] for event in self.leading)
        own = (event for event in self.leading if event.run.place[:2] == first)
        return max(own, key=lambda event: (event.previous or event.run).place[:2])

    @property
    def needs_attention(self) -> bool:
        return self.events[0].needs_attention

    @property
    def severity(self) -> Severity:
        return max(
            (event.severity for event in self.events if event.is_open), key=SEVERITIES.index, default="info"
        )


def rank(event: Event) -> tuple[object, ...]:
    """What needs attention comes first, the most severe leading; speeds before load time and memory."""
    severity = SEVERITIES.index(event.severity) if event.is_open else 0
    is_gain, is_of_process = (
        isinstance(event, Change) and event.slowdown < 0,
        event.series.metric.is_of_process,
    )
    return not event.needs_attention, is_gain, -severity, is_of_process, -abs(event.slowdown)


def items_of(changes: Sequence[Change], alerts: Sequence[Alert]) -> list[Item]:
    by_key: dict[str, list[Event]] = defaultdict(list)
    for key, change in zip(_keys_of(changes), changes, strict=True):
        by_key[key].append(change)
    for alert in alerts:
        occasion = (
            alert.series.place if alert.kind == "two-speeds" else _commit_of(alert) or alert.run.at.date()
        )
        by_key[f"{alert.kind} {occasion}"].append(alert)
    items = [Item(key, sorted(events, key=rank)) for key, events in by_key.items()]
    return sorted(items, key=lambda item: rank(item.events[0]))


def _commit_of(event: Event) -> str | None:
    """Gives its commit or else its build, if that differs from the run's before."""
    run, previous = event.run, event.previous
    if previous is None or run.code == previous.code:
        return None
    return run.commit if run.commit != previous.commit and run.commit else run.build or run.commit


def _keys_of(changes: Sequence[Change]) -> list[str]:
    """A series that skipped the commit at which others stepped the same way joins them."""
    own = [
        f"gradual {change.run.at.date()}"
        if change.shift.gradual
        else str(_commit_of(change) or change.run.at.date())
        for change in changes
    ]
    alike = defaultdict(list)
    for key, change in sorted(zip(own, changes, strict=True), key=lambda pair: pair[1].run.place):
        if _commit_of(change) and not change.shift.gradual:
            alike[change.series.metric.name, change.verdict].append(
                (change.run.place, change.run.commit, key)
            )
    keys = []
    for key, change in zip(own, changes, strict=True):
        others, last = alike[change.series.metric.name, change.verdict], change.shift.last_before
        start = bisect_right(others, last.place, key=lambda other: other[0])
        end = bisect_left(others, change.run.place, key=lambda other: other[0])
        skipped = (other for _, commit, other in others[start:end] if commit != last.commit)
        keys.append(key if change.shift.gradual else next(skipped, key))
    return keys


def in_common(hit: Sequence[Series], watched: Sequence[Series]) -> str:
    """Such as "all 5 machines, XNNPACK only". `watched` are all the series that could have been hit."""
    kinds = [[one for one in hit if (one.name is None) == is_run] for is_run in (True, False)]
    if all(kinds):  # a kernel has no model, and a run no name
        return "; ".join(in_common(own, watched) for own in kinds)
    subjects = {series.subject for series in hit}
    if len(subjects) == 1:
        return hit[0].subject
    metrics = {series.metric.name for series in hit}
    pool = [series for series in watched if series.metric.name in metrics]
    values = {name: {series.fact(name) for series in hit} for name in _DIMENSIONS}
    only = []
    while values:  # the fact that rules out the most, then the next, so that none repeats another
        narrowed = {name: [one for one in pool if one.fact(name) in own] for name, own in values.items()}
        name = min(narrowed, key=lambda name: len(narrowed[name]))
        if len(narrowed[name]) == len(pool):
            break
        own = values.pop(name)
        spell = backend_title if name == "backend" else str
        named = " and ".join(sorted(spell(value or "unnamed") for value in own))
        among = f"{len(own):,} of {len({series.fact(name) for series in pool}):,} {_DIMENSIONS[name]}"
        only.append(f"{named} only" if len(own) <= MOST_NAMED else among)
        pool = narrowed[name]
    if len(subjects) < (candidates := len({series.subject for series in pool})):
        few = " and ".join(sorted(subjects))
        return (
            few
            if len(subjects) <= MOST_NAMED
            else ", ".join([*only[:1], f"{len(subjects):,} of {candidates:,} set-ups"])
        )
    every = [
        f"{'both' if count == 2 else f'all {count:,}'} {_DIMENSIONS[name]}"
        for name in ("place", "model")
        if (count := len(values.get(name, ()))) > 1
    ]
    return ", ".join([*every[:1], *only]) or f"all {len(subjects):,} set-ups"

"""The series of a view and their steps, worst first."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dashboard.analysis.regressions import triage
from dashboard.analysis.regressions.series import Series
from dashboard.analysis.regressions.shifts import Shift
from dashboard.analysis.regressions.steps import FEWEST_RUNS
from dashboard.analysis.regressions.summaries import Summary, summaries_of
from dashboard.analysis.regressions.timeline import TimedRun, Timeline
from dashboard.user_data.marks import Mark
from ingest.errors import UnusableInput


@dataclass(frozen=True)
class Change:
    series: Series
    shift: Shift
    mark: Mark

    @property
    def id(self) -> str:
        return hashlib.sha256(self.mark.key.encode()).hexdigest()[:8]

    @property
    def relative_change(self) -> float:
        return self.shift.after / self.shift.before - 1

    @property
    def slowdown(self) -> float:
        """In logarithms, so that times and rates sort together."""
        return math.log1p(self.relative_change) * (1 if self.series.metric.is_time else -1)

    @property
    def verdict(self) -> str:
        return "slower" if self.slowdown > 0 else "faster"

    @property
    def needs_attention(self) -> bool:
        return self.slowdown > 0 and self.mark.status == "open" and not self.shift.undone

    @property
    def occasion(self) -> str:
        """What the steps of one item share."""
        last, first = self.shift.last_before, self.shift.first_after
        if self.shift.gradual:
            return f"gradually, from {last.at:%Y-%m-%d} to {first.at:%Y-%m-%d}"
        if first.code and first.code != last.code:
            return f"at {first.code}"
        return f"on {first.at:%Y-%m-%d}" + (f", with no change of {first.code}" if first.code else "")

    def json(self) -> dict[str, Any]:
        shift = self.shift
        return self.series.json() | {
            "id": self.id,
            "base": shift.before,
            "new": shift.after,
            "relative_change": self.relative_change,
            "verdict": self.verdict,
            "commit": shift.first_after.commit,
            "build": shift.first_after.build,
            "at": _utc(shift.first_after),
            "run": shift.first_after.id,
            "previous": {
                "commit": shift.last_before.commit,
                "build": shift.last_before.build,
                "at": _utc(shift.last_before),
                "run": shift.last_before.id,
            },
            "gradual": shift.gradual,
            "undone": shift.undone,
            "status": self.mark.status,
            "note": self.mark.note,
        }


@dataclass(frozen=True)
class History:
    timeline: Timeline
    series: dict[int, Series]  # by key, the most recently measured first
    summaries: list[tuple[Series, Summary]]  # in that order, with the series of a single run too
    changes: list[Change]  # slowdowns that need attention first, then by size
    pending: int  # series not searched yet

    @cached_property
    def items(self) -> list[list[Change]]:
        """Steps at the same commit, together."""
        by_occasion = defaultdict(list)
        for change in self.changes:
            by_occasion[change.occasion].append(change)
        return list(by_occasion.values())

    @property
    def searched(self) -> int:
        return sum(series.count >= FEWEST_RUNS for series in self.series.values()) - self.pending

    @property
    def longest(self) -> Series | None:
        return max(self.series.values(), key=lambda series: series.count, default=None)

    def changes_of(self, series: Series) -> list[Change]:
        return [change for change in self.changes if change.series.key == series.key]

    def named(self, words: Sequence[str]) -> list[Change]:
        """The steps that have these ids, or are at these commits or builds."""
        named: dict[str, Change] = {}
        for word in words:
            if not (own := [change for change in self.changes if _is_called(change, word)]):
                raise UnusableInput(
                    f"No step has the id, commit or build {word!r}. `roofwatch changes` lists them."
                )
            named |= {change.id: change for change in own}
        return list(named.values())

    def json(self) -> dict[str, Any]:
        return {"changes": [change.json() for change in self.changes]}


def history_of(timeline: Timeline, budget_s: float = math.inf) -> History:
    """After `budget_s`, the series that are left are counted as pending; the next call goes on with them."""
    listed = summaries_of(timeline, budget_s)
    marks, changes = triage.read_marks(timeline.workspace), list[Change]()
    for series, summary in listed:
        shifts = summary.shifts if summary else ()
        own_marks = triage.marks_of(marks, series.metric, shifts)
        changes += [Change(series, shift, mark) for shift, mark in zip(shifts, own_marks, strict=True)]
    changes.sort(key=lambda change: (not change.needs_attention, change.slowdown < 0, -abs(change.slowdown)))
    return History(
        timeline,
        series={series.key: series for series, _ in listed if series.count > 1},
        summaries=[(series, summary) for series, summary in listed if summary],
        changes=changes,
        pending=sum(series.count >= FEWEST_RUNS and not summary for series, summary in listed),
    )


def _is_called(change: Change, word: str) -> bool:
    run = change.shift.first_after
    return word in (change.id, run.commit, run.build) or (
        len(word) >= 7 and (run.commit or "").startswith(word)
    )


def _utc(run: TimedRun) -> str:
    return f"{run.at.isoformat()}Z"

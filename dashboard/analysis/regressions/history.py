"""The series of a view and their steps, worst first."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dashboard.analysis.regressions import triage
from dashboard.analysis.regressions.series import DESCRIPTION_SQL, Series
from dashboard.analysis.regressions.shifts import DIGEST_SQL, Shift, shifts_in
from dashboard.analysis.regressions.steps import FEWEST_RUNS
from dashboard.analysis.regressions.timeline import TimedRun, Timeline
from dashboard.user_data.marks import Mark
from ingest.errors import UnusableInput

BATCH_RUNS = 250_000
MOST_REMEMBERED_SERIES = 100_000

# The steps of a series by a digest of its runs, so that new data costs only the series that it touches.
KnownShifts = dict[int, list[Shift]]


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


def history_of(timeline: Timeline, memory: KnownShifts | None = None, budget_s: float = math.inf) -> History:
    """After `budget_s`, the series that are left are counted as pending; call again with the same memory."""
    workspace, memory = timeline.workspace, {} if memory is None else memory
    deadline = time.monotonic() + budget_s
    listed = workspace.remembered(
        ("series", timeline.selection, timeline.order), lambda: _list_series(timeline)
    )
    digests = [digest for digest, series in listed.items() if series.count >= FEWEST_RUNS]
    if len(memory) > MOST_REMEMBERED_SERIES + len(digests):
        memory.clear()
    for batch in _batches([listed[digest] for digest in digests if digest not in memory]):
        if time.monotonic() > deadline:
            break
        memory |= shifts_in(timeline, batch)
    marks, changes = triage.read_marks(workspace), list[Change]()
    for digest, series in listed.items():
        shifts = memory.get(digest, [])
        own_marks = triage.marks_of(marks, series.metric, shifts)
        changes += [Change(series, shift, mark) for shift, mark in zip(shifts, own_marks, strict=True)]
    changes.sort(key=lambda change: (not change.needs_attention, change.slowdown < 0, -abs(change.slowdown)))
    pending = sum(digest not in memory for digest in digests)
    return History(timeline, {series.key: series for series in listed.values()}, changes, pending)


def _list_series(timeline: Timeline) -> dict[int, Series]:
    source, parameters = timeline.source()
    rows = timeline.workspace.rows(
        f"""SELECT {DESCRIPTION_SQL}, bit_xor({DIGEST_SQL}) AS digest
            FROM {source} WHERE NOT excluded GROUP BY series HAVING count(*) > 1
            ORDER BY max(measured_at) DESC, count(*) DESC, series""",
        parameters,
    )
    return {row["digest"]: Series.of(row, timeline.workspace) for row in rows}


def _batches(all_series: list[Series]) -> Iterator[list[Series]]:
    batch: list[Series] = []
    runs = 0
    for series in all_series:
        batch.append(series)
        runs += series.count
        if runs >= BATCH_RUNS:
            yield batch
            batch, runs = [], 0
    if batch:
        yield batch


def _is_called(change: Change, word: str) -> bool:
    run = change.shift.first_after
    return word in (change.id, run.commit, run.build) or (
        len(word) >= 7 and (run.commit or "").startswith(word)
    )


def _utc(run: TimedRun) -> str:
    return f"{run.at.isoformat()}Z"

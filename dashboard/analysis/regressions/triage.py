"""What people said about a step. It hangs on the runs around it, so it outlasts new data and edits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from dashboard.analysis.regressions.measurements import Metric
from dashboard.analysis.regressions.shifts import Shift
from dashboard.analysis.workspace import Workspace
from ingest.errors import UnusableInput
from ingest.store import shelves
from ingest.store.database import Store

Status = Literal["open", "accepted", "fixed", "noise"]
STATUSES: tuple[Status, ...] = get_args(Status)
LONGEST_NOTE = 2_000


class Mark(BaseModel, frozen=True):
    kind: str  # the metric and the direction
    run_id: str  # the first at the new level, when the step was first marked
    nearby_ids: frozenset[str]
    status: Status = "open"
    note: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind} {self.run_id}"


MarksByRun = Mapping[tuple[str, str], Sequence[Mark]]  # by kind and the id of a nearby run


def read_marks(workspace: Workspace) -> MarksByRun:
    def read() -> MarksByRun:
        with workspace.store.reading() as cursor:
            stored = shelves.documents(cursor, "triage", Mark)
        marks = defaultdict(list)
        for mark in stored.values():
            for run_id in mark.nearby_ids:
                marks[mark.kind, run_id].append(mark)
        return dict(marks)

    return workspace.remembered("triage", read)


def marks_of(stored: MarksByRun, metric: Metric, shifts: Sequence[Shift]) -> list[Mark]:
    """One for each step of a series. A stored mark goes to the nearest step alone, and hides no new one."""
    marks, claims = [], []
    for index, shift in enumerate(shifts):
        kind, run_id = f"{metric.name} {'up' if shift.after > shift.before else 'down'}", shift.first_after.id
        marks.append(Mark(kind=kind, run_id=run_id, nearby_ids=shift.nearby_ids))
        for mark in stored.get((kind, run_id), ()):
            claims.append((mark.run_id != run_id, -len(mark.nearby_ids & shift.nearby_ids), index, mark))
    taken: set[object] = set()
    for _, _, index, mark in sorted(claims, key=lambda claim: claim[:3]):
        if taken.isdisjoint((index, mark.key)):
            taken |= {index, mark.key}
            marks[index] = mark
    return marks


def save_marks(store: Store, marks: Sequence[Mark], status: Status, note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise UnusableInput(f"A note holds at most {LONGEST_NOTE:,} characters. Link to the rest.")
    said = {"status": status, "note": note}
    shelves.put(store, "triage", {mark.key: mark.model_copy(update=said).model_dump_json() for mark in marks})

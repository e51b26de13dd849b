"""What people said about a step. It hangs on a run's id, so it outlasts new data, edits and renames."""

from collections.abc import Iterable, Mapping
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
    status: Status = "open"
    note: str = ""


def read_marks(workspace: Workspace) -> dict[str, Mark]:
    def read() -> dict[str, Mark]:
        with workspace.store.reading() as cursor:
            bodies = shelves.documents(cursor, "triage")
        return {key: Mark.model_validate_json(body) for key, body in bodies.items()}

    return workspace.remembered("triage", read)


def key_of(marks: Mapping[str, Mark], metric: Metric, shift: Shift) -> str:
    """That of a mark made when the step lay a few runs away, else that of its own first run."""
    prefix = f"{metric.name} {'up' if shift.after > shift.before else 'down'} "
    keys = [prefix + run_id for run_id in (shift.first_after.id, *sorted(shift.nearby_ids))]
    return next((key for key in keys if key in marks), keys[0])


def save_mark(store: Store, keys: Iterable[str], mark: Mark) -> None:
    if len(mark.note) > LONGEST_NOTE:
        raise UnusableInput(f"A note holds at most {LONGEST_NOTE:,} characters. Link to the rest.")
    shelves.put(store, "triage", dict.fromkeys(keys, mark.model_dump_json()))

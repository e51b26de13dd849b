"""What people said about a step. It hangs on the runs around it, so it outlasts new data and edits."""

from collections.abc import Sequence
from typing import Literal, get_args

from duckdb import DuckDBPyConnection as Cursor
from pydantic import BaseModel

from ingest.errors import UnusableInput
from ingest.store import documents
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


def stored_marks(cursor: Cursor) -> list[Mark]:
    return list(documents.read(cursor, "triage", Mark).values())


def save_marks(store: Store, marks: Sequence[Mark], status: Status, note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise UnusableInput(f"A note holds at most {LONGEST_NOTE:,} characters. Link to the rest.")
    update = {"status": status, "note": note}
    documents.put(
        store, "triage", {mark.key: mark.model_copy(update=update).model_dump_json() for mark in marks}
    )

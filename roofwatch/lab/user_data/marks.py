"""What people said about a step. It hangs on the runs around it, so it outlasts new data and edits."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

from duckdb import DuckDBPyConnection as Cursor
from pydantic import BaseModel

from ingest.dates import now
from ingest.errors import UnusableInput
from ingest.masking import masked
from ingest.store import documents
from ingest.store.database import Store

TriageStatus = Literal["open", "accepted", "fixed", "noise"]
STATUSES: tuple[TriageStatus, ...] = get_args(TriageStatus)
LONGEST_NOTE = 2_000


class Mark(BaseModel, frozen=True):
    kind: str  # the metric and the direction
    run_id: str  # the first at the new level, when the step was first marked
    nearby_ids: frozenset[str]
    status: TriageStatus = "open"
    note: str = ""
    marked_at: datetime | None = None

    @property
    def key(self) -> str:
        return f"{self.kind} {self.run_id}"

    @property
    def text(self) -> str:
        return f"{self.status} ({self.note})" if self.note else self.status

    def is_replaced_by(self, status: TriageStatus, note: str | None) -> bool:
        """Says whether somebody's word would be lost."""
        return self.status not in ("open", status) or (note is not None and self.note not in ("", note))


def stored_marks(cursor: Cursor) -> list[Mark]:
    return list(documents.read(cursor, "triage", Mark).values())


def save_marks(store: Store, marks: Sequence[Mark], status: TriageStatus, note: str | None) -> None:
    """With no note, each keeps its own."""
    if len(note or "") > LONGEST_NOTE:
        raise UnusableInput(f"A note holds at most {LONGEST_NOTE:,} characters. Link to the rest.")
    update = {"status": status, "marked_at": now()} | ({} if note is None else {"note": masked(note)})
    documents.put(
        store, "triage", {mark.key: mark.model_copy(update=update).model_dump_json() for mark in marks}
    )

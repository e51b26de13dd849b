"""The user's own small documents, each kept as JSON under a key."""

from typing import Literal, TypeVar

from duckdb import DuckDBPyConnection as Cursor
from pydantic import BaseModel

from ingest.dates import now
from ingest.store.database import Store, scalar

Body = TypeVar("Body", bound=BaseModel)
DocumentTable = Literal["aliases", "devices", "models", "triage", "saved_views", "healthy_runs"]


def read(cursor: Cursor, table: DocumentTable, kind: type[Body]) -> dict[str, Body]:
    rows = cursor.execute(f"SELECT key, body FROM {table} ORDER BY key").fetchall()
    return {key: kind.model_validate_json(body, extra="ignore") for key, body in rows}


def put(store: Store, table: DocumentTable, bodies_by_key: dict[str, str]) -> None:
    with store.writing() as cursor:
        for key, body in bodies_by_key.items():
            cursor.execute(f"DELETE FROM {table} WHERE key = ?", [key])
            cursor.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", [key, body, now()])


def remove(store: Store, table: DocumentTable, key: str) -> bool:
    """Says whether there was such a document."""
    with store.writing() as cursor:
        return bool(scalar(cursor, f"DELETE FROM {table} WHERE key = ?", [key]))

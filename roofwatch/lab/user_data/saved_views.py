"""Views that somebody saved by name."""

from duckdb import DuckDBPyConnection as Cursor
from pydantic import BaseModel

from ingest.errors import UnusableInput
from ingest.store import documents
from ingest.store.database import Store


class SavedView(BaseModel, frozen=True):
    page: str
    parameters: dict[str, list[str]]


def read_views(cursor: Cursor) -> dict[str, SavedView]:
    return documents.read(cursor, "saved_views", SavedView)


def save_view(store: Store, name: str, view: SavedView) -> None:
    if not name.strip():
        raise UnusableInput("A saved view needs a name.")
    documents.put(store, "saved_views", {name.strip(): view.model_dump_json()})


def forget_view(store: Store, name: str) -> None:
    documents.remove(store, "saved_views", name)

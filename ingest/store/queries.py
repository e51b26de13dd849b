"""A user's own SQL. For the command line only: no setting makes it safe inside a server."""

from collections.abc import Callable
from typing import Any

import duckdb

from ingest.errors import UnusableInput
from ingest.store.database import OFFLINE, Store

_CONFINEMENT = """SET enable_external_access = false; SET python_enable_replacements = false;
    SET lock_configuration = true"""


def read_only_query(
    store: Store, query: str, most_rows: int, on_start: Callable[[], None]
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names and rows. `on_start` is called once the store's lock is held."""
    with store.reading():
        pass  # This checks its format, and migrates it.
    with (
        store.locked() as path,
        duckdb.connect(path, read_only=True, config=OFFLINE | {"temp_directory": ""}) as own,
    ):
        on_start()
        try:
            result = own.execute(_CONFINEMENT).execute(query)
            if result is None:
                raise UnusableInput("The query is empty.")
            return [column[0] for column in result.description], result.fetchmany(most_rows)
        except (duckdb.Error, MemoryError) as error:
            raise UnusableInput(f"The query failed: {error}") from None

"""Opens a store that must exist, and reads its logs again after an upgrade."""

import sys
from pathlib import Path

from ingest.errors import StoreError
from ingest.store.database import Store
from ingest.store.rereading import catch_up, logs_behind


def catch_up_with_progress(store: Store) -> None:
    """After an upgrade, today's parsers read the stored logs once."""
    with store.reading() as cursor:
        behind = logs_behind(cursor)
    if not behind:
        return

    from rich.console import Console
    from rich.progress import Progress

    from roofwatch.lab.cache.workspace import Workspace
    from roofwatch.lab.queries.healthy import renew_marks

    print("The store was upgraded, so its logs are read again. It is safe to interrupt.", file=sys.stderr)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Reading", total=behind)
        catch_up(store, lambda logs: progress.advance(task, logs))
    renew_marks(Workspace(store))


def existing_store(path: Path, catch_up: bool = True) -> Store:
    """It is for work that only makes sense of stored logs, where a mistyped path should not look empty."""
    store = Store(path)
    if not store.exists():
        raise StoreError(
            f"There is no store at {store.path}. `roofwatch ingest` makes it; --db names another."
        )
    if catch_up:
        catch_up_with_progress(store)
    return store

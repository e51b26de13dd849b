"""What a server process keeps between visits, and the work that it does in the background."""

import logging
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from ingest.errors import StoreError
from ingest.files import default_path
from ingest.store import rereading
from ingest.store.database import LOCK_WAIT_S, Store
from roofwatch.lab.cache.file import CacheClosed
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.healthy import renew_marks
from roofwatch.server.preparing import prepare_pages

WATCH_EVERY_S = 2.0

_opening = threading.Lock()
_catching_up = threading.Lock()


def live_workspace() -> Workspace:
    """Gives it as it last was: `keep_up` or `refresh` brings it up to date."""
    with _opening:
        return _workspace_at(default_path())


def keep_up(wait_s: float) -> None:
    """Judges what a visitor would wait for, and leaves the rest to the background."""
    workspace = live_workspace()
    workspace.refresh_newest(wait_s)
    if workspace.pending or workspace.outdated:
        catch_up_in_background()


def catch_up_in_background() -> bool:
    """Gives False if that is already under way."""
    if is_free := _catching_up.acquire(blocking=False):
        threading.Thread(target=_catch_up, args=(live_workspace(),), name="catch-up", daemon=True).start()
    return is_free


def watch_store(stop: threading.Event) -> None:
    """Catches up now, and whenever the file has changed and is left alone for a moment, as after an ingest."""
    store = live_workspace().store
    caught_up = last_seen = _changed_at(store)
    catch_up_in_background()
    while not stop.wait(WATCH_EVERY_S):
        seen = _changed_at(store)
        if seen and seen == last_seen != caught_up and _is_free(store) and catch_up_in_background():
            caught_up = seen
        last_seen = seen


def stop_catching_up() -> None:
    """Waits for the batch in hand at most. Python would abort if it ended while a thread is inside DuckDB."""
    live_workspace().cache.close()
    _catching_up.acquire()


def _catch_up(workspace: Workspace) -> None:
    try:
        workspace.refresh_newest(LOCK_WAIT_S)
        workspace.refresh()
        was_outdated = bool(workspace.outdated)
        rereading.catch_up(workspace.store, lambda _: workspace.refresh())
        if was_outdated:
            renew_marks(workspace)
        prepare_pages(workspace)
    except CacheClosed:
        pass
    except StoreError as error:
        logging.getLogger("roofwatch").warning("%s", error)  # The pages report it too.
    finally:
        _catching_up.release()


def _changed_at(store: Store) -> int | None:
    with suppress(OSError):
        return store.path.stat().st_mtime_ns if store.path else None
    return None


def _is_free(store: Store) -> bool:
    """A thread that waits for the store would hold up the server's end."""
    with suppress(StoreError), store.locked(wait_s=0):
        return True
    return False


@cache
def _workspace_at(path: Path) -> Workspace:
    return Workspace(Store(path))

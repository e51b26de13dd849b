"""What a server process keeps between visits, and the work that it does in the background."""

import logging
import threading
from functools import cache
from pathlib import Path

from dashboard.analysis.cache.file import CacheClosed
from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.latency import latency_by_server
from dashboard.analysis.queries.overview import overview
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.history import history_of
from dashboard.analysis.regressions.timeline import Timeline
from ingest.store import rereading
from ingest.store.database import LOCK_WAIT_S, Store, StoreError, default_path

_opening = threading.Lock()
_catching_up = threading.Lock()


def live_workspace() -> Workspace:
    """As it last was: `keep_up` or `refresh` brings it up to date."""
    with _opening:
        return _workspace_at(default_path())


def keep_up(wait_s: float) -> None:
    """Judges what a visitor would wait for, and leaves the rest to the background."""
    workspace = live_workspace()
    workspace.refresh_newest(wait_s)
    if workspace.pending or workspace.outdated:
        catch_up_in_background()


def catch_up_in_background() -> None:
    if _catching_up.acquire(blocking=False):
        threading.Thread(target=_catch_up, args=(live_workspace(),), name="catch-up", daemon=True).start()


def stop_catching_up() -> None:
    """Waits for the batch in hand at most. Python would abort if it ended while a thread is inside DuckDB."""
    live_workspace().cache.close()
    _catching_up.acquire()


def _catch_up(workspace: Workspace) -> None:
    try:
        workspace.refresh_newest(LOCK_WAIT_S)
        workspace.refresh()
        rereading.catch_up(workspace.store, lambda _: workspace.refresh())
        # So that the first visitor need not wait for what reads every run.
        history_of(Timeline(workspace, Selection()))
        overview(workspace, Selection())
        latency_by_server(workspace, Selection())
    except CacheClosed:
        pass
    except StoreError as error:
        logging.getLogger("roofwatch").warning("%s", error)  # The pages report it too.
    finally:
        _catching_up.release()


@cache
def _workspace_at(path: Path) -> Workspace:
    return Workspace(Store(path))

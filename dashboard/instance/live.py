"""What a server process keeps between visits."""

import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.history import KnownShifts, history_of
from dashboard.analysis.regressions.timeline import Timeline
from ingest.store.database import Store, StoreError, default_path

STEPS_FOUND: KnownShifts = {}
START_UP_WAIT_S = 5.0

_opening = threading.Lock()


def live_workspace() -> Workspace:
    """As it last was: `refresh` brings it up to date."""
    with _opening:
        return _workspace_at(default_path())


def read_ahead() -> None:
    """Does the work that is in proportion to the whole store. The pages report one that cannot be read."""
    workspace = live_workspace()
    with suppress(StoreError):
        workspace.refresh(START_UP_WAIT_S)
        history_of(Timeline(workspace, Selection()), STEPS_FOUND)


@cache
def _workspace_at(path: Path) -> Workspace:
    return Workspace(Store(path))

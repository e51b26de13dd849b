"""The one workspace of a server process."""

import threading
from functools import cache
from pathlib import Path

from dashboard.analysis.workspace import Workspace
from ingest.store.database import Store, default_path

_opening = threading.Lock()


def live_workspace() -> Workspace:
    """As it last was: `refresh` brings it up to date."""
    with _opening:
        return _workspace_at(default_path())


@cache
def _workspace_at(path: Path) -> Workspace:
    return Workspace(Store(path))

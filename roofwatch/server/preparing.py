"""The slow parts of what the pages first show, worked out before anybody asks."""

import logging

from ingest.errors import StoreError
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.runs import most_telling_run
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of

FINDINGS_AT_FIRST = 8  # on the first page


def prepare_pages(workspace: Workspace, linked: Selection | None = None) -> None:
    """Only the set-ups, series and kernel logs that changed since the last call cost much.

    `linked` is a view of the first page to which somebody is being sent.
    """
    everything = Selection()
    try:
        for selection in filter(None, (everything, linked)):
            history_of(Timeline(workspace, selection))
            diagnosis_of(workspace, selection, FINDINGS_AT_FIRST).verdict  # noqa: B018
        most_telling_run(workspace, everything)
    except StoreError:
        raise
    except Exception:  # a fault in one page must not fail every push
        logging.getLogger("roofwatch").exception("A page could not be prepared.")

"""All that a selection holds, as one document: its overview, its history and its kernels."""

from dashboard.analysis.selection import Selection
from dashboard.analysis.workspace import Workspace
from dashboard.share.document import Document
from dashboard.share.history import history_blocks
from dashboard.share.kernels import kernel_blocks
from dashboard.share.overview import overview_document


def snapshot_document(workspace: Workspace, selection: Selection) -> Document:
    overview = overview_document(workspace, selection).blocks
    return Document(
        "Snapshot", [*overview, *history_blocks(workspace, selection), *kernel_blocks(workspace, selection)]
    )

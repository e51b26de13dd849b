"""All that a selection holds, as one document: its overview, its history and its kernels."""

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection
from dashboard.reports.document import Document
from dashboard.reports.kernels.benchmarks import kernel_blocks
from dashboard.reports.regressions.history import history_blocks
from dashboard.reports.runs.overview import overview_document


def snapshot_document(workspace: Workspace, selection: Selection) -> Document:
    overview = overview_document(workspace, selection).blocks
    return Document(
        "Snapshot", [*overview, *history_blocks(workspace, selection), *kernel_blocks(workspace, selection)]
    )

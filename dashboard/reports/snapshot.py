"""All that a selection holds, as one document: its overview, its history, its load tests and its kernels."""

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.history import history_of
from dashboard.analysis.regressions.timeline import Timeline
from dashboard.reports.document import Document, Heading
from dashboard.reports.kernels.benchmarks import kernel_blocks
from dashboard.reports.regressions.history import history_charts
from dashboard.reports.runs.overview import overview_document
from dashboard.reports.serving.details import serving_blocks


def snapshot_document(workspace: Workspace, selection: Selection) -> Document:
    overview = overview_document(workspace, selection).blocks
    history = history_of(Timeline(workspace, selection))
    charts = [Heading("History"), *history_charts(history)] if history.searched else []
    return Document(
        "Snapshot",
        [*overview, *charts, *serving_blocks(workspace, selection), *kernel_blocks(workspace, selection)],
    )

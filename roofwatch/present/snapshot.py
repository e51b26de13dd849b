"""All that a selection holds, as one document: its overview, its history, its load tests and its kernels."""

from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.present.document import Document, Heading
from roofwatch.present.kernels.benchmarks import kernel_blocks
from roofwatch.present.regressions.history import history_charts
from roofwatch.present.runs.overview import overview_document
from roofwatch.present.serving.details import serving_blocks


def snapshot_document(workspace: Workspace, selection: Selection) -> Document:
    overview = overview_document(workspace, selection).blocks
    history = history_of(Timeline(workspace, selection))
    charts = [Heading("History"), *history_charts(history)] if history.searched else []
    return Document(
        "Snapshot",
        [*overview, *charts, *serving_blocks(workspace, selection), *kernel_blocks(workspace, selection)],
    )

"""What needs somebody today, and the matrix of models by machines. The first page and its report open with these."""

from collections.abc import Sequence
from typing import Any

from roofwatch.lab.metrics import METRICS
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.matrix import Cell, StatusMatrix, matrix_of
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.present.regressions.history import headline
from roofwatch.present.regressions.items import item_card
from roofwatch.wording import counted

MATRIX_METRICS = ("decode_tps", "prefill_tps", "output_tps")
MOST_ITEMS_REPORTED = 30

_COLUMNS = (
    doc.Column("Model"),
    doc.Column("Machine"),
    doc.Column("Latest (tokens/s)", "figure"),
    doc.Column("Of expected", "percent"),
    doc.Column("Change", "change"),
    doc.Column("Runs", "count"),
    doc.Column("Measured (UTC)", "time"),
    doc.Column("Workload"),
    doc.Column("Settings"),
    doc.Column("History", "link"),
)


def today_blocks(history: History, gaps: Sequence[doc.Block]) -> list[doc.Block]:
    blocks: list[doc.Block] = []
    if history.searched:
        cards = [
            item_card(item, history, is_folded=True) for item in history.open_items[:MOST_ITEMS_REPORTED]
        ]
        blocks += [doc.Heading("Regressions and alerts"), headline(history), *cards]
        if unshown := len(history.open_items) - len(cards):
            blocks.append(doc.Text(f"And {unshown:,} more, which are less severe.", muted=True))
    blocks += [doc.Heading("Gaps to the roofline"), *gaps] if gaps else []
    for metric, matrix in matrices(history).items():
        heading = doc.Heading(f"{METRICS[metric].title}: models by machines")
        blocks += [heading, matrix_chart(matrix, metric), *matrix_notes(matrix)]
    return blocks


def matrices(history: History) -> dict[str, StatusMatrix]:
    """Gives, by metric, those that have a cell."""
    return {metric: matrix for metric in MATRIX_METRICS if (matrix := matrix_of(history, metric)).cells}


def matrix_chart(matrix: StatusMatrix, metric: str) -> doc.Chart:
    return doc.Chart(
        f"{METRICS[metric].title} by model and machine", lambda: charts.matrix.matrix_chart(matrix)
    )


def matrix_notes(matrix: StatusMatrix) -> list[doc.Block]:
    cut = (
        f"This shows {len(matrix.drawn):,} of {len(matrix.cells):,} pairs, those that need attention first. "
    )
    note = (cut if len(matrix.drawn) < len(matrix.cells) else "") + (
        "A cell has the latest tokens/s and its share of the expected, then its last runs and the change over them. "
        "A red triangle marks an open regression, with its size, or an alert. "
        "A cell also names its other phase, if that is under half of the expected."
    )

    def figures() -> list[doc.Block]:
        table = doc.Table("models-by-machines", _COLUMNS, list(map(_row, matrix.cells)), doc.MOST_ROWS)
        return [table.without_empty_columns()]

    title = f"The figures of {counted(len(matrix.cells), 'pair')}"
    return [doc.Text(note, muted=True), doc.Folded(title, doc.Deferred(figures))]


def cell_link(cell: Cell) -> doc.Link:
    run_id = (cell.event.run if cell.event else cell.summary.newest).id
    if cell.series.count == 1:
        return doc.Link("", "run", {"run": run_id})
    return doc.Link("", "history", {"run": run_id, "metric": cell.series.metric.name})


def _row(cell: Cell) -> list[Any]:
    series, newest = cell.series, cell.summary.newest
    figures = (newest.value, cell.share, cell.change, series.count, newest.at)
    return [cell.model, cell.machine, *figures, series.workload, series.settings, cell_link(cell)]

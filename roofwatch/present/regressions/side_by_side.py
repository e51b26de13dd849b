"""Runtimes side by side: charts and a table for each model and machine."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

from estimator.vocabulary.backends import backend_title
from roofwatch.lab.comparing.comparison import Comparison
from roofwatch.lab.comparing.side_by_side import SideBySideEntry, runtimes_side_by_side
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.wording import counted, percent

MOST_SUBJECTS = 6
MOST_CHARTED = 24

_COLUMNS = (
    *map(doc.Column, ("Phase", "Runtime")),
    doc.Column("Speed (tokens/s)", "figure"),
    doc.Column("Of ceiling"),
    doc.Column("Ceiling (tokens/s)", "figure"),
    *map(doc.Column, ("Quantisation", "Back end", "Settings", "Workload")),
)
_HOW_TO_READ = (
    "Each ceiling is for that run's own weights, processor and workload. So the speed tells which is faster, "
    "and the share tells which uses the hardware better."
)


def side_by_side_blocks(comparison: Comparison) -> list[doc.Block]:
    subjects = list(runtimes_side_by_side(comparison).items())
    blocks: list[doc.Block] = []
    for number, (subject, entries) in enumerate(subjects[:MOST_SUBJECTS], 1):
        blocks.append(doc.Heading(f"Runtimes for {subject}"))
        for phase, own in groupby(entries, lambda entry: entry.phase):
            draw = partial(_chart, list(own)[:MOST_CHARTED])
            blocks.append(doc.Chart(f"{phase}: each runtime's speed and share of its ceiling", draw))
        table = doc.Table(f"runtimes-{number}", _COLUMNS, list(map(_cells, entries)))
        blocks.append(table.without_empty_columns())
    if more := len(subjects[MOST_SUBJECTS:]):
        blocks.append(doc.Text(f"And {counted(more, 'more pair')} of a model and a machine.", muted=True))
    return [*blocks, doc.Text(_HOW_TO_READ, muted=True), doc.Heading("Each comparison")] if blocks else []


def _cells(entry: SideBySideEntry) -> list[Any]:
    series, share = entry.group.series, entry.ceiling_share
    setup = (
        series.names["quant"],
        backend_title(series.names["backend"]) or None,
        series.identity.settings_text or None,
    )
    figures = (entry.tps, share and percent(share), entry.group.ceiling_tps)
    return [entry.phase, entry.runtime, *figures, *setup, series.workload]


def _chart(entries: Sequence[SideBySideEntry]) -> Any:
    return charts.runtimes.runtimes_chart(entries)

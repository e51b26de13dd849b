"""Models by machines: how fast each pair is now, and where it has been going."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from estimator.vocabulary.backends import backend_title
from roofwatch.diagnose.workloads import LEAST_TOKENS
from roofwatch.lab.regressions.events import Event
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.summaries import SeriesSummary
from roofwatch.stats.noise import median

MOST_MODELS = 24
MOST_MACHINES = 8
BASE_RUNS = 5
FAR_UNDER = 0.5
_OTHER_PHASES = {"decode_tps": "prefill_tps", "prefill_tps": "decode_tps"}


@dataclass(frozen=True)
class Cell:
    model: str
    machine: str
    series: Series
    summary: SeriesSummary
    event: Event | None  # its worst that needs attention
    other_series: int  # of the pair, with other workloads or settings
    other_phase: "Cell | None" = None  # of the pair, if it lies far under its expected speed

    @property
    def share(self) -> float | None:
        """Gives its share of the expected speed. A rate over a few tokens says nothing of it."""
        expected_tps, tokens = self.summary.newest_expected_tps, self.series.tokens
        is_short = tokens and tokens[0] < LEAST_TOKENS
        return self.summary.newest.value / expected_tps if expected_tps and not is_short else None

    @property
    def change(self) -> float | None:
        """Since the start of its trend. A server's requests differ too much for one to show it."""
        earlier = () if self.series.has_mixed_workloads else self.summary.recent_values[:-1]
        return self.summary.newest.value / median(np.array(earlier[:BASE_RUNS])) - 1 if earlier else None


@dataclass(frozen=True)
class StatusMatrix:
    cells: list[Cell]  # all of them, what needs attention first
    models: list[str]  # those that are drawn, the ones that run on a schedule first
    machines: list[str]

    @property
    def drawn(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.model in self.models and cell.machine in self.machines]


def matrix_of(history: History, metric: str) -> StatusMatrix:
    others = _cells(history, _OTHER_PHASES.get(metric, ""))
    far_under = {_setup(cell): cell for cell in others if cell.share and cell.share < FAR_UNDER}
    cells = [replace(cell, other_phase=far_under.get(_setup(cell))) for cell in _cells(history, metric)]
    cells.sort(key=lambda cell: not (cell.event or cell.other_phase))
    machines = [*dict.fromkeys(cell.machine for cell in cells)][:MOST_MACHINES]
    models = [*dict.fromkeys(cell.model for cell in cells if cell.machine in machines)][:MOST_MODELS]
    scheduled = {name for cell in cells if cell.summary.rhythm for name in (cell.model, cell.machine)}
    return StatusMatrix(
        cells,
        *(sorted(names, key=lambda name: (name not in scheduled, name)) for names in (models, machines)),
    )


def _setup(cell: Cell) -> tuple[object, ...]:
    return cell.series.model, cell.machine, cell.series.fact("backend")


def _cells(history: History, metric: str) -> list[Cell]:
    """A cell shows its series that needs attention most, else the one with the most runs among the newest."""
    worst = {event.series.key: event for event in reversed(history.events) if event.needs_attention}
    places = {event.id: place for place, event in enumerate(history.events)}
    own = [(series, summary) for series, summary in history.summaries if series.metric.name == metric]
    backends = defaultdict(set)
    for series, _ in own:
        backends[series.model, series.place].add(series.fact("backend"))
    with_backend = {model for (model, _), seen in backends.items() if len(seen) > 1}
    by_pair = defaultdict(list)
    for series, summary in own:
        backend = series.fact("backend") if series.model in with_backend else None
        model = " ".join(filter(None, [series.model, backend_title(backend)]))
        by_pair[model, series.place or "Unknown device"].append((series, summary))

    def urgency(series: Series, summary: SeriesSummary) -> tuple[int, int, int]:
        place = places[worst[series.key].id] if series.key in worst else len(places)
        return place, -summary.newest.at.toordinal(), -series.count

    cells = []
    for pair, members in by_pair.items():
        series, summary = min(members, key=lambda member: urgency(*member))
        cells.append(Cell(*pair, series, summary, worst.get(series.key), len(members) - 1))
    return sorted(cells, key=lambda cell: urgency(cell.series, cell.summary))

"""Which of many changes stand, when some are bound to look large by chance."""

from collections.abc import Iterable, Sequence

import numpy as np

from roofwatch.stats.difference import FURTHEST_STRAY
from roofwatch.stats.noise import LEAST_WIDTH, Floats

FALSE_DISCOVERY_RATE = 0.035  # under 1 in 20, with room for the noise being only estimated


def largest_chance_that_stands(chances: Sequence[float], tested: int = 0) -> float:
    """Benjamini and Hochberg's procedure. If nothing changed, any stands at that rate at most.

    `tested` counts the series that showed nothing too.
    """
    ordered = np.sort(chances)
    within = ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / max(len(ordered), tested)
    return float(ordered[within].max(initial=-1))


class StrayRuns:
    """How often a lone run in these histories lay far off. Throttled runs make it far likelier than a bell says."""

    def __init__(self, histories: Iterable[Floats]) -> None:
        self._widths = np.sort(np.concatenate([[], *map(_in_widths_of_the_others, histories)]))

    def share_beyond(self, widths: float) -> float:
        beyond = len(self._widths) - np.searchsorted(self._widths, widths)
        return float(beyond / max(len(self._widths), 1))


def _in_widths_of_the_others(residuals: Floats) -> Floats:
    squares = residuals.clip(-FURTHEST_STRAY, FURTHEST_STRAY) ** 2
    others = np.sqrt((squares.sum() - squares).clip(0) / (len(residuals) - 2))
    widths: Floats = np.abs(residuals) / np.maximum(others, LEAST_WIDTH)
    return widths

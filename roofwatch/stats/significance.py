"""How likely a change is by chance, and which of many changes stand."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

Z_95 = 1.96
FALSE_DISCOVERY_RATE = 0.035  # under 1 in 20, with room for the noise being only estimated


def t_95(freedom: float) -> float:
    """Gives the two-sided 95% point of Student's t."""
    return t_beyond(0.025, freedom)


@lru_cache(1024)
def t_beyond(chance: float, freedom: float) -> float:
    """Gives the point of Student's t that is exceeded with this chance."""
    from scipy.special import stdtrit  # which takes 0.3 s to import, and a check seldom needs

    return float(stdtrit(freedom, 1 - chance))


def t_tail(t: float, freedom: float) -> float:
    """Gives the chance of a value above `t`. Infinite degrees of freedom give the normal distribution."""
    from scipy.special import stdtr

    return float(stdtr(freedom, -t))


def largest_chance_that_stands(chances: Sequence[float], tested: int = 0) -> float:
    """Benjamini and Hochberg's procedure. If nothing changed, any stands at that rate at most.

    `tested` counts the series that showed nothing too. SciPy's version needs them all, and 0.9 s to import.
    """
    ordered = np.sort(chances)
    within = ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / max(len(ordered), tested)
    return float(ordered[within].max(initial=-1))

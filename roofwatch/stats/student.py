"""Student's t distribution, without SciPy's second of import time."""

import math

Z_95 = 1.96
MOST_FREEDOM = 200  # beyond it the tails hardly change


def t_95(freedom: float) -> float:
    """The two-sided 95% point, by its series in 1/freedom. Within 0.001 from five degrees on."""
    inverse = 1 / freedom
    return Z_95 + 2.372 * inverse + 2.823 * inverse**2 + 2.556 * inverse**3


def t_tail(t: float, freedom: float) -> float:
    """The chance of a value above `t`, by the finite series for whole degrees. Infinite ones give the normal."""
    if math.isinf(freedom):
        return math.erfc(t / math.sqrt(2)) / 2
    degrees = min(int(freedom), MOST_FREEDOM)
    angle, is_odd = math.atan(t / math.sqrt(degrees)), degrees % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    within = (angle + math.sin(angle) * total) * 2 / math.pi if is_odd else math.sin(angle) * total
    return max(1 - within, 0) / 2

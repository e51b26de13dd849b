"""The one fitter: robust least squares on log time, with each factor's logarithm pulled to 0."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from estimator.workload import Floats, Mask

TAIL_WEIGHT = 4  # degrees of freedom of Student's t: a sick run or a sick machine pulls little
STEP_SHARE = 0.8
LONGEST_STEP = 0.7

# Gives each measurement's log time less the model's, and measurements × factors: the slopes of the model's.
Linearised = Callable[[Floats], tuple[Floats, sparse.csc_array]]


def fit(
    linearised: Linearised,
    start: Floats,
    deviations: Floats,
    noise: float,
    steps: int,
    weights: Floats | float = 1.0,
    may_be_stray: Mask | bool = False,
) -> Floats:
    """Takes Gauss-Newton steps. `deviations` are the factors' before any data, and `noise` is a measurement's."""
    values = start.copy()
    for _ in range(steps if values.size else 0):
        misses, slopes = linearised(values)
        scale = np.sqrt(weights * _trust(misses / noise)) / noise
        scaled = sparse.diags_array(scale) @ slopes @ sparse.diags_array(deviations)
        shifts = values / deviations
        pull = np.where(may_be_stray, _trust(shifts), 1.0)
        # It is symmetric and positive definite, so it needs no pivoting and stays sparse.
        curvature = (scaled.T @ scaled + sparse.diags_array(pull)).tocsc()
        solver = splu(curvature, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        step = deviations * solver.solve(scaled.T @ (scale * misses) - pull * shifts)
        values += np.clip(STEP_SHARE * step, -LONGEST_STEP, LONGEST_STEP)
    return values


def _trust(deviates: Floats) -> Floats:
    return (TAIL_WEIGHT + 1) / (TAIL_WEIGHT + deviates**2)

"""Ceiling, expected speed and range for many workloads of one deployment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.calibration.expected import expected_seconds
from estimator.deployment import Deployment
from estimator.plan import plan_for
from estimator.roofline import roofline
from estimator.workload import Floats, Phase, Workload


@dataclass(frozen=True)
class Speeds:
    """Tokens per second, summed over sequences."""

    ceiling_tps: Floats
    expected_tps: Floats
    expected_low_tps: Floats  # 80% of healthy runs lie between low and high
    expected_high_tps: Floats
    alarm_tps: Floats  # a run under this is flagged
    memory_bound: NDArray[np.bool_]


def predict(
    deployment: Deployment,
    phase: Phase,
    tokens: ArrayLike,
    depth: ArrayLike = 0,
    sequences: ArrayLike = 1,
    year: ArrayLike = np.nan,
) -> Speeds:
    """`tokens` and `depth`, the context before the first of them, are per sequence. `year` is the runtime's."""
    plan, workload = plan_for(deployment), Workload.of(phase, tokens, depth, sequences, year)
    limit = roofline(plan, workload)
    ceiling = workload.total_tokens / limit.seconds
    expected = np.minimum(workload.total_tokens / expected_seconds(plan, workload), 0.95 * ceiling)
    high = np.minimum(expected * 1.3, ceiling)
    return Speeds(ceiling, expected, expected / 1.3, high, expected / 2.1, limit.memory_bound)

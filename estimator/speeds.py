"""Ceiling, expected speed and range for many workloads of one deployment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.calibration.coefficients import Calibration, shipped
from estimator.calibration.expected import expected_time
from estimator.calibration.spread import half_width_and_alarm
from estimator.deployment import Deployment
from estimator.plan import Plan, plan_for
from estimator.roofline import roofline
from estimator.workload import Floats, Phase, Workload

MOST_OF_CEILING = 0.92  # no published run gets further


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
    calibration: Calibration | None = None,
) -> Speeds:
    """`tokens` and `depth`, the context before them, are per sequence. `year` is the runtime's."""
    workload = Workload.of(phase, tokens, depth, sequences, year)
    return speeds_of(plan_for(deployment), workload, calibration or shipped())


def speeds_of(plan: Plan, workload: Workload, calibration: Calibration) -> Speeds:
    limit, time = roofline(plan, workload), expected_time(plan, workload, calibration)
    ceiling = workload.total_tokens / limit.seconds
    expected = np.minimum(workload.total_tokens / time.seconds, MOST_OF_CEILING * ceiling)
    width, alarm = half_width_and_alarm(plan, workload, time, calibration)
    return Speeds(
        ceiling_tps=ceiling,
        expected_tps=expected,
        expected_low_tps=expected * np.exp(-width),
        expected_high_tps=np.minimum(expected * np.exp(width), ceiling),
        alarm_tps=expected * np.exp(-alarm),
        memory_bound=limit.memory_bound,
    )

"""The expected time of a phase."""

import numpy as np

from estimator.calibration.terms import nominal_terms
from estimator.plan import Plan
from estimator.workload import Floats, Workload

MATMUL_SLOWDOWN = {"metal": 1.4, "cuda": 4.0}


def expected_seconds(plan: Plan, workload: Workload) -> Floats:
    matmul = MATMUL_SLOWDOWN.get(plan.backend, 5.0)
    slowdowns = np.array([1.2, 1.0, matmul, matmul * 1.5, 1.5, 1.5, 4.0, 1.5, 0.8])
    seconds: Floats = slowdowns @ nominal_terms(plan, workload, plan.deployment.device, 1 - plan.host_share)
    if plan.host:
        seconds += slowdowns @ nominal_terms(plan, workload, plan.host, plan.host_share)
    return seconds

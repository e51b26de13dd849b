"""The expected time of a phase: each term at its nominal rate, times its fitted slowdown."""

from typing import NamedTuple

import numpy as np

from estimator.calibration.coefficients import Calibration
from estimator.calibration.pools import ERAS, SCOPE_MASKS, SCOPES, eras_of, log_prior, memberships
from estimator.calibration.terms import Terms, Work, nominal_work
from estimator.plan import Plan
from estimator.workload import Floats, Workload

_SCOPES_BY_TERMS = np.array(list(SCOPE_MASKS.values()))


class ExpectedTime(NamedTuple):
    seconds: Floats
    term_shares: Terms[Floats]
    host_share: Floats  # in which the CPU beside an accelerator computes


def expected_time(plan: Plan, workload: Workload, calibration: Calibration) -> ExpectedTime:
    device_s, *host_s = (
        work.terms_s * _slowdowns(plan, work, workload, calibration) for work in nominal_work(plan, workload)
    )
    terms_s = sum(host_s, device_s)
    seconds = terms_s.sum(axis=0)
    return ExpectedTime(seconds, Terms(*(terms_s / seconds)), 1 - device_s.sum(axis=0) / seconds)


def _slowdowns(plan: Plan, work: Work, workload: Workload, calibration: Calibration) -> Floats:
    """Terms × workloads."""
    sums = {era: dict.fromkeys(SCOPES, 0.0) for era in ERAS}
    for pool, name, weight in memberships(plan, work, workload.phase):
        sums[pool.era][pool.scope] += weight * calibration.factors.get(name, 0)
    by_era = np.array([list(by_scope.values()) for by_scope in sums.values()]) @ _SCOPES_BY_TERMS
    slowdowns: Floats = np.exp(log_prior(plan, work.device)[:, None] + by_era.T @ eras_of(workload.year))
    return slowdowns

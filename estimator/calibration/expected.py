"""The expected time of a phase: each term at its nominal rate, times its fitted slowdown."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from estimator.calibration.coefficients import Calibration
from estimator.calibration.pools import (
    SCOPE_MASKS,
    SCOPES,
    SCOPES_BY_TERMS,
    VARIATIONS,
    Pool,
    log_prior,
    memberships,
    variations,
)
from estimator.calibration.terms import Terms, Work, nominal_work
from estimator.device import Device
from estimator.plan import Plan
from estimator.workload import Floats, Phase, Workload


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
    logarithms = _logarithms(plan, work.device, work.backend, workload.phase, calibration)
    slowdowns: Floats = np.exp(logarithms @ variations(workload))
    return slowdowns


@lru_cache(maxsize=16)  # one prediction asks for several years
def _logarithms(plan: Plan, device: Device, backend: str, phase: Phase, calibration: Calibration) -> Floats:
    """Terms × variations, with the prior in the one that always holds."""
    sums = {name: dict.fromkeys(SCOPES, 0.0) for name in VARIATIONS}
    for pool, name, weight in memberships(plan, device, backend, phase):
        if factor := calibration.factors.get(name):
            sums[pool.varies_with][pool.scope] += weight * factor
    logarithms: Floats = np.array([list(by_scope.values()) for by_scope in sums.values()]) @ SCOPES_BY_TERMS
    logarithms[VARIATIONS.index("")] += log_prior(plan, device)
    return logarithms.T


def factor_effects(plan: Plan, workload: Workload, calibration: Calibration) -> list[tuple[Pool, str, float]]:
    """Gives each fitted factor of the first workload, and its time over that without the factor, the largest first."""
    works, varying = (
        nominal_work(plan, workload),
        dict(zip(VARIATIONS, variations(workload)[:, 0], strict=True)),
    )
    terms_s = [(work.terms_s * _slowdowns(plan, work, workload, calibration))[:, 0] for work in works]
    total_s, effects = np.sum(terms_s), []
    for work, own_s in zip(works, terms_s, strict=True):
        for pool, name, weight in memberships(plan, work.device, work.backend, workload.phase):
            logarithm = weight * varying[pool.varies_with] * calibration.factors.get(name, 0)
            without_s = total_s + own_s @ SCOPE_MASKS[pool.scope] * np.expm1(-logarithm)
            effects.append((pool, name.partition(": ")[2], float(total_s / without_s)))
    return sorted(effects, key=lambda effect: -abs(np.log(effect[2])))

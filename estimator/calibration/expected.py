"""The expected time of a phase: each term at its nominal rate, times its fitted slowdown."""

import numpy as np

from estimator.calibration.coefficients import Coefficients
from estimator.calibration.pools import ERAS, SCOPE_MASKS, SCOPES, eras_of, log_prior, memberships
from estimator.calibration.terms import Terms, device_terms, nominal_terms
from estimator.device import Device
from estimator.plan import Plan
from estimator.workload import Floats, Workload

HOST_LINK_GB_S = 16  # PCIe 4.0 x16 in practice
LEAST_STREAMED_ROWS = 32  # from this batch size, llama.cpp sends the host's weights to the GPU

_SCOPES_BY_TERMS = np.array(list(SCOPE_MASKS.values()))


def expected_terms(plan: Plan, workload: Workload, coefficients: Coefficients) -> Floats:
    """Terms × workloads, in seconds."""
    device = plan.deployment.device
    slowdowns = _slowdowns(plan, device, workload, coefficients)
    terms_s = device_terms(plan, workload) * slowdowns
    if host := plan.host:
        computed_s = nominal_terms(plan, workload, host, plan.host_share)
        computed_s *= _slowdowns(plan, host, workload, coefficients)
        streamed_s = nominal_terms(plan, workload, device, plan.host_share)
        streamed_s[Terms._fields.index("weights")] *= device.bandwidth_gb_s / HOST_LINK_GB_S
        is_streamed = (workload.phase == "prefill") & (workload.total_tokens >= LEAST_STREAMED_ROWS)
        terms_s += np.where(is_streamed, streamed_s * slowdowns, computed_s)
    return terms_s


def _slowdowns(plan: Plan, device: Device, workload: Workload, coefficients: Coefficients) -> Floats:
    sums = {era: dict.fromkeys(SCOPES, 0.0) for era in ERAS}
    for pool, name, weight in memberships(plan, device, workload.phase):
        sums[pool.era][pool.scope] += weight * coefficients.factors.get(name, 0)
    by_era = np.array([list(by_scope.values()) for by_scope in sums.values()]) @ _SCOPES_BY_TERMS
    slowdowns: Floats = np.exp(log_prior(plan, device)[:, None] + by_era.T @ eras_of(workload.year))
    return slowdowns

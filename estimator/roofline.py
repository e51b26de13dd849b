"""The ceiling: the sum over operators of max(FLOPs / peak, bytes / bandwidth)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimator.device import Device
from estimator.plan import USUAL_MICRO_BATCH, Plan, best_peak
from estimator.workload import Floats, Workload, count

# Tokens share experts more than chance says, and sequences that are fed the same tokens share them all.
LEAST_ROUTING_EXPONENTS = {"prefill": 0.5, "decode": 0.0}


@dataclass(frozen=True)
class Roofline:
    """Times are for the whole phase."""

    counts: Floats  # counts × workloads
    compute_s: Floats  # operators × workloads, as are the next two
    memory_s: Floats
    operator_s: Floats
    busy_stages: Floats

    @property
    def seconds(self) -> Floats:
        seconds: Floats = self.operator_s.sum(axis=0)
        return seconds

    @property
    def memory_bound(self) -> NDArray[np.bool_]:
        """Says whether most of the time goes to operators that are bound by memory."""
        waiting: Floats = (self.operator_s * (self.memory_s >= self.compute_s)).sum(axis=0)
        return 2 * waiting >= self.seconds


def roofline(plan: Plan, workload: Workload) -> Roofline:
    counts, busy = ceiling_counts(plan, workload), busy_stages(plan, workload)
    compute_s, memory_s, operator_s = operator_seconds(plan, counts)
    return Roofline(counts, compute_s / busy, memory_s / busy, operator_s / busy, busy)


def ceiling_counts(plan: Plan, workload: Workload) -> Floats:
    """Counts × workloads: the least work that any runtime does."""
    deployment = plan.deployment
    # An unknown micro-batch may be the whole prompt, which reads the weights once.
    micro_batch = plan.stated_micro_batch or np.inf
    is_padded, routing = deployment.graph_tokens is not None, LEAST_ROUTING_EXPONENTS[workload.phase]
    counts = count(deployment.model, workload, micro_batch, is_padded, routing)
    if workload.phase == "prefill" and workload.kv_cache:
        needed = 1 - deployment.model.skippable_share
        counts = counts._replace(rows=needed * counts.rows, pairs=needed * counts.pairs)
    return np.array(counts)


def operator_seconds(plan: Plan, counts: Floats) -> tuple[Floats, Floats, Floats]:
    """Operators × workloads: the time to compute, the time to move the bytes, and the least time."""
    device = plan.device.fastest
    peaks = _operator_peaks(plan, device)
    device_share = (1 - plan.host_share) / plan.tensor_ways
    moved_bytes = plan.stored_bytes + plan.activation_bytes

    def times(share: Floats, peaks: Floats, bandwidth_gb_s: float) -> tuple[Floats, Floats]:
        compute_s = (plan.flops * (share / peaks)[:, None]) @ counts
        return compute_s, (moved_bytes * (share / (bandwidth_gb_s * 1e9))[:, None]) @ counts

    compute_s, memory_s = times(device_share, peaks, plan.bandwidth_gb_s)
    operator_s = np.maximum(compute_s, memory_s)
    if plan.host:
        host = plan.host.fastest
        # A runtime may send the host's weights to the accelerator and compute there.
        host_peaks = np.maximum(_operator_peaks(plan, host), peaks)
        host_compute_s, host_memory_s = times(plan.host_share, host_peaks, host.bandwidth_gb_s)
        operator_s += np.maximum(host_compute_s, host_memory_s)
        compute_s += host_compute_s
        memory_s += host_memory_s
    return compute_s, memory_s, operator_s


def busy_stages(plan: Plan, workload: Workload) -> Floats:
    """Devices of a layer split that can work at once: one for each micro-batch of a prompt, one in decode."""
    if workload.phase == "decode":
        return np.ones_like(workload.tokens)
    micro_batches = np.ceil(workload.total_tokens / (plan.stated_micro_batch or USUAL_MICRO_BATCH))
    return np.minimum(micro_batches, plan.pipeline_stages)


def _operator_peaks(plan: Plan, device: Device) -> Floats:
    """FLOP/s. Only the weights are quantised, so the other operators run in floating point."""
    linear, floating = plan.linear_peak(device)[1], best_peak(device, "fp16")[1]
    return np.where(plan.is_linear, linear, floating) * 1e12

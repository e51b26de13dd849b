"""A phase's time as a sum of physical terms, each at the device's nominal figures."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from estimator.device import Device
from estimator.plan import Plan, best_peak
from estimator.workload import Counts, Floats, Workload, count

# Rows that a matrix kernel computes in vain for each batch, because it works in whole tiles.
IDLE_TILE_ROWS = {"cpu": 2, "gpu": 16, "npu": 24}
VECTOR_KERNEL_ROWS = 8  # up to about here, runtimes use matrix-vector kernels, which have no tiles
SCORE_BYTES = 16  # a 4-byte score is written, read, written and read again without flash attention
PIPELINE_SCALING = 0.5
TENSOR_SCALING = 0.5
MOST_CPU_LEAD = 8  # over the FP32 rate; few builds use the tile units that go beyond it
LAUNCH_S = 50e-6  # this and the next are nominal: the fit scales them
ROUTING_S = 2e-6


T = TypeVar("T")


class Terms(NamedTuple, Generic[T]):
    """Seconds."""

    weights: T  # weights read / bandwidth
    unpacking: T  # two FLOPs for each weight read / FP32 rate
    matmul: T  # FLOPs of a batch's further rows / peak
    expert_matmul: T
    activations: T  # bytes / bandwidth
    cache: T  # KV cache read / bandwidth
    attention: T  # FLOPs / FP16 peak, or in decode the FP32 rate
    scores: T  # bytes / bandwidth
    launches: T  # layers × passes
    routing: T  # tokens × layers with experts


def device_terms(plan: Plan, workload: Workload) -> Floats:
    return nominal_terms(plan, workload, plan.deployment.device, 1 - plan.host_share) / _speed_up(
        plan, workload
    )


def _speed_up(plan: Plan, workload: Workload) -> Floats | float:
    """From several devices. A pipeline takes stages - 1 steps to fill."""
    if workload.phase == "decode" or plan.pipeline_stages == 1:
        return float(plan.tensor_ways**TENSOR_SCALING)
    batches = np.ceil(workload.total_tokens / plan.likely_micro_batch)
    ideal = batches * plan.pipeline_stages / (batches + plan.pipeline_stages - 1)
    speed_up: Floats = ideal**PIPELINE_SCALING
    return speed_up


def nominal_terms(plan: Plan, workload: Workload, device: Device, share: Floats) -> Floats:
    """Terms × workloads, for the `share` of each operator that this device runs."""
    deployment, model = plan.deployment, plan.deployment.model
    counts = count(model, workload, plan.likely_micro_batch, deployment.graph_tokens is not None)
    stacked = np.array(counts)
    linear, attention = share * plan.is_linear, share * plan.is_attention
    bandwidth = device.bandwidth_gb_s * device.reachable_share * 1e9
    float_peak = best_peak(device, "fp16")[1] * 1e12
    vector_peak = (device.fp32_tflops or 0) * 1e12 or float_peak
    matrix_peak = matrix_tflops(plan, device) * 1e12

    weights_read = Counts(*((linear @ plan.weights)[:, None] * stacked))
    idle_rows = IDLE_TILE_ROWS["gpu" if device.kind == "soc" else device.kind]
    if deployment.graph_tokens and workload.phase == "prefill":
        idle_rows = 0

    def batched_s(weights: Floats, rows: Floats) -> Floats:
        further_rows = np.maximum(rows - 1, 0)
        idle = idle_rows * further_rows**2 / (further_rows**2 + VECTOR_KERNEL_ROWS**2)
        seconds: Floats = 2 * weights * (further_rows + idle) / matrix_peak
        return seconds

    expert_rows = counts.rows * model.active_experts / max(model.experts, 1) / counts.expert_passes
    layer_share = attention.sum()
    scored_pairs = counts.pairs * model.heads * layer_share * (deployment.flash_attention is False)
    return np.array(
        Terms(
            weights=linear @ plan.stored_bytes @ stacked / bandwidth,
            unpacking=2 * sum(weights_read) / vector_peak,
            matmul=batched_s(weights_read.passes, counts.rows / counts.passes)
            + batched_s(weights_read.head_passes, counts.head_rows / counts.head_passes),
            expert_matmul=batched_s(weights_read.expert_passes, expert_rows),
            activations=share @ plan.activation_bytes @ stacked / bandwidth,
            cache=attention @ plan.stored_bytes @ stacked / bandwidth,
            attention=attention
            @ plan.flops
            @ stacked
            / (float_peak if workload.phase == "prefill" else vector_peak),
            scores=scored_pairs * SCORE_BYTES / bandwidth,
            launches=counts.passes * model.layers * layer_share * LAUNCH_S,
            routing=counts.rows * model.expert_layers * layer_share * ROUTING_S,
        )
    )


def matrix_tflops(plan: Plan, device: Device) -> float:
    peak = plan.linear_peak(device)[1]
    return min(peak, MOST_CPU_LEAD * (device.fp32_tflops or peak)) if device.kind == "cpu" else peak

"""A phase's time as a sum of physical terms, each at the nominal figures of the processor that does the work."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from estimator.device import Device, engine_of
from estimator.plan import Plan, best_peak, host_shares
from estimator.workload import Counts, Floats, Phase, Workload, count

# Rows that a matrix kernel computes in vain for each batch, because it works in whole tiles.
IDLE_TILE_ROWS = {"cpu": 2, "gpu": 32, "npu": 24}
NARROW_TILE_ROWS = {"cuda": 10, "rocm": 10}  # their tiles grow in steps of 8 rows
VECTOR_KERNEL_ROWS = 8  # up to about here, runtimes use matrix-vector kernels, which have no tiles
SCORE_BYTES = 16  # a 4-byte score is written, read, written and read again without flash attention
PIPELINE_SCALING = 0.5
TENSOR_SCALING = 0.5
MOST_CPU_LEAD = 8  # over the FP32 rate; few builds use the tile units that go beyond it
LEAST_STREAMED_ROWS = 32  # from this batch size, llama.cpp sends the host's weights to the GPU
LAUNCH_S = 50e-6  # this and the next are nominal: the fit scales them
ROUTING_S = 2e-6
PCIE_4_GB_S = 22  # x16, in practice; PCIe 3.0 gives half
PCIE_3_ARCHITECTURES = (
    *("Maxwell", "Pascal", "Volta", "Turing", "GCN", "Zen+", "Haswell", "Broadwell", "Skylake", "Kaby Lake"),
    *("Coffee Lake", "Comet Lake", "Cascade Lake"),
)
ROUTING_EXPONENTS = {"prefill": 0.7, "decode": 0.8}  # n tokens touch as many experts as n ** this random ones
CORE_GB_S = 50  # the most that one core reads
USUAL_BANDWIDTH_SHARE = 0.8  # of the rated figure, which is what a `reachable_share` is to be compared with
# On these, and on Arm chips with several kinds of core, the first threads get the performance cores.
HYBRID_ARCHITECTURES = ("Apple", "Alder", "Raptor", "Meteor", "Lunar", "Arrow", "Panther")
HYBRID_USEFUL_CORES = 0.7  # the share of such a chip's cores that gives its full speed
THREAD_SCALING = 0.8  # a few threads get the highest clocks
SCAN_PEAK_SHARE = 0.15  # a scan takes a prompt's tokens one after another


T = TypeVar("T")


class Terms(NamedTuple, Generic[T]):
    """One figure for each term: its seconds, its share of the time, or its slowdown."""

    weights: T  # weights read / bandwidth
    unpacking: T  # two FLOPs for each weight read / FP32 rate
    matmul: T  # FLOPs of a batch's further rows / peak
    expert_matmul: T
    activations: T  # bytes / bandwidth
    cache: T  # KV cache read / bandwidth
    attention: T  # FLOPs / FP16 peak, or in decode the FP32 rate
    scores: T  # bytes / bandwidth
    states: T  # bytes of recurrent state / bandwidth, and its FLOPs / FP32 rate
    launches: T  # layers × passes
    routing: T  # tokens × layers with experts
    transfers: T  # the host's weights sent to the GPU / PCIe


class Work(NamedTuple):
    device: Device
    backend: str
    terms_s: Floats  # terms × workloads


def nominal_work(plan: Plan, workload: Workload) -> list[Work]:
    """That of the device, and then that of the host if it helps."""
    model, is_padded = plan.deployment.model, plan.deployment.graph_tokens is not None
    counts = count(model, workload, plan.likely_micro_batch, is_padded, ROUTING_EXPONENTS[workload.phase])
    if workload.phase == "prefill" and plan.runtime.skips_shared_layers:
        needed = 1 - model.skippable_share
        counts = counts._replace(rows=needed * counts.rows, pairs=needed * counts.pairs)
    device = plan.device.likely
    on_host = host_shares(plan.deployment)["layers"]
    terms_s = _terms(plan, workload, counts, device, 1 - plan.host_share, 1 - on_host) / _speed_up(
        plan, workload
    )
    if not plan.host:
        return [Work(device, plan.backend, terms_s)]

    is_streamed = counts.rows / counts.passes >= LEAST_STREAMED_ROWS
    streamed_s = _terms(plan, workload, counts, device, plan.host_share, on_host)
    if not device.shares_memory:
        sent_bytes = plan.host_share @ plan.stored_bytes @ np.array(counts)
        streamed_s[Terms._fields.index("transfers")] = sent_bytes / (
            _link_gb_s(device, plan.host.likely) * 1e9
        )
    # The CPU is woken for every layer of which it holds a part.
    host_s = _terms(plan, workload, counts, plan.host.likely, plan.host_share, plan.host_share.max())
    return [
        Work(device, plan.backend, terms_s + streamed_s * is_streamed),
        Work(plan.host.likely, "cpu", host_s * ~is_streamed),
    ]


def _link_gb_s(device: Device, host: Device) -> float:
    is_old = any((end.architecture or "").startswith(PCIE_3_ARCHITECTURES) for end in (device, host))
    return PCIE_4_GB_S / 2 if is_old else PCIE_4_GB_S


def busy_share(plan: Plan, device: Device, phase: Phase) -> float:
    """Gives the busy share of a CPU's cores."""
    threads = (phase == "prefill" and plan.deployment.prefill_threads) or plan.deployment.threads
    if not (threads and device.cpu_cores):
        return 1
    architecture = device.architecture or ""
    is_hybrid = "/" in architecture or (
        architecture.startswith(HYBRID_ARCHITECTURES) and not architecture.endswith("-N")
    )
    return min(threads / device.cpu_cores / (HYBRID_USEFUL_CORES if is_hybrid else 1), 1)


def port_gb_s(device: Device) -> float:
    """The rated bandwidth, or that of a bus which would deliver as much as the device's narrow port."""
    return device.bandwidth_gb_s * min(device.reachable_share / USUAL_BANDWIDTH_SHARE, 1)


def _speed_up(plan: Plan, workload: Workload) -> Floats | float:
    """Gives the speed-up from several devices. A pipeline takes stages - 1 steps to fill."""
    if workload.phase == "decode" or plan.pipeline_stages == 1:
        return float(plan.tensor_ways**TENSOR_SCALING)
    batches = np.ceil(workload.total_tokens / plan.likely_micro_batch)
    ideal = batches * plan.pipeline_stages / (batches + plan.pipeline_stages - 1)
    speed_up: Floats = ideal**PIPELINE_SCALING
    return speed_up


def _terms(
    plan: Plan, workload: Workload, counts: Counts, device: Device, share: Floats, layer_share: float
) -> Floats:
    """Terms × workloads, for the `share` of each operator that this device runs."""
    deployment, model = plan.deployment, plan.deployment.model
    stacked = np.array(counts)
    linear, attention = share * plan.is_linear, share * plan.is_attention
    recurrent = share * [operator.part == "state" for operator in plan.operators]
    busy = busy_share(plan, device, workload.phase)
    cores_gb_s = busy * (device.cpu_cores or np.inf) * CORE_GB_S
    busy **= THREAD_SCALING
    bandwidth = min(port_gb_s(device), cores_gb_s) * 1e9
    float_peak = float_tflops(device) * 1e12 * busy
    vector_peak = (device.fp32_tflops or 0) * 1e12 * busy or float_peak
    matrix_peak = matrix_tflops(plan, device) * 1e12 * busy

    weights_read = Counts(*((linear @ plan.weights)[:, None] * stacked))
    is_static_graph = deployment.graph_tokens and workload.phase == "prefill"
    idle_rows = 0 if is_static_graph else IDLE_TILE_ROWS[engine_of(device)]
    if idle_rows and device.kind != "cpu":
        idle_rows = NARROW_TILE_ROWS.get(plan.backend, idle_rows)

    def batched_s(weights: Floats, rows: Floats) -> Floats:
        further_rows = np.maximum(rows - 1, 0)
        idle = idle_rows * further_rows**2 / (further_rows**2 + VECTOR_KERNEL_ROWS**2)
        seconds: Floats = 2 * weights * (further_rows + idle) / matrix_peak
        return seconds

    expert_rows = counts.rows * model.active_experts / max(model.experts, 1) / counts.expert_passes
    scored_pairs = counts.pairs * model.heads * attention.sum() * (deployment.flash_attention is False)
    attention_peak = float_peak if workload.phase == "prefill" else vector_peak
    return np.array(
        Terms(
            weights=linear @ plan.stored_bytes @ stacked / bandwidth,
            unpacking=2 * sum(weights_read) / vector_peak,
            matmul=batched_s(weights_read.passes, counts.rows / counts.passes)
            + batched_s(weights_read.head_passes, counts.head_rows / counts.head_passes),
            expert_matmul=batched_s(weights_read.expert_passes, expert_rows),
            activations=(share - recurrent) @ plan.activation_bytes @ stacked / bandwidth,
            cache=attention @ plan.stored_bytes @ stacked / bandwidth,
            attention=attention @ plan.flops @ stacked / attention_peak,
            scores=scored_pairs * SCORE_BYTES / bandwidth,
            states=recurrent
            @ (plan.activation_bytes / bandwidth + plan.flops / (SCAN_PEAK_SHARE * vector_peak))
            @ stacked,
            launches=counts.passes * model.layers * layer_share * LAUNCH_S,
            routing=counts.rows * model.expert_layers * layer_share * ROUTING_S,
            transfers=np.zeros_like(counts.rows),
        )
    )


def float_tflops(device: Device) -> float:
    """The 16-bit rate of an x86 CPU is that of its BF16 instructions, which few kernels use."""
    is_x86 = device.kind == "cpu" and device.vendor in ("AMD", "Intel")
    return (is_x86 and device.fp32_tflops) or best_peak(device, "fp16")[1]


def matrix_tflops(plan: Plan, device: Device) -> float:
    precision, peak = plan.linear_peak(device)
    if precision == "fp16":
        peak = float_tflops(device)
    return min(peak, MOST_CPU_LEAD * (device.fp32_tflops or peak)) if device.kind == "cpu" else peak

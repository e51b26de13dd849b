"""A deployment with every open choice settled, and its operators as matrices over a workload's counts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from estimator.deployment import Deployment
from estimator.device import Device, Precision, engine_of
from estimator.hardware import HardwareFigures, device_figures, host_figures
from estimator.layers import Attention
from estimator.operators import ModelPart, OperatorCost, operator_costs
from estimator.quant import CACHE_BITS, Widths, weight_widths
from estimator.runtime import Runtime, find_runtime, usual_runtime
from estimator.vocabulary.backends import spell_backend
from estimator.workload import Counts, Floats

USUAL_MICRO_BATCH = 512
# Published long prompts on mixtures nearly all raise it, as each expert sees few of a batch's tokens.
USUAL_MIXTURE_MICRO_BATCH = 2048


USABLE_PRECISIONS: dict[str, tuple[Precision, ...]] = {
    "fp32": ("fp32", "fp16"),  # matrix units take FP32 weights at reduced precision
    "fp16": ("fp16", "fp32"),
    "bf16": ("fp16", "fp32"),
    "int8": ("int8", "fp16", "fp32"),
    "fp8": ("fp8", "fp16", "fp32"),
    "fp4": ("fp4", "fp8", "int8", "fp16", "fp32"),
}

# The counts that each part's FLOPs, activations and stored bytes are multiplied by.
SCALES_WITH: dict[ModelPart, tuple[str, str, str]] = {
    "layers": ("rows", "rows", "passes"),
    "mlp": ("rows", "rows", "passes"),
    "experts": ("rows", "rows", "expert_passes"),
    "attention": ("pairs", "rows", "keys"),
    "state": ("rows", "states", "states"),
    "head": ("head_rows", "head_rows", "head_passes"),
}


@dataclass(frozen=True, eq=False)
class Plan:
    deployment: Deployment
    backend: str
    runtime: Runtime
    device: HardwareFigures
    host: HardwareFigures | None  # the CPU, if it does part of the work
    widths: Widths
    cache_bytes: float  # one token in one layer
    operators: list[OperatorCost]
    # Each is operators × counts.
    flops: Floats
    activation_bytes: Floats
    stored_bytes: Floats
    weights: Floats
    # Each has one entry an operator.
    is_linear: Floats
    is_attention: Floats
    host_share: Floats

    @property
    def bandwidth_gb_s(self) -> float:
        """It is that of the cache, where that is known and holds all the weights."""
        device = self.device.fastest
        if (
            device.cache_mb
            and device.cache_bandwidth_gb_s
            and self.widths.stored_bytes(self.deployment.model) <= device.cache_mb * 2**20
        ):
            return max(device.cache_bandwidth_gb_s, device.bandwidth_gb_s)
        return device.bandwidth_gb_s

    @property
    def tensor_ways(self) -> int:
        return self.deployment.devices_sharing if self.deployment.split == "tensor" else 1

    @property
    def pipeline_stages(self) -> int:
        return self.deployment.devices_sharing if self.deployment.split == "layer" else 1

    @property
    def stated_micro_batch(self) -> int | None:
        return self.deployment.graph_tokens or self.deployment.micro_batch

    @property
    def likely_micro_batch(self) -> int:
        one_mixture = self.deployment.model.experts and self.pipeline_stages == 1 and not self.host
        usual = USUAL_MIXTURE_MICRO_BATCH if one_mixture else USUAL_MICRO_BATCH
        return self.stated_micro_batch or max(usual, self.runtime.micro_batch or 0)

    def linear_peak(self, device: Device) -> tuple[str, float]:
        """The best precision and TFLOP/s that the weights' format can use."""
        return best_peak(device, self.deployment.quant.precision)


def best_peak(device: Device, precision: str) -> tuple[str, float]:
    peaks = [(name, peak) for name in USABLE_PRECISIONS[precision] if (peak := device.peak_tflops(name))]
    # A device with only an integer figure, such as a phone's NPU, runs nothing faster than that.
    return max(peaks, key=lambda peak: peak[1]) if peaks else best_peak(device, "int8")


@lru_cache(maxsize=256)
def plan_for(deployment: Deployment) -> Plan:
    model, quant, device = deployment.model, deployment.quant, deployment.device
    backend = spell_backend(deployment.backend) if deployment.backend else None
    runtime = find_runtime(deployment.runtime) if deployment.runtime else usual_runtime(quant, backend)
    # Some runtimes are told only cpu, gpu or npu.
    if backend is None or backend == engine_of(device):
        backend = runtime.usual_backend(device)
    if quant.family == "mxfp4" and model.experts and runtime.is_server:
        # They load the checkpoint itself, in which all but the experts has 16 bits. A GGUF has 8.5.
        quant = quant.model_copy(update={"layer_bits": 16, "head_bits": 16, "embedding_bits": 16})
    widths = weight_widths(model, quant, deployment.real_weight_bytes)
    cache_bytes = cache_bytes_per_token(deployment, model.attention[0])
    operators = operator_costs(model, widths, 4 if quant.precision == "fp32" else 2, cache_bytes)

    flops, activation_bytes, stored_bytes, weights = np.zeros((4, len(operators), len(Counts._fields)))
    for row, operator in enumerate(operators):
        computed, moved, read = map(Counts._fields.index, SCALES_WITH[operator.part])
        flops[row, computed] = operator.flops
        activation_bytes[row, moved] = operator.activation_bytes
        stored_bytes[row, read] = operator.stored_bytes
        weights[row, read] = operator.weights
    on_host = host_shares(deployment)
    return Plan(
        deployment,
        backend,
        runtime,
        device_figures(deployment),
        host_figures(deployment),
        widths,
        cache_bytes,
        operators,
        flops,
        activation_bytes,
        stored_bytes,
        weights,
        is_linear=np.array([operator.kind == "linear" for operator in operators], dtype=float),
        is_attention=np.array([operator.kind == "attention" for operator in operators], dtype=float),
        host_share=np.array([on_host[operator.part] for operator in operators]),
    )


def cache_types(deployment: Deployment) -> tuple[str, str]:
    usual = "int8" if deployment.quant.family == "qnn" else "f16"
    return (deployment.key_cache_type or usual).lower(), (deployment.value_cache_type or usual).lower()


def cache_bytes_per_token(deployment: Deployment, kind: Attention) -> float:
    """Counts them in one layer."""
    widths = zip(cache_types(deployment), kind.cached_values, strict=True)
    return sum(values * CACHE_BITS[name] for name, values in widths) / 8


def host_shares(deployment: Deployment) -> dict[ModelPart, float]:
    """The share of each part that stays on the CPU beside an accelerator."""
    model = deployment.model
    if not deployment.uses_host:
        return dict.fromkeys(SCALES_WITH, 0.0)
    layers = min(deployment.cpu_layers / model.layers, 1)
    expert_layers = model.expert_layers_in(max(deployment.cpu_layers, deployment.cpu_expert_layers))
    return {
        "layers": layers,
        "mlp": min(max(deployment.cpu_layers, deployment.cpu_ffn_layers) / model.layers, 1),
        "attention": 1.0 if deployment.cache_on_host else layers,
        "state": 1.0 if deployment.cache_on_host else layers,
        "experts": expert_layers / model.expert_layers if model.experts else 0,
        "head": float(layers == 1),
    }

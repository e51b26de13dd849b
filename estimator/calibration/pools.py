"""Which runs share a factor. A term's slowdown is its prior times the factors of a run's pools."""

import math
from typing import NamedTuple

import numpy as np

from estimator.calibration.terms import Terms, busy_share, float_tflops, matrix_tflops
from estimator.device import Device, engine_of
from estimator.plan import Plan
from estimator.runtime import LLAMA_CPP
from estimator.workload import Floats, Phase, Workload

# Time over nominal time before any data, in the order of Terms: rough values from how the kernels work.
# A GPU's activations mostly stay in its cache.
PRIOR_SLOWDOWNS = {
    "gpu": Terms(1.08, 3.0, 2.0, 2.0, 0.4, 1.2, 3.0, 1.2, 5.0, 1.6, 0.5, 1.0),
    "cpu": Terms(1.3, 1.3, 1.8, 2.0, 2.0, 1.4, 4.0, 0.5, 2.0, 0.8, 1.0, 1.0),
    "npu": Terms(1.4, 2.0, 5.0, 6.0, 1.5, 2.0, 10.0, 1.2, 15.0, 3.0, 1.0, 1.0),
}
# Kernels get less of a peak, the further the matrix units put it above the FP32 rate.
PRIOR_LEAD_EXPONENT = {"gpu": 0.4, "cpu": 0.4, "npu": 0.0}

PRIOR_PHONE_CPU_SLOWDOWN = 1.35  # its peak counts the little cores, and holds only while it is cool
# Quantised kernels are written for AVX2, NEON and RVV 1.0, which these lack.
OLD_VECTOR_ARCHITECTURES = (
    *("Core", "Nehalem", "Westmere", "Sandy Bridge", "Ivy Bridge", "Silvermont", "Goldmont", "Goldmont Plus"),
    *("Tremont", "K10", "Piledriver", "Steamroller", "LuJiaZui", "RISC-V P550", "RISC-V C920"),
)
PRIOR_OLD_VECTOR_SLOWDOWN = 2
MOST_PC_CORES = 24
LITTLE_CORES = ("A53", "A55", "A510", "A520")  # they end the name of a chip's architecture

# A factor of an era applies to builds of those years. An unknown year counts as today's.
ERAS = {
    "": (-math.inf, math.inf),
    "to 2023": (-math.inf, 2023),
    "to 2024": (-math.inf, 2024),
    "to 2025": (-math.inf, 2025),
    "from 2026": (2026, math.inf),
}
USUAL_YEAR = 2026
LENGTH = "length"  # the one size that differs between the workloads of a plan
USUAL_TOKENS, LONGEST_TOKENS = 512, 16_384  # few published runs are longer
INSTRUCTION_SETS = {"AMD": "x86", "Intel": "x86", None: "x86", "IBM": "power", "SpacemiT": "risc-v"}

SCOPES = {name: (name,) for name in Terms._fields} | {
    "all": Terms._fields,
    "matmuls": ("matmul", "expert_matmul"),
    "context": ("attention", "scores"),
}


class Pool(NamedTuple):
    scope: str  # the terms that it scales
    by: str  # the facets that runs must share
    deviation: float  # of the factor's logarithm before any data: a small one takes more data to move
    power_of: str = ""  # if given, the coefficient is an exponent of this size
    era: str = ""

    @property
    def is_of_one_runtime(self) -> bool:
        """The other pools are llama.cpp's, from which every runtime starts."""
        return self.by.startswith(("runtime", "wrapper"))

    @property
    def varies_with(self) -> str:
        """Gives its key among the rows of `variations`."""
        return LENGTH if self.power_of == LENGTH else self.era


# A pool stays only if it helps on devices that the fit has not seen. None is by device, which helps on no new source.
POOLS = (
    # Reading the weights, and unpacking them.
    Pool("weights", "backend", 0.08),
    Pool("weights", "class engine", 0.12),
    Pool("weights", "backend architecture", 0.04),
    Pool("weights", "small_backend architecture", 0.12),
    Pool("weights", "cpu vendor class", 0.12),
    Pool("weights", "cpu class", 0.2, "busy"),
    Pool("weights", "cpu class", 0.15, "core"),
    Pool("weights", "cpu class", 0.1, "parameters"),
    Pool("unpacking", "engine", 1.0),
    Pool("unpacking", "class engine", 0.4),
    Pool("unpacking", "family", 0.3),
    Pool("unpacking", "backend family", 0.35),
    Pool("unpacking", "backend quant", 0.25),
    Pool("unpacking", "architecture", 0.45),
    Pool("unpacking", "backend design", 0.25),
    # The fixed cost of a layer: kernel launches on a GPU, and barriers between a CPU's threads.
    Pool("launches", "engine", 0.8),
    Pool("launches", "engine", 0.1, "parameters"),
    Pool("launches", "backend", 0.3),
    Pool("launches", "phase backend", 0.45),
    Pool("launches", "mixture", 0.6),
    Pool("launches", "phase backend mixture", 0.6),
    Pool("launches", "backend architecture", 0.25),
    Pool("launches", "backend design", 0.3),
    Pool("launches", "shape", 0.3),
    Pool("launches", "cpu vendor class", 0.3),
    Pool("launches", "cpu", 0.5, "threads"),
    Pool("launches", "cpu", 0.4, "core"),
    Pool("all", "phase cpu little_cores", 0.3),  # every thread waits for the slowest
    # Matrix kernels.
    Pool("matmuls", "engine", 0.4),
    Pool("matmuls", "class engine", 0.17),
    Pool("matmuls", "backend", 0.3),
    Pool("matmuls", "backend vendor", 0.35),
    Pool("matmuls", "backend vendor class", 0.25),  # or a maker's integrated GPUs set the speed of its cards
    Pool("matmuls", "backend architecture quantised", 0.15),
    Pool("matmuls", "backend design", 0.15),
    Pool("matmuls", "backend family", 0.14),
    Pool("matmuls", "backend quant", 0.17),
    Pool("matmuls", "backend shape", 0.15),
    Pool("matmuls", "instructions", 0.5),
    Pool("matmuls", "backend quantised", 0.15, "lead"),
    Pool("matmuls", "backend", 0.2, "width"),
    Pool("matmuls", "backend", 0.1, "fp32"),
    Pool("matmuls", "cpu", 0.2, "busy"),
    Pool("expert_matmul", "backend", 0.3),
    Pool("routing", "backend", 0.8),
    Pool("all", "phase small_backend mixture", 0.6),  # a phone's back end may leave the experts to the CPU
    # Attention, and the rest.
    *(Pool(term, "phase", 0.7) for term in SCOPES["context"]),
    Pool("attention", "phase", 0.4, "float_lead"),
    Pool("context", "phase backend flash", 0.6),
    Pool("context", "phase backend", 0.15, LENGTH),
    Pool("context", "phase backend", 0.2, "fp32"),
    Pool("context", "phase engine quantised_cache", 0.6),
    Pool("context", "phase backend quantised_cache", 0.6),
    Pool("context", "phase latent", 0.9),
    Pool("states", "phase mixer", 0.5),
    Pool("activations", "engine", 0.8),
    Pool("transfers", "engine", 0.3),
    # Old builds. These keep their runs from moving what is expected today.
    *(Pool("launches", "backend", 0.3, era=era) for era in ("to 2023", "to 2024", "from 2026")),
    *(Pool("unpacking", "backend", 0.3, era=era) for era in ("to 2024", "from 2026")),
    Pool("matmuls", "backend quantised", 0.19, era="to 2024"),
    Pool("context", "backend", 0.4, era="to 2024"),
    Pool("matmuls", "instructions quant", 0.25, era="to 2025"),  # by 2026, most formats have repacked kernels
    Pool("matmuls", "instructions integer_units", 0.3, era="to 2025"),  # and VNNI and AMX are used
    Pool("matmuls", "small_backend", 0.5, era="from 2026"),
    Pool("matmuls", "backend quantised", 0.15, "lead", "from 2026"),
    Pool("context", "phase backend", 0.5, era="from 2026"),
    # A wrapper may have kernels of its own, and no CUDA graphs.
    Pool("weights", "wrapper backend", 0.2),
    Pool("unpacking", "wrapper backend", 0.3),
    Pool("launches", "wrapper backend", 1.0),
    Pool("launches", "wrapper backend architecture", 0.35),
    Pool("matmuls", "wrapper backend", 0.4),
    Pool("matmuls", "wrapper backend", 0.3, "lead"),
    Pool("matmuls", "wrapper backend", 0.2, "width"),
    Pool("context", "wrapper phase backend", 0.8),
    Pool("context", "wrapper backend architecture", 0.3),
    Pool("all", "wrapper phase backend", 0.2, "fp32"),
    Pool("all", "wrapper phase backend", 0.3, "threads"),
    # Other runtimes.
    Pool("weights", "runtime backend", 0.2),
    Pool("unpacking", "runtime backend", 0.5),
    Pool("unpacking", "runtime backend family", 0.7),
    Pool("launches", "runtime backend", 1.0),
    Pool("matmuls", "runtime backend", 0.6),
    Pool("matmuls", "runtime backend quant", 0.3),
    Pool("matmuls", "runtime backend", 0.25, "npu_peak"),
    Pool("activations", "runtime backend", 1.0),
    Pool("context", "runtime backend phase", 0.8),
    Pool("states", "runtime backend phase", 1.3),
    Pool("all", "runtime backend phase model_family", 0.14),
    Pool("all", "runtime backend phase vendor", 0.2),
    Pool("all", "runtime backend phase architecture", 0.1),
)


def memberships(plan: Plan, device: Device, backend: str, phase: Phase) -> list[tuple[Pool, str, float]]:
    """Lists each pool that the work is in, its factor's name, and what that is multiplied by."""
    facets, sizes = _facets(plan, device, backend, phase), _log_sizes(plan, device, phase)
    values_by = {by: [facets[name] for name in names] for by, names in _FACET_NAMES.items()}
    groups = {by: ", ".join(values) for by, values in values_by.items() if all(values)}
    return [
        (pool, f"{label}: {groups[pool.by]}", sizes[pool.power_of])
        for pool, label in _LABELS
        if pool.by in groups
    ]


def log_prior(plan: Plan, device: Device) -> Floats:
    """One entry a term."""
    engine = engine_of(device)
    lead = _log_lead(matrix_tflops(plan, device), device) * SCOPE_MASKS["matmuls"]
    prior: Floats = np.log(PRIOR_SLOWDOWNS[engine]) + PRIOR_LEAD_EXPONENT[engine] * lead
    if device.architecture in OLD_VECTOR_ARCHITECTURES:
        prior += math.log(PRIOR_OLD_VECTOR_SLOWDOWN) * (SCOPE_MASKS["matmuls"] + SCOPE_MASKS["unpacking"])
    return prior + math.log(PRIOR_PHONE_CPU_SLOWDOWN) * (engine == "cpu" and "mobile" in device.traits)


VARIATIONS = (*ERAS, LENGTH)


def variations(workload: Workload) -> Floats:
    """Variations × workloads: 1 where the year lies in an era, and the logarithm of the length over the usual."""
    year = np.floor(np.where(np.isnan(workload.year), USUAL_YEAR, workload.year))
    length = np.log(np.minimum(workload.depth + workload.tokens, LONGEST_TOKENS) / USUAL_TOKENS)
    return np.vstack([(year >= _ERA_BOUNDS[:, :1]) & (year <= _ERA_BOUNDS[:, 1:]), np.maximum(length, -2)])


def _facets(plan: Plan, device: Device, backend: str, phase: Phase) -> dict[str, str]:
    """An empty value keeps a run out of the pools by that facet."""
    deployment, runtime = plan.deployment, plan.runtime
    attention = deployment.model.attention[0]
    return {
        "phase": phase,
        "runtime": "" if runtime.runs_ggml else runtime.family or runtime.name,
        "wrapper": runtime.name if runtime.family == LLAMA_CPP else "",
        "engine": "" if device.kind == "npu" else engine_of(device),  # one NPU says nothing of another
        "backend": backend,
        "small_backend": "" if _is_large_gpu(device) else backend,
        "cpu": "cpu" * (device.kind == "cpu"),
        "little_cores": "little cores" * (device.architecture or "").endswith(LITTLE_CORES),
        "class": device_class(device),
        "vendor": device.vendor or "",
        "instructions": INSTRUCTION_SETS.get(device.vendor, "arm") * (device.kind == "cpu"),
        "integer_units": f"INT8 at {2 ** round(_log_lead(device.int8_tops or 1, device) / math.log(2))} × FP32",
        "architecture": device.architecture or "",
        "design": " ".join(device.traits) or "desktop",
        "family": deployment.quant.family,
        "quant": deployment.quant.name,
        "quantised": "quantised" * (deployment.quant.family != "float"),
        "quantised_cache": "quantised cache" * (plan.cache_bytes < 2 * sum(attention.cached_values)),
        "mixture": "mixture" * bool(deployment.model.experts),
        "latent": "latent attention" * bool(attention.kv_rank),
        "mixer": next((kind.kind for kind in deployment.model.recurrent), ""),
        "model_family": deployment.model.family or "",
        # How well llama.cpp's kernels fit a family says nothing of another runtime's.
        "shape": (deployment.model.family or "") * runtime.runs_ggml,
        "flash": "no flash attention" if deployment.flash_attention is False else "flash attention",
    }


def _log_sizes(plan: Plan, device: Device, phase: Phase) -> dict[str, float]:
    """Gives each over its usual value, so that it is 0 where it does not apply."""
    peak, float_peak, busy = (
        matrix_tflops(plan, device),
        float_tflops(device),
        busy_share(plan, device, phase),
    )
    return {
        "": 1.0,
        "lead": _log_lead(peak, device),
        "float_lead": _log_lead(float_peak, device),
        "npu_peak": math.log(peak / 10) * (device.kind == "npu"),
        LENGTH: 1.0,
        "fp32": math.log((device.fp32_tflops or 1) / (20 if _is_large_gpu(device) else 1)),
        "threads": math.log(busy * (device.cpu_cores or 8) / 8),
        "core": math.log((device.fp32_tflops or 0.4) / (device.cpu_cores or 8) / 0.05),
        "busy": math.log(busy),
        "parameters": math.log(plan.deployment.model.active_parameters / 4e9),
        "width": math.log(plan.deployment.model.hidden / 4096),
    }


def _log_lead(peak_tflops: float, device: Device) -> float:
    return math.log(peak_tflops / (device.fp32_tflops or peak_tflops))


def device_class(device: Device) -> str:
    """Parts of one class have alike limits of power and memory."""
    if "mobile" in device.traits or "low-power" in device.traits:
        return "phone" if "mobile" in device.traits else "low-power"
    if device.kind == "cpu":
        has_many_cores = (device.cpu_cores or 0) > MOST_PC_CORES and device.vendor != "Apple"
        return "server" if has_many_cores or "Xeon" in device.name or "EPYC" in device.name else "pc"
    return "integrated" if device.shares_memory and device.vendor != "Apple" else "large"


def _is_large_gpu(device: Device) -> bool:
    """These stream at close to their rated bandwidth. CPUs and phones do not."""
    return engine_of(device) == "gpu" and "mobile" not in device.traits


def _label(pool: Pool) -> str:
    power = f" ^{pool.power_of}" if pool.power_of else ""
    return f"{pool.scope}{power} by {pool.by} {pool.era}".strip()


SCOPE_MASKS = {scope: np.isin(Terms._fields, terms).astype(float) for scope, terms in SCOPES.items()}
SCOPES_BY_TERMS = np.array(list(SCOPE_MASKS.values()))
_LABELS = [(pool, _label(pool)) for pool in POOLS]
_FACET_NAMES = {pool.by: pool.by.split() for pool in POOLS}
_ERA_BOUNDS = np.array(list(ERAS.values()))

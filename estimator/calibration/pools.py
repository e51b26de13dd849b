"""Which runs share a factor. A term's slowdown is its prior times the factors of a run's pools."""

import math
from typing import NamedTuple

import numpy as np

from estimator.backends import engine_of
from estimator.calibration.terms import Terms, Work, matrix_tflops
from estimator.device import Device
from estimator.plan import Plan
from estimator.runtime import LLAMA_CPP
from estimator.workload import Floats, Phase

# Time over nominal time before any data, in the order of Terms: rough values from how the kernels work.
PRIOR_SLOWDOWNS = {
    "gpu": Terms(1.08, 1.0, 1.6, 2.0, 1.2, 1.2, 3.0, 1.2, 0.8, 0.5, 1.0),
    "cpu": Terms(1.3, 0.4, 1.8, 2.0, 2.0, 1.4, 4.0, 0.5, 0.8, 1.0, 1.0),
    "npu": Terms(1.4, 2.0, 5.0, 6.0, 1.5, 2.0, 10.0, 1.2, 3.0, 1.0, 1.0),
}
# Kernels get less of a peak, the further the matrix units put it above the FP32 rate.
PRIOR_LEAD_EXPONENT = {"gpu": 0.4, "cpu": 0.75, "npu": 0.0}

# A factor of an era applies to builds of those years. An unknown year counts as 2025.
ERAS = {
    "": (-math.inf, math.inf),
    "to 2023": (-math.inf, 2023),
    "to 2024": (-math.inf, 2024),
    "from 2026": (2026, math.inf),
}
USUAL_YEAR = 2025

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


POOLS = (
    Pool("weights", "small_backend", 0.15),
    Pool("weights", "architecture", 0.02),
    Pool("weights", "backend design", 0.02),
    Pool("unpacking", "engine", 0.7),
    Pool("unpacking", "backend vendor", 0.4),
    Pool("unpacking", "family", 0.45),
    Pool("unpacking", "backend family", 0.3),
    Pool("unpacking", "architecture", 0.35),
    Pool("unpacking", "backend design", 0.25),
    Pool("launches", "engine", 0.7),
    Pool("launches", "backend", 0.4),
    Pool("launches", "phase backend", 0.35),
    Pool("launches", "mixture", 0.4),
    Pool("launches", "phase backend mixture", 0.5),
    Pool("launches", "backend architecture", 0.2),
    Pool("launches", "backend design", 0.3),
    Pool("launches", "backend shape", 0.2),
    Pool("matmuls", "engine", 0.4),
    Pool("matmuls", "backend", 0.3),
    Pool("matmuls", "backend vendor", 0.25),
    Pool("matmuls", "architecture", 0.08),
    Pool("matmuls", "backend architecture", 0.09),
    Pool("matmuls", "backend architecture quantised", 0.09),
    Pool("matmuls", "design", 0.14),
    Pool("matmuls", "backend design", 0.1),
    Pool("matmuls", "backend design quantised", 0.09),
    Pool("matmuls", "backend family", 0.1),
    Pool("matmuls", "backend quant", 0.15),
    Pool("matmuls", "backend", 0.12, "lead"),
    Pool("matmuls", "backend quantised", 0.15, "lead"),
    Pool("matmuls", "backend", 0.12, "peak"),
    Pool("matmuls", "engine", 0.08, "width"),
    Pool("expert_matmul", "backend", 0.3),
    Pool("expert_matmul", "backend family", 0.2),
    Pool("routing", "backend", 0.8),
    Pool("cache", "backend", 0.1),
    Pool("cache", "backend flash", 0.1),
    *(Pool(term, "phase", 0.5) for term in SCOPES["context"]),
    *(Pool(term, "phase backend", 0.4) for term in SCOPES["context"]),
    Pool("context", "phase backend flash", 0.5),
    Pool("context", "phase backend architecture flash", 0.2),
    Pool("transfers", "engine", 0.4),
    Pool("weights", "runtime backend", 0.2),
    Pool("unpacking", "runtime backend", 0.8),
    Pool("launches", "runtime backend", 0.8),
    Pool("matmuls", "runtime backend", 0.7),
    Pool("matmuls", "runtime backend architecture", 0.15),
    Pool("matmuls", "runtime backend quant", 0.1),
    Pool("expert_matmul", "runtime backend", 0.4),
    Pool("context", "runtime backend phase", 0.6),
    Pool("all", "runtime backend phase device", 0.08),
    Pool("matmuls", "wrapper backend", 0.25),
    Pool("unpacking", "wrapper backend", 0.25),
    Pool("all", "phase backend split", 0.08),
    Pool("all", "phase backend architecture", 0.04),
    Pool("all", "phase backend device", 0.04),
    *(
        pool
        for era in ("to 2023", "to 2024", "from 2026")
        for pool in (
            Pool("launches", "backend", 0.3, era=era),
            Pool("unpacking", "backend", 0.3, era=era),
            Pool("matmuls", "backend", 0.08, era=era),
            Pool("matmuls", "backend quantised", 0.15, era=era),
            Pool("matmuls", "backend quantised", 0.1, "lead", era),
            Pool("context", "backend", 0.3, era=era),
            Pool("routing", "backend", 0.5, era=era),
        )
    ),
)


def memberships(plan: Plan, work: Work, phase: Phase) -> list[tuple[Pool, str, float]]:
    """Each pool that the work is in, its factor's name, and what that is multiplied by."""
    facets, sizes = _facets(plan, work, phase), _log_sizes(plan, work.device)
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
    lead = PRIOR_LEAD_EXPONENT[engine] * _log_sizes(plan, device)["lead"]
    prior: Floats = np.log(PRIOR_SLOWDOWNS[engine]) + lead * SCOPE_MASKS["matmuls"]
    return prior


def eras_of(year: Floats) -> Floats:
    """Eras × workloads, 1 where the year lies in the era."""
    year = np.floor(np.where(np.isnan(year), USUAL_YEAR, year))
    return ((year >= _ERA_BOUNDS[:, :1]) & (year <= _ERA_BOUNDS[:, 1:])).astype(float)


def _facets(plan: Plan, work: Work, phase: Phase) -> dict[str, str]:
    """An empty value keeps a run out of the pools by that facet."""
    deployment, runtime, device, backend = plan.deployment, plan.runtime, work.device, work.backend
    return {
        "runtime": "" if runtime.runs_ggml else runtime.family or runtime.name,
        "wrapper": runtime.name if runtime.family == LLAMA_CPP else "",
        "phase": phase,
        "engine": engine_of(device),
        "backend": backend,
        "small_backend": "" if _is_large_gpu(device) else backend,
        "vendor": device.vendor or "",
        "architecture": device.architecture or "",
        "design": " ".join(device.traits) or "desktop",
        "device": device.id,
        "split": "several devices" if deployment.devices_sharing > 1 else "",
        "family": deployment.quant.family,
        "quant": deployment.quant.name,
        "quantised": "" if deployment.quant.family == "float" else "quantised",
        "mixture": "mixture" if deployment.model.experts else "",
        "shape": deployment.model.family or "",
        "flash": "no flash attention" if deployment.flash_attention is False else "flash attention",
    }


def _log_sizes(plan: Plan, device: Device) -> dict[str, float]:
    """Each over that of a mid-range GPU with a 7B model."""
    peak = matrix_tflops(plan, device)
    return {
        "": 1.0,
        "lead": math.log(peak / (device.fp32_tflops or peak)),
        "peak": math.log((device.fp32_tflops or peak) / 20) * _is_large_gpu(device),
        "width": math.log(plan.deployment.model.hidden / 4096),
    }


def _is_large_gpu(device: Device) -> bool:
    """These stream at close to their rated bandwidth. CPUs and phones do not."""
    return engine_of(device) == "gpu" and "mobile" not in device.traits


def _label(pool: Pool) -> str:
    power = f" ^{pool.power_of}" if pool.power_of else ""
    return f"{pool.scope}{power} by {pool.by} {pool.era}".strip()


SCOPE_MASKS = {scope: np.isin(Terms._fields, terms).astype(float) for scope, terms in SCOPES.items()}
_LABELS = [(pool, _label(pool)) for pool in POOLS]
_FACET_NAMES = {pool.by: pool.by.split() for pool in POOLS}
_ERA_BOUNDS = np.array(list(ERAS.values()))

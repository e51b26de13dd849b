"""How far healthy runs lie from the expected speed. Widths are of log speed, and add in quadrature."""

from typing import NamedTuple

import numpy as np

from estimator.calibration.coefficients import Calibration, group
from estimator.calibration.expected import ExpectedTime
from estimator.calibration.pools import device_class
from estimator.calibration.terms import busy_share
from estimator.device import engine_of
from estimator.hardware import DESKTOP_CPU
from estimator.plan import Plan
from estimator.workload import Floats, Workload

RANGE_SHARE = 0.8
# Half of the 80% range on a new device, before any data: by the kind of processor, for decode and prefill.
PRIOR_HALF_WIDTHS = {"gpu": (0.15, 0.3), "cpu": (0.25, 0.4), "npu": (0.3, 0.45)}
FROM_LOAD_TESTS = 0.3  # judged: one phase of one request, from a fit to whole servers
USUAL_PROMPT_TOKENS = 512
DEEP_CONTEXT_TOKENS = 16_384
SMALL_MODEL_PARAMETERS = 1e9

# A run is flagged this far under the expected speed: a margin, plus multiples of the two kinds of width.
# Judged widths weigh more, as no published run shows how long their tails are.
ALARM_MARGIN = 0.45
ALARM_FITTED = 0.75
ALARM_JUDGED = 1.3


class Uncertainty(NamedTuple):
    name: str  # its key among a calibration's half-widths
    half_width: float  # where it holds in full; the fit starts from this
    reason: str = ""  # follows "The range is wider because"
    is_fitted: bool = True  # False where too few published runs show it


NEW_ARCHITECTURE = Uncertainty("new architecture", 0.2, "no published run is on this architecture")
POWER = Uncertainty("power", 0.2, "its speed depends on power and heat")
NEW_MIXTURE = Uncertainty("new mixture", 0.5, "no mixture of experts has a published run on this back end")
HOST = Uncertainty("host", 0.3, "part of the model runs on the host")
LAYER_SPLIT = Uncertainty("layer split", 0.1, "it runs on several devices")
BATCH = Uncertainty("batch", 0.3, "kernels for a batch of sequences vary widely")
SHORT_PROMPT = Uncertainty("short prompt", 0.32, "kernels for short prompts vary widely")
SMALL_MODEL = Uncertainty("small model", 0.3, "the model is smaller than most published ones")
CONTEXT = Uncertainty("context", 0.5, "attention kernels vary widely at this depth")
LAUNCHES = Uncertainty(
    "launches", 0.3, "much of the time is per-layer overhead, which depends on the host's CPU"
)
EXPERTS = Uncertainty("experts", 0.3, "kernels for experts vary widely")
HYBRID = Uncertainty("hybrid", 0.25, "kernels for recurrent layers vary widely")
STATES = Uncertainty("states", 0.8, "the recurrent state is a large part of the work")
MIXTURE = Uncertainty("mixture", 0.2, "mixtures of experts vary more than dense models")
DEEP_CONTEXT = Uncertainty("deep context", 0.25, "few published runs are this deep")
INTEGRATED_GPU = Uncertainty(
    "integrated gpu", 0.2, "an integrated GPU shares its memory and power with the CPU"
)
FEW_THREADS = Uncertainty("few threads", 0.3, "the speed of a single core varies widely")
SERVER_CPU = Uncertainty("server cpu", 0.2, "a server may be shared, or have several memory nodes")
UNKNOWN_MEMORY = Uncertainty("unknown memory", 0.2, "the installed memory is not known")
OTHER_EXPORT = Uncertainty("other export", 0.4, "exports of this family vary with the tool that made them")
OTHER_CHIP = Uncertainty("other chip", 0.4, "exports are mostly tuned for Qualcomm's chips")
# Outside CUDA and Metal, kernels for the less usual work differ much from one GPU and build to the next.
OTHER_ATTENTION = Uncertainty("other attention", 0.3, "this back end's speed at depth varies widely")
OTHER_LAYERS = Uncertainty("other layers", 0.2, "this back end's kernels for newer architectures vary widely")
OTHER_TILES = Uncertainty("other tiles", 0.3, "this back end's kernels for small batches vary widely")
FROM_FAMILY = Uncertainty("from family", 0.25, "only the device's family is known", False)
COARSE_MODEL = Uncertainty("coarse model", 0.25, "only the model's size is known", False)
SPARSE_ATTENTION = Uncertainty("sparse attention", 1.0, "no published run has sparse attention", False)
UNPUBLISHED = Uncertainty("unpublished", 0.7, is_fitted=False)
FAMILY_ONLY = Uncertainty("family only", 0.15, is_fitted=False)
OLD_BUILD = Uncertainty("old build", 0.8, "the build is older than any published run", False)
UNKNOWN_ATTENTION = Uncertainty("unknown attention", 0.55, "flash attention may be on or off", False)
UNKNOWN_CPU = Uncertainty("unknown cpu", 0.4, "the CPU is not known, so it covers ordinary desktops", False)
CACHE_ON_HOST = Uncertainty("cache on host", 0.5, "no published run keeps its KV cache on the host", False)
TENSOR_SPLIT = Uncertainty("tensor split", 0.5, "the links between the devices are not known", False)
UNLIKE_DEVICES = Uncertainty("unlike devices", 0.25, "the split between the GPUs is not known", False)


def exposures(
    plan: Plan, workload: Workload, time: ExpectedTime, calibration: Calibration
) -> dict[Uncertainty, Floats | float]:
    """How far each doubt holds, from 0 to 1. The first is the scatter of the plan's own group."""
    deployment, device, shares = plan.deployment, plan.device.likely, time.term_shares
    is_prefill = workload.phase == "prefill"
    runtime = calibration.published_runtime(plan, workload.phase)
    own_group = group(workload.phase, runtime or plan.runtime, plan.backend)
    context = shares.cache + shares.attention + shares.scores
    is_desktop = (plan.host or plan.device).likely.id == DESKTOP_CPU.id
    is_power_bound = bool({"mobile", "low-power"} & set(device.traits))
    cpu_share = time.host_share if plan.host else 1.0
    halvings = np.log2(np.maximum(USUAL_PROMPT_TOKENS / workload.total_tokens, 1))
    short = np.minimum(halvings / 4, 1) * (is_prefill and not deployment.graph_tokens)
    deep = np.minimum(workload.depth / DEEP_CONTEXT_TOKENS, 1)
    is_other_backend = plan.backend in ("vulkan", "rocm", "sycl")
    holds: dict[Uncertainty, Floats | float] = {
        Uncertainty(own_group, PRIOR_HALF_WIDTHS[engine_of(device)][is_prefill]): 1.0,
        POWER: is_power_bound,
        HOST: time.host_share + shares.transfers,
        LAYER_SPLIT: plan.pipeline_stages > 1,
        BATCH: np.where(workload.sequences > 1, float(not is_prefill), 0.0),
        SHORT_PROMPT: short,
        SMALL_MODEL: deployment.model.parameters < SMALL_MODEL_PARAMETERS,
        CONTEXT: context,
        LAUNCHES: shares.launches,
        EXPERTS: shares.expert_matmul,
        HYBRID: bool(deployment.model.recurrent),
        STATES: shares.states,
        MIXTURE: deployment.model.experts > 0,
        DEEP_CONTEXT: deep,
        # Macs of one chip are all alike, and phones have the doubt of power.
        INTEGRATED_GPU: engine_of(device) == "gpu"
        and device.shares_memory
        and not (is_power_bound or device.vendor == "Apple"),
        FEW_THREADS: cpu_share * (1 - busy_share(plan, (plan.host or plan.device).likely, workload.phase)),
        SERVER_CPU: device_class(device) == "server",
        UNKNOWN_MEMORY: shares.weights
        * (device.kind == "cpu" and not (deployment.host_memory or device.measured))
        * (device.vendor in ("AMD", "Intel")),
        OTHER_EXPORT: plan.runtime.runs_exports and deployment.model.family != "llama",
        OTHER_CHIP: plan.runtime.runs_exports and device.vendor != "Qualcomm",
        OTHER_ATTENTION: np.sqrt(deep) * is_other_backend,
        OTHER_LAYERS: is_other_backend and bool(deployment.model.experts or deployment.model.recurrent),
        OTHER_TILES: short * is_other_backend,
        FROM_FAMILY: deployment.device.from_family,
        COARSE_MODEL: deployment.model.coarse * (2 if deployment.model.experts else 1),
        SPARSE_ATTENTION: context * any(kind.top_k for kind in deployment.model.attention),
        UNPUBLISHED: runtime is None,
        FAMILY_ONLY: runtime not in (None, plan.runtime),
        UNKNOWN_ATTENTION: context * (deployment.flash_attention is None and plan.runtime.runs_ggml),
        # Known memory settles most of decode, and nothing of a prompt that the CPU computes.
        UNKNOWN_CPU: is_desktop * cpu_share * (1.5 if is_prefill else 0.4 if deployment.host_memory else 1),
        CACHE_ON_HOST: (context + shares.transfers) * (deployment.cache_on_host and deployment.uses_host),
        TENSOR_SPLIT: plan.tensor_ways > 1,
        UNLIKE_DEVICES: bool(deployment.other_devices),
    }
    if covered := calibration.coverage.get(own_group):
        holds[NEW_ARCHITECTURE] = (device.architecture or "") not in covered["architectures"]
        holds[NEW_MIXTURE] = is_prefill and deployment.model.experts > 0 and not covered["has_mixture"]
        # Batched kernels have gained far more over the years than those of decode.
        holds[OLD_BUILD] = np.where(workload.year < covered["first_year"], 1.0 if is_prefill else 0.5, 0.0)
    return holds


def widths(
    plan: Plan, workload: Workload, time: ExpectedTime, calibration: Calibration
) -> dict[Uncertainty, Floats | float]:
    return {
        doubt: exposure * calibration.half_widths.get(doubt.name, doubt.half_width)
        for doubt, exposure in exposures(plan, workload, time, calibration).items()
    }


def alarm_distance(fitted: Floats, judged: Floats) -> Floats:
    return ALARM_MARGIN + np.hypot(ALARM_FITTED * fitted, ALARM_JUDGED * judged)


def half_width_and_alarm(
    plan: Plan, workload: Workload, time: ExpectedTime, calibration: Calibration
) -> tuple[Floats, Floats]:
    """Half the 80% range, and how far under the expected speed a run is flagged."""
    by_doubt = widths(plan, workload, time, calibration)
    fitted, judged = (
        np.sqrt(sum(width * width for doubt, width in by_doubt.items() if doubt.is_fitted == kind))
        for kind in (True, False)
    )
    return np.hypot(fitted, judged), alarm_distance(fitted, judged)

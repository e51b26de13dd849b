"""The conditions that entries of causes.toml name. Each is true only where the log or the catalog shows it."""

from collections.abc import Callable

import numpy as np

from estimator.device import is_card
from estimator.plan import USUAL_MICRO_BATCH
from estimator.runtime import find_runtime
from estimator.vocabulary.quants import UNQUANTISED
from estimator.workload import Floats, Mask
from ingest.setups import SOME_GPU, Setup
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.runs.rules.noticed import noticed_figure, noticed_runs, notices_of
from roofwatch.diagnose.runs.rules.placement import (
    SHORT_CONTEXT_TOKENS,
    fills_gpu,
    is_all_on_gpu,
    is_on_cpu,
    layers_left,
    overflows,
    would_fit,
)
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.wording import duration

X86_FEATURES = {"SSE3", "SSSE3", "AVX"}
ARM_FEATURES = {"NEON", "ARM_FMA"}  # Arm builds that emulate SSE report it too
FEATURES_NEWER_THAN_DOTPROD = {"REPACK", "AARCH64_REPACK"}  # builds without them have no DOTPROD field
BASIC_INSTRUCTIONS = {"AVX2", "DOTPROD"}
USUAL_CACHE_TYPES = {"f32", "f16", "bf16", "q8_0", "q4_0"}
CONVERTED_CACHE_TYPES = {*USUAL_CACHE_TYPES, "q4_1", "q5_0", "q5_1"}
# From v0.5.0, of September 2026, CUDA converts those to f16 on the GPU. Builds from this one on are surely later.
FIRST_CONVERTING_BUILD = 11_400
WITH_MATRIX_CORES = ("Ampere", "Ada", "Hopper", "Blackwell", "RDNA 3", "RDNA 4", "Xe2")
MOST_DESKTOP_CORES = 32  # a server's memory is saturated well before all its cores are used
PHONE_CORES = 8
USUAL_HEAD_SIZE = 128
SMALL_BATCH_TOKENS = 64
SHORT_PROMPT_TOKENS = 256
SAMPLING_SHARE = 0.15  # of a decode step


def most_threads(setup: Setup) -> int:
    return max(setup.settings.threads or 0, setup.settings.prefill_threads or 0)


def figures_of(run_set: RunSet, row: int) -> dict[str, object]:
    """What an entry's message may quote besides its line's values."""
    sampling_s, decode = time_sampling_s(run_set)[row], run_set.decode
    is_sampled = not np.isnan(sampling_s)
    return {
        "threads": most_threads(run_set.setup),
        "logical_cpus": run_set.setup.hardware.logical_cpus,
        "cores": _cores(run_set),
        "half_of_cores": _cores(run_set) // 2,
        "unused_instructions": " or ".join(", ".join(_unused_instructions(run_set)).rsplit(", ", 1)),
        "installed_gpu": next(iter(run_set.setup.hardware.installed_gpus), None),
        "sampling": is_sampled and duration(sampling_s),
        "sampling_each": is_sampled and duration(sampling_s / decode.tokens[row]),
    }


def _features(run_set: RunSet) -> set[str]:
    return set(run_set.setup.hardware.cpu_features or ())


def _unused_instructions(run_set: RunSet) -> list[str]:
    """Lists those that the CPU has and the build lacks. Older builds do not print all that they use."""
    built = _features(run_set)
    is_comparable = built & X86_FEATURES or built & FEATURES_NEWER_THAN_DOTPROD
    has = run_set.setup.hardware.cpu_instructions or ()
    return [name for name in has if name not in built] if is_comparable else []


def _normal(run_set: RunSet) -> Mask:
    prefill, decode = (phase.judged & (phase.tps >= phase.alarm_tps) for phase in run_set.phases)
    normal: Mask = (prefill | decode) & ~run_set.prefill.slow & ~run_set.decode.slow
    return normal


def _is_in_range(phase: PhaseRuns) -> Mask:
    return phase.judged & (phase.tps >= phase.expected_low_tps)


def _on_gpu(run_set: RunSet) -> Mask | bool:
    setup, device = run_set.setup, run_set.identity.device
    if setup.origins.backend == "log" and not is_on_cpu(run_set.identity):
        return True
    return device is not None and device.kind != "cpu" and _is_in_range(run_set.decode)


def _has_card_beside(identity: Identity) -> bool:
    if not (identity.device and identity.device.shares_memory) or is_on_cpu(identity):
        return False
    listed = (
        identity.known.catalog.find_device(name).found for name in identity.setup.hardware.listed_devices
    )
    return any(map(is_card, listed))


def _cache_types(run_set: RunSet) -> set[str]:
    settings = run_set.setup.settings
    return {(name or "f16").lower() for name in (settings.key_cache_type, settings.value_cache_type)}


def has_unusual_cache_types(run_set: RunSet) -> bool:
    types = _cache_types(run_set)
    return len(types) > 1 or not types <= USUAL_CACHE_TYPES


def _converts_cache(run_set: RunSet) -> Mask:
    is_recent: Mask = run_set.build_numbers >= FIRST_CONVERTING_BUILD
    return is_recent & (_cache_types(run_set) <= CONVERTED_CACHE_TYPES)


def _small_batch(run_set: RunSet) -> Mask | bool:
    """A batch of one token is `prefill-not-batched`."""
    settings = run_set.setup.settings
    batch = min(filter(None, (settings.micro_batch, settings.batch)), default=0)
    is_placed = bool(run_set.identity.device or run_set.setup.backend)
    if not 1 < batch < SMALL_BATCH_TOKENS or not is_placed or is_on_cpu(run_set.identity):
        return False
    return run_set.prefill.judged & (run_set.prefill.tokens >= 4 * batch)


def time_sampling_s(run_set: RunSet) -> Floats:
    beside = noticed_figure(run_set, notices_of(run_set, "sampling-cost"), "total") / 1000
    within = noticed_figure(run_set, notices_of(run_set, "sampling-in-decode"), "seconds")
    seconds: Floats = np.fmax(beside, within)
    return seconds


def _sampling_matters(run_set: RunSet) -> Mask:
    decode = run_set.decode
    matters: Mask = time_sampling_s(run_set) >= SAMPLING_SHARE * decode.tokens * decode.sequences / decode.tps
    return matters


def _device_has(test: Callable[[str, str], bool]) -> Callable[[RunSet], bool]:
    """`test` gets the vendor and the architecture."""
    return lambda c: bool(
        (device := c.identity.device) and test(device.vendor or "", device.architecture or "")
    )


def _is_cuda(run_set: RunSet) -> bool:
    device = run_set.identity.device
    return run_set.setup.backend in ("cuda", "rocm") or bool(
        not run_set.setup.backend and device and device.vendor == "NVIDIA"
    )


def _cores(run_set: RunSet) -> int:
    """Physical ones, or 0 where they are not known."""
    device = run_set.identity.device
    return (device.cpu_cores or 0) * (run_set.setup.device_count or 1) if device else 0


def _where_context(cause: str, test: Callable[[Identity, int], bool]) -> Callable[[RunSet], Mask]:
    """`test` gets the size of each run's own context, from that entry's line or else from the settings."""

    def holds(run_set: RunSet) -> Mask:
        tokens = noticed_figure(run_set, notices_of(run_set, cause), "context")
        tokens[np.isnan(tokens)] = run_set.context_tokens or np.nan
        sizes = np.unique(tokens[~np.isnan(tokens)])
        return np.isin(tokens, [size for size in sizes if test(run_set.identity, int(size))])

    return holds


def _uses_few_cores(run_set: RunSet) -> bool:
    """A virtual machine has only some of its chip's cores."""
    cores = _cores(run_set)
    has_all = (run_set.setup.hardware.logical_cpus or cores) >= cores
    return has_all and 0 < 2 * most_threads(run_set.setup) < cores <= MOST_DESKTOP_CORES


def _is_short_of_gpu_memory(run_set: RunSet) -> Mask:
    """Tells by the layers that were left, by `ollama ps`, or by the sizes."""
    is_split = noticed_runs(run_set, notices_of(run_set, "split-in-ollama-ps", "layers-left"))
    return (
        is_split
        | bool(layers_left(run_set.identity))
        | _where_context("oversize-context", overflows)(run_set)
    )


def _has_experts_on_host(run_set: RunSet) -> Mask | bool:
    """Tells by a setting, or by a model too large for the card and a decode too slow for it."""
    identity = run_set.identity
    if not (identity.model and identity.model.experts and is_card(identity.device)):
        return False
    return bool(run_set.setup.settings.cpu_expert_layers) | (
        ~_is_in_range(run_set.decode) & (would_fit(identity) is False)
    )


CONDITIONS: dict[str, Callable[[RunSet], Mask | bool]] = {
    # Where the work ran.
    "on-gpu": _on_gpu,
    "on-cpu": lambda c: is_on_cpu(c.identity),
    "card-meant": lambda run_set: SOME_GPU in dict(run_set.setup.options),
    "cpu-chosen": lambda c: (
        is_on_cpu(c.identity)
        and bool({c.setup.origins.device, c.setup.origins.backend} & {"user", "directive"})
    ),
    "all-on-gpu": lambda c: is_all_on_gpu(c.identity),
    "offload-known": lambda c: c.identity.logged.hardware.offloadable_layers is not None,
    "weights-fit-but-layers-left": lambda c: (
        bool(layers_left(c.identity) and c.setup.settings.gpu_layers) and would_fit(c.identity) is True
    ),
    "cache-on-host": lambda c: bool(c.setup.settings.cache_on_host) and not is_on_cpu(c.identity),
    "layers-left": lambda c: bool(layers_left(c.identity)),
    "context-fills-gpu": _where_context("oversize-context", fills_gpu),
    "context-does-not-fit": _where_context("context-over-gpu-memory", overflows),
    "weights-fit": lambda c: would_fit(c.identity) is True,
    "short-of-gpu-memory": _is_short_of_gpu_memory,
    "experts-on-host": _has_experts_on_host,
    "model-fills-gpu": lambda c: fills_gpu(c.identity, SHORT_CONTEXT_TOKENS),
    "healthy-on-gpu": lambda c: is_all_on_gpu(c.identity) and _normal(c),
    "tensor-split": lambda c: c.setup.settings.split == "tensor" and (c.setup.device_count or 1) > 1,
    "software-renderer": lambda c: "llvmpipe" in (c.setup.device or ""),
    "integrated-beside-card": lambda c: _has_card_beside(c.identity),
    # The device and its back end.
    "card": lambda c: is_card(c.identity.device),
    "gpu-installed": lambda c: bool(c.setup.hardware.installed_gpus and not c.setup.hardware.listed_devices),
    "accelerator": lambda c: c.setup.backend not in (None, "cpu", "xnnpack"),
    "cuda": _is_cuda,
    "not-cuda": lambda c: bool(c.setup.backend or c.identity.device) and not _is_cuda(c),
    "has-matrix-cores": _device_has(lambda _, architecture: architecture.startswith(WITH_MATRIX_CORES)),
    "phone": lambda c: bool(c.identity.device and "mobile" in c.identity.device.traits),
    "wide-heads": lambda c: bool(c.identity.model and c.identity.model.head_dim > USUAL_HEAD_SIZE),
    "apple-silicon": _device_has(lambda vendor, _: vendor == "Apple"),
    "eight-core-rockchip": lambda c: any(chip in c.identity.devices_title() for chip in ("RK3588", "RK3576")),
    # The build and its settings.
    "ggml": lambda c: find_runtime(c.setup.runtime).runs_ggml,
    "ollama": lambda c: c.setup.runtime == "ollama",
    "executorch": lambda c: find_runtime(c.setup.runtime).name == "executorch",
    "float-weights": lambda c: c.setup.quant in UNQUANTISED,
    "x86-build": lambda c: bool(_features(c) & X86_FEATURES and not _features(c) & ARM_FEATURES),
    "avx2": lambda c: bool(_features(c) & {"AVX2", "AVX512"}),
    "arm-build-without-dotprod": lambda c: (
        bool(_features(c) & FEATURES_NEWER_THAN_DOTPROD) and _features(c) & {"NEON", "DOTPROD"} == {"NEON"}
    ),
    "instructions-known": lambda c: c.setup.hardware.cpu_instructions is not None,
    "instructions-unused": lambda c: bool(_unused_instructions(c)),
    "basic-instructions-unused": lambda c: bool(BASIC_INSTRUCTIONS.intersection(_unused_instructions(c))),
    "threads-over-cpus": lambda c: 0 < (c.setup.hardware.logical_cpus or 0) < most_threads(c.setup),
    "threads-over-cores": lambda c: 0 < _cores(c) < most_threads(c.setup),
    "threads-far-over-cores": lambda c: (
        0 < 2 * _cores(c) < most_threads(c.setup) and _cores(c) <= MOST_DESKTOP_CORES
    ),
    "threads-on-all-cores": lambda c: PHONE_CORES <= _cores(c) <= most_threads(c.setup),
    "threads-under-cores": _uses_few_cores,
    "unusual-cache-types": has_unusual_cache_types,
    "converts-cache": _converts_cache,
    "no-flash-attention": lambda c: c.setup.settings.flash_attention is False,
    "small-batch": _small_batch,
    "large-batch": lambda c: (c.setup.settings.micro_batch or 0) > USUAL_MICRO_BATCH,
    # The run's own figures.
    "slow": lambda c: c.prefill.slow | c.decode.slow,
    "prefill-slow": lambda c: c.prefill.slow,
    "prefill-under-decode": lambda c: (
        c.prefill.judged
        & np.less(c.prefill.tps, 3 * c.decode.tps)
        & (c.prefill.tokens >= SHORT_PROMPT_TOKENS)
    ),
    "decode-slow": lambda c: c.decode.slow,
    "normal": _normal,
    "prefill-normal": lambda c: _is_in_range(c.prefill),
    "decode-normal": lambda c: _is_in_range(c.decode),
    "prefill-batched": lambda c: np.greater(c.prefill.tps, 2 * c.decode.tps),
    "several-sequences": lambda c: c.decode.sequences > 1,
    "short-prompt": lambda c: np.less(c.prefill.tokens, SHORT_PROMPT_TOKENS),
    "sampling-matters": _sampling_matters,
}

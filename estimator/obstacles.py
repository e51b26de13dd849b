"""Why a deployment cannot run as asked, or may not."""

from collections.abc import Iterator
from typing import NamedTuple

from estimator.batching import MEMORY_SHARE, is_calibrated, sequences_in_cache
from estimator.catalog.device_sizes import sized_name
from estimator.deployment import Deployment
from estimator.memory import SHARED_MEMORY_SHARE, Memory
from estimator.model import Model
from estimator.plan import cache_types, plan_for
from estimator.quant import SERVER_CACHE_TYPES
from estimator.vocabulary.backends import BACKEND_VENDORS, backend_title, spell_backend
from estimator.vocabulary.quants import BITS_BY_NAME

CACHE_BLOCK_VALUES = 32  # of each quantised type that llama.cpp takes for its cache
MOST_VOCAB_DIFFERENCE = 128  # that llama.cpp allows between a model and its draft model


class Obstacle(NamedTuple):
    label: str
    reason: str
    stops: bool = True  # whether it surely cannot run

    def __str__(self) -> str:
        return f"{self.label}: {self.reason}"


def memory_obstacles(deployment: Deployment, memory: Memory) -> Iterator[Obstacle]:
    name, capacity_gb = f"{deployment.model.name} {deployment.quant.name}", memory.capacity_gb or 0
    sizes = f"{name} needs {memory.total_gb:,.1f} GB, and {devices_title(deployment)} has {capacity_gb:,.1f}."
    if memory.fits is False and not 0 < capacity_gb < memory.total_gb:
        yield Obstacle("Does not fit", memory.note.removeprefix("No: "))  # on the host
    elif memory.fits is False:
        buffers = f" Work buffers take {memory.buffers_gb:,.1f} GB of that; " + (
            "flash attention or a smaller micro-batch shrinks them."
            if deployment.flash_attention is False
            else "fewer tokens in a pass shrink them."
        )
        yield Obstacle("Does not fit", sizes + buffers * (memory.total_gb - memory.buffers_gb < capacity_gb))
    elif 0 < capacity_gb < memory.total_gb:
        yield Obstacle(
            "May not fit", f"{sizes} It takes a smaller micro-batch, or embeddings on the host.", False
        )
    elif deployment.device.shares_memory and 0 < SHARED_MEMORY_SHARE * capacity_gb < memory.total_gb:
        yield Obstacle("May not fit", f"{sizes} The system needs some of that too.", False)


def server_obstacles(deployment: Deployment, memory: Memory, context_tokens: int) -> Iterator[Obstacle]:
    """A server leaves a part of the memory unused."""
    plan = plan_for(deployment)
    if memory.fits and is_calibrated(plan) and sequences_in_cache(plan, context_tokens) < 1:
        share = f"{plan.runtime.title} takes about {MEMORY_SHARE:.0%} of {devices_title(deployment)}'s memory"
        yield Obstacle(
            "May not fit", f"{share} by default, which leaves no room for one request's KV cache.", False
        )


def refusals(deployment: Deployment) -> Iterator[Obstacle]:
    """Set-ups that the runtime does not start."""
    device, backend = deployment.device, spell_backend(deployment.backend or "")
    vendor = BACKEND_VENDORS.get(backend, "")
    # Metal also drives the AMD and Intel GPUs of older Macs.
    vendors = {vendor.lower(), *(("amd", "intel") if backend == "metal" else ())}
    if vendor and device.vendor and device.vendor.lower() not in vendors:
        needs = f"The {backend_title(backend)} back end needs hardware from {vendor}"
        yield Obstacle("Cannot run", f"{needs}, which {device.name} is not.")
    if plan_for(deployment).runtime.runs_ggml and (reason := refused_by_llama_cpp(deployment)):
        yield Obstacle("Cannot run", f"llama.cpp refuses {reason}.")


def refused_by_llama_cpp(deployment: Deployment) -> str | None:
    """Checks it as `llama_init_from_model` and the flags `-ctk` and `-ctv` check it."""
    key_type, value_type = types = cache_types(deployment)
    # Plain floats suit any runtime, so with none named such a cache type means that a server is meant.
    is_surely_ggml = deployment.runtime or deployment.quant.family != "float"
    if is_surely_ggml and (unknown := [name for name in types if name in SERVER_CACHE_TYPES]):
        return f"a KV cache in {unknown[0]}. Its 8-bit type is q8_0"
    is_quantised = [BITS_BY_NAME.get(name, 16) < 16 for name in types]
    if deployment.flash_attention is False:
        reason = f"a {value_type} V cache without flash attention. Turn that on, or keep the cache in f16"
        return reason if is_quantised[1] else None
    for kind in deployment.model.attention:
        if not kind.kv_rank and any(is_quantised) and kind.head_dim % CACHE_BLOCK_VALUES:
            return (
                f"a quantised KV cache for heads of {kind.head_dim} values, which are no whole blocks of 32"
            )
        if kind.kv_rank and key_type != value_type:
            return "different K and V cache types for a model with latent attention"
    return None


def context_obstacles(deployment: Deployment, context_tokens: int) -> Iterator[Obstacle]:
    model = deployment.model
    if model.context_tokens and context_tokens > model.context_tokens:
        reason = (
            f"{model.name} is made for a context of {model.context_tokens:,} tokens, and this takes "
            f"{context_tokens:,}. Without RoPE scaling, a runtime refuses that or the output degrades."
        )
        yield Obstacle("Context too long", reason, stops=False)


def draft_obstacles(model: Model, drafter: object) -> Iterator[Obstacle]:
    if isinstance(drafter, Model) and abs(drafter.vocab - model.vocab) > MOST_VOCAB_DIFFERENCE:
        reason = (
            f"{drafter.name} has {drafter.vocab:,} tokens, and {model.name} {model.vocab:,}. "
            "A draft model needs the same tokenizer."
        )
        yield Obstacle("Another vocabulary", reason, stops=False)


def devices_title(deployment: Deployment) -> str:
    if deployment.other_devices:
        return " + ".join(map(sized_name, (deployment.device, *deployment.other_devices)))
    return (f"{deployment.device_count} × " if deployment.device_count > 1 else "") + sized_name(
        deployment.device
    )

"""Memory needed, and whether it fits."""

from pydantic import BaseModel, ConfigDict

from estimator.deployment import Deployment
from estimator.errors import EstimateError
from estimator.plan import cache_bytes_per_token, host_shares
from estimator.quant import weight_widths, weights_stored_bytes

GB = 1e9
GIB = 2**30


class Memory(BaseModel):
    """In GB of 10^9 bytes, on the devices: what stays on the host is left out, and so are work buffers."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    weights_gb: float
    kv_cache_gb: float
    total_gb: float
    capacity_gb: float | None
    fits: bool | None  # None where the capacity is unknown, or the answer hangs on the variant
    note: str  # answers whether it fits


def memory_needed(deployment: Deployment, context_tokens: int, sequences: int = 1) -> Memory:
    """`context_tokens` is per sequence."""
    if context_tokens < 0:
        raise EstimateError(f"context_tokens is {context_tokens}: it must be 0 or more.")
    if sequences < 1:
        raise EstimateError(f"sequences is {sequences}: it must be 1 or more.")
    model, device = deployment.model, deployment.device
    on_host = host_shares(deployment)
    widths = weight_widths(model, deployment.quant, deployment.real_weight_bytes)

    weights = weights_stored_bytes(model, deployment.quant, deployment.real_weight_bytes)
    cached_tokens = (model.layers - model.sliding_layers) * context_tokens
    cached_tokens += model.sliding_layers * min(context_tokens, model.sliding_window)
    cache = cached_tokens * sequences * cache_bytes_per_token(deployment)
    may_stay_on_host = 0.0
    if not device.shares_memory:
        weights -= on_host["layers"] * model.layer_weights * widths.layers / 8
        weights -= on_host["experts"] * model.expert_weights * widths.experts / 8
        cache *= 1 - on_host["attention"]
        # llama.cpp looks an untied input embedding up in the host's memory.
        may_stay_on_host = 0 if model.tied_embeddings else model.embedding_weights * widths.embedding / 8
    total = max(weights, 0) + cache

    others_gb = sum(other.memory_gb or 0 for other in deployment.other_devices)
    more_gb = others_gb or (device.memory_gb or 0) * (deployment.device_count - 1)
    capacity = (device.memory_gb + more_gb) * GIB if device.memory_gb else None
    if capacity is None:
        fits, note = None, f"The memory size of {device.name} is not known."
    elif total - may_stay_on_host > capacity:
        fits, note = False, "No: the weights and the KV cache exceed the memory."
    elif device.shares_memory and not device.measured:
        fits = None
        note = f"If {total / GB:.3g} GB is free. The memory shown is shared, and the largest variant's."
    elif total > capacity:
        fits, note = None, "If the input embedding stays in the host's memory."
    else:
        fits, note = True, "Yes, before work buffers."
    return Memory(
        weights_gb=max(weights, 0) / GB,
        kv_cache_gb=cache / GB,
        total_gb=total / GB,
        capacity_gb=capacity / GB if capacity else None,
        fits=fits,
        note=note,
    )

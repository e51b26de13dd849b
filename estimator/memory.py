"""Memory needed, and whether it fits."""

from pydantic import BaseModel, ConfigDict

from estimator.deployment import Deployment
from estimator.errors import EstimateError
from estimator.layers import Mixture, Mlp
from estimator.operators import STATE_BYTES
from estimator.plan import USUAL_MICRO_BATCH, Plan, cache_bytes_per_token, host_shares, plan_for
from estimator.quant import weights_stored_bytes

GB = 1e9
GIB = 2**30
BUFFER_VALUE_BYTES = 4  # llama.cpp computes in FP32
INDEX_KEY_BYTES = 2
SHARED_MEMORY_SHARE = 0.8  # the system needs the rest
DRIVER_BYTES = 0.4e9  # a GPU's context and kernels; a rough figure


class Memory(BaseModel):
    """Its sizes are in GB of 10^9 bytes, over all the devices. What stays on the host is only in `host_gb`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    weights_gb: float
    kv_cache_gb: float  # with the state of recurrent layers
    buffers_gb: float
    draft_gb: float = 0  # what speculative decoding adds
    total_gb: float
    capacity_gb: float | None  # of the largest variant, if the memory is shared
    host_gb: float
    fits: bool | None  # None where the capacity is unknown, or the answer hangs on the variant or a setting
    note: str  # answers whether it fits


def memory_needed(
    deployment: Deployment,
    context_tokens: int,
    sequences: int = 1,
    kv_cache: bool = True,
    draft_bytes: float = 0,
) -> Memory:
    """`context_tokens` is per sequence."""
    if context_tokens < 0:
        raise EstimateError(f"context_tokens is {context_tokens}: it must be 0 or more.")
    if sequences < 1:
        raise EstimateError(f"sequences is {sequences}: it must be 1 or more.")
    model, device, plan = deployment.model, deployment.device, plan_for(deployment)
    weights = weights_stored_bytes(model, deployment.quant, plan.widths, deployment.real_weight_bytes)
    cache = sequences * sequence_bytes(deployment, context_tokens) * kv_cache
    rows = (plan.stated_micro_batch or USUAL_MICRO_BATCH) if kv_cache else context_tokens * sequences
    buffers = _buffer_bytes(plan, rows, context_tokens, sequences)
    on_host = may_stay_on_host = 0.0
    if not device.shares_memory:
        stored = plan.is_linear * plan.stored_bytes.sum(axis=1)
        moved_weights = min(float(plan.host_share @ stored), weights)
        moved_cache = cache * host_shares(deployment)["attention"]
        weights, cache, on_host = weights - moved_weights, cache - moved_cache, moved_weights + moved_cache
        # llama.cpp looks embeddings up in the host's memory.
        may_stay_on_host = model.lookup_weights * plan.widths.embedding / 8
    total, capacity = weights + cache + buffers + draft_bytes, capacity_bytes(deployment)
    # The usual buffers are a rough figure. What a long context or a setting adds to them is not.
    least = total - min(buffers, _buffer_bytes(plan, USUAL_MICRO_BATCH, 0, 1)) - may_stay_on_host
    host = deployment.host
    if host and host.memory_gb and on_host > host.memory_gb * GIB:
        fits = False
        note = f"No: {on_host / GB:.3g} GB stay on {host.name}, which takes {host.memory_gb:g} GiB at most."
    elif capacity is None:
        fits, note = None, f"The memory size of {device.name} is not known."
    elif least > capacity:
        fits, note = False, f"No: it lacks {(total - capacity) / GB:,.1f} GB."
    elif total > capacity:
        fits, note = None, "Barely, if at all: it needs smaller work buffers, or embeddings kept on the host."
    elif device.shares_memory and not device.measured:
        fits = None
        note = f"If {total / GB:.3g} GB of shared memory is free."
    elif on_host and not (host and host.measured):
        fits, note = True, f"Yes, if the host has {on_host / GB:.3g} GB free."
    else:
        fits, note = True, "Yes."
    return Memory(
        weights_gb=weights / GB,
        kv_cache_gb=cache / GB,
        buffers_gb=buffers / GB,
        draft_gb=draft_bytes / GB,
        total_gb=total / GB,
        capacity_gb=capacity / GB if capacity else None,
        host_gb=on_host / GB,
        fits=fits,
        note=note,
    )


def capacity_bytes(deployment: Deployment) -> float | None:
    device = deployment.device
    if not device.memory_gb:
        return None
    others_gb = sum(other.memory_gb or 0 for other in deployment.other_devices)
    return (device.memory_gb + (others_gb or device.memory_gb * (deployment.device_count - 1))) * GIB


def sequence_bytes(deployment: Deployment, context_tokens: float) -> float:
    """One sequence's KV cache and recurrent state."""
    model = deployment.model
    cache = sum(
        kind.count
        * min(context_tokens, kind.window or context_tokens)
        * cache_bytes_per_token(deployment, kind)
        for kind in model.attention
        if not kind.shares_cache
    )
    return cache + model.state_values * STATE_BYTES


def _buffer_bytes(plan: Plan, rows: int, context_tokens: int, sequences: int) -> float:
    """Layers reuse one buffer, so it is as large as the widest step: the logits, an MLP or attention's scores."""
    deployment, model = plan.deployment, plan.deployment.model
    widths = [kind.width for kind in model.layer_kinds if isinstance(kind, Mlp)]
    widths += [kind.active * kind.width for kind in model.layer_kinds if isinstance(kind, Mixture)]
    scores = context_tokens * (1 + model.heads * (deployment.flash_attention is False))  # the mask, at least
    in_layer = 4 * model.hidden + max(3 * max(widths, default=0), scores)
    values = max(model.hidden + model.vocab, in_layer) + in_layer * (deployment.devices_sharing - 1)
    index_keys = sum(kind.count * kind.index_dim for kind in model.attention) * context_tokens * sequences
    drivers = 0 if deployment.device.shares_memory else deployment.devices_sharing
    return rows * values * BUFFER_VALUE_BYTES + index_keys * INDEX_KEY_BYTES + drivers * DRIVER_BYTES

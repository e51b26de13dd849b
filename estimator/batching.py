"""How many requests a server runs at once: its own limit, or what its KV cache holds."""

import math

from estimator.deployment import Deployment
from estimator.memory import GB, SHARED_MEMORY_SHARE, capacity_bytes, memory_needed, sequence_bytes
from estimator.plan import Plan, host_shares, plan_for

MEMORY_SHARE = 0.9  # that these servers take by default
ACTIVATION_GB = 1.0  # on each GPU, beyond llama.cpp's buffers: longer passes and captured graphs
LARGE_GPU_GIB = 70
USUAL_BATCH_LIMIT = 256


def is_calibrated(plan: Plan) -> bool:
    """Says whether the published load tests are of such a server."""
    return plan.runtime.is_server and plan.deployment.device.kind != "cpu" and not plan.host


def with_usual_split(deployment: Deployment) -> Deployment:
    """These servers split a model by tensor."""
    is_split = deployment.device_count > 1 and is_calibrated(plan_for(deployment))
    return deployment.model_copy(update={"split": "tensor"}) if is_split else deployment


def usual_batch_limit(plan: Plan) -> int:
    """vLLM's default max_num_seqs, which is raised on large GPUs other than the A100. It is llama.cpp's most too."""
    device = plan.deployment.device
    is_large = (device.memory_gb or 0) >= LARGE_GPU_GIB and device.architecture != "Ampere"
    return 1024 if is_large and is_calibrated(plan) else USUAL_BATCH_LIMIT


def cache_copies(plan: Plan) -> float:
    """A tensor split shares out KV heads. With more GPUs than heads, or a latent cache, GPUs hold copies."""
    usual = plan.deployment.model.attention[0]
    return max(plan.tensor_ways / (1 if usual.kv_rank else usual.kv_heads), 1)


def cache_room_bytes(plan: Plan) -> float:
    """What the weights and buffers leave. It is negative if they do not fit, and infinite if the size is unknown."""
    deployment = plan.deployment
    if (capacity := capacity_bytes(deployment)) is None:
        return math.inf
    empty = memory_needed(deployment, 0)
    taken = (empty.weights_gb + empty.buffers_gb) * GB
    if not is_calibrated(plan):
        return (SHARED_MEMORY_SHARE if deployment.device.shares_memory else 1) * capacity - taken
    return MEMORY_SHARE * capacity - taken - ACTIVATION_GB * GB * deployment.devices_sharing


def device_sequence_bytes(plan: Plan, context_tokens: float) -> float:
    """What one sequence takes on the devices. Layers on the CPU keep their cache in RAM."""
    share = 1 - host_shares(plan.deployment)["attention"]
    return share * sequence_bytes(plan.deployment, context_tokens) * cache_copies(plan)


def sequences_in_cache(plan: Plan, context_tokens: float) -> float:
    each_bytes = 0 if plan.deployment.cache_on_host else device_sequence_bytes(plan, context_tokens)
    return cache_room_bytes(plan) / each_bytes if each_bytes else math.inf

"""Where a set-up's weights were, as far as its log shows."""

import math

from estimator.deployment import Deployment
from estimator.device import is_card
from estimator.memory import GIB, memory_needed
from roofwatch.diagnose.identity.deploy import layers_left_on_cpu
from roofwatch.diagnose.identity.identify import Identity

SHORT_CONTEXT_TOKENS = 2048
MOST_OF_THE_MEMORY = 0.6  # under this share, a desktop and work buffers leave a GPU room to spare
_OFF_THE_HOST = {"cpu_layers": 0, "cpu_expert_layers": 0, "cpu_ffn_layers": 0, "cache_on_host": False}


def is_on_cpu(identity: Identity) -> bool:
    return identity.setup.backend == "cpu" or (identity.device is not None and identity.device.kind == "cpu")


def layers_left(identity: Identity) -> int | None:
    """Those on the CPU. A header counts the output layer as one."""
    setup = identity.setup
    offloaded, offloadable = setup.settings.gpu_layers, setup.hardware.offloadable_layers
    if offloaded is not None and offloadable:
        return max(offloadable - offloaded, 0)
    return layers_left_on_cpu(setup, identity.model)


def offloadable_layers(identity: Identity) -> int:
    """Counts them as `layers_left` does, or gives 0."""
    setup, model = identity.setup, identity.model
    return setup.hardware.offloadable_layers or (
        model.layers + (setup.settings.cpu_layers is None) if model else 0
    )


def is_all_on_gpu(identity: Identity) -> bool:
    settings = identity.setup.settings
    uses_host = identity.deployment.uses_host if identity.deployment else settings.cpu_expert_layers
    return layers_left(identity) == 0 and not (uses_host or settings.cache_on_host or is_on_cpu(identity))


def fully_offloaded(identity: Identity) -> Deployment | None:
    """Gives the deployment with everything on the GPU; where the CPU did the work, on the first GPU that the log
    lists.
    """
    deployment, listed = identity.deployment, identity.setup.hardware.listed_devices
    if deployment and deployment.device.kind != "cpu":
        return deployment.model_copy(update=_OFF_THE_HOST)
    gpu = identity.known.catalog.find_device(listed[0]).found if listed else None
    if not (identity.model and identity.quant and gpu):
        return None
    count = listed.count(listed[0])
    return Deployment(identity.model, identity.quant, gpu, device_count=count, runtime=identity.setup.runtime)


def fills_gpu(identity: Identity, context_tokens: int) -> bool:
    """Says whether the whole model and that context would take most of the GPU's memory, or more."""
    whole = fully_offloaded(identity)
    memory = whole and memory_needed(whole, context_tokens)
    return bool(memory and memory.capacity_gb and memory.total_gb > MOST_OF_THE_MEMORY * memory.capacity_gb)


def overflows(identity: Identity, context_tokens: int) -> bool:
    """Says whether it is too large, as it was placed, for every device that its name may stand for."""
    each = identity.deployments
    return bool(each) and all(memory_needed(one, context_tokens).fits is False for one in each)


def would_fit(identity: Identity) -> bool | None:
    """Says whether the GPU could hold the whole model at a short context."""
    whole = fully_offloaded(identity)
    if whole:
        return memory_needed(whole, SHORT_CONTEXT_TOKENS).fits
    sizes_gib = [
        gpu.memory_gb or math.inf
        for gpu in (identity.device, *identity.devices.others)
        if gpu and is_card(gpu)
    ]
    capacity_bytes = max(sizes_gib, default=math.inf) * (identity.setup.device_count or 1) * GIB
    return False if (identity.setup.weight_bytes or 0) > capacity_bytes else None

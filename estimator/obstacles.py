"""Why a deployment cannot run as asked. Its speeds are still worked out, but they are out of reach."""

from collections.abc import Iterator

from estimator.backends import BACKEND_VENDORS, backend_title, spell_backend
from estimator.deployment import Deployment
from estimator.memory import Memory


def hardware_obstacles(deployment: Deployment, memory: Memory) -> Iterator[str]:
    device, backend = deployment.device, spell_backend(deployment.backend or "")
    vendor = BACKEND_VENDORS.get(backend, "")
    # Metal also drives the AMD and Intel GPUs of older Macs.
    vendors = {vendor.lower(), *(("amd", "intel") if backend == "metal" else ())}
    if vendor and device.vendor and device.vendor.lower() not in vendors:
        yield f"The {backend_title(backend)} back end needs hardware from {vendor}, so it cannot run on {device.name}."
    if memory.fits is False:
        yield f"It does not fit on {devices_title(deployment)}: {memory.note.removeprefix('No: ')}"


def context_obstacles(deployment: Deployment, context_tokens: int) -> Iterator[str]:
    model = deployment.model
    if model.context_tokens and context_tokens > model.context_tokens:
        yield (
            f"{model.name} is made for a context of {model.context_tokens:,} tokens, and this takes "
            f"{context_tokens:,}. Without RoPE scaling, a runtime refuses that or the output degrades."
        )


def devices_title(deployment: Deployment) -> str:
    if deployment.other_devices:
        return " + ".join(device.name for device in (deployment.device, *deployment.other_devices))
    return (f"{deployment.device_count} × " if deployment.device_count > 1 else "") + deployment.device.name

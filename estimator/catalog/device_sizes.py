"""The memory of one unit: the catalog's, or the size that its name or its log gives."""

from functools import cache

from estimator.catalog.tables import bundled_devices
from estimator.device import Device

# Memory that a driver reports, over the size as sold: some is reserved, and it may be in GB or GiB.
REPORTED_SHARE = (0.84, 1.1)
MOST_REFIT = 2  # cards are refitted with chips of twice the size
LEAST_STORAGE_GB = 64


def may_hold(device: Device, memory_gb: float) -> bool:
    if device.memory_gb is None:
        return True
    share = memory_gb / device.memory_gb
    return share <= REPORTED_SHARE[1] and (device.shares_memory or share >= REPORTED_SHARE[0])


def is_storage(device: Device, size_gb: float) -> bool:
    """Says whether the size is of storage, as in `iPhone 15 256GB` and `MacBook Air M2 512GB`."""
    is_too_large = "mobile" in device.traits or bool(size_conflict(device, size_gb))
    return device.shares_memory and size_gb >= LEAST_STORAGE_GB and is_too_large


def size_conflict(device: Device, size_gb: float) -> str | None:
    """Says why the device cannot have so much memory of its own."""
    if not device.memory_gb or size_gb <= MOST_REFIT * device.memory_gb:
        return None
    if device.shares_memory:
        return f"{device.name} is sold with at most {device.memory_gb:g} GB, not {size_gb:g}."
    return (
        f"{device.name} has {device.memory_gb:g} GB of VRAM, so {size_gb:g} GB cannot be its own. "
        "System RAM does not count as a card's memory."
    )


def _with_memory(device: Device, size_gb: float) -> Device:
    return device if size_gb == device.memory_gb else device.model_copy(update={"memory_gb": float(size_gb)})


def sized(device: Device, named_gb: float | None, reported_gb: float | None) -> Device:
    """A driver reports only a part of shared memory, so its figure counts only where it is the larger."""
    if named_gb and not size_conflict(device, named_gb):
        device = _with_memory(device, named_gb)
    if reported_gb and device.memory_gb and reported_gb > device.memory_gb * REPORTED_SHARE[1]:
        return _with_memory(device, reported_gb)
    return device


def has_own_size(device: Device) -> bool:
    """Says whether it is a catalog device with another memory size than the catalog's."""
    return _bundled_sizes().get((device.id, device.name), device.memory_gb) != device.memory_gb


def sized_name(device: Device, if_shared: bool = False) -> str:
    """Names it with its own size; `if_shared`, also with the largest that is sold, which the user's may not be."""
    if not (device.memory_gb and (has_own_size(device) or (if_shared and device.shares_memory))):
        return device.name
    return f"{device.name} with {device.memory_gb:g} GB{'' if device.shares_memory else ' of VRAM'}"


@cache
def _bundled_sizes() -> dict[tuple[str, str], float | None]:
    return {(device.id, device.name): device.memory_gb for device in bundled_devices()}

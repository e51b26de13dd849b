"""The devices that llama.cpp lists, and which of them did the work."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from estimator.vocabulary.backends import spell_backend
from ingest.patterns import lazy_pattern

MOST_DEVICES = 64
GB_PER_MIB = 2**20 / 1e9

_HANDLE = lazy_pattern(
    r"(CUDA|ROCm|HIP|MUSA|Vulkan|SYCL|Metal|MTL|(?:GPU)?OpenCL|HTP|CANN|WebGPU|RPC)([0-9]{0,3})"
)
_LIBRARIES = lazy_pattern(r"(?:Open)?BLAS|MKL|BLIS|NVPL|Accelerate|CPU|ZenDNN.*|", re.I)
_DRIVER = lazy_pattern(r" \([^()]{3,}\)")

Handle = tuple[str, int]  # a back end and a device's index in it


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_mib: float | None = None
    is_integrated: bool = False


@dataclass(frozen=True)
class Placement:
    backend: str | None = None
    device: str | None = None
    device_count: int | None = None
    memory_gb: float | None = None


def read_handle(text: str) -> Handle | None:
    """`CUDA1`, `Metal_Mapped` or `HTP0-REPACK`. None for system memory, such as `CPU` and `CUDA_Host`."""
    handle = _HANDLE.match(text)
    if handle is None or "_Host" in text:
        return None
    return spell_backend(handle[1]), int(handle[2] or 0)


def cpu_name(text: str) -> str | None:
    """Takes it from a list such as `MKL, AMD EPYC`, in which maths libraries pass for processors."""
    return next((name for name in map(str.strip, text.split(",")) if not _LIBRARIES.fullmatch(name)), None)


def place(used: Sequence[Handle], listed: dict[Handle, Gpu]) -> Placement:
    """One name for the devices used. Unlike ones are joined, so that none stands in for the others."""
    backend = next((backend for backend, _ in used if backend != "rpc"), "rpc")
    if backend == "hexagon":  # its handles are sessions on one NPU
        names = [gpu.name for (kind, _), gpu in listed.items() if kind == backend]
        return Placement(backend, max(["Hexagon", *names], key=len), 1)
    gpus = [gpu for handle in used if (gpu := _find(handle, listed))]
    backend = "rocm" if backend == "cuda" and ("rocm", 0) in listed else backend
    names = list(names_of(gpus))
    if len(set(names)) > 1:
        return Placement(backend, " + ".join(_DRIVER.sub("", name) for name in names), len(used))
    memory_mib = gpus[0].memory_mib if gpus else None
    return Placement(backend, names[0] if names else None, len(used), memory_mib and memory_mib * GB_PER_MIB)


def usually_used(backend: str, listed: dict[Handle, Gpu]) -> list[Handle]:
    """Unless told otherwise, llama.cpp leaves an integrated GPU idle beside a discrete one."""
    handles = [handle for handle in listed if handle[0] == backend]
    return [handle for handle in handles if not listed[handle].is_integrated] or handles


def names_of(gpus: Iterable[Gpu]) -> tuple[str, ...]:
    return tuple(gpu.name for gpu in gpus if gpu.name)


def _find(handle: Handle, listed: dict[Handle, Gpu]) -> Gpu | None:
    backend, index = handle
    # ROCm builds of 2024 call their devices CUDA.
    return listed.get(handle) or (listed.get(("rocm", index)) if backend == "cuda" else None)

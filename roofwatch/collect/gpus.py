"""This computer's GPUs: NVIDIA's by NVML, and AMD's cards by Linux's amdgpu driver."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pynvml

from ingest.machines import Gpu

DRM = Path("/sys/class/drm")
AMD_NAMES = Path("/usr/share/libdrm/amdgpu.ids")
HEAT_OR_SUPPLY = (
    pynvml.nvmlClocksEventReasonHwSlowdown
    | pynvml.nvmlClocksEventReasonSwThermalSlowdown
    | pynvml.nvmlClocksEventReasonHwThermalSlowdown
    | pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown
)  # without the power cap, which any full load reaches


class GpuState(NamedTuple):
    """Each figure is None where the driver does not offer it."""

    used_bytes: int | None = None
    busy_percent: int | None = None
    others_percent: int | None = None  # of that, by programs that were there before the command
    celsius: int | None = None
    clock_mhz: int | None = None
    is_throttled: bool | None = None
    limit_w: float | None = None
    default_limit_w: float | None = None


class Card(Protocol):
    gpu: Gpu

    def mark_others(self) -> None:
        """Takes the programs that are on it now for others'."""

    def state(self) -> GpuState: ...


@cache
def cards() -> tuple[Card, ...]:
    return (*_nvidia_cards(), *_amd_cards())


def _offered(call: Callable[..., Any], *arguments: object) -> Any:
    try:
        return call(*arguments)
    except pynvml.NVMLError:
        return None


class _NvidiaCard:
    def __init__(self, handle: object) -> None:
        memory = _offered(pynvml.nvmlDeviceGetMemoryInfo, handle)  # None where it is shared, as on a GB10
        self.gpu = Gpu(
            name=pynvml.nvmlDeviceGetName(handle),
            vendor="NVIDIA",
            memory_gb=memory and round(memory.total / 1e9, 2),
        )
        self._handle, self._others, self._read_at_us = handle, set[int](), 0

    def mark_others(self) -> None:
        """In a container the driver's process ids are the host's, so ours cannot be told by theirs."""
        lists = (pynvml.nvmlDeviceGetComputeRunningProcesses, pynvml.nvmlDeviceGetGraphicsRunningProcesses)
        self._others = {one.pid for listing in lists for one in _offered(listing, self._handle) or ()}
        self._read_at_us = time.time_ns() // 1000

    def state(self) -> GpuState:
        def read(call: Callable[..., Any], *arguments: object) -> Any:
            return _offered(call, self._handle, *arguments)

        memory, rates = read(pynvml.nvmlDeviceGetMemoryInfo), read(pynvml.nvmlDeviceGetUtilizationRates)
        reasons = read(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons)  # the name that every driver has
        limit_mw = read(pynvml.nvmlDeviceGetEnforcedPowerLimit)
        default_mw = read(pynvml.nvmlDeviceGetPowerManagementDefaultLimit)
        samples = read(pynvml.nvmlDeviceGetProcessUtilization, self._read_at_us)
        self._read_at_us = time.time_ns() // 1000
        others = {one.pid: one.smUtil for one in samples or () if one.pid in self._others}
        return GpuState(
            used_bytes=memory and memory.used,
            busy_percent=rates and rates.gpu,
            others_percent=None if samples is None else min(sum(others.values()), 100),
            celsius=read(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU),
            clock_mhz=read(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM),
            is_throttled=None if reasons is None else bool(reasons & HEAT_OR_SUPPLY),
            limit_w=limit_mw and limit_mw / 1000,
            default_limit_w=default_mw and default_mw / 1000,
        )


def _nvidia_cards() -> list[Card]:
    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return [card for handle in handles if (card := _offered(_NvidiaCard, handle))]
    except pynvml.NVMLError:  # no driver
        return []


def text_in(path: Path) -> str:
    """Reads one of the system's small files. It is empty where the system lacks the file, or hides it."""
    with suppress(OSError):
        return path.read_text(errors="replace").strip("\0\n ")
    return ""


class _AmdCard:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        ids = [text_in(folder / name).removeprefix("0x").upper() for name in ("device", "revision")]
        rows = ([cell.strip() for cell in row.split(",", 2)] for row in text_in(AMD_NAMES).splitlines())
        name = next((row[2] for row in rows if row[:2] == ids and row[2:]), text_in(folder / "product_name"))
        total_bytes = self._number("mem_info_vram_total")
        self.gpu = Gpu(
            name=name or "AMD GPU",
            vendor="AMD",
            memory_gb=round(total_bytes / 1e9, 2) if total_bytes else None,
        )

    def mark_others(self) -> None:
        """The driver does not tell programs apart here."""

    def state(self) -> GpuState:
        def scaled(name: str, divisor: int) -> int | None:
            return (number := self._number(f"hwmon/*/{name}")) and number // divisor

        return GpuState(
            used_bytes=self._number("mem_info_vram_used"),
            busy_percent=self._number("gpu_busy_percent"),
            celsius=scaled("temp1_input", 1000),
            clock_mhz=scaled("freq1_input", 10**6),
            limit_w=scaled("power1_cap", 10**6),
            default_limit_w=scaled("power1_cap_default", 10**6),
        )

    def _number(self, pattern: str) -> int | None:
        texts = map(text_in, self._folder.glob(pattern))
        return next((int(text) for text in texts if text.isdecimal()), None)


def _amd_cards() -> list[Card]:
    """Only a card with memory of its own names that memory's vendor."""
    return [_AmdCard(file.parent) for file in sorted(DRM.glob("renderD*/device/mem_info_vram_vendor"))]

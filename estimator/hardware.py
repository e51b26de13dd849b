"""The figures of the processors at work, where they depend on the memory fitted, on the host or on a mix of GPUs."""

import re
from typing import NamedTuple

from estimator.deployment import Deployment
from estimator.device import Device
from estimator.host_memory import memory_bandwidth

RATES = ("bandwidth_gb_s", "fp32_tflops", "fp16_tflops", "int8_tops", "fp8_tflops")

MOST_PC_GB_S = 110  # of two channels
# A PC often has faster memory than the catalog says: DDR5-6000 for a CPU's 5200, and beside an integrated
# GPU, LPDDR5X-7500 for DDR5-5600.
FASTER_MEMORY = {"cpu": 1.15, "gpu": 7500 / 5600}
# These Xeons nearly always come in pairs, and a virtual machine may span both without saying so. One model's
# decode gains little from the second: published runs reach 1.26 times the bandwidth of one.
IN_PAIRS = re.compile(r"Xeon (?:E5-[24]|E7-|Silver|Gold|Platinum)")
SECOND_SOCKET = 1.3

# The middle of the span from six cores on DDR4-2400 (38 GB/s) to sixteen on DDR5-6400 (102 GB/s).
DESKTOP_CPU = Device(
    id="desktop-cpu",
    name="an ordinary desktop CPU",
    kind="cpu",
    bandwidth_gb_s=62,
    fp32_tflops=1.2,
    int8_tops=3.6,
    traits=("shared-memory",),
)
# A ceiling must hold for any host. This is one socket with twelve channels of DDR5-6400.
SERVER_CPU = Device(
    id="server-cpu",
    name="the fastest server CPU",
    kind="cpu",
    bandwidth_gb_s=614,
    fp32_tflops=25,
    int8_tops=100,
)


class HardwareFigures(NamedTuple):
    """The two are the same unless something is left open."""

    likely: Device  # for the expected speed
    fastest: Device  # for the ceiling


def device_figures(deployment: Deployment) -> HardwareFigures:
    device = deployment.device
    if deployment.other_devices:
        return _blend((device, *deployment.other_devices))
    return _fitted_with(device, deployment.host_memory if device.shares_memory else None)


def host_figures(deployment: Deployment) -> HardwareFigures | None:
    """Gives None unless the CPU does part of the work beside an accelerator."""
    if not deployment.uses_host:
        return None
    if deployment.host is None and deployment.device.shares_memory:
        # The chip's own CPU is on the same memory, of which it reaches no more than a fast desktop's.
        bandwidth = device_figures(deployment).fastest.bandwidth_gb_s
        return HardwareFigures(
            _with_bandwidth(DESKTOP_CPU, min(bandwidth, 2 * DESKTOP_CPU.bandwidth_gb_s)),
            _with_bandwidth(SERVER_CPU, bandwidth),
        )
    return _fitted_with(deployment.host or DESKTOP_CPU, deployment.host_memory)


def has_pc_memory(device: Device) -> bool:
    return (
        device.shares_memory and device.vendor in ("AMD", "Intel") and device.bandwidth_gb_s <= MOST_PC_GB_S
    )


def _fitted_with(device: Device, memory: str | None) -> HardwareFigures:
    fastest = SERVER_CPU if device == DESKTOP_CPU else device.family_best or device
    if device.measured:
        return HardwareFigures(device, device)
    if not memory:
        if IN_PAIRS.search(device.name) and not device.from_family:
            fastest = _with_bandwidth(device, SECOND_SOCKET * device.bandwidth_gb_s)
        elif has_pc_memory(device) and not device.from_family:
            fastest = _with_bandwidth(device, FASTER_MEMORY.get(device.kind, 1) * device.bandwidth_gb_s)
        return HardwareFigures(device, fastest)
    likely_gb_s, most_gb_s = memory_bandwidth(memory, device.bandwidth_gb_s)
    if device.from_family:  # it may have more channels than its relatives
        most_gb_s = memory_bandwidth(memory, fastest.bandwidth_gb_s).most
    if fastest is SERVER_CPU:
        fastest = fastest.model_copy(update={"name": "the CPU"})
    return HardwareFigures(_with_bandwidth(device, likely_gb_s), _with_bandwidth(fastest, most_gb_s))


def _with_bandwidth(device: Device, bandwidth_gb_s: float) -> Device:
    share = device.reachable_share
    if share < 1:  # a narrow port stays as narrow, whatever the memory behind it
        share = min(share * device.bandwidth_gb_s / bandwidth_gb_s, 1)
    return device.model_copy(update={"bandwidth_gb_s": round(bandwidth_gb_s, 1), "reachable_share": share})


def _blend(devices: tuple[Device, ...]) -> HardwareFigures:
    """Layers go to unlike GPUs by memory size unless told otherwise, so the ceiling allows any split."""
    sizes = [device.memory_gb or 1 for device in devices]
    likely, fastest = {}, {}
    for name in RATES:
        # A GPU with no rate in a narrow precision computes in a wider one.
        rates = [getattr(each, name) or each.fp32_tflops or each.fp16_tflops or 0 for each in devices]
        if all(rates) and any(getattr(each, name) for each in devices):
            likely[name] = round(
                sum(sizes) / sum(size / rate for size, rate in zip(sizes, rates, strict=True)), 2
            )
            fastest[name] = max(rates)
    # The kernels of the GPU that takes the most time matter most.
    slowest = max(devices, key=lambda device: (device.memory_gb or 1) / device.bandwidth_gb_s)
    return HardwareFigures(slowest.model_copy(update=likely), devices[0].model_copy(update=fastest))

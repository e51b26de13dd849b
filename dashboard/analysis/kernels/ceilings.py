"""A timing beside its roofline: max(FLOPs / peak, bytes / bandwidth)."""

from dataclasses import dataclass

from dashboard.analysis.kernels.points import Point, spell_time
from dashboard.analysis.kernels.work import Work, operator_of, work_of
from dashboard.analysis.wording import figure
from estimator.device import Device, Precision
from ingest.parsers.kernels.vocabulary import DEVICE_WORDS, words

# Bytes of one value, and the peaks that can compute on it.
_FORMATS: dict[str, tuple[float, tuple[Precision, ...]]] = {
    "fp32": (4, ("fp32",)),
    "fp16": (2, ("fp16", "fp32")),
    "bf16": (2, ("bf16", "fp32")),
    "fp8": (1, ("fp8", "fp16", "fp32")),
    "int8": (1, ("int8", "fp16", "fp32")),
}
_LARGEST_CACHE_MB = 256
_COUNTED_OPERATORS = ("matmul", "attention", "rope", "norm")


@dataclass(frozen=True)
class Ceiling:
    point: Point
    work: Work
    device: Device
    precision: str
    peak_tflops: float

    @property
    def bytes(self) -> float:
        return self.work.elements * _FORMATS[self.precision][0]

    @property
    def compute_ms(self) -> float:
        return self.work.flops / self.peak_tflops / 1e9

    @property
    def memory_ms(self) -> float:
        return self.bytes / self.device.bandwidth_gb_s / 1e6

    @property
    def time_ms(self) -> float:
        return max(self.compute_ms, self.memory_ms)

    @property
    def least_ms(self) -> float:
        """With the benefit of every doubt: tensor cores, a mask, narrower values, inputs in the cache."""
        is_sure = self.point.precision not in (None, "fp32")
        peak_tflops = self.peak_tflops if is_sure else max(self.peak_tflops, self.device.fp16_tflops or 0)
        moved = self.bytes if self.point.precision else self.bytes / 2
        is_cached = moved <= 2e6 * (self.device.cache_mb or _LARGEST_CACHE_MB)
        memory_ms = 0 if is_cached else moved / self.device.bandwidth_gb_s / 1e6
        return max(self.work.flops * self.work.least_share / peak_tflops / 1e9, memory_ms)

    @property
    def bound(self) -> str:
        return "compute" if self.compute_ms > self.memory_ms else "memory"

    @property
    def share(self) -> float:
        return self.time_ms / self.point.time_ms

    @property
    def achieved_tflops(self) -> float:
        return self.work.flops / self.point.time_ms / 1e9

    @property
    def achieved_gb_s(self) -> float:
        return self.bytes / self.point.time_ms / 1e6

    @property
    def arithmetic(self) -> tuple[str, str]:
        return (
            f"Compute: {figure(self.work.flops / 1e9)} GFLOP / {figure(self.peak_tflops)} TFLOP/s = "
            f"{spell_time(self.compute_ms)}.",
            f"Memory: {figure(self.bytes / 1e6)} MB in {self.precision} / "
            f"{figure(self.device.bandwidth_gb_s)} GB/s = {spell_time(self.memory_ms)}.",
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        is_guess = self.point.kernel.setup.origins.device == "guess"
        caveats = (
            self.work.assumption,
            not self.point.precision
            and "The log names no number format, so fp32 is assumed. Give it as the quantisation, such as F16.",
            is_guess and f"The log names {self.device.name}, but not that this kernel ran on it.",
            self.device.unverified and f"The catalog's figures for {self.device.name} are partly unverified.",
        )
        return tuple(caveat for caveat in caveats if caveat)


def has_roofline(point: Point) -> bool:
    """Whether it is an operator whose work can be counted, given its shape."""
    return operator_of(point) in _COUNTED_OPERATORS


def ceiling_of(point: Point) -> Ceiling | str:
    """Or what a ceiling needs, in a sentence."""
    device, work = point.timings[0].device, work_of(point)
    if work is None:
        if point.kernel.profile_row:
            return "Profile with record_shapes=True and print key_averages(group_by_input_shape=True)."
        return (
            "The ceiling is known for a forward matmul, bmm, attention, RoPE or norm of known shape. Name "
            "the operator and all its sizes, such as M, N and K, in the test's id or above the time."
        )
    if device is None:
        setup = point.kernel.setup
        unknown = f"{setup.device} is not one device of the catalog. " if setup.device else ""
        host = f" The log names only the host's CPU, {setup.hardware.cpu}." if setup.hardware.cpu else ""
        return f"{unknown}Name the device.{'' if unknown else host}"
    if is_on_cpu(point) not in (None, device.kind == "cpu"):
        return f"This timing was not made on {device.name}. Add it as a log of its own, with its device."
    if device.kind == "cpu" and point.params.get("threads") == 1:
        return "The ceiling is that of all cores, and this ran on one thread. Time it with all of them."
    precision = point.precision or "fp32"
    peaks = [device.peak_tflops(name) for name in _FORMATS[precision][1]] if precision in _FORMATS else []
    if not any(peaks):
        known = "" if point.precision else " Give the number format as the quantisation, such as F16."
        return f"The catalog has no {precision} peak for {device.name}.{known}"
    return Ceiling(point, work, device, precision, max(filter(None, peaks)))


def is_on_cpu(point: Point) -> bool | None:
    """What the timing itself says, or None."""
    if row := point.kernel.profile_row:
        return row == "host operator"
    name_words = words(f"{point.name} {point.variant} {point.params.get('device', '')}")
    places = {word in ("cpu", "numpy") for word in name_words if word in DEVICE_WORDS or word == "numpy"}
    return places.pop() if len(places) == 1 else None

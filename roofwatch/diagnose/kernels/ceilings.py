"""A timing beside its roofline: max(FLOPs / peak, bytes / bandwidth)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from estimator.device import Device, Precision
from ingest.parsers.kernels.vocabulary import DEVICE_WORDS, precision_in, words
from roofwatch.diagnose.kernels.ggml_work import GGML_FORMATS
from roofwatch.diagnose.kernels.points import Point, spell_params, spell_time
from roofwatch.diagnose.kernels.work import operator_of, work_of
from roofwatch.diagnose.kernels.work_counts import KernelWork, rate_work
from roofwatch.wording import figure


class _Format(NamedTuple):
    value_bits: float
    peaks: tuple[Precision, ...]  # those that can compute on it
    weight_bits: float | None = None


_FORMATS = {
    "fp32": _Format(32, ("fp32",)),
    "fp16": _Format(16, ("fp16", "fp32")),
    "bf16": _Format(16, ("bf16", "fp32")),
    "fp8": _Format(8, ("fp8", "fp16", "fp32")),
    "int8": _Format(8, ("int8", "fp16", "fp32")),
    "int4": _Format(16, ("int8", "fp16", "fp32"), weight_bits=4),
    "fp4": _Format(16, ("fp4", "fp8", "fp16", "fp32"), weight_bits=4),
}
_LARGEST_CACHE_MB = 256
_BOUND_BY_COMPUTE = ("matmul", "attention", "convolution", "moe")  # once they are large
_WITH_SHAPES = ("torch-profiler", "torch-trace", *GGML_FORMATS)


@dataclass(frozen=True)
class Ceiling:
    point: Point
    work: KernelWork
    device: Device
    precision: str
    peak_precision: Precision  # the device may have no peak in the kernel's own format
    peak_tflops: float

    @property
    def bytes(self) -> float:
        work, usual = self.work, _FORMATS[self.precision]
        value_bits = work.value_bits or usual.value_bits
        weight_bits = work.weight_bits or usual.weight_bits or value_bits
        return ((work.elements - work.weights) * value_bits + work.weights * weight_bits) / 8

    @property
    def is_format_known(self) -> bool:
        return bool(self.work.precision or self.point.precision)

    @property
    def has_shape(self) -> bool:
        """Without one, a rate is held against the device's peak."""
        return bool(self.work.shape) or not self.point.is_rate

    @property
    def call_ms(self) -> float:
        """The measured time, or what a rate comes to for this work. The latter is never shown as measured."""
        point = self.point
        if point.unit == "TFLOP/s":
            return self.work.flops / point.figure / 1e9
        return self.bytes / point.figure / 1e6 if point.is_rate else point.time_ms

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
        """Gives it with the benefit of every doubt: tensor cores, a mask, narrower values, inputs in the cache."""
        # The catalog has no INT4 peaks, and not every FP4 one.
        four_bit_tflops = self.peak_tflops * (1 if self.peak_precision == "fp4" else 2)
        fastest = {"fp32": self.device.fp16_tflops or 0, "fp4": four_bit_tflops, "int4": four_bit_tflops}
        peak_tflops = max(self.peak_tflops, fastest.get(self.precision, 0))
        if self.point.is_rate and not self.is_format_known:
            peak_tflops = max(peak_tflops, self.device.fp8_tflops or 0, self.device.int8_tops or 0)
        moved = self.bytes if self.is_format_known else self.bytes / 2
        is_cached = moved <= 2e6 * (self.device.cache_mb or _LARGEST_CACHE_MB)
        memory_ms = 0 if is_cached else moved / self.device.bandwidth_gb_s / 1e6
        compute_ms = self.work.flops * self.work.least_share / peak_tflops / 1e9
        # A script counts its work in its own way, so a rate disproves only the peak of its own unit.
        return {"TFLOP/s": compute_ms, "GB/s": memory_ms}.get(self.point.unit, max(compute_ms, memory_ms))

    @property
    def bound(self) -> str:
        return "compute" if self.compute_ms > self.memory_ms else "memory"

    @property
    def share(self) -> float:
        return self.time_ms / self.call_ms

    @property
    def achieved_tflops(self) -> float:
        return self.work.flops / self.call_ms / 1e9

    @property
    def achieved_gb_s(self) -> float:
        return self.bytes / self.call_ms / 1e6

    @property
    def where(self) -> str:
        """Words the shape, to follow a figure."""
        text = self.work.shape_text if self.has_shape else spell_params(self.point.params)
        weights = f" with {name} weights" if (name := self.point.params.get("type_a")) else ""
        return f" at {text}{weights}" if text else ""

    @property
    def against(self) -> str:
        """Words the measurement beside the ceiling, in the log's own unit."""
        point = self.point
        ceiling = (
            f"{figure(point.figure / self.share)} {point.unit}" if point.is_rate else spell_time(self.time_ms)
        )
        return f"{point.spelled} against {ceiling}"

    @property
    def on_every_candidate(self) -> list["Ceiling"]:
        """Where the device's name fits several, a finding must hold for each."""
        others = (ceiling_of(self.point, device) for device in self.point.timings[0].devices.candidates)
        return [self, *(other for other in others if isinstance(other, Ceiling))]

    @property
    def arithmetic(self) -> tuple[str, ...]:
        if not self.has_shape:
            peaks = (
                self.work.flops and f"Peak: {figure(self.peak_tflops)} TFLOP/s in {self.peak_precision}.",
                self.work.elements and f"Peak: {figure(self.device.bandwidth_gb_s)} GB/s.",
            )
            return tuple(peak for peak in peaks if peak)
        return (
            f"Compute: {figure(self.work.flops / 1e9)} GFLOP / {figure(self.peak_tflops)} TFLOP/s in "
            f"{self.peak_precision} = {spell_time(self.compute_ms)}.",
            f"Memory: {figure(self.bytes / 1e6)} MB / "
            f"{figure(self.device.bandwidth_gb_s)} GB/s = {spell_time(self.memory_ms)}.",
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        is_guess = self.point.kernel.setup.origins.device == "guess"
        point = self.point
        needs_format = self.has_shape or point.unit != "GB/s"
        labels = " ".join([point.name, point.variant, *map(str, point.params.values())])
        is_from_caption = self.precision == point.kernel.caption_precision and not precision_in(labels)
        caveats = (
            *point.unit_caveats,
            self.work.assumption,
            needs_format
            and is_from_caption
            and f"The text above the table names {self.precision}, so that is assumed.",
            needs_format
            and not self.is_format_known
            and "The log names no number format, so fp32 is assumed. Give it as the quantisation, such as F16.",
            is_guess and f"The log names {self.device.name}, but not that this kernel ran on it.",
            self.point.timings[0].devices.caveat,
            self.device.caveat,
        )
        return tuple(caveat for caveat in caveats if caveat)


def ceiling_of(point: Point, on: Device | None = None) -> Ceiling | str:
    """Gives the ceiling, or else a sentence on what it needs."""
    key = on.id if on else None
    if key not in point.ceilings:
        point.ceilings[key] = _ceiling_of(point, on)
    return point.ceilings[key]  # type: ignore[no-any-return]


def ceilings_of(points: Iterable[Point]) -> list[Ceiling]:
    """Leaves out the points that have none."""
    return [each for each in map(ceiling_of, points) if isinstance(each, Ceiling)]


def _ceiling_of(point: Point, on: Device | None) -> Ceiling | str:
    device, work = on or point.timings[0].device, work_of(point)
    if point.is_rate:
        work = _work_of_rate(point, work)
    if work is None or point.params.get("dtype") == "integer":
        if point.kernel.profile_row:
            return _needs_of_row(point)
        return (
            "The ceiling is known for a forward matmul, attention, RoPE, norm, softmax or activation of known "
            "shape. Name the operator and all its sizes, such as M, N and K, in the test's id or above the time."
        )
    if device is None:
        setup = point.kernel.setup
        unknown = f"{setup.device} does not match exactly one device in the catalog. " if setup.device else ""
        host = f" The log names only the host's CPU, {setup.hardware.cpu}." if setup.hardware.cpu else ""
        return f"{unknown}Name the device.{'' if unknown else host}"
    if is_on_cpu(point) not in (None, device.kind == "cpu"):
        return f"This timing was not made on {device.name}. Add it as a log of its own, with its device."
    if device.kind == "cpu" and point.params.get("threads") == 1:
        return "The ceiling is that of all cores, and this ran on one thread. Time it with all of them."
    precision = work.precision or point.precision or "fp32"
    if not work.flops and not work.shape and precision not in _FORMATS:
        precision = "fp32"  # bandwidth is the same in every format
    usable = _FORMATS[precision].peaks if precision in _FORMATS else ()
    peaks = {name: peak for name in usable if (peak := device.peak_tflops(name))}
    if not peaks:
        known = "" if point.precision else " Give the number format as the quantisation, such as F16."
        return f"The catalog has no {precision} peak for {device.name}.{known}"
    fastest = max(peaks, key=peaks.__getitem__)
    return Ceiling(point, work, device, precision, fastest, peaks[fastest])


def _work_of_rate(point: Point, counted: KernelWork | None) -> KernelWork:
    """Scripts agree on the FLOPs of a product, but not on those of a softmax."""
    kernel, operator = point.kernel, operator_of(point)
    if counted and (point.unit == "GB/s" or counted.operator in _BOUND_BY_COMPUTE):
        return counted
    work = rate_work(operator or "kernel", kernel.tflops, kernel.gb_s)
    is_of_its_bound = operator is None or (kernel.tflops if operator in _BOUND_BY_COMPUTE else kernel.gb_s)
    # A collective is bound by the link.
    return work._replace(may_be_more=operator == "collective" or not is_of_its_bound)


def _needs_of_row(point: Point) -> str:
    if point.kernel.format not in _WITH_SHAPES:
        return "This profiler records no shapes, so its operators have no ceiling."
    if point.kernel.format in GGML_FORMATS:
        if "m" in point.params and "type_a" not in point.params and point.timings[0].quant is None:
            return "This build prints no weight types. Name the quantisation."
        return "llama.cpp does not print the whole shape of these operators."
    if "shapes" in point.params:
        return "The work of these operators cannot be counted from their shapes."
    return "Profile with record_shapes=True, and export the trace or print it with group_by_input_shape=True."


def is_on_cpu(point: Point) -> bool | None:
    """What the timing itself says, or None."""
    if row := point.kernel.profile_row:
        return row == "host operator"
    name_words = words(f"{point.name} {point.variant} {point.params.get('device', '')}")
    places = {word in ("cpu", "numpy") for word in name_words if word in DEVICE_WORDS or word == "numpy"}
    return places.pop() if len(places) == 1 else None

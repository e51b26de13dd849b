"""A device: its memory, its bandwidth and its dense peaks."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from estimator.record import PositiveFigure, Size, Validated
from estimator.vocabulary.backends import ENGINES, spell_backend

Precision = Literal["fp32", "fp16", "bf16", "int8", "fp8", "fp4"]
DeviceKind = Literal["gpu", "cpu", "npu", "soc"]
Trait = Literal["hbm", "workstation", "low-power", "two-dies", "mobile", "shared-memory"]

PEAKS = ("fp32_tflops", "fp16_tflops", "int8_tops", "fp8_tflops", "fp4_tflops")
ARCHITECTURES_WITHOUT_BF16 = (
    "Maxwell",
    "Pascal",
    "Volta",
    "Turing",
    "GCN",
    "RDNA 1",
    "RDNA 2",
    "Da Vinci (V200)",
)


class Device(Validated):
    id: str = Field(min_length=1, max_length=200)
    name: str = Field(min_length=1, max_length=200)
    kind: DeviceKind  # a soc row stands for the chip's GPU
    bandwidth_gb_s: PositiveFigure
    chip: str | None = None  # where the row is one engine or variant of several, the name that they share
    vendor: str | None = None
    architecture: str | None = None
    memory_gb: PositiveFigure | None = (
        None  # as sold, which is in GiB; the largest variant if memory is shared
    )
    fp32_tflops: PositiveFigure | None = None
    fp16_tflops: PositiveFigure | None = None
    int8_tops: PositiveFigure | None = None
    fp8_tflops: PositiveFigure | None = None
    fp4_tflops: PositiveFigure | None = None
    link_gb_s: PositiveFigure | None = None  # to another of its kind, one way; None is PCIe
    cache_mb: PositiveFigure | None = None  # the last level
    cache_bandwidth_gb_s: PositiveFigure | None = None
    gpu_cores: Size | None = None
    cpu_cores: Size | None = None  # physical, efficiency cores included
    integrated_gpu: str | None = None  # of a CPU, the id of the GPU on its chip
    reachable_share: float = Field(default=1.0, gt=0, le=1)  # of the bandwidth, behind a narrow port
    traits: tuple[Trait, ...] = ()
    aliases: tuple[str, ...] = ()
    source: str = ""
    note: str = ""
    unverified: bool = False
    measured: bool = False
    # Only of a part that the catalog lacks: the figures for its ceiling. Its `source` names its relatives.
    family_best: "Device | None" = None

    @field_validator("kind", mode="before")
    @classmethod
    def _in_any_case(cls, kind: object) -> object:
        return kind.strip().lower() if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _has_a_peak(self) -> Self:
        if not (self.fp32_tflops or self.fp16_tflops or self.int8_tops):
            raise ValueError("a peak is missing: give fp32_tflops, fp16_tflops or int8_tops")
        return self

    def peak_tflops(self, precision: Precision) -> float | None:
        """The dense rate in that precision, or None if the device has none."""
        if precision == "bf16":
            lacks_it = (self.architecture or "").startswith(ARCHITECTURES_WITHOUT_BF16)
            return None if lacks_it else self.fp16_tflops
        peaks = {
            "fp32": self.fp32_tflops,
            "fp16": self.fp16_tflops,
            "int8": self.int8_tops,
            "fp8": self.fp8_tflops,
            "fp4": self.fp4_tflops,
        }
        return peaks.get(precision)

    @property
    def caveat(self) -> str | None:
        """Says why its figures may be wrong, for whatever rests on them."""
        if self.from_family:
            return (
                f"The catalog lacks {self.name}, so this is a rough prediction from its family. Its figures "
                f"follow its nearest relatives ({self.source}), and its ceiling is well above the family's best."
            )
        if busy := re.match(r"The CPU was \d+% busy", self.note):
            return (
                f"{busy[0]} when {self.name} was measured, so its ceilings are too low. "
                "Measure it again when it is idle."
            )
        return f"The catalog's figures for {self.name} are partly unverified." if self.unverified else None

    @property
    def from_family(self) -> bool:
        return self.family_best is not None

    @property
    def shares_memory(self) -> bool:
        return self.kind in ("cpu", "soc") or "shared-memory" in self.traits


def engine_of(device: Device) -> str:
    return "gpu" if device.kind == "soc" else device.kind


def is_card(device: Device | None) -> bool:
    """Says whether it is a GPU with memory of its own."""
    return device is not None and device.kind == "gpu" and not device.shares_memory


def can_drive(backend: str, device: Device) -> bool:
    """A back end that is not known here may drive anything."""
    return ENGINES.get(spell_backend(backend), engine_of(device)) == engine_of(device)

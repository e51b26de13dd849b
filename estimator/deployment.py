"""What runs where, with which settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from estimator.device import Device, can_drive, engine_of
from estimator.errors import EstimateError
from estimator.host_memory import memory_bandwidth
from estimator.model import Model
from estimator.quant import CACHE_BITS, Quant
from estimator.record import MOST_COUNT, PositiveCount, Size, Validated
from estimator.vocabulary.backends import ENGINES, spell_backend
from estimator.vocabulary.settings import CACHE_TYPES, PREDICTED_SETTINGS, Settings, SettingValue

PLAUSIBLE_BITS = (0.8, 40)


class Deployment(Validated, Settings):
    """A setting left as None is unknown: the usual one is taken, and listed as an assumption."""

    model: Model
    quant: Quant
    device: Device
    device_count: Size = 1
    backend: str | None = None
    runtime: str | None = None
    weight_bytes: int | None = Field(default=None, gt=0)  # the real size of the tensors
    host: Device | None = None  # the CPU that runs what is not offloaded
    host_memory: str | None = None  # such as DDR5-6000 x2; also a CPU's or an integrated GPU's own
    other_devices: tuple[Device, ...] = ()  # unlike GPUs that share the layers with `device`, one entry each

    # These settings place the work, so a prediction cannot leave them open.
    split: Literal["layer", "tensor"] = "layer"
    cpu_layers: PositiveCount = 0
    cpu_expert_layers: PositiveCount = 0
    cpu_ffn_layers: PositiveCount = 0
    cache_on_host: bool = False

    def __init__(self, model: Model, quant: Quant, device: Device, **settings: object) -> None:
        super().__init__(model=model, quant=quant, device=device, **settings)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="after")
    def _can_be_predicted(self) -> Self:
        for name, value in self.chosen().items():
            if name not in PREDICTED_SETTINGS:
                raise ValueError(f"{name} is not a setting that the estimator uses")
            if type(value) is int and not 0 < value <= MOST_COUNT:
                raise ValueError(f"{name} is {value}: it must be from 1 to {MOST_COUNT:,}")
        if self.backend and not can_drive(self.backend, self.device):
            engine = ENGINES[spell_backend(self.backend)]
            raise EstimateError(
                f"The {self.backend} back end uses the {engine.upper()}, and the figures of "
                f"{self.device.name} are those of a {engine_of(self.device).upper()}. "
                "Choose the device that did the work, or another back end."
            )
        for field in CACHE_TYPES:
            if (name := getattr(self, field)) and name.lower() not in CACHE_BITS:
                raise EstimateError(f"{field} is {name!r}: it must be one of {', '.join(CACHE_BITS)}.")
        bits = self.weight_bytes and 8 * self.weight_bytes / self.model.parameters
        if bits and not PLAUSIBLE_BITS[0] <= bits <= PLAUSIBLE_BITS[1]:
            raise EstimateError(
                f"The weights take {self.weight_bytes:,} bytes, which would be {bits:.2g} bits a weight of "
                f"{self.model.name}. Check that this is the model that ran."
            )
        if self.host_memory and (self.uses_host or self.device.shares_memory):
            memory_bandwidth(self.host_memory)
        return self

    def chosen(self) -> dict[str, SettingValue | bool]:
        """Gives the settings that are not left as usual."""
        fields = Deployment.model_fields
        return {
            name: value
            for name, value in self.stated().items()
            if name not in fields or value != fields[name].default
        }

    @property
    def real_weight_bytes(self) -> int | None:
        return self.weight_bytes or (
            self.model.file_bytes if self.model.file_quant == self.quant.name else None
        )

    @property
    def uses_host(self) -> bool:
        """Says whether the CPU does part of the work beside an accelerator."""
        has_moved_experts = self.cpu_expert_layers and self.model.experts
        return self.device.kind != "cpu" and bool(
            self.cpu_layers or has_moved_experts or self.cpu_ffn_layers or self.cache_on_host
        )

    @property
    def devices_sharing(self) -> int:
        return 1 + len(self.other_devices) if self.other_devices else self.device_count

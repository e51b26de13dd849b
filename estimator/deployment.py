"""What runs where, with which settings."""

from typing import Literal

from pydantic import Field

from estimator.device import Device
from estimator.model import Model
from estimator.quant import Quant
from estimator.record import Count, Record, Size


class Deployment(Record):
    """A setting left as None is unknown: the estimate takes the usual one, and lists that as an assumption."""

    model: Model
    quant: Quant
    device: Device
    device_count: Size = 1
    backend: str | None = None
    runtime: str | None = None
    split: Literal["layer", "tensor"] = "layer"
    flash_attention: bool | None = None
    key_cache_type: str | None = None
    value_cache_type: str | None = None
    micro_batch: Size | None = None
    graph_tokens: Size | None = None  # Qualcomm's AR-N: every prefill pass computes N tokens
    weight_bytes: int | None = Field(default=None, gt=0)  # the real size of the tensors
    cpu_layers: Count = 0
    cpu_expert_layers: Count = 0
    host: Device | None = None  # the CPU that runs those layers

    def __init__(self, model: Model, quant: Quant, device: Device, **settings: object) -> None:
        super().__init__(model=model, quant=quant, device=device, **settings)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

"""Which devices can serve a model, and which models run well on a device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from estimator import Device, Model
from estimator.catalog.device_groups import count_conflict, likeliest_device
from estimator.catalog.device_sizes import size_conflict
from estimator.record import PositiveFigure
from estimator.serving.sizing import Demand, Option, Shortfall, size_for
from ingest.errors import UnusableInput
from ingest.setups import Frozen
from roofwatch.diagnose.catalog import UserCatalog

DeviceKind = Literal["gpu", "soc", "cpu", "npu"]
SortOrder = Literal["speed", "users", "memory", "size"]

READING_TPS = 10  # the floor for "runs well", where none is given
RANKS: dict[SortOrder, Callable[[Option], tuple[float, ...]]] = {
    "speed": lambda one: (one.deployment.device_count, -one.user_decode_tps),
    "users": lambda one: (one.deployment.device_count, -one.max_users),
    "memory": lambda one: (one.deployment.device_count, one.capacity_gb, -one.user_decode_tps),
    "size": lambda one: (one.deployment.device_count, -one.deployment.model.parameters),
}


class DeviceFilter(Frozen):
    """Those of the catalog to look at. Memory is one device's, as sold."""

    kind: DeviceKind | None = None
    vendor: str | None = None
    min_memory_gb: PositiveFigure | None = None
    max_memory_gb: PositiveFigure | None = None

    def has(self, device: Device) -> bool:
        memory_gb = device.memory_gb
        return (
            self.kind in (None, device.kind)
            and (not self.vendor or self.vendor.casefold() == (device.vendor or "").casefold())
            and (not memory_gb or (self.min_memory_gb or 0) <= memory_gb <= (self.max_memory_gb or memory_gb))
        )


@dataclass(frozen=True)
class Options:
    demand: Demand
    order: SortOrder
    model: Model | None  # one of these two is given, and the other is looked for
    device: Device | None
    options: list[Option]
    shortfalls: list[Shortfall]  # the nearest misses first
    left_out: int  # devices of unknown memory or without the format, or models made for a shorter context


def devices_for(
    known: UserCatalog, model: str | Model, demand: Demand, among: DeviceFilter, order: SortOrder
) -> Options:
    if isinstance(model, str):
        model = known.find_model(model).require()
    demand = demand.model_copy(update={"quant": demand.quant or model.file_quant})
    devices = [device for device in known.catalog.devices if among.has(device)]
    sized = [
        size_for(model, device, demand, known.catalog) if device.memory_gb else None for device in devices
    ]
    return _ranked(demand, order, model, None, sized)


def models_for(
    known: UserCatalog, name: str, demand: Demand, memory_gb: float | None, order: SortOrder
) -> Options:
    """`memory_gb` is one unit's own. All the devices of a name such as `2x RTX 3090` are used."""
    match = known.find_group(name, memory_gb=memory_gb)
    if match.others:
        raise UnusableInput("A plan takes one kind of device. For mixed GPUs, use `roofwatch estimate`.")
    device = likeliest_device(match)
    if memory_gb is not None:
        device = _fitted_with(known.catalog.find_device(device.id).require(), memory_gb)
    if conflict := count_conflict(name, match, demand.max_devices):
        raise UnusableInput(conflict)
    devices = {"max_devices": match.count or demand.max_devices or 1, "uses_all": bool(match.count)}
    demand = Demand(**demand.model_dump() | devices)
    if not device.memory_gb:
        raise UnusableInput(
            f"The catalog has no memory size for {device.name}. Give the memory that yours has."
        )
    demand = demand.model_copy(update={"min_tps": demand.min_tps or READING_TPS})
    sized = [
        size_for(model, device, demand, known.catalog)
        if demand.depth <= (model.context_tokens or demand.depth)
        else None
        for model in known.catalog.models
    ]
    return _ranked(demand, order, None, device, sized)


def _fitted_with(device: Device, memory_gb: float) -> Device:
    if conflict := size_conflict(device, memory_gb):
        raise UnusableInput(conflict)
    return Device(**device.model_dump() | {"memory_gb": memory_gb})


def _ranked(
    demand: Demand,
    order: SortOrder,
    model: Model | None,
    device: Device | None,
    sized: list[Option | Shortfall | None],
) -> Options:
    options = sorted((one for one in sized if isinstance(one, Option)), key=RANKS[order])
    shortfalls = sorted(
        (one for one in sized if isinstance(one, Shortfall)), key=lambda one: one.lacks_gb or float("inf")
    )
    return Options(
        demand, order, model, device, options, shortfalls, len(sized) - len(options) - len(shortfalls)
    )

"""Which devices can serve a model, which models run well on a device, and how to run one on the other."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from estimator import Device, Model
from estimator.catalog import Catalog
from estimator.catalog.device_groups import count_conflict, likeliest_device
from estimator.catalog.device_sizes import has_own_size, size_conflict
from estimator.deployment import Deployment
from estimator.host_memory import memory_bandwidth
from estimator.plan import USUAL_MICRO_BATCH
from estimator.record import PositiveFigure
from estimator.serving.sizing import Demand, Option, Shortfall, formats_for, size_for, split_for
from ingest.errors import UnusableInput
from ingest.setups import Frozen
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.planning.device_classes import class_of, is_consumer_card, is_mainstream

DeviceKind = Literal["gpu", "soc", "cpu", "npu"]
SortOrder = Literal["hardware", "current", "precision", "speed", "users", "memory", "size"]

READING_TPS = 10  # the floor for "runs well", where none is given
USUAL_RAM_GB = 32
MOST_DESKTOP_RAM_GB = 128  # where the device is looked for, so is the RAM


def _hardware_rank(option: Option) -> tuple[float, ...]:
    """There are no prices, so less memory and then less bandwidth stand for less hardware."""
    deployment, device = option.deployment, option.deployment.device
    size = (deployment.device_count, option.capacity_gb, device.bandwidth_gb_s)
    return class_of(deployment), not is_mainstream(device), *size


def _precision_rank(option: Option) -> tuple[float, ...]:
    """The widest format that runs well, then those with a lossy cache. Those that are slow or need RAM go by speed."""
    deployment = option.deployment
    if deployment.uses_host or option.user_decode_tps < READING_TPS:
        return deployment.device_count, 2, -option.user_decode_tps
    return deployment.device_count, deployment.key_cache_type is not None, -deployment.quant.layer_bits


RANKS: dict[SortOrder, Callable[[Option], tuple[float, ...]]] = {
    "hardware": _hardware_rank,
    "current": lambda one: (one.deployment.device_count, -one.deployment.model.parameters),
    "precision": _precision_rank,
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
    model: Model | None  # one of these two is given and the other is looked for, or both are given
    device: Device | None
    options: list[Option]
    shortfalls: list[Shortfall]  # the nearest misses first
    left_out: int  # devices of unknown memory or without the format, or models made for a shorter context
    assumes_ram: bool  # the demand's RAM is not the user's

    @property
    def counts_ram(self) -> bool:
        sized = [one.deployment for one in self.options] + [one.deployment for one in self.shortfalls]
        return any(deployment.uses_host for deployment in sized)

    @property
    def is_by_class(self) -> bool:
        return self.order == "hardware" and not self.device

    def chose_cache(self, deployment: Deployment) -> bool:
        """Says whether the plan gave it a lossy cache that the user did not ask for."""
        return deployment.key_cache_type != self.demand.cache_type


def devices_for(
    known: UserCatalog,
    model: str | Model,
    demand: Demand,
    among: DeviceFilter,
    order: SortOrder | None = None,
) -> Options:
    model, asked = _with_format(known, model, demand)
    order = order or "hardware"
    # Without a floor, the least hardware would be whatever the model can crawl on.
    asked = _completed(asked, MOST_DESKTOP_RAM_GB, READING_TPS if order == "hardware" else None)
    # Choosing a micro-batch for each of the many old and small cards would take a quarter of the time.
    plain = asked.model_copy(update={"micro_batch": asked.micro_batch or USUAL_MICRO_BATCH})
    sized = [
        _sized(
            model, device, asked if is_mainstream(device) else plain, known.catalog, is_consumer_card(device)
        )
        if device.memory_gb
        else []
        for device in known.catalog.devices
        if among.has(device)
    ]
    return Options(asked, order, model, None, *_ranked(sized, order, known), demand.ram_gb is None)


def models_for(
    known: UserCatalog, name: str, demand: Demand, memory_gb: float | None, order: SortOrder | None = None
) -> Options:
    """`memory_gb` is one unit's own. All the devices of a name such as `2x RTX 3090` are used."""
    device, asked = _device_named(known, name, demand, memory_gb)
    asked, order = _completed(asked, USUAL_RAM_GB, READING_TPS), order or "current"
    sized = [
        _sized(model, device, asked, known.catalog)
        if asked.depth <= (model.context_tokens or asked.depth)
        else []
        for model in known.catalog.models
    ]
    return Options(asked, order, None, device, *_ranked(sized, order, known), demand.ram_gb is None)


def ways_for(
    known: UserCatalog,
    model: str | Model,
    name: str,
    demand: Demand,
    memory_gb: float | None,
    order: SortOrder | None = None,
) -> Options:
    """Each common format, with its split."""
    model, asked = _with_format(known, model, demand)
    device, asked = _device_named(known, name, asked, memory_gb)
    asked, order = _completed(asked, USUAL_RAM_GB, None), order or "precision"
    sized = [
        _sized(model, device, asked.model_copy(update={"quant": quant}), known.catalog, keeps_all=True)
        for quant in formats_for(model, device, asked, known.catalog)
    ]
    return Options(asked, order, model, device, *_ranked(sized, order, known), demand.ram_gb is None)


def _with_format(known: UserCatalog, model: str | Model, demand: Demand) -> tuple[Model, Demand]:
    if isinstance(model, str):
        model = known.find_model(model).require()
    return model, demand.model_copy(update={"quant": demand.quant or model.file_quant})


def _completed(demand: Demand, ram_gb: float, min_tps: float | None) -> Demand:
    if demand.host_memory:
        memory_bandwidth(demand.host_memory)  # refuses what it cannot read
    ram_gb = ram_gb if demand.ram_gb is None else demand.ram_gb
    return demand.model_copy(update={"ram_gb": ram_gb, "min_tps": demand.min_tps or min_tps})


def _device_named(
    known: UserCatalog, name: str, demand: Demand, memory_gb: float | None
) -> tuple[Device, Demand]:
    match = known.find_group(name, memory_gb=memory_gb)
    if match.others:
        raise UnusableInput("A plan takes one kind of device. For mixed GPUs, use `roofwatch estimate`.")
    device = likeliest_device(match)
    if memory_gb is not None:
        device = _fitted_with(known.catalog.find_device(device.id).require(), memory_gb)
    elif demand.ram_gb and device.shares_memory and not has_own_size(device):
        return _device_named(known, name, demand, demand.ram_gb)  # the RAM is its own memory
    if conflict := count_conflict(name, match, demand.max_devices):
        raise UnusableInput(conflict)
    if not device.memory_gb:
        raise UnusableInput(
            f"The catalog has no memory size for {device.name}. Give the memory that yours has."
        )
    devices = {"max_devices": match.count or demand.max_devices or 1, "uses_all": bool(match.count)}
    return device, Demand(**demand.model_dump() | devices)


def _fitted_with(device: Device, memory_gb: float) -> Device:
    if conflict := size_conflict(device, memory_gb):
        raise UnusableInput(conflict)
    return Device(**device.model_dump() | {"memory_gb": memory_gb})


def _sized(
    model: Model,
    device: Device,
    demand: Demand,
    catalog: Catalog,
    may_split: bool = True,
    keeps_all: bool = False,
) -> list[Option | Shortfall]:
    """A card that is too small may do with RAM, or with more of its kind. If neither will, it gives one miss."""
    whole = size_for(model, device, demand, catalog)
    is_on_fewest = whole is not None and whole.deployment.device_count == demand.least_devices
    has_room = is_on_fewest and not (isinstance(whole, Shortfall) and whole.lacks_gb)
    splits = split_for(model, device, demand, catalog) if may_split and not has_room else iter(())
    found = [*islice(splits, None if keeps_all else 1), *filter(None, [whole])]
    options: list[Option | Shortfall] = [one for one in found if isinstance(one, Option)]
    return options or (found[:1] if is_on_fewest else found[-1:])


def _ranked(
    sized: list[list[Option | Shortfall]], order: SortOrder, known: UserCatalog
) -> tuple[list[Option], list[Shortfall], int]:
    found = [one for each in sized for one in each]
    options = sorted((one for one in found if isinstance(one, Option)), key=RANKS[order])
    if order == "current":
        first_year = first_current_year(known.catalog)
        # A user's own model has no year.
        options.sort(key=lambda one: (one.deployment.model.release_year or first_year) < first_year)
    shortfalls = sorted(
        (one for one in found if isinstance(one, Shortfall)), key=lambda one: one.lacks_gb or float("inf")
    )
    return options, shortfalls, sized.count([])


def first_current_year(catalog: Catalog) -> int:
    """Current models are of the catalog's last two years."""
    return max(model.release_year or 0 for model in catalog.models) - 1

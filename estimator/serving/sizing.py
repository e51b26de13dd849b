"""How many of a device, and which format, a model needs for a number of users; and how fast it then is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import Field

from estimator.batching import USUAL_BATCH_LIMIT, cache_room_bytes, device_sequence_bytes, usual_batch_limit
from estimator.calibration.pools import USUAL_YEAR
from estimator.catalog import Catalog
from estimator.deployment import Deployment
from estimator.device import Device
from estimator.memory import GB, GIB, memory_needed
from estimator.model import Model
from estimator.obstacles import refusals, refused_by_llama_cpp
from estimator.plan import USUAL_MICRO_BATCH, plan_for
from estimator.quant import EXPORT_FAMILIES, Quant, weight_widths
from estimator.record import PositiveFigure, Size, Validated
from estimator.runtime import LLAMA_CPP, find_runtime, usual_runtime
from estimator.serving.load import MOST_CLIENTS, Request, predict_loads
from estimator.serving.splits import (
    MICRO_BATCHES,
    best_splits,
    fullest_split,
    margin_bytes,
    usable_ram_gb,
    with_lossy_cache,
)
from estimator.workload import Counts

# The widest first. Narrower ones cost much quality, so they are only tried when asked for.
GGUF_FORMATS = ("Q8_0", "Q6_K", "Q4_K_M")
SERVER_FORMATS = ("BF16", "FP8", "AWQ-Int4")
MOST_DEVICES = 64
USUAL_MOST_DEVICES = 8
MOST_RAM_GB = 100_000
USER_STEPS = 48  # tried between the users asked for and those that fit, to find the most at the speed floor


class Demand(Validated):
    """Each user holds `depth` tokens of context, of which a turn adds the last prompt and reply."""

    depth: Size = 4096
    users: Size = Field(default=1, le=MOST_CLIENTS)
    prompt_tokens: Size = 512
    generated_tokens: Size = 256
    quant: str | None = None
    model_file: str | None = None  # a GGUF in that format, for the command
    runtime: str | None = None
    cache_type: str | None = None
    micro_batch: Size | None = None  # llama.cpp's
    min_tps: PositiveFigure | None = None  # of each user's decode
    max_devices: Size | None = Field(default=None, le=MOST_DEVICES)
    uses_all: bool = False  # of those devices, and not the fewest that suffice
    ram_gb: float | None = Field(default=None, ge=0, le=MOST_RAM_GB)  # beside a card, as sold
    host_memory: str | None = None  # that RAM's type, such as DDR5-6000 x2

    @property
    def most_devices(self) -> int:
        return self.max_devices or USUAL_MOST_DEVICES

    @property
    def least_devices(self) -> int:
        return self.most_devices if self.uses_all else 1

    @property
    def request(self) -> Request:
        generated = min(self.generated_tokens, max(self.depth // 2, 1))
        prompt = max(min(self.prompt_tokens, self.depth - generated), 1)
        return Request(prompt, generated, max(self.depth - prompt - generated, 0))


@dataclass(frozen=True)
class Option:
    deployment: Deployment
    total_gb: float
    capacity_gb: float
    host_gb: float
    user_decode_tps: float
    user_decode_low_tps: float
    user_decode_high_tps: float
    ttft_ms: float
    max_users: int


@dataclass(frozen=True)
class Shortfall:
    """The nearest miss: the narrowest format on the most devices."""

    deployment: Deployment
    lacks_gb: float  # 0 where it fits, and is under the speed floor. Of a split, it is RAM


def size_for(model: Model, device: Device, demand: Demand, catalog: Catalog) -> Option | Shortfall | None:
    """The fewest devices, and on those the widest format. None if the format or so many users cannot run there."""
    shortfall, most_devices = None, demand.most_devices
    for deployment in _candidates(model, device, demand, catalog):
        if deployment.device_count > most_devices:
            break
        if any(refusals(deployment)):
            continue
        plan = plan_for(deployment)
        each_bytes = device_sequence_bytes(plan, demand.depth)
        room_bytes = cache_room_bytes(plan) - margin_bytes(deployment)
        most_users = usual_batch_limit(plan) if plan.runtime.runs_ggml else MOST_CLIENTS
        if demand.users > most_users:
            return None
        if room_bytes < demand.users * each_bytes:
            shortfall = Shortfall(deployment, (demand.users * each_bytes - room_bytes) / GB)
        elif option := _option(deployment, demand, min(int(room_bytes // each_bytes), most_users)):
            return option
        else:
            shortfall = Shortfall(deployment, 0)
            if not plan.runtime.is_server:
                most_devices = deployment.device_count  # a layer split adds no speed
    return shortfall


def split_for(model: Model, device: Device, demand: Demand, catalog: Catalog) -> Iterator[Option | Shortfall]:
    """For a model that does not fit as it is: its narrowest format in llama.cpp, with RAM or a smaller cache."""
    quant = _quants(model, demand, catalog, GGUF_FORMATS)[-1][0]
    runtime = find_runtime(demand.runtime) if demand.runtime else usual_runtime(quant, None)
    if runtime.name != LLAMA_CPP or not _can_run(device, LLAMA_CPP, quant):
        return
    whole = _deployment(model, quant, device, demand.least_devices, LLAMA_CPP, demand)
    if refused_by_llama_cpp(whole) or demand.users > USUAL_BATCH_LIMIT:
        return
    ram_gb, split = demand.ram_gb or 0, None
    micro_batches = () if demand.micro_batch else MICRO_BATCHES
    for split in best_splits(whole, demand.request, demand.users, ram_gb, micro_batches):
        yield _option(split, demand, demand.users) or Shortfall(split, 0)
    smallest = with_lossy_cache(whole) or whole
    if not split and ram_gb and (nearest := fullest_split(smallest, demand.depth, demand.users)):
        yield Shortfall(nearest.deployment, nearest.host_gb - usable_ram_gb(ram_gb))


def formats_for(model: Model, device: Device, demand: Demand, catalog: Catalog) -> list[str]:
    """Those that a plan tries, the widest first."""
    names = SERVER_FORMATS if _is_served(device, demand) else GGUF_FORMATS
    return [quant.name for quant, _ in _quants(model, demand, catalog, names)]


def _option(deployment: Deployment, demand: Demand, fitting_users: int) -> Option | None:
    """Gives None if it is under the speed floor."""
    plan = plan_for(deployment)
    least_step_bytes = plan.stored_bytes[:, Counts._fields.index("passes")].sum()
    if plan.bandwidth_gb_s * GB * deployment.device_count / least_step_bytes < (demand.min_tps or 0):
        return None  # even at the ceiling, which is quick to see
    users = (
        np.unique(np.geomspace(demand.users, fitting_users, USER_STEPS).round())
        if demand.min_tps
        else [demand.users]
    )
    # With a year, no time goes into the alarm threshold of a build of unknown age.
    loads = predict_loads(deployment, demand.request, users, max_batch=MOST_CLIENTS, year=USUAL_YEAR)
    fast_enough = [load for load in loads if 1000 / load.tpot_ms >= (demand.min_tps or 0)]
    if loads[0] not in fast_enough:
        return None
    load, empty = loads[0], memory_needed(deployment, demand.depth)
    user_tps = 1000 / load.tpot_ms
    return Option(
        deployment,
        total_gb=empty.weights_gb
        + empty.buffers_gb
        + demand.users * device_sequence_bytes(plan, demand.depth) / GB,
        capacity_gb=empty.capacity_gb or math.inf,
        host_gb=memory_needed(deployment, demand.depth, demand.users).host_gb if plan.host else 0,
        user_decode_tps=user_tps,
        user_decode_low_tps=user_tps * load.expected_low_tps / load.expected_tps,
        user_decode_high_tps=user_tps * load.expected_high_tps / load.expected_tps,
        ttft_ms=load.ttft_ms,
        max_users=round(fast_enough[-1].concurrency) if demand.min_tps else fitting_users,
    )


def _candidates(model: Model, device: Device, demand: Demand, catalog: Catalog) -> Iterator[Deployment]:
    is_served = _is_served(device, demand)
    quants = _quants(model, demand, catalog, SERVER_FORMATS if is_served else GGUF_FORMATS)
    usual = usual_runtime(quants[0][0], None).name
    runtime = "vllm" if is_served and quants[0][0].family in ("float", "mxfp4") else usual
    runtime = find_runtime(demand.runtime).name if demand.runtime else runtime
    if not _can_run(device, runtime, quants[0][0]):
        return
    is_alone = (device.shares_memory or "low-power" in device.traits) and not demand.uses_all
    most = 1 if is_alone else demand.most_devices
    is_server = find_runtime(runtime).is_server
    counts = [n for n in range(1, most + 1) if not is_server or (n.bit_count() == 1 and model.heads % n == 0)]
    for count in counts[-1:] if demand.uses_all else counts:
        for quant, weight_bytes in quants:
            is_last = count == counts[-1] and quant is quants[-1][0]
            if is_last or weight_bytes < count * (device.memory_gb or 0) * GIB:
                yield _deployment(model, quant, device, count, runtime, demand)


def _deployment(
    model: Model, quant: Quant, device: Device, count: int, runtime: str, demand: Demand
) -> Deployment:
    return Deployment(
        model,
        quant,
        device,
        device_count=count,
        runtime=runtime,
        split="tensor" if find_runtime(runtime).is_server and count > 1 else "layer",
        micro_batch=(demand.micro_batch or USUAL_MICRO_BATCH) if runtime == LLAMA_CPP else None,
        key_cache_type=demand.cache_type,
        value_cache_type=demand.cache_type,
        host_memory=None if device.shares_memory else demand.host_memory,
    )


def _is_served(device: Device, demand: Demand) -> bool:
    wants_server = find_runtime(demand.runtime).is_server if demand.runtime else demand.users > 1
    return wants_server and _runs_servers(device)


def _quants(
    model: Model, demand: Demand, catalog: Catalog, usual: Sequence[str]
) -> list[tuple[Quant, float]]:
    if demand.quant or model.native_expert_bits:
        usual = [find_runtime(demand.runtime).spell_quant(demand.quant or "MXFP4")]
    return [_quant(catalog, name, model) for name in usual]


@lru_cache(maxsize=16)
def _quant(catalog: Catalog, name: str, model: Model) -> tuple[Quant, float]:
    """Gives it with the bytes of its weights."""
    quant = catalog.find_quant(name, model).require()
    return quant, weight_widths(model, quant, None).stored_bytes(model)


def _runs_servers(device: Device) -> bool:
    """Servers like vLLM want BF16, and kernels: NVIDIA's GPUs, AMD's recent cards, and data-centre accelerators."""
    has_kernels = device.vendor == "NVIDIA" or "hbm" in device.traits
    has_kernels = has_kernels or (device.vendor == "AMD" and not device.shares_memory)
    return has_kernels and device.kind != "cpu" and device.peak_tflops("bf16") is not None


def _can_run(device: Device, runtime: str, quant: Quant) -> bool:
    if find_runtime(runtime).is_server:
        return _runs_servers(device)
    if runtime == "mlx":
        return device.vendor == "Apple" and device.kind in ("gpu", "soc")
    if quant.family in EXPORT_FAMILIES:
        return (
            (device.kind, device.vendor) == ("npu", "Qualcomm")
            if quant.family == "qnn"
            else device.kind == "cpu"
        )
    return device.kind != "npu"

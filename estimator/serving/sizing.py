"""How many of a device, and which format, a model needs for a number of users; and how fast it then is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import Field

from estimator.batching import cache_copies, cache_room_bytes, usual_batch_limit
from estimator.catalog import Catalog
from estimator.deployment import Deployment
from estimator.device import Device
from estimator.memory import GB, GIB, memory_needed, sequence_bytes
from estimator.model import Model
from estimator.obstacles import refusals
from estimator.plan import plan_for
from estimator.quant import EXPORT_FAMILIES, Quant, weight_widths
from estimator.record import PositiveFigure, Size, Validated
from estimator.runtime import find_runtime, usual_runtime
from estimator.serving.load import MOST_CLIENTS, Request, predict_loads
from estimator.workload import Counts

# The widest first. Narrower ones cost much quality, so they are only tried when asked for.
GGUF_FORMATS = ("Q8_0", "Q6_K", "Q4_K_M")
SERVER_FORMATS = ("BF16", "FP8", "AWQ-Int4")
MOST_DEVICES = 64
USUAL_MOST_DEVICES = 8
USER_STEPS = 48  # tried between the users asked for and those that fit, to find the most at the speed floor


class Demand(Validated):
    """Each user holds `depth` tokens of context, of which a turn adds the last prompt and reply."""

    depth: Size = 4096
    users: Size = Field(default=1, le=MOST_CLIENTS)
    prompt_tokens: Size = 512
    generated_tokens: Size = 256
    quant: str | None = None
    runtime: str | None = None
    cache_type: str | None = None
    min_tps: PositiveFigure | None = None  # of each user's decode
    max_devices: Size | None = Field(default=None, le=MOST_DEVICES)
    uses_all: bool = False  # of those devices, and not the fewest that suffice

    @property
    def most_devices(self) -> int:
        return self.max_devices or USUAL_MOST_DEVICES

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
    user_decode_tps: float
    user_decode_low_tps: float
    user_decode_high_tps: float
    ttft_ms: float
    max_users: int


@dataclass(frozen=True)
class Shortfall:
    """The nearest miss: the narrowest format on the most devices."""

    deployment: Deployment
    lacks_gb: float  # 0 where it fits, and is under the speed floor


def size_for(model: Model, device: Device, demand: Demand, catalog: Catalog) -> Option | Shortfall | None:
    """The fewest devices, and on those the widest format. None if the format or so many users cannot run there."""
    shortfall, most_devices = None, demand.most_devices
    for deployment in _candidates(model, device, demand, catalog):
        if deployment.device_count > most_devices:
            break
        if any(refusals(deployment)):
            continue
        plan = plan_for(deployment)
        each_bytes = sequence_bytes(deployment, demand.depth) * cache_copies(plan)
        room_bytes = cache_room_bytes(plan)
        most_users = usual_batch_limit(plan) if plan.runtime.runs_ggml else MOST_CLIENTS
        if demand.users > most_users:
            return None
        if room_bytes < demand.users * each_bytes:
            shortfall = Shortfall(deployment, (demand.users * each_bytes - room_bytes) / GB)
        elif option := _option(
            deployment, demand, each_bytes, min(int(room_bytes // each_bytes), most_users)
        ):
            return option
        else:
            shortfall = Shortfall(deployment, 0)
            if not plan.runtime.is_server:
                most_devices = deployment.device_count  # a layer split adds no speed
    return shortfall


def _option(deployment: Deployment, demand: Demand, each_bytes: float, fitting_users: int) -> Option | None:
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
    loads = predict_loads(deployment, demand.request, users, max_batch=MOST_CLIENTS)
    fast_enough = [load for load in loads if 1000 / load.tpot_ms >= (demand.min_tps or 0)]
    if loads[0] not in fast_enough:
        return None
    load, empty = loads[0], memory_needed(deployment, demand.depth)
    user_tps = 1000 / load.tpot_ms
    return Option(
        deployment,
        total_gb=empty.weights_gb + empty.buffers_gb + demand.users * each_bytes / GB,
        capacity_gb=empty.capacity_gb or math.inf,
        user_decode_tps=user_tps,
        user_decode_low_tps=user_tps * load.expected_low_tps / load.expected_tps,
        user_decode_high_tps=user_tps * load.expected_high_tps / load.expected_tps,
        ttft_ms=load.ttft_ms,
        max_users=round(fast_enough[-1].concurrency) if demand.min_tps else fitting_users,
    )


def _candidates(model: Model, device: Device, demand: Demand, catalog: Catalog) -> Iterator[Deployment]:
    wants_server = find_runtime(demand.runtime).is_server if demand.runtime else demand.users > 1
    is_served = wants_server and _runs_servers(device)
    names: Sequence[str] = SERVER_FORMATS if is_served else GGUF_FORMATS
    if demand.quant or model.native_expert_bits:
        names = [find_runtime(demand.runtime).spell_quant(demand.quant or "MXFP4")]
    quants = [_quant(catalog, name, model) for name in names]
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
                yield Deployment(
                    model,
                    quant,
                    device,
                    device_count=count,
                    runtime=runtime,
                    split="tensor" if is_server and count > 1 else "layer",
                    key_cache_type=demand.cache_type,
                    value_cache_type=demand.cache_type,
                )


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

"""Measures this machine's CPU: the best read bandwidth and matrix rate that it sustains."""

import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from platformdirs import user_cache_path
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from ingest.files import write_whole
from ingest.limits import MIB
from ingest.machines import Machine
from ingest.setups import Probe
from roofwatch.collect.sensors import others_share_now
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.identify import number_for

LEAST_STREAM_BYTES = 1024 * MIB
CACHES_STREAMED = 4  # so that a pass over the buffer finds little of it in the cache
USUAL_CACHE_BYTES = 32 * MIB
MATRIX_SIZE = 2048
MOST_BUSY_PERCENT = 30
SECONDS_PER_TEST = 0.8
WAS_BUSY = "The CPU was "  # how `Device.caveat` knows
TOO_BUSY = (
    "This CPU is too busy to be measured, so it has no expected speed. Start once more when it is idle."
)

# FP16 and INT8 rates over the FP32 rate, by the widest instructions that numpy finds; the first that fits.
NARROW_RATES = {
    "AVX512_SPR": (16, 32),  # comes with AMX
    "X86_V4": (2, 4),
    "AVX512F": (2, 4),
    "ASIMDDP": (2, 8),  # numpy does not report I8MM, so it is assumed
    "ASIMD": (2, 2),
}
AVX2_RATES = (1, 4)  # with AVX-VNNI, which numpy does not report


def with_probe(
    machine: Machine, known: UserCatalog, tell: Callable[[str], None], must_last: bool = False
) -> Machine:
    """Adds measured figures where the catalog lacks the CPU, or only some of its cores may be used.

    Those of a busy CPU are too low. They serve one command, with a caveat, but not one that `must_last` for days.
    """
    if machine.chip and known.find_device(machine.chip).candidates:
        return machine
    listed = known.find_device(machine.cpu or "", "cpu").candidates
    if any(one in known.devices or (one.cpu_cores or 0) <= (machine.cores or 0) for one in listed):
        return machine
    facts = (machine.name, machine.cpu, machine.usable_cpus, machine.memory_gb)
    kept = user_cache_path("roofwatch", False) / f"probe-{number_for(repr(facts)):x}.json"
    try:
        probe = Probe.model_validate_json(kept.read_bytes())
    except (OSError, ValidationError):
        if must_last and 100 * others_share_now() > MOST_BUSY_PERCENT:
            tell(TOO_BUSY)
            return machine
        tell(f"Measuring this CPU ({machine.cpu}) once, which takes about five seconds.")
        probe = probe_of(machine)
        if must_last and probe.note.startswith(WAS_BUSY):
            tell(TOO_BUSY)
            return machine
        if not probe.note.startswith(WAS_BUSY):
            with suppress(OSError):  # then it is measured again next time
                kept.parent.mkdir(parents=True, exist_ok=True)
                write_whole(kept, probe.model_dump_json())
    return machine.model_copy(update={"probe": probe, "chip": None})


def probe_of(machine: Machine) -> Probe:
    """Takes about five seconds, on an otherwise idle machine."""
    cache_bytes, threads = _cache_bytes(), machine.usable_cpus or 1
    busy_percent = 100 * others_share_now()
    memory_bytes = round((machine.memory_gb or 0) * 1e9)
    free_bytes = min(psutil.virtual_memory().available, memory_bytes)
    stream_bytes = min(max(LEAST_STREAM_BYTES, CACHES_STREAMED * cache_bytes), free_bytes // 2)
    bandwidth_gb_s = read_bandwidth_gb_s(stream_bytes, threads)
    cache_gb_s = read_bandwidth_gb_s(cache_bytes // 8, threads)
    fp32_tflops = matrix_tflops(MATRIX_SIZE, threads)
    busy_percent = max(busy_percent, 100 * others_share_now())  # something may have started meanwhile
    warning = (
        f"{WAS_BUSY}{busy_percent:.0f}% busy, so these figures are too low: probe again when it is idle. "
    )
    fp16_rate, int8_rate = _narrow_rates()
    return Probe(
        architecture=platform.machine(),
        memory_gb=round(memory_bytes / 2**30, 1),
        bandwidth_gb_s=round(bandwidth_gb_s, 1),
        cache_mb=cache_bytes / MIB,
        cache_bandwidth_gb_s=round(max(cache_gb_s, bandwidth_gb_s), 1),
        fp32_tflops=round(fp32_tflops, 4),
        fp16_tflops=round(fp32_tflops * fp16_rate, 4),
        int8_tops=round(fp32_tflops * int8_rate, 4),
        cpu_cores=machine.cores or 1,
        source=f"roofwatch probe on {datetime.now(UTC):%Y-%m-%d}, with {threads} threads",
        note=(warning if busy_percent > MOST_BUSY_PERCENT else "")
        + f"FP16 and INT8 are {fp16_rate} and {int8_rate} times FP32, by instruction set, and not measured.",
    )


def read_bandwidth_gb_s(buffer_bytes: int, threads: int) -> float:
    """The better of two ways to read a buffer on all cores, as either can be held back by its own loop."""
    matrix = np.ones((max(buffer_bytes // (4 * 4096), 1), 4096), dtype=np.float32)
    vector, parts = matrix[0].copy(), np.array_split(matrix.reshape(-1).view(np.uint32), threads)
    with ThreadPoolExecutor(len(parts)) as pool, threadpool_limits(threads):
        seconds = min(
            _best_seconds(lambda: list(pool.map(np.max, parts))), _best_seconds(lambda: matrix @ vector)
        )
    return matrix.nbytes / seconds / 1e9


def matrix_tflops(size: int, threads: int = 1) -> float:
    """A variable such as OMP_NUM_THREADS is meant for the benchmark, and must not slow this."""
    matrix = np.ones((size, size), dtype=np.float32)
    other, product = matrix.copy(), matrix.copy()
    with threadpool_limits(threads):
        return 2 * size**3 / _best_seconds(lambda: np.matmul(matrix, other, out=product)) / 1e12


def _best_seconds(work: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_PER_TEST:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _cache_bytes() -> int:
    """The last level, where Linux tells it."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max(
        (int(size.read_text().strip().removesuffix("K")) * 1024 for size in sizes), default=USUAL_CACHE_BYTES
    )


def _narrow_rates() -> tuple[int, int]:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    found = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return next((rates for extension, rates in NARROW_RATES.items() if extension in found), AVX2_RATES)

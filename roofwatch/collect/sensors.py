"""Samples, while a command runs, what could explain a slow run. ingest/causes.toml reads the sentences."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

import psutil

from ingest.limits import MIB
from roofwatch.collect.gpus import GpuState, cards

SHORTEST_LOAD_S = 0.5  # the system counts CPU time in ticks of 10 ms
BUSY_SHARE = 0.2  # of the usable CPUs
# With no CPU to spare, half of one is enough to stall threads that wait for each other.
LEAST_BUSY_CPUS, SPARE_SHARE = 0.5, 0.05
LEAST_CONTEXT_BYTES, MOST_CONTEXT_BYTES = 200 * MIB, 1024 * MIB  # what a driver takes for a program
LEAST_WORKING_PERCENT = 20
PROGRAM_BYTES = 2048 * MIB  # its libraries are read from disk too
CPU_SENSORS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")


class _Counters(NamedTuple):
    at_s: float
    cpus: int
    busy_s: float  # of the usable CPUs, with what a hypervisor took
    own_s: float  # of this process and its children that have ended
    swapped_bytes: int
    read_bytes: int  # by those children, from disk


def _counters() -> _Counters:
    times = psutil.cpu_times(percpu=True)
    if sys.platform == "linux":
        times = [one for number, one in enumerate(times) if number in os.sched_getaffinity(0)] or times
    busy = ("user", "nice", "system", "irq", "softirq", "steal")
    swap, read_bytes = _offered(psutil.swap_memory), 0
    if sys.platform == "linux":
        import resource

        read_bytes = 512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
    return _Counters(
        time.monotonic(),
        len(times),
        sum(getattr(one, name, 0) for one in times for name in busy),
        sum(os.times()[:4]),
        swap.sin + swap.sout if swap and sys.platform == "linux" else 0,  # macOS counts all paging
        read_bytes,
    )


def _others_cpus(before: _Counters, after: _Counters) -> float:
    others_s = (after.busy_s - before.busy_s) - (after.own_s - before.own_s)
    return max(others_s, 0) / (after.at_s - before.at_s)


def others_share_now() -> float:
    before = _counters()
    time.sleep(SHORTEST_LOAD_S)
    return _others_cpus(before, _counters()) / before.cpus


def gpus_holding_a_model() -> tuple[int, ...]:
    return tuple(
        place for place, card in enumerate(cards()) if (card.state().used_bytes or 0) > MOST_CONTEXT_BYTES
    )


def _offered(read: Callable[[], Any] | None) -> Any:
    """psutil has a sensor only on some systems, and raises many things where a driver is odd."""
    try:
        return read and read()
    except Exception:
        return None


class Sensors:
    """Make it just before the command starts."""

    def __init__(self, model_bytes: int = 0, is_client: bool = False) -> None:
        """A client's server is another program, so its load is no disturbance."""
        self._model_bytes, self._is_client = model_bytes, is_client
        self._clocks: list[tuple[float, float]] = []  # of the fastest core, and its highest
        self._heats: list[tuple[float, float | None]] = []  # and the sensor's limit
        for card in cards():
            card.mark_others()
        self._gpus = [[card.state()] for card in cards()]  # the first of each is from before the command
        self._before = _counters()

    def sample(self) -> None:
        if clocks := [
            (one.current, one.max) for one in _offered(lambda: psutil.cpu_freq(True)) or () if one.max
        ]:
            self._clocks.append((max(clocks)[0], max(highest for _, highest in clocks)))
        chips = _offered(getattr(psutil, "sensors_temperatures", None)) or {}
        if heats := [(one.current, one.critical) for name in CPU_SENSORS for one in chips.get(name, ())]:
            self._heats.append(max(heats, key=lambda heat: heat[0]))
        for card, states in zip(cards(), self._gpus, strict=True):
            states.append(card.state())

    def gpus_used(self) -> tuple[int, ...]:
        """A program opens a context on every card that it sees, so memory alone may name too many."""
        before, during = (
            dict(enumerate(one[part] for one in self._gpus)) for part in (slice(1), slice(1, None))
        )

        def busy(states: Mapping[int, Sequence[GpuState]]) -> set[int]:
            return {
                place
                for place, own in states.items()
                if any((one.busy_percent or 0) > LEAST_WORKING_PERCENT for one in own)
            }

        taken_bytes = {
            place: max(_offered_figures(one.used_bytes for one in during[place]), default=0)
            - first.used_bytes
            for place, (first,) in before.items()
            if first.used_bytes is not None and not self._is_client
        }
        loaded = {place for place, size in taken_bytes.items() if size > MOST_CONTEXT_BYTES}
        opened = {place for place, size in taken_bytes.items() if size > LEAST_CONTEXT_BYTES}
        if not taken_bytes:  # a server holds its memory already, and a card that was busy before is another's
            return tuple(sorted(busy(during) - busy(before) or busy(during)))
        fullest = sorted(opened, key=taken_bytes.__getitem__)[-1:]
        return tuple(sorted(loaded | (opened & busy(during)) or fullest))

    def observations(self) -> Iterator[str]:
        """Ask once the command has ended."""
        before, after = self._before, _counters()
        # Windows does not count a child's time.
        if after.at_s - before.at_s >= SHORTEST_LOAD_S and not self._is_client and sys.platform != "win32":
            yield _load(before, after)
        if swapped_mb := (after.swapped_bytes - before.swapped_bytes) // 10**6:
            yield f"the system swapped {swapped_mb} MB in and out"
        read_bytes = after.read_bytes - before.read_bytes
        if self._model_bytes and read_bytes > self._model_bytes + PROGRAM_BYTES:
            yield f"the command read {100 * read_bytes // self._model_bytes}% of its model's size from disk"
        if self._clocks:
            mhz, highest = median(clock for clock, _ in self._clocks), self._clocks[0][1]
            yield f"the fastest core ran at {mhz:.0f} MHz, or {mhz / highest:.0%} of its highest clock"
        if self._heats:
            celsius, limit = max(self._heats, key=lambda heat: heat[0])
            yield f"the CPU reached {celsius:.0f} C" + (
                f", {max(limit - celsius, 0):.0f} under its limit" if limit else ""
            )
        if (battery := _offered(psutil.sensors_battery)) and battery.power_plugged is False:
            yield "the computer ran on its battery"
        for place in self.gpus_used():
            yield from self._of_gpu(place, self._gpus[place][0], self._gpus[place][1:])

    def _of_gpu(self, place: int, before: GpuState, during: Sequence[GpuState]) -> Iterator[str]:
        gpu, total_gb = f"GPU {place}", cards()[place].gpu.memory_gb
        if not self._is_client:
            if before.used_bytes and total_gb:
                held = f"{before.used_bytes // MIB} MiB on {gpu}"
                yield f"other programs held {held}, or {before.used_bytes / 1e9 / total_gb:.0%} of its memory"
            if others := _offered_figures(one.others_percent for one in during):
                yield f"other programs kept {gpu} busy for {sum(others) / len(during):.0f}% of the time"
        working = [one for one in during if (one.busy_percent or 0) > LEAST_WORKING_PERCENT] or during
        if clocks := _offered_figures(one.clock_mhz for one in working):
            yield f"{gpu} ran at {median(clocks):.0f} MHz"
        if heats := _offered_figures(one.celsius for one in during):
            yield f"{gpu} reached {max(heats):.0f} C"
        if any(throttled := _offered_figures(one.is_throttled for one in working)):
            yield f"heat or its power supply slowed {gpu} for {fmean(throttled):.0%} of the time"
        if (limit_w := during[-1].limit_w) and (default_w := during[-1].default_limit_w):
            yield f"{gpu} was limited to {limit_w:.0f} W, or {limit_w / default_w:.0%} of its default"


def _offered_figures(figures: Iterable[float | None]) -> list[float]:
    return [figure for figure in figures if figure is not None]


def _load(before: _Counters, after: _Counters) -> str:
    others, cpus = _others_cpus(before, after), before.cpus
    spare = cpus - (after.busy_s - before.busy_s) / (after.at_s - before.at_s)
    is_busy = others >= BUSY_SHARE * cpus or (others >= LEAST_BUSY_CPUS and spare < SPARE_SHARE * cpus)
    return (
        f"the machine was {'busy' if is_busy else 'quiet'}: other programs used {others:.1f} of {cpus} CPUs"
    )

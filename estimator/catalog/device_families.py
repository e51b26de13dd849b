"""Figures for a CPU or GPU that the catalog lacks, from the parts whose names are nearest to its own."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from estimator.catalog.device_series import Part, part_named
from estimator.catalog.device_words import device_key, take_apart, without_count
from estimator.device import PEAKS, Device, can_drive, engine_of

NEAREST_COUNT = 3
AS_NEAR = 0.2  # a relative counts if it is within this distance of the nearest
# The part may be the best of its generation, or have faster memory than is rated.
BANDWIDTH_ROOM = 2
PEAK_ROOM = 3
LONGEST_NAME = 150

_CPU_CORES = re.compile(r"\b([1-9]\d{0,2})[- ]?cores?\b", re.IGNORECASE)


def family_device(
    name: str,
    catalog: Iterable[Device],
    backend: str | None = None,
    memory_gb: float | None = None,
    logical_cpus: int | None = None,
) -> Device | None:
    """Gives None unless the name follows its maker's scheme, and the catalog has parts of its line that are as new."""
    if len(name) > LONGEST_NAME or not (part := part_named(name)):
        return None
    typed, relatives = take_apart(name), _relatives(part, catalog, backend)
    if len({engine_of(device) for device in relatives}) > 1:  # a phone's chip, with no back end
        relatives = {one: its for one, its in relatives.items() if typed.engines == {engine_of(one)}}
    generations = sorted({its.generation for its in relatives.values()} | {part.generation})
    if not any(its.generation >= part.generation for its in relatives.values()):
        return None  # nothing tells how fast a new generation is
    steps = {
        one: abs(generations.index(its.generation) - generations.index(part.generation))
        for one, its in relatives.items()
    }
    family = [one for one in relatives if steps[one] <= 1]
    memory_gb = None if family[0].shares_memory else memory_gb or typed.memory_gb
    nearest = _nearest(
        {one: steps[one] + _unlikeness(part, its, one, memory_gb) for one, its in relatives.items()}
    )
    cores = _cores(name, logical_cpus, nearest, family)
    likely = {
        peak: geometric_mean(getattr(one, peak) * _share(one, cores) for one in nearest)
        for peak in PEAKS
        if getattr(nearest[0], peak)
    }
    best = {
        peak: PEAK_ROOM * max(rates)
        for peak in PEAKS
        if (
            rates := [
                rate * max(_share(one, cores), 1) for one in family + nearest if (rate := getattr(one, peak))
            ]
        )
    }
    likely["bandwidth_gb_s"] = geometric_mean(one.bandwidth_gb_s for one in nearest)
    best["bandwidth_gb_s"] = BANDWIDTH_ROOM * max(one.bandwidth_gb_s for one in family + nearest)
    described: dict[str, Any] = {
        **nearest[0].model_dump(include={"kind", "vendor", "architecture", "traits"}),
        "id": f"family-{nearest[0].kind}-{device_key(without_count(name))}",
        "name": without_count(name),
        "memory_gb": memory_gb,
        "cpu_cores": cores,
        "source": ", ".join(dict.fromkeys(one.chip or one.name for one in nearest)),
    }
    return Device(**described, **_rounded(likely), family_best=Device(**described, **_rounded(best)))


def _relatives(part: Part, catalog: Iterable[Device], backend: str | None) -> dict[Device, Part]:
    """Gives the parts of its line, of every generation."""
    named = (
        (device, part_named(device.chip or device.name))
        for device in catalog
        if device.vendor == part.series.vendor
        and not device.measured
        and engine_of(device) in part.series.engines
        and (backend is None or can_drive(backend, device))
    )
    return {
        device: its for device, its in named if its and (its.series, its.line) == (part.series, part.line)
    }


def _unlikeness(part: Part, other: Part, device: Device, memory_gb: float | None) -> float:
    """A step of one generation would count as 1."""
    has_other_power = part.series.suffix_tells_power and other.suffix[:1] != part.suffix[:1]
    return (
        0.15 * abs(other.tier - part.tier)
        + 3 * abs(other.model - part.model)
        + 0.2 * (other.suffix != part.suffix)
        + 0.9 * has_other_power
        + 0.6 * (other.is_for_laptops != part.is_for_laptops)
        + 0.3 * (abs(math.log(device.memory_gb / memory_gb)) if memory_gb and device.memory_gb else 0)
    )


def _nearest(distances: dict[Device, float]) -> list[Device]:
    """All that it gives are of one design, so that their peaks can be averaged."""
    ordered = sorted(distances, key=distances.__getitem__)[:NEAREST_COUNT]
    design, furthest = _design(ordered[0]), distances[ordered[0]] + AS_NEAR
    return [one for one in ordered if _design(one) == design and distances[one] <= furthest]


def _design(device: Device) -> tuple[object, ...]:
    return device.architecture, *(getattr(device, peak) is None for peak in PEAKS)


def _cores(
    name: str, logical_cpus: int | None, nearest: Sequence[Device], family: Sequence[Device]
) -> int | None:
    """A core has one or two threads. A log counts those of all sockets, and the catalog one socket's cores."""
    if not (counts := [one.cpu_cores for one in nearest if one.cpu_cores]):
        return None
    if printed := _CPU_CORES.search(name):
        return int(printed[1])
    cores = round(geometric_mean(counts))
    if not logical_cpus or logical_cpus < 0:
        return cores
    most = max(one.cpu_cores or 0 for one in family)
    return min(max(cores, min(logical_cpus // 2, most)), logical_cpus)


def _share(relative: Device, cores: int | None) -> float:
    return cores / relative.cpu_cores if cores and relative.cpu_cores else 1


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: float(f"{figure:.3g}") for name, figure in figures.items()}

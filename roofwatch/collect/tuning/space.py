"""The settings that are worth a trial on this machine, and that fit in its memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.obstacles import refused_by_llama_cpp
from estimator.plan import USUAL_MICRO_BATCH
from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.serving.commands import placement_settings
from estimator.serving.splits import splits_that_fit
from estimator.vocabulary.settings import CACHE_TYPES, SettingValue, spell_setting
from estimator.workload import PHASES, Phase

MICRO_BATCHES = (128, 256, 512, 1024, 2048, 4096)
EXACT_CACHE = "f16"
ALL_ON_CPU = 1000
# Layers on the host beyond the fewest that fit. A card that is nearly full can spill into system memory.
MORE_LAYERS = (0, 1, 3, 7)
USUAL_BATCH = int(find_runtime(LLAMA_CPP).defaults["batch"])


class Point(NamedTuple):
    threads: int
    prefill_threads: int
    flash_attention: bool = True
    micro_batch: int = USUAL_MICRO_BATCH
    more_layers: int = 0
    cache_type: str = EXACT_CACHE


@dataclass(frozen=True)
class Trial:
    """One test of one phase. Two are equal if they differ only in what that phase does not depend on."""

    phase: Phase
    key: tuple[tuple[str, SettingValue], ...]
    settings: Mapping[str, SettingValue] = field(compare=False)


def trials_of(settings: Mapping[str, SettingValue]) -> tuple[Trial, ...]:
    """A benchmark has one thread count, where a server has one for each phase."""
    shared = {name: value for name, value in settings.items() if name != "prefill_threads"}
    own = {"prefill": shared | {"threads": settings["prefill_threads"]}, "decode": shared}
    return tuple(
        Trial(
            phase,
            tuple(sorted(one for one in own[phase].items() if phase == "prefill" or "batch" not in one[0])),
            own[phase],
        )
        for phase in PHASES
    )


@dataclass(frozen=True)
class Memory:
    """What is free now."""

    on_cpu: Deployment
    on_gpu: Deployment | None  # whose device has the free memory of all that llama.cpp would use
    ram_gb: float
    context_tokens: int
    moves_experts: bool = False
    gpu_shares_ram: bool = False


@dataclass
class Space:
    memory: Memory
    axes: dict[str, Sequence[Any]]  # by a field of Point, its values in order; in the order of the search
    _placed: dict[Point, Deployment | None] = field(default_factory=dict)

    def deployment(self, point: Point) -> Deployment | None:
        """Gives None for what cannot fit, or what llama.cpp would refuse."""
        key = point._replace(threads=0, prefill_threads=0)
        if key not in self._placed:
            self._placed[key] = self._place(point)
        placed = self._placed[key]
        return placed and placed.model_copy(
            update={"threads": point.threads, "prefill_threads": point.prefill_threads}
        )

    def settings(self, point: Point) -> dict[str, SettingValue]:
        deployment = self.deployment(point)
        assert deployment is not None
        return {
            "threads": point.threads,
            "prefill_threads": point.prefill_threads,
            "batch": max(point.micro_batch, USUAL_BATCH),  # a micro-batch is cut down to the batch
            "micro_batch": point.micro_batch,
            "flash_attention": spell_setting(point.flash_attention),
            **dict.fromkeys(CACHE_TYPES, point.cache_type),
            **(placement_settings(deployment) if self.memory.on_gpu else {}),
        }

    def trials(self, point: Point) -> tuple[Trial, ...]:
        return trials_of(self.settings(point))

    def work_of(self, point: Point) -> tuple[object, ...]:
        """Gives the settings that change the work or move it, after which the others may have a new best."""
        return (
            point.flash_attention,
            point.cache_type,
            point.more_layers,
            self.memory.on_gpu and point.micro_batch,
        )

    def lines(self, point: Point, axis: str) -> Iterator[list[Point]]:
        """Gives the points that differ in this setting alone, outward in each direction."""
        deployment, own = self.deployment(point), getattr(point, axis)
        is_all_on_gpu = deployment and deployment.device.kind != "cpu" and not deployment.uses_host
        values = self.axes[axis]
        if is_all_on_gpu and "threads" in axis:
            return
        if axis == "more_layers" and (is_all_on_gpu or ALL_ON_CPU in values):
            # The CPU alone is a choice of its own, and may win where moving a few layers does not.
            yield self._fitting(point, axis, [one for one in (0, ALL_ON_CPU) if one in values and one != own])
            values = (
                [] if is_all_on_gpu or own == ALL_ON_CPU else [one for one in values if one != ALL_ON_CPU]
            )
        yield self._fitting(point, axis, [value for value in values if value > own])
        yield self._fitting(point, axis, [value for value in reversed(values) if value < own])

    def _fitting(self, point: Point, axis: str, values: Sequence[Any]) -> list[Point]:
        return list(filter(self.deployment, (point._replace(**{axis: value}) for value in values)))

    def _place(self, point: Point) -> Deployment | None:
        memory = self.memory
        chosen = {"micro_batch": point.micro_batch, "flash_attention": point.flash_attention}
        cache = dict.fromkeys(CACHE_TYPES, point.cache_type)
        is_on_gpu = memory.on_gpu is not None and point.more_layers != ALL_ON_CPU
        whole = (memory.on_gpu if is_on_gpu and memory.on_gpu else memory.on_cpu).model_copy(
            update=chosen | cache
        )
        if refused_by_llama_cpp(whole):
            return None
        placed: Deployment | None = whole
        if is_on_gpu:
            splits = splits_that_fit(whole, memory.context_tokens, 1, memory.moves_experts)
            placed = next(islice(splits, point.more_layers, None), None)
        if placed is None:
            return None
        needed = memory_needed(placed, memory.context_tokens)
        in_ram_gb = needed.host_gb + (needed.total_gb if memory.gpu_shares_ram or not is_on_gpu else 0)
        return placed if in_ram_gb <= memory.ram_gb else None


def thread_counts(usual: int, cores: int, usable_cpus: int) -> list[int]:
    """One core is often best left to the system, and memory is often saturated by half of them."""
    shares = (cores // 4, cores // 2, 3 * cores // 4, cores - 1 if cores < 12 else cores, cores)
    return sorted({count for count in (*shares, usual, usable_cpus) if 0 < count <= usable_cpus})


def micro_batches(prompt_tokens: int) -> list[int]:
    """Sizes beyond the prompt's length all do the same."""
    return [size for size in MICRO_BATCHES if size < 2 * prompt_tokens or size == USUAL_MICRO_BATCH]


def axes_of(
    threads: Sequence[int], prompt_tokens: int, more_layers: Sequence[int], lossy_cache: str | None = None
) -> dict[str, Sequence[Any]]:
    """The split comes first: while a card spills, any setting that moves a layer off it seems a gain."""
    return {
        "more_layers": more_layers,
        "threads": threads,
        "prefill_threads": threads,
        "flash_attention": [False, True],
        "micro_batch": micro_batches(prompt_tokens),
        "cache_type": sorted({EXACT_CACHE, lossy_cache or EXACT_CACHE}),
    }

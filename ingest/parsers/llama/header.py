"""What one llama.cpp process said about itself, and the set-up that follows from it."""

from dataclasses import dataclass, field
from typing import Literal

from estimator.vocabulary.settings import SWITCHES, Settings
from ingest.parsers.figures import whole
from ingest.parsers.llama.devices import Gpu, Handle, Placement, names_of, place, usually_used
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.load import LoadedModel
from ingest.setups import Hardware, NamedFile, Origin, Setup

NEARLY_ALL = 0.9
BACKENDS_WITH_OWN_CACHE = ("cuda", "rocm", "vulkan", "sycl")  # the others share memory, or once did


@dataclass
class Header:
    facts: dict[str, str] = field(default_factory=dict)  # about the process, not its model
    loads: list[LoadedModel] = field(default_factory=lambda: [LoadedModel()])
    listed: dict[Handle, Gpu] = field(default_factory=dict)
    chosen: dict[Handle, None] = field(default_factory=dict)  # by "using device"
    in_memory_table: dict[Handle | None, tuple[Gpu, bool]] = field(default_factory=dict)  # holds weights?
    cpu_features: tuple[str, ...] | None = None
    era: Era = field(default_factory=Era)

    def number(self, key: str) -> int | None:
        return whole(self.facts.get(key))

    @property
    def is_speculative(self) -> bool:
        return "draft" in self.facts and "no draft" not in self.facts

    def setup(self, speculative: bool = False) -> Setup:
        # A draft model prints a header too. The larger model is the one that was measured.
        has_draft = speculative or "draft" in self.facts
        load = max(self.loads[::-1], key=_size) if has_draft else self.loads[-1]
        asked, loaded = self.facts.get("command file"), load.text("file") or self.facts.get("file")
        listed = {handle: gpu for handle, (gpu, _) in self.in_memory_table.items() if handle} | self.listed
        placement, origin = self._placement(load, listed)
        on_cpu = placement.backend == "cpu"
        by_whom: dict[Literal["command", "runner"], str | None] = {"command": asked, "runner": loaded}
        setup = load.setup(loaded or asked).model_copy(
            update={
                "named_files": tuple(
                    NamedFile(by=by, model_file=name) for by, name in by_whom.items() if name
                ),
                "settings": self._settings(load, on_cpu, has_gpu=bool(listed)),
                "hardware": Hardware(
                    listed_devices=names_of(listed.values()),
                    device_memory_gb=placement.memory_gb,
                    cpu=self.facts.get("cpu"),
                    logical_cpus=self.number("logical cpus"),
                    cpu_features=self.cpu_features,
                    offloadable_layers=load.number("offloadable"),
                    weight_bytes_on_host=None if load.number("n_expert") else _bytes_left_on_host(load),
                ),
            }
        )
        return setup.with_identity("log", runtime=self.facts.get("runtime", "llama.cpp")).with_identity(
            origin, backend=placement.backend, device=placement.device, device_count=placement.device_count
        )

    def _placement(self, load: LoadedModel, listed: dict[Handle, Gpu]) -> tuple[Placement, Origin]:
        """Takes it from the strongest evidence there is. A listed device did not necessarily run anything."""
        cpu = self.facts.get("cpu")
        on_cpu = Placement("cpu", cpu, 1 if cpu else None)
        offloaded = load.offloaded_layers
        if offloaded == 0:
            return on_cpu, "log"
        table = self.in_memory_table
        holding = [handle for handle in load.buffers_mib if handle]
        holding = holding or [handle for handle, (_, has_weights) in table.items() if handle and has_weights]
        if holding:
            return place(holding, listed), "log"
        in_system_memory = load.buffers_mib.get(None, 0) * 2**20
        holds_all = in_system_memory >= NEARLY_ALL * (load.weight_bytes or 0) and None in load.buffers_mib
        if (holds_all or None in table) and not (offloaded and listed):
            is_proved = load.weight_bytes or not offloaded
            return on_cpu if is_proved else Placement(), "log"
        if self.chosen:
            return place(list(self.chosen), listed), "log"
        if listed:
            # One GPU can be listed by several back ends, and a phone lists its GPU and its NPU.
            handles = usually_used(next(iter(listed))[0], listed)
            return place(handles, listed), "log" if offloaded else "guess"
        return on_cpu if "no gpu" in self.facts else Placement(self.facts.get("backend")), "log"

    def _settings(self, load: LoadedModel, on_cpu: bool, has_gpu: bool) -> Settings:
        threads, prefill_threads = self.number("threads"), self.number("prefill threads")
        return Settings(
            threads=threads,
            prefill_threads=None if prefill_threads in (threads, -1) else prefill_threads,
            batch=load.number("n_batch"),
            micro_batch=load.number("n_ubatch"),
            flash_attention=SWITCHES.get(load.text("flash_attn")),
            key_cache_type=load.text("type_k") or None,
            value_cache_type=load.text("type_v") or None,
            gpu_layers=0 if on_cpu and has_gpu else load.offloaded_layers,
            cpu_expert_layers=None if on_cpu else _cpu_expert_layers(load),
            cache_on_host=(not on_cpu and _is_cache_on_host(load)) or None,
            split="tensor" if load.text("split") or "split" in self.facts else None,
        )


def _size(load: LoadedModel) -> tuple[float, float]:
    return load.params_b or 0, sum(load.buffers_mib.values())


def _is_cache_on_host(load: LoadedModel) -> bool:
    """Layers that stay on the CPU keep their cache there, so only a cache with no part on a GPU shows it."""
    gpus = [handle for handle in load.buffers_mib if handle and handle[0] in BACKENDS_WITH_OWN_CACHE]
    has_layers_on_gpus = gpus and (load.offloaded_layers or 0) > 1  # the first may be the output layer
    return bool(has_layers_on_gpus and load.text("cache on the host") and not load.text("cache on a device"))


def _cpu_expert_layers(load: LoadedModel) -> int | None:
    if load.overridden_layers:
        return len(load.overridden_layers)
    layers, size, missing = load.number("n_layer"), load.weight_bytes, _bytes_left_on_host(load)
    return round(layers * missing / size) if load.number("n_expert") and layers and size and missing else None


def _bytes_left_on_host(load: LoadedModel) -> int | None:
    """Tensors can stay on the CPU although every layer counts as offloaded. Then the buffers show it."""
    size = load.weight_bytes
    is_all_offloaded = load.number("offloaded") and load.number("offloaded") == load.number("offloadable")
    on_gpus = sum(mib for handle, mib in load.buffers_mib.items() if handle) * 2**20
    if not (is_all_offloaded and size and on_gpus):
        return None
    missing = size - on_gpus
    is_in_system_memory = load.buffers_mib.get(None, 0) * 2**20 >= NEARLY_ALL * missing
    # The input embedding always stays, and is a few per cent of most models.
    return round(missing) if is_in_system_memory and missing > 0.15 * size else None

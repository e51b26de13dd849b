"""What a log says about what ran where. Everything is in the log's own words, and None if unnamed."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from estimator.vocabulary.settings import Settings, spell_setting
from estimator.vocabulary.shape import Shape

Origin = Literal["guess", "log", "machine", "directive", "user"]
ORIGINS_WEAKEST_FIRST: tuple[Origin, ...] = get_args(Origin)
OBSERVED: tuple[Origin, ...] = ("log", "machine")  # what no person said, and nothing guessed
CORE_FIELDS = ("model", "quant", "device", "device_count", "backend", "runtime")
MACHINE_FIELDS = ("machine", "host", "host_memory")
IDENTITY_FIELDS = (*CORE_FIELDS, *MACHINE_FIELDS)
MOST_DEVICE_COUNT = 4096  # that a user may give
SOME_GPU = "gpu"  # among the options: the text speaks of a GPU, and does not say which
IMAGE_INPUT = ("input", "image")  # in Settings.other: the prompt's clock includes the vision encoder


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Probe(Frozen):
    """A CPU's figures, as `roofwatch run` measured them. The names are those of a catalog's device."""

    architecture: str
    memory_gb: PositiveFloat
    bandwidth_gb_s: PositiveFloat
    cache_mb: PositiveFloat
    cache_bandwidth_gb_s: PositiveFloat
    fp32_tflops: PositiveFloat
    fp16_tflops: PositiveFloat
    int8_tops: PositiveFloat
    cpu_cores: PositiveInt
    source: str
    note: str


class Hardware(Frozen):
    """Evidence about the hardware, whether or not it did the work."""

    listed_devices: tuple[str, ...] = ()
    device_memory_gb: float | None = None  # total, of one device that did the work
    gpu_cores: int | None = None
    cpu: str | None = None
    logical_cpus: int | None = None
    cpu_features: tuple[str, ...] | None = None  # those that the build has switched on
    offloadable_layers: int | None = None  # Y in "offloaded X/Y layers"; X is Settings.gpu_layers
    weight_bytes_on_host: int | None = None  # of a dense model all of whose layers count as offloaded
    # Only the machine itself tells these.
    cpu_instructions: tuple[str, ...] | None = None  # those that the CPU has, named as in `cpu_features`
    cpu_limit: int | None = None  # of the logical CPUs, those that a container or an affinity mask allows
    installed_gpus: tuple[str, ...] = ()
    probe: Probe | None = None


class Origins(Frozen):
    model: Origin | None = None
    quant: Origin | None = None
    device: Origin | None = None
    device_count: Origin | None = None
    backend: Origin | None = None
    runtime: Origin | None = None
    machine: Origin | None = None
    host: Origin | None = None
    host_memory: Origin | None = None


class NamedFile(Frozen):
    """A model file named by the command or by the runner."""

    by: Literal["command", "runner"]
    model_file: str


class Setup(Frozen):
    model: str | None = None
    quant: str | None = None
    device: str | None = None
    device_count: int | None = None
    backend: str | None = None  # lower case: cpu, cuda, rocm, metal, vulkan, sycl, opencl, hexagon, qnn...
    runtime: str | None = None  # llama.cpp, executorch, ollama, pytorch...
    machine: str | None = None  # the physical unit
    host: str | None = None  # the CPU beside an accelerator
    host_memory: str | None = None  # such as DDR5-6000 x2
    origins: Origins = Origins()

    # What the log printed, where a directive says otherwise.
    overruled: tuple[tuple[str, str | int], ...] = ()

    # Of a typed speed: its clause, or its row and column. The analysis takes it off.
    own_words: str | None = None

    # The analysis adds these: each field that it guessed from a person's own text, with the words.
    guessed_from: tuple[tuple[str, str], ...] = ()
    # Each name that the text gives a field, where it does not settle which.
    possible: tuple[tuple[str, str], ...] = ()
    ruled_out: tuple[tuple[str, str], ...] = ()  # the same, where the run is too fast or too large for it
    options: tuple[tuple[str, str | int], ...] = ()  # what its commands and configs set, besides `settings`

    model_file: str | None = None  # without its folder
    named_files: tuple[NamedFile, ...] = ()
    params_b: float | None = None
    weight_bytes: int | None = None
    architecture: Shape | None = None
    settings: Settings = Settings()
    hardware: Hardware = Hardware()

    def with_origin(self, origin: Origin | None, **identity: Any) -> Self:
        """A copy with these identity fields, whatever gave them before."""
        origins = self.origins.model_copy(update=dict.fromkeys(identity, origin))
        return self.model_copy(update=identity | {"origins": origins})

    def with_identity(self, origin: Origin, **identity: Any) -> Self:
        """A copy with these identity fields, except those that a stronger origin has given."""
        strength = ORIGINS_WEAKEST_FIRST.index
        accepted = {
            field: value
            for field, value in identity.items()
            if value is not None and strength(origin) >= strength(getattr(self.origins, field) or "guess")
        }
        return self.with_origin(origin, **accepted) if accepted else self

    def with_guess(self, field: str, value: object, words: str | None = None) -> Self:
        """A copy with a field that the log leaves open, and the words that it was guessed from."""
        if value is None:
            return self
        guessed_from = (*self.guessed_from, *([(field, words)] if words else []))
        return self.with_origin("guess", **{field: value}).model_copy(update={"guessed_from": guessed_from})

    def directed(self, **identity: Any) -> Self:
        printed = {
            field: getattr(self, field) for field in identity if getattr(self.origins, field) in OBSERVED
        }
        overruled = tuple((field, value) for field, value in printed.items() if value != identity[field])
        return self.with_identity("directive", **identity).model_copy(update={"overruled": overruled})

    def setting_values(self) -> dict[str, str | int]:
        """Gives all that was set, wherever it stood, as `when` in causes.toml tests it."""
        values = {name: spell_setting(value) for name, value in self.settings.stated().items()} | dict(
            self.options
        )
        if values.get("eager") == "1":
            values["eager"] = "on"
        if self.hardware.cpu_limit:
            values["cpu_limit"] = self.hardware.cpu_limit
        slot, parallel = values.get("slot_context"), values.get("parallel", 1)
        if isinstance(slot, int) and isinstance(parallel, int):
            values.setdefault("context", slot * parallel)
        return values

    def as_printed(self) -> Self:
        """Gives it without the directives that overrule it."""
        return self.with_origin("log", **dict(self.overruled))

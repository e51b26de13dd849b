"""What a log says about what ran where. Everything is in the log's own words, and None if unnamed."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict

Origin = Literal["guess", "log", "directive", "user"]
ORIGINS_WEAKEST_FIRST: tuple[Origin, ...] = get_args(Origin)
CORE_FIELDS = ("model", "quant", "device", "device_count", "backend", "runtime")
MACHINE_FIELDS = ("machine", "host", "host_memory")
IDENTITY_FIELDS = (*CORE_FIELDS, *MACHINE_FIELDS)
MOST_DEVICE_COUNT = 4096  # that a user may give
IMAGE_INPUT = ("input", "image")  # in Settings.other: the prompt's clock includes the vision encoder

PerLayer = int | tuple[int, ...]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Architecture(Frozen):
    """A model's shape as a start-up header prints it."""

    arch: str | None = None
    layers: int | None = None
    hidden: int | None = None
    vocab: int | None = None
    heads: PerLayer | None = None
    kv_heads: PerLayer | None = None
    key_dim: int | None = None
    value_dim: int | None = None
    intermediate: PerLayer | None = None
    experts: int | None = None
    active_experts: int | None = None
    expert_intermediate: int | None = None
    shared_experts: int | None = None
    shared_intermediate: int | None = None
    dense_layers: int | None = None
    sliding_window: int | None = None
    sliding_layers: int | None = None
    kv_rank: int | None = None
    q_rank: int | None = None
    rope_dim: int | None = None
    state_size: int | None = None  # above zero in state-space and hybrid models
    causal: bool | None = None
    context_tokens: int | None = None  # that it was trained for
    draft_layers: int | None = None
    sliding_pattern: PerLayer | None = None  # a period, or a flag for each layer
    sliding_key_dim: int | None = None
    sliding_value_dim: int | None = None
    shared_cache_layers: int | None = None
    layer_embedding: int | None = None
    latent_key_dim: int | None = None
    latent_value_dim: int | None = None
    top_k: int | None = None
    index_heads: int | None = None
    index_dim: int | None = None
    attention_period: int | None = None
    state_groups: int | None = None
    state_heads: int | None = None
    state_width: int | None = None
    linear_head_dim: int | None = None
    conv_kernel: int | None = None
    expert_latent: int | None = None
    expert_pattern: int | None = None


class Settings(Frozen):
    """Choices of the person who ran it. Runs that differ here are different set-ups."""

    threads: int | None = None
    prefill_threads: int | None = None
    batch: int | None = None
    micro_batch: int | None = None
    graph_tokens: int | None = None  # Qualcomm's AR-N: every prefill pass computes N tokens
    flash_attention: bool | None = None
    key_cache_type: str | None = None
    value_cache_type: str | None = None
    gpu_layers: int | None = None  # as printed; -1 is automatic
    cpu_layers: int | None = None  # where it is given in place of gpu_layers
    cpu_expert_layers: int | None = None  # -1 is all of them
    cpu_ffn_layers: int | None = None  # the same
    cache_on_host: bool | None = None  # the KV cache stays in system memory
    split: Literal["layer", "tensor"] | None = None
    other: tuple[tuple[str, str], ...] = ()  # further settings that tell runs apart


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

    # The analysis adds these: each field that it guessed from a person's own text, with the words.
    guessed_from: tuple[tuple[str, str], ...] = ()
    possible_devices: tuple[str, ...] = ()  # that the text names, where it does not settle which one ran

    model_file: str | None = None  # without its folder
    named_files: tuple[NamedFile, ...] = ()
    params_b: float | None = None
    weight_bytes: int | None = None
    architecture: Architecture | None = None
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

    def directed(self, **identity: Any) -> Self:
        printed = {field: getattr(self, field) for field in identity if getattr(self.origins, field) == "log"}
        overruled = tuple((field, value) for field, value in printed.items() if value != identity[field])
        return self.with_identity("directive", **identity).model_copy(update={"overruled": overruled})

    def as_printed(self) -> Self:
        """Without the directives that overrule it."""
        return self.with_origin("log", **dict(self.overruled))

"""Runtimes. Each is one file in catalog/runtimes/, which falls back on its family's and then on generic.toml."""

import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from estimator.device import Device, engine_of
from estimator.quant import Quant
from estimator.vocabulary.flags import advised_flags

FOLDER = Path(__file__).with_name("catalog") / "runtimes"
GENERIC = "generic"
LLAMA_CPP = "llama.cpp"


@dataclass(frozen=True, eq=False)
class Runtime:
    name: str
    title: str  # as its makers write it
    spellings: list[str] = field(default_factory=list)  # letter case and punctuation never matter
    family: str | None = None  # the runtime whose kernels it runs
    # Back ends, and formats or their families, that imply it.
    usual_for: list[str] = field(default_factory=list)
    micro_batch: int | None = None  # tokens of a prompt in one pass, if its default is over 512
    short_prompt_tokens: int = 0  # under this, and with no warm-up, its prefill time is mostly a fixed cost
    skips_shared_layers: bool = False  # a prompt stops before the layers that reuse an earlier KV cache
    is_server: bool = False  # it batches requests on GPUs, as in the published load tests
    never_falls_back: bool = False  # without its accelerator it fails, where others run on the CPU
    runs_exports: bool = False  # a model's export decides whether a prompt is batched
    counts_cached_prompt: bool = False  # a prompt's count includes cached tokens, and its time does not
    times_each_load: bool = False  # each request has a load time; others print one load time again and again
    backends: dict[str, str] = field(default_factory=dict)
    quants: dict[str, str] = field(default_factory=dict)  # its own spellings, with the catalog's names
    # By a back end, or else `any`: the formats that a run may have had where nobody says, from narrow to wide.
    usual_quants: dict[str, list[str]] = field(default_factory=dict)
    advice: dict[str, str] = field(default_factory=dict)  # never its family's, whose flags differ
    command: str = ""  # that serves a model file, which stands for {}
    # By a setting's name: its value when none is given, and its flag in a benchmark.
    defaults: dict[str, int | str] = field(default_factory=dict)
    benchmark: dict[str, str] = field(default_factory=dict)

    @property
    def lineage(self) -> list["Runtime"]:
        """Itself, its family, and the generic runtime."""
        return [self, *(find_runtime(name) for name in (self.family, GENERIC) if name)]

    @property
    def flags(self) -> dict[str, str]:
        """Its spelling of each setting, by the setting's name or by `name=value`."""
        return advised_flags(self.name)

    def flag(self, name: str, value: int | str) -> str:
        """Spells a setting for a shell. It is empty if there is no flag for it."""
        flags = self.flags
        return flags.get(f"{name}={value}", flags.get(name, "")).format(shlex.quote(str(value)))

    def benchmark_flags(self, settings: Mapping[str, int | str]) -> list[str]:
        """Gives them as arguments of its benchmark. Those for which it has no flag are left out."""
        switches = {"on": "1", "off": "0"}
        known = (
            (self.benchmark[name], str(value)) for name, value in settings.items() if name in self.benchmark
        )
        return [word for flag, value in known for word in (flag, switches.get(value, value))]

    @property
    def runs_ggml(self) -> bool:
        return LLAMA_CPP in (self.name, self.family)

    def spell_quant(self, name: str) -> str:
        spellings = (pair for each in self.lineage for pair in each.quants.items())
        return next((known for spelling, known in spellings if _key(spelling) == _key(name)), name)

    def usual_backend(self, device: Device) -> str:
        engine = engine_of(device)
        keys = (f"{engine} {(device.vendor or '').lower()}", engine)
        return next(each.backends[key] for each in self.lineage for key in keys if key in each.backends)


@cache
def runtimes() -> tuple[Runtime, ...]:
    """Those that have a file."""
    return tuple(runtime for runtime in dict.fromkeys(_by_key().values()) if runtime.name != GENERIC)


@lru_cache(maxsize=256)
def find_runtime(name: str | None) -> Runtime:
    """One that has no file is a runtime of its own, of no family. None gives the generic one."""
    name = (name or "").strip() or GENERIC
    return _by_key().get(_key(name)) or Runtime(name.lower(), name)


def usual_runtime(quant: Quant, backend: str | None) -> Runtime:
    signs = (backend, quant.name.partition("-")[0], quant.family)
    implied = (runtime for sign in signs for runtime in runtimes() if sign in runtime.usual_for)
    return next(implied, find_runtime(LLAMA_CPP))


@cache
def _by_key() -> dict[str, Runtime]:
    files = (
        Runtime(**tomllib.loads(path.read_text(encoding="utf-8"))) for path in sorted(FOLDER.glob("*.toml"))
    )
    return {_key(name): runtime for runtime in files for name in (runtime.name, *runtime.spellings)}


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())

"""What a log has said so far of the server under test, and the set-up that follows from it."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from estimator.vocabulary.flags import names_by_key
from estimator.vocabulary.quants import spell_quant
from estimator.vocabulary.settings import Settings
from ingest.guesses import file_name
from ingest.parsers.base import Reading
from ingest.parsers.figures import whole
from ingest.parsers.open_notices import OpenNotices
from ingest.patterns import lazy_pattern
from ingest.setups import Origin, Setup

_SERVERS = ("sglang", "vllm", "tensorrt-llm")
UNSET = ("", "none", "null", "false", "auto")
MOST_DEVICES = 100_000

_METHOD = lazy_pattern(r"[A-Za-z]\w{0,40}")  # and not a path or a config
_HUB_CACHE = lazy_pattern(r"models--[^/]{1,100}--([^/]{1,200})/snapshots/")
# These name the code that loads a checkpoint, which may hold any of several widths.
_LOADER = lazy_pattern(
    r"compressed|modelopt$|gptq|awq(?:_marlin)?$|marlin|quark|gguf|moe_wna16|inc$|torchao|auto|bitsandbytes"
)
_USUAL_OF_LOADER = {"awq": "AWQ-Int4", "awq_marlin": "AWQ-Int4"}


@cache
def setting_names() -> dict[str, str]:
    """Gives the setting that each of the three servers' names stands for, the most telling first."""
    spelled = {key: name for server in _SERVERS for key, name in names_by_key(server).items()}
    return spelled | {name: name for name in (*spelled.values(), "version")}


def settings_in(pairs: Mapping[str, str]) -> dict[str, str]:
    """A server lists every spelling of a setting, used or not, so the first that has a value counts."""
    settings: dict[str, str] = {}
    for spelling, name in setting_names().items():
        if spelling in pairs and settings.get(name, "").lower() in UNSET:
            settings[name] = pairs[spelling]
    return settings


class Server:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._facts: dict[str, tuple[str, Origin]] = {}
        self._setups: dict[tuple[str, Origin], Setup] = {}
        self._has_measured = False
        self.options: dict[str, str] = {}  # of the benchmark that was started last
        self.cache_tokens: int | None = None  # the size of the KV cache's pool

    def start(self) -> None:
        """Several lines announce one start, so only a measurement between them makes it another server."""
        if self._has_measured:
            self._reading.shared(OpenNotices).start_process()
            self._facts, self._setups, self.cache_tokens, self._has_measured = {}, {}, None, False

    def learn(self, values: Mapping[str, str], origin: Origin) -> None:
        """A command's words are a guess, and never replace what the server printed."""
        for name, value in values.items():
            if origin == "log" or self._facts.get(name, ("", origin))[1] != "log":
                self._facts[name], self._setups = (value, origin), {}

    def setting(self, name: str) -> str | None:
        value = self._facts.get(name, ("",))[0]
        return None if value.lower() in UNSET else value

    def measured(self, runtime: str, origin: Origin = "log") -> dict[str, Any]:
        """The fields that a measurement of this server takes from it."""
        self._has_measured = True
        if (runtime, origin) not in self._setups:
            self._setups[runtime, origin] = self._setup().with_identity(origin, runtime=runtime)
        method = self.setting("speculative")
        return {
            "setup": self._setups[runtime, origin],
            "build": self.setting("version"),
            "speculative": bool(method),
            "draft_method": method if method and method != "true" and _METHOD.fullmatch(method) else None,
        }

    def _setup(self) -> Setup:
        tensor, pipeline, replicas = (max(whole(self.setting(name)) or 1, 1) for name in ("tp", "pp", "dp"))
        if self.setting("enable_dp_attention"):
            replicas = 1  # they share the GPUs of the tensor split
        loader = (self.setting("quantization") or "").lower()
        other = {
            "max_batch": whole(self.setting("max_batch")),
            "eager": int(bool(self.setting("eager")) or self.setting("decode_graphs") == "disabled"),
            "pipeline_parallel": pipeline > 1 and pipeline,
            "data_parallel": replicas > 1 and replicas,
            "quantization": not self._quant() and loader[:40],
        }
        cache_type = "fp8" if "fp8" in (self.setting("kv_cache_dtype") or "").lower() else None
        model = model_name(self.setting("model") or "")
        setup = Setup(
            model_file=model,
            settings=Settings(
                split="tensor" if tensor > 1 else None,
                key_cache_type=cache_type,
                value_cache_type=cache_type,
                other=tuple((name, str(value)) for name, value in other.items() if value),
            ),
        )
        count = tensor * pipeline * replicas
        for field, value, names in (
            ("model", model, ("model",)),
            ("quant", self._quant(), ("quantization", "dtype")),
            ("device", self.setting("device"), ("device",)),
            ("device_count", count if count <= MOST_DEVICES else None, ("tp", "pp", "dp")),
            ("runtime", self.setting("runtime"), ("runtime",)),
        ):
            if origins := [self._facts[name][1] for name in names if name in self._facts]:
                setup = setup.with_identity(origins[0], **{field: value})
        return setup

    def _quant(self) -> str | None:
        if not (given := self.setting("quantization")):
            # As given, no quantisation leaves the choice to the checkpoint. An engine prints what it found there.
            dtype = self.setting("dtype") if self.setting("is_resolved") else None
            return dtype and spell_quant(dtype.removeprefix("torch."))
        name = given.removeprefix("QuantAlgo.")[:40]
        if _LOADER.match(name):
            return _USUAL_OF_LOADER.get(name)
        return "FP8" if re.search(r"(?:^|^fbgemm_|^modelopt_|^w8a8_)fp8", name, re.I) else spell_quant(name)


def model_name(path: str) -> str | None:
    cached = _HUB_CACHE.search(path)
    name = cached[1] if cached else file_name(path.rstrip("/"))
    return name if name[:1].isalnum() else None  # and no $VARIABLE or <placeholder>

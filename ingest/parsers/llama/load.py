"""What a start-up header says about one loaded model and its context."""

import re
from dataclasses import dataclass, field

from estimator.vocabulary.quants import FILE_TYPES, spell_quant
from estimator.vocabulary.settings import SWITCHES
from estimator.vocabulary.shape import SHAPE_KEYS, PerLayer, Shape
from ingest.guesses import from_model_file
from ingest.parsers.figures import positive, whole
from ingest.parsers.llama.devices import Handle
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

PER_LAYER_FIELDS = ("heads", "kv_heads", "intermediate")
BILLIONS = {"K": 1e-6, "M": 1e-3, "B": 1.0, "T": 1e3}
BYTES = {"MiB": 2**20, "MB": 2**20, "GiB": 2**30, "GB": 2**30}

_AMOUNT = lazy_pattern(r"([0-9.,]{1,12}) ([KMBT]|[MG]i?B)\b")
_BITS = lazy_pattern(r"([0-9.,]{1,8}) BPW")
_SIZE_CLASS = lazy_pattern(r"[0-9][bm](?![a-z])", re.I)
_NO_NAME = lazy_pattern(r"\W*|models?|hf|n/a|snapshots|[0-9a-f]{32,}|.*[/\\].*[/\\].*", re.I)


def params_b(text: str) -> float | None:
    """Reads it from `134.52 M` or `7,62 B`. A size class, `7B`, has no space and is no count."""
    amount = _AMOUNT.match(text)
    count = positive(amount[1]) if amount and amount[2] in BILLIONS else None
    return round(count * BILLIONS[amount[2]], 9) if amount and count else None


def size_bytes(text: str) -> int | None:
    amount = _AMOUNT.match(text)
    size = positive(amount[1]) if amount and amount[2] in BYTES else None
    return round(size * BYTES[amount[2]]) if amount and size else None


def file_quant(file_type: str, bits_per_weight: float | None) -> str | None:
    """A guessed type is the most numerous one, and an F16 file can have more F32 tensors than F16 ones."""
    quant = spell_quant(file_type)
    if quant == "F32" and bits_per_weight and bits_per_weight < 24:
        return "F16" if bits_per_weight > 15 else None
    return None if "unknown" in quant or not quant else quant


@dataclass
class LoadedModel:
    facts: dict[str, str] = field(default_factory=dict)  # by the header's own keys
    buffers_mib: dict[Handle | None, float] = field(default_factory=dict)  # None is system memory
    overridden_layers: set[int] = field(default_factory=set)  # whose experts were moved to the CPU
    has_draft_context: bool = False  # which follows the main one

    def text(self, *keys: str) -> str:
        return next((self.facts[key] for key in keys if key in self.facts), "")

    def number(self, *keys: str) -> int | None:
        return whole(self.text(*keys))

    @property
    def params_b(self) -> float | None:
        return params_b(self.text("model params", "model size"))

    @property
    def offloaded_layers(self) -> int | None:
        return self.number("offloaded", "offloading")

    @property
    def weight_bytes(self) -> int | None:
        return size_bytes(self.text("file size", "model size"))

    def setup(self, named_file: str | None) -> Setup:
        """The model's side of a set-up. `named_file` is for a header that names none itself."""
        model_file = self.text("file") or named_file
        setup = Setup(
            model_file=model_file,
            params_b=self.params_b,
            weight_bytes=self.weight_bytes,
            architecture=self._architecture(),
        ).with_identity("guess", **from_model_file(model_file or ""))
        name = self.text("general.name")
        name = "" if _NO_NAME.fullmatch(name) else name
        if not name and _SIZE_CLASS.search(self.text("model type")):
            return setup.with_identity(
                "log", quant=self._quant(), model=None if setup.model else self._kind()
            )
        # "LLaMA v2" says less than most file names do.
        is_better = _SIZE_CLASS.search(name) or not setup.model
        return setup.with_identity("log", quant=self._quant(), model=name if name and is_better else None)

    def _kind(self) -> str | None:
        return f"{self.text('arch')} {self.text('model type')}" if self.text("arch") else None

    def _quant(self) -> str | None:
        if printed := self.text("file type", "model ftype"):
            bits = _BITS.search(self.text("file size", "model size"))
            return file_quant(printed, positive(bits[1]) if bits else None)
        number = whole(self.text("ftype", "general.file_type", "f16").partition(" ")[0])
        return None if number is None else FILE_TYPES.get(number)

    def _architecture(self) -> Shape | None:
        shape: dict[str, PerLayer | None] = {}
        for name, keys in SHAPE_KEYS.items():
            text = self.text(*keys)
            shape[name] = _per_layer(text) if name in PER_LAYER_FIELDS else whole(text)
        if not (shape["layers"] and shape["hidden"]):
            return None
        shape["sliding_pattern"] = _period(self.text(*SHAPE_KEYS["sliding_pattern"]))
        if self.text("is_swa_any") == "0":
            shape["sliding_window"] = 0
        causal = SWITCHES.get(self.text(*SHAPE_KEYS["causal"]))
        stated = shape | {"arch": self.text("arch", "general.architecture") or None, "causal": causal}
        return Shape.model_validate({name: value for name, value in stated.items() if value is not None})


def _period(pattern: str) -> int | None:
    """A list of flags is printed cut short, as `[true, true, false, true,...`. Its first `false` ends a period."""
    flags = re.findall("true|false", pattern)
    return flags.index("false") + 1 if "false" in flags[1:] and flags[0] == "true" else whole(pattern)


def _per_layer(text: str) -> PerLayer | None:
    if not (text.startswith("[") and text.endswith("]")):
        return whole(text)
    values = [whole(value.strip()) for value in text[1:-1].split(",")]
    return None if None in values else tuple(value or 0 for value in values)

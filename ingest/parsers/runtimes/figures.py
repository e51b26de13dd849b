"""The figures of one block of output, and the run that their names spell out."""

import re
import statistics
from typing import Any

from estimator.vocabulary.quants import spell_quant
from estimator.vocabulary.settings import Settings
from ingest.guesses import LONGEST_NAME, from_model_file
from ingest.parsers.base import RunFields
from ingest.parsers.figures import positive, prefill_only, share_of, whole
from ingest.patterns import lazy_pattern
from ingest.setups import IMAGE_INPUT, Setup

RATES = ("prefill_tps", "decode_tps", "blended_tps")
# A figure's name, with the field that it fills and the factor between their units.
SCALED = {
    **{name: (name, 1.0) for name in (*RATES, "memory_mb")},
    **{
        f"{time}_{unit}": (f"{time}_ms", factor)
        for time in ("load", "ttft")
        for unit, factor in (("s", 1e3), ("ms", 1.0), ("us", 1e-3))
    },
    "memory_gb": ("memory_mb", 1e3),
    "memory_bytes": ("memory_mb", 1e-6),
}
# The same for counts of one sequence, since a run holds totals.
OF_EACH_SEQUENCE = {"prompt_length": "prompt_tokens", "reply_length": "generated_tokens"}

_EXTENSION = lazy_pattern(r"\.(?:json|litertlm|task|rkllm|pth|onnx|xml|mnn)$", re.I)
_IN_A_FOLDER = lazy_pattern(
    r"(?:\w{0,20}config|model)?_?(?P<quant>int[48]|fp16|[0-9.]{1,5}bpw)?(?:\.g[0-9]{1,3})?(?:\.[a-z]{1,5})?",
    re.I,
)


class Figures(dict[str, list[str]]):
    """Holds the figures by name, as printed. A name has several where a benchmark prints each repetition."""

    def text(self, name: str) -> str | None:
        return self[name][-1] if name in self else None

    def number(self, name: str) -> float | None:
        return positive(self.text(name))

    def count(self, name: str) -> int | None:
        return whole(self.text(name))

    def numbers(self, name: str) -> list[float]:
        return [number for text in self.get(name, ()) if (number := positive(text))]

    def mean(self, name: str) -> float | None:
        return statistics.fmean(numbers) if (numbers := self.numbers(name)) else None


def run_of(figures: Figures) -> RunFields:
    """The fields that need no more than their names."""
    sequences = figures.count("sequences") or 1
    run: dict[str, Any] = {"sequences": sequences, "build": figures.text("build")}
    for name, (field, factor) in SCALED.items():
        if name in figures:
            run[field] = (number := figures.number(name)) and number * factor
    for name, field in OF_EACH_SEQUENCE.items():
        run[field] = figures.count(field) or sequences * (figures.count(name) or 0) or None
    run["draft_acceptance"] = share_of(figures.count("accepted"), figures.count("draft"))
    return run | {"depth": figures.count("depth"), "speculative": "draft" in figures}


def without_meaningless_rates(run: RunFields) -> RunFields:
    """The first token comes from the prompt's pass, so a reply of one token has no decode rate."""
    prefill_tps = prefill_only(run.get("prompt_tokens"), run.get("prefill_tps"))
    return (
        run
        | {"prefill_tps": prefill_tps}
        | ({"decode_tps": None} if run.get("generated_tokens") == 1 else {})
    )


def setup_of(figures: Figures, runtime: str) -> Setup:
    """A path's words are a guess; what is printed under its own label is the log's."""
    other = [(name, figures[name][-1]) for name in ("precision", "npu_cores", "kv_bits") if name in figures]
    settings = Settings(
        threads=figures.count("threads"),
        micro_batch=figures.count("micro_batch"),
        split="tensor" if (figures.count("tensor_parallel") or 1) > 1 else None,
        other=(*other, *([IMAGE_INPUT] if "image" in figures else [])),
    )
    backend = figures.text("backend")
    return (
        Setup(settings=settings)
        .with_identity("guess", **_named_by(figures.text("model") or ""))
        .with_identity(
            "log",
            runtime=runtime,
            backend=backend and backend.lower(),
            device_count=figures.count("tensor_parallel") or None,
            **{field: figures.text(field) for field in ("quant", "device")},
        )
    )


def _named_by(path: str) -> dict[str, str | None]:
    """A model is often a folder, as in Llama-2-7b/model_int8.pth. Those further up can name a person."""
    parts = [part[-LONGEST_NAME:] for part in re.split(r"[/\\]", path.strip("'\"`")) if part]
    *folders, name = parts or [""]
    quant = None
    if folders and (inside := _IN_A_FOLDER.fullmatch(name)):
        quant, name = inside["quant"] and spell_quant(inside["quant"]), folders[-1]
    named = from_model_file(_EXTENSION.sub("", name))
    return named | {"quant": quant or named["quant"]}

"""What the name of a model file or of a log suggests."""

import re

from estimator.vocabulary.backends import spell_backend
from estimator.vocabulary.quants import FILE_QUANT_NAME, quant_in_name, spell_quant
from estimator.vocabulary.words import MODEL_EXTENSION, MODEL_FAMILY
from ingest.patterns import lazy_pattern

LONGEST_NAME = 200

_QUANT = lazy_pattern(FILE_QUANT_NAME, re.I)
_BACKEND = lazy_pattern(r"(?<![a-z])(?:xnn(?:pack)?|qnn|coreml|vulkan|cuda|mps)(?![a-z])", re.I)
_SOC = lazy_pattern(r"(?<![a-z])(?:SM|QCS)[0-9]{4}(?![0-9])", re.I)
# Converters' default names, and Ollama's blobs.
_NAMELESS = lazy_pattern(r"(?:ggml[-_])?model\b|model_|sha256|[0-9a-f]{32}", re.I)
_FAMILY_AND_SIZE = lazy_pattern(
    rf"(?<![a-z0-9])(?:{MODEL_FAMILY})"
    r"(?:[-_]?[0-9](?:[._][0-9])?)?[-_](?:[0-9]x)?[0-9]{1,3}(?:\.[0-9])?[bm](?:-a[0-9]{1,2}b)?(?![a-z0-9])",
    re.I,
)


def file_name(path: str) -> str:
    """Gives it without its folder, which can name a person."""
    return re.split(r"[/\\]", path.strip("'\" "))[-1][-LONGEST_NAME:]


def is_nameless(name: str) -> bool:
    return bool(_NAMELESS.match(name))


def from_model_file(name: str) -> dict[str, str | None]:
    """`name` may also be a repository or a tag, as in `Qwen3-4B-GGUF:Q4_K_M`."""
    stem = MODEL_EXTENSION.sub("", name)
    model = re.sub(r"[-_.:]{2,}", "-", _QUANT.sub("", stem)).strip("-_.:")
    # Without a version or a size, a name such as hybrid_llama_qnn is a script's default.
    is_telling = not is_nameless(stem) and any(map(str.isdigit, _SOC.sub("", model)))
    guesses = {"model": model if is_telling else None, "quant": quant_in_name(stem, FILE_QUANT_NAME)}
    if name.endswith(".pte"):
        backend, soc = _BACKEND.search(stem), _SOC.search(stem)
        guesses["backend"] = backend and spell_backend(backend[0])
        guesses["device"] = soc and soc[0].upper()
    return guesses


def from_log_name(name: str) -> dict[str, str]:
    """Only a name with one model and its size tells anything: `q8_0.log` may be about the KV cache."""
    name = file_name(name)
    models, quants = _FAMILY_AND_SIZE.findall(name), _QUANT.findall(name)
    if len(models) != 1:
        return {}
    return {"model": models[0]} | ({"quant": spell_quant(quants[0])} if len(quants) == 1 else {})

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
# ExecuTorch's guides name exports so. They make every such one with 8da4w, and the figure after it is a group size.
_QUANTISED_EXPORT = lazy_pattern(r"_xnn_qe_4_[0-9]{2,3}(?![0-9])", re.I)
# They also leave out the .2 of the only Llama 3 that has these sizes.
_SMALL_LLAMA = lazy_pattern(r"^(instruct_)?llama_?3_([13]b)(?![a-z0-9])", re.I)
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
        guesses["quant"] = guesses["quant"] or ("8da4w" if _QUANTISED_EXPORT.search(stem) else None)
        guesses["model"] = guesses["model"] and _SMALL_LLAMA.sub(_as_llama_3_2, model)
        guesses["device"] = soc and soc[0].upper()
    return guesses


def _as_llama_3_2(found: re.Match[str]) -> str:
    return f"llama3_2_{found[2]}" + "_instruct" * bool(found[1])


def from_log_name(name: str) -> dict[str, str]:
    """Only a name with one model and its size tells anything: `q8_0.log` may be about the KV cache."""
    name = file_name(name)
    models, quants = _FAMILY_AND_SIZE.findall(name), _QUANT.findall(name)
    if len(models) != 1:
        return {}
    return {"model": models[0]} | ({"quant": spell_quant(quants[0])} if len(quants) == 1 else {})

"""Keeps prompts and chat out of a timing's name and parameters, which every visitor and shared file gets."""

import re
import zlib

from ingest.lines import Excerpt
from ingest.parsers.kernels.params import Params, take_params
from ingest.parsers.kernels.vocabulary import speaks_of_kernels
from ingest.patterns import lazy_pattern
from ingest.records import Kernel

MOST_LABEL_WORDS = 4  # besides the names of operators, libraries and number formats

SENTENCE_WORDS = lazy_pattern(
    r"\b(?:i|we|you|my|our|it|its|this|that|the|an|is|are|was|were|be|been|has|have|had|but|about|around|"
    r"only|still|now|than|from|to|when|while|if|which|should|would|gets?|got|see|takes)\b|\b(?:in|after|within|every)$",
    re.I,
)
_SPOKEN = lazy_pattern(r"\b(?:i|me|we|you|your|please|what|why|how|who|is|are|was|were)\b|[?!]$", re.I)
# Scripts without spaces, as they are and as pytest escapes them.
_UNSPACED_SCRIPT = lazy_pattern(r"[\u0e00-\u0e7f\u3040-\u9fff]{4}|(?:\\u[0-9a-f]{4}){4}")
_HOLDS_TEXT = lazy_pattern(
    r"(?:\w*[_ ])?(?:prompt|text|message|query|question|content|sentence|instruction|reply|answer)s?", re.I
)


def is_free_text(text: str, key: str = "", most_words: int = MOST_LABEL_WORDS) -> bool:
    """Says whether it reads as a person's words rather than a label. `key` names the parameter that holds it."""
    text = text.replace("\\n", " ")
    words = [word for word in take_params(text)[0].split() if any(map(str.isalpha, word))]
    if (words and _HOLDS_TEXT.fullmatch(key)) or _UNSPACED_SCRIPT.search(text):
        return True
    if len(words) > 1 and _SPOKEN.search(text):
        return True
    return sum(not speaks_of_kernels(word) for word in words) > most_words


def neutral_label(text: str) -> str:
    """The same for the same text in every log, so that its timings keep a history."""
    return f"text {zlib.crc32(text.encode(errors='replace')) % 10**6:06}"


def without_free_text(kernel: Kernel, number: str) -> Kernel:
    """Where it held any, only `number`, its time as printed, is quoted from the log."""
    params: Params = {
        key: neutral_label(value) if isinstance(value, str) and is_free_text(value, key) else value
        for key, value in kernel.params.items()
    }
    labels = {
        field: neutral_label(text)
        for field, text in (("name", kernel.name), ("variant", kernel.variant))
        if text and is_free_text(text)
    }
    if not labels and params == kernel.params:
        return kernel
    line = next((line for line, _, _ in kernel.sources if number in line.text), kernel.sources[0].line)
    start = line.text.rfind(number)
    quoted = Excerpt(line, start, start + len(number)) if start >= 0 else Excerpt(line, 0, 0)
    return kernel.model_copy(update=labels | {"params": params, "sources": (quoted,)})

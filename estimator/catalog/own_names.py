"""A model's own name, in one spelling. Fine-tunes and versions share a catalog entry, and not a name."""

import re
from collections.abc import Iterable

from estimator.catalog.model_names import PACKAGING_WORDS, SIZE_CLASS, TUNING_WORDS, WORD, Words, stem
from estimator.catalog.ollama_tags import model_of_tag
from estimator.model import Model

_SEPARATORS = re.compile(r"[-_:\s]+")
_SIZE = re.compile(r"[ae]?[\d.]+[bm]", re.IGNORECASE)
_SPELLINGS = {word: word.capitalize() for word in TUNING_WORDS} | {
    word.lower(): word for word in ("it", "pt", "QAT", "LoRA", "QLoRA", "SpinQuant")
}


def own_name(given: str, shape: Model) -> str:
    """The entry's name where `given` says no more than that, as `llama 8B` and `llama3.1:8b` do."""
    parts = _parts(given, shape)
    words, unsized = _words(parts), _unsized(parts)
    known = {_words(_parts(name, shape)): name for name in (*reversed(shape.aliases), shape.name)}
    entry_words = _unsized(_parts(shape.name, shape))
    # An alias without the entry's number may be an earlier version, as SmolLM is of SmolLM2.
    is_other_version = words in known and _has_number(entry_words) and not _has_number(unsized)
    if unsized == _words([shape.family or ""]) or (_is_within(unsized, entry_words) and not is_other_version):
        return shape.name
    if model_of_tag(given) and not any(map(_SIZE.fullmatch, parts)):  # the tag `deepseek-r1` is an 8B
        parts += SIZE_CLASS.findall(shape.name.lower())[:1]
    spellings = _SPELLINGS | {part.lower(): part for name in known.values() for part in name.split("-")}
    spelled = [part.upper() if _SIZE.fullmatch(part) else spellings.get(part.lower(), part) for part in parts]
    for length in range(len(parts), 0, -1):
        if opening := known.get(_words(parts[:length])):
            return "-".join([opening, *spelled[length:]])
    return "-".join(spelled)


def words_beyond(given: str, name: str, shape: Model) -> list[str]:
    """The parts of `given` that say what `name` does not."""
    said = "".join(_words([name, shape.name, shape.family or ""]))
    return [part for part in _parts(given, shape) if any(word not in said for word in _unsized([part]))]


def _parts(name: str, shape: Model) -> list[str]:
    """Those that tell models apart. A file's name may open with its owner, or repeat its repository's name."""
    owner = (shape.hf_id or "").lower().partition("/")[0]
    first, _, rest = (bare := stem(name)).partition("_")
    bare = rest if first.lower() == owner and rest[:1].isalpha() else bare
    parts = [
        part for part in _SEPARATORS.split(bare.strip(". ")) if part.lower() not in {"", *PACKAGING_WORDS}
    ]
    half = len(parts) // 2
    return parts[:half] if parts[:half] == parts[half:] else parts


def _words(parts: Iterable[str]) -> Words:
    return tuple(WORD.findall(" ".join(parts).lower()))


def _unsized(parts: Iterable[str]) -> Words:
    """A size is rounded in many ways, and the shape has settled it. Nor does the `v` of `v2` matter."""
    return tuple(word for word in _words([SIZE_CLASS.sub(" ", "-".join(parts).lower())]) if word != "v")


def _has_number(words: Words) -> bool:
    return any(map(str.isdigit, words))


def _is_within(words: Words, others: Words) -> bool:
    remaining = iter(others)
    return all(word in remaining for word in words)

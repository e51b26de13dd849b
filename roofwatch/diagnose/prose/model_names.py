"""Spots models in a line, by the names in the catalog and the user's aliases."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from estimator.catalog.match import respelt
from estimator.catalog.model_names import FORMAT, SIZE_CLASS, WORD, stem
from estimator.catalog.ollama_tags import is_tag, model_of_tag
from estimator.vocabulary.words import MODEL_FAMILY
from ingest.patterns import lazy_pattern
from roofwatch.diagnose.catalog import UserCatalog, alias_key

MOST_PARTS = 6  # of a name that is written with spaces
MOST_SIZES_UNSAID = 4  # a family's name with no digit in it says too little, if it has more

# A word of a sentence or a path, with any version, size and extension that is joined to it.
_PART = lazy_pattern(r"[A-Za-z0-9](?:[A-Za-z0-9_+-]|[.:](?=[A-Za-z0-9])){0,150}+")
_IS_A_FIGURE = lazy_pattern(r"(?i) ?(?:t/s|tok|tps|x\b|times|bits?\b|%|gb|layers|threads|cores|s\b|ms\b)|,\d")
_OF_A_PROGRAM = lazy_pattern(r"(?i)\.(?:py|log|sh|txt|cpp|h|yaml|yml|json|exe)$")
_FAMILY = lazy_pattern(rf"(?i)(?:{MODEL_FAMILY})")


class NamedModel(NamedTuple):
    name: str  # to look up; it may be a size alone, as in "an 8B model"
    start: int
    end: int


def models_in(text: str, known: UserCatalog) -> Iterator[NamedModel]:
    parts, read_to = list(_PART.finditer(text)), 0
    for index, part in enumerate(parts):
        if part.start() >= read_to and (named := _name_at(text, parts[index : index + MOST_PARTS], known)):
            read_to = named.end
            yield named


def _name_at(text: str, parts: list[re.Match[str]], known: UserCatalog) -> NamedModel | None:
    first, start = parts[0][0].rstrip("-_"), parts[0].start()
    alone = NamedModel(first, start, start + len(first))
    if alias_key("model", first) in known.aliases:
        return alone
    if _OF_A_PROGRAM.search(first):
        return None
    if text.endswith(("ollama run ", "ollama pull "), 0, start) and model_of_tag(first):
        return alone._replace(name=first if is_tag(first) else f"{first}:latest")
    series, words = known.catalog.model_series, WORD.findall(first.lower())
    has_size = bool(SIZE_CLASS.search(stem(first).lower()))
    if any(word in series for word in words):
        named = _longest(text, parts, first, known)
    elif words and (mended := respelt(words[0], series)) != words[0]:
        named = _longest(text, parts, mended + first[len(words[0]) :], known)
        # In "it does Llama 3", the series is the next word, and is spelt right.
        is_mended = named and not any(word in series for word in WORD.findall(named.name.lower())[1:])
        is_known = named and any(map(str.isdigit, named.name)) and known.find_model(named.name).candidates
        named = named if is_mended and is_known else None
    else:
        named = None
    # A name that the catalog lacks is kept, so that no other stands in for it.
    is_a_size = first[-1] in "bB" or not SIZE_CLASS.fullmatch(first.lower())
    return named or (alone if has_size and is_a_size else None)


def _longest(text: str, parts: list[re.Match[str]], first: str, known: UserCatalog) -> NamedModel | None:
    names = [NamedModel(first, parts[0].start(), parts[0].start() + len(parts[0][0].rstrip("-_")))]
    for part in parts[1:]:
        words = WORD.findall(stem(part[0]).lower())
        is_of_a_name = words and all(word.isdigit() or word in known.catalog.model_words for word in words)
        is_a_figure = part[0][-1].isdigit() and _IS_A_FIGURE.match(text, part.end())
        if (
            text[names[-1].end : part.start()] not in (" ", ": ", " (")
            or not is_of_a_name
            or is_a_figure
            or FORMAT.search(names[-1].name)
        ):
            break
        names.append(NamedModel(f"{names[-1].name} {part[0]}", parts[0].start(), part.end()))
    for named in reversed(names):
        models = known.find_model(named.name, may_be_tag=False).candidates
        if models and _is_telling(named.name, len(models), known):
            return named
        # "Llama 3 13B" is no model, and "Llama 3" is not what was meant.
        if SIZE_CLASS.fullmatch(named.name.rpartition(" ")[2].lower()) and " " in named.name:
            return named
    return None


def _is_telling(name: str, models: int, known: UserCatalog) -> bool:
    """Some series are ordinary words, such as Step and Seed."""
    if SIZE_CLASS.search(name.lower()) or known.catalog.is_model_name(name):
        return True
    has_version = any(map(str.isdigit, name))
    return bool(_FAMILY.search(name)) and (
        has_version or (models <= MOST_SIZES_UNSAID and len(name) > 5 and name != "stories")
    )

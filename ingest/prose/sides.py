"""Tells which side of a comparison some words name: a before or an after, with or without, or a version."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ingest.patterns import lazy_pattern
from ingest.prose.lexicon import lexicon

# `with` is an after only beside a before, since any set-up may be described with that word.
Turn = Literal["before", "after", "with", "version"]

MOST_WORDS = 4

_VERSION = lazy_pattern(
    r"(?<![\w.-])(?:[vV]?\d{1,4}(?:\.\d{1,3}){2}(?:[-.]?(?:rc|RC)\d{1,3})?|[vV]\d{1,2}\.\d{1,3}|b\d{4,5}"
    r"|(?:[Bb]uild|[Vv]ersion|[Rr]elease):? b?\d{1,5}(?:\.\d{1,3}){0,2})(?![\w]|\.\d)"
)
_NOT_OF_A_RUNTIME = lazy_pattern(
    r"(?i)(?:cuda|driver|python|macos|ubuntu|ios|kernel|mistral|instruct|7b)\W{0,3}$"
)
_HAS_A_RATE = lazy_pattern(r"\d ?(?:[tT][/okp]|ms)")
_PHRASE_END = lazy_pattern(r"[,;:.](?: |$)|[(、]| (?:I|it|we|is|gives|gets?|at|and|but)\b| ~?\d[\d.]{0,9} ?t")


class Side(NamedTuple):
    words: str
    turn: Turn
    version: tuple[int, ...] = ()


def versions_in(text: str) -> Iterator[Side]:
    for found in _VERSION.finditer(text):
        if not _NOT_OF_A_RUNTIME.search(text, 0, found.start()):
            numbers = "".join(one if one.isdigit() else " " for one in found[0]).split()
            yield Side(found[0], "version", tuple(map(int, numbers)))


def side_of(text: str) -> Side | None:
    text = text.replace("*", "").replace("`", "")
    if version := next(versions_in(text), None):
        return version
    terms = [
        term
        for term in lexicon("side").terms(text)
        if term.meaning and "_" not in text[max(term.start - 1, 0) : term.end + 1]
    ]
    if not terms:
        return None
    # In "with flash attention off" the last word decides, and in "without this PR" the first.
    first = next((one for one in terms if one.meaning != "with"), terms[0])
    turn: Turn = "before" if first.meaning == "before" else "after" if first.meaning == "after" else "with"
    if len(text.split()) <= MOST_WORDS and not _HAS_A_RATE.search(text):
        return Side(" ".join(text.split()).strip("#-:. "), turn)
    rest = text[terms[0].start :]
    end = _PHRASE_END.search(rest, terms[0].end - terms[0].start)
    words = " ".join(rest[: end.start() if end else None].split()[:MOST_WORDS])
    return Side(words, turn)

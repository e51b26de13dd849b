"""Finds the phrases of words.toml in a text, in any script."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from estimator.vocabulary.words import Word, words_in


class Term(NamedTuple):
    """A phrase of a lexicon, or else one word, number or sign."""

    meaning: str | None
    text: str
    start: int
    end: int


class Lexicon:
    def __init__(self, phrases: Mapping[str, str]) -> None:
        """By meaning, its phrases with bars between."""
        self._whole: dict[tuple[str, ...], str] = {}
        self._stems: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
        self._longest: dict[str, int] = defaultdict(lambda: 1)  # by a phrase's first word
        for meaning, listed in phrases.items():
            for phrase in map(str.strip, listed.split("|")):
                # Most are plain words, and splitting those at spaces is many times quicker.
                bare = phrase.rstrip("*")
                words = tuple(bare.split() if bare.isascii() else (word.text for word in words_in(bare)))
                if bare == phrase:
                    self._whole[words] = meaning
                else:
                    self._stems[*words[:-1], words[-1][:2]].append((words[-1], meaning))
                if words[1:]:
                    self._longest[words[0]] = max(self._longest[words[0]], len(words))

    def terms(self, text: str) -> list[Term]:
        words, terms, index = words_in(text), [], 0
        while index < len(words):
            length, meaning = self._phrase_at(words, index)
            first, last = words[index], words[index + length - 1]
            terms.append(Term(meaning, text[first.start : last.end].lower(), first.start, last.end))
            index += length
        return terms

    def meanings(self, text: str) -> set[str]:
        return {term.meaning for term in self.terms(text) if term.meaning}

    def _phrase_at(self, words: Sequence[Word], index: int) -> tuple[int, str | None]:
        for length in range(min(self._longest.get(words[index].text, 1), len(words) - index), 0, -1):
            phrase = tuple(word.text for word in words[index : index + length])
            if meaning := self._whole.get(phrase):
                return length, meaning
            for stem, meaning in sorted(self._stems.get((*phrase[:-1], phrase[-1][:2]), ()), reverse=True):
                if phrase[-1].startswith(stem):
                    return length, meaning
        return 1, None


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))


@cache
def lexicon(name: str) -> Lexicon:
    return Lexicon(_tables()[name])

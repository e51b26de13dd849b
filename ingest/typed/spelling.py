"""Spells a text with one letter for each of its terms, so that one grammar serves every language of words.toml."""

import math
import re
from typing import NamedTuple

from ingest.parsers.figures import read_number
from ingest.patterns import lazy_pattern
from ingest.prose.lexicon import Term, lexicon

SECONDS = {"min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
LETTERS = {
    **{
        "token": "t",
        "per_second": "e",
        "rate": "r",
        "per_token": "o",
        "speed": "v",
        "count": "k",
        "time": "z",
    },
    **{"prefill": "p", "prompt": "q", "decode": "d", "blended": "b", "other": "y", "first_token": "f"},
    **{
        "context": "c",
        "from": "<",
        "to": ">",
        "and": "&",
        "filler": "x",
        "amount": "x",
        "more": "m",
        "each": "a",
        "by": "+",
        "at": "@",
    },
    **dict.fromkeys(SECONDS, "u"),
}
SIGNS = {
    **dict.fromkeys(":=", ":"),
    **dict.fromkeys(",;、|│•", ","),
    **dict.fromkeys("([", "("),
    **dict.fromkeys(")]", ")"),
    **dict.fromkeys("→⇒➜➡>", ">"),
    **dict.fromkeys('"“”<≤–—', "x"),
    **{"±": "±", "/": "/", ".": ":"},
}


_NUMBER = lazy_pattern(
    r"(?:(?<![\w.)])\.)?[0-9]{1,15}+(?:[.,][0-9]{1,20}+){0,4}+(?:[kK](?![A-Za-z])|[eE][-+][0-9]{1,2}\b)?"
)
_SPACED_NUMBER = lazy_pattern(r"[0-9]{1,2}\s[0-9]{3}(?:[.,][0-9]{1,6})?(?= ?[tTjт]|\W{0,3}$)")
_SPREAD = lazy_pattern(r"\+/?-")


class Spelled(NamedTuple):
    """`n` is a number, `N` the count in pp512, and `w` any other word."""

    letters: str
    terms: list[Term]


def spell(text: str, start: int = 0, end: int | None = None) -> Spelled:
    text = _SPREAD.sub(lambda found: "±".ljust(len(found[0])), text)
    terms = [one for one in lexicon("speed").terms(text) if start <= one.start < (end or len(text))]
    letters, kept, skip_to = list[str](), list[Term](), 0
    for term in terms:
        if term.start < skip_to:
            continue
        letter = LETTERS.get(term.meaning or "") or SIGNS.get(term.text, "w")
        is_labelled = "".join(letters[-2:]).rstrip("x")[-1:] in ("p", "q", ":", "")
        number = (_SPACED_NUMBER.match(text, term.start) if is_labelled else None) or _NUMBER.match(
            text, term.start
        )
        if (
            term.text[:2] == "in"
            and letter == "q"
            and term.text[-1] in ",/"
            and "".join(letters[-1:]) not in "nter"
        ):
            letter = ","  # as in "plugged in,"
        elif not term.meaning and number:
            term, skip_to = Term(None, "".join(number[0].split()), *number.span()), number.end()
            letter = _letter_of_number(text, term, kept[-1] if kept else None, terms)
        elif (
            kept
            and letters[-1] == "n"
            and term.text in "~–"
            and text[term.end : term.end + 2].strip().isdigit()
        ):
            letter = "-"
        if letter == "n" and letters[-1:] == ["n"] and text[kept[-1].end : term.start].strip() == "-":
            letters.append("-")
            kept.append(Term(None, "-", kept[-1].end, term.start))
        letters.append(letter)
        kept.append(term)
    return Spelled("".join(letters).replace(":>", "x>"), kept)


def _letter_of_number(text: str, number: Term, previous: Term | None, terms: list[Term]) -> str:
    """In Q4_K, 8B, Llama-3 and 0.23.4, digits are part of a name."""
    if previous and previous.text in ("pp", "tg") and number.text.isdigit():
        is_rate = next((one.meaning for one in terms if one.start >= number.end), None) in ("token", "rate")
        if previous.end == number.start or not (is_rate or text[previous.end : number.start].strip()):
            return "N"
    before = text[max(number.start - 2, 0) : number.start]
    follower = next((one for one in terms if one.start == number.end), None)
    is_unit = (
        follower is None or follower.meaning or not (follower.text.isascii() and follower.text.isalpha())
    )
    is_in_a_name = re.search(r"[A-Za-z_#$][-.]?$|^ -$", before) or text[number.end : number.end + 1] in (
        "%",
        "_",
    )
    is_a_number = read_number(number.text.rstrip("kK")) is not None
    return "n" if is_a_number and is_unit and not is_in_a_name else "w"


def value_of(number: Term) -> float:
    return (read_number(number.text.rstrip("kK")) or 0.0) * (1000 if number.text[-1] in "kK" else 1)


def rounding_of(number: Term) -> float:
    decimals = len(re.split("[.,]", number.text)[-1]) if re.search("[.,]", number.text) else 0
    return 0.5 * math.pow(10, -decimals) / (read_number(number.text.rstrip("kK")) or 1)

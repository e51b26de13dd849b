"""What the words above a table say of it, and the unit that can be assumed where none is printed."""

import re
from collections.abc import Sequence
from math import log, prod
from statistics import median
from typing import NamedTuple

from ingest.parsers.kernels.params import Params, is_large, sizes_in
from ingest.parsers.kernels.units import GB_S, TFLOPS, RateUnit, rates_in
from ingest.parsers.kernels.vocabulary import (
    PRECISION_OF_WORD,
    operator_in,
    operator_word,
    precision_in,
    words,
)
from ingest.patterns import lazy_pattern

CAPTION_LINES = 3  # of text: a label and a heading may stand between a sentence and its table
LONGEST_CAPTION = 600
LEAST_GROWTH = 4  # of the size, for a trend to show
# The power of the size by which the figures grow. A time's is 1 once the device is busy, and a rate's 0.
MOST_POWER_OF_RATE = 0.4
LEAST_POWER_OF_TIME = 0.75
LEAST_RATES = {TFLOPS: 1, GB_S: 20}  # a table with nothing above this could as well hold times

_USUAL_RATES = {
    **dict.fromkeys(("matmul", "attention", "convolution"), TFLOPS),
    **dict.fromkeys(("softmax", "norm", "rope", "activation"), GB_S),
}
# The names of the plots in Triton's tutorials, which most scripts keep along with the unit.
TUTORIAL_MARKERS = ("-performance", "layer-norm-", "fused-attention-batch")
_TUTORIAL = lazy_pattern(
    r"(?:matmul|softmax|vector-add)-performance|layer-norm-(?:for|back)ward|fused-attention-batch"
)
_OTHER_UNIT = lazy_pattern(
    r"(?<![a-z])(?:[muµμ]s|m(?:illi|icro)seconds|latenc(?:y|ies)"
    r"|t(?:ok(?:en)?s?)?(?:/| per )s(?:ec(?:ond)?)?)(?![a-z])",
    re.I,
)
_EVERYDAY_WORDS = ("half", "double", "float", "linear", "mm", "norm")


class Caption(NamedTuple):
    operator: str | None = None
    precision: str | None = None
    rate: RateUnit | None = None  # as in `in TFLOPS`
    likely_rate: RateUnit | None = None  # as in `I get 40 TFLOPS`, which may be of something else
    names_other_unit: bool = False  # of time, or of tokens


class BareFigures(NamedTuple):
    settings: Params
    figures: dict[str, float]  # by head


def read_caption(lines_above: Sequence[str]) -> Caption:
    """Each fact comes from the nearest line that touches on it, and is left open if that line gives two."""
    texts = [text[:LONGEST_CAPTION] for text in reversed(lines_above) if any(map(str.isalpha, text))]
    texts = [text for text in texts if not text.lstrip().startswith(("```", "<"))][:CAPTION_LINES]
    of_unit = next((text for text in texts if rates_in(text) or _OTHER_UNIT.search(text)), "")
    names_other_unit = _OTHER_UNIT.search(of_unit) is not None
    named = [] if names_other_unit else rates_in(of_unit)
    stated, likely = {unit for unit, is_amount in named if not is_amount}, {unit for unit, _ in named}
    return Caption(
        operator=next(filter(None, map(_operator, texts)), None),
        precision=precision_in(next(filter(None, map(_precision_words, texts)), "")),
        rate=stated.pop() if len(stated) == 1 else None,
        likely_rate=likely.pop() if len(likely) == 1 else None,
        names_other_unit=names_other_unit,
    )


def assumed_unit(title: str, caption: Caption, rows: Sequence[BareFigures]) -> RateUnit | float | None:
    """A unit of rate, or the milliseconds in a unit of time, or None where it cannot be told.

    It goes by how the figures follow the size, and never by whether they would look healthy.
    """
    figures = [figure for row in rows for figure in row.figures.values()]
    sized = sorted((row for row in rows if row.figures), key=lambda row: prod(sizes_in(row.settings)))
    if not sized:
        return None
    operator = operator_in(title)
    usual = GB_S if operator_word(title) == "vectoradd" else _USUAL_RATES.get(operator or "")
    expected = caption.likely_rate or (usual if _TUTORIAL.match(title) else None)
    power, is_busy = _power(sized), is_large(sizes_in(sized[-1].settings), of_product=usual == TFLOPS)
    if power is not None and power >= LEAST_POWER_OF_TIME:
        # Triton's timer gives milliseconds. Some scripts turn them to microseconds, but no call takes under one.
        return 1.0 if is_busy and min(figures) < 1 and not caption.likely_rate else None
    is_level = power is not None and power <= MOST_POWER_OF_RATE and is_busy
    rate = expected or (usual if is_level else None)
    return (
        rate if rate and not caption.names_other_unit and max(figures) >= LEAST_RATES.get(rate, 0) else None
    )


def _operator(text: str) -> str | None:
    """In a sentence, only a word that can mean nothing else."""
    word = operator_word(text)
    if word is None or (word in _EVERYDAY_WORDS and len(text.split()) > 3):
        return None
    name = "vector add" if word == "vectoradd" else word
    return f"{name} backward" if {"backward", "bwd"} & set(words(text)) else name


def _precision_words(text: str) -> str:
    named = (word for piece in text.split() for word in words(piece))
    return " ".join(word for word in named if word in PRECISION_OF_WORD and word not in _EVERYDAY_WORDS)


def _power(by_size: Sequence[BareFigures]) -> float | None:
    """Takes it at the large end, as the median of the columns."""
    last, size = by_size[-1], prod(sizes_in(by_size[-1].settings))
    smaller = (row for row in reversed(by_size) if LEAST_GROWTH * prod(sizes_in(row.settings)) <= size)
    if (before := next(smaller, None)) is None:
        return None
    growth = log(size) - log(prod(sizes_in(before.settings)))
    shared = last.figures.keys() & before.figures.keys()
    return (
        median(log(last.figures[head] / before.figures[head]) / growth for head in shared) if shared else None
    )

"""Gathers the figures that belong to one run."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from ingest.parsers.base import RunFields
from ingest.patterns import lazy_pattern
from ingest.prose.layout import TextLine
from ingest.prose.lexicon import lexicon
from ingest.prose.stance import sentences_in
from ingest.records.kinds import TYPED
from ingest.setups import Setup
from ingest.typed.figures import RATES, Figure, Measure, Phase

LONGEST_LABEL = 60
MOST_WORDS_IN_LABEL = 8
LONGEST_OWN_WORDS = 600
LEAST_PROMPT_TOKENS = 256  # a smaller count that names no phase is as likely the reply's

_CUT = lazy_pattern(r"\d(?: t| tok)?$")
_GROUPED = lazy_pattern(r"[1-9]\d?\.\d\d0(?![\d,])")
_GROUPED_SECONDS = lazy_pattern(r"(?<![\d,.])[1-9]\d{0,2},\d{3} ?s(?:e[ck]|\b)")


class Placed(NamedTuple):
    figure: Figure
    line: TextLine


@dataclass
class DraftRun:
    figures: dict[tuple[Measure, Phase | None], Placed] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)  # that are about this run alone
    label: str | None = None
    usual_phase: Phase = "decode"  # of a rate that names none
    context: str = ""  # the label over them, for what holds of all their figures
    is_in_sentence: bool = False
    is_claimed: bool = False  # with a word such as "I"
    is_introduced: bool = False  # with a colon, or a word such as "my"

    def takes(self, figure: Figure) -> bool:
        if figure.measure not in RATES:
            return True
        phases = {
            figure.phase,
            None if figure.phase == self.usual_phase else figure.phase or self.usual_phase,
        }
        return not any((figure.measure, phase) in self.figures for phase in phases)

    def add(self, figure: Figure, line: TextLine) -> None:
        self.figures.setdefault((figure.measure, figure.phase), Placed(figure, line))

    @property
    def first(self) -> Placed:
        return min(self.rates().values(), key=lambda one: (one.line.number, one.figure.start))

    @property
    def sentence(self) -> tuple[int, int]:
        """Gives the line and the start of the sentence that holds its first rate."""
        figure, line = self.first
        return line.number, next((start for start, end in sentences_in(line.text) if figure.start < end), 0)

    def rates(self) -> dict[Phase, Placed]:
        """A rate of both phases together is kept only where nothing better is given."""
        rates = {phase: rate for phase in ("prefill", "decode") if (rate := self._rate(phase))}
        return rates or ({"blended": rate} if (rate := self._rate("blended")) else {})  # type: ignore[return-value]

    def _rate(self, phase: Phase) -> Placed | None:
        keys = [(measure, phase) for measure in RATES[:2]] + [("timed", phase)]
        for key in keys + [(measure, None) for measure in RATES if phase == self.usual_phase]:
            if key in self.figures:
                return self.figures[key]
        count = self.figures.get(("count", "decode" if phase == "blended" else phase))
        time = self.figures.get(("seconds", phase))
        if not (count and time) or self.is_in_sentence:
            return None
        return count._replace(figure=replace(count.figure, value=count.figure.value / time.figure.value))

    @property
    def loose_prompt_tokens(self) -> float | None:
        """Gives the length of a prompt that is stated apart from any speed."""
        return None if self.rates() else self._value("count", "prefill")

    def _value(self, measure: Measure, *phases: Phase | None) -> float | None:
        known = (self.figures[measure, phase] for phase in phases if (measure, phase) in self.figures)
        return next((one.figure.value for one in known), None)

    def _tokens(self, phase: Phase, rates: dict[Phase, Placed]) -> int | None:
        own = (None,) if phase == self.usual_phase else ()
        timed = (self.figures.get(("timed", one)) for one in (phase, *own))
        stated = next(
            (one.figure.tokens for one in (rates.get(phase), *timed) if one and one.figure.tokens), None
        )
        count, loose = stated or self._value("count", phase), self._value("count", None) or 0
        if not count and phase == "prefill" and phase in rates and ("timed", None) not in self.figures:
            count = loose if loose >= LEAST_PROMPT_TOKENS else None
        return round(count) if count else None

    def fields(self) -> RunFields:
        rates, terms = self.rates(), lexicon("speed").terms(" ; ".join([*self.words, self.context]))
        # "Concurrency: 1" and "bs=1" say the opposite.
        kept = [term for term in terms if term.text not in ":=("]
        is_together = any(
            term.meaning == "together" and all(one.text != "1" for one in kept[max(at - 1, 0) : at + 2])
            for at, term in enumerate(kept)
        ) or any(
            one.meaning in ("rate", "per_second") and other.meaning == "each" for one, other in pairwise(kept)
        )
        cited = sorted({(one.line.line, one.figure.start, one.figure.end) for one in rates.values()})
        depth = self._value("depth", None, "prefill", "decode")
        first_token_s = self._value("first token", None, "prefill", "decode")
        spreads = [one.figure.spread for one in rates.values()]
        return {
            "format": TYPED,
            "sources": tuple(line.excerpt(start, end) for line, start, end in cited),
            "setup": Setup(own_words=" ; ".join(dict.fromkeys(self.words))[:LONGEST_OWN_WORDS]),
            "label": self.label,
            "prompt_tokens": self._tokens("prefill", rates),
            "generated_tokens": self._tokens("decode", rates),
            "depth": depth and round(depth),
            "ttft_ms": first_token_s and 1000 * first_token_s,
            "stddev_tps": spreads[0] if len(spreads) == 1 else None,
            "overlapped": is_together,
            "speculative": any(term.meaning == "draft" for term in terms),
        } | {f"{phase}_tps": one.figure.value for phase, one in rates.items()}

    def questions(self, unended_line: int | None) -> Iterator[tuple[TextLine, str]]:
        rates = self.rates()
        # Without units, only a prefill figure above a decode figure shows that they are rates and not times.
        are_rates = len(rates) == 2 and rates["prefill"].figure.value > rates["decode"].figure.value
        for phase, (figure, line) in rates.items():
            written = line.text[figure.start : figure.end]
            why = figure.question
            if not (figure.has_unit or are_rates):
                why = "It has no unit. If it is in tokens/s, say so."
            elif _GROUPED_SECONDS.search(written) or (
                phase == "prefill"
                and line.is_prose
                and not (line.in_code or are_rates)
                and _GROUPED.match(written)
            ):
                why = (
                    "It may be written with thousands or with decimals. "
                    "Use no thousands separator, and at most two decimals."
                )
            elif (
                line.number == unended_line
                and not line.text[figure.end :].strip("./")
                and _CUT.search(written)
            ):
                why = "The text ends within it, so it may be cut off."
            if why:
                yield line, f"The speed “{line.line.text[figure.start : figure.end]}” was left out. {why}"


def as_label(text: str) -> str | None:
    """A label is shown to others, so it is never a whole sentence, which may be a prompt."""
    label = " ".join(text.replace("*", " ").replace("`", "").split()).strip("-+•#:=,;()|> ")
    label += ")" * (label.count("(") > label.count(")"))
    is_short = len(label) <= LONGEST_LABEL and len(label.split()) <= MOST_WORDS_IN_LABEL
    return label if is_short and any(map(str.isalnum, label)) else None

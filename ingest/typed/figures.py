"""Finds the figures in a line or a cell, and what each measures. Its patterns are over the letters of spelling.py."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from ingest.patterns import lazy_pattern
from ingest.prose.lexicon import Term
from ingest.prose.stance import sentences_in
from ingest.typed.spelling import SECONDS, Spelled, rounding_of, spell, value_of

Phase = Literal["prefill", "decode", "blended"]
# `step` is the time of one token and `timed` a count with its time. Both hold a rate, as `rate` does.
Measure = Literal["rate", "step", "timed", "count", "seconds", "first token", "depth"]
RATES: tuple[Measure, ...] = ("rate", "step", "timed")  # the most direct first
# These hold no count of tokens, which is always whole.
FRACTIONAL: tuple[Measure, ...] = ("rate", "step", "seconds", "first token")

WIDEST_RANGE = 1.5  # whose middle still says what was measured
WIDEST_PAIR = 3  # further apart, the first of two numbers is part of a name
LEAST_NANOSECONDS = 1e6
LONG_PROMPT_TOKENS = 1000
_PHASES: dict[str, Phase] = {"p": "prefill", "q": "prefill", "d": "decode", "b": "blended"}

_UNIT = lazy_pattern(
    r"(?P<rate>[pqd]?t[pqd]?e|r|\((?:te|r))|(?P<step>u\)?x?o)|(?P<time>u)|(?P<count>[pqd]?t)|(?P<depth>c)"
)
_LABEL = lazy_pattern(r"(?::|[pqdvero]\)?)[x:]*$")
_PHASE_AFTER = lazy_pattern(r"\(?[x>@]{0,3}([pqdb])(?P<opens_next>[vk:x>()ter]*[nN])?")
_WITH_ITS_TIME = lazy_pattern(r"[pqdxzw/@(]{0,4}")


@dataclass(frozen=True)
class Heading:
    """What the words over or before a number say of it."""

    phase: Phase | None = None
    measure: Measure | Literal["speed", "other"] | None = None  # `speed` has no unit
    seconds: float | None = None  # in its unit of time
    tokens: int | None = None  # as in pp512

    def within(self, outer: "Heading") -> "Heading":
        """A column of phases may have its unit in a caption, and a column of rates its phases in the rows."""
        is_vague = self.measure in (None, "speed") and outer.measure in RATES
        return Heading(
            self.phase or outer.phase,
            outer.measure if is_vague else self.measure or outer.measure,
            self.seconds or outer.seconds,
            self.tokens or (None if self.phase else outer.tokens),
        )


@dataclass(frozen=True)
class Figure:
    measure: Measure
    value: float  # tokens a second, tokens or seconds
    start: int
    end: int
    phase: Phase | None = None
    tokens: int | None = None  # that a rate was measured over
    rounding: float = 0  # how far, as a share, the measured value may lie from the written one
    spread: float | None = None
    side: Literal["before", "after"] | None = None  # of an arrow
    has_unit: bool = True
    question: str | None = None  # where it is unclear


@lru_cache(maxsize=256)
def heading_of(text: str) -> Heading:
    return _heading(spell(re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", " ", text)))


def _heading(spelled: Spelled) -> Heading:
    letters, terms = spelled
    phases = {_PHASES[letter] for letter in letters if letter in "pqd"}
    phase = "blended" if "b" in letters and len(phases) != 1 else _last_phase(letters.replace("b", ""))
    if letters.count("N") > 1:
        phase = "blended"
    unit = next(
        (SECONDS[term.meaning or ""] for letter, term in zip(*spelled, strict=True) if letter == "u"), None
    )
    signs: dict[Measure | Literal["speed", "other"], object] = {
        "other": "y" in letters,
        "first token": "f" in letters,
        "rate": re.search("te|r|[pqd]e", letters),
        "step": "o" in letters,
        "seconds": "z" in letters or unit,
        "speed": "v" in letters,
        "depth": "c" in letters,
        "count": "t" in letters or ("k" in letters and phase),
    }
    tokens = int(terms[letters.index("N")].text) if letters.count("N") == 1 else None
    return Heading(phase, next((name for name, holds in signs.items() if holds), None), unit, tokens)


def _last_phase(letters: str) -> Phase | None:
    """In "prompt tokens eval" and "prompt generation", the second word only says that something is done."""
    found = re.findall("[pq][tk]?d|[pqdb]", letters)
    return _PHASES[found[-1][0]] if found else None


def counts_in(text: str) -> Iterator[Figure]:
    """Gives those of a label such as pp1024/tg128."""
    letters, terms = spell(text)
    for found in re.finditer("[pd]N", letters):
        number = terms[found.end() - 1]
        yield Figure("count", value_of(number), number.start, number.end, _PHASES[found[0][0]])


def figures_in(text: str, heading: Heading = Heading()) -> list[Figure]:
    """`heading` is that of a cell, or of a number that stands alone."""
    return [
        figure
        for start, end in sentences_in(text)
        for figure in _with_times(_Sentence(spell(text, start, end), heading).figures(), text)
    ]


class _Sentence:
    def __init__(self, spelled: Spelled, heading: Heading) -> None:
        self.letters, self.terms = spelled
        self.heading = heading
        self._read_to = 0  # the letters before this belong to earlier figures
        self._rate_to = 0  # the same, of rates alone
        self._has_a_unit = False  # of a rate, earlier in the sentence
        # It holds for later rates, as in "prefill fell from 90 t/s to 9 t/s".
        self._topic: Phase | None = None

    def figures(self) -> list[Figure]:
        figures: list[Figure] = []
        for found in re.finditer("n", self.letters):
            if found.start() >= self._read_to:
                figures += self._read(found.start())
        for index, figure in enumerate(figures[1:], 1):
            earlier = figures[index - 1]
            between = self.letters[self._index_at(earlier.end) : self._index_at(figure.start)]
            if earlier.measure == figure.measure in RATES and re.fullmatch(r"[pqd()xw]{0,4}>x*", between):
                figures[index - 1 : index + 1] = (
                    replace(earlier, side="before"),
                    replace(figure, side="after"),
                )
        return figures

    def _index_at(self, position: int) -> int:
        return next(
            (index for index, term in enumerate(self.terms) if term.start >= position), len(self.terms)
        )

    def _read(self, at: int) -> list[Figure]:
        """Reads a number, or two that share a unit."""
        lead_from = max(
            self._read_to, self.letters.rfind(",", 0, at) + 1, self.letters.rfind("y&", 0, at) + 1
        )
        lead = self.letters[lead_from:at]
        is_labelled = bool(_LABEL.search(lead)) or bool(re.search("N[x:]*$", lead))
        label = _heading(Spelled(lead, self.terms[lead_from:at])) if is_labelled else Heading()
        label = label.within(self.heading) if is_labelled or not lead.strip("x(") else label
        amount = re.compile(r"n(?:(?P<join>[-&>/])x?(?P<second>n))?(?:±(?P<spread>n))?").match(
            self.letters, at
        )
        assert amount is not None
        if amount["join"] and not self._is_pair(amount, lead, label):
            return []
        unit = _UNIT.match(self.letters, amount.end())
        if unit and lead.endswith(":") and self.letters.startswith(":n", unit.end()):
            unit = None  # it is the next figure's label, as in "Time: 41.0 Tokens per second: 7.0"
        end = unit.end() if unit else amount.end()
        measure, seconds = self._measure(unit, lead, end, label, self.terms[at])
        if measure is None:
            return []
        first = Figure(
            measure,
            value_of(self.terms[at]) * seconds,
            self.terms[at].start,
            self.terms[end - 1].end,
            tokens=label.tokens,
            rounding=rounding_of(self.terms[at]),
            spread=value_of(self.terms[amount.start("spread")])
            if amount["spread"] and measure == "rate"
            else None,
            has_unit=bool(unit or label.measure or label.tokens or self._has_a_unit),
        )
        is_other = label.measure == "other" or re.search(r"y(?:[xvz:(er]{0,4}|[wx@z]{0,3})$|\+x*$", lead)
        is_difference = re.match(r"m|x?y(?![:x]*n)", self.letters[end:]) and measure in RATES
        self._read_to = end
        phase = self._phase(first, at, end, unit[0] if unit else "", label)
        self._rate_to = self._read_to if measure in RATES else self._rate_to
        if is_other or is_difference or not first.value:
            return []
        self._has_a_unit |= bool(unit) and measure == "rate"
        figures = [replace(first, phase=phase)]
        if amount["join"]:
            figures = self._pair(figures[0], amount, lead, seconds)
        return [
            replace(one, value=1 / one.value) if measure == "step" else one for one in figures if one.value
        ]

    def _is_pair(self, amount: re.Match[str], lead: str, label: Heading) -> bool:
        """In "3090 - 45 t/s" and "4090 → 120 t/s", the first number is a name."""
        first, second = (value_of(self.terms[at]) for at in (amount.start(), amount.start("second")))
        is_a_range = self._is_a_range(amount)
        if amount["join"] in "-&>" and first < second and (is_a_range or second <= WIDEST_PAIR * first):
            return True
        if amount["join"] in "&/" and re.search("[pqd][&/][pqd]", self.letters):
            return True
        if amount["join"] == "&" and second < first <= WIDEST_PAIR * second:
            return True
        return amount["join"] == ">" and bool(re.search("<x*$", lead) or label.phase or label.measure)

    def _is_a_range(self, amount: re.Match[str]) -> bool:
        """As in "5-40", "5 to 40" and "between 5 and 40"."""
        one, join, other = (self.terms[amount.start(group)] for group in (0, "join", "second"))
        is_between = self.terms[max(amount.start() - 1, 0)].text == "between"
        return is_between or join.meaning == "to" or (amount["join"] == "-" and other.start == one.end + 1)

    def _pair(self, figure: Figure, amount: re.Match[str], lead: str, seconds: float) -> list[Figure]:
        number = self.terms[amount.start("second")]
        second = replace(
            figure, value=value_of(number) * seconds, start=number.start, rounding=rounding_of(number)
        )
        first = replace(figure, end=self.terms[amount.start()].end)
        if amount["join"] in "&/" and (phases := re.search("([pqd])[&/]([pqd])", self.letters)):
            return [replace(first, phase=_PHASES[phases[1]]), replace(second, phase=_PHASES[phases[2]])]
        is_arrow = amount["join"] == ">" and ("<" in lead or self.terms[amount.start("join")].meaning != "to")
        is_a_list = amount["join"] == "&" and not self._is_a_range(amount)
        if is_arrow or is_a_list or second.value < first.value:
            return [first, second]
        middle = (first.value + second.value) / 2
        question = (
            "It is a wide range. Give the speed of one run."
            if second.value > WIDEST_RANGE * first.value
            else None
        )
        return [
            replace(
                figure, value=middle, rounding=second.value / middle - 1 + second.rounding, question=question
            )
        ]

    def _measure(
        self, unit: re.Match[str] | None, lead: str, end: int, label: Heading, number: Term
    ) -> tuple[Measure | None, float]:
        """Gives what it measures, and the seconds in its unit if that is one of time."""
        kind, tail = unit.lastgroup if unit else None, self.letters[end:]
        if unit and kind in ("step", "time"):
            seconds = SECONDS[self.terms[unit.start()].meaning or ""]
            if "f" in lead or re.match(r"[x(]*f(?![:x]*n)", tail) or label.measure == "first token":
                return "first token", seconds
            is_step = (
                kind == "step"
                or "o" in lead
                or label.measure == "step"
                or re.match("[xw>d(]{0,3}o" + "|a" * ("t" in lead), tail)
            )
            return "step" if is_step else "seconds", seconds
        if kind == "rate" or (kind == "count" and re.search("e[^t]{0,8}$", lead)):
            return "rate", 1
        if kind == "depth" or (kind == "count" and (re.match("x*c", tail) or re.search("cx*$", lead))):
            return "depth" if re.search("@[xc]*$", lead) or label.measure == "depth" else None, 1
        if kind == "count":
            return "count", 1
        if re.match("x[pd]N", tail) and not label.measure:  # as in "35.9 for tg128"
            return "rate", 1
        if self._is_another_rate(lead, end) and label.measure in (None, "speed"):
            return "rate", 1
        if not re.match(r"$|[,()pqdb:x&/]", tail) and label.measure not in RATES:
            return None, 1
        if label.measure in ("step", "seconds", "first token"):
            # Ollama's API gives durations in nanoseconds, and says so nowhere.
            seconds = label.seconds or (1e-9 if value_of(number) >= LEAST_NANOSECONDS else 0)
            return (label.measure, seconds) if seconds else (None, 1)
        is_whole = value_of(number).is_integer()
        if label.measure in ("rate", "depth") or (label.measure == "count" and is_whole):
            return label.measure, 1
        is_speed = label.phase in ("prefill", "decode") and label.measure != "other"
        is_exact = label.measure == "speed" or label.tokens or not is_whole
        return "rate" if is_speed and is_exact and lead.count("w") <= 1 else None, 1

    def _is_another_rate(self, lead: str, end: int) -> bool:
        """In "Gemma does 31 t/s, and Llama about 48", the unit is said once."""
        opening = self.terms[end - 2] if lead and self.letters[end - 1] == "n" else None
        is_opened = bool(opening and (opening.meaning == "amount" or opening.text == "—"))
        return is_opened and self._has_a_unit and bool(re.match("$|[,:)]", self.letters[end:]))

    def _phase(self, figure: Figure, at: int, end: int, unit: str, label: Heading) -> Phase | None:
        """People put the phase before the figure or after it, and keep to one of the two."""
        if within := _last_phase(unit):
            return within
        lead = self.letters[
            self._rate_to if figure.measure in RATES else self.letters.rfind(",", 0, at) + 1 : at
        ]
        # "With a long prompt I get 20 t/s" is no prefill rate, and nor is "in total, 20 t/s" one of both phases.
        lead = re.sub(r"q(?=@x*$)", "p", lead)
        lead = re.sub(r"(?<=[tn])q|q(?=.*(?:w.*w.*w|,))|(?<=wx)q(?!.?d)|(?<=xw)q|b(?=.*[w,])", "w", lead)
        before, after = label.phase or _last_phase(lead), _PHASE_AFTER.match(self.letters, end)
        if after and not (before and (label.phase or after["opens_next"])):
            self._read_to = after.end(1)
            self._topic = None
            return _PHASES[after[1]]
        if figure.measure not in RATES:
            return before
        self._topic = before or self._topic
        return self._topic


def _with_times(figures: list[Figure], text: str) -> Iterator[Figure]:
    """A count beside its time is a rate, as in "128 tokens in 3.2 s"."""
    figures = _with_whole_times(figures, text)
    yield from figures
    for one, other in pairwise(figures):
        by_measure = {one.measure: one, other.measure: other}
        between = spell(text, one.end, other.start + 1).letters[:-1]
        if by_measure.keys() == {"count", "seconds"} and between and _WITH_ITS_TIME.fullmatch(between):
            count, time = by_measure["count"], by_measure["seconds"]
            # One time for a reply and its long prompt is that of both phases.
            counts = sorted(each.value for each in figures if each.measure == "count")
            has_one_time = not time.phase and sum(each.measure == "seconds" for each in figures) == 1
            is_whole = has_one_time and counts[1:] and counts[-1] > LONG_PROMPT_TOKENS
            if is_whole and count.value > counts[0]:
                continue
            phase = "blended" if time.phase == "blended" or is_whole else count.phase or time.phase
            rounding, tokens = count.rounding + time.rounding, round(count.value)
            yield Figure("timed", count.value / time.value, one.start, other.end, phase, tokens, rounding)


def _with_whole_times(figures: list[Figure], text: str) -> list[Figure]:
    """Joins the parts of a time such as "1 min 20 s"."""
    joined = figures[:1]
    for figure in figures[1:]:
        last = joined[-1]
        is_next = text[last.end : figure.start].strip() in ("", "and")
        if (
            is_next
            and last.measure == figure.measure == "seconds"
            and figure.value < SECONDS["min"] <= last.value
        ):
            joined[-1] = replace(last, value=last.value + figure.value, end=figure.end, rounding=0)
        else:
            joined.append(figure)
    return joined

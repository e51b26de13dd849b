"""The grammar of a line on which a script prints times."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ingest.parsers.kernels.figures import Figure, Measured, gather, says_per_call
from ingest.parsers.kernels.free_text import SENTENCE_WORDS
from ingest.parsers.kernels.params import Params, Value, take_params, tidy
from ingest.parsers.kernels.units import NUMBER, UNIT, ms_per, unit_in_name
from ingest.parsers.kernels.vocabulary import words
from ingest.patterns import lazy_pattern

LONGEST_LINE = 1000
MOST_LABEL_WORDS = 8
KEPT_LABELS = 1024  # a server prints the same few beside a new time, request after request

_AMOUNT = rf"(?:{NUMBER}|nan|inf)"
_PLUS_MINUS = r" {0,3}\(?(?:±|\+/-|\+-) {0,8}"
_TIME = lazy_pattern(
    rf"(?<![\w.+])(?<![0-9][,:])(?<![\s:=]-)(?P<number>{_AMOUNT})(?:{_PLUS_MINUS}(?P<spread>{NUMBER})\)?)?"
    rf"[ \t]{{0,12}}(?P<unit>{UNIT})(?![\w-])"
    rf"(?:{_PLUS_MINUS}(?P<after>{NUMBER}) ?(?P<after_unit>{UNIT})?\)?)?"
    rf"|(?P<key>[(\[]{UNIT}[)\]]|_{UNIT}) {{0,20}}[:=] {{0,20}}(?P<keyed>{_AMOUNT})(?![\w.]| {UNIT}\b)"
)
_RATE_UNIT = r"[KMGTP]i?(?:FL)?OP[Ss]?(?:/s(?:ec)?)?|[GT]i?B(?:/s(?:ec)?|ps)"
_RATE = lazy_pattern(r"\b[GTP]FLOP|[0-9 ][GT]OPS\b|[0-9 (][GT]i?B(?:/s|ps)", re.I)
# A result that is no time, with whatever names it: `speedup: 1.4x`, `30 TFLOPS`.
_OTHER_RESULT = lazy_pattern(
    rf"(?:\b(?:speed-?up|throughput|bandwidth|bw|[gt]flops|ratio|achieved \w{{1,20}})\b[ :=]{{0,12}})"
    rf"{NUMBER} ?(?:{_RATE_UNIT}|[x×%])?|(?<![\w.]){NUMBER} ?(?:{_RATE_UNIT}|[x×%](?! ?[0-9]))(?!\w)"
    rf"(?: (?:faster|slower|speed-?up))?|[0-9]{{1,12}} (?:runs|loops) -",
    re.I,
)
_LOG_TAGS = lazy_pattern(
    r"(?:\s*+\[(?:PERF|INFO|RESULT|BENCH|BENCHMARK|rank ?[0-9]+)\]:?|INFO:[\w.]+:"
    r"|[\w :,.|-]{0,60}?\bINFO [-|] )+",
    re.I,
)
# A sentence is a program's where its number is more exact than anyone types.
_PRINTED_SENTENCE = lazy_pattern(r"\s*+(?:The )?(.{1,80}?) (?:runs in|ran in|took|takes) ")
_EXACT = lazy_pattern(r"[0-9]+\.[0-9]{3,}")
# Copying from a web page joins a code block's last line to the paragraph after it, which may open with a mention.
_GLUED_PROSE = lazy_pattern(
    r"\.[0-9]{3,24} ?(?:[nuµμm]s|s)(?=[.]? ?[A-Z][a-z]{0,20}[ ,'][a-z ])|[0-9] ?(?:[nuµμm]s|s)(?=@[A-Za-z])"
)
# A rate of tokens is a whole model's. The other two are pieces of a Vulkan row, which gives a total too.
_OF_ANOTHER_LOG = lazy_pattern(r"tok(?:en)?s?(?:/| per )s|us = [0-9]|GFLOPS/s\)", re.I)
_TENSOR_VALUES = lazy_pattern(r"\[[-'0-9., ]{0,100}\.[-'0-9., ]{1,100}\]")
_PER = lazy_pattern(r" ?(?:per |/ ?)([a-z]+)", re.I)
_ASIDE = lazy_pattern(r"\([^()]{0,200}\)|\[[^\[\]]{0,200}\]")
_JOINED_BY = lazy_pattern(
    r"(?:[:=|,;>→]|\s\s|\t|\b(?:took|takes|time|cost|latency|mean|median|avg))\s*$", re.I
)
# Times of a program's life, of a request or of an LLM's phases: never a kernel's.
_NOT_A_KERNEL = lazy_pattern(
    r"(?<![a-z])(?:time[ _]?outs?|load(?:ed|ing)?|build(?:ing)?|built|compil(?:ation|ing)|link(?:ing)?|"
    r"(?<!torch.)compile(?= time| took)|init\w{0,10}|start\w{0,3}|set[ _]?up|tear[ _]?down|"
    r"warm(?:ing)?[ _-]?up|(?:auto)?tun(?:e|ing)|captur\w{1,3}|export\w{0,3}|(?:down|up)load\w{0,3}|"
    r"install\w{0,3}|sav(?:e|ed|ing|ings)|total|overall|wall|real|user|sys|eta|uptime|wait\w{0,3}|"
    r"sleep\w{0,3}|retry\w{0,3}|delay|interval|deadline|budget|limit|threshold|request|response|http|"
    r"ping|rtt|epoch|completed?|finished|done|passed|failed|ttft|tpot|itl|e2e|"
    r"(?:first|per|output|inter)[ _-]token|(?:de)?tokeni[sz]\w{1,5}|percentile|benchmark duration|"
    r"prompt|predicted|eval|generation|generate|"
    r"diff|difference|delta|gc|paused?|frame|boot|garbage)(?![a-z])",
    re.I,
)


class TimingLine(NamedTuple):
    measured: list[Measured]
    params: Params
    heading: str  # words that hold for every time on the line
    has_rate: bool  # FLOP/s or bytes a second, which only a benchmark prints beside a time
    is_tidy: bool  # every time is set off from its label as a program does it, not as a sentence does
    start: int  # of the part that holds no path
    end: int  # of its last figure


def read_timing_line(text: str) -> TimingLine | None:
    """Gives None unless the line is labels and times, with nothing that a sentence or another log would have."""
    if len(text) > LONGEST_LINE or '":' in text or _OF_ANOTHER_LOG.search(text):
        return None
    if (glued := _GLUED_PROSE.search(text)) and not _TIME.search(text, glued.end()):
        text = text[: glued.end()]
    times = list(_TIME.finditer(text))
    if not times:
        return None
    per = _PER.match(text, times[-1].end())
    tail = _ASIDE.sub(" ", text[(per or times[-1]).end() :])
    is_labelled = any(map(str.isalpha, text[: times[0].start()]))
    if _is_sentence(tail, most_words=4 if is_labelled else 0):
        return None  # such as pytest's `0.25s call test_mm`
    tags = _LOG_TAGS.match(text)
    start = position = tags.end() if tags else 0
    figures: list[Figure] = []
    params: Params = {}
    heading, is_tidy = "", True
    for time in times:
        before, position = text[position : time.start()], time.end()
        per = _PER.match(text, position)
        if per and not says_per_call(per[0]):
            return None  # `ms per token`, `ms / 12 runs`
        position = per.end() if per else position
        if figures and time["unit"] and not before.strip():
            return None  # a row of some table
        if (printed := _PRINTED_SENTENCE.fullmatch(before)) and _EXACT.fullmatch(time["number"] or ""):
            before = f"{printed[1]}:"
        is_tidy &= bool(time["key"] or not before.strip() or _JOINED_BY.search(before[-20:]))
        label, pairs = _label_and_params(before)
        params |= pairs
        if not figures and len(times) > 1:
            heading, label = _split_heading(label)
        if _is_sentence(label, MOST_LABEL_WORDS) or _NOT_A_KERNEL.search(heading) or label.count("/") > 1:
            return None
        if len(times) > 1 and label.lower().endswith("launch"):
            continue
        if _names_no_kernel(label):
            if not figures:
                return None
            continue
        figures += _figures(label + (" per call" if per else ""), time)
    has_rate = _RATE.search(text) is not None
    end = max([position, *(result.end() for result in _OTHER_RESULT.finditer(text))])
    return TimingLine(gather(figures), params, heading, has_rate, is_tidy, start, end)


def _figures(label: str, time: re.Match[str]) -> list[Figure]:
    if time["key"]:
        unit_ms = unit_in_name(label + time["key"])[1]
        return [Figure(label, time["keyed"], unit_ms)] if unit_ms else []
    unit_ms = ms_per(time["unit"])
    figures = [Figure(unit_in_name(label)[0] if label.endswith(")") else label, time["number"], unit_ms)]
    if spread := time["spread"] or time["after"]:
        figures.append(Figure("std", spread, ms_per(time["after_unit"]) if time["after_unit"] else unit_ms))
    return figures


def _split_heading(label: str) -> tuple[str, str]:
    """In `softmax: torch 1 ms, triton 2 ms` the first word is not torch's alone."""
    heading, separator, rest = label.replace("|", ":").replace("::", "\0").rpartition(":")
    if not separator or not gather([Figure(rest, "1", 1)])[0].subject:
        return "", label
    return tidy(heading.replace("\0", "::")), tidy(rest.replace("\0", "::"))


@lru_cache(maxsize=KEPT_LABELS)
def _label_and_params(text: str) -> tuple[str, Mapping[str, Value]]:
    return take_params(_OTHER_RESULT.sub(" ", _TENSOR_VALUES.sub(" ", text)).rstrip(" =:"))


@lru_cache(maxsize=KEPT_LABELS)
def _names_no_kernel(label: str) -> bool:
    return _NOT_A_KERNEL.search(" ".join([label, *words(label)])) is not None


@lru_cache(maxsize=KEPT_LABELS)
def _is_sentence(text: str, most_words: int) -> bool:
    rest = take_params(_OTHER_RESULT.sub(" ", text))[0]
    word_count = sum(any(map(str.isalpha, word)) for word in rest.split())
    return word_count > most_words or SENTENCE_WORDS.search(rest.removesuffix("takes")) is not None

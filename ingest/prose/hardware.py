"""Finds what looks like a device's name, with its count, and what looks like system memory."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from estimator.vocabulary.words import COUNT_WORDS
from ingest.prose.found import Found, pattern
from ingest.records.kinds import Subject

SHAPES_FILE = Path(__file__).with_name("device_shapes.toml")
FIGURE_REACH = 24
DETAIL_REACH = 50
MOST_JOINED = 16

_MAKER = r"(?:(?:nvidia|geforce|amd|radeon|intel|tesla|instinct)(?:\((?:r|tm)\))?[ -]){0,3}"
_VARIANT = (
    r"ti|super|xtx|xt|gre|ada|blackwell|max-?q|laptop|mobile|notebook|pci-?e|sxm\d?|nvl|sff|d\b|(?-i:S)\b"
)
_SIZE = r"[ (-]{0,3}\d{1,3} ?g(?:i?b)?\b(?! (?:of )?(?:system |ecc )?(?:ram|ddr|lpddr|memory))"
_CARD_END = rf"(?:(?:[ -]| with | \()?(?:{_VARIANT})|{_SIZE}){{0,4}}"
_NUMBER_WORDS = {"one": 1, "single": 1, "both": 2, "a pair of": 2} | COUNT_WORDS
_COUNT_BEFORE = (
    rf"(?P<count>[1-9]\d?) ?[x×*] ?|[x×](?P<times>[1-9]) |(?P<word>{'|'.join(_NUMBER_WORDS)})[ -]"
    r"|(?P<number>[2-8]) (?=\w{0,8} ?\w{3,6}'?s\b)"
)
_COUNT_AFTER = r"['\u2019]?s| ?[x×*] ?(?P<after>[1-9])(?!\d)"
# Around a bare number, these show it to be a count of something.
_BEFORE_A_FIGURE = (
    r"(?:build|version|port|context|ctx|size|length|seed|pid|pr|issue|line|tokens?|(?<!\w)-[\w-]{1,20})[ :]{1,3}$"
    r"|[/:-]$"
)
_AFTER_A_FIGURE = r" ?(?:-?tok|m?s\b|[mk]i?b|mhz|t/s|tps|w\b|ctx|context|%|/|words|lines|runs|p\b)"
_MAC_DETAIL = r"\b\d{1,2}[- ]?(?:cores?|c|gpu)\b(?: [cg]pu)?|\b\d{1,3} ?gb?\b"
_LAPTOP = r"\b(?:laptop|notebook(?<!jupyter notebook)(?<!colab notebook)|mobile|max-q)\b"
_LAPTOP_GPU = r"(?<!\d)(?:[1-5]0[5-9]0|16[56]0)(?<!3090)"
_NUMBERED_ROW = r"\| {1,4}(\d{1,2}) {2}\S|GPU (\d{1,2}): "  # of nvidia-smi, and of PyTorch's report


@cache
def _device_pattern() -> re.Pattern[str]:
    shapes = tomllib.loads(SHAPES_FILE.read_text(encoding="utf-8"))
    cpu, apple, chip, card, bare = (
        f"(?P<{kind}>{'|'.join(shapes[kind])})" for kind in ("cpu", "apple", "chip", "card", "bare")
    )
    name = f"(?P<name>{_MAKER}(?:{cpu}|{apple}|{chip}|(?:{card}|{bare}){_CARD_END}))"
    start, end = r"(?=[\w×])(?<![^\W_]|[#.=])(?<![^\W_]_)", r"(?!_{0,2}[^\W_]|[.,]\d)"
    return pattern(f"{start}(?:{_COUNT_BEFORE})?{name}(?:{_COUNT_AFTER})?{end}")


def devices_in(text: str) -> list[Found]:
    matches = [found for found in _device_pattern().finditer(text) if not _is_something_else(found)]
    is_in_laptop = sum(not found["cpu"] for found in matches) == 1 and bool(pattern(_LAPTOP).search(text))
    devices: list[Found] = []
    was_card = False
    for found in matches:
        count = _count(found)
        subject: Subject = "cpu" if found["cpu"] else "chip"
        device = Found(subject, _name(found, is_in_laptop), *found.span(), {"count": count} if count else {})
        is_card = bool(found["card"] or found["bare"])
        if is_card and was_card and text[devices[-1].end : device.start].strip(" )") == "+":
            device = _together(devices.pop(), device)
        devices.append(device)
        was_card = is_card
    return devices


def _is_something_else(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    if pattern(_NUMBERED_ROW).match(text) and text[end:].lstrip().startswith("..."):
        return True  # nvidia-smi has cut off the Ti, or the Laptop
    return found[0] == found["bare"] and bool(
        pattern(_BEFORE_A_FIGURE).search(text[max(start - FIGURE_REACH, 0) : start])
        or pattern(_AFTER_A_FIGURE).match(text, end)
    )


def _name(found: re.Match[str], is_in_laptop: bool) -> str:
    name = found["name"].replace(" (", " ") if found["card"] or found["bare"] else found["name"]
    if found["apple"]:
        after = found.string[found.end() : found.end() + DETAIL_REACH]
        nearby = re.split(r"[.;] |\b(?:and|vs|or|than)\b", after)[0]
        return " ".join([name, *pattern(_MAC_DETAIL).findall(nearby)])
    needs_laptop = is_in_laptop and pattern(_LAPTOP_GPU).search(name) and not pattern(_LAPTOP).search(name)
    return f"{name} laptop" if needs_laptop else name


def _count(found: re.Match[str]) -> int | None:
    if row := pattern(_NUMBERED_ROW).match(found.string):
        return int(row[1] or row[2]) + 1
    digits = found["count"] or found["times"] or found["number"] or found["after"]
    return int(digits) if digits else _NUMBER_WORDS.get((found["word"] or "").lower())


def _together(first: Found, second: Found) -> Found:
    """Joins them as in `2x 3090 + P40`: one name for each card, as a log's header gives unlike GPUs."""
    names = [one.name for one in (first, second) for _ in range(int(one.values.get("count", 1)))]
    return Found("chip", " + ".join(names[:MOST_JOINED]), first.start, second.end)


_HOST_MEMORY = (
    r"(?<!\w)(?:lp)?ddr[345]x?[ @(-]{1,3}\d{4}(?!\d| ?[gm]b)|(?<!\w)\d{4} ?(?:mhz|mt/s)? (?:lp)?ddr[345]x?\b"
)
_CHANNELS = r"\b(?:\d{1,2}|single|dual|quad|octa)[ -]channels?\b"


def host_memories_in(text: str) -> Iterator[Found]:
    if found := pattern(_HOST_MEMORY).search(text):
        channels = pattern(_CHANNELS).findall(text)[:1]
        yield Found("host_memory", " ".join([found[0].upper().replace(" (", " "), *channels]), *found.span())

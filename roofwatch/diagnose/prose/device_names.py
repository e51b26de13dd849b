"""Spots devices in a line, by the names in the catalog and the user's aliases."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from estimator.catalog import device_words
from estimator.catalog.device_groups import BESIDE, MOST_PARTS
from estimator.catalog.device_words import FILLER_WORDS, SPELLINGS, VARIANT_WORDS, VENDOR_WORDS, in_english
from estimator.catalog.match import respelt
from estimator.device import is_card
from estimator.vocabulary.words import COUNT_WORDS, Word, is_unspaced, words_in
from ingest.patterns import lazy_pattern
from ingest.prose.stance import sentences_in
from roofwatch.diagnose.catalog import UserCatalog

MOST_WORDS = 16
REACH = 50  # of a name's details, in characters
# With a number after it, each of these names a device, whether or not the catalog has it. Each has its engine.
SERIES_WORDS: dict[str, str | None] = {
    **dict.fromkeys(("rtx", "gtx", "rx", "radeon", "geforce", "quadro", "adreno", "mali"), "gpu"),
    **dict.fromkeys(("ryzen", "xeon", "epyc", "threadripper", "raspberry"), "cpu"),
    **dict.fromkeys(
        ("snapdragon", "dimensity", "exynos", "kirin", "helio", "pixel", "iphone", "oneplus", "galaxy")
    ),
    "ascend": "npu",
}
_RESPELT = tuple(sorted({*SERIES_WORDS, *VENDOR_WORDS, "ultra", "super", "elite", "jetson", "macbook"}))
_TWO = ("both", "pair of", "added a second", "zwei", "deux", "dos", "due", "duas", "две", "два", "双", "两")
_NUMBER_WORDS = {"one": 1, "single": 1, "四": 4, "八": 8} | dict.fromkeys(_TWO, 2) | COUNT_WORDS

_TRADEMARK = lazy_pattern(r"(?i)\((?:r|tm)\)|[®™]")
_TIMES = lazy_pattern(r"(?<=(?<![\w.])\d)[xX](?=[A-Za-z])")
_FIFTH_GENERATION = lazy_pattern(r"(?i)(?<![\w.])5g(?![a-z0-9])")
_ENGINE_AFTER = lazy_pattern(
    r"(?i)(?: 5g(?![a-z0-9]))?(?: \((?:exynos|snapdragon)\))?(?: [cgn]pu\b(?!:(?! ?~?[\d.]+ ?t)| ?[(+/]))?"
)
_REGION = lazy_pattern(r"[A-Z][0-9]?\b")  # of a Galaxy's model code
_WITHIN_A_NAME = lazy_pattern(r"[-_ ()]{0,7}|,|\.")
_COUNT_BEFORE = lazy_pattern(
    rf"(?i)(?:(?<![\w.])(?P<count>[1-9]\d?) ?[x×*张块卡] ?|\b[x×](?P<times>[1-9]) |(?<![a-z])"
    rf"(?P<word>{'|'.join(_NUMBER_WORDS)})[ 张块卡-]?"
    r"|(?<![\w.-])(?P<number>[2-8]) )$"
)
_COUNT_AFTER = lazy_pattern(r"(?i)(?P<plural>['\u2019]?s\b)|\)? ?[x×*] ?(?P<count>[1-9])(?![\d.]\d|[a-z]{2})")
_SIZE_AFTER = lazy_pattern(
    r"(?i)(?:[ (,-]{0,3}| with )(\d{1,3} ?g(?:i?b)?)\b"
    r"(?! (?:of )?(?:system |ecc )?(?:ram|ddr|lpddr|memory)|/s)"
)
_GLUED_AFTER = lazy_pattern(r"(?i)(?:s|x\d|\d{1,3}gb?)(?![a-z0-9])")
_SHARED_DETAIL = lazy_pattern(
    r"(?i)\b\d{1,2}[- ]?(?:cores?|c|gpu)\b(?: [cg]pu)?|\b\d{1,3} ?gb?\b(?!/s| (?:model|file))"
)
_DETAILS_END = lazy_pattern(r"[.;] |\b(?:and|vs|or|than|running|model)\b|\d[bB]\b")
_LAPTOP = lazy_pattern(r"(?i)\b(?:laptop|notebook(?<!jupyter notebook)(?<!colab notebook)|max-q)\b|笔记本")
_NUMBERED_ROW = lazy_pattern(
    r"\| {1,4}(\d{1,2}) {2}\S|GPU (\d{1,2}): "
)  # of nvidia-smi, and of PyTorch's report
# Around a bare number, these show it to be a count of something.
_BEFORE_A_FIGURE = lazy_pattern(
    r"(?i)(?:build|version|port|context|ctx|size|length|seed|pid|pr|issue|line|tokens?|(?<!\w)-[\w-]{1,20})[ :]{1,3}$"
    r"|(?<!\w)(?:pp|tg) ?$|[/#=$.~]$|\d[,:-]$"
)
_AFTER_A_FIGURE = lazy_pattern(
    r"(?i)[.,]\d| ?(?:-?tok|m?s\b(?<!\ds)|[mk]i?b|mhz|mt/s|t/s|tps|w\b(?!/)|ctx|context|%|±|/s|words"
    r"|lines|runs\W*$|p\b|个)"
)
_SIZE_THEN_A_NUMBER = lazy_pattern(r"(?i).?\d ?gb\W{1,7}\d{1,3}")  # "24 GB 200 W" holds no GB200
_UNKNOWN_NUMBER = lazy_pattern(
    r"(?i)(?: [3579](?= \w{0,2}\d{3}))?[ -]?[a-z]{0,2}\d{2,5}[a-z0-9]{0,3}\b(?: (?:ti|xtx?|super|pro|ultra)\b)?"
    r"(?! ?(?:cores?|gb|%))"
)
_INTEL_CORE = lazy_pattern(r"(?i)\bi[3579]-\d{4,5}[a-z]{0,2}\d?\b")
_OF_A_HOST = lazy_pattern(r"(?i) (?:gpu|instance|card|\d{2} ?gb|(?:on|in) (?:colab|kaggle|aws|gcp))\b")
_OF_HARDWARE = lazy_pattern(
    r"(?i)(?:\b(?:on|my|an?|with|gpus?|cpu|card|device|hardware|chip|colab)\W{1,5}(?:(?:an?|the|my) )?|\dx ?|[在用])$"
)


class NamedDevice(NamedTuple):
    name: str  # to look up
    start: int
    end: int
    units: int | None = None  # its count
    engine: str | None = None  # of one that the catalog lacks; a phone has several


def devices_in(text: str, known: UserCatalog) -> list[NamedDevice]:
    plain = _TIMES.sub("×", _TRADEMARK.sub(lambda found: " " * len(found[0]), text))
    words = [
        word
        for word in words_in(_FIFTH_GENERATION.sub("  ", plain))
        if word.text.isalnum() or word.text == "+"
    ]
    words = [_respelt(words, index) for index in range(len(words))]
    found: list[NamedDevice] = []
    for device in _spotted(plain, words, known):
        if (
            found
            and text[found[-1].end : device.start].strip(" )") == "+"
            and _are_cards(known, found[-1], device)
        ):
            device = _together(found.pop(), device)
        found.append(device)
    return [_in_laptop(text, one, found, known) for one in found]


def _in_laptop(
    text: str, device: NamedDevice, found: Sequence[NamedDevice], known: UserCatalog
) -> NamedDevice:
    """The only device of a sentence about a laptop is the laptop part, if there is one."""
    start, end = next(span for span in sentences_in(text) if device.start < span[1])
    sentence, name = text[start:end], f"{device.name} laptop"
    if not _LAPTOP.search(sentence) or _LAPTOP.search(device.name) or "desktop" in sentence.lower():
        return device
    cards = [one for one in found if start <= one.start < end and _are_cards(known, one)]
    return device._replace(name=name) if cards == [device] and known.find_device(name).candidates else device


def _respelt(words: Sequence[Word], index: int) -> Word:
    """Only a word beside a number is mended, and a number never is."""
    word = words[index]
    is_beside_a_number = any(one.text.isdigit() for one in words[max(index - 1, 0) : index + 3])
    return word._replace(text=respelt(word.text, _RESPELT)) if is_beside_a_number else word


def _spotted(text: str, words: Sequence[Word], known: UserCatalog) -> Iterator[NamedDevice]:
    first = 0
    while first < len(words):
        last = _longest_name(text, words, first, known) if _may_start(text, words, first) else None
        device = (
            _unknown(text, words, first) if last is None else _with_details(text, words, first, last, known)
        )
        if device:
            yield device
        first += 1
        while device and first < len(words) and words[first].start < device.end:
            first += 1


def _is_glued(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    return at > 0 and len(pair) == 2 and pair.isalnum() and not any(map(is_unspaced, pair))


def _may_start(text: str, words: Sequence[Word], first: int) -> bool:
    start = words[first].start
    return not _is_glued(text, start) or bool(_COUNT_BEFORE.search(text, max(start - 4, 0), start))


def _longest_name(text: str, words: Sequence[Word], first: int, known: UserCatalog) -> int | None:
    """Gives the index of its last word."""
    key, longest = "", None
    for last in range(first, min(first + MOST_WORDS, len(words))):
        word = words[last]
        gap = _FIFTH_GENERATION.sub("", text[words[last - 1].end : word.start]) if last > first else ""
        if not _WITHIN_A_NAME.fullmatch(gap):
            break
        if word.text not in FILLER_WORDS:
            key = in_english(key + SPELLINGS.get(word.text, word.text), parting="")
            is_whole = not _is_glued(text, word.end) or (
                _REGION if key.startswith("sm") else _GLUED_AFTER
            ).match(text, word.end)
            if is_whole and (spelling := known.device_spelling(key)):
                longest = last if _is_meant(text, words[first : last + 1], key, *spelling) else longest
    return longest


def _is_meant(text: str, words: Sequence[Word], key: str, spelling: str, source: str) -> bool:
    """Many names are also ordinary words, numbers or flags, such as Halo, 4096 and -t 4."""
    start, end = words[0].start, words[-1].end
    written, before = text[start:end], text[max(start - 24, 0) : start]
    own = [word for word in words if word.text not in FILLER_WORDS]
    parts, catalog_parts = device_words.words_of(text[own[0].start : end]), device_words.words_of(spelling)
    if source == "alias":
        return True
    if text[end : end + 1] == "%" or _SIZE_THEN_A_NUMBER.fullmatch(text, max(start - 2, 0), end):
        return False
    if any(mark in written and mark not in spelling for mark in ",.") or (
        len(parts[0]) == 1 < len(catalog_parts[0])
    ):
        return False
    if words[0].text in VENDOR_WORDS:
        return source == "device" or len(key) > 4
    if key.isalpha():
        is_spelt_so = len(catalog_parts) > 1 and (len(key) > 6 or not written.islower())
        return is_spelt_so or not key.isascii() or (source == "device" and len(key) > 8)
    if key.isdigit():
        is_a_figure = _BEFORE_A_FIGURE.search(before) or _AFTER_A_FIGURE.match(text, end)
        is_round = key.endswith("00")
        return source == "device" and not is_a_figure and bool(not is_round or _OF_HARDWARE.search(before))
    if len(key) > 4:
        is_another_word = len(own[-1].text) == 1 and (
            own[0].text.isdigit() or written[-2:] in (" i", " a", " e")
        )
        return not (is_another_word and parts != catalog_parts)
    if before[-1:] in ("-", "#", "=", ".") and not before[-2:-1].isalnum():
        return False
    if source == "product":  # a code name, unless people write it too, as S24 and Pi 5
        return not own[-1].text.isalpha() and (len(catalog_parts) > 1 or key[0] in "sr")
    is_apple = key[0] == "m" and (written[0] == "M" or "mac" in text.lower())
    is_cache = text[end : end + 6].lower() == " cache"
    return (
        len(key) > 2
        or is_apple
        or bool(_OF_A_HOST.match(text, end))
        or (not is_cache and (written.strip() == text.strip() or bool(_OF_HARDWARE.search(before))))
    )


def _with_details(
    text: str, words: Sequence[Word], first: int, last: int, known: UserCatalog
) -> NamedDevice | None:
    start, end = words[first].start, words[last].end
    spelled = _spelled(text, words[first : last + 1])
    for word in words[last + 1 : last + 3]:
        written, gap = text[word.start : word.end], text[end : word.start]
        if gap not in ("", " ", "-") or (
            word.text not in VARIANT_WORDS - {"+", "gen"} and word.text not in ("laptop", "mobile")
        ):
            break
        # A variant that the catalog lacks is another device, unless it is a word of the sentence.
        is_known = known.find_device(f"{spelled} {word.text}").candidates
        if not is_known and (written.islower() or written == "Max") and word.text not in ("ti", "xt", "xtx"):
            break
        spelled, end = f"{spelled} {written if written.lower() == word.text else word.text}", word.end
    end += spelled.count("(") > spelled.count(")") and text[end : end + 1] == ")"
    spelled += ")" * (spelled.count("(") - spelled.count(")"))
    if _NUMBERED_ROW.match(text) and text[end:].lstrip().startswith("..."):
        return None  # nvidia-smi has cut off the Ti, or the Laptop
    engine = _ENGINE_AFTER.match(text, end)
    spelled, end = (spelled + engine[0], engine.end()) if engine else (spelled, end)
    match = known.find_device(spelled)
    if any(device.shares_memory and device.vendor == "Apple" for device in match.candidates):
        details = _SHARED_DETAIL.findall(_DETAILS_END.split(text[end : end + REACH])[0])
    else:
        size = _SIZE_AFTER.match(text, end)
        details, end = ([size[1]], size.end()) if size else ([], end)
    with_details = " ".join([spelled, *details])
    is_sound = details and (detailed := known.find_device(with_details)).candidates and not detailed.conflict
    return _counted(text, NamedDevice(with_details if is_sound else spelled, start, end))


def _spelled(text: str, words: Sequence[Word]) -> str:
    """Gives them as written, but for what was misspelt."""
    spelled, position = "", words[0].start
    for word in words:
        written = text[word.start : word.end]
        spelled += text[position : word.start] + (
            written if written.lower() == word.text else word.text.capitalize()
        )
        position = word.end
    return " ".join(spelled.split())


def _counted(text: str, device: NamedDevice) -> NamedDevice:
    if row := _NUMBERED_ROW.match(text):
        return device._replace(units=int(row[1] or row[2]) + 1)
    before, after = (
        _COUNT_BEFORE.search(text, max(device.start - 16, 0), device.start),
        _COUNT_AFTER.match(text, device.end),
    )
    if after:
        device = device._replace(end=after.end(), units=int(after["count"]) if after["count"] else None)
    if before and (not before["number"] or (after and after["plural"])):
        digits = before["count"] or before["times"] or before["number"]
        return device._replace(
            start=before.start(), units=int(digits) if digits else _NUMBER_WORDS[before["word"].lower()]
        )
    return device


def _unknown(text: str, words: Sequence[Word], first: int) -> NamedDevice | None:
    """A full name that the catalog lacks is kept, so that no other stands in for it."""
    if core := _INTEL_CORE.match(text, words[first].start):
        return NamedDevice(core[0], *core.span(), None, "cpu")
    if words[first].text not in SERIES_WORDS or _is_glued(text, words[first].start):
        return None
    found = _UNKNOWN_NUMBER.match(text, words[first].end)
    name = found and text[words[first].start : found.end()]
    engine = SERIES_WORDS[words[first].text]
    return (
        _counted(text, NamedDevice(name, words[first].start, found.end(), None, engine))
        if found and name
        else None
    )


def _are_cards(known: UserCatalog, *named: NamedDevice) -> bool:
    matches = (known.find_group(one.name).candidates for one in named)
    return all(devices and is_card(devices[0]) for devices in matches)


def _together(first: NamedDevice, second: NamedDevice) -> NamedDevice:
    """Joins them as in `2x 3090 + P40`: one name for each card, as a log's header gives unlike GPUs."""
    names = [one.name for one in (first, second) for _ in range(one.units or 1)]
    return NamedDevice(BESIDE.join(names[:MOST_PARTS]), first.start, second.end)

"""The shapes of devices' names. Whether such a device exists is for the catalog to say."""

import re
from collections.abc import Iterator

from ingest.prose.found import Found, pattern

_VARIANT = r"(?:ti|super|xtx|xt|gre|ada|blackwell|max-?q|laptop|mobile|notebook|pci-?e|sxm\d?|nvl|sff|[ds]\b)"
_SIZE = r"[ (-]{0,3}\d{1,3} ?g(?:i?b)?\b(?! (?:of )?(?:system |ecc )?(?:ram|ddr|lpddr|memory))"
_CARD_END = rf"(?:(?:[ -]| with | \()?{_VARIANT}|{_SIZE}){{0,4}}"
_MAKER = r"(?:(?:nvidia|geforce|amd|radeon|intel|tesla|instinct)(?:\((?:r|tm)\))?[ -]){0,3}"
_NUMBERED_CARD = (
    r"(?:(?:quadro )?rtx|gtx|rx|quadro|radeon|arc(?:\(tm\))?)[ -]?(?:ai )?(?:pro )?[abmprvwt]?\d{3,4}[mstv]?"
    r"|(?:radeon (?:pro )?vii|(?:rx )?vega (?:56|64|[6-8])|titan (?:rtx|xp?|v)|iris(?:\(r\))? xe"
    r"|uhd (?:graphics )?\d{3})"
    r"|mi ?(?:25|50|60)|mi\d{3}[ax]?|[5-9]\d[05]0 ?(?:xtx?|gre)|(?:[67][468]|8[4689])0m|80[456]0s"
    r"|w[67][5-9]00|r9700|v620"
    r"|[ah][18]00|g?[hb][23]00|h20|v100s?|p100|p40|p10[24]-100|a10g?|a[34]0|l40s?|l20|m40|k80|a[2456][05]00"
    r"|(?-i:[TL]4)|(?:(?<=tesla )|(?<=nvidia ))[tlp]4|a3[18]0|a580|a7[57]0m?|b5[78]0|pro 6000"
)
_BARE_CARD = r"[1-5]0[5-9]0|16[56]0"
_PHONE_END = r"(?:\+| ?(?:pro|max|ultra|plus|mini|xl|fe|edge|fold)\b){0,3}"
_OTHER_CHIP = (
    r"(?:snapdragon(?:\(r\))?|sd) ?(?:[678](?:\+|s|cx| plus)? ?(?:elite(?: gen ?\d)?|gen ?\d)|x2? (?:elite"
    r"|plus)|\d{3}[g+]?)"
    r"|8 ?(?:gen ?[1-5]|elite(?: gen ?5)?)|sm[678]\d{3}|sa8\d{3}p?|qc[sm]\d{4}|x1[ep]-?\d\d-?100"
    r"|adreno(?: ?\(tm\))? ?\d{3}"
    r"|dimensity ?\d{4}\+?|exynos ?\d{3,4}|tensor g\d|sm-[afsx]\d{3}\w{0,2}|a1[2-9] (?:pro|bionic)"
    rf"|(?:pixel|one ?plus|iphone|xiaomi|iqoo|redmi k|poco [fx]|galaxy (?:z fold|z flip|tab s|[as])|samsung s)"
    rf" ?\d\d?[aerst]?{_PHONE_END}|(?-i:S2[1-6]){_PHONE_END}"
    r"|jetson (?:agx )?(?:orin|xavier|thor|nano)(?: nano| nx| agx)?(?: super)?(?: \d{1,2} ?gb)?"
    r"|(?:agx )?orin (?:nano|nx)(?: super)?"
    r"|agx (?:orin|thor)|dgx spark|gb10|strix[ -]halo|(?:ryzen )?(?:ai )?max\+? ?(?:pro )?3(?:85|9[05])"
    r"|framework desktop"
    r"|steam deck|rog ally(?: x)?|(?:ascend ?)?(?:910[bc]\d?|310p\d?)|gaudi ?[23]|rk3\d{3}s?"
    r"|orange ?pi ?[56](?: plus| pro)?"
)
_APPLE = (
    r"(?<!minimax[ -])(?:m[1-5][ -]?(?:pro|max|ultra)|(?-i:M[1-5])|(?<=mac |air |pro |ini |ple )m[1-5]"
    r"|m[1-5](?= mac))"
)
_CPU = (
    r"ryzen(?:™|\(tm\))?[ -]?(?:threadripper )?(?:ai )?(?:[3579][ -])?(?:pro )?(?:hx ?)?\d{3,4}(?:x3d|[a-z]{1,2})?"
    r"(?: w/ radeon \d{3}m)?|threadripper (?:pro )?\d{4}w?x|epyc[ -]?\d[\da-z]{3}[fpx]?"
    r"|xeon(?:®|\(r\))? (?:cpu )?(?:(?:gold|silver|platinum) |[ew]\d?-)?\d{4}[a-z]{0,2}\+?(?: ?v\d)?|e5-\d{4} ?v\d"
    r"|i[3579][ -]?\d{4,5}[a-z]{0,2}\d?|(?:core(?:\(tm\))? )?ultra (?:x?[579] )?\d{3}(?:[hkuv][xf]?)?"
    r"|(?:1[0-4]|[89])[4-9]00k[fs]?|1[0-4]\d{3}(?:f|hx?)|[3579][5-9][05]0x(?:3d)?|[5-8]\d{3}(?:g|hs|hx|wx)|2[468]5k"
    r"|n(?:100|150|305)|graviton ?[2-4]|ampere ?(?:one|altra(?: max)?)|(?:cix )?c[dp]8180|cix p1"
    r"|(?:raspberry ?pi|rpi|pi) ?(?:cm[45]|[45]00|[345]b?)"
)
_NUMBER_WORDS = {
    "two": 2,
    "dual": 2,
    "both": 2,
    "a pair of": 2,
    "three": 3,
    "triple": 3,
    "four": 4,
    "quad": 4,
}
_NUMBER_WORDS |= {"six": 6, "eight": 8, "single": 1, "one": 1}
_DEVICE = (
    r"(?=[\w×])(?<![^\W_]|[#.=])(?<![^\W_]_)(?:(?P<count>[1-9]\d?) ?[x×*] ?|[x×](?P<times>[1-9]) "
    rf"|(?P<word>{'|'.join(_NUMBER_WORDS)})[ -]"
    rf"|(?P<number>[2-8]) (?=\w{{0,8}} ?\w{{3,6}}'?s\b))?"
    rf"(?P<name>{_MAKER}(?:(?P<cpu>{_CPU})|(?P<apple>{_APPLE})|{_OTHER_CHIP}"
    rf"|(?:{_NUMBERED_CARD}|(?P<bare>{_BARE_CARD})){_CARD_END}))"
    r"(?:['\u2019]s|(?P<plural>s)| ?[x×*] ?(?P<after>[1-9])(?!\d))?(?!_{0,2}[^\W_]|[.,]\d)"
)
# Around a bare number, these show it to be a count of something.
_BEFORE_A_FIGURE = (
    r"(?:build|version|port|context|ctx|size|length|seed|pid|pr|issue|line|tokens?|(?<!\w)-[\w-]{1,20})[ :]{1,3}$"
    r"|[/:-]$"
)
_AFTER_A_FIGURE = r" ?(?:-?tok|m?s\b|[mk]i?b|mhz|t/s|tps|w\b|ctx|context|%|/|words|lines|runs|p\b)"
_MAC_DETAIL = r"\b\d{1,2}[- ]?(?:cores?|c|gpu)\b(?: [cg]pu)?|\b\d{1,3} ?gb?\b"
_LAPTOP = r"\b(?:laptop|notebook(?<!jupyter notebook)(?<!colab notebook)|mobile|max-q)\b"
_LAPTOP_GPU = r"(?<!\d)(?:[1-5]0[5-9]0|16[56]0)(?<!3090)"
_NVIDIA_SMI_ROW = r"\| {1,4}(\d{1,2}) {2}\S|GPU (\d{1,2}): "
DETAIL_REACH = 50


def devices_in(text: str) -> Iterator[Found]:
    every = list(pattern(_DEVICE).finditer(text))
    is_in_laptop = sum(not found["cpu"] for found in every) == 1 and pattern(_LAPTOP).search(text)
    for found in every:
        start, end = found.span()
        name = found["name"]
        if name == found["bare"] and found[0] == name:
            before, after = text[max(start - 24, 0) : start], text[end:]
            if pattern(_BEFORE_A_FIGURE).search(before) or pattern(_AFTER_A_FIGURE).match(after):
                continue
        if found["apple"]:
            nearby = re.split(r"[.;] |\b(?:and|vs|or|than)\b", text[end : end + DETAIL_REACH])[0]
            name = " ".join([name, *pattern(_MAC_DETAIL).findall(nearby)])
        elif is_in_laptop and pattern(_LAPTOP_GPU).search(name) and not pattern(_LAPTOP).search(name):
            name += " laptop"
        count = found["count"] or found["times"] or found["number"] or found["after"]
        count = int(count) if count else _NUMBER_WORDS.get((found["word"] or "").lower())
        if row := pattern(_NVIDIA_SMI_ROW).match(text):
            count = int(row[1] or row[2]) + 1
        if count and count > 1 and found["bare"]:
            name = re.sub(r"(?<=0)s$", "", name)  # two 3090s, and not a Super
        values: dict[str, str | int | bool] = {"count": count} if count else {}
        yield Found("cpu" if found["cpu"] else "chip", name, start, end, values)


_HOST_MEMORY = (
    r"(?<!\w)(?:lp)?ddr[345]x?[ @(-]{1,3}\d{4}(?!\d| ?[gm]b)|(?<!\w)\d{4} ?(?:mhz|mt/s)? (?:lp)?ddr[345]x?\b"
)
_CHANNELS = r"\b(?:\d{1,2}|single|dual|quad|octa)[ -]channels?\b"


def host_memories_in(text: str) -> Iterator[Found]:
    if found := pattern(_HOST_MEMORY).search(text):
        channels = pattern(_CHANNELS).findall(text)[:1]
        yield Found("host_memory", " ".join([found[0].upper().replace(" (", " "), *channels]), *found.span())

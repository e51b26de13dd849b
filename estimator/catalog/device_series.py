"""What a part's name says of its place among its maker's others: series, generation, model number and suffix."""

import re
from typing import NamedTuple

from estimator.catalog.device_words import take_apart


class Series(NamedTuple):
    """The pattern is for a name's words, less the maker's. Each of its groups is a field of `Part`."""

    vendor: str
    pattern: str
    engines: tuple[str, ...] = ("cpu",)
    suffix_tells_power: bool = False  # as the U, H and K of a Core do


class Part(NamedTuple):
    series: Series
    line: str  # such as E5 among Xeons; parts of two lines are not related
    generation: int
    tier: int  # such as the 7 of a Core i7
    model: float  # its digits, read as a fraction: 0.8 for a Ryzen 7 5800X
    suffix: str
    is_for_laptops: bool  # where a word says so, as it does of a GeForce


GPU, PHONE = ("gpu",), ("cpu", "gpu")
_CORE_SUFFIX = r"(?P<suffix>k[fs]?|[fstuymphbrcve]|[qx]m|m[qx]|h[qkx]|xe?|[utehp][el]|g[147]e?|f?\+)?"
_RYZEN_SUFFIX = r"(?P<suffix>xt?|x3d|g[et]?|[fuhcez]|h[sx]|hx3d)?"

# Only numbers that follow the maker's scheme fit: no GeForce ends in 5.
SERIES = (
    # The high-end desktop parts come first. They have four memory channels, and names like the others'.
    Series(
        "Intel",
        r"(?:core )?i(?P<tier>[79]) ?(?P<generation>[3-6]|(?:[79]|10)(?=\d{3}x))(?P<model>[89]\d\d)(?P<suffix>k|xe?)",
    ),
    Series(
        "Intel",
        r"(?:core )?i(?P<tier>[3579]) ?(?P<generation>1[0-4]|[2-9])(?P<model>\d{3}|y\d\d|\d\d(?=[gup]))"
        + _CORE_SUFFIX,
        suffix_tells_power=True,
    ),
    Series("Intel", r"core m(?P<tier>[357])? ?(?P<generation>[5-8])(?P<model>y\d\d|\d{3}y)"),
    Series("Intel", r"(?:core )?i(?P<tier>[357]) (?:[mqlux] )?(?P<model>\d{3})(?P<suffix>[a-z]{1,2})?"),
    Series(
        "Intel",
        r"core (?P<tier>[3579]) (?P<generation>\d)(?P<model>\d\d)" + _CORE_SUFFIX,
        suffix_tells_power=True,
    ),
    Series(
        "Intel",
        r"(?:core )?ultra x?(?P<tier>[3579]) (?P<generation>\d)(?P<model>\d\d)" + _CORE_SUFFIX,
        suffix_tells_power=True,
    ),
    Series("Intel", r"core ?2 (?P<line>duo|quad) (?P<suffix>[a-z]{1,2})(?P<model>\d{4})"),
    Series("Intel", r"(?:celeron|pentium)(?: silver)? [nj](?P<model>\d{4})"),
    Series("Intel", r"(?:celeron|pentium)(?: gold)? g(?P<model>\d{4})(?P<suffix>t)?"),
    Series("Intel", r"(?:core (?:i?3 )?)?n(?P<model>[1-3]\d[05])"),
    Series("Intel", r"xeon (?P<suffix>[elwx])(?P<model>[35][56]\d\d)"),
    Series(
        "Intel",
        r"xeon (?P<line>e[357]) (?P<tier>[1248])(?P<model>\d{3})(?P<suffix>[a-z])?(?: ?v(?P<generation>\d))?",
    ),
    Series(
        "Intel", r"xeon (?P<line>e 2|d [12]|w [123])(?P<generation>\d)(?P<model>\d\d)(?P<suffix>[a-z]{1,2})?"
    ),
    Series("Intel", r"xeon w(?P<tier>[3579]) (?P<line>[23])(?P<generation>\d)(?P<model>\d\d)(?P<suffix>x)?"),
    Series(
        "Intel",
        r"xeon (?:bronze|silver|gold|platinum) (?P<tier>[345689])(?P<generation>\d)(?P<model>\d\d)"
        r"(?P<suffix>[a-z]{1,2})?(?: \+)?",
    ),
    Series("Intel", r"xeon 6(?P<generation>[579])(?P<model>\d\d)(?P<line>[pe])(?: (?P<suffix>[bc]))?"),
    Series(
        "AMD",
        r"ryzen (?P<tier>[3579]) (?:pro )?(?P<generation>\d)(?P<model>\d\d[05])" + _RYZEN_SUFFIX,
        suffix_tells_power=True,
    ),
    Series("AMD", r"ryzen (?P<tier>[3579]) (?:pro |h )?(?P<generation>\d)(?P<model>\d[05])"),
    Series(
        "AMD",
        r"ryzen ai (?:(?P<line>max)(?: \+)?|(?P<tier>[579]))(?: hx?| pro){0,2} (?P<generation>\d)(?P<model>\d\d)",
    ),
    Series(
        "AMD",
        r"(?:ryzen )?threadripper (?P<line>pro )?(?P<generation>\d)9(?P<model>\d[05])(?P<suffix>w?x)",
    ),
    Series("AMD", r"epyc (?P<line>[4789])(?P<model>[\da-z][\df])(?P<generation>\d)(?P<suffix>pn?|px|[fx])?"),
    Series("AMD", r"athlon (?:gold |silver )?(?:pro )?(?P<model>\d{3,4})(?P<suffix>ge?|u|e)"),
    Series("AMD", r"fx (?P<model>[4689]\d{3})(?P<suffix>e)?"),
    Series("AMD", r"a(?P<tier>[468]|1[02]) (?P<model>\d{4})(?P<suffix>[a-z])?"),
    Series("AMD", r"phenom ii x(?P<tier>[2346]) (?P<model>\d{3,4})(?P<suffix>t)?"),
    Series(
        "NVIDIA",
        r"(?:gtx ?(?=[179])|rtx ?(?=[2-9]0))(?P<generation>[79]|16|\d0)(?P<model>[3-9]0)"
        r"(?: ?(?P<suffix>ti super|ti|super|[dm]))?",
        GPU,
    ),
    Series("NVIDIA", r"mx ?(?P<generation>\d)(?P<model>\d0)", GPU),
    Series("NVIDIA", r"(?:quadro )?(?P<line>[kmt]|p(?!100\b)|rtx a?)(?P<model>\d{1,2}[02-68]0)m?", GPU),
    Series("NVIDIA", r"rtx (?:pro )?(?P<model>\d{1,2}[05]0)(?: sff)? (?P<line>ada|blackwell)", GPU),
    Series(
        "AMD", r"rx ?(?P<generation>[5-7])(?P<model>[3-9][05])0(?: ?(?P<suffix>[ms]|m? ?xtx?|gre|le))?", GPU
    ),
    Series("AMD", r"rx ?(?P<generation>9)0(?P<model>\d0)(?: ?(?P<suffix>[ms]|xtx?|gre))?", GPU),
    Series("AMD", r"rx ?(?P<generation>[45])(?P<model>\d0)(?P<suffix>x)?", GPU),
    Series("AMD", r"pro (?P<line>w|wx |)(?P<generation>\d)(?P<model>\d[05]0?)(?P<suffix>[mx]| xt)?", GPU),
    Series("AMD", r"(?P<generation>[6-8])(?P<model>\d0)m", GPU),
    Series("AMD", r"(?:rx )?vega (?P<tier>[3689]|1[01])", GPU),
    Series("Intel", r"arc (?:pro )?(?P<line>[ab])(?P<model>\d{1,2}0)(?P<suffix>m)?", GPU),
    Series("Intel", r"(?:u?hd|iris(?: \+)?) p?(?P<generation>[5-7])(?P<model>\d[05])", GPU),
    Series("Qualcomm", r"snapdragon (?P<line>[4678](?: \+)?)(?P<suffix>s)? gen ?(?P<generation>\d)", PHONE),
    Series("Qualcomm", r"snapdragon (?P<line>[4678])(?P<model>\d\d)(?P<suffix>g)?(?: \+)?", PHONE),
    Series(
        "MediaTek", r"dimensity (?P<line>[16-9])(?P<model>\d\d[05])(?P<suffix>[a-z]| \+| ultra| pro)?", PHONE
    ),
    Series("MediaTek", r"helio g(?P<tier>\d{1,2})\d(?P<suffix>t| ultra)?", PHONE),
    Series("Samsung", r"(?:samsung )?exynos (?P<line>[12])(?P<model>\d\d0)(?P<suffix>e)?", PHONE),
)
# After the name: the form factor, or a processor's own GPU.
_TAIL = r"(?: laptop)?(?: (?:with|w)(?: design| \d{3,4}[ms]| vega.{0,20})?)?"
# A cloud's own EPYC, as 9R45, has a letter for its model. It has about the cores of a 9655.
CLOUD_MODEL = 0.65


def part_named(name: str) -> Part | None:
    typed = take_apart(name)
    text = " ".join(typed.words[: typed.first_bracketed])
    for series in SERIES:
        if typed.vendors <= {series.vendor.lower()} and (found := re.fullmatch(series.pattern + _TAIL, text)):
            said = {field: word for field, word in found.groupdict().items() if word}
            model = said.get("model", "0")
            is_cloud_part = text.startswith("epyc") and model[0].isalpha()
            return Part(
                series,
                said.get("line", ""),
                int(said.get("generation", 0)),
                int(said.get("tier", 0)),
                CLOUD_MODEL if is_cloud_part else float("0." + re.sub(r"\D", "", model)),
                said.get("suffix", "").strip(),
                bool(typed.laptop_suffixes),
            )
    return None

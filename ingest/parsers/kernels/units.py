"""Numbers, times and rates as benchmarks print them."""

import re
import string
from decimal import Decimal
from typing import Literal, NamedTuple

from ingest.parsers.figures import GROUPED_NUMBER, plain_number
from ingest.patterns import lazy_pattern

MS_PER_UNIT = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}

# Every repeat is bounded, so that no pattern built from these backtracks over a long line.
NUMBER = r"(?:[0-9]{1,15}(?:,[0-9]{1,20}){0,4}(?:\.[0-9]{0,24})?|\.[0-9]{1,24})(?:[eE][-+]?[0-9]{1,3})?"
UNIT = r"(?:(?:nano|micro|milli)?seconds?|[nuµμm]?secs?|[nuµμm]?s)"

_AFTER_A_NUMBER = ("ms", "us", "µs", "μs", "ns", "s")
TIME_MARKERS = (
    *(f"{digit}{gap}{unit}" for digit in string.digits for gap in ("", " ") for unit in _AFTER_A_NUMBER),
    *(f"{digit} {prefix}" for digit in string.digits for prefix in ("milli", "micro", "nano")),
    *(f"{before}{unit}" for before in ("  ", "\t", "nan ", "inf ", "[0m ") for unit in ("ms", "us")),
)
UNIT_IN_NAME_MARKERS = (
    *(f"{opening}{unit}" for opening in "([" for unit in ("ms", "us", "µs", "μs", "ns", "s)", "s]", "sec")),
    *(f"_{unit}{after}" for unit in ("ms", "us", "ns", "s", "sec") for after in " :=|\t\r\n"),
)
# Not `Gb/s` or `MB/s`, which are a network's and a disk's, nor the word `tops`.
RATE_UNIT = (
    r"(?:(?i:[gtp]flop[a-z]{0,2}(?:/s(?:ec)?)?)|[GT]OP(?:[Ss]|/s)|(?<=_)tops"
    r"|(?:[GT]i?B|[gt]i?b)(?:/[sS](?:ec)?|ps|PS|_s|_per_s(?:ec)?))"
)
RATE_MARKERS = (
    *(f"{prefix}{flop}" for prefix in "GT" for flop in ("FLOP", "Flop", "flop")),
    *(
        "gflop",
        "tflop",
        "TOPS",
        "TOPs",
        "GB/s",
        "GB/S",
        "gb/s",
        "GiB/s",
        "TB/s",
        "GBps",
        "GBPS",
        "gbps",
        "gb_s",
    ),
)

_RATE_IN_TEXT = lazy_pattern(rf"(?P<amount>[0-9] ?)?(?<![A-Za-z])(?P<unit>{RATE_UNIT})(?![A-Za-z])")
_RATE_IN_NAME = lazy_pattern(rf"(?:_|\bin )?(?<![A-Za-z]){RATE_UNIT}(?![A-Za-z])")
_UNIT_IN_NAME = lazy_pattern(rf"[(\[]({UNIT})(?:/[a-z]{{1,9}})?[)\]]|(?:_| in )({UNIT})$| ([uµμm]s)$", re.I)
_NOT_SECONDS = lazy_pattern(r"(?:per|gb|tb|mb|ops|flops?|tokens?|tok|bytes|it|samples)_s(?:ec)?$", re.I)


class RateUnit(NamedTuple):
    field: Literal["tflops", "gb_s"]  # of a kernel
    scale: float


TFLOPS, GB_S = RateUnit("tflops", 1), RateUnit("gb_s", 1)


def rate_unit(unit: str) -> RateUnit:
    """Reads any unit that `RATE_UNIT` matches."""
    unit = unit.lower()
    power = "gtp".index(unit[0])
    if "op" in unit:
        return RateUnit("tflops", 1000.0 ** (power - 1))
    return RateUnit("gb_s", 1024.0 ** (3 + power) / 1e9 if unit[1] == "i" else 1000.0**power)


def rates_in(text: str) -> list[tuple[RateUnit, bool]]:
    """Each unit of rate in the text, and whether a number stands before it."""
    return [(rate_unit(found["unit"]), bool(found["amount"])) for found in _RATE_IN_TEXT.finditer(text)]


def rate_in_name(name: str) -> tuple[str, RateUnit | None]:
    """`Triton (TFLOPS)` without its unit, and that unit.

    Triton adds the plot's unit to every head, so a head's own comes first.
    """
    rates = rates_in(name)
    return (_RATE_IN_NAME.sub(" ", name), rates[0][0]) if rates else (name, None)


def ms_per(unit: str) -> float:
    """Milliseconds in one of any unit that `UNIT` matches."""
    unit = unit.lower()
    if unit.startswith(("u", "µ", "μ", "micro")):
        return MS_PER_UNIT["us"]
    return MS_PER_UNIT.get(f"{unit[0]}s", MS_PER_UNIT["s"])


def unit_in_name(name: str) -> tuple[str, float | None]:
    """`Torch (us)` or `ref_time_s` without its unit, and the milliseconds in that unit."""
    found = _UNIT_IN_NAME.search(name)
    if not found or _NOT_SECONDS.search(name):
        return name, None
    return (name[: found.start()] + name[found.end() :]).strip(), ms_per(found[1] or found[2] or found[3])


def has_ambiguous_comma(text: str) -> bool:
    """`1,234` is a thousand to Python and about one to half the world's locales."""
    return text.count(",") == 1 and "." not in text and GROUPED_NUMBER.fullmatch(text) is not None


def scaled(number: float | None, scale: float) -> float | None:
    """The product if it is positive and finite: zero, `inf` and `nan` measure nothing."""
    product = (number or 0) * scale
    # Twelve digits drop the binary noise of changing units, and are more than any timer has.
    return float(f"{product:.12g}") if 1e-30 < product < 1e30 else None


def last_digit(text: str) -> float:
    """What one step of the last digit is worth, in a number that `read_number` has read."""
    return float(Decimal(1).scaleb(int(Decimal(plain_number(text, may_group=True)).as_tuple().exponent)))


def read_count(text: str) -> int | None:
    digits = text.replace(",", "")
    return int(digits) if digits.isdecimal() and len(digits) <= 9 else None

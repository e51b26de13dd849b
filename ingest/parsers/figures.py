"""Counts, times and rates as LLM runtimes print them."""

import math
from collections.abc import Sequence

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading
from ingest.patterns import lazy_pattern

LONGEST_COUNT = 12
MB_PER_MIB = 2**20 / 1e6
RATE_TOLERANCE = 0.005
GROUPED_NUMBER = lazy_pattern(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?")
_GROUPED_BY_POINTS = lazy_pattern(r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+,[0-9]+")

LONGEST_DRAFT = 10_000
NEARLY_ALL = 0.9  # of the passes; a length has only two decimals


def plain_number(text: str, may_group: bool) -> str:
    """`1,234` is a thousand from Python, which may group digits. From C's printf, which does not, it is about one."""
    if may_group and _GROUPED_BY_POINTS.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    return text.replace(",", "" if may_group and GROUPED_NUMBER.fullmatch(text) else ".")


def read_number(text: str, may_group: bool = True) -> float | None:
    """A finite number. A comma that groups no thousands is a decimal comma."""
    try:
        number = float(plain_number(text, may_group) if "," in text else text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def positive(text: str | None) -> float | None:
    """A figure from printf. None for zero, inf, nan and anything that is no number."""
    try:
        value = float(text.replace(",", ".")) if text else 0.0
    except ValueError:
        return None
    return value if 1e-12 < value < 1e21 else None


def whole(text: str | None) -> int | None:
    """A count, or the -1 that stands for automatic."""
    is_whole = text and len(text) <= LONGEST_COUNT and text.removeprefix("-").isdecimal()
    return int(text or "") if is_whole else None


def per_second(tokens: int | None, ms: float | None) -> float | None:
    return 1000 * tokens / ms if tokens and ms else None


def share_of(part: int | None, total: int | None) -> float | None:
    return part / total if part is not None and total and 0 <= part <= total else None


def drafting(
    length: float | None, accepted: float | None, generated: float | None
) -> dict[str, float | None]:
    """Gives a measurement's fields for a printed mean length, which counts only the passes that had a draft.

    Every pass gives one token of its own, so the tokens that were not accepted ones count all the passes.
    """
    if not (length and 1 <= length <= LONGEST_DRAFT):
        return {}
    passes = (generated or 0) - (accepted or 0) - 1  # a reply's first token comes from its prompt
    share = accepted / (length - 1) / passes if accepted and length > 1 and passes > 0 else 1
    return {"accept_length": length, "drafted_share": share if share < NEARLY_ALL else None}


def prefill_only(tokens: int | None, tps: float | None) -> float | None:
    """A prompt of one token is a decode step, so its rate is no prefill rate."""
    return None if tokens == 1 else tps


def is_near(printed_tps: float, tokens: int, ms: float, step_ms: float) -> bool:
    """Says whether rounding explains the difference. `step_ms` is one unit of the time's last digit."""
    tps = 1000 * tokens / ms
    return math.fabs(printed_tps - tps) <= 0.0051 + tps * (RATE_TOLERANCE + step_ms / ms)


def check_rate(
    reading: Reading, line: Line, printed: float | None, tokens: int | None, ms: float | None, step_ms: float
) -> None:
    if printed and tokens and ms and not is_near(printed, tokens, ms, step_ms):
        reading.warn(
            line,
            f"The printed rate, {printed:g} tokens/s, disagrees with {tokens} tokens in {ms:g} ms, which is "
            f"{1000 * tokens / ms:.4g} tokens/s. Check that the line was not edited.",
        )


def also_citing(sources: Sequence[Excerpt], aside: Excerpt) -> tuple[Excerpt, ...]:
    """A run is known by its first and last lines, which must stay its timings whatever else is logged."""
    return (sources[0], aside, *(sources[1:] or sources))

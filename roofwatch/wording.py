"""Figures and names, written the same way in pages, commands and reports."""

import math
from collections.abc import Sequence
from typing import Protocol

ORIGIN_WORDS = {
    "user": "you said so",
    "directive": "a roofwatch line in the log",
    "machine": "the machine itself",
    "log": "the log",
    "guess": "a guess from a file name, a shell prompt or the text",
    "ingest": "the time of ingest",
}
FIELD_TITLES = {
    "model": "Model",
    "quant": "Quantisation",
    "device": "Device",
    "device_count": "Device count",
    "backend": "Back end",
    "runtime": "Runtime",
    "machine": "Machine",
    "host": "Host CPU",
    "host_memory": "Host memory",
    "label": "Label",
    "commit": "Commit",
    "at": "Time",
}
MISSING = "–"


def figure(value: float | None) -> str:
    """Gives at least three significant digits, and no exponent."""
    if value is None or not math.isfinite(value):
        return MISSING
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def rate(tokens_per_s: float | None) -> str:
    return f"{figure(tokens_per_s)} tokens/s"


class _HasRange(Protocol):
    @property
    def expected_low_tps(self) -> float: ...

    @property
    def expected_high_tps(self) -> float: ...


def expected_range(speeds: _HasRange) -> str:
    return f"{figure(speeds.expected_low_tps)} to {figure(speeds.expected_high_tps)}"


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return MISSING
    if 0 < share < 1e-4:
        return "under 0.01%"
    return f"{share:.0%}" if abs(share) >= 0.0995 else f"{share * 100:.2g}%"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a time, and its size in seconds."""
    for unit, size_s in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= 2 * size_s:
            return unit, size_s
    for unit, small_s in (("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= small_s or not seconds:
            return unit, small_s
    return "ns", 1e-9


def duration(seconds: float) -> str:
    unit, size_s = time_unit(seconds)
    return f"{figure(seconds / size_s)} {unit}"


def amount(value: float) -> str:
    """Spells it with a metric prefix, as 117 M."""
    power = min(int(math.log10(max(value, 1))) // 3, 6)
    return f"{figure(value / 1000**power)} {' kMGTPE'[power]}".strip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 2) -> str:
    return "; ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")

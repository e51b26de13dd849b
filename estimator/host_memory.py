"""The bandwidth of system memory, from a description such as `DDR5-6000 x2` or `LPDDR5X-8533 128-bit`."""

import re
from typing import NamedTuple

from estimator.errors import EstimateError

LONGEST_DESCRIPTION = 100
CHANNEL_BITS = 64
USUAL_CHANNELS = 2
MOST_CHANNELS = 32
NAMED_CHANNELS = {"single": 1, "dual": 2, "triple": 3, "quad": 4, "hexa": 6, "octa": 8}
# MT/s of each generation, the usual and the fastest sold, for a description that gives no speed.
SPEEDS = {
    "ddr3": (1600, 2400),
    "ddr4": (2800, 4400),
    "ddr5": (5600, 8800),
    "lpddr4": (3733, 4267),
    "lpddr4x": (4267, 4267),
    "lpddr5": (6400, 6400),
    "lpddr5x": (7500, 10700),
}

_STATED = re.compile(r"(?<![\d.])([1-9]\d{0,3}(?:\.\d{1,3})?) ?gb/s")
_SIZE = re.compile(r"(?:\d{1,2} ?x ?)?\d{1,4} ?[gt]i?b\b(?: ?x ?\d{1,2}\b)?")  # modules are not channels
_GENERATION = re.compile(r"lpddr[45]x?|ddr[345]")
_SPEED = re.compile(r"(?<!\d)(?:1[0-2]\d{3}|[1-9]\d{3})(?!\d)")
_BITS = re.compile(r"(?<!\d)([1-9]\d{1,3})[ -]?bit")
_CHANNELS = re.compile(
    rf"x ?([1-9]\d?)\b|\b([1-9]\d?) ?x\b|\b([1-9]\d?|{'|'.join(NAMED_CHANNELS)})[ -]?ch(?:annels?)?\b"
)


class Bandwidth(NamedTuple):
    """GB/s. The two differ where the description leaves the speed or the channels open."""

    likely: float
    most: float


def memory_bandwidth(description: str, rated_gb_s: float | None = None) -> Bandwidth:
    """`rated_gb_s`, the processor's own figure, tells its channels where the description does not."""
    text = description[:LONGEST_DESCRIPTION].lower().replace("×", "x")
    if stated := _STATED.search(text):
        return Bandwidth(float(stated[1]), float(stated[1]))
    text = _SIZE.sub(" ", text)
    generation, bits = _GENERATION.search(text), _BITS.search(text)
    text = _BITS.sub(" ", _GENERATION.sub(" ", text))
    if speed := _SPEED.search(text):
        likely = fastest = int(speed[0])
    elif generation:
        likely, fastest = SPEEDS[generation[0]]
    else:
        raise EstimateError(
            f"The host's memory is given as {description!r}. Write its type, speed and channels, as in "
            "DDR5-6000 x2 or LPDDR5X-8533 128-bit, or its bandwidth, as in 96 GB/s."
        )
    channel_gb_s = likely * CHANNEL_BITS / 8000
    if bits:
        channels = most_channels = int(bits[1]) / CHANNEL_BITS
    elif stated := _CHANNELS.search(text):
        word = next(filter(None, stated.groups()))
        channels = most_channels = min(NAMED_CHANNELS.get(word) or int(word), MOST_CHANNELS)
    else:
        pairs = (rated_gb_s or 0) / channel_gb_s / 2
        channels = max(2 * round(pairs), USUAL_CHANNELS)
        most_channels = max(channels, 2 * pairs)
    return Bandwidth(channels * channel_gb_s, most_channels * channel_gb_s * fastest / likely)

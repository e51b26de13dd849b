"""Where, along a sweep, one variant stops being faster than another."""

from itertools import pairwise
from typing import NamedTuple

from ingest.parsers.kernels.vocabulary import operator_in, words
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.sweeps import SizeSweep

MOST_TURNS = 2  # a lead that changes hands more often is noise that the log did not print
_STAGES = {
    **dict.fromkeys(("forward", "fwd"), "forward"),
    **dict.fromkeys(("backward", "bwd"), "backward"),
    **{word: word for word in ("prefill", "decode", "encode", "quantize", "dequantize")},
    **{word: word for word in ("copy", "h2d", "d2h", "read", "write", "get", "set", "load", "save")},
}


class AtSize(NamedTuple):
    size: float
    point: Point
    baseline: Point

    @property
    def speed_up(self) -> float:
        return self.baseline.cost / self.point.cost

    @property
    def is_clear(self) -> bool:
        return self.point.is_slower_than(self.baseline) or self.baseline.is_slower_than(self.point)


def at_each_size(sweep: SizeSweep, variant: str, baseline: str) -> list[AtSize]:
    """Compares them at each size that has both."""
    others = sweep.lines[baseline]
    return [
        AtSize(size, point, others[size]) for size, point in sweep.lines[variant].items() if size in others
    ]


def turns(sweep: SizeSweep, variant: str, baseline: str) -> list[tuple[AtSize, AtSize]]:
    """The last clear result before each change of lead, and the first after it."""
    if not are_rivals(variant, baseline):
        return []
    clear = [result for result in at_each_size(sweep, variant, baseline) if result.is_clear]
    found = [(a, b) for a, b in pairwise(clear) if (a.speed_up > 1) != (b.speed_up > 1)]
    return found if len(found) <= MOST_TURNS else []


def are_rivals(one: str, other: str) -> bool:
    """It is False for labels of different work, such as a forward and a backward pass."""
    stages = [{_STAGES[word] for word in words(label) if word in _STAGES} for label in (one, other)]
    return stages[0] == stages[1] and len({operator_in(one), operator_in(other)} - {None}) <= 1

"""What the rules about kernels share."""

from collections.abc import Iterable, Sequence

from ingest.records.base import Kind
from ingest.records.kinds import KERNELS
from roofwatch.diagnose.kernels.points import Point, spell_ratio

MOST_EVIDENCE = 6
MAYBE_LOOPS = "The log does not say whether these lines time one call or a loop of unknown length"


def ids_of(points: Iterable[Point]) -> dict[Kind, list[str]]:
    return {KERNELS: list(dict.fromkeys(kernel_id for point in points for kernel_id in point.ids))}


def ratio_caveats(points: Sequence[Point]) -> tuple[str, ...]:
    if any(point.kernel.maybe_loop for point in points):
        return (f"{MAYBE_LOOPS}. Each ratio holds if both of its lines time the same number of calls.",)
    return tuple(dict.fromkeys(caveat for point in points for caveat in point.unit_caveats))


def spell_quotient(slow: tuple[str, Point], fast: tuple[str, Point]) -> str:
    """Words how many times as long the first takes, each with its label. Rates divide the other way round."""
    pair = (fast, slow) if slow[1].is_rate else (slow, fast)
    quotient = " / ".join(f"{label} {point.cited}" for label, point in pair)
    return f"{quotient} = {spell_ratio(slow[1].cost / fast[1].cost)}"

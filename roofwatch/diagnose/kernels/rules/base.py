"""What the rules about kernels share."""

from collections.abc import Iterable

from ingest.records.base import Kind
from ingest.records.kinds import KERNELS
from roofwatch.diagnose.kernels.points import Point

MOST_EVIDENCE = 6
MAYBE_LOOPS = "The log does not say whether these lines time one call or a loop of unknown length"


def ids_of(points: Iterable[Point]) -> dict[Kind, list[str]]:
    return {KERNELS: list(dict.fromkeys(kernel_id for point in points for kernel_id in point.ids))}


def loop_caveats(points: Iterable[Point]) -> tuple[str, ...]:
    if any(point.kernel.maybe_loop for point in points):
        return (f"{MAYBE_LOOPS}. Each ratio holds if both of its lines time the same number of calls.",)
    return ()

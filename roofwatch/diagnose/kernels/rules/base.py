"""What a rule about kernels is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from roofwatch.diagnose.findings import Finding, Unjudged
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.study import KernelResults

MOST_EVIDENCE = 6
MAYBE_LOOPS = "The log does not say whether these lines time one call or a loop of unknown length"


class KernelRule(ABC):
    name: str

    @abstractmethod
    def findings(self, study: KernelResults) -> Iterator[Finding]:
        """In the order of the logs."""

    def unjudged(self, study: KernelResults) -> Iterator[Unjudged]:
        """What it would have judged, had the log said more."""
        return iter(())


def ids_of(points: Iterable[Point]) -> list[str]:
    return list(dict.fromkeys(kernel_id for point in points for kernel_id in point.ids))


def loop_caveats(points: Iterable[Point]) -> tuple[str, ...]:
    if any(point.kernel.maybe_loop for point in points):
        return (f"{MAYBE_LOOPS}. Each ratio holds if both of its lines time the same number of calls.",)
    return ()

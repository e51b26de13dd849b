"""The timings that are far under their ceilings, and whether the fixed cost of a call can explain that."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.ceilings import Ceiling, ceiling_of
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.profiles import Profile

LEAST_SHARE = 0.10
LEAST_SHARE_OF_STEP = 0.05
HOST_CALL_MS = 0.1  # to dispatch or launch one call, as the host's clock sees it
# A device's own clock sees no launch. Only a kernel with next to no work is excused, for so long.
TRIFLING_WORK_MS = 0.001
TRIFLING_KERNEL_MS = 0.03


def far_under(subject: Benchmark | Profile, by_fixed_cost: bool) -> dict[str, list[Ceiling]]:
    """Groups them by operator.

    In a step, an operator's rows count together, as attention has one for each context length.
    """
    slow: dict[str, list[Ceiling]] = defaultdict(list)
    for ceiling in _fastest(subject.points):
        point, ceiling_ms = ceiling.point, max(each.time_ms for each in ceiling.on_every_candidate)
        if ceiling_ms < LEAST_SHARE * point.time_ms and _is_fixed_cost(point, ceiling_ms) == by_fixed_cost:
            slow[ceiling.work.operator].append(ceiling)
    least_ms = 0.0
    if isinstance(subject, Profile) and not subject.is_benchmark_suite:
        least_ms = LEAST_SHARE_OF_STEP * subject.total_ms
    return {
        operator: ceilings
        for operator, ceilings in slow.items()
        if sum(each.point.time_ms * (each.point.kernel.calls or 1) for each in ceilings) >= least_ms
    }


def _is_fixed_cost(point: Point, ceiling_ms: float) -> bool:
    match point.kernel.profile_row:
        case None:
            return ceiling_ms >= LEAST_SHARE * (point.time_ms - HOST_CALL_MS)
        case "host operator":
            return point.time_ms <= HOST_CALL_MS
        case _:
            return ceiling_ms < TRIFLING_WORK_MS and point.time_ms <= TRIFLING_KERNEL_MS


def _fastest(points: Sequence[Point]) -> list[Ceiling]:
    """Gives the fastest for each piece of work. A naive reference is meant to be slow, and `linear` holds `mm`."""
    fastest: dict[Hashable, Ceiling] = {}
    for ceiling in map(ceiling_of, points):
        if isinstance(ceiling, Ceiling) and not ceiling.work.may_be_more:
            key = (ceiling.work.operator, ceiling.work.shape, ceiling.precision)
            if key not in fastest or ceiling.share > fastest[key].share:
                fastest[key] = ceiling
    return list(fastest.values())

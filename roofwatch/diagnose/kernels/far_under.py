"""The timings that are far under their ceilings, and whether the fixed cost of a call can explain that."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ingest.parsers.kernels.params import is_large, sizes_in
from roofwatch.diagnose.kernels.benchmarks import Benchmark, is_own, is_reference
from roofwatch.diagnose.kernels.ceilings import Ceiling, ceilings_of
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.profiles import Profile

LEAST_SHARE = 0.10
LEAST_SHARE_OF_STEP = 0.05
HOST_CALL_MS = 0.1  # to dispatch or launch one call, as the host's clock sees it
# A device's own clock sees no launch. Only a kernel with next to no work is excused, for so long.
TRIFLING_WORK_MS = 0.001
TRIFLING_KERNEL_MS = 0.03
LEVEL_RATIO = 1.5  # a rate that gains less from a size twice as large has levelled off


def far_under(subject: Benchmark | Profile, by_fixed_cost: bool) -> dict[str, list[Ceiling]]:
    """Groups them by operator.

    In a step, an operator's rows count together, as attention has one for each context length.
    """
    slow: dict[str, list[Ceiling]] = defaultdict(list)
    small = _small_points(subject) if isinstance(subject, Benchmark) else set()
    # In a suite each row is a test of its own, so a fast weight format excuses no other.
    is_suite = isinstance(subject, Profile) and subject.is_benchmark_suite
    rivals = [[point] for point in subject.points] if is_suite else [subject.points]
    for ceiling in (fastest for points in rivals for fastest in _fastest(points)):
        ceiling_ms = _longest_ms(ceiling)
        if (
            ceiling_ms < LEAST_SHARE * ceiling.call_ms
            and (ceiling.has_shape or ceiling.point not in small)
            and _is_fixed_cost(ceiling, ceiling_ms) == by_fixed_cost
        ):
            slow[ceiling.work.operator].append(ceiling)
    least_ms = LEAST_SHARE_OF_STEP * subject.total_ms if isinstance(subject, Profile) and not is_suite else 0
    return {
        operator: ceilings
        for operator, ceilings in slow.items()
        if sum(each.call_ms * (each.point.kernel.calls or 1) for each in ceilings) >= least_ms
    }


def is_low_for_want_of_shape(benchmark: Benchmark) -> bool:
    """Says whether its best rate is far under the peak, and only the whole shape could tell why."""
    ceilings = ceilings_of(benchmark.points)
    best = max((each for each in ceilings if not each.has_shape), key=lambda each: each.share, default=None)
    if best is None or _longest_ms(best) >= LEAST_SHARE * best.call_ms:
        return False
    return best.work.may_be_more or best.point in _small_points(benchmark)


def _longest_ms(ceiling: Ceiling) -> float:
    return max(each.time_ms for each in ceiling.on_every_candidate)


def _small_points(benchmark: Benchmark) -> set[Point]:
    """The rates that may be low for want of work: a larger size raises them, or they are still rising at the end."""
    if not benchmark.points[0].is_rate:
        return set()
    is_small = {
        point: bool(sizes := sizes_in(point.params))
        and not is_large(sizes, of_product=point.unit == "TFLOP/s")
        for point in benchmark.points
    }
    # The sweep with the most sizes comes first, and has the last word.
    for line in (
        line for sweep in reversed(benchmark.sweeps) if sweep.axis.is_size for line in sweep.lines.values()
    ):
        largest = max(line)
        if halves := [size for size in line if 2 * size <= largest]:
            is_rising, best = line[largest].figure > LEVEL_RATIO * line[max(halves)].figure, 0.0
            for point in reversed(line.values()):
                best = max(best, point.figure)
                is_small[point] = is_rising or best > LEVEL_RATIO * point.figure
    return {point for point, small in is_small.items() if small}


def _is_fixed_cost(ceiling: Ceiling, ceiling_ms: float) -> bool:
    point = ceiling.point
    match point.kernel.profile_row:
        case None:
            # Bytes a second give a call half the time if its values are half as wide.
            width = 2 if point.unit == "GB/s" and not ceiling.is_format_known else 1
            return ceiling.has_shape and ceiling_ms >= LEAST_SHARE * (ceiling.call_ms - width * HOST_CALL_MS)
        case "host operator":
            return point.time_ms <= HOST_CALL_MS
        case _:
            return ceiling_ms < TRIFLING_WORK_MS and point.time_ms <= TRIFLING_KERNEL_MS


def _fastest(points: Sequence[Point]) -> list[Ceiling]:
    """Gives the fastest for each piece of work. A naive reference is meant to be slow, and `linear` holds `mm`.

    A fast reference does not excuse the kernel that is measured against it.
    """
    fastest: dict[Hashable, Ceiling] = {}
    for ceiling in ceilings_of(points):
        if not ceiling.work.may_be_more:
            shape = ceiling.work.shape if ceiling.has_shape else tuple(sizes_in(ceiling.point.params))
            key = (ceiling.work.operator, shape, ceiling.precision)
            if key not in fastest or _rank(ceiling) > _rank(fastest[key]):
                fastest[key] = ceiling
    return list(fastest.values())


def _rank(ceiling: Ceiling) -> tuple[float, ...]:
    point = ceiling.point
    if point.kernel.profile_row:
        return (ceiling.share,)
    return is_own(point.variant), not is_reference(point.variant), ceiling.share

"""Which of a benchmark's variants is faster, and by how much. This needs no ceiling."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import groupby
from statistics import geometric_mean

from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.crossings import AtSize, are_rivals, at_each_size, turns
from roofwatch.diagnose.kernels.points import Point, spell_params, spell_span
from roofwatch.diagnose.kernels.precisions import comparisons_in
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.sweeps import SizeSweep

_Cases = dict[Hashable, Point]  # of one variant, by their parameters


def rankings_in(results: KernelResults) -> list[str]:
    """A sentence for each benchmark that has rivals, the newest log first."""
    age = {log_id: index for index, log_id in enumerate(results.log_ids)}
    benchmarks = sorted(results.current_benchmarks, key=lambda each: age.get(each.first.log_id, 0))
    return list(dict.fromkeys(filter(None, map(ranking_of, benchmarks))))


def ranking_of(benchmark: Benchmark) -> str | None:
    """Words the times of the fastest variant and its nearest rival.

    Lines that may time loops of unlike lengths are not ranked.
    """
    if closed := next(filter(None, (each.closed_gap for each in comparisons_in(benchmark))), None):
        return f"{benchmark.name}: {closed}"
    cases: dict[str, _Cases] = defaultdict(dict)
    for point in benchmark.points:
        if not point.kernel.maybe_loop:
            cases[point.variant][frozenset(point.params.items())] = point
    widest = max(cases.values(), key=len, default={})
    # A slow variant may skip the largest sizes, so each is set against the same cases of one other.
    relative_times = {
        variant: geometric_mean(own[case].cost / widest[case].cost for case in shared)
        for variant, own in cases.items()
        if (shared := own.keys() & widest.keys())
    }
    ranked = sorted(relative_times, key=relative_times.__getitem__)
    rivals = [
        other
        for other in ranked[1:]
        if are_rivals(ranked[0], other) and cases[ranked[0]].keys() & cases[other].keys()
    ]
    if not rivals:
        return None
    one, other = ranked[0], rivals[0]
    crossed = next(
        (each for each in benchmark.sweeps if {one, other} <= each.lines.keys() and turns(each, one, other)),
        None,
    )
    text = _by_size(crossed, one, other) if crossed else _by_case(cases[one], cases[other])
    title = (
        ""
        if benchmark.is_assumed or (one in benchmark.name and other in benchmark.name)
        else f"{benchmark.name}: "
    )
    return title + text + f" These are the fastest two of {len(rivals) + 1}." * (len(rivals) > 1)


def _by_size(sweep: SizeSweep, one: str, other: str) -> str:
    clear = [result for result in at_each_size(sweep, one, other) if result.is_clear]
    stretches = []
    for leads, group in groupby(clear, key=lambda result: result.speed_up > 1):
        results: list[AtSize] = list(group)
        sizes = " to ".join(dict.fromkeys(sweep.axis.value_at(results[at].point) for at in (0, -1)))
        ratios = [max(result.speed_up, 1 / result.speed_up) for result in results]
        stretches.append(
            f"{one if leads else other} is faster at {sweep.axis.parameter} {sizes}, by {spell_span(ratios)}"
        )
    return "; ".join(stretches) + (f" (with {spell_params(sweep.fixed)})." if sweep.fixed else ".")


def _by_case(one: _Cases, other: _Cases) -> str:
    pairs = [(point, other[case]) for case, point in one.items() if case in other]
    leads = []
    for ordered in (pairs, [pair[::-1] for pair in pairs]):
        if ratios := [slow.cost / fast.cost for fast, slow in ordered if slow.is_slower_than(fast)]:
            share = "all" if len(ratios) == len(pairs) else f"{len(ratios):,} of"
            where = f" in {share} {len(pairs):,} cases" * (len(pairs) > 1)
            fast, slow = ordered[0]
            leads.append(f"{fast.variant} is faster than {slow.variant}{where}, by {spell_span(ratios)}")
    first, second = pairs[0]
    return ("; ".join(leads) or f"Neither {first.variant} nor {second.variant} is clearly faster") + "."

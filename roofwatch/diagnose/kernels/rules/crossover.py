"""A variant wins at some sizes and loses at others."""

from collections import defaultdict
from collections.abc import Iterator

from ingest.parsers.kernels.vocabulary import is_knob
from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.benchmarks import Benchmark, is_reference, usual_baseline
from roofwatch.diagnose.kernels.crossings import AtSize, at_each_size, turns
from roofwatch.diagnose.kernels.points import spell_params, spell_ratio
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import ids_of, ratio_caveats, spell_quotient
from roofwatch.diagnose.kernels.sweeps import SizeSweep
from roofwatch.wording import counted

LEAST_SPEED_UP_AT_FIRST = 0.5
ASSUMED = "These tests are compared because they have the same parameters. They may do different work."


class Crossover(Rule[KernelResults]):
    name = "kernel-crossover"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for benchmark in results.current_benchmarks:
            crossed: dict[tuple[str, str], list[SizeSweep]] = defaultdict(list)
            for sweep in benchmark.sweeps:
                # A test's numbers are nearly always sizes, whatever they are called.
                if sweep.axis.is_size or not is_knob(sweep.axis.parameter):
                    for pair in _pairs(sweep):
                        if turns(sweep, *pair):
                            crossed[pair].append(sweep)
            for (variant, baseline), sweeps in crossed.items():
                yield self._finding(benchmark, sweeps, variant, baseline)

    def _finding(self, benchmark: Benchmark, sweeps: list[SizeSweep], variant: str, baseline: str) -> Finding:
        sweep = sweeps[0]
        axis, found = sweep.axis, turns(sweep, variant, baseline)
        clear = [result for result in at_each_size(sweep, variant, baseline) if result.is_clear]
        best, worst = (
            max(clear, key=lambda result: result.speed_up),
            min(clear, key=lambda result: result.speed_up),
        )
        first, second = sorted((best, worst), key=lambda result: result.size)
        shown = sorted(
            {best, worst, *(result for turn in found for result in turn)}, key=lambda result: result.size
        )

        def at(result: AtSize) -> str:
            return axis.value_at(result.point)

        between = " and again between ".join(f"{at(before)} and {at(after)}" for before, after in found)
        held = f" (with {spell_params(sweep.fixed)})" if sweep.fixed else ""
        small, large = (variant, baseline) if found[0][0].speed_up > 1 else (baseline, variant)
        evidence = [
            f"{axis.parameter} {at(result)}: "
            f"{spell_quotient((baseline, result.baseline), (variant, result.point))}."
            for result in shown
        ]
        if len(sweeps) > 1:
            evidence.append(f"The two also cross in {counted(len(sweeps) - 1, 'other sweep')}.")
        return Finding(
            rule=self.name,
            severity="info" if benchmark.is_assumed or _is_a_late_start(clear, baseline) else "warning",
            subject=f"{benchmark.title}: {variant} against {baseline}",
            message=(
                f"{variant} runs at {spell_ratio(first.speed_up)} the speed of {baseline} at "
                f"{axis.parameter} {at(first)} and at {spell_ratio(second.speed_up)} at {at(second)}{held}; "
                f"the faster one changes between {between}."
            ),
            next_step=(
                f"Time more sizes between {at(found[0][0])} and {at(found[0][1])}, then choose by size: "
                f"{small} below the crossover and {large} above it. Or tune {small} for large inputs."
            ),
            evidence=tuple(evidence),
            likely_cause=f"{small} has the lower fixed cost, and {large} the lower cost for each element.",
            caveats=(*ratio_caveats([result.point for result in shown]), *[ASSUMED] * benchmark.is_assumed),
            ids=ids_of(point for result in (worst, *shown) for point in (result.point, result.baseline)),
        )


def _is_a_late_start(clear: list[AtSize], baseline: str) -> bool:
    """A table of rates is read for the level that a kernel reaches. To trail a little on the way is usual."""
    last = clear[-1]
    is_ahead = last.point.is_rate and is_reference(baseline) and last.speed_up > 1
    return is_ahead and all(result.speed_up >= LEAST_SPEED_UP_AT_FIRST for result in clear)


def _pairs(sweep: SizeSweep) -> list[tuple[str, str]]:
    """Pairs each variant with the baseline, and the fastest at the smallest size with that at the largest."""
    baseline = usual_baseline(sorted(sweep.lines))
    pairs = [(variant, baseline) for variant in sweep.lines if variant != baseline]
    sizes = {size for line in sweep.lines.values() for size in line}
    one, other = sorted(
        min((line[size] for line in sweep.lines.values() if size in line), key=lambda p: p.cost).variant
        for size in (min(sizes), max(sizes))
    )
    return pairs if one == other or baseline in (one, other) else [*pairs, (one, other)]

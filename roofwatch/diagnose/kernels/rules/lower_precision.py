"""The same kernel is slower in a narrower number format."""

from collections.abc import Iterator

from ingest.parsers.kernels.vocabulary import is_precision
from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.ceilings import is_on_cpu
from roofwatch.diagnose.kernels.points import spell_params, spell_span
from roofwatch.diagnose.kernels.precisions import Comparison, Pair, comparisons_in
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import MOST_EVIDENCE, ids_of, ratio_caveats, spell_quotient

# Of many comparisons a few come out slower by chance, so a rare one must also be large.
LEAST_SHARE = 0.25
RARE_RATIO = 2


class LowerPrecisionSlower(Rule[KernelResults]):
    name = "lower-precision-slower"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for benchmark in results.current_benchmarks:
            for compared in comparisons_in(benchmark):
                slower = [pair for pair in compared.pairs if pair.is_slower]
                is_common = len(slower) > LEAST_SHARE * len(compared.pairs)
                if is_common or any(pair.ratio >= RARE_RATIO for pair in slower):
                    yield self._finding(benchmark, compared, slower)
                elif compared.warm:
                    yield self._note(
                        benchmark, compared, [*compared.cold[: MOST_EVIDENCE - 1], compared.warm]
                    )

    def _finding(self, benchmark: Benchmark, compared: Comparison, slower: list[Pair]) -> Finding:
        slower = sorted(slower, key=lambda pair: -pair.ratio)
        low, full, count = compared.low, compared.full, len(compared.pairs)
        ratios = spell_span([pair.ratio for pair in slower])
        how_often = f", in {len(slower):,} of {count:,} comparisons" if count > 1 else ""
        device = benchmark.first.device
        on_cpu = is_on_cpu(slower[0].low) or (device is not None and device.kind == "cpu")
        return Finding(
            rule=self.name,
            severity="warning",
            subject=f"{benchmark.title}: {low} against {full}",
            message=f"{benchmark.name} takes {ratios} as long in {low} as in {full}{how_often}.",
            next_step=(
                f"Check that the CPU and the library have {low} instructions. If not, compute in {full}."
                if on_cpu
                else "Warm up over all shapes in both formats, then time again with the device synchronised. "
                f"If {low} is still slower, profile it for casts or a fallback kernel."
            ),
            evidence=tuple(_evidence(benchmark, compared, pair) for pair in slower[:MOST_EVIDENCE]),
            likely_cause=(
                f"The CPU converts {low} to fp32 and back."
                if on_cpu
                else f"A kernel is compiled or tuned the first time that each shape is met, or there is no "
                f"native {low} kernel."
            ),
            caveats=ratio_caveats([pair.low for pair in slower]),
            ids=ids_of(point for pair in slower for point in pair),
        )

    def _note(self, benchmark: Benchmark, compared: Comparison, pairs: list[Pair]) -> Finding:
        return Finding(
            rule=self.name,
            severity="info",
            subject=f"{benchmark.title}: {compared.low} against {compared.full}",
            message=compared.closed_gap or "",
            next_step="Warm up over all shapes before timing. Where every call has a new shape, pad to a few.",
            evidence=tuple(_evidence(benchmark, compared, pair) for pair in pairs),
            likely_cause=f"The {compared.low} kernel is compiled or tuned the first time that each shape is met.",
            caveats=ratio_caveats([pair.low for pair in pairs]),
            ids=ids_of(point for pair in pairs for point in pair),
        )


def _evidence(benchmark: Benchmark, compared: Comparison, pair: Pair) -> str:
    params = {k: v for k, v in benchmark.telling_params(pair.low).items() if not is_precision(str(v))}
    quotient = spell_quotient((compared.low, pair.low), (compared.full, pair.full))
    return f"{f'{spell_params(params)}: ' if params else ''}{quotient}."

"""The same kernel is slower in fp16, bf16 or int8 than in fp32."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ingest.parsers.kernels.vocabulary import PRECISION_OF_WORD, is_precision, words
from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.ceilings import is_on_cpu
from roofwatch.diagnose.kernels.points import Point, spell_params, spell_ratio
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import MOST_EVIDENCE, ids_of, loop_caveats

LOWER_PRECISIONS = ("fp16", "bf16", "int8")
# Of many comparisons a few come out slower by chance, so a rare one must also be large.
LEAST_SHARE = 0.25
RARE_RATIO = 2


class _Pair(NamedTuple):
    low: Point
    full: Point

    @property
    def ratio(self) -> float:
        return self.low.time_ms / self.full.time_ms


class LowerPrecisionSlower(Rule[KernelResults]):
    name = "lower-precision-slower"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for benchmark in results.current_benchmarks:
            for precision, pairs in _pairs(benchmark).items():
                slower = [pair for pair in pairs if pair.low.is_slower_than(pair.full)]
                is_common = len(slower) > LEAST_SHARE * len(pairs)
                if is_common or any(pair.ratio >= RARE_RATIO for pair in slower):
                    yield self._finding(benchmark, precision, slower, len(pairs))

    def _finding(self, benchmark: Benchmark, precision: str, slower: list[_Pair], compared: int) -> Finding:
        slower = sorted(slower, key=lambda pair: -pair.ratio)
        worst, mildest = spell_ratio(slower[0].ratio), spell_ratio(slower[-1].ratio)
        ratios = worst if worst == mildest else f"{mildest} to {worst}"
        how_often = f", in {len(slower):,} of {compared:,} comparisons" if compared > 1 else ""
        device = benchmark.first.device
        on_cpu = is_on_cpu(slower[0].low) or (device is not None and device.kind == "cpu")
        return Finding(
            rule=self.name,
            severity="warning",
            subject=f"{benchmark.title}: {precision} against fp32",
            message=f"{benchmark.name} takes {ratios} as long in {precision} as in fp32{how_often}.",
            next_step=(
                f"Check that the CPU and the library have {precision} instructions. If not, compute in fp32."
                if on_cpu
                else "Warm up over all shapes in both formats, then time again with the device synchronised. "
                f"If {precision} is still slower, profile it for casts or a fallback kernel."
            ),
            evidence=tuple(_evidence(benchmark, pair, precision) for pair in slower[:MOST_EVIDENCE]),
            likely_cause=(
                f"The CPU converts {precision} to fp32 and back."
                if on_cpu
                else f"A kernel is compiled or tuned the first time that each shape is met, or there is no "
                f"native {precision} kernel."
            ),
            caveats=loop_caveats(pair.low for pair in slower),
            ids=ids_of(point for pair in slower for point in pair),
        )


def _pairs(benchmark: Benchmark) -> dict[str, list[_Pair]]:
    """Repeats are paired in order, since each pair of a script's lines may time a loop of another length."""
    alike: dict[Hashable, dict[str | None, Point]] = defaultdict(dict)
    for point in benchmark.points:
        variant = tuple(word for word in words(point.variant) if word not in PRECISION_OF_WORD)
        params = frozenset(item for item in point.params.items() if not is_precision(str(item[1])))
        alike[variant, params][point.precision] = point
    pairs: dict[str, list[_Pair]] = defaultdict(list)
    for points in alike.values():
        for precision in LOWER_PRECISIONS:
            if "fp32" in points and precision in points:
                pairs[precision] += map(_Pair, points[precision].repeats(), points["fp32"].repeats())
    return pairs


def _evidence(benchmark: Benchmark, pair: _Pair, precision: str) -> str:
    params = {k: v for k, v in benchmark.telling_params(pair.low).items() if not is_precision(str(v))}
    return (
        f"{f'{spell_params(params)}: ' if params else ''}{precision} {pair.low.cited} / "
        f"fp32 {pair.full.cited} = {spell_ratio(pair.ratio)}."
    )

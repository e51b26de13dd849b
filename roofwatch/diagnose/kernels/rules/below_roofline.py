"""An operator of known shape is far under its ceiling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from roofwatch.diagnose.findings import Finding, Rule, Unjudged
from roofwatch.diagnose.kernels.ceilings import Ceiling, ceiling_of
from roofwatch.diagnose.kernels.far_under import far_under, is_low_for_want_of_shape
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import MAYBE_LOOPS, ids_of
from roofwatch.wording import counted, figure, percent

LEAST_SHARE_OF_NOTE = 0.01  # a row under this is fine, with or without a ceiling
WHAT = "time against the roofline"
CUT_OFF = (
    "Most of its time is in rows that are not listed. Give the whole table; in PyTorch, raise row_limit."
)
LOW_RATE = (
    "Its best rate is far under the device's peak, which its shape may explain. "
    "Give all its sizes, such as M, N and K, or time larger ones."
)
NO_SHAPE = (
    "The table does not give the whole shape, so it is assumed to be large enough to keep the device busy."
)
NESTED = (
    "Its rows are nested, so their times overlap. Print the table with its Self columns, or export the trace."
)


class KernelBelowRoofline(Rule[KernelResults]):
    name = "kernel-below-roofline"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for subject in results.current_subjects:
            for operator, ceilings in far_under(subject, by_fixed_cost=False).items():
                yield self._finding(f"{subject.title}: {operator}", ceilings)

    def unjudged(self, results: KernelResults) -> Iterator[Unjudged]:
        for benchmark in results.current_benchmarks:
            yield from _gaps(benchmark.title, benchmark.points)
            if is_low_for_want_of_shape(benchmark):
                yield Unjudged(benchmark.title, WHAT, LOW_RATE, len(benchmark.timings))
        for profile in results.profiles:
            missed_ms: dict[str, float] = defaultdict(float)
            if profile.operators:
                missed_ms[CUT_OFF] = profile.unlisted_ms
            for operator in profile.operators:
                if operator.ceiling is None:
                    missed_ms[_needs(operator.point) or NESTED] += operator.total_ms
            if 2 * sum(missed_ms.values()) < profile.total_ms:
                least_ms = LEAST_SHARE_OF_NOTE * profile.total_ms
                rows = [
                    point for each in profile.operators if each.total_ms >= least_ms for point in each.points
                ]
                # Every profile has some operators whose work cannot be counted.
                yield from (replace(gap, kind="by-design") for gap in _gaps(profile.title, rows))
            else:
                needs = max(missed_ms, key=missed_ms.__getitem__, default=NESTED)
                yield Unjudged(profile.title, WHAT, needs, len(profile.timings))

    def _finding(self, subject: str, ceilings: list[Ceiling]) -> Finding:
        ceilings = sorted(
            ceilings, key=lambda each: (each.time_ms - each.call_ms) * (each.point.kernel.calls or 1)
        )
        worst, point = ceilings[0], ceilings[0].point
        achieved = (
            f"{figure(worst.achieved_tflops)} of {figure(worst.peak_tflops)} TFLOP/s"
            if worst.bound == "compute"
            else f"{figure(worst.achieved_gb_s)} of {figure(worst.device.bandwidth_gb_s)} GB/s"
        )
        is_said_twice = worst.point.unit == ("TFLOP/s" if worst.bound == "compute" else "GB/s")
        figures = f": {worst.against}" if is_said_twice else f" ({achieved}): {worst.against}"
        evidence = [*worst.arithmetic, f"Measured: {point.cited}."]
        if len(ceilings) > 1:
            evidence.append(f"Also far under the ceiling: {counted(len(ceilings) - 1, 'other case')}.")
        loops = (f"{MAYBE_LOOPS}. Each is assumed to be one call.",) if point.kernel.maybe_loop else ()
        return Finding(
            rule=self.name,
            severity="warning",
            subject=subject,
            message=(f"{point.variant} reaches {percent(worst.share)} of its ceiling{worst.where}{figures}."),
            next_step="Time it again after a warm-up, with its inputs already on the device. Then compare it "
            "with the vendor's kernel at this shape.",
            evidence=tuple(evidence),
            likely_cause=(
                "The kernel does not use the matrix or vector units, or leaves most cores idle."
                if worst.bound == "compute"
                else "The kernel passes over its data several times, or reads it with a stride."
            ),
            caveats=(*loops, *worst.caveats, *[NO_SHAPE] * (not worst.has_shape)),
            ids=ids_of(ceiling.point for ceiling in ceilings),
        )


def _needs(point: Point) -> str | None:
    ceiling = ceiling_of(point)
    if isinstance(ceiling, str):
        return f"{MAYBE_LOOPS}. {ceiling}" if point.kernel.maybe_loop else ceiling
    return None


def _gaps(subject: str, points: Sequence[Point]) -> Iterator[Unjudged]:
    return (
        Unjudged(subject, WHAT, needs, len(point.timings)) for point in points if (needs := _needs(point))
    )

"""An operator of known shape is far under its ceiling."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from dashboard.analysis.judging.findings import Finding, Unjudged
from dashboard.analysis.kernels.ceilings import Ceiling, ceiling_of
from dashboard.analysis.kernels.points import Point, spell_time
from dashboard.analysis.kernels.profiles import Profile
from dashboard.analysis.kernels.rules.base import MAYBE_LOOPS, KernelRule, ids_of
from dashboard.analysis.kernels.study import Study
from dashboard.analysis.wording import counted, figure, percent

LEAST_SHARE = 0.10
LEAST_SHARE_OF_STEP = 0.05
LEAST_SHARE_OF_NOTE = 0.01  # a row under this is fine, with or without a ceiling
OVERHEAD_MS = 0.1  # allowed to every call, so that small sizes are not blamed for their launches
WHAT = "time against the roofline"
NESTED = (
    "Its rows are nested, so their times overlap. Print the table with its Self columns, or export the trace."
)


class BelowRoofline(KernelRule):
    name = "kernel-below-roofline"

    def findings(self, study: Study) -> Iterator[Finding]:
        minor_rows = {point for profile in study.profiles for point in _minor_rows(profile)}
        for subject, points in study.points_by_subject:
            slow: dict[str, list[Ceiling]] = defaultdict(list)
            for ceiling in _fastest(points):
                longest_ms = max(each.time_ms for each in ceiling.on_every_candidate)
                is_slow = longest_ms < LEAST_SHARE * (ceiling.point.time_ms - OVERHEAD_MS)
                if is_slow and ceiling.point not in minor_rows:
                    slow[ceiling.work.operator].append(ceiling)
            for operator, ceilings in slow.items():
                yield self._finding(f"{subject}: {operator}", ceilings)

    def unjudged(self, study: Study) -> Iterator[Unjudged]:
        for benchmark in study.current_benchmarks:
            yield from _gaps(benchmark.title, benchmark.points)
        for profile in study.profiles:
            missed_ms: dict[str, float] = defaultdict(float)
            for operator in profile.operators:
                if operator.ceiling is None:
                    missed_ms[_needs(operator.point) or NESTED] += operator.total_ms
            if 2 * sum(missed_ms.values()) < profile.total_ms:
                least_ms = LEAST_SHARE_OF_NOTE * profile.total_ms
                rows = [
                    point for each in profile.operators if each.total_ms >= least_ms for point in each.points
                ]
                yield from _gaps(profile.title, rows)
            else:
                needs = max(missed_ms, key=missed_ms.__getitem__, default=NESTED)
                yield Unjudged(profile.title, WHAT, needs, len(profile.timings))

    def _finding(self, subject: str, ceilings: list[Ceiling]) -> Finding:
        ceilings = sorted(
            ceilings, key=lambda each: (each.time_ms - each.point.time_ms) * (each.point.kernel.calls or 1)
        )
        worst, point = ceilings[0], ceilings[0].point
        achieved = (
            f"{figure(worst.achieved_tflops)} of {figure(worst.peak_tflops)} TFLOP/s"
            if worst.bound == "compute"
            else f"{figure(worst.achieved_gb_s)} of {figure(worst.device.bandwidth_gb_s)} GB/s"
        )
        evidence = [*worst.arithmetic, f"Measured: {point.cited}."]
        if len(ceilings) > 1:
            evidence.append(f"Also far under the ceiling: {counted(len(ceilings) - 1, 'other case')}.")
        loops = (f"{MAYBE_LOOPS}. Each is assumed to be one call.",) if point.kernel.maybe_loop else ()
        return Finding(
            rule=self.name,
            severity="warning",
            subject=subject,
            message=(
                f"{point.variant} reaches {percent(worst.share)} of its ceiling at {worst.work.shape_text} "
                f"({achieved}): {spell_time(point.time_ms)} against {spell_time(worst.time_ms)}."
            ),
            next_step="Time it again after a warm-up, with its inputs already on the device. Then compare it "
            "with the vendor's kernel at this shape.",
            evidence=tuple(evidence),
            likely_cause=(
                "The kernel does not use the matrix or vector units, or leaves most cores idle."
                if worst.bound == "compute"
                else "The kernel passes over its data several times, or reads it with a stride."
            ),
            caveats=(*loops, *worst.caveats),
            kernel_ids=ids_of(ceiling.point for ceiling in ceilings),
        )


def _minor_rows(profile: Profile) -> list[Point]:
    """Rows that are too small a part of a step to be worth a warning."""
    least_ms = 0 if profile.is_benchmark_suite else LEAST_SHARE_OF_STEP * profile.total_ms
    weighty = {point for each in profile.operators if each.total_ms >= least_ms for point in each.points}
    small = (point for point in profile.points if point.time_ms * (point.kernel.calls or 1) < least_ms)
    return [point for point in small if point not in weighty]


def _fastest(points: Sequence[Point]) -> list[Ceiling]:
    """For each piece of work. A naive reference is meant to be slow, and `linear` holds `mm`."""
    fastest: dict[Hashable, Ceiling] = {}
    for ceiling in map(ceiling_of, points):
        if isinstance(ceiling, Ceiling) and not ceiling.work.may_be_more:
            key = (ceiling.work.operator, ceiling.work.shape, ceiling.precision)
            if key not in fastest or ceiling.share > fastest[key].share:
                fastest[key] = ceiling
    return list(fastest.values())


def _needs(point: Point) -> str | None:
    ceiling = ceiling_of(point)
    if isinstance(ceiling, str):
        return f"{MAYBE_LOOPS}. {ceiling}" if point.kernel.maybe_loop else ceiling
    return None


def _gaps(subject: str, points: Sequence[Point]) -> Iterator[Unjudged]:
    return (
        Unjudged(subject, WHAT, needs, len(point.timings)) for point in points if (needs := _needs(point))
    )

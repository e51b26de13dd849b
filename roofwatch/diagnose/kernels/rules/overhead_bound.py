"""Time stays flat while the size grows, or a call is too short to come near its ceiling."""

from collections.abc import Iterator
from typing import NamedTuple

from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.ceilings import ceilings_of
from roofwatch.diagnose.kernels.far_under import HOST_CALL_MS, far_under
from roofwatch.diagnose.kernels.points import Point, spell_params, spell_ratio, spell_time
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import ids_of
from roofwatch.diagnose.kernels.sweeps import SizeSweep
from roofwatch.diagnose.kernels.work import operator_of, work_of
from roofwatch.wording import percent

FLAT_RATIO = 1.5
LEAST_SIZES = 3
LEAST_GROWTH = 8
FUSE = (
    "At these sizes a faster inner loop gains nothing. Fuse operators, batch calls or replay them as a graph."
)


class _Plateau(NamedTuple):
    sweep: SizeSweep
    points: list[Point]
    growth: float


class OverheadBound(Rule[KernelResults]):
    name = "overhead-bound"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for benchmark in results.current_benchmarks:
            widest: dict[str, _Plateau] = {}
            is_timed = not benchmark.points[0].is_rate
            for sweep in benchmark.sweeps:
                for variant in sweep.lines if is_timed and sweep.axis.is_size and sweep.axis.all_grow else ():
                    plateau = _plateau(sweep, variant)
                    if plateau and (variant not in widest or plateau.growth > widest[variant].growth):
                        widest[variant] = plateau
            for variant, plateau in widest.items():
                yield self._finding(benchmark, variant, plateau)
            if not widest and _is_all_short(benchmark):
                yield from self._short_calls(benchmark)
        for profile in results.profiles:
            yield from self._short_calls(profile)

    def _short_calls(self, subject: Benchmark | Profile) -> Iterator[Finding]:
        """What `kernel-below-roofline` excuses is still said."""
        for operator, ceilings in far_under(subject, by_fixed_cost=True).items():
            longest = max(ceilings, key=lambda ceiling: ceiling.call_ms)
            takes = "at that rate a call would take" if longest.point.is_rate else "a call takes"
            yield Finding(
                rule=self.name,
                severity="info",
                subject=f"{subject.title}: {operator}",
                message=(
                    f"{longest.point.variant} reaches {percent(longest.share)} of its ceiling at "
                    f"{longest.work.shape_text}, but {takes} only {spell_time(longest.call_ms)}, "
                    "which may be its fixed cost."
                ),
                next_step=FUSE,
                evidence=(*longest.arithmetic, f"Measured: {longest.point.cited}."),
                ids=ids_of(ceiling.point for ceiling in (longest, *ceilings)),
            )

    def _finding(self, benchmark: Benchmark, variant: str, plateau: _Plateau) -> Finding:
        sweep, points, growth = plateau
        axis, times = sweep.axis, [point.time_ms for point in points]
        span = " to ".join(dict.fromkeys(map(spell_time, (min(times), max(times)))))
        held = f" (with {spell_params(sweep.fixed)})" if sweep.fixed else ""
        never_rises = len(points) == len(sweep.lines[variant])
        return Finding(
            rule=self.name,
            severity="info",
            subject=f"{benchmark.title}: {variant}",
            message=(
                f"{variant} stays at {span} while {axis.parameter} grows from {axis.value_at(points[0])} to "
                f"{axis.value_at(points[-1])}{held}, so a fixed overhead dominates there."
            ),
            next_step=FUSE,
            evidence=(
                f"Over {len(points)} sizes the size grows {spell_ratio(growth)}, and the longest time is "
                f"{spell_ratio(max(times) / min(times))} the shortest.",
            ),
            likely_cause="The overhead of launching and dispatching each call"
            + (", or a timer that does not wait for the device." if never_rises else "."),
            ids=ids_of(reversed(points)),
        )


def _is_all_short(benchmark: Benchmark) -> bool:
    """A sweep's small sizes need no note where its large ones are judged."""
    points, is_rate = benchmark.points, benchmark.points[0].is_rate
    times = [each.call_ms for each in ceilings_of(points)] if is_rate else [one.time_ms for one in points]
    return all(time_ms < 2 * HOST_CALL_MS for time_ms in times) or not benchmark.sweeps


def _plateau(sweep: SizeSweep, variant: str) -> _Plateau | None:
    """The sizes, from the smallest up, over which the time is flat."""
    line = sweep.lines[variant]
    points: list[Point] = []
    shortest_ms, longest_ms, growth, smallest = float("inf"), 0.0, 1.0, min(line)
    for size, point in line.items():
        shortest_ms, longest_ms = min(shortest_ms, point.time_ms), max(longest_ms, point.time_ms)
        if longest_ms > FLAT_RATIO * shortest_ms:
            break
        points.append(point)
        growth = size / smallest
    is_flat = len(points) >= LEAST_SIZES and growth >= LEAST_GROWTH
    return _Plateau(sweep, points, growth) if is_flat and _traffic_grows(points[0], points[-1]) else None


def _traffic_grows(first: Point, last: Point) -> bool:
    """A matmul of few rows is flat too, but because it reads the same weights."""
    before, after = work_of(first), work_of(last)
    if before and after:
        return after.elements >= LEAST_GROWTH / 2 * before.elements
    return operator_of(first) not in ("matmul", "moe") or len(first.params) == 1

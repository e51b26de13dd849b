"""An operator costs far more in a profile than in its own benchmark."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ingest.parsers.kernels.vocabulary import operator_word
from roofwatch.diagnose.findings import Finding, Rule, Unjudged
from roofwatch.diagnose.kernels.ceilings import is_on_cpu
from roofwatch.diagnose.kernels.points import Point, spell_ratio, spell_time
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import ids_of
from roofwatch.diagnose.kernels.work import operator_of, work_of
from roofwatch.wording import counted

LEAST_RATIO = 2
PROFILER_MS = 0.02  # what recording may add to one call
FEW_CALLS = 5


class SlowerInModel(Rule[KernelResults]):
    name = "slower-in-model"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        slowest = _slowest_alone(results) if results.profiles else {}
        for profile in results.profiles:
            for signature, row in _innermost(profile).items():
                for log_id in (profile.first.log_id, None):
                    places = (is_on_cpu(row), None)
                    found = [slowest.get((signature, _device(row), log_id, place)) for place in places]
                    if alone := max(filter(None, found), key=lambda point: point.time_ms, default=None):
                        if row.time_ms - PROFILER_MS >= LEAST_RATIO * (alone.time_ms + alone.margin_ms):
                            yield self._finding(profile, row, alone)
                        break

    def unjudged(self, results: KernelResults) -> Iterator[Unjudged]:
        benchmarked = {operator_of(point) for each in results.current_benchmarks for point in each.points}
        for profile in results.profiles:
            rows = [row for row in profile.points if operator_of(row) in benchmarked - {None}]
            if rows and not any(map(_signature, rows)):
                needs = "The profile has no shapes. Record them, and print it with group_by_input_shape=True."
                yield Unjudged(profile.title, "operators against their own benchmarks", needs, len(rows))

    def _finding(self, profile: Profile, row: Point, alone: Point) -> Finding:
        calls, benchmark = row.kernel.calls or 1, alone.timings[0]
        extra_ms = (row.time_ms - alone.time_ms) * calls
        is_apart = benchmark.log_id != profile.first.log_id and _device(row) is None
        caveats = (
            "A profile names no number format or thread count, so both are taken to be the benchmark's.",
            is_apart and "Neither log names its device, so they are taken to be from the same one.",
            calls < FEW_CALLS and f"The profile averages only {calls} of its calls, perhaps the first.",
            profile.is_on_device
            and "A benchmark that does not synchronise the device times only the launch.",
        )
        shapes = f"`{row.params['shapes']}`" if "shapes" in row.params else ""
        return Finding(
            rule=self.name,
            severity="warning",
            subject=f"{profile.title}: {row.name} {shapes}".strip(),
            message=(
                f"{row.name} takes {spell_time(row.time_ms)} a call in the profile and "
                f"{spell_time(alone.time_ms)} in its own benchmark at the same shape: "
                f"{spell_ratio(row.time_ms / alone.time_ms)} as long."
            ),
            next_step="Benchmark it on the model's own tensors, with their strides, a new one each call. "
            "Profile again after a warm-up over all shapes.",
            evidence=(
                f"In the profile: {row.name} {shapes}, {row.cited}.",
                f"Alone: {alone.kernel.name} in {benchmark.log_name}, {alone.cited}.",
                f"Over {counted(calls, 'call')} the difference comes to {spell_time(extra_ms)}.",
            ),
            likely_cause="In the model its inputs are strided or out of cache, or each shape is compiled. "
            "The benchmark reuses one warm, contiguous input.",
            caveats=tuple(caveat for caveat in caveats if caveat),
            lost_s=extra_ms / 1000,
            ids=ids_of((row, alone)),
        )


def _signature(point: Point) -> Hashable | None:
    """Equal for the same operator at the same shape."""
    word = operator_word(point.variant) or operator_word(point.name)
    work = work_of(point)
    if work is None or work.operator == "elementwise":
        return None
    return (word if work.operator in ("norm", "activation") else work.operator, work.shape)


def _device(point: Point) -> str | None:
    timing = point.timings[0]
    return timing.device.id if timing.device else timing.kernel.setup.device


def _innermost(profile: Profile) -> dict[Hashable, Point]:
    """`linear`, `matmul` and `mm` are one piece of work, and the fastest of them is the kernel itself."""
    rows: dict[Hashable, list[Point]] = defaultdict(list)
    for row in profile.points:
        if signature := _signature(row):
            rows[signature].append(row)
    return {signature: min(same, key=lambda row: row.time_ms) for signature, same in rows.items()}


def _slowest_alone(results: KernelResults) -> dict[Hashable, Point]:
    """The model may use any variant, so only the slowest proves a gap. Kept by log, and for all logs."""
    slowest: dict[Hashable, Point] = {}
    for benchmark in results.current_benchmarks:
        for point in benchmark.points:
            if not point.is_rate and (signature := _signature(point)):
                for log_id in (benchmark.first.log_id, None):
                    key = (signature, _device(point), log_id, is_on_cpu(point))
                    if key not in slowest or point.time_ms > slowest[key].time_ms:
                        slowest[key] = point
    return slowest

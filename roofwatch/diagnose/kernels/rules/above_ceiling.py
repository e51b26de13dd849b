"""A timing is shorter than its device allows."""

from collections.abc import Iterator

from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.ceilings import Ceiling, ceilings_of
from roofwatch.diagnose.kernels.points import spell_ratio
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import ids_of
from roofwatch.wording import counted

LEAST_RATIO = 1.25  # a card may run above the clock that its peak is given for
LEAST_SHARE_IN_CACHE = 20  # no cache is this much faster than memory


class KernelAboveCeiling(Rule[KernelResults]):
    name = "kernel-above-ceiling"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for subject in results.current_subjects:
            ceilings = ceilings_of(subject.points)
            too_fast = [each for each in ceilings if all(map(_is_impossible, each.on_every_candidate))]
            if too_fast:
                yield self._finding(subject.title, sorted(too_fast, key=lambda ceiling: -ceiling.share))

    def _finding(self, subject: str, ceilings: list[Ceiling]) -> Finding:
        worst, point = ceilings[0], ceilings[0].point
        others = [f"Also above the ceiling: {counted(len(ceilings) - 1, 'other case')}."] * (
            len(ceilings) > 1
        )
        return Finding(
            rule=self.name,
            severity="warning",
            subject=subject,
            message=(
                f"{point.variant} runs at {spell_ratio(worst.share)} the ceiling of {worst.device.name}"
                f"{worst.where}: {worst.against}."
            ),
            next_step="Synchronise the device before the timer stops. Then check the device, the number format "
            "and the sizes.",
            evidence=(*worst.arithmetic, f"Measured: {point.cited}.", *others),
            likely_cause=(
                "The device's peak is set too low, or the work is less than its sizes say."
                if worst.device.kind == "cpu"
                else "The timer measures the launch and does not wait for the kernel."
            ),
            caveats=worst.caveats,
            ids=ids_of(ceiling.point for ceiling in ceilings),
        )


def _is_impossible(ceiling: Ceiling) -> bool:
    if ceiling.point.kernel.profile_row and ceiling.bound == "memory":
        return False  # a profiler waits for the device, and an input may be a view of a smaller one
    is_past_any_cache = ceiling.memory_ms > LEAST_SHARE_IN_CACHE * ceiling.call_ms
    return is_past_any_cache or ceiling.least_ms > LEAST_RATIO * ceiling.call_ms

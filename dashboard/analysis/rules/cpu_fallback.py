"""A GPU was meant, and the log or the speeds show that the CPU did the work."""

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, Rows
from dashboard.analysis.rules.advice import advise_for, expected_after
from dashboard.analysis.rules.base import Claim, typical
from dashboard.analysis.rules.known_cause import KnownCause, runs_showing
from dashboard.analysis.rules.placement import layers_left, would_fit
from dashboard.analysis.wording import expected_range, figure
from estimator.misplaced import on_cpu
from estimator.runtime import find_runtime
from estimator.speeds import predict
from ingest.causes import known_causes

SLOW_CPU_SHARE = 0.25  # a build that lacks the GPU tends to be a generic one, and slow on the CPU too
# A line that says why a GPU was slow goes before a match of speeds. These rules' lines agree with the match.
_OF_THE_CPU = ("cpu-fallback", "too-many-threads", "slow-cpu-build", "x86-on-arm")
_RIVALS = [
    cause
    for cause in known_causes().values()
    if cause.rule not in _OF_THE_CPU and (cause.explains("prefill") or cause.explains("decode"))
]


class CpuFallback(KnownCause):
    def __init__(self) -> None:
        super().__init__("cpu-fallback")

    def fires(self, cohort: Cohort) -> Mask:
        return super().fires(cohort) | _none_offloaded(cohort) | _at_cpu_speed(cohort)

    def alarms(self, cohort: Cohort, fired: Mask) -> Mask:
        return super().alarms(cohort, fired) | _none_offloaded(cohort) | _at_cpu_speed(cohort)

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        if super().alarms(cohort, cohort.included)[rows].any():
            return super().explain(cohort, rows)
        if _none_offloaded(cohort):
            return Claim(
                row=int(rows[0]),
                message=f"The CPU did the work, although the log lists {cohort.setup.hardware.listed_devices[0]}.",
                next_step=advise_for(cohort, self.name, "Offload all the layers that fit{all-layers}."),
            )
        matching = rows[_at_cpu_speed(cohort)[rows]]
        return self._explain_speeds(cohort, matching) if matching.size else super().explain(cohort, rows)

    def _explain_speeds(self, cohort: Cohort, rows: Rows) -> Claim:
        deployment, row = cohort.identity.deployment, typical(rows, cohort.decode.tps)
        assert deployment is not None
        cpu = on_cpu(deployment)
        ranges = [
            f"{expected_range(prediction)} in {phase.name}"
            for phase in cohort.phases
            if (prediction := cohort.prediction(phase, row, cpu))
        ]
        usual = "Check that it runs on the GPU{device}."
        if find_runtime(cohort.setup.runtime).runs_ggml:
            usual = "Check that the build has a GPU back end{gpu-build} and that layers are offloaded{all-layers}."
        gain = expected_after(cohort, cohort.decode, row, deployment, "On the GPU")
        return Claim(
            row=row,
            message=(
                f"Prefill at {figure(cohort.prefill.tps[row])} and decode at {figure(cohort.decode.tps[row])} "
                f"tokens/s match this model on a CPU, not on {deployment.device.name}."
            ),
            evidence=(
                f"On {cpu.device.name}, expect {' and '.join(ranges)}.",
                *self.quoted_lines(cohort, rows),
            ),
            likely_cause="The CPU did the work. No line says so, or why.",
            next_step=f"{advise_for(cohort, self.name, usual)} {gain}".strip(),
            caveats=cohort.identity.caveats,
        )


def _none_offloaded(cohort: Cohort) -> bool:
    """By a start-up header. A benchmark's `-ngl 0` is a baseline."""
    hardware = cohort.setup.hardware
    return bool(
        cohort.setup.settings.gpu_layers == 0 and hardware.offloadable_layers and hardware.listed_devices
    )


def _at_cpu_speed(cohort: Cohort) -> Mask:
    """Both phases must match: decode alone is as slow with most layers on the CPU."""
    identity, deployment = cohort.identity, cohort.identity.deployment
    matches = cohort.no_runs()
    if (
        deployment is None
        or deployment.device.kind not in ("gpu", "soc")
        or "mobile" in deployment.device.traits
        or find_runtime(cohort.setup.runtime).never_falls_back
    ):
        return matches
    rows = np.flatnonzero(cohort.prefill.slow & cohort.decode.slow & ~cohort.speculative)
    is_placed = cohort.setup.origins.backend == "log" and layers_left(identity) is not None
    if not rows.size or is_placed or would_fit(identity) is False:
        return matches
    matches[rows] = True
    for phase in cohort.phases:
        cpu = predict(
            on_cpu(deployment), phase.name, phase.tokens[rows], phase.depth[rows], phase.sequences[rows]
        )
        matches[rows] &= (phase.tps[rows] >= SLOW_CPU_SHARE * cpu.alarm_tps) & (
            phase.tps[rows] <= cpu.expected_high_tps
        )
    return matches & ~runs_showing(cohort, _RIVALS)

"""A GPU was meant, and the log or the speeds show that the CPU did the work."""

import numpy as np

from estimator.misplaced import on_cpu
from estimator.runtime import find_runtime
from estimator.speeds import predict
from estimator.workload import Mask
from ingest.causes import known_causes
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for, expected_after
from roofwatch.diagnose.runs.rules.base import typical
from roofwatch.diagnose.runs.rules.known_cause import KnownCause, runs_showing
from roofwatch.diagnose.runs.rules.placement import layers_left, would_fit
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import expected_range, figure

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

    def fires(self, run_set: RunSet) -> Mask:
        return super().fires(run_set) | _none_offloaded(run_set) | _at_cpu_speed(run_set)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return super().alarms(run_set, fired) | _none_offloaded(run_set) | _at_cpu_speed(run_set)

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        if super().alarms(run_set, run_set.included)[rows].any():
            return super().explain(run_set, rows)
        if _none_offloaded(run_set):
            return Finding(
                rule=self.name,
                subject=run_set.identity.title,
                ids=run_set.ids(int(rows[0])),
                message=f"The CPU did the work, although the log lists {run_set.setup.hardware.listed_devices[0]}.",
                next_step=advise_for(run_set, self.name, "Offload all the layers that fit{all-layers}."),
            )
        matching = rows[_at_cpu_speed(run_set)[rows]]
        return self._explain_speeds(run_set, matching) if matching.size else super().explain(run_set, rows)

    def _explain_speeds(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        deployment, row = run_set.identity.deployment, typical(rows, run_set.decode.tps)
        assert deployment is not None
        cpu = on_cpu(deployment)
        ranges = [
            f"{expected_range(prediction)} in {phase.name}"
            for phase in run_set.phases
            if (prediction := run_set.prediction(phase, row, cpu))
        ]
        usual = "Check that it runs on the GPU{device}."
        if find_runtime(run_set.setup.runtime).runs_ggml:
            usual = "Check that the build has a GPU back end{gpu-build} and that layers are offloaded{all-layers}."
        gain = expected_after(run_set, run_set.decode, row, deployment, "On the GPU")
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=(
                f"Prefill at {figure(run_set.prefill.tps[row])} and decode at {figure(run_set.decode.tps[row])} "
                f"tokens/s match this model on a CPU, not on {deployment.device.name}."
            ),
            evidence=(
                f"On {cpu.device.name}, expect {' and '.join(ranges)}.",
                *self.quoted_lines(run_set, rows),
            ),
            likely_cause="The CPU did the work. No line says so, or why.",
            next_step=f"{advise_for(run_set, self.name, usual)} {gain}".strip(),
            caveats=run_set.identity.caveats,
        )


def _none_offloaded(run_set: RunSet) -> bool:
    """Tells by a start-up header. A benchmark's `-ngl 0` is a baseline."""
    hardware = run_set.setup.hardware
    return bool(
        run_set.setup.settings.gpu_layers == 0 and hardware.offloadable_layers and hardware.listed_devices
    )


def _at_cpu_speed(run_set: RunSet) -> Mask:
    """Both phases must match: decode alone is as slow with most layers on the CPU."""
    identity, deployment = run_set.identity, run_set.identity.deployment
    matches = run_set.no_runs()
    if (
        deployment is None
        or deployment.device.kind not in ("gpu", "soc")
        or "mobile" in deployment.device.traits
        or find_runtime(run_set.setup.runtime).never_falls_back
    ):
        return matches
    rows = np.flatnonzero(run_set.prefill.slow & run_set.decode.slow & ~run_set.speculative)
    is_placed = run_set.setup.origins.backend == "log" and layers_left(identity) is not None
    if not rows.size or is_placed or would_fit(identity) is False:
        return matches
    matches[rows] = True
    for phase in run_set.phases:
        cpu = predict(
            on_cpu(deployment), phase.name, phase.tokens[rows], phase.depth[rows], phase.sequences[rows]
        )
        matches[rows] &= (phase.tps[rows] >= SLOW_CPU_SHARE * cpu.alarm_tps) & (
            phase.tps[rows] <= cpu.expected_high_tps
        )
    return matches & ~runs_showing(run_set, _RIVALS)

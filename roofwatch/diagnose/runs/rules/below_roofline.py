"""A phase runs well under what healthy runs reach."""

from abc import abstractmethod

import numpy as np

from estimator.runtime import find_runtime
from estimator.workload import Mask, Phase
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for, unexplained
from roofwatch.diagnose.runs.rules.base import RunRule, typical
from roofwatch.diagnose.runs.rules.conditions import has_unusual_cache_types
from roofwatch.diagnose.runs.rules.like_runs import other_phase_row
from roofwatch.diagnose.runs.rules.slow_decode import Explanation, explain_slow_decode
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.wording import expected_range, figure, percent, rate

CRITICAL_SHARE_OF_EXPECTED = 0.25
PROFILE_PREFILL = (
    "Time several prompt lengths after a warm-up, and profile the matrix kernels of one prefill."
)


class BelowRoofline(RunRule):
    phase_name: Phase

    def __init__(self, causes: tuple[str, ...]) -> None:
        self.causes = causes

    def fires(self, run_set: RunSet) -> Mask:
        phase: PhaseRuns = getattr(run_set, self.phase_name)
        return phase.slow

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        phase: PhaseRuns = getattr(run_set, self.phase_name)
        share = phase.tps / phase.expected_tps
        row = typical(rows, share)
        prediction = run_set.prediction(phase, row)
        assert prediction is not None
        identity, tps = run_set.identity, phase.tps[row]
        usual = f"{prediction.expected_from} reach {expected_range(prediction)}"
        if identity.deployment:
            likely_cause, next_step = self.explanation(run_set, row)
            ceiling_tps = prediction.ceiling_tps
            standing = f"{percent(tps / ceiling_tps)} of its ceiling of {figure(ceiling_tps)}, where {usual}"
        else:
            likely_cause, next_step = None, f"To find the cause, say what ran. {identity.what_is_missing}"
            standing = f"which is slow {identity.possible.words}: even {usual}"
        return Finding(
            rule=self.name,
            subject=identity.title,
            ids=run_set.ids(row),
            severity="critical" if share[row] < CRITICAL_SHARE_OF_EXPECTED else "warning",
            message=f"{phase.name.capitalize()} runs at {rate(tps)}, {standing}.",
            evidence=(*prediction.arithmetic, f"A run is flagged under {rate(phase.alarm_tps[row])}."),
            likely_cause=likely_cause,
            next_step=next_step,
            caveats=run_set.caveats(phase, row),
            lost_s=float(np.sum(phase.seconds_lost(phase.expected_tps)[rows])),
        )

    @abstractmethod
    def explanation(self, run_set: RunSet, row: int) -> Explanation:
        """The likely cause, and the next step."""


class PrefillBelowRoofline(BelowRoofline):
    name = "prefill-below-roofline"
    phase_name = "prefill"

    def explanation(self, run_set: RunSet, row: int) -> Explanation:
        decode, next_step = run_set.decode, advise_for(run_set, self.name, PROFILE_PREFILL)
        # Attention is then as likely as the matrices.
        if find_runtime(run_set.setup.runtime).runs_ggml and has_unusual_cache_types(run_set):
            return Explanation(None, unexplained("Time it with an f16 cache for both K and V."))
        beside, deployment = other_phase_row(run_set, decode, row), run_set.identity.deployment
        assert deployment is not None
        if beside is None or not run_set.plain[beside] or decode.slow[beside] or deployment.uses_host:
            return Explanation(None, unexplained(next_step))
        return Explanation(
            f"Decode reads the same weights at {percent(decode.tps[beside] / decode.ceiling_tps[beside])} of its "
            "ceiling and is not flagged, so suspect the batched matrix kernels, not the weights' format.",
            next_step,
        )


class DecodeBelowRoofline(BelowRoofline):
    name = "decode-below-roofline"
    phase_name = "decode"

    def explanation(self, run_set: RunSet, row: int) -> Explanation:
        return explain_slow_decode(run_set, row)

"""A phase runs well under what healthy runs reach."""

from abc import abstractmethod

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseName, PhaseRuns, Rows
from dashboard.analysis.rules.advice import advise_for, unexplained
from dashboard.analysis.rules.base import Claim, Rule, typical
from dashboard.analysis.rules.conditions import has_unusual_cache_types
from dashboard.analysis.rules.like_runs import other_phase_row
from dashboard.analysis.rules.slow_decode import Suspect, explain_slow_decode
from dashboard.analysis.wording import expected_range, figure, percent, rate
from estimator.runtime import find_runtime

CRITICAL_SHARE_OF_EXPECTED = 0.25
PROFILE_PREFILL = (
    "Time several prompt lengths after a warm-up, and profile the matrix kernels of one prefill."
)


class BelowRoofline(Rule):
    phase_name: PhaseName

    def __init__(self, causes: tuple[str, ...]) -> None:
        self.causes = causes

    def fires(self, cohort: Cohort) -> Mask:
        phase: PhaseRuns = getattr(cohort, self.phase_name)
        return phase.slow

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        phase: PhaseRuns = getattr(cohort, self.phase_name)
        share = phase.tps / phase.expected_tps
        row = typical(rows, share)
        prediction = cohort.prediction(phase, row)
        assert prediction is not None
        likely_cause, next_step = self.suspect(cohort, row)
        return Claim(
            row=row,
            severity="critical" if share[row] < CRITICAL_SHARE_OF_EXPECTED else "warning",
            message=(
                f"{phase.name.capitalize()} runs at {rate(phase.tps[row])}, "
                f"{percent(phase.tps[row] / prediction.ceiling_tps)} of its ceiling of "
                f"{figure(prediction.ceiling_tps)}, where {prediction.expected_from} reach "
                f"{expected_range(prediction)}."
            ),
            evidence=(*prediction.arithmetic, f"A run is flagged under {rate(phase.alarm_tps[row])}."),
            likely_cause=likely_cause,
            next_step=next_step,
            caveats=cohort.caveats(phase, row),
            lost_s=float(np.sum(phase.seconds_lost(phase.expected_tps)[rows])),
        )

    @abstractmethod
    def suspect(self, cohort: Cohort, row: int) -> Suspect:
        """The likely cause, and the next step."""


class PrefillBelowRoofline(BelowRoofline):
    name = "prefill-below-roofline"
    phase_name = "prefill"

    def suspect(self, cohort: Cohort, row: int) -> Suspect:
        decode, next_step = cohort.decode, advise_for(cohort, self.name, PROFILE_PREFILL)
        # Attention is then as likely as the matrices.
        if find_runtime(cohort.setup.runtime).runs_ggml and has_unusual_cache_types(cohort):
            return Suspect(None, unexplained("Time it with an f16 cache for both K and V."))
        beside, deployment = other_phase_row(cohort, decode, row), cohort.identity.deployment
        assert deployment is not None
        if beside is None or not cohort.plain[beside] or decode.slow[beside] or deployment.uses_host:
            return Suspect(None, unexplained(next_step))
        return Suspect(
            f"Decode reads the same weights at {percent(decode.tps[beside] / decode.ceiling_tps[beside])} of its "
            "ceiling and is not flagged, so suspect the batched matrix kernels, not the weights' format.",
            next_step,
        )


class DecodeBelowRoofline(BelowRoofline):
    name = "decode-below-roofline"
    phase_name = "decode"

    def suspect(self, cohort: Cohort, row: int) -> Suspect:
        return explain_slow_decode(cohort, row)

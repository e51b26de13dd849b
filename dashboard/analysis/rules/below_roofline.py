"""A phase runs well under what healthy runs reach."""

from abc import abstractmethod

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseName, PhaseRuns, Rows
from dashboard.analysis.rules.advice import advise
from dashboard.analysis.rules.base import Claim, Rule, typical
from dashboard.analysis.rules.slow_decode import explain_slow_decode
from dashboard.analysis.wording import expected_range, figure, percent, rate
from estimator import Prediction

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
        likely_cause, next_step = self.suspect(cohort, row, prediction)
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
            next_step=advise(cohort.setup.runtime, self.name, next_step),
            caveats=cohort.caveats(phase, row),
            lost_s=float(np.sum(phase.seconds_lost(phase.expected_tps)[rows])),
        )

    @abstractmethod
    def suspect(self, cohort: Cohort, row: int, prediction: Prediction) -> tuple[str | None, str]:
        """The likely cause, and the next step."""


class PrefillBelowRoofline(BelowRoofline):
    name = "prefill-below-roofline"
    phase_name = "prefill"

    def suspect(self, cohort: Cohort, row: int, prediction: Prediction) -> tuple[str | None, str]:
        decode = cohort.decode
        likely_cause = None
        if decode.judged[row] and decode.tps[row] >= decode.alarm_tps[row]:
            likely_cause = (
                f"Decode reads the same weights at {percent(decode.tps[row] / decode.ceiling_tps[row])} of its "
                "ceiling and is not flagged, so suspect the batched matrix kernels, not the weights' format."
            )
        return likely_cause, PROFILE_PREFILL


class DecodeBelowRoofline(BelowRoofline):
    name = "decode-below-roofline"
    phase_name = "decode"

    def suspect(self, cohort: Cohort, row: int, prediction: Prediction) -> tuple[str | None, str]:
        return explain_slow_decode(cohort, row, prediction)

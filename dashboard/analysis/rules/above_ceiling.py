"""A run beats physics, so an assumption is wrong."""

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Floats, Mask, Rows
from dashboard.analysis.rules.base import Claim, Rule, typical
from dashboard.analysis.wording import figure, rate
from estimator.memory import memory_needed

TOLERANCE = 1.1  # covers boost clocks, and servers that divide N tokens by the time of N - 1
LARGEST_USUAL_CACHE_GB = 0.27


class AboveCeiling(Rule):
    name = "above-ceiling"
    causes = ("conflicting-identity",)

    def fires(self, cohort: Cohort) -> Mask:
        above: Mask = np.fmax(*_shares_of_ceiling(cohort)) > TOLERANCE
        deployment = cohort.identity.deployment
        if deployment and deployment.model.coarse:
            return cohort.no_runs()  # it may be a mixture, which reads far less
        if deployment and above.any() and memory_needed(deployment, 1).weights_gb <= LARGEST_USUAL_CACHE_GB:
            return cohort.no_runs()
        return above

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        shares = _shares_of_ceiling(cohort)
        row = typical(rows, np.fmax(*shares))
        phase = cohort.phases[int(np.nanargmax([share[row] for share in shares]))]
        prediction = cohort.prediction(phase, row)
        assert prediction is not None
        unseen = (
            ", and that the prompt was not cached"
            if phase.name == "prefill"
            else ", and that it drafted no tokens"
        )
        if not np.isnan(cohort.columns["stddev_tps"][row]):
            unseen = ""  # a benchmark neither caches nor drafts
        return Claim(
            row=row,
            message=(
                f"{phase.name.capitalize()} runs at {rate(phase.tps[row])}, "
                f"{phase.tps[row] / prediction.ceiling_tps:.2f}× its ceiling of "
                f"{figure(prediction.ceiling_tps)}, so an assumption is wrong."
            ),
            evidence=prediction.arithmetic,
            next_step=f"The log does not show which. Check the model, quantisation, device and device count{unseen}. "
            "If all hold, correct the device's figures in the catalog.",
            caveats=cohort.caveats(phase, row),
        )


def _shares_of_ceiling(cohort: Cohort) -> list[Floats]:
    return [np.where(p.judged & cohort.plain, p.tps / p.ceiling_tps, np.nan) for p in cohort.phases]

"""A run beats physics, so an assumption is wrong."""

import numpy as np

from estimator.memory import memory_needed
from estimator.workload import Floats, Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.predictions import CEILING_TOLERANCE
from roofwatch.diagnose.runs.rules.base import RunRule, typical
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import figure, rate

LARGEST_USUAL_CACHE_GB = 0.27


class AboveCeiling(RunRule):
    name = "above-ceiling"
    causes = ("conflicting-identity",)

    def fires(self, run_set: RunSet) -> Mask:
        above: Mask = np.fmax(*_shares_of_ceiling(run_set)) > CEILING_TOLERANCE
        deployment = run_set.identity.deployment
        if deployment and deployment.model.coarse:
            return run_set.no_runs()  # it may be a mixture, which reads far less
        if deployment and above.any() and memory_needed(deployment, 1).weights_gb <= LARGEST_USUAL_CACHE_GB:
            return run_set.no_runs()
        return above

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        shares = _shares_of_ceiling(run_set)
        row = typical(rows, np.fmax(*shares))
        phase = run_set.phases[int(np.nanargmax([share[row] for share in shares]))]
        prediction = run_set.prediction(phase, row)
        assert prediction is not None
        unseen = (
            ", and that the prompt was not cached"
            if phase.name == "prefill"
            else ", and that it drafted no tokens"
        )
        if not np.isnan(run_set.columns["stddev_tps"][row]) or run_set.has_accept_length[row]:
            unseen = ""  # a benchmark neither caches nor drafts, and logged drafts are in the ceiling
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=(
                f"{phase.name.capitalize()} runs at {rate(phase.tps[row])}, "
                f"{phase.tps[row] / prediction.ceiling_tps:.2f}× its ceiling of "
                f"{figure(prediction.ceiling_tps)}, so an assumption is wrong."
            ),
            evidence=prediction.arithmetic,
            next_step=f"The log does not show which. Check the model, quantisation, device and device count{unseen}. "
            "If all hold, correct the device's figures in the catalog.",
            caveats=run_set.caveats(phase, row),
        )


def _shares_of_ceiling(run_set: RunSet) -> list[Floats]:
    prefill, decode = run_set.phases
    bounded = ((prefill, run_set.plain), (decode, run_set.plain | run_set.has_accept_length))
    return [np.where(phase.judged & holds, phase.tps / phase.ceiling_tps, np.nan) for phase, holds in bounded]

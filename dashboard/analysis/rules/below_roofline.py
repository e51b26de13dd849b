"""A phase runs well under what healthy runs reach."""

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseName, PhaseRuns, Rows
from dashboard.analysis.rules.base import Claim, Rule, for_runtime, typical
from dashboard.analysis.wording import figure, percent, rate

CRITICAL_SHARE_OF_EXPECTED = 0.25


class BelowRoofline(Rule):
    is_within_job = True
    phase_name: PhaseName
    causes: tuple[str, ...] = (
        "incomplete-offload",
        "does-not-fit",
        "too-many-threads",
        "slow-cpu-build",
        "depth-slowdown",
        "throttling",
        "cold-start",
    )

    def fires(self, cohort: Cohort) -> Mask:
        phase: PhaseRuns = getattr(cohort, self.phase_name)
        return phase.judged & (phase.tps < phase.alarm_tps)

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        phase: PhaseRuns = getattr(cohort, self.phase_name)
        share = phase.tps / phase.expected_tps
        row = typical(rows, share)
        prediction = cohort.prediction(phase, row)
        assert prediction is not None
        likely_cause, next_step = self.advise(cohort, row)
        return Claim(
            row=row,
            severity="critical" if share[row] < CRITICAL_SHARE_OF_EXPECTED else "warning",
            message=(
                f"{phase.name.capitalize()} runs at {rate(phase.tps[row])}, "
                f"{percent(phase.tps[row] / prediction.ceiling_tps)} of its ceiling of "
                f"{figure(prediction.ceiling_tps)}, where healthy runs reach "
                f"{figure(prediction.expected_low_tps)} to {figure(prediction.expected_high_tps)}."
            ),
            evidence=(*prediction.arithmetic, f"A run is flagged under {rate(phase.alarm_tps[row])}."),
            likely_cause=likely_cause,
            next_step=next_step,
            caveats=cohort.caveats(phase, row),
            lost_s=float(np.sum(phase.seconds_lost(phase.expected_tps)[rows])),
        )

    def advise(self, cohort: Cohort, row: int) -> tuple[str | None, str]:
        """The likely cause, and the next step."""
        raise NotImplementedError


class PrefillBelowRoofline(BelowRoofline):
    name = "prefill-below-roofline"
    phase_name = "prefill"
    causes = ("prefill-not-batched", *BelowRoofline.causes)

    def advise(self, cohort: Cohort, row: int) -> tuple[str | None, str]:
        decode = cohort.decode
        likely_cause = None
        if decode.judged[row] and decode.tps[row] >= decode.alarm_tps[row]:
            likely_cause = (
                f"Decode reads the same weights at {percent(decode.tps[row] / decode.ceiling_tps[row])} of its "
                "ceiling and is not flagged, so suspect the batched matrix kernels, not the weights' format."
            )
        return likely_cause, for_runtime(
            cohort,
            llama_cpp="Run `llama-bench -p 1,4,8,16,32,128,512 -n 0` to find the batch size at which speed "
            "drops, with `-fa 0,1` too, and profile the matrix kernel used there.",
            executorch="Check that the export batches the prompt (dynamic shapes, or hybrid mode on QNN) and "
            "that every linear layer is delegated; an ETDump shows the operators that are not.",
            other="Time several prompt lengths after a warm-up, and profile the matrix kernels of one prefill.",
        )


class DecodeBelowRoofline(BelowRoofline):
    name = "decode-below-roofline"
    phase_name = "decode"

    def advise(self, cohort: Cohort, row: int) -> tuple[str | None, str]:
        likely_cause = "Decode is mostly reading weights, so they may sit in slower memory than assumed."
        return likely_cause if cohort.decode.memory_bound[row] else None, for_runtime(
            cohort,
            llama_cpp="Rerun with `-lv 4` and check that all layers are offloaded (`-ngl 99`) and that `-t` is no "
            "more than the fast cores; then check clocks, power limits and other load.",
            executorch="Check that the model is delegated whole, has a KV cache and runs in a release build; "
            "then check the thread count and whether the phone is hot.",
            ollama="Check that `ollama ps` shows 100% GPU; then check clocks, power limits and other load.",
            other="Check that all weights are on the device; then check clocks, power limits and other load.",
        )

"""Speed falls with context far faster than the extra attention work explains."""

from typing import NamedTuple

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseRuns, Rows
from dashboard.analysis.rules.advice import advise
from dashboard.analysis.rules.base import Claim, Rule, typical
from dashboard.analysis.wording import figure, percent, rate

SHALLOW_SPAN_TOKENS = 256
DEEP_FACTOR = 4
LEAST_DEEP_TOKENS = 1024
KEPT_SHARE = 0.5  # of the speed that the shallow runs and the prediction together promise
LEAST_PROMPT_TOKENS = 128  # shorter prompts are slow at any depth
NEXT_STEP = (
    "Time the deep context with flash attention on and off{flash-attention}, with an f16 cache on the device."
)


class Slide(NamedTuple):
    phase: PhaseRuns
    shallow_row: int
    slow: Mask


class DepthSlowdown(Rule):
    name = "depth-slowdown"
    causes = ("does-not-fit", "incomplete-offload", "kv-cache-on-cpu", "attention-on-cpu", "no-kv-cache")

    def fires(self, cohort: Cohort) -> Mask:
        slow = cohort.no_runs()
        for slide in _slides(cohort):
            slow |= slide.slow
        return slow

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        phase, shallow, slow = max(_slides(cohort), key=lambda slide: int(slide.slow[rows].sum()))
        rows = rows[slow[rows]]
        deep = int(rows[np.argmax(phase.context[rows])])
        promised_tps = phase.expected_tps * phase.tps[shallow] / phase.expected_tps[shallow]
        return Claim(
            row=deep,
            message=(
                f"{phase.name.capitalize()} falls from {rate(phase.tps[shallow])} at a context of "
                f"{phase.context[shallow]:,.0f} to {figure(phase.tps[deep])} at {phase.context[deep]:,.0f}, "
                f"where the added attention work predicts {figure(promised_tps[deep])}."
            ),
            evidence=(
                f"Expected speed falls from {figure(phase.expected_tps[shallow])} to "
                f"{rate(phase.expected_tps[deep])} over that range.",
                f"The deep run keeps {percent(phase.tps[deep] / promised_tps[deep])} of the predicted speed.",
            ),
            likely_cause="A slow attention kernel, or a KV cache that is off the device.",
            next_step=advise(cohort.setup.runtime, self.name, NEXT_STEP),
            caveats=cohort.identity.caveats,
            lost_s=float(np.sum(phase.seconds_lost(promised_tps)[rows])),
        )


def _slides(cohort: Cohort) -> list[Slide]:
    if cohort.identity.deployment is None:
        return []
    is_plain = ~cohort.speculative & (cohort.decode.sequences == 1)
    usable = (is_plain & (cohort.prefill.tokens >= LEAST_PROMPT_TOKENS), is_plain)
    return list(filter(None, map(_slide, cohort.phases, usable)))


def _slide(phase: PhaseRuns, usable: Mask) -> Slide | None:
    usable = usable & phase.judged
    if not usable.any():
        return None
    context, share = phase.context, phase.tps / phase.expected_tps
    least, most = context[usable].min(), context[usable].max()
    deep_from = max(DEEP_FACTOR * least, LEAST_DEEP_TOKENS)
    if most < deep_from:
        return None
    shallow_row = typical(np.flatnonzero(usable & (context <= least + SHALLOW_SPAN_TOKENS)), share)
    slow = usable & (context >= deep_from) & (share < KEPT_SHARE * share[shallow_row])
    # One slow request among many deep ones is not a matter of depth.
    return Slide(phase, shallow_row, slow) if slow[usable & (context >= 0.75 * most)].mean() > 0.5 else None

"""Prefill beside decode. A batch reads the weights once, so it should beat single tokens on any hardware."""

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Floats, Mask, Rows
from dashboard.analysis.rules.advice import advise_for, unexplained
from dashboard.analysis.rules.base import Claim, Rule, typical
from dashboard.analysis.rules.below_roofline import PROFILE_PREFILL
from dashboard.analysis.wording import duration, expected_range, figure, rate
from estimator.runtime import find_runtime

ABOUT_EQUAL = (0.8, 1.2)  # prefill rate over decode rate
SECOND_PROMPT = "Send a second, different prompt. If that is as slow, profile the batched kernels."


class PrefillNotBatched(Rule):
    name = "prefill-not-batched"
    phase_name = "prefill"
    causes = ("static-shapes", "incomplete-offload", "cold-start")

    def fires(self, cohort: Cohort) -> Mask:
        if _single_token_setting(cohort):
            return cohort.prefill.judged
        ratio = cohort.prefill.tps / _comparable_decode_tps(cohort)
        return (ratio >= ABOUT_EQUAL[0]) & (ratio <= ABOUT_EQUAL[1])

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        prefill, decode_tps = cohort.prefill, _comparable_decode_tps(cohort)
        row = typical(rows, prefill.tps)
        speeds = f"{figure(prefill.tps[row])} tokens/s for {prefill.tokens[row]:,.0f} prompt tokens"
        if not np.isnan(decode_tps[row]):
            speeds += f" against {figure(decode_tps[row])} in decode"
        likely_cause, next_step = None, self._how_to_batch(cohort)
        message = f"Prefill is about as slow as decode: {speeds}."
        if setting := _single_token_setting(cohort):
            message = f"Prefill runs token by token ({setting}): {speeds}."
        elif _may_be_unbatched(cohort):
            likely_cause = "The prompt is fed token by token, so every token reads all the weights again."
        else:
            next_step = unexplained(PROFILE_PREFILL)
        batched_tps, gain = _with_batching(cohort, row)
        return Claim(
            row=row,
            message=message,
            likely_cause=likely_cause,
            next_step=f"{next_step} {gain}",
            caveats=cohort.identity.caveats if batched_tps else (),
            lost_s=batched_tps and float(np.sum(prefill.seconds_lost(batched_tps)[rows])),
        )

    def _how_to_batch(self, cohort: Cohort) -> str:
        return advise_for(cohort, self.name, "Feed the prompt in larger batches{batch}.")


class PrefillSlowerThanDecode(Rule):
    name = "prefill-slower-than-decode"
    phase_name = "prefill"
    causes = (
        "prefill-not-batched",
        "incomplete-offload",
        "does-not-fit",
        "cold-start",
        "prefill-below-roofline",
    )

    def fires(self, cohort: Cohort) -> Mask:
        return cohort.prefill.tps / _comparable_decode_tps(cohort) < ABOUT_EQUAL[0]

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        prefill, decode_tps = cohort.prefill, _comparable_decode_tps(cohort)
        row = typical(rows, prefill.tps / decode_tps)
        tokens = prefill.tokens[row]
        return Claim(
            row=row,
            message=(
                f"Prefill, at {rate(prefill.tps[row])} for {tokens:,.0f} tokens, is slower than processing "
                f"them one at a time: decode reaches {figure(decode_tps[row])}."
            ),
            evidence=(
                f"{tokens:,.0f} tokens took {duration(tokens / prefill.tps[row])} as a prompt, and "
                f"would take {duration(tokens / decode_tps[row])} at the decode rate.",
            ),
            next_step=unexplained(advise_for(cohort, self.name, SECOND_PROMPT)),
            lost_s=float(np.sum(prefill.seconds_lost(decode_tps)[rows])),
        )


def _single_token_setting(cohort: Cohort) -> str | None:
    settings = cohort.setup.settings
    if settings.graph_tokens == 1:
        return "AR-1"
    if settings.micro_batch == 1:
        return "n_ubatch = 1"
    return "n_batch = 1" if settings.batch == 1 else None


def _may_be_unbatched(cohort: Cohort) -> bool:
    """Other runtimes batch a prompt unless they are told not to."""
    return find_runtime(cohort.setup.runtime).runs_exports and not cohort.setup.settings.graph_tokens


def _comparable_decode_tps(cohort: Cohort) -> Floats:
    """For each judged prefill, the plain decode rate of its run, or of a benchmark's next decode row."""
    prefill, decode = cohort.prefill, cohort.decode
    is_plain = decode.judged & cohort.plain & ~np.isnan(cohort.columns["generated_tokens"])
    partner = np.arange(cohort.size)
    decode_rows = np.flatnonzero(is_plain & np.isnan(cohort.columns["prompt_tokens"]))
    if decode_rows.size:
        following = decode_rows[np.minimum(np.searchsorted(decode_rows, partner), decode_rows.size - 1)]
        is_alike = (cohort.job[following] == cohort.job) & (decode.depth[following] == prefill.depth)
        partner = np.where(np.isnan(cohort.columns["generated_tokens"]) & is_alike, following, partner)
    # A fixed graph pads a short prompt, and its rate counts only the real tokens.
    fills_graph = prefill.tokens >= (cohort.setup.settings.graph_tokens or 1)
    return np.where(prefill.judged & fills_graph & is_plain[partner], decode.tps[partner], np.nan)


def _with_batching(cohort: Cohort, row: int) -> tuple[float | None, str]:
    deployment, prefill = cohort.identity.deployment, cohort.prefill
    if deployment is None:
        return None, "Name the model, quantisation and device to see what batching would give."
    batched = deployment.model_copy(update={"micro_batch": None, "graph_tokens": None})
    tokens = round(prefill.tokens[row])
    prediction = cohort.prediction(prefill, row, batched)
    assert prediction is not None
    return prediction.expected_tps, (
        f"Batched, these {tokens:,} tokens are expected at {rate(prediction.expected_tps)} "
        f"({expected_range(prediction)}): "
        f"{duration(tokens / prediction.expected_tps)}, not {duration(tokens / prefill.tps[row])}."
    )

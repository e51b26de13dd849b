"""Prefill beside decode. A batch reads the weights once, so it should beat single tokens on any hardware."""

import numpy as np

from estimator.runtime import find_runtime
from estimator.workload import Floats, Mask
from ingest.records.arrays import RowIndexes
from ingest.records.kinds import TYPED
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for, unexplained
from roofwatch.diagnose.runs.rules.base import RunRule, typical
from roofwatch.diagnose.runs.rules.below_roofline import PROFILE_PREFILL
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import duration, expected_range, figure, rate

ABOUT_EQUAL = (0.8, 1.2)  # prefill rate over decode rate
LARGER_BATCHES = "Feed the prompt in larger batches{batch}."
SECOND_PROMPT = "Send a second, different prompt. If that is as slow, profile the batched kernels."


class PrefillNotBatched(RunRule):
    name = "prefill-not-batched"
    phase_name = "prefill"
    causes = ("static-shapes", "incomplete-offload", "cold-start")

    def fires(self, run_set: RunSet) -> Mask:
        if _single_token_setting(run_set):
            return run_set.prefill.judged
        ratio = run_set.prefill.tps / _comparable_decode_tps(run_set)
        return (ratio >= ABOUT_EQUAL[0]) & (ratio <= ABOUT_EQUAL[1])

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        prefill, decode_tps = run_set.prefill, _comparable_decode_tps(run_set)
        row = typical(rows, prefill.tps)
        speeds = f"{figure(prefill.tps[row])} tokens/s for {prefill.tokens[row]:,.0f} prompt tokens"
        if not np.isnan(decode_tps[row]):
            speeds += f" against {figure(decode_tps[row])} in decode"
        likely_cause, next_step = None, advise_for(run_set, self.name, LARGER_BATCHES)
        message = f"Prefill is about as slow as decode: {speeds}."
        if setting := _single_token_setting(run_set):
            message = f"Prefill runs token by token ({setting}): {speeds}."
        elif _may_be_unbatched(run_set):
            likely_cause = "The prompt is fed token by token, so every token reads all the weights again."
        else:
            next_step = unexplained(PROFILE_PREFILL)
        batched_tps, gain = _with_batching(run_set, row)
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=message,
            likely_cause=likely_cause,
            next_step=f"{next_step} {gain}",
            caveats=run_set.identity.caveats if batched_tps else (),
            lost_s=batched_tps and float(np.sum(prefill.seconds_lost(batched_tps)[rows])),
        )


class PrefillSlowerThanDecode(RunRule):
    name = "prefill-slower-than-decode"
    phase_name = "prefill"
    causes = (
        "experts-over-pcie",
        "prefill-not-batched",
        "incomplete-offload",
        "does-not-fit",
        "cold-start",
        "prefill-below-roofline",
    )

    def fires(self, run_set: RunSet) -> Mask:
        return run_set.prefill.tps / _comparable_decode_tps(run_set) < ABOUT_EQUAL[0]

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        prefill, decode_tps = run_set.prefill, _comparable_decode_tps(run_set)
        row = typical(rows, prefill.tps / decode_tps)
        tokens = prefill.tokens[row]
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=(
                f"Prefill, at {rate(prefill.tps[row])} for {tokens:,.0f} tokens, is slower than processing "
                f"them one at a time: decode reaches {figure(decode_tps[row])}."
            ),
            evidence=(
                f"{tokens:,.0f} tokens took {duration(tokens / prefill.tps[row])} as a prompt, and "
                f"would take {duration(tokens / decode_tps[row])} at the decode rate.",
            ),
            next_step=unexplained(advise_for(run_set, self.name, SECOND_PROMPT)),
            lost_s=float(np.sum(prefill.seconds_lost(decode_tps)[rows])),
        )


def _single_token_setting(run_set: RunSet) -> str | None:
    settings = run_set.setup.settings
    if settings.graph_tokens == 1:
        return "AR-1"
    if settings.micro_batch == 1:
        return "n_ubatch = 1"
    return "n_batch = 1" if settings.batch == 1 else None


def _may_be_unbatched(run_set: RunSet) -> bool:
    """Other runtimes batch a prompt unless they are told not to."""
    return find_runtime(run_set.setup.runtime).runs_exports and not run_set.setup.settings.graph_tokens


def _comparable_decode_tps(run_set: RunSet) -> Floats:
    """Gives, for each judged prefill, the plain decode rate of its run, or of a benchmark's next decode row."""
    prefill, decode = run_set.prefill, run_set.decode
    is_counted = ~np.isnan(run_set.columns["generated_tokens"]) | (run_set.columns["format"] == TYPED)
    is_plain = decode.judged & run_set.plain & is_counted
    partner = np.arange(run_set.size)
    decode_rows = np.flatnonzero(is_plain & np.isnan(run_set.columns["prompt_tokens"]))
    if decode_rows.size:
        following = decode_rows[np.minimum(np.searchsorted(decode_rows, partner), decode_rows.size - 1)]
        is_alike = (run_set.job[following] == run_set.job) & (decode.depth[following] == prefill.depth)
        partner = np.where(
            np.isnan(decode.tps) & np.isnan(run_set.columns["generated_tokens"]) & is_alike,
            following,
            partner,
        )
    # A fixed graph pads a short prompt, and its rate counts only the real tokens.
    fills_graph = (prefill.tokens >= (run_set.setup.settings.graph_tokens or 1)) & ~np.isnan(
        run_set.columns["prompt_tokens"]
    )
    return np.where(prefill.judged & fills_graph & is_plain[partner], decode.tps[partner], np.nan)


def _with_batching(run_set: RunSet, row: int) -> tuple[float | None, str]:
    deployment, prefill = run_set.identity.deployment, run_set.prefill
    if deployment is None:
        return None, "With all its names, the answer also says what batching would give."
    batched = deployment.model_copy(update={"micro_batch": None, "graph_tokens": None})
    tokens = round(prefill.tokens[row])
    prediction = run_set.prediction(prefill, row, batched)
    assert prediction is not None
    return prediction.expected_tps, (
        f"Batched, these {tokens:,} tokens are expected at {rate(prediction.expected_tps)} "
        f"({expected_range(prediction)}): "
        f"{duration(tokens / prediction.expected_tps)}, not {duration(tokens / prefill.tps[row])}."
    )

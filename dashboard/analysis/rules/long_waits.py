"""The model runs at its normal speed and the wait is long: the time goes to work that could be spared."""

from dataclasses import replace

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseName, Rows
from dashboard.analysis.rules.advice import advise_for, unexplained
from dashboard.analysis.rules.base import Claim
from dashboard.analysis.rules.conditions import time_sampling_s
from dashboard.analysis.rules.known_cause import KnownCause
from dashboard.analysis.wording import counted, duration
from estimator.runtime import find_runtime

LEAST_CHAT_TOKENS = 512
MOST_GROWTH = 1.4  # of a chat from turn to turn; a sweep of prompt lengths doubles
MOST_CACHED_SHARE = 0.1
LEAST_TURNS = 3
LEAST_LOAD_MS = 1500  # a model that is loaded reports up to some hundreds
LEAST_RELOADS = 2
COMPARE_PROMPTS = (
    "Compare the prompts of two turns as the server gets them. If they start alike, let the cache keep "
    "more{prompt-cache}."
)


class PromptReprocessing(KnownCause):
    def __init__(self) -> None:
        super().__init__("prompt-reprocessing")

    def fires(self, cohort: Cohort) -> Mask:
        return super().fires(cohort) | _uncached_turns(cohort)

    def alarms(self, cohort: Cohort, fired: Mask) -> Mask:
        return fired

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        if super().fires(cohort)[rows].any():
            return super().explain(cohort, rows)
        prefill = cohort.prefill
        return Claim(
            row=int(rows[-1]),
            message=(
                f"In {counted(len(rows), 'turn')} of what looks like one chat, the whole prompt was evaluated again: "
                f"{prefill.tokens[rows[-1]]:,.0f} tokens in the last, with next to none from the cache."
            ),
            next_step=unexplained(advise_for(cohort, self.name, COMPARE_PROMPTS)),
            lost_s=float(np.sum(prefill.tokens[rows - (rows > 0)] / prefill.tps[rows])),
        )


def _uncached_turns(cohort: Cohort) -> Mask:
    """Each prompt is a little longer than the prompt and reply before it, yet starts from an empty cache."""
    prefill, turns = cohort.prefill, cohort.no_runs()
    is_uncached = (
        prefill.judged & cohort.depth_is_known & (prefill.depth <= MOST_CACHED_SHARE * prefill.tokens)
    )
    is_uncached &= (prefill.tokens >= LEAST_CHAT_TOKENS) & cohort.decode.judged
    if is_uncached.sum() < LEAST_TURNS:
        return turns
    prompt = prefill.depth + prefill.tokens
    is_next = (prompt[1:] >= prompt[:-1] + cohort.decode.tokens[:-1]) & (
        prompt[1:] <= MOST_GROWTH * prompt[:-1]
    )
    turns[1:] = is_next & is_uncached[1:] & ~cohort.opens_job[1:]
    # Unrelated requests line up so by chance, but not for most of a job.
    counts, sizes = np.bincount(cohort.job, turns), np.bincount(cohort.job)
    is_chat: Mask = (counts >= LEAST_TURNS) & (counts >= 0.75 * (sizes - 1))
    return turns & is_chat[cohort.job]


class ModelReloaded(KnownCause):
    def __init__(self) -> None:
        super().__init__("model-reloaded")

    def fires(self, cohort: Cohort) -> Mask:
        return super().fires(cohort) | _reloads(cohort)

    def alarms(self, cohort: Cohort, fired: Mask) -> Mask:
        return _reloads(cohort)

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        reloads = rows[_reloads(cohort)[rows]]
        if not reloads.size:
            return super().explain(cohort, rows)
        load_s = cohort.columns["load_ms"][reloads] / 1000
        return Claim(
            row=int(reloads[0]),
            message=(
                f"{counted(len(reloads), 'request')} after the first waited for the model to load again, about "
                f"{duration(float(np.median(load_s)))} each."
            ),
            evidence=self.quoted_lines(cohort, rows),
            next_step=advise_for(cohort, self.name, "Keep the model loaded{keep-loaded}."),
            lost_s=float(load_s.sum()),
        )


def _reloads(cohort: Cohort) -> Mask:
    if not find_runtime(cohort.setup.runtime).times_each_load:
        return cohort.no_runs()
    reloads: Mask = (cohort.columns["load_ms"] >= LEAST_LOAD_MS) & ~cohort.opens_job
    repeated: Mask = np.bincount(cohort.job, reloads)[cohort.job] >= LEAST_RELOADS
    return reloads & repeated


class SamplingCost(KnownCause):
    def __init__(self) -> None:
        super().__init__("sampling-cost")

    def accounts_for(self, cohort: Cohort, fired: Mask, phase_name: PhaseName | None) -> Mask:
        """Only where decode would not be slow without it."""
        decode = cohort.decode
        model_s = decode.tokens / decode.tps - time_sampling_s(cohort)
        return super().accounts_for(cohort, fired, phase_name) & (model_s <= decode.tokens / decode.alarm_tps)

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        return replace(super().explain(cohort, rows), lost_s=float(time_sampling_s(cohort)[rows].sum()))

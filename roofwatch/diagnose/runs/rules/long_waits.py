"""The model runs at its normal speed and the wait is long: the time goes to work that could be spared."""

from dataclasses import replace

import numpy as np

from estimator.runtime import find_runtime
from estimator.workload import Mask, Phase
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for, unexplained
from roofwatch.diagnose.runs.rules.conditions import time_sampling_s
from roofwatch.diagnose.runs.rules.known_cause import KnownCause
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import counted, duration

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

    def fires(self, run_set: RunSet) -> Mask:
        return super().fires(run_set) | _uncached_turns(run_set)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return fired

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        if super().fires(run_set)[rows].any():
            return super().explain(run_set, rows)
        prefill = run_set.prefill
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(int(rows[-1])),
            message=(
                f"In {counted(len(rows), 'turn')} of what looks like one chat, the whole prompt was evaluated again: "
                f"{prefill.tokens[rows[-1]]:,.0f} tokens in the last, with next to none from the cache."
            ),
            next_step=unexplained(advise_for(run_set, self.name, COMPARE_PROMPTS)),
            lost_s=float(np.sum(prefill.tokens[rows - (rows > 0)] / prefill.tps[rows])),
        )


def _uncached_turns(run_set: RunSet) -> Mask:
    """Each prompt is a little longer than the prompt and reply before it, yet starts from an empty cache."""
    prefill, turns = run_set.prefill, run_set.no_runs()
    is_uncached = (
        prefill.judged & run_set.depth_is_known & (prefill.depth <= MOST_CACHED_SHARE * prefill.tokens)
    )
    is_uncached &= (prefill.tokens >= LEAST_CHAT_TOKENS) & run_set.decode.judged
    if is_uncached.sum() < LEAST_TURNS:
        return turns
    prompt = prefill.depth + prefill.tokens
    is_next = (prompt[1:] >= prompt[:-1] + run_set.decode.tokens[:-1]) & (
        prompt[1:] <= MOST_GROWTH * prompt[:-1]
    )
    turns[1:] = is_next & is_uncached[1:] & ~run_set.opens_job[1:]
    # Unrelated requests line up so by chance, but not for most of a job.
    counts, sizes = np.bincount(run_set.job, turns), np.bincount(run_set.job)
    is_chat: Mask = (counts >= LEAST_TURNS) & (counts >= 0.75 * (sizes - 1))
    return turns & is_chat[run_set.job]


class ModelReloaded(KnownCause):
    def __init__(self) -> None:
        super().__init__("model-reloaded")

    def fires(self, run_set: RunSet) -> Mask:
        return super().fires(run_set) | _reloads(run_set)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return _reloads(run_set)

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        reloads = rows[_reloads(run_set)[rows]]
        if not reloads.size:
            return super().explain(run_set, rows)
        load_s = run_set.columns["load_ms"][reloads] / 1000
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(int(reloads[0])),
            message=(
                f"{counted(len(reloads), 'request')} after the first waited for the model to load again, about "
                f"{duration(float(np.median(load_s)))} each."
            ),
            evidence=self.quoted_lines(run_set, rows),
            next_step=advise_for(run_set, self.name, "Keep the model loaded{keep-loaded}."),
            lost_s=float(load_s.sum()),
        )


def _reloads(run_set: RunSet) -> Mask:
    if not find_runtime(run_set.setup.runtime).times_each_load:
        return run_set.no_runs()
    reloads: Mask = (run_set.columns["load_ms"] >= LEAST_LOAD_MS) & ~run_set.opens_job
    repeated: Mask = np.bincount(run_set.job, reloads)[run_set.job] >= LEAST_RELOADS
    return reloads & repeated


class SamplingCost(KnownCause):
    def __init__(self) -> None:
        super().__init__("sampling-cost")

    def accounts_for(self, run_set: RunSet, fired: Mask, phase_name: Phase | None) -> Mask:
        """It does so only where decode would not be slow without it."""
        decode = run_set.decode
        model_s = decode.tokens / decode.tps - time_sampling_s(run_set)
        return super().accounts_for(run_set, fired, phase_name) & (
            model_s <= decode.tokens / decode.alarm_tps
        )

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        return replace(super().explain(run_set, rows), lost_s=float(time_sampling_s(run_set)[rows].sum()))

"""Speed falls with context far faster than the extra attention work explains."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimator.runtime import find_runtime
from estimator.workload import Floats, Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for, unexplained
from roofwatch.diagnose.runs.rules.base import RunRule, typical
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.wording import figure, percent, rate

SHALLOW_SPAN_TOKENS = 256
DEEP_FACTOR = 4
LEAST_DEEP_TOKENS = 1024
KEPT_SHARE = 0.5  # of the speed that the shallow runs and the prediction together promise
KEPT_SHARE_ON_A_CPU = (
    0.25  # its attention varies several-fold with the build, and few runs at depth are published
)
LEAST_PROMPT_TOKENS = 128  # shorter prompts are slow at any depth


class Slowdown(NamedTuple):
    phase: PhaseRuns
    shallow_row: int
    slow_rows: RowIndexes


class DepthSlowdown(RunRule):
    name = "depth-slowdown"
    causes = (
        "does-not-fit",
        "incomplete-offload",
        "kv-cache-on-cpu",
        "attention-on-cpu",
        "cache-converted",
        "no-kv-cache",
    )

    def fires(self, run_set: RunSet) -> Mask:
        slow = run_set.no_runs()
        for slowdown in _slowdowns(run_set):
            slow[slowdown.slow_rows] = True
        return slow

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        phase, shallow, slow = max(
            _slowdowns(run_set), key=lambda slowdown: np.isin(slowdown.slow_rows, rows).sum()
        )
        rows = np.intersect1d(rows, slow)
        deep = int(rows[np.argmax(phase.context[rows])])
        promised_tps = phase.expected_tps * phase.tps[shallow] / phase.expected_tps[shallow]
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(deep),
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
            next_step=unexplained(advise_for(run_set, self.name, _measurement(run_set))),
            caveats=run_set.identity.caveats,
            lost_s=float(np.sum(phase.seconds_lost(promised_tps)[rows])),
        )


def _measurement(run_set: RunSet) -> str:
    if find_runtime(run_set.setup.runtime).runs_ggml:
        return "Time the deep context with an f16 cache, and flash attention on and off{flash-attention}."
    return "Profile one step at the deep context, to see whether attention takes the time."


def _slowdowns(run_set: RunSet) -> Iterator[Slowdown]:
    if run_set.identity.deployment is None:
        return
    edges = run_set.log_edges
    kept_share = KEPT_SHARE_ON_A_CPU if run_set.identity.deployment.device.kind == "cpu" else KEPT_SHARE
    long_enough = (run_set.prefill.tokens >= LEAST_PROMPT_TOKENS, ~run_set.no_runs())
    for phase, fits in zip(run_set.phases, long_enough, strict=True):
        context = np.where(run_set.plain & fits & phase.judged, phase.context, np.nan)
        least, most = (extreme.reduceat(context, edges[:-1]) for extreme in (np.fmin, np.fmax))
        for log in np.flatnonzero(most >= _deep_from(least)):
            rows = edges[log] + np.flatnonzero(~np.isnan(context[edges[log] : edges[log + 1]]))
            if slowdown := _slowdown(phase, rows, context[rows], kept_share):
                yield slowdown


def _deep_from(shallowest: Floats) -> Floats:
    deep_from: Floats = np.maximum(DEEP_FACTOR * shallowest, LEAST_DEEP_TOKENS)
    return deep_from


def _slowdown(phase: PhaseRuns, rows: RowIndexes, context: Floats, kept_share: float) -> Slowdown | None:
    share = phase.tps[rows] / phase.expected_tps[rows]
    shallow = typical(np.flatnonzero(context <= context.min() + SHALLOW_SPAN_TOKENS), share)
    slow = (context >= _deep_from(context.min())) & (share < kept_share * share[shallow])
    # One slow request among many deep ones is not a matter of depth.
    is_common = slow[context >= 0.75 * context.max()].mean() > 0.5
    return Slowdown(phase, int(rows[shallow]), rows[slow]) if is_common else None

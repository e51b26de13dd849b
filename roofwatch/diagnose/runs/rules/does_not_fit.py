"""Weights and KV cache exceed the device's memory."""

from bisect import bisect_left

import numpy as np

from estimator.device import is_card
from estimator.memory import Memory, memory_needed
from estimator.workload import Floats, Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise_for
from roofwatch.diagnose.runs.rules.base import RunRule, typical
from roofwatch.diagnose.runs.rules.placement import overflows
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import figure

SPILLED = "Part of the model was in system memory, or there were more devices."
PAGED = "Weights were paged from storage, or the device has more memory than the catalog says."
NEXT_STEP = (
    "If the device and count are right, use a smaller model or quantisation, or a shorter context{context}."
)


class DoesNotFit(RunRule):
    name = "does-not-fit"
    causes = ("conflicting-identity", "incomplete-offload")

    def fires(self, run_set: RunSet) -> Mask:
        identity, cached = run_set.identity, _cached_tokens(run_set)
        if not overflows(identity, int(cached.max())):
            return run_set.no_runs()
        sizes = np.unique(cached)
        first = bisect_left(sizes, True, key=lambda tokens: overflows(identity, int(tokens)))
        too_large: Mask = cached >= sizes[first]
        return too_large

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        """A decode at the speed of a model that fits shows that a guessed name is wrong, and nothing else."""
        is_guessed = run_set.identity.guesses.keys() & {"model", "quant"} and not run_set.setup.weight_bytes
        return fired & ~(run_set.decode.tps >= run_set.decode.expected_low_tps) if is_guessed else fired

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        deployment, cached = run_set.identity.deployment, _cached_tokens(run_set)
        assert deployment is not None
        row = typical(rows, cached)
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=_what_overflows(memory_needed(deployment, int(cached[row])), cached[row]),
            likely_cause=SPILLED if is_card(deployment.device) else PAGED,
            next_step=advise_for(run_set, self.name, NEXT_STEP),
            caveats=run_set.identity.caveats,
        )


def _what_overflows(memory: Memory, tokens: float) -> str:
    if memory.capacity_gb is None or memory.total_gb <= memory.capacity_gb:
        return memory.note.removeprefix("No: ")  # the host's part
    needed = f"The weights ({figure(memory.weights_gb)} GB)"
    cache = f"the KV cache of {tokens:,.0f} tokens ({figure(memory.kv_cache_gb)} GB)"
    if memory.weights_gb + memory.kv_cache_gb <= memory.capacity_gb:
        needed += f", {cache} and the work buffers ({figure(memory.buffers_gb)} GB)"
    elif memory.weights_gb <= memory.capacity_gb:
        needed += f" and {cache}"
    return f"{needed} exceed the {figure(memory.capacity_gb)} GB of memory."


def _cached_tokens(run_set: RunSet) -> Floats:
    decode = run_set.decode
    prompts = np.where(run_set.columns["shared_prompt"], 1, decode.sequences)
    cached: Floats = np.fmax(decode.depth * prompts + np.fmax(run_set.columns["generated_tokens"], 0), 1)
    return cached

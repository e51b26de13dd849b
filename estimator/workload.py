"""A workload as the few counts that every operator's FLOPs and bytes are proportional to."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.errors import EstimateError
from estimator.model import Model

Phase = Literal["prefill", "decode"]
PHASES: tuple[Phase, ...] = ("prefill", "decode")
Floats = NDArray[np.float64]

MOST_TOKENS = 1e12
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Workload:
    """Arrays of one length. `tokens` and `depth` are per sequence."""

    phase: Phase
    tokens: Floats
    depth: Floats
    sequences: Floats
    year: Floats
    kv_cache: bool = True  # without one, a pass gives logits for every token, and decode repeats the pass
    drafted: Floats | float = 0  # tokens of a draft that each decode pass verifies beside its own

    @classmethod
    def of(
        cls, phase: Phase, tokens: ArrayLike, depth: ArrayLike, sequences: ArrayLike, year: ArrayLike
    ) -> "Workload":
        if phase not in ("prefill", "decode"):
            raise EstimateError(f"phase is {phase!r}: it must be 'prefill' or 'decode'.")
        arrays = (np.asarray(values, dtype=float) for values in (tokens, depth, sequences, year))
        tokens, depth, sequences, year = np.broadcast_arrays(*(array.reshape(-1) for array in arrays))
        workload = cls(phase, tokens, depth, sequences, year)
        for field, least in (("tokens", 1), ("depth", 0), ("sequences", 1)):
            values = getattr(workload, field)
            valid = (values >= least) & (values <= MOST_TOKENS)
            if not valid.all():
                raise EstimateError(
                    f"{field} is {values[~valid][0]:g}: it must be {least} to {MOST_TOKENS:g}."
                )
        return workload

    @property
    def total_tokens(self) -> Floats:
        return self.tokens * self.sequences


class Counts(NamedTuple):
    """Totals over a whole phase: the whole prompt, or all decode steps."""

    passes: Floats  # times that the layers' weights are read
    rows: Floats  # tokens that go through the layers
    expert_passes: Floats  # passes × the share of the experts that one pass touches
    head_passes: Floats
    head_rows: Floats  # tokens that get logits
    # Summed over layers, each weighed by its width against the most common kind of attention:
    pairs: Floats  # query-key pairs
    keys: Floats  # cached tokens read
    states: Floats  # times that a sequence's recurrent state is read and written


def count(
    model: Model, workload: Workload, micro_batch: float, padded: bool = False, routing_exponent: float = 1
) -> Counts:
    """`padded` is a static graph, which computes a full micro-batch whatever the prompt.

    The n tokens of a pass touch as many experts as n ** `routing_exponent` independent ones would. At 0 they
    all pick the same, as they do when a benchmark feeds each sequence the same tokens.
    """
    tokens, sequences = workload.tokens, workload.sequences
    rows = workload.total_tokens
    if workload.phase == "decode" and not workload.kv_cache:
        mean_pass = replace(
            workload, phase="prefill", tokens=workload.depth + (tokens + 1) / 2, depth=0 * tokens
        )
        return Counts(
            *(tokens * one for one in count(model, mean_pass, micro_batch, padded, routing_exponent))
        )
    if not workload.kv_cache:
        passes = sweeps = head_passes = np.ones_like(rows)
        head_rows = rows
    elif workload.phase == "decode":
        passes = sweeps = head_passes = tokens
        rows = head_rows = rows * (1 + workload.drafted)
    else:
        passes = np.maximum(np.ceil(rows / micro_batch), 1)
        sweeps = np.maximum(np.ceil(tokens / micro_batch), 1)
        head_passes, head_rows = np.ones_like(rows), sequences
        if padded:
            rows = passes * micro_batch

    expert_passes = passes
    if model.experts:
        routed_rows = (rows / passes) ** routing_exponent
        expert_passes = passes * (1 - (1 - model.active_experts / model.experts) ** routed_rows)
    pairs, keys = (sequences * each for each in _attended(model, tokens, workload.depth, sweeps))
    pairs = pairs * (1 + workload.drafted)  # a draft's tokens share one reading of the cache
    return Counts(passes, rows, expert_passes, head_passes, head_rows, pairs, keys, sweeps * sequences)


def _attended(model: Model, tokens: Floats, depth: Floats, sweeps: Floats) -> tuple[Floats, Floats]:
    """Pairs and keys of one sequence. Attention is causal: token i sees i keys, itself included."""
    full_pairs = tokens * (depth + (tokens + 1) / 2)
    full_keys = sweeps * depth + tokens * (sweeps + 1) / 2
    flops, values = np.zeros((2, len(tokens)))
    for kind in model.attention:
        pairs, keys = full_pairs, full_keys
        if reach := kind.window or kind.top_k:
            pairs = _windowed_pairs(depth + tokens, reach) - _windowed_pairs(depth, reach)
            keys = np.minimum(np.minimum(keys, pairs), sweeps * (reach - 1) + tokens)
        flops += kind.count * (pairs * kind.pair_flops + full_pairs * 2 * kind.index_heads * kind.index_dim)
        values += kind.count * (keys * sum(kind.cached_values) + full_keys * kind.index_dim)
    usual = model.attention[0]
    return flops / usual.pair_flops, values / sum(usual.cached_values)


def _windowed_pairs(context: Floats, window: int) -> Floats:
    """The sum of min(i, window) for i from 1 to context."""
    inside = np.minimum(context, window)
    pairs: Floats = inside * (inside + 1) / 2 + (context - inside) * window
    return pairs

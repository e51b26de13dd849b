"""A workload as the few counts that every operator's FLOPs and bytes are proportional to."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.errors import EstimateError
from estimator.model import Model

Phase = Literal["prefill", "decode"]
Floats = NDArray[np.float64]

MOST_TOKENS = 1e12


@dataclass(frozen=True)
class Workload:
    """Arrays of one length. `tokens` and `depth` are per sequence."""

    phase: Phase
    tokens: Floats
    depth: Floats
    sequences: Floats
    year: Floats

    @classmethod
    def of(
        cls, phase: Phase, tokens: ArrayLike, depth: ArrayLike, sequences: ArrayLike, year: ArrayLike
    ) -> "Workload":
        if phase not in ("prefill", "decode"):
            raise EstimateError(f"phase is {phase!r}: it must be 'prefill' or 'decode'.")
        arrays = (np.asarray(values, dtype=float) for values in (tokens, depth, sequences, year))
        workload = cls(phase, *np.broadcast_arrays(*(array.reshape(-1) for array in arrays)))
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
    pairs: Floats  # query-key pairs, summed over layers
    keys: Floats  # cached tokens read, summed over layers


def count(model: Model, workload: Workload, micro_batch: float, padded: bool = False) -> Counts:
    """`padded` is a static graph, which computes a full micro-batch whatever the prompt."""
    tokens, depth, sequences = workload.tokens, workload.depth, workload.sequences
    rows = workload.total_tokens
    if workload.phase == "decode":
        passes = sweeps = head_passes = tokens
        head_rows = rows
    else:
        passes = np.maximum(np.ceil(rows / micro_batch), 1)
        sweeps = np.maximum(np.ceil(tokens / micro_batch), 1)
        head_passes, head_rows = np.ones_like(rows), sequences
        if padded:
            rows = passes * micro_batch

    # Attention is causal: token i of a sequence sees i keys, itself included.
    pairs = tokens * (depth + (tokens + 1) / 2)
    keys = sweeps * depth + tokens * (sweeps + 1) / 2
    full_layers = model.layers - model.sliding_layers
    all_pairs, all_keys = full_layers * pairs, full_layers * keys
    if model.sliding_layers:
        window = model.sliding_window
        window_pairs = _windowed_pairs(depth + tokens, window) - _windowed_pairs(depth, window)
        window_keys = np.minimum(np.minimum(keys, window_pairs), sweeps * (window - 1) + tokens)
        all_pairs += model.sliding_layers * window_pairs
        all_keys += model.sliding_layers * window_keys

    expert_passes = passes
    if model.experts:
        skipped_by_one_token = 1 - model.active_experts / model.experts
        expert_passes = passes * (1 - skipped_by_one_token ** (rows / passes))
    return Counts(
        passes, rows, expert_passes, head_passes, head_rows, all_pairs * sequences, all_keys * sequences
    )


def _windowed_pairs(context: Floats, window: int) -> Floats:
    """The sum of min(i, window) for i from 1 to context."""
    inside = np.minimum(context, window)
    pairs: Floats = inside * (inside + 1) / 2 + (context - inside) * window
    return pairs

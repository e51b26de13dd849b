"""What counts as like work. `workload_keys` groups runs, and `allowance` bounds what is left between two of them."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.workload import Floats
from ingest.records.arrays import Columns
from ingest.records.kinds import BENCHMARK_FORMATS
from roofwatch.stats.steps import LEAST_STEP

Timed = Literal["prefill", "decode", "blended"]

LEAST_TOKENS = 16  # in fewer, timer resolution and one-off costs decide the rate
LONGEST_PAUSE_S = 3600  # between the runs of one job
# Attention is taken to cost as much as the weights at this context, as it does for a 135M model on a CPU.
COSTLY_CONTEXT = 1024


class TypicalCounts(NamedTuple):
    tokens: float  # NaN where the log gives none
    depth: float


def is_benchmark(formats: NDArray[np.object_]) -> NDArray[np.bool_]:
    return np.fromiter(map(BENCHMARK_FORMATS.__contains__, formats.tolist()), bool, len(formats))


def token_counts(runs: Columns, timed: Timed) -> tuple[Floats, Floats]:
    """Gives the tokens that were timed, over all sequences, and the context that one sequence had before them."""
    depth, prompt = np.fmax(runs["depth"], 0), runs["prompt_tokens"]
    if timed == "prefill":
        return prompt, depth
    prompts = 1 if timed == "blended" else np.where(runs["shared_prompt"], 1, np.fmax(runs["sequences"], 1))
    return runs["generated_tokens"], depth + np.fmax(prompt, 0) // prompts


def workload_keys(runs: Columns, timed: Timed) -> NDArray[np.int64]:
    """Runs of as many sequences do like work if their keys are equal.

    A benchmark chose its counts, so they must be the same. A server's or a chat's are put in bands that double.
    The length of a reply hardly changes its rate.
    """
    tokens, depth = token_counts(runs, timed)
    token_band = np.ceil(np.log2(np.fmax(tokens, 1))) * (timed != "decode")
    banded = -1 - _paired(token_band, np.floor(np.log2(1 + depth / COSTLY_CONTEXT)))
    return np.where(is_benchmark(runs["format"]), _paired(np.fmax(tokens, 0), depth), banded)


def allowance(timed: Timed, one: TypicalCounts, other: TypicalCounts) -> float:
    """Bounds the logarithm of the ratio of speeds that two workloads could explain, on any model and device.

    A pass costs a fixed time, a time for each token and a time for each token of context. So a prefill
    rate grows at most in proportion to the prompt, and any rate falls at most in proportion to the context.
    """
    if math.isnan(one.tokens) or math.isnan(other.tokens):
        return 0.0
    tokens, other_tokens = max(one.tokens, 1), max(other.tokens, 1)
    context = COSTLY_CONTEXT + one.depth + tokens / 2
    other_context = COSTLY_CONTEXT + other.depth + other_tokens / 2
    for_context = abs(math.log(context / other_context))
    if timed == "decode":
        return for_context + abs(1 / tokens - 1 / other_tokens)  # a first token may cost double
    if timed == "blended":  # the prompt, here the depth, is part of the work
        return abs(math.log(tokens / other_tokens)) + abs(math.log((1 + one.depth) / (1 + other.depth)))
    return for_context + abs(math.log(tokens / other_tokens))


class WorkloadSpan(NamedTuple):
    """The like work of some runs: the fewest and most tokens, and the least and most context before them."""

    tokens: tuple[int, int] | None
    depth: tuple[int, int]
    sequences: int
    speculative: bool

    def __str__(self) -> str:
        parts = [f"{spell_span(self.tokens)} tokens" if self.tokens else "an unknown number of tokens"]
        if self.depth[1]:
            parts.append(f"at depth {spell_span(self.depth)}")
        if self.sequences > 1:
            parts.append(f"in {self.sequences} sequences")
        if self.speculative:
            parts.append("with a draft model")
        return " ".join(parts)

    def is_mixed(self, timed: Timed) -> bool:
        """Says whether its runs differ enough to make a step by themselves."""
        return allowance(timed, *map(TypicalCounts, self.tokens or (1, 1), self.depth)) > math.log1p(
            LEAST_STEP
        )


def spell_span(counts: tuple[int, int]) -> str:
    return "–".join(f"{one:,}" for one in dict.fromkeys(counts))


def _paired(first: Floats, second: Floats) -> NDArray[np.int64]:
    paired: NDArray[np.int64] = (first.astype(np.int64) << 32) + second.astype(np.int64)
    return paired

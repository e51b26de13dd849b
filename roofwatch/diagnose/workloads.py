"""How much of a change two different workloads could explain by themselves."""

import math
from typing import NamedTuple

from roofwatch.lab.metrics import COSTLY_CONTEXT, Metric


class TypicalCounts(NamedTuple):
    """Typical counts. NaN tokens: the log gives none."""

    tokens: float
    depth: float


def allowance(metric: Metric, one: TypicalCounts, other: TypicalCounts) -> float:
    """A generous one, on the logarithm of the ratio of speeds, that needs no model or device.

    A pass costs a fixed time, a time for each token and a time for each token of context. So a prefill
    rate grows at most in proportion to the prompt, and any rate falls at most in proportion to the context.
    """
    if math.isnan(one.tokens) or math.isnan(other.tokens):
        return 0.0
    tokens, other_tokens = max(one.tokens, 1), max(other.tokens, 1)
    context = COSTLY_CONTEXT + one.depth + tokens / 2
    other_context = COSTLY_CONTEXT + other.depth + other_tokens / 2
    for_context = abs(math.log(context / other_context))
    if metric.name == "decode_tps":
        return for_context + abs(1 / tokens - 1 / other_tokens)  # a first token may cost double
    if metric.name == "blended_tps" or metric.is_of_load:  # the prompt, here the depth, is part of the work
        return abs(math.log(tokens / other_tokens)) + abs(math.log((1 + one.depth) / (1 + other.depth)))
    return for_context + abs(math.log(tokens / other_tokens))

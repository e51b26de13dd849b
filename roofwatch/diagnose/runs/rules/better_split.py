"""A split between the card and RAM that would decode faster than the one that ran."""

from typing import NamedTuple

import numpy as np

from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.serving.commands import placement_settings
from estimator.serving.splits import FREE_VRAM_GIB, can_split, fullest_split
from ingest.records.kinds import BENCHMARK_FORMATS
from roofwatch.diagnose.runs.rules.advice import LEAST_GAIN
from roofwatch.diagnose.runs.rules.noticed import noticed_figure, notices_of
from roofwatch.diagnose.runs.rules.placement import fully_offloaded, would_fit
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import rate

# Where the log gives no size. A header's size is only noticed above 16,000 tokens, and a benchmark takes what it needs.
USUAL_CONTEXT_TOKENS, BENCHMARK_CONTEXT_TOKENS = 16_384, 4096


class BetterSplit(NamedTuple):
    in_short: str
    next_step: str


def better_split(run_set: RunSet, row: int) -> BetterSplit | None:
    """Gives None if the gain is within the noise, or the whole model fits."""
    identity, decode = run_set.identity, run_set.decode
    ran, whole, runtime = identity.deployment, fully_offloaded(identity), find_runtime(run_set.setup.runtime)
    if not (ran and whole and ran.uses_host and can_split(ran) and runtime.name == LLAMA_CPP):
        return None
    # A draft model takes memory of its own, and a borrowed shape has other layers.
    if not (decode.judged[row] and run_set.plain[row]) or ran.model.coarse or ran.cache_on_host:
        return None
    stated_tokens = _stated_context(run_set, row)
    if len(identity.deployments) > 1 or (would_fit(identity) and not stated_tokens):
        return None
    context_tokens = stated_tokens or _assumed_context(run_set, row)
    split = fullest_split(whole, context_tokens, 1)
    if not (split and split.deployment.uses_host):
        return None
    before, after = (run_set.prediction(decode, row, one) for one in (ran, split.deployment))
    if not (before and after):
        return None
    # The ratio of two predictions holds better than either, as the RAM's speed is seldom known.
    tps = min(decode.tps[row] * after.expected_tps / before.expected_tps, after.expected_high_tps)
    if tps < LEAST_GAIN * decode.tps[row]:
        return None
    flags = " ".join(runtime.flag(*setting) for setting in placement_settings(split.deployment).items())
    # Some cards are sold in two sizes under one name.
    card = f"With {ran.device.memory_gb:g} GB of VRAM"
    return BetterSplit(
        f"{card}, `{flags}` should decode {tps / decode.tps[row]:.1f} times as fast.",
        f"{card}, use `{flags}` and no other flag that places tensors. Expect about {rate(tps)} in decode, "
        f"{tps / decode.tps[row]:.1f} times as fast. That has room for {context_tokens:,} tokens of context, and "
        f"leaves {FREE_VRAM_GIB} GiB of the card free."
        + " With a short context, all of it fits."
        * bool(would_fit(identity)),
    )


def _stated_context(run_set: RunSet, row: int) -> int:
    """It is 0 where the log gives no size."""
    noticed = noticed_figure(run_set, notices_of(run_set, "oversize-context"), "context")[row]
    return int(noticed) if noticed > 0 else run_set.context_tokens


def _assumed_context(run_set: RunSet, row: int) -> int:
    longest = max(np.fmax.reduce(phase.depth + phase.tokens, initial=0) for phase in run_set.phases)
    is_benchmark = run_set.columns["format"][row] in BENCHMARK_FORMATS
    return max(round(longest), BENCHMARK_CONTEXT_TOKENS if is_benchmark else USUAL_CONTEXT_TOKENS)

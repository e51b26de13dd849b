"""How llama.cpp should share a model between one card and system RAM."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from estimator.calibration.coefficients import shipped
from estimator.calibration.expected import expected_time
from estimator.deployment import Deployment
from estimator.device import Device, is_card
from estimator.memory import GB, GIB, SHARED_MEMORY_SHARE, memory_needed
from estimator.obstacles import refused_by_llama_cpp
from estimator.plan import USUAL_MICRO_BATCH, cache_bytes_per_token, host_shares, plan_for
from estimator.serving.load import Request
from estimator.vocabulary.settings import CACHE_TYPES
from estimator.workload import Phase, Workload

FREE_VRAM_GIB = 1  # as llama.cpp's --fit leaves: for a desktop, and for layers of unequal size
LEAST_SYSTEM_GIB, SYSTEM_SHARE = 4, 0.1  # of the RAM, for the system and other programs
MICRO_BATCHES = (1024, 2048, 4096)  # beyond the usual one
LONG_PROMPT_TOKENS = 2048  # such as a pasted file, which a chat of short turns has too
LEAST_MICRO_BATCH_GAIN = 1.05
LOSSY_CACHE = "q8_0"  # narrower ones cost much quality, so they are only used when asked for
LEAST_LOSSY_GAIN = 1.2

# Cards of one size hold the same layers, so the search is made once, on this one.
ANY_CARD = Device(id="card", name="a card", kind="gpu", bandwidth_gb_s=1, fp32_tflops=1)


def can_split(deployment: Deployment) -> bool:
    """On several cards, the layers that kept their experts would all land on the last."""
    return is_card(deployment.device) and deployment.devices_sharing == 1


def usable_ram_gb(ram_gb: float) -> float:
    """`ram_gb` is as sold, which is in GiB."""
    return max(ram_gb - max(LEAST_SYSTEM_GIB, SYSTEM_SHARE * ram_gb), 0) * GIB / GB


def margin_bytes(deployment: Deployment) -> float:
    """What a plan leaves free on cards, beyond what `memory_needed` counts."""
    model, plan = deployment.model, plan_for(deployment)
    if deployment.device.shares_memory or not plan.runtime.runs_ggml:
        return 0
    # A sliding window's cache also holds one micro-batch.
    windows = sum(
        kind.count * cache_bytes_per_token(deployment, kind) * (deployment.micro_batch or USUAL_MICRO_BATCH)
        for kind in model.attention
        if kind.window and not kind.shares_cache
    )
    # For a prompt, the host's experts are copied to the card, one of a layer's three matrices at a time.
    copied = host_shares(deployment)["experts"] and model.expert_weights / model.expert_layers / 3
    embeddings = model.lookup_weights * plan.widths.embedding / 8  # counted on the card, and kept in RAM
    free = FREE_VRAM_GIB * GIB * deployment.devices_sharing
    return max(free + windows + copied * plan.widths.experts / 8 - embeddings, 0)


def spare_gb(deployment: Deployment, context_tokens: int, sequences: int) -> float:
    """What is left on the device beyond the margin. It is negative if the model does not fit."""
    memory = memory_needed(deployment, context_tokens, sequences)
    share = SHARED_MEMORY_SHARE if deployment.device.shares_memory else 1
    return share * (memory.capacity_gb or 0) - memory.total_gb - margin_bytes(deployment) / GB


class Split(NamedTuple):
    deployment: Deployment
    host_gb: float


def fullest_split(whole: Deployment, context_tokens: int, sequences: int) -> Split | None:
    """Keeps as much on the card as fits, with the other settings as they are. None if nothing fits."""
    if not can_split(whole):
        return Split(whole, 0) if spare_gb(whole, context_tokens, sequences) >= 0 else None
    card = ANY_CARD.model_copy(update={"memory_gb": whole.device.memory_gb})
    split = _searched(whole.model_copy(update={"device": card}), context_tokens, sequences)
    return split and Split(split.deployment.model_copy(update={"device": whole.device}), split.host_gb)


@lru_cache(maxsize=256)
def _searched(whole: Deployment, context_tokens: int, sequences: int) -> Split | None:
    fitting = splits_that_fit(whole, context_tokens, sequences, bool(whole.model.experts))
    fullest = next(fitting, None)
    return Split(fullest, memory_needed(fullest, context_tokens, sequences).host_gb) if fullest else None


def splits_that_fit(
    whole: Deployment, context_tokens: int, sequences: int, moves_experts: bool
) -> Iterator[Deployment]:
    """Gives the fullest first, and then one layer more on the host each time.

    Experts leave the card first, as a token reads few of them. Then whole layers do.
    """
    layers = whole.model.layers
    with_experts = layers if moves_experts else 0

    def after(steps: int) -> Deployment:
        experts = min(steps, with_experts)
        return whole.model_copy(update={"cpu_expert_layers": experts, "cpu_layers": steps - experts})

    def fits(steps: int) -> bool:
        return spare_gb(after(steps), context_tokens, sequences) >= 0

    steps = range(with_experts + layers)  # the last layer stays on the card
    return map(after, steps[bisect_left(steps, True, key=fits) :])


def best_splits(
    whole: Deployment,
    turn: Request,
    sequences: int,
    ram_gb: float,
    micro_batches: Sequence[int] = MICRO_BATCHES,
) -> Iterator[Deployment]:
    """The best first. A lossy cache is among them only if none is stated, and it is needed or clearly pays."""
    context_tokens = round(sum(turn))

    def fitted(deployment: Deployment | None) -> Split | None:
        split = deployment and fullest_split(deployment, context_tokens, sequences)
        return split if split and split.host_gb <= usable_ram_gb(ram_gb) else None

    def pays(lossy: Split, exact: Split) -> bool:
        """Only the layers that it wins for the card count. Reading such a cache is often no faster."""
        if exact.host_gb <= LEAST_LOSSY_GAIN * lossy.host_gb:
            return False
        placed = lossy.deployment.model_copy(update=dict.fromkeys(CACHE_TYPES))
        exact_s, lossy_s = (
            expected_seconds(one, "decode", 1, context_tokens, sequences)
            for one in (exact.deployment, placed)
        )
        return exact_s >= LEAST_LOSSY_GAIN * lossy_s

    def with_best_micro_batch(best: Deployment) -> Deployment:
        """A larger one sends the host's weights over PCIe less often, and its buffers push layers off the card."""
        long = long_turn(turn)
        sizes = [size for size in micro_batches if size < 2 * long.prompt_tokens and best.uses_host]
        best_s = _turn_seconds(best, long, sequences) if sizes else 0
        for size in sizes:
            larger = fitted(
                best.model_copy(update={"micro_batch": size, "cpu_layers": 0, "cpu_expert_layers": 0})
            )
            seconds = _turn_seconds(larger.deployment, long, sequences) if larger else np.inf
            if not larger or LEAST_MICRO_BATCH_GAIN * seconds > best_s:
                break
            best, best_s = larger.deployment, seconds
        return best

    exact, lossy = fitted(whole), fitted(with_lossy_cache(whole))
    splits = [lossy, exact] if lossy and (not exact or pays(lossy, exact)) else [exact]
    return (with_best_micro_batch(split.deployment) for split in splits if split)


def with_lossy_cache(deployment: Deployment) -> Deployment | None:
    """None if a cache type is stated, or llama.cpp refuses this one."""
    lossy = deployment.model_copy(update=dict.fromkeys(CACHE_TYPES, LOSSY_CACHE))
    return None if deployment.key_cache_type or refused_by_llama_cpp(lossy) else lossy


def long_turn(turn: Request) -> Request:
    """The turn for which the micro-batch is chosen."""
    added = min(max(LONG_PROMPT_TOKENS - turn.prompt_tokens, 0), turn.depth)
    return Request(turn.prompt_tokens + added, turn.generated_tokens, turn.depth - added)


def _turn_seconds(deployment: Deployment, turn: Request, sequences: int) -> float:
    prompt, generated, depth = turn
    prefill_s = sequences * expected_seconds(deployment, "prefill", prompt, depth, 1)
    return prefill_s + expected_seconds(deployment, "decode", generated, depth + prompt, sequences)


def expected_seconds(
    deployment: Deployment, phase: Phase, tokens: float, depth: float, sequences: int
) -> float:
    workload = Workload.of(phase, tokens, depth, sequences, np.nan)
    return float(expected_time(plan_for(deployment), workload, shipped()).seconds[0])

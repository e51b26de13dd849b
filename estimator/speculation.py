"""Speculative decoding: what a verification and its draft cost, and how many tokens they give."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from estimator.calibration.coefficients import Calibration
from estimator.deployment import Deployment
from estimator.layers import Mlp
from estimator.memory import GB, memory_needed
from estimator.model import Model
from estimator.operators import STATE_BYTES
from estimator.plan import Plan, plan_for
from estimator.roofline import roofline
from estimator.speeds import Speeds, speeds_around, speeds_of
from estimator.workload import Floats, Workload

USUAL_DRAFT_TOKENS = 3  # llama.cpp's default
MOST_DRAFT_TOKENS = 256
# These are fitted to published speeds with and without MTP. docs/estimator.md gives their error.
OVERHEAD_STEPS = 0.125  # plain decode steps that a drafted token costs beyond the model's passes
METAL_OVERHEAD_STEPS = 0.485
GAIN_HALF_WIDTH = 0.25  # of the 80% range of the gain's logarithm

# These are assumed.
UNPUBLISHED_HALF_WIDTH = 0.35  # for another runtime or drafter, a batch or a mixture
LONGEST_CHAIN = 8  # a longer draft is a tree, a block or an n-gram, which come many tokens at once
SLOW_DRAFTER_STEPS = 0.35  # a small model's pass beside that of an 8B one, on a fast GPU
ALARM_HALF_WIDTHS = 1.3
LEAST_LENGTHS_TRIED = 6
AS_GOOD = 0.97  # of the best gain; the shortest draft that reaches it loses least where acceptance falls

# None is not known, and taken to cost as much as MTP. A number is a drafted token's time, in plain decode steps.
Drafter = Literal["mtp", "ngram"] | Model | float | None


@dataclass(frozen=True)
class Drafts:
    """Each figure is one for all workloads, or one for each."""

    drafter: Drafter
    tokens: Floats | float  # in a draft
    acceptance: Floats | float  # accepted tokens over drafted ones
    share: Floats | float = 1.0  # of the passes that have a draft: n-grams often find none

    @property
    def tokens_per_pass(self) -> Floats | float:
        """A pass gives one token of its own, after those that it accepts."""
        return 1 + self.share * self.acceptance * self.tokens


class Payoff(NamedTuple):
    """Gains are the decode speed with drafts over that without."""

    gain: float
    gain_low: float
    gain_high: float
    best_tokens: int
    best_gain: float
    longest_tried: int

    @property
    def pays(self) -> bool | None:
        """It is None where the range leaves that open."""
        return True if self.gain_low > 1 else False if self.gain_high < 1 else None


def method_named(name: str) -> Literal["mtp", "ngram"] | None:
    """Takes any runtime's word, such as draft-mtp, NEXTN or ngram-mod. An EAGLE head has an MTP head's shape."""
    if re.fullmatch(r"(?:draft-|\w{1,30}_)?(?:mtp|nextn|eagle3?)", name.lower()):
        return "mtp"
    return "ngram" if re.fullmatch(r"n-?gram[\w-]{0,12}", name.lower()) else None


def verifications(workload: Workload, drafts: Drafts) -> Workload:
    """Gives as many passes as `workload` has, at its mean context, each with a mean draft."""
    return replace(workload, drafted=drafts.share * drafts.tokens)


def gains(plan: Plan, workload: Workload, drafts: Drafts, calibration: Calibration) -> Floats:
    """Gives the tokens of a pass over its time, which is counted in plain decode steps."""
    published = replace(calibration, baselines=())  # a machine's own speed cancels out

    def step_s(plan: Plan, work: Workload) -> Floats:
        return work.sequences / speeds_of(plan, work, published).expected_tps

    plain_s = step_s(plan, workload)
    # The overhead grows with neither the batch nor the context.
    least_step_s = step_s(plan, Workload.of("decode", 1, 0, 1, workload.year))
    overhead_s = least_step_s * (METAL_OVERHEAD_STEPS if plan.backend == "metal" else OVERHEAD_STEPS)
    drafter_s = plain_s * (drafts.drafter if isinstance(drafts.drafter, float) else 0)
    if drafter := drafter_deployment(plan.deployment, drafts.drafter):
        drafter_s = step_s(plan_for(drafter), workload)
    in_turn = np.minimum(drafts.tokens, LONGEST_CHAIN)
    drafter_passes = drafts.tokens if isinstance(drafts.drafter, Model) else in_turn
    verifying_s = step_s(plan, replace(workload, drafted=drafts.tokens))
    pass_s = verifying_s + drafter_passes * drafter_s + in_turn * overhead_s
    gain: Floats = drafts.tokens_per_pass / (1 + drafts.share * (pass_s / plain_s - 1))
    return gain


def half_width(plan: Plan, workload: Workload, drafts: Drafts, calibration: Calibration) -> Floats:
    """It is that of the gain's logarithm, and reaches to a slow drafter where the drafter is not known."""
    is_like = plan.runtime.runs_ggml and drafts.drafter in ("mtp", None) and not plan.deployment.model.experts
    width: Floats = np.where(is_like & (workload.sequences == 1), GAIN_HALF_WIDTH, UNPUBLISHED_HALF_WIDTH)
    if drafts.drafter is None:
        slow = replace(drafts, drafter=SLOW_DRAFTER_STEPS)
        usual_gain, slow_gain = (gains(plan, workload, one, calibration) for one in (drafts, slow))
        width = np.hypot(width, np.log(usual_gain / slow_gain))
    return width


def speeds_with(drafts: Drafts | None, plan: Plan, workload: Workload, calibration: Calibration) -> Speeds:
    """The ceiling is that of the verifications alone, as drafting may be free."""
    plain = speeds_of(plan, workload, calibration)
    if drafts is None:
        return plain
    limit = roofline(plan, verifications(workload, drafts))
    ceiling = drafts.tokens_per_pass * workload.total_tokens / limit.seconds
    gain, doubt = gains(plan, workload, drafts, calibration), half_width(plan, workload, drafts, calibration)
    expected = np.minimum(plain.expected_tps * gain, ceiling)
    width = np.hypot(np.log(plain.expected_tps / plain.expected_low_tps), doubt)
    distance = np.hypot(np.log(plain.expected_tps / plain.alarm_tps), ALARM_HALF_WIDTHS * doubt)
    # Drafts that should pay excuse no speed that would be flagged without them.
    alarm = np.maximum(expected * np.exp(-distance), plain.alarm_tps * (gain >= 1))
    return speeds_around(expected, width, alarm, ceiling, limit.memory_bound)


def accepted_tokens(position_rate: float, tokens: Floats | float) -> Floats | float:
    """A token counts only if all before it were accepted: p + p² + ..., with a term for each drafted token."""
    return tokens if position_rate == 1 else position_rate * (1 - position_rate**tokens) / (1 - position_rate)


def position_rate(acceptance: float, tokens: float) -> float:
    """Gives the chance of each token, once those before it are accepted, that leads to this acceptance."""
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if accepted_tokens(middle, tokens) < acceptance * tokens else (low, middle)
    return low


def payoff(plan: Plan, workload: Workload, drafts: Drafts, calibration: Calibration) -> Payoff:
    """It is for one workload. Acceptance says little of drafts over twice as long, so those are not tried."""
    acceptance, tokens = float(drafts.acceptance), float(drafts.tokens)
    longest = max(LEAST_LENGTHS_TRIED, 2 * round(tokens))
    is_chain = round(tokens) <= LONGEST_CHAIN
    lengths = np.arange(1.0, (min(longest, LONGEST_CHAIN) if is_chain else longest) + 1)
    accepted = accepted_tokens(position_rate(acceptance, tokens), lengths)
    each = Workload.of(
        "decode", workload.tokens * np.ones_like(lengths), workload.depth, workload.sequences, workload.year
    )
    by_length = gains(plan, each, replace(drafts, tokens=lengths, acceptance=accepted / lengths), calibration)
    best = int(np.argmax(by_length >= AS_GOOD * by_length.max()))
    gain = gains(plan, workload, drafts, calibration).item()
    spread = np.exp(half_width(plan, workload, drafts, calibration)).item()
    most = min(gain * spread, float(drafts.tokens_per_pass))
    return Payoff(gain, gain / spread, most, best + 1, float(by_length[best]), len(lengths))


@lru_cache(maxsize=64)
def drafter_deployment(target: Deployment, drafter: Drafter) -> Deployment | None:
    """It has the target's format, and is whole on its first device. N-grams need no model."""
    model = mtp_head(target.model) if drafter in ("mtp", None) else drafter
    if not isinstance(model, Model):
        return None
    whole = dict.fromkeys(("cpu_layers", "cpu_expert_layers", "cpu_ffn_layers"), 0)
    alone = {"device_count": 1, "other_devices": ()} if target.split == "layer" else {}
    return target.model_copy(update={"model": model, "weight_bytes": None} | whole | alone)


def mtp_head(model: Model) -> Model:
    """It is one more layer, with full attention, before the model's own LM head."""
    mlp = model.mixture or next((kind for kind in model.layer_kinds if isinstance(kind, Mlp)), None)
    attention = min(model.attention, key=lambda kind: (kind.shares_cache, bool(kind.window)))
    return Model(
        name=f"{model.name}'s MTP head",
        layers=1,
        hidden=model.hidden,
        vocab=model.vocab,
        layer_kinds=tuple(kind.model_copy(update={"count": 1}) for kind in (attention, mlp) if kind),
        tied_embeddings=True,
        native_expert_bits=model.native_expert_bits,
    )


def draft_bytes(target: Deployment, drafts: Drafts, context_tokens: int, sequences: int) -> float:
    """Counts the drafter's weights and cache, and a copy of any recurrent state for each drafted token."""
    if not (drafter := drafter_deployment(target, drafts.drafter)):
        return 0
    states = float(drafts.tokens) * sequences * target.model.state_values * STATE_BYTES
    memory = memory_needed(drafter, context_tokens, sequences)
    shared = drafter.model.embedding_weights * plan_for(drafter).widths.head / 8 * (drafts.drafter == "mtp")
    return states + max(memory.weights_gb * GB - shared, 0) + memory.kv_cache_gb * GB

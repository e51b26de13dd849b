"""A profile's time in each of a model's operators, beside the estimator's ceiling for the same passes."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from estimator import Device, EstimateError, Model, estimate
from estimator.operators import Operator as Predicted
from roofwatch.diagnose.kernels.model_parts import ANY_MATMUL, LM_HEAD, NORM, ModelParts, product_of
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.wording import figure

UNMAPPED = "Not mapped"
LEAST_FITTING_SHARE = 0.5  # of the time in products of known shape
MOST_WORKLOADS = 16
MOST_DECODE_SEQUENCES = 8  # where attention has no shape, a pass of more tokens is taken for a prefill
USUAL_TOKENS = 512

_ONE_TOKEN_KERNEL = re.compile(r"gemv|_vec", re.I)
_QUANTS = {"fp32": "F32", "fp16": "F16", "bf16": "BF16", "fp8": "FP8"}


class OperatorShare(NamedTuple):
    name: str
    measured_ms: float
    measured_share: float
    predicted_ms: float | None  # None where the profile does not show how many passes it holds
    predicted_share: float | None


@dataclass(frozen=True)
class AgainstModel:
    model: Model
    parts: list[OperatorShare]  # the largest first, and what is not mapped last
    assumptions: list[str]


class _Passes(NamedTuple):
    tokens: int  # in each, over all sequences
    passes: float


def against_model(profile: Profile) -> AgainstModel | str | None:
    """Gives the comparison or, in a sentence, why there is none. None where there is nothing to say."""
    first = profile.first
    if profile.is_benchmark_suite or not profile.operators:
        return None
    if first.model is None or first.model.coarse:
        unknown = (
            f"The shape of {first.kernel.setup.model} is not known. " if first.kernel.setup.model else ""
        )
        return f"{unknown}Name the model to see each of its operators beside its prediction."
    parts = ModelParts(first.model)
    measured_ms: dict[str, float] = defaultdict(float)
    if profile.unlisted_ms:
        measured_ms[UNMAPPED] = profile.unlisted_ms
    products_ms = fitting_ms = 0.0
    for operator in profile.operators:
        shares = parts.shares_of(operator)
        for name, share in (shares or {UNMAPPED: 1}).items():
            measured_ms[name] += share * operator.total_ms
        if product_of(operator):
            products_ms += operator.total_ms
            fitting_ms += operator.total_ms * bool(shares)
    if fitting_ms < LEAST_FITTING_SHARE * products_ms:
        return (
            f"The shapes of its matrix multiplications are not those of {first.model.name}. Check the model."
        )
    quant = _quant(profile)
    if first.device is None or quant is None:
        missing = "device" if first.device is None else "quantisation"
        return _side_by_side(
            profile, first.model, measured_ms, [], False, [f"Name the {missing} for a prediction."]
        )
    try:
        predicted, is_counted, assumptions = _predict(profile, parts, quant, first.device)
    except EstimateError as error:
        return _side_by_side(profile, first.model, measured_ms, [], False, [str(error)])
    return _side_by_side(profile, first.model, measured_ms, predicted, is_counted, assumptions)


def _quant(profile: Profile) -> str | None:
    """The named one, else the format of the costliest product."""
    if profile.first.quant:
        return profile.first.quant.name
    products = sorted(filter(product_of, profile.operators), key=lambda operator: -operator.total_ms)
    formats = (
        str(each.point.params.get("type_a") or _QUANTS.get(each.point.precision or "", ""))
        for each in products
    )
    return next(filter(None, formats), None)


def _passes(profile: Profile, parts: ModelParts) -> list[_Passes]:
    """Counts them by the layers' matrix that shows the most, since others may be fused or cut from the table."""
    by_tokens: dict[int, dict[tuple[int, int], float]] = defaultdict(lambda: defaultdict(float))
    for operator in profile.operators:
        if (product := product_of(operator)) and (calls := parts.calls_in_a_pass(operator, product)):
            by_tokens[product.batch * product.tokens][product.inputs, product.outputs] += (
                operator.calls / calls
            )
    return [_Passes(tokens, max(counts.values())) for tokens, counts in by_tokens.items()]


def _predict(
    profile: Profile, parts: ModelParts, quant: str, device: Device
) -> tuple[list[tuple[Predicted, float]], bool, list[str]]:
    """Gives each predicted operator with the number of passes, whether that is known, and what was assumed."""
    counted = sorted(_passes(profile, parts), key=lambda each: -each.tokens * each.passes)
    if quant == "F32" and profile.first.kernel.setup.runtime == "pytorch" and device.fp32_tflops:
        device = device.model_copy(update={"fp16_tflops": device.fp32_tflops})  # PyTorch does not narrow it
    assumptions: list[str] = []
    if not counted:
        one_token_ms = sum(each.total_ms for each in profile.operators if _ONE_TOKEN_KERNEL.search(each.name))
        is_decode = one_token_ms > profile.total_ms / 4
        taken = "decode" if is_decode else f"prefill of {USUAL_TOKENS} tokens"
        assumptions.append(f"The profile has no shapes, so only shares are predicted, for a {taken}.")
    predicted = []
    for tokens, passes in counted[:MOST_WORKLOADS] or [_Passes(1 if is_decode else USUAL_TOKENS, 1)]:
        sequences, keys = _attended(profile, tokens) or (
            tokens if tokens <= MOST_DECODE_SEQUENCES else 1,
            None,
        )
        queries = tokens // sequences
        if keys is None and passes >= 1:
            assumptions.append(
                "Attention has no shape, so "
                + (f"a context of {USUAL_TOKENS} tokens" if queries == 1 else "an empty cache")
                + " is assumed."
            )
        depth = max((keys or (USUAL_TOKENS if queries == 1 else 0)) - queries, 0)
        request = {"prompt_tokens": queries, "generated_tokens": 1, "depth": depth, "sequences": sequences}
        estimated = estimate(parts.model, quant, device, **request)  # type: ignore[arg-type]
        phase = estimated.decode if queries == 1 else estimated.prefill
        peak = f"{figure(phase.peak_tflops)} TFLOP/s and {figure(phase.bandwidth_gb_s)} GB/s"
        assumptions.insert(0, f"Predictions are ceilings for {quant} weights, at {peak}.")
        predicted += [(operator, passes) for operator in phase.operators]
    if len(counted) > MOST_WORKLOADS:
        assumptions.append(f"Only the {MOST_WORKLOADS} largest of {len(counted)} batch sizes are predicted.")
    return predicted, bool(counted) and len(counted) <= MOST_WORKLOADS, list(dict.fromkeys(assumptions))


def _attended(profile: Profile, tokens: int) -> tuple[int, int] | None:
    """The sequences and the mean number of keys in passes of so many tokens."""
    calls: Counter[tuple[int, int]] = Counter()
    for operator in profile.operators:
        if operator.work and operator.work.operator == "attention":
            batch, _, _, queries, keys, _ = operator.work.shape
            if batch * queries == tokens:
                calls[batch, keys] += operator.calls
    if not calls:
        return None
    mean_keys = sum(keys * count for (_, keys), count in calls.items()) / calls.total()
    return calls.most_common(1)[0][0][0], round(mean_keys)


def _side_by_side(
    profile: Profile,
    model: Model,
    measured_ms: dict[str, float],
    predicted: list[tuple[Predicted, float]],
    is_counted: bool,
    assumptions: list[str],
) -> AgainstModel:
    joins_products = measured_ms.get(ANY_MATMUL, 0) > profile.total_ms / 20
    predicted_ms: dict[str, float] = defaultdict(float)
    for operator, passes in predicted:
        name = NORM if operator.name == "Final norm" else operator.name
        if joins_products and operator.kind == "linear":
            measured_ms[ANY_MATMUL] += measured_ms.pop(name, 0)
            name = ANY_MATMUL
        predicted_ms[name] += operator.time_ms * passes
    if LM_HEAD in predicted_ms and (head_ms := _head_ms(profile, model)):
        predicted_ms[LM_HEAD] = head_ms
    total_ms = sum(predicted_ms.values())
    parts = [
        OperatorShare(
            name,
            measured_ms[name],
            measured_ms[name] / profile.total_ms,
            predicted_ms.get(name) if is_counted else None,
            predicted_ms[name] / total_ms if name in predicted_ms else None,
        )
        for name in {**measured_ms, **predicted_ms}
    ]
    return AgainstModel(
        model, sorted(parts, key=lambda part: (part.name == UNMAPPED, -part.measured_ms)), assumptions
    )


def _head_ms(profile: Profile, model: Model) -> float:
    """Times it by its own rows, since a runtime may compute logits for every token or for the last."""
    parts = ModelParts(model)
    heads = [each for each in profile.operators if product_of(each) and LM_HEAD in parts.shares_of(each)]
    return sum(each.ceiling_ms or 0 for each in heads)

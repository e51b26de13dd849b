"""The operators of a decoder, each summed over all layers. A multiply-add is two FLOPs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from estimator.model import Model
from estimator.quant import Widths

Kind = Literal["linear", "attention", "elementwise"]
# Which counts of the workload an operator scales with, and where offloading puts it.
Part = Literal["layers", "experts", "attention", "head"]

NORM_FLOPS = 4  # square, add, scale, weigh
ROPE_FLOPS = 3  # two multiplies and an add
ACTIVATION_FLOPS = 5  # SiLU and the gating multiply


@dataclass(frozen=True)
class Operator:
    """At the ceiling: for the whole prompt, or for one decode step."""

    name: str
    kind: Kind
    flops: float
    bytes: float
    time_ms: float
    compute_ms: float
    memory_ms: float
    bound: Literal["memory", "compute"]


class OperatorCost(NamedTuple):
    name: str
    kind: Kind
    part: Part
    flops: float  # per token; for attention, per query-key pair in one layer
    activation_bytes: float  # read and written, per token
    stored_bytes: float = 0  # weights; for attention, one cached token in one layer
    weights: float = 0


def operator_costs(model: Model, bits: Widths, value_bytes: int, cache_bytes: float) -> list[OperatorCost]:
    """`value_bytes` is the width of an activation; `cache_bytes` is one token's KV cache in one layer."""
    layers, hidden = model.layers, model.hidden
    attended = model.heads * model.value_width

    def linear(name: str, weights: float, values: float) -> OperatorCost:
        stored = weights * bits.layers / 8
        return OperatorCost(name, "linear", "layers", 2 * weights, values * value_bytes, stored, weights)

    def elementwise(
        name: str, values: float, flops: int, accesses: int, part: Part = "layers"
    ) -> OperatorCost:
        return OperatorCost(name, "elementwise", part, values * flops, values * accesses * value_bytes)

    rotated = (
        (model.heads + 1) * model.rope_dim
        if model.kv_rank
        else (model.heads + model.kv_heads) * model.head_dim
    )
    operators = [
        elementwise("RMSNorm", 2 * layers * hidden, NORM_FLOPS, accesses=2),
        linear("QKV projection", layers * model.qkv_weights, layers * (hidden + model.qkv_width)),
        elementwise("RoPE", layers * rotated, ROPE_FLOPS, accesses=2),
        OperatorCost(
            "Attention",
            "attention",
            "attention",
            flops=2 * model.heads * (model.head_dim + model.value_width),
            activation_bytes=layers * (model.heads * model.head_dim + attended) * value_bytes,
            stored_bytes=cache_bytes,
        ),
        linear("Output projection", layers * attended * hidden, layers * (attended + hidden)),
    ]

    mlp_layers = layers - model.expert_layers
    if mlp_layers:
        names = ("MLP gate", "MLP up", "MLP down")[-model.mlp_matrices :]
        weights, values = hidden * model.intermediate, hidden + model.intermediate
        operators += [linear(name, mlp_layers * weights, mlp_layers * values) for name in names]

    if model.expert_layers:
        mixed, matrices = model.expert_layers, model.mlp_matrices
        operators.append(linear("Router", mixed * hidden * model.experts, mixed * (hidden + model.experts)))
        expert_values = mixed * matrices * model.active_experts * (hidden + model.expert_intermediate)
        operators.append(
            OperatorCost(
                "Experts",
                "linear",
                "experts",
                flops=2 * model.expert_weights * model.active_experts / model.experts,
                activation_bytes=expert_values * value_bytes,
                stored_bytes=model.expert_weights * bits.experts / 8,
                weights=model.expert_weights,
            )
        )
        if shared := model.shared_intermediate:
            copies = mixed * matrices
            operators.append(linear("Shared experts", copies * hidden * shared, copies * (hidden + shared)))

    mixed_width = model.active_experts * model.expert_intermediate + model.shared_intermediate
    activated = mlp_layers * model.intermediate + model.expert_layers * mixed_width
    head = model.embedding_weights
    return [
        *operators,
        elementwise("Activation", activated, ACTIVATION_FLOPS, accesses=model.mlp_matrices),
        elementwise("Residual adds", 2 * layers * hidden, flops=1, accesses=3),
        elementwise("Final norm", hidden, NORM_FLOPS, accesses=2, part="head"),
        OperatorCost(
            "LM head",
            "linear",
            "head",
            2 * head,
            (hidden + model.vocab) * value_bytes,
            head * bits.head / 8,
            head,
        ),
    ]

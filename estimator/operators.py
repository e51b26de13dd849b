"""The operators of a decoder, each summed over all layers. A multiply-add is two FLOPs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from estimator.layers import Attention, LayerKind, Matrix, Mixture, Mlp, Recurrent
from estimator.model import Model
from estimator.quant import Widths

OperatorKind = Literal["linear", "attention", "elementwise"]
# Which counts of the workload an operator scales with, and where offloading puts it.
ModelPart = Literal["layers", "mlp", "experts", "attention", "state", "head"]

NORM_FLOPS = 4  # square, add, scale, weigh
ROPE_FLOPS = 3  # two multiplies and an add
ACTIVATION_FLOPS = 5  # SiLU and the gating multiply
STATE_BYTES = 4  # a recurrent state is kept in FP32


@dataclass(frozen=True)
class Operator:
    """Its times are at the ceiling: for the whole prompt, or for one decode step."""

    name: str
    kind: OperatorKind
    flops: float
    bytes: float
    time_ms: float
    compute_ms: float
    memory_ms: float
    bound: Literal["memory", "compute"]
    layers: int  # that have it; 0 for what follows the last
    layer_ms: float | None  # in one of those
    layer_share: float | None  # of the time of all layers, and so of the mean layer's


class OperatorCost(NamedTuple):
    name: str
    kind: OperatorKind
    part: ModelPart
    flops: float  # per token; for attention, per query-key pair in one layer of the most common kind
    activation_bytes: float  # read and written, per token; for a state, per sequence and pass
    stored_bytes: float = 0  # weights; for attention, one cached token in one such layer
    weights: float = 0
    layers: int = 0


@lru_cache(maxsize=64)  # a plan asks for the same ones on every device
def operator_costs(model: Model, bits: Widths, value_bytes: int, cache_bytes: float) -> list[OperatorCost]:
    """`value_bytes` is the width of an activation; `cache_bytes` is one token's KV cache in one layer."""
    costs = _Costs(model, bits, value_bytes)
    by_name: dict[str, OperatorCost] = {}
    for kind in model.layer_kinds:
        own = list(costs.of_one_layer(kind))
        for cost in own:
            total = by_name.get(cost.name, OperatorCost(cost.name, cost.kind, cost.part, 0, 0))
            by_name[cost.name] = total._replace(
                flops=total.flops + kind.count * cost.flops,
                activation_bytes=total.activation_bytes + kind.count * cost.activation_bytes,
                stored_bytes=total.stored_bytes + kind.count * cost.stored_bytes,
                weights=total.weights + kind.count * cost.weights,
            )
        for name in {cost.name for cost in own}:
            by_name[name] = by_name[name]._replace(
                layers=min(by_name[name].layers + kind.count, model.layers)
            )
    by_name["Attention"] = by_name["Attention"]._replace(
        flops=model.attention[0].pair_flops, stored_bytes=cache_bytes
    )
    by_name["Residual adds"] = by_name.pop("Residual adds")
    return [
        *by_name.values(),
        costs.elementwise("Final norm", model.hidden, NORM_FLOPS, accesses=2)._replace(part="head"),
        costs.linear(Matrix("LM head", model.hidden, model.vocab), bits.head, "head"),
    ]


class _Costs(NamedTuple):
    model: Model
    bits: Widths
    value_bytes: int

    def linear(self, matrix: Matrix, bits: float, part: ModelPart) -> OperatorCost:
        moved, weights = (matrix.inputs + matrix.outputs) * self.value_bytes, matrix.weights
        return OperatorCost(matrix.operator, "linear", part, 2 * weights, moved, weights * bits / 8, weights)

    def elementwise(self, name: str, values: float, flops: int, accesses: int) -> OperatorCost:
        return OperatorCost(
            name, "elementwise", "layers", values * flops, values * accesses * self.value_bytes
        )

    def of_one_layer(self, kind: LayerKind) -> Iterator[OperatorCost]:
        hidden = self.model.hidden
        part: ModelPart = "mlp" if isinstance(kind, Mlp) else "layers"
        *inputs, output = (self.linear(matrix, self.bits.layers, part) for matrix in kind.matrices(hidden))
        yield self.elementwise("RMSNorm", hidden, NORM_FLOPS, accesses=2)
        yield from inputs
        if isinstance(kind, Attention):
            yield self.elementwise("RoPE", kind.rotated_values, ROPE_FLOPS, accesses=2)
            moved = kind.heads * (kind.head_dim + kind.value_width) * self.value_bytes
            yield OperatorCost("Attention", "attention", "attention", 0, moved)
        elif isinstance(kind, Recurrent):
            if kind.conv_kernel:
                yield self.elementwise("Convolution", kind.conv_channels(hidden), 2 * kind.conv_kernel, 2)
            moved = 2 * kind.state_values(hidden) * STATE_BYTES
            yield OperatorCost("Recurrent state", "elementwise", "state", kind.scan_flops, moved)
        yield output
        if isinstance(kind, Mixture):
            yield from self._experts(kind)
        if isinstance(kind, Mlp | Mixture):
            width = kind.active * kind.width + kind.shared_width if isinstance(kind, Mixture) else kind.width
            yield self.elementwise("Activation", width, ACTIVATION_FLOPS, accesses=2 + kind.gated)
        yield self.elementwise("Residual adds", hidden, flops=1, accesses=3)

    def _experts(self, mixture: Mixture) -> Iterator[OperatorCost]:
        for matrix in mixture.expert_matrices(self.model.hidden):
            one = self.linear(matrix, self.bits.experts, "experts")
            yield one._replace(
                flops=one.flops * mixture.active,
                activation_bytes=one.activation_bytes * mixture.active,
                stored_bytes=one.stored_bytes * mixture.experts,
                weights=one.weights * mixture.experts,
            )

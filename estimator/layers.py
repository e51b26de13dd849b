"""The kinds of layer that a model is a list of. Each gives its matrices, its cache and its state."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from estimator.record import PositiveCount, Size, Validated

Mixer = Literal["gated-deltanet", "kda", "lightning", "mamba2", "short-conv"]


class Matrix(NamedTuple):
    operator: str
    inputs: int
    outputs: int

    @property
    def weights(self) -> int:
        return self.inputs * self.outputs


class Attention(Validated):
    """Softmax attention: grouped-query or latent; over the whole context, a window or the best tokens."""

    kind: Literal["attention"] = "attention"
    count: Size
    heads: Size
    kv_heads: Size
    head_dim: Size  # of queries and keys
    value_dim: PositiveCount = 0  # where it differs from head_dim
    window: PositiveCount = 0
    output_gate: bool = False
    keys_as_values: bool = False  # there is no V matrix, though K and V are both cached
    shares_cache: bool = False  # it reads an earlier layer's keys and values

    kv_rank: PositiveCount = 0  # above zero for latent attention
    q_rank: PositiveCount = 0
    rope_dim: PositiveCount = 0

    top_k: PositiveCount = (
        0  # above zero for sparse attention: an indexer scores every token, and picks these
    )
    index_heads: PositiveCount = 0
    index_dim: PositiveCount = 0

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.kv_heads > self.heads:
            raise ValueError(f"kv_heads ({self.kv_heads}) exceeds heads ({self.heads})")
        if self.kv_rank and not 0 < self.rope_dim < self.head_dim:
            raise ValueError("rope_dim must be given, and under head_dim, for latent attention")
        return self

    @property
    def value_width(self) -> int:
        return self.value_dim or self.head_dim

    @property
    def cached_values(self) -> tuple[int, int]:
        """Key values and value values for one token."""
        if self.kv_rank:
            return self.kv_rank + self.rope_dim, 0
        return self.kv_heads * self.head_dim, self.kv_heads * self.value_width

    @property
    def pair_flops(self) -> int:
        """Counts them for one query and one key: its score, and its value's part in the result."""
        return 2 * self.heads * (self.head_dim + self.value_width)

    @property
    def rotated_values(self) -> int:
        if self.kv_rank:
            return (self.heads + 1) * self.rope_dim
        return (self.heads + self.kv_heads * (not self.shares_cache)) * self.head_dim

    def matrices(self, hidden: int) -> list[Matrix]:
        queries, attended = self.heads * self.head_dim, self.heads * self.value_width
        if self.kv_rank:
            expanded = self.heads * (self.head_dim - self.rope_dim) + attended
            shapes = [(hidden, self.q_rank), (self.q_rank, queries)] if self.q_rank else [(hidden, queries)]
            shapes += [(hidden, self.kv_rank + self.rope_dim), (self.kv_rank, expanded)]
        else:
            keys, values = (0, 0) if self.shares_cache else self.cached_values
            shapes = [(hidden, queries + keys + values * (not self.keys_as_values))]
        matrices = [Matrix("QKV projection", *shape) for shape in shapes]
        if self.output_gate:
            matrices.append(Matrix("Attention gate", hidden, attended))
        if self.index_dim:
            matrices.append(Matrix("Indexer", self.q_rank or hidden, self.index_heads * self.index_dim))
            matrices.append(Matrix("Indexer", hidden, self.index_dim))
        return [*matrices, Matrix("Output projection", attended, hidden)]


class Recurrent(Validated):
    """Linear attention, a state-space layer or a short convolution: a fixed state in place of a KV cache.

    For Mamba-2, the four sizes are its groups, heads, state size and head size.
    """

    kind: Mixer
    count: Size
    key_heads: PositiveCount = 0
    value_heads: PositiveCount = 0
    key_dim: PositiveCount = 0
    value_dim: PositiveCount = 0
    conv_kernel: PositiveCount = 0

    @model_validator(mode="after")
    def _has_its_sizes(self) -> Self:
        if self.kind != "short-conv" and not (self.key_heads and self.matrix_state):
            raise ValueError(f"the heads of its {self.kind} layers, or their sizes, are missing")
        return self

    @property
    def title(self) -> str:
        return {"mamba2": "Mamba", "short-conv": "Convolution"}.get(self.kind, "Linear attention")

    @property
    def matrix_state(self) -> int:
        return self.value_heads * self.key_dim * self.value_dim

    @property
    def scan_flops(self) -> int:
        """For one token, the state decays, is updated and is read. The delta rule reads it once more."""
        return self.matrix_state * (7 if self.kind in ("gated-deltanet", "kda") else 5)

    def conv_channels(self, hidden: int) -> int:
        if self.kind == "short-conv":
            return hidden
        return 2 * self.key_heads * self.key_dim + self.value_heads * self.value_dim

    def state_values(self, hidden: int) -> int:
        """Counts them for one sequence."""
        return self.matrix_state + max(self.conv_kernel - 1, 0) * self.conv_channels(hidden)

    def matrices(self, hidden: int) -> list[Matrix]:
        channels, values = self.conv_channels(hidden), self.value_heads * self.value_dim or hidden
        shapes = {
            "gated-deltanet": [(hidden, channels + values + 2 * self.value_heads)],
            "kda": [(hidden, channels + self.value_heads + 2 * self.key_dim), (self.key_dim, 2 * values)],
            "lightning": [(hidden, channels + values)],
            "mamba2": [(hidden, channels + values + self.value_heads)],
            "short-conv": [(hidden, 3 * hidden)],
        }[self.kind]
        return [
            *(Matrix(f"{self.title} input projection", *shape) for shape in shapes),
            Matrix(f"{self.title} output projection", values, hidden),
        ]


class Mlp(Validated):
    kind: Literal["mlp"] = "mlp"
    count: Size
    width: Size
    gated: bool = True

    def matrices(self, hidden: int) -> list[Matrix]:
        return _mlp(("MLP gate", "MLP up", "MLP down"), hidden, self.width, self.gated)


class Mixture(Validated):
    kind: Literal["experts"] = "experts"
    count: Size
    experts: Size
    active: Size
    width: Size
    shared_width: PositiveCount = 0  # all shared experts side by side
    latent: PositiveCount = 0  # where the experts work at less than the hidden size
    gated: bool = True

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.active > self.experts:
            raise ValueError(f"active experts ({self.active}) exceed experts ({self.experts})")
        return self

    def matrices(self, hidden: int) -> list[Matrix]:
        """Those that every token passes through."""
        matrices = [Matrix("Router", hidden, self.experts)]
        if self.latent:
            name = "Expert latent projections"
            matrices += [Matrix(name, hidden, self.latent), Matrix(name, self.latent, hidden)]
        if self.shared_width:
            matrices += _mlp(("Shared experts",) * 3, hidden, self.shared_width, self.gated)
        return matrices

    def expert_matrices(self, hidden: int) -> list[Matrix]:
        """Lists those of one routed expert."""
        return _mlp(("Experts",) * 3, self.latent or hidden, self.width, self.gated)


class LayerEmbedding(Validated):
    """Gemma's per-layer input: a row of a vocabulary × width table, gated into the layer's output."""

    kind: Literal["layer-embedding"] = "layer-embedding"
    count: Size
    width: Size

    def matrices(self, hidden: int) -> list[Matrix]:
        return _mlp(("Per-layer embedding",) * 3, hidden, self.width, gated=True)


LayerKind = Annotated[Attention | Recurrent | Mlp | Mixture | LayerEmbedding, Field(discriminator="kind")]


def _mlp(names: tuple[str, str, str], hidden: int, width: int, gated: bool) -> list[Matrix]:
    gate, up, down = names
    return [Matrix(gate, hidden, width)] * gated + [Matrix(up, hidden, width), Matrix(down, width, hidden)]

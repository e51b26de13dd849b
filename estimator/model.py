"""The shape of a decoder-only transformer, and the weights that follow from it."""

from typing import Self

from pydantic import Field, model_validator

from estimator.record import Count, Figure, Record, Size


class Model(Record):
    name: str = Field(min_length=1)
    layers: Size
    hidden: Size
    heads: Size
    kv_heads: Size
    head_dim: Size  # of queries and keys
    intermediate: Size
    vocab: Size
    value_dim: Size | None = None  # where it differs from head_dim
    tied_embeddings: bool = False
    gated_mlp: bool = True

    experts: Count = 0
    active_experts: Count = 0
    expert_intermediate: Count = 0
    shared_intermediate: Count = 0  # all shared experts side by side
    dense_layers: Count = 0  # a mixture's layers that have a plain MLP
    native_expert_bits: Figure | None = None  # experts released quantised, which conversions keep

    sliding_window: Count = 0
    sliding_layers: Count = 0

    kv_rank: Count = 0  # above zero for latent attention
    q_rank: Count = 0
    rope_dim: Count = 0

    parameters: int = Field(default=0, ge=0)  # counted from the shape when not given
    file_quant: str | None = None  # of the file that this shape was read from
    file_bytes: int | None = Field(default=None, gt=0)
    family: str | None = None  # llama.cpp's name for the architecture
    hf_id: str | None = None
    aliases: tuple[str, ...] = ()
    source: str = ""
    assumptions: tuple[str, ...] = ()  # what its file or header left open

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.kv_heads > self.heads:
            raise ValueError(f"kv_heads ({self.kv_heads}) exceeds heads ({self.heads})")
        if self.experts and not 0 < self.active_experts <= self.experts:
            raise ValueError(f"active_experts must be between 1 and experts ({self.experts})")
        if self.experts and not self.expert_intermediate:
            raise ValueError("expert_intermediate is missing")
        for field in ("dense_layers", "sliding_layers"):
            if getattr(self, field) > self.layers:
                raise ValueError(f"{field} exceeds layers ({self.layers})")
        if self.sliding_layers and not self.sliding_window:
            raise ValueError("sliding_window is missing")
        if self.kv_rank and not 0 < self.rope_dim < self.head_dim:
            raise ValueError("rope_dim must be given, and under head_dim, for latent attention")
        if not self.parameters:
            self.__dict__["parameters"] = self.counted_parameters
        return self

    def from_file(self, quant: str | None, weight_bytes: int | None) -> Self:
        """A copy that knows its file: in that format, the real size wins over the nominal one."""
        return self.model_copy(update={"file_quant": quant, "file_bytes": weight_bytes})

    @property
    def value_width(self) -> int:
        return self.value_dim or self.head_dim

    @property
    def expert_layers(self) -> int:
        return self.layers - self.dense_layers if self.experts else 0

    @property
    def mlp_matrices(self) -> int:
        return 3 if self.gated_mlp else 2

    @property
    def qkv_width(self) -> int:
        """Values that the query, key and value projections put out for one token."""
        return self.heads * self.head_dim + self.kv_heads * (self.head_dim + self.value_width)

    @property
    def qkv_weights(self) -> int:
        """In one layer."""
        if not self.kv_rank:
            return self.hidden * self.qkv_width
        query_width = self.heads * self.head_dim
        query = (self.hidden + query_width) * self.q_rank if self.q_rank else self.hidden * query_width
        compress = self.hidden * (self.kv_rank + self.rope_dim)
        expand = self.kv_rank * self.heads * (self.head_dim - self.rope_dim + self.value_width)
        return query + compress + expand

    @property
    def cached_values(self) -> tuple[int, int]:
        """Key values and value values that one layer keeps for one token."""
        if self.kv_rank:
            return self.kv_rank + self.rope_dim, 0
        return self.kv_heads * self.head_dim, self.kv_heads * self.value_width

    @property
    def embedding_weights(self) -> int:
        """The input embedding, and equally the LM head."""
        return self.vocab * self.hidden

    @property
    def expert_weights(self) -> int:
        """All routed experts in all layers."""
        return self.expert_layers * self.experts * self.mlp_matrices * self.hidden * self.expert_intermediate

    @property
    def layer_weights(self) -> int:
        """What every token passes through in all layers: everything but the routed experts."""
        attention = self.qkv_weights + self.heads * self.value_width * self.hidden
        norms = 2 * self.hidden
        mlp = self.mlp_matrices * self.hidden * self.intermediate
        router_and_shared = self.hidden * (self.experts + self.mlp_matrices * self.shared_intermediate)
        return (
            self.layers * (attention + norms)
            + (self.layers - self.expert_layers) * mlp
            + self.expert_layers * router_and_shared
        )

    @property
    def counted_parameters(self) -> int:
        """From the shape alone, so without biases and extra norms."""
        embeddings = self.embedding_weights * (1 if self.tied_embeddings else 2)
        return self.layer_weights + self.expert_weights + embeddings + self.hidden

    @property
    def active_parameters(self) -> int:
        """Those that one token uses."""
        idle_share = 1 - self.active_experts / self.experts if self.experts else 0
        return round(self.parameters - idle_share * self.expert_weights)

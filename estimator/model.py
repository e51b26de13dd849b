"""A decoder as a list of layer kinds, and the weights that follow from it."""

from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from estimator.layers import Attention, LayerEmbedding, LayerKind, Mixture, Mlp, Recurrent
from estimator.record import PositiveFigure, Size, Validated


class Model(Validated):
    name: str = Field(min_length=1)
    layers: Size  # as llama.cpp counts them: most hold two kinds, such as attention and an MLP
    hidden: Size
    vocab: Size
    layer_kinds: tuple[LayerKind, ...]
    tied_embeddings: bool = False
    native_expert_bits: PositiveFigure | None = None  # experts released quantised, which conversions keep
    context_tokens: Size | None = None  # that it was trained for
    release_year: Size | None = None

    parameters: int = Field(default=0, ge=0)  # counted from the shape when not given
    coarse: bool = False  # only its size is known, and the shape is borrowed
    file_quant: str | None = None  # of the file that this shape was read from
    file_bytes: int | None = Field(default=None, gt=0)
    family: str | None = None  # llama.cpp's name for the architecture
    hf_id: str | None = None
    aliases: tuple[str, ...] = ()
    source: str = ""
    assumptions: tuple[str, ...] = ()  # what its file or header left open

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.attention:
            raise ValueError(
                "it has no attention layer, and only transformers and their hybrids are modelled"
            )
        if sum(isinstance(kind, Mixture) for kind in self.layer_kinds) > 1:
            raise ValueError("its layers differ in their experts, which is not modelled")
        if any(kind.count > self.layers for kind in self.layer_kinds):
            raise ValueError(f"a kind of layer is counted more often than there are layers ({self.layers})")
        if not self.parameters:
            self.__dict__["parameters"] = self.counted_parameters
        return self

    def from_file(self, quant: str | None, weight_bytes: int | None) -> Self:
        """A copy that knows its file: in that format, the real size wins over the nominal one."""
        return self.model_copy(update={"file_quant": quant, "file_bytes": weight_bytes})

    @cached_property
    def attention(self) -> tuple[Attention, ...]:
        """The most common kind first."""
        kinds = (kind for kind in self.layer_kinds if isinstance(kind, Attention))
        return tuple(sorted(kinds, key=lambda kind: -kind.count))

    @cached_property
    def recurrent(self) -> tuple[Recurrent, ...]:
        return tuple(kind for kind in self.layer_kinds if isinstance(kind, Recurrent))

    @cached_property
    def mixture(self) -> Mixture | None:
        return next((kind for kind in self.layer_kinds if isinstance(kind, Mixture)), None)

    @property
    def heads(self) -> int:
        return self.attention[0].heads

    @property
    def kv_heads(self) -> int:
        return self.attention[0].kv_heads

    @property
    def head_dim(self) -> int:
        return self.attention[0].head_dim

    @property
    def experts(self) -> int:
        return self.mixture.experts if self.mixture else 0

    @property
    def active_experts(self) -> int:
        return self.mixture.active if self.mixture else 0

    @property
    def expert_layers(self) -> int:
        return self.mixture.count if self.mixture else 0

    def expert_layers_in(self, first_layers: int) -> int:
        """A few layers without experts come first, as in DeepSeek. Many are spread among the rest, as in Llama 4."""
        others = self.layers - self.expert_layers
        if others < self.layers / 4:
            return min(max(first_layers - others, 0), self.expert_layers)
        return min(first_layers, self.layers) * self.expert_layers // self.layers

    @property
    def state_values(self) -> int:
        """What the recurrent layers keep for one sequence."""
        return sum(kind.count * kind.state_values(self.hidden) for kind in self.recurrent)

    @property
    def embedding_weights(self) -> int:
        """The input embedding, and equally the LM head."""
        return self.vocab * self.hidden

    @cached_property
    def lookup_weights(self) -> int:
        """Tables of which a token reads one row: an untied input embedding, and per-layer embeddings."""
        per_layer = sum(
            kind.count * kind.width for kind in self.layer_kinds if isinstance(kind, LayerEmbedding)
        )
        return self.vocab * (per_layer + (0 if self.tied_embeddings else self.hidden))

    @cached_property
    def expert_weights(self) -> int:
        """Counts all routed experts in all layers."""
        matrices = self.mixture.expert_matrices(self.hidden) if self.mixture else []
        return self.expert_layers * self.experts * sum(matrix.weights for matrix in matrices)

    @cached_property
    def layer_weights(self) -> int:
        """What every token passes through in all layers, with a norm for each kind: all but routed experts."""
        convolutions = sum(k.count * k.conv_kernel * k.conv_channels(self.hidden) for k in self.recurrent)
        return convolutions + sum(
            kind.count * (self.hidden + sum(matrix.weights for matrix in kind.matrices(self.hidden)))
            for kind in self.layer_kinds
        )

    @cached_property
    def skippable_share(self) -> float:
        """Gives a share of `layer_weights`: the last layers, if they write no cache.

        Only a prompt's last token needs them.
        """
        sharing = [kind for kind in self.attention if kind.shares_cache]
        layers = sum(kind.count for kind in sharing)
        widest = max(
            (kind for kind in self.layer_kinds if isinstance(kind, Mlp)),
            key=lambda mlp: mlp.width,
            default=None,
        )
        weights = sum(
            kind.count * matrix.weights for kind in sharing for matrix in kind.matrices(self.hidden)
        )
        weights += layers * sum(matrix.weights for matrix in widest.matrices(self.hidden)) if widest else 0
        return min(weights / self.layer_weights, 0.9)

    @property
    def counted_parameters(self) -> int:
        """Counts them from the shape alone, so without biases and extra norms."""
        vocabulary = self.embedding_weights + self.lookup_weights
        return self.layer_weights + self.expert_weights + vocabulary + self.hidden

    @property
    def active_parameters(self) -> int:
        """Those that one token uses. As makers count them, the input embedding is among them."""
        idle_experts = self.expert_weights * (1 - self.active_experts / max(self.experts, 1))
        layer_tables = self.lookup_weights - (0 if self.tied_embeddings else self.embedding_weights)
        return round(self.parameters - idle_experts - layer_tables)

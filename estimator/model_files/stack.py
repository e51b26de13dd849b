"""Reads a shape layer by layer, and gives the kinds of layer that it comes to."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from estimator.model_files.families import Family
from estimator.vocabulary.shape import Shape

LATENT_HEAD_DIM = 128
LATENT_ROPE_DIM = 64
USUAL_CONV_KERNELS = {"short-conv": 3, "lightning": 0}

ShapeFields = dict[str, Any]


class Stack:
    """Reads a shape layer by layer, and notes what it has to assume."""

    def __init__(self, shape: Shape, family: Family) -> None:
        self.shape, self.family = shape, family
        self.layers = max(shape.layers - shape.draft_layers, 1)
        self.assumptions: dict[str, None] = {}
        self._window = family.window if shape.sliding_window is None else shape.sliding_window
        self._sliding = self._sliding_flags()

    def layer_kinds(self) -> list[ShapeFields]:
        kinds = Counter(tuple(kind.items()) for layer in range(self.layers) for kind in self._kinds_in(layer))
        return [dict(kind, count=count) for kind, count in kinds.items()]

    def _assume(self, sentence: str) -> None:
        self.assumptions[sentence] = None

    def _sliding_flags(self) -> list[bool]:
        shape, layers = self.shape, range(self.layers)
        if not self._window:
            return [False] * self.layers
        if isinstance(shape.sliding_pattern, tuple):
            return [bool(_at(shape.sliding_pattern, layer)) for layer in layers]
        period = shape.sliding_pattern or self.family.window_period
        flags = [not period or (layer + 1) % period > 0 for layer in layers]
        if shape.sliding_layers not in (None, sum(flags)) and not shape.shared_cache_layers:
            return [layer < (shape.sliding_layers or 0) for layer in layers]
        if not shape.sliding_pattern and shape.sliding_layers is None:
            self._assume(f"{sum(flags)} of {self.layers} layers are taken to use the sliding window.")
        return flags

    def _kinds_in(self, layer: int) -> Iterator[ShapeFields]:
        shape, family = self.shape, self.family
        heads, width = _at(shape.heads, layer), _at(shape.intermediate, layer)
        kv_heads = heads if shape.kv_heads is None else _at(shape.kv_heads, layer)
        period = 0 if isinstance(shape.kv_heads, tuple) else shape.attention_period or family.attention_period
        attends = bool(heads and kv_heads) and not (period and (layer + 1) % period)
        is_only_mlp = family.one_kind_a_layer and width
        if attends and not is_only_mlp:
            yield self._attention(layer, heads, kv_heads)
        if family.mixer and not is_only_mlp and (family.mixer_beside_attention or not attends):
            yield self._recurrent(heads)
        if self._has_experts(layer) and (width or not family.one_kind_a_layer):
            yield self._mixture(width)
        elif width:
            yield {"kind": "mlp", "width": width, "gated": family.gated_mlp}
        if embedding := shape.layer_embedding or family.layer_embedding:
            yield {"kind": "layer-embedding", "width": embedding}

    def _attention(self, layer: int, heads: int, kv_heads: int) -> ShapeFields:
        shape, family, slides = self.shape, self.family, self._sliding[layer]
        if shape.kv_heads is None:
            self._assume("KV heads are not stated; there are taken to be as many as heads.")
        key_dim = (slides and shape.sliding_key_dim) or shape.key_dim or shape.hidden // heads
        value_dim = (slides and (shape.sliding_value_dim or shape.sliding_key_dim)) or shape.value_dim
        first_sharing = self.layers - shape.shared_cache_layers
        index_dim = _at(shape.index_dim, layer)
        if top_k := _at(shape.top_k, layer):
            self._assume(
                f"Attention reads only the top {top_k:,} tokens. A runtime without sparse kernels reads them all."
            )
        return {
            "kind": "attention",
            "heads": heads,
            "kv_heads": kv_heads,
            "head_dim": key_dim,
            "value_dim": 0 if value_dim == key_dim else value_dim,
            "window": self._window * slides,
            "output_gate": shape.output_gate or family.output_gate,
            "keys_as_values": bool(shape.keys_as_values) and not slides,
            "shares_cache": layer >= min(first_sharing, family.shared_cache_from or first_sharing),
            "top_k": top_k,
            "index_heads": shape.index_heads if index_dim else 0,
            "index_dim": index_dim,
        } | (self._latent(heads) if shape.kv_rank else {})

    def _latent(self, heads: int) -> ShapeFields:
        shape = self.shape
        if not shape.rope_dim:
            self._assume(f"The RoPE size is taken to be {LATENT_ROPE_DIM}, as in DeepSeek's models.")
        rope_dim = shape.rope_dim or LATENT_ROPE_DIM
        latent = {"kv_heads": heads, "kv_rank": shape.kv_rank, "q_rank": shape.q_rank, "rope_dim": rope_dim}
        if shape.latent_key_dim:
            return latent | {"head_dim": shape.latent_key_dim, "value_dim": shape.latent_value_dim}
        if shape.key_dim == shape.kv_rank + rope_dim:  # the width of the compressed cache, not of a head
            self._assume(f"A latent head is taken to be {LATENT_HEAD_DIM} wide, as in DeepSeek's models.")
            return latent | {"head_dim": LATENT_HEAD_DIM + rope_dim, "value_dim": LATENT_HEAD_DIM}
        return latent

    def _recurrent(self, attention_heads: int) -> ShapeFields:
        shape, mixer = self.shape, self.family.mixer or ""
        kind = {"kind": mixer, "conv_kernel": shape.conv_kernel or USUAL_CONV_KERNELS.get(mixer, 4)}
        if mixer == "short-conv":
            return kind
        heads = shape.state_heads or attention_heads
        if mixer in ("kda", "lightning"):
            width = shape.linear_head_dim or shape.key_dim or shape.hidden // max(heads, 1)
            return kind | {"key_heads": heads, "value_heads": heads, "key_dim": width, "value_dim": width}
        return kind | {
            "key_heads": shape.state_groups or 1,
            "value_heads": heads,
            "key_dim": shape.state_size,
            "value_dim": shape.state_width // max(heads, 1),
        }

    def _has_experts(self, layer: int) -> bool:
        shape, pattern = self.shape, self.shape.expert_pattern
        in_pattern = _at(pattern, layer) if isinstance(pattern, tuple) else (layer + 1) % (pattern or 1) == 0
        return shape.experts > 1 and layer >= shape.dense_layers and bool(in_pattern)

    def _mixture(self, mlp_width: int) -> ShapeFields:
        shape, family = self.shape, self.family
        width = shape.expert_intermediate or mlp_width
        shared = shape.shared_intermediate or (shape.shared_experts or family.shared_experts) * width
        return {
            "kind": "experts",
            "experts": shape.experts,
            "active": shape.active_experts,
            "width": width,
            "shared_width": mlp_width if family.mlp_beside_experts else shared,
            "latent": shape.expert_latent,
            "gated": family.gated_mlp,
        }


def _at(values: int | tuple[int, ...], layer: int) -> int:
    """A list that ends early is taken to repeat."""
    return (values[layer % len(values)] if values else 0) if isinstance(values, tuple) else values

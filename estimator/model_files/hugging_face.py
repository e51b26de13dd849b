"""The keys of a Hugging Face config.json, as a shape."""

import math
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from estimator.model_files.families import Family
from estimator.record import MOST_LAYERS, Layers, PositiveCount, PositiveFigure, Size
from estimator.vocabulary.shape import Shape

LayerRole = Literal["full", "sliding", "sparse", "recurrent", "mlp", "experts"]
ROLES: dict[str, LayerRole] = {
    **dict.fromkeys(("full_attention", "attention", "hybrid", "*"), "full"),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), "sliding"),
    **dict.fromkeys(("deepseek_sparse_attention", "indexed_attention", "minimax_m3_sparse"), "sparse"),
    **dict.fromkeys(("linear_attention", "mamba", "conv", "M"), "recurrent"),
    **dict.fromkeys(("mlp", "-"), "mlp"),
    **dict.fromkeys(("moe", "E"), "experts"),
}
SPARSE, LINEAR = "sparse_attention_config", "linear_attn_config"

LayerCounts = Annotated[list[PositiveCount], Field(max_length=MOST_LAYERS)]
Names = Annotated[list[str] | str, Field(max_length=MOST_LAYERS)]


class UnknownLayer(ValueError):
    pass


class OwnLayer(BaseModel, extra="forbid", defer_build=True):
    """How transformers saves Gemma 4's layers that see the whole context."""

    head_dim: PositiveCount = 0
    num_key_value_heads: PositiveCount = 0


def _any_of(*keys: str | tuple[str, str], default: Any = 0) -> Any:
    choices = (key if isinstance(key, str) else AliasPath(*key) for key in keys)
    return Field(default=default, validation_alias=AliasChoices(*choices))


class Config(BaseModel, defer_build=True):
    """Keys that are null have been dropped."""

    num_hidden_layers: Layers | None = None
    hidden_size: Size
    num_attention_heads: Size
    vocab_size: Size
    max_position_embeddings: PositiveCount = 0
    tie_word_embeddings: bool | None = _any_of("tie_word_embeddings", "tie_embedding", default=None)
    layer_types: Names = _any_of("layer_types", "layers_block_type", "hybrid_override_pattern", default="")

    num_key_value_heads: Size | None = None
    head_dim: PositiveCount = _any_of("head_dim", "attention_head_dim")
    v_head_dim: PositiveCount = 0
    output_gate: bool = _any_of("attn_output_gate", "attention_output_gate", "mla_use_output_gate")
    global_head_dim: PositiveCount = 0
    num_global_key_value_heads: PositiveCount = 0
    per_layer_config: dict[int, OwnLayer] = {}
    attention_k_eq_v: bool = False
    num_kv_shared_layers: PositiveCount = 0
    use_double_wide_mlp: bool = False
    hidden_size_per_layer_input: PositiveCount = 0

    sliding_window: PositiveCount = _any_of("sliding_window", "attention_chunk_size", "sliding_window_size")
    use_sliding_window: bool = True
    sliding_window_pattern: PositiveCount | str = _any_of("sliding_window_pattern", "_sliding_window_pattern")
    hybrid_layer_pattern: LayerCounts = []
    swa_num_attention_heads: PositiveCount = 0
    swa_num_key_value_heads: PositiveCount = 0
    swa_head_dim: PositiveCount = 0
    swa_v_head_dim: PositiveCount = 0

    kv_lora_rank: PositiveCount = 0
    q_lora_rank: PositiveCount = 0
    qk_rope_head_dim: PositiveCount = 0
    qk_nope_head_dim: PositiveCount = 0

    index_topk: PositiveCount = _any_of("index_topk", "index_topk_blocks", (SPARSE, "sparse_topk_blocks"))
    index_block: Size = _any_of("index_block_size", (SPARSE, "sparse_block_size"), default=1)
    index_heads: PositiveCount = _any_of("index_n_heads", (SPARSE, "sparse_num_index_heads"))
    index_dim: PositiveCount = _any_of("index_head_dim", (SPARSE, "sparse_index_dim"))
    sparse_layers: LayerCounts = _any_of((SPARSE, "sparse_attention_freq"), default=[])
    indexer_types: Names = []

    full_attention_interval: PositiveCount = 0
    attention_layers: LayerCounts = _any_of("full_attn_idxs", "attn_layer_indices", default=[])
    attention_layers_from_1: LayerCounts = _any_of((LINEAR, "full_attn_layers"), default=[])
    attn_type_list: LayerCounts = []
    state_size: PositiveCount = _any_of(
        "linear_key_head_dim", "mamba_d_state", "ssm_state_size", "state_size"
    )
    state_groups: PositiveCount = _any_of("linear_num_key_heads", "mamba_n_groups", "n_groups")
    state_heads: PositiveCount = _any_of(
        "linear_num_value_heads",
        "mamba_n_heads",
        "mamba_num_heads",
        "linear_num_heads",
        (LINEAR, "num_heads"),
    )
    state_head_dim: PositiveCount | Literal["auto"] = _any_of(
        "linear_value_head_dim", "mamba_d_head", "mamba_head_dim"
    )
    mamba_d_ssm: PositiveCount = 0
    mamba_expand: PositiveCount = _any_of("mamba_expand", "expand")
    linear_head_dim: PositiveCount = _any_of("linear_head_dim", (LINEAR, "head_dim"))
    conv_kernel: PositiveCount = _any_of(
        *("linear_conv_kernel_dim", "mamba_d_conv", "conv_kernel", "conv_L_cache"),
        (LINEAR, "short_conv_kernel_size"),
    )

    intermediate_size: Size | LayerCounts = _any_of("block_ff_dim", "intermediate_size", "ffn_hidden_size")
    dense_intermediate_size: PositiveCount = _any_of("dense_intermediate_size", "intermediate_size_mlp")
    block_auto_adjust_ff_dim: bool = False
    block_ffn_dim_multiplier: PositiveFigure = 1
    block_multiple_of: Size = 256

    experts: PositiveCount = _any_of(
        "num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"
    )
    num_experts_per_tok: PositiveCount = _any_of(
        *("num_experts_per_tok", "num_experts_per_token", "experts_per_token", "top_k_experts"),
        *("moe_k", "moe_topk", "moe_top_k"),
    )
    moe_intermediate_size: PositiveCount = _any_of("moe_intermediate_size", "expert_intermediate_size")
    expert_latent: PositiveCount = _any_of("moe_latent_size", "routed_expert_hidden_size")
    shared_experts: PositiveCount = _any_of(
        "n_shared_experts", "num_shared_experts", "moe_num_shared_experts"
    )
    shared_intermediate: PositiveCount = _any_of(
        *("shared_expert_intermediate_size", "shared_intermediate_size"),
        *("moe_shared_expert_intermediate_size", "share_expert_dim"),
    )
    first_dense_layers: PositiveCount = _any_of(
        "first_k_dense_replace", "moe_layer_start_index", "num_dense_layers"
    )
    mlp_only_layers: LayerCounts = []
    mlp_layer_types: Names = []
    expert_step: PositiveCount | LayerCounts = _any_of(
        "decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq", "moe_layer_interval"
    )

    @classmethod
    def known_keys(cls) -> set[str]:
        aliases = [getattr(field.validation_alias, "choices", ()) for field in cls.model_fields.values()]
        keys = (key if isinstance(key, str) else key.path[0] for choices in aliases for key in choices)
        return {*cls.model_fields, *keys}

    def shape(self, family: Family) -> Shape:
        roles = self._roles(family)
        heads, kv_heads = self.num_attention_heads, self.num_key_value_heads or self.num_attention_heads
        own = next(iter(self.per_layer_config.values()), OwnLayer())
        if any(roles[at : at + 1] != ["full"] or layer != own for at, layer in self.per_layer_config.items()):
            raise UnknownLayer("a shape of its own for some layers (per_layer_config)")
        global_head_dim = self.global_head_dim or own.head_dim
        kv_heads_by_role = {
            "full": self.num_global_key_value_heads or own.num_key_value_heads or kv_heads,
            "sliding": self.swa_num_key_value_heads or kv_heads,
            "sparse": kv_heads,
        }
        is_sparse = [
            bool(self.sparse_layers[layer : layer + 1] != [0] and (role == "sparse" or "sparse" not in roles))
            for layer, role in enumerate(roles)
        ]
        has_indexer = [self.indexer_types[layer : layer + 1] != ["shared"] for layer in range(len(roles))]
        state_head_dim = 0 if self.state_head_dim == "auto" else self.state_head_dim
        period = self.sliding_window_pattern
        stated_widths = self.intermediate_size if isinstance(self.intermediate_size, int) else 0
        return Shape.model_validate(
            {
                "layers": len(roles),
                "hidden": self.hidden_size,
                "vocab": self.vocab_size,
                "context_tokens": self.max_position_embeddings,
                "heads": [(role == "sliding" and self.swa_num_attention_heads) or heads for role in roles],
                "kv_heads": [kv_heads_by_role.get(role, 0) for role in roles],
                "key_dim": global_head_dim or self.head_dim,
                "value_dim": self.v_head_dim,
                "output_gate": self.output_gate,
                "keys_as_values": self.attention_k_eq_v,
                "shared_cache_layers": self.num_kv_shared_layers,
                "layer_embedding": self.hidden_size_per_layer_input,
                "sliding_window": self.sliding_window * self.use_sliding_window,
                "sliding_pattern": [role == "sliding" for role in roles]
                if self.layer_types or self.hybrid_layer_pattern
                else (period if isinstance(period, int) else len(period)),
                "sliding_key_dim": self.swa_head_dim or (global_head_dim and self.head_dim),
                "sliding_value_dim": self.swa_v_head_dim,
                "kv_rank": self.kv_lora_rank,
                "q_rank": self.q_lora_rank,
                "rope_dim": self.qk_rope_head_dim,
                "latent_key_dim": self.qk_rope_head_dim + self.qk_nope_head_dim,
                "latent_value_dim": self.v_head_dim,
                "top_k": [self.index_topk * self.index_block * sparse for sparse in is_sparse],
                "index_heads": self.index_heads,
                "index_dim": [
                    self.index_dim * all(flags) for flags in zip(is_sparse, has_indexer, strict=True)
                ],
                "state_size": self.state_size,
                "state_groups": self.state_groups,
                "state_heads": self.state_heads,
                "state_width": self.mamba_d_ssm
                or self.state_heads * state_head_dim
                or self.mamba_expand * self.hidden_size,
                "linear_head_dim": self.linear_head_dim,
                "conv_kernel": self.conv_kernel,
                "intermediate": [
                    self._mlp_width(layer, len(roles))
                    * (role in ("mlp", "experts") or not family.one_kind_a_layer)
                    for layer, role in enumerate(roles)
                ],
                "experts": self.experts,
                "active_experts": self.num_experts_per_tok,
                "expert_intermediate": self.moe_intermediate_size or stated_widths,
                "expert_latent": self.expert_latent,
                "shared_experts": self.shared_experts,
                "shared_intermediate": self.shared_intermediate,
                "dense_layers": 0 if self.mlp_layer_types else self.first_dense_layers,
                "expert_pattern": [role != "mlp" and self._has_experts(at) for at, role in enumerate(roles)],
            }
        )

    def _roles(self, family: Family) -> list[LayerRole]:
        if unknown := [name for name in self.layer_types if name not in ROLES]:
            raise UnknownLayer(f"layers of the kind {unknown[0][:40]!r}")
        roles = [ROLES[name] for name in self.layer_types][: self.num_hidden_layers]
        roles = roles or ["sliding" if slides else "full" for slides in self.hybrid_layer_pattern]
        roles = roles or ["full" if attends else "recurrent" for attends in self.attn_type_list]
        layers = range(self.num_hidden_layers or len(roles))
        if not roles:
            period = self.full_attention_interval or family.attention_period or 1
            attending = self.attention_layers or [number - 1 for number in self.attention_layers_from_1]
            attending = attending or list(layers[period - 1 :: period])
            roles = ["full" if layer in attending else "recurrent" for layer in layers]
        if "recurrent" in roles and not family.mixer:
            raise UnknownLayer("linear attention or state-space layers of an unknown kind")
        return [roles[layer % len(roles)] for layer in layers]

    def _mlp_width(self, layer: int, layers: int) -> int:
        stated = self.intermediate_size
        width = stated if isinstance(stated, int) else stated[layer % len(stated)] if stated else 0
        if self.block_auto_adjust_ff_dim:
            unrounded = int(self.block_ffn_dim_multiplier * int(2 * width / 3))
            width = self.block_multiple_of * math.ceil(unrounded / self.block_multiple_of)
        is_doubled = self.use_double_wide_mlp and layer >= layers - self.num_kv_shared_layers
        return (self.dense_intermediate_size or width) * (1 + is_doubled)

    def _has_experts(self, layer: int) -> bool:
        step = self.expert_step
        in_step = (layer + 1) % (step or 1) == 0 if isinstance(step, int) else step[layer : layer + 1] != [0]
        is_dense = layer in self.mlp_only_layers or self.mlp_layer_types[layer : layer + 1] == ["dense"]
        return in_step and not is_dense

"""A model's shape as its file or a start-up header states it. Both readers take their keys from here."""

from typing import Any

from pydantic import BaseModel, Field

PerLayer = int | tuple[int, ...]


def _stated_as(*keys: str, unstated: object = 0) -> Any:
    """The keys are those of llama.cpp's printed summary and the ends of GGUF's. The first that is there counts."""
    return Field(default=unstated, json_schema_extra={"keys": list(keys)})


class Shape(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """The meanings are GGUF's: a layer with no KV heads has no attention. A count that is not stated is 0."""

    arch: str | None = None  # llama.cpp's name for the architecture

    layers: int = _stated_as("block_count", "n_layer")  # only the first key always counts the draft layers
    hidden: int = _stated_as("n_embd", "embedding_length")
    vocab: int = _stated_as("n_vocab", "vocab_size")
    context_tokens: int = _stated_as("n_ctx_train", "context_length")
    draft_layers: int = _stated_as("nextn_predict_layers")  # among `layers`, but run only to speculate
    causal: bool = _stated_as("causal attn", "attention.causal", unstated=True)

    heads: PerLayer = _stated_as("n_head", "attention.head_count")
    kv_heads: PerLayer | None = _stated_as("n_head_kv", "attention.head_count_kv", unstated=None)
    key_dim: int = _stated_as("n_embd_head_k", "attention.key_length")
    value_dim: int = _stated_as("n_embd_head_v", "attention.value_length")
    output_gate: bool = False
    keys_as_values: bool | None = None  # in the layers that see the whole context
    shared_cache_layers: int = _stated_as("attention.shared_kv_layers")
    layer_embedding: int = _stated_as("embedding_length_per_layer_input")

    sliding_window: int | None = _stated_as("n_swa", "attention.sliding_window", unstated=None)
    sliding_pattern: PerLayer = _stated_as("attention.sliding_window_pattern")  # a period, or a flag a layer
    sliding_layers: int | None = _stated_as("swa layers", unstated=None)
    sliding_key_dim: int = _stated_as("attention.key_length_swa")
    sliding_value_dim: int = _stated_as("attention.value_length_swa")

    kv_rank: int = _stated_as("n_lora_kv", "attention.kv_lora_rank")
    q_rank: int = _stated_as("n_lora_q", "attention.q_lora_rank")
    rope_dim: int = _stated_as("n_rot", "rope.dimension_count")
    latent_key_dim: int = _stated_as("n_embd_head_k_mla", "attention.key_length_mla")
    latent_value_dim: int = _stated_as("n_embd_head_v_mla", "attention.value_length_mla")
    top_k: PerLayer = _stated_as("attention.indexer.top_k")
    index_heads: int = _stated_as("attention.indexer.head_count")
    index_dim: PerLayer = _stated_as("attention.indexer.key_length")

    attention_period: int = _stated_as("full_attention_interval")
    state_size: int = _stated_as("ssm_d_state", "ssm.state_size")
    state_groups: int = _stated_as("ssm_n_group", "ssm.group_count")
    state_heads: int = _stated_as("ssm_dt_rank", "ssm.time_step_rank")
    state_width: int = _stated_as("ssm_d_inner", "ssm.inner_size")
    linear_head_dim: int = _stated_as("kda.head_dim")
    conv_kernel: int = _stated_as("shortconv.l_cache", "ssm_d_conv", "ssm.conv_kernel")

    intermediate: PerLayer = _stated_as("n_ff", "feed_forward_length")
    experts: int = _stated_as("n_expert", "expert_count")
    active_experts: int = _stated_as("n_expert_used", "expert_used_count")
    expert_intermediate: int = _stated_as("n_ff_exp", "expert_feed_forward_length")
    expert_latent: int = _stated_as("moe_latent_size")
    shared_experts: int = _stated_as("n_expert_shared", "expert_shared_count")
    shared_intermediate: int = _stated_as("n_ff_shexp", "expert_shared_feed_forward_length")
    dense_layers: int = _stated_as("n_layer_dense_lead", "leading_dense_block_count")
    expert_pattern: PerLayer = _stated_as("interleave_moe_layer_step")  # a period, or a flag a layer


SHAPE_KEYS: dict[str, list[str]] = {
    name: field.json_schema_extra["keys"]  # type: ignore[index,misc]
    for name, field in Shape.model_fields.items()
    if field.json_schema_extra
}

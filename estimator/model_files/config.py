"""A model from a Hugging Face config.json, or from the params.json of ExecuTorch and Meta's checkpoints."""

import json
import math
import re
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from estimator.errors import EstimateError, field_problems
from estimator.model import Model
from estimator.model_files.header import model_from_header, refuse_other_architectures
from estimator.record import Count, Figure, Size

NESTED_TEXT_KEYS = ("text_config", "llm_config", "language_config", "thinker_config")
STATE_KEYS = ("state_size", "mamba_d_state", "ssm_state_size", "linear_num_key_heads", "conv_L_cache")
MIXTURE_KEY = re.compile("expert|moe")
# Hugging Face's model types that llama.cpp names otherwise.
FAMILIES = {
    "gpt_oss": "gpt-oss",
    "gpt_neox": "gptneox",
    "phi": "phi2",
    "mistral": "llama",
    "mixtral": "llama",
}


def _any_of(*keys: str) -> Any:
    return Field(default=None, validation_alias=AliasChoices(*keys))


class Config(BaseModel, defer_build=True):
    """Hugging Face's keys."""

    num_hidden_layers: Size
    hidden_size: Size
    num_attention_heads: Size
    intermediate_size: Size
    vocab_size: Size
    model_type: str = ""
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    tie_word_embeddings: bool | None = None

    experts: Count | None = _any_of("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
    num_experts_per_tok: Count | None = _any_of(
        "num_experts_per_tok", "experts_per_token", "moe_k", "moe_topk"
    )
    moe_intermediate_size: Count | None = None
    shared_experts: Count | None = _any_of("n_shared_experts", "num_shared_experts", "moe_num_shared_experts")
    shared_intermediate: Count | None = _any_of("shared_expert_intermediate_size", "shared_intermediate_size")
    first_dense_layers: Count | None = _any_of(
        "first_k_dense_replace", "moe_layer_start_index", "num_dense_layers"
    )
    mlp_only_layers: list[int] | None = None
    expert_layer_step: Size | None = _any_of(
        "decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq", "moe_layer_interval"
    )
    intermediate_size_mlp: Size | None = None  # Llama 4, whose intermediate_size is an expert's

    sliding_window: Count | None = _any_of("sliding_window", "attention_chunk_size")
    use_sliding_window: bool = True
    sliding_window_pattern: Size | str | None = None
    layer_types: list[str] | None = None

    kv_lora_rank: Count | None = None
    q_lora_rank: Count | None = None
    qk_rope_head_dim: Count = 0
    qk_nope_head_dim: Count = 0
    v_head_dim: Size | None = None

    def model(self, name: str) -> Model:
        layers, assumptions = self.num_hidden_layers, []
        key_dim = self.qk_rope_head_dim + self.qk_nope_head_dim if self.kv_lora_rank else self.head_dim
        if not key_dim:
            assumptions.append("head_dim is not stated; it is taken to be hidden_size / num_attention_heads.")
        if self.tie_word_embeddings is None:
            assumptions.append(
                "tie_word_embeddings is not stated; it is taken to be true, as transformers does."
            )
        if self.experts and self.experts > 1 and not self.num_experts_per_tok:
            raise EstimateError(f"{name} cannot be used: num_experts_per_tok is missing.")
        sliding_layers = None
        if self.layer_types:
            sliding_layers = sum(
                kind in ("sliding_attention", "chunked_attention") for kind in self.layer_types
            )
        elif isinstance(self.sliding_window_pattern, int):
            sliding_layers = layers - layers // self.sliding_window_pattern
        plain_layers = (self.first_dense_layers or 0) + len(self.mlp_only_layers or ())
        model_type = self.model_type.removesuffix("_text")
        return model_from_header(
            name,
            source="its config.json",
            assumptions=assumptions,
            arch=FAMILIES.get(model_type, model_type.replace("_", "")) or None,
            layers=layers,
            hidden=self.hidden_size,
            vocab=self.vocab_size,
            heads=self.num_attention_heads,
            kv_heads=self.num_key_value_heads,
            key_dim=key_dim,
            value_dim=self.v_head_dim,
            intermediate=self.intermediate_size_mlp or self.intermediate_size,
            tied_embeddings=self.tie_word_embeddings is not False,
            experts=self.experts,
            active_experts=self.num_experts_per_tok,
            expert_intermediate=self.moe_intermediate_size or self.intermediate_size,
            shared_experts=1 if self.intermediate_size_mlp else self.shared_experts,
            shared_intermediate=self.shared_intermediate,
            dense_layers=layers - (layers - plain_layers) // (self.expert_layer_step or 1),
            sliding_window=self.sliding_window if self.use_sliding_window else None,
            sliding_layers=sliding_layers,
            kv_rank=self.kv_lora_rank,
            q_rank=self.q_lora_rank,
            rope_dim=self.qk_rope_head_dim,
        )


class Params(BaseModel, defer_build=True):
    """The keys of ExecuTorch's and Meta's ModelArgs."""

    dim: Size
    n_layers: Size
    n_heads: Size
    vocab_size: Size
    n_kv_heads: Size | None = None
    head_dim: Size | None = None
    hidden_dim: Size | None = None
    multiple_of: Size | None = None
    ffn_dim_multiplier: Figure | None = None
    moe: bool = False
    num_experts: Count | None = None
    num_activated_experts: Count | None = None
    sliding_window: Count | None = None

    def model(self, name: str) -> Model:
        intermediate = self.hidden_dim
        if intermediate is None:
            if self.multiple_of is None:
                raise EstimateError(f"{name} cannot be used: hidden_dim is missing, and so is multiple_of.")
            unrounded = int((self.ffn_dim_multiplier or 1) * int(8 * self.dim / 3))
            intermediate = self.multiple_of * math.ceil(unrounded / self.multiple_of)
        if self.moe and not (self.num_experts and self.num_activated_experts):
            raise EstimateError(f"{name} cannot be used: num_experts or num_activated_experts is missing.")
        return model_from_header(
            name,
            source="its params.json",
            assumptions=[] if self.head_dim else ["head_dim is not stated; it is taken to be dim / n_heads."],
            layers=self.n_layers,
            hidden=self.dim,
            vocab=self.vocab_size,
            heads=self.n_heads,
            kv_heads=self.n_kv_heads,
            key_dim=self.head_dim,
            intermediate=intermediate,
            experts=self.num_experts if self.moe else None,
            active_experts=self.num_activated_experts,
            sliding_window=self.sliding_window,
        )


def model_in_json(content: bytes, path: Path) -> Model:
    try:
        keys = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise EstimateError(
            f"{path.name} is no config.json, params.json or GGUF file. As JSON, it fails with: {error}."
        ) from None
    if not isinstance(keys, dict):
        raise EstimateError(
            f"{path.name} is JSON, but no model: it should be an object with hidden_size or dim."
        )
    # A checkpoint's folder has the name, as every one of these files is called the same.
    name = path.parent.name if path.stem in ("config", "params") and path.parent.name else path.stem
    name = str(keys.get("_name_or_path") or "").rstrip("/").rpartition("/")[2].strip(".") or name
    types = [str(keys.get("model_type", ""))]
    while nested := next(
        (keys.pop(key) for key in NESTED_TEXT_KEYS if isinstance(keys.get(key), dict)), None
    ):
        keys = {"tie_word_embeddings": keys.get("tie_word_embeddings")} | nested
        types.append(str(keys.get("model_type", "")))
    has_state = any(keys.get(key) for key in STATE_KEYS) or "conv" in str(keys.get("layer_types"))
    refuse_other_architectures(name, types, has_state, is_encoder=bool(keys.get("is_encoder_decoder")))
    try:
        model = (Params if "dim" in keys else Config).model_validate(keys).model(name)
    except ValidationError as error:
        raise EstimateError(
            f"{path.name} cannot be used as a model: {field_problems(error)}. Correct that in the file."
        ) from None
    of_experts = [
        key for key, value in keys.items() if MIXTURE_KEY.search(key) and type(value) is int and value > 1
    ]
    if of_experts and not model.experts and "dim" not in keys:
        raise EstimateError(
            f"{path.name} has {of_experts[0]}, so it is a mixture, but no count of experts that is known here. "
            "Add num_experts and num_experts_per_tok to the file."
        )
    return model

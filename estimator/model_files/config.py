"""A model from a Hugging Face config.json, or from the params.json of ExecuTorch and Meta's checkpoints."""

import json
import math
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from estimator.errors import EstimateError, field_problems
from estimator.model import Model
from estimator.model_files.families import Family
from estimator.model_files.header import model_of_shape, modelled_family, not_modelled
from estimator.model_files.hugging_face import Config, Names, UnknownLayer
from estimator.model_files.searched import Searched
from estimator.record import Layers, PositiveCount, PositiveFigure, Size

NESTED_TEXT_KEYS = ("text_config", "llm_config", "language_config", "thinker_config")
MIXTURE_KEY = re.compile("expert|moe")
# Keys that may change the work or the cache, and those among them that are known not to.
STRUCTURAL_KEY = re.compile(
    "expert|moe|layer|head|_dim$|rank|window|kv|mamba|ssm|conv|linear|sparse|index|compress|attn|block|^hc_"
)
HARMLESS_KEY = re.compile(
    "norm|eps|bias|drop|loss|coef|dtype|rope|rotary|scal|factor|multiplier|softcap|act|init|mtp|nextn|token"
    "|router|group|chunk_size|^use_|max_window|overlap|pruned|implementation|vocab|qk_head_dim|local_block"
    "|^block_(dim|size|use)|^conv_dim|^num_heads|^index_(s|topk_)|altup|laurel|enable_moe|end_index|time_step|^is_"
)
UNMODELLED_KEYS = {
    "is_encoder_decoder": "an encoder",
    "compress_ratios": "attention over a compressed cache",
    "compress_rates": "attention over a compressed cache",
}
MOST_NAMED_KEYS = 8


class ModelArgs(BaseModel, defer_build=True):
    """The keys of ExecuTorch's and Meta's ModelArgs."""

    dim: Size
    n_layers: Layers
    n_heads: Size
    vocab_size: Size
    n_kv_heads: Size | None = None
    head_dim: Size | None = None
    hidden_dim: Size | None = None
    multiple_of: Size | None = None
    ffn_dim_multiplier: PositiveFigure = 1
    moe: bool = False
    num_experts: PositiveCount = 0
    num_activated_experts: PositiveCount = 0
    sliding_window: PositiveCount = 0
    layer_types: Names = []

    def as_config(self, name: str) -> dict[str, Any]:
        """Gives it in Hugging Face's keys, which newer params.json files use for hybrids as well."""
        intermediate = self.hidden_dim
        if intermediate is None:
            if self.multiple_of is None:
                raise EstimateError(f"{name} cannot be used: hidden_dim is missing, and so is multiple_of.")
            unrounded = int(self.ffn_dim_multiplier * int(8 * self.dim / 3))
            intermediate = self.multiple_of * math.ceil(unrounded / self.multiple_of)
        if self.moe and not (self.num_experts and self.num_activated_experts):
            raise EstimateError(f"{name} cannot be used: num_experts or num_activated_experts is missing.")
        model_type = "qwen3_5" if "linear_attention" in self.layer_types else ""
        return {
            "model_type": "lfm2" if "conv" in self.layer_types else model_type,
            "num_hidden_layers": self.n_layers,
            "hidden_size": self.dim,
            "num_attention_heads": self.n_heads,
            "num_key_value_heads": self.n_kv_heads,
            "intermediate_size": intermediate,
            "num_experts": self.num_experts * self.moe,
            "num_experts_per_tok": self.num_activated_experts,
        }


def model_in_json(content: bytes, path: Path) -> Model:
    try:
        keys = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise EstimateError(
            f"{path.name} is not a config.json, params.json or GGUF file. As JSON, it fails with: {error}."
        ) from None
    if not isinstance(keys, dict):
        raise EstimateError(
            f"{path.name} is JSON, but not a model: it should be an object with hidden_size or dim."
        )
    # A checkpoint's folder has the name, as every one of these files is called the same.
    name = path.parent.name if path.stem in ("config", "params") and path.parent.name else path.stem
    name = str(keys.get("_name_or_path") or "").rstrip("/").rpartition("/")[2].strip(".") or name
    types = [str(keys.get("model_type", ""))]
    while nested := next(
        (keys.pop(key) for key in NESTED_TEXT_KEYS if isinstance(keys.get(key), dict)), None
    ):
        keys = {"tie_word_embeddings": keys.get("tie_word_embeddings")} | nested
        types.append(str(keys.get("model_type", types[-1])))
    keys = {key: value for key, value in keys.items() if value is not None}
    if what := next((what for key, what in UNMODELLED_KEYS.items() if keys.get(key)), None):
        raise not_modelled(name, what)
    try:
        if "dim" in keys:
            renamed = ModelArgs.model_validate(keys).as_config(name)
            rest = {key: value for key, value in keys.items() if key in Config.known_keys()}
            rest |= {key: value for key, value in keys.items() if key not in ModelArgs.model_fields}
            family = modelled_family(name, [renamed["model_type"]])
            return _model(name, rest | renamed, family, "params.json")
        return _model(name, keys, modelled_family(name, types), "config.json")
    except UnknownLayer as error:
        raise not_modelled(name, str(error)) from None
    except ValidationError as error:
        raise EstimateError(f"{path.name} cannot be read as a model: {field_problems(error)}.") from None


def _model(name: str, keys: dict[str, Any], family: Family, file: str) -> Model:
    config = Config.model_validate(keys)
    if not (config.num_hidden_layers or config.layer_types):
        raise EstimateError(f"{name} cannot be read as a model: num_hidden_layers is missing.")
    unknown = [
        key
        for key in sorted(keys.keys() - Config.known_keys() - Searched.model_fields.keys())
        if keys[key] and STRUCTURAL_KEY.search(key) and not HARMLESS_KEY.search(key)
    ]
    of_experts = [
        key for key in unknown if MIXTURE_KEY.search(key) and type(keys[key]) is int and keys[key] > 1
    ]
    if (config.experts > 1 and not config.num_experts_per_tok) or (of_experts and not config.experts):
        raise EstimateError(
            f"{name!r} is a mixture of experts, but its {file} does not count its experts, or those that a token uses, "
            "under any key that is known here. So there is no figure."
        )
    assumptions, tied = [], config.tie_word_embeddings
    if unknown:
        named = ", ".join(key[:40] for key in unknown[:MOST_NAMED_KEYS])
        assumptions.append(
            f"These keys of its {file} are not modelled, and are taken to change nothing: {named}."
        )
    if not (config.head_dim or config.kv_lora_rank):
        assumptions.append("head_dim is not stated; it is taken to be the hidden size over the heads.")
    if tied is None and file == "config.json":
        tied = family.tied_embeddings
        assumptions.append(f"tie_word_embeddings is not stated; it is taken to be {str(tied).lower()}.")
    shape = config.shape(family)
    if "block_configs" in keys:
        shape = Searched.model_validate(keys).applied_to(shape)
    return model_of_shape(name, shape, family, f"its {file}", assumptions, tied=tied)

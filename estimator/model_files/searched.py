"""The `block_configs` of NVIDIA's Llama-Nemotron models, in which a search gave each layer its own shape."""

import math
from typing import Annotated

from pydantic import AliasPath, BaseModel, Field

from estimator.model_files.hugging_face import UnknownLayer
from estimator.record import MOST_LAYERS, PositiveFigure, Size
from estimator.vocabulary.shape import Shape

WIDTH_STEP = 256


class BlockConfig(BaseModel, defer_build=True):
    group: Size | None = Field(validation_alias=AliasPath("attention", "n_heads_in_group"))
    multiple: PositiveFigure | None = Field(validation_alias=AliasPath("ffn", "ffn_mult"))
    linear_attention: bool = Field(False, validation_alias=AliasPath("attention", "replace_with_linear"))
    linear_mlp: bool = Field(False, validation_alias=AliasPath("ffn", "replace_with_linear"))


class Searched(BaseModel, defer_build=True):
    num_attention_heads: Size
    block_configs: Annotated[list[BlockConfig], Field(min_length=1, max_length=MOST_LAYERS)]

    def applied_to(self, shape: Shape) -> Shape:
        if any(block.linear_attention or block.linear_mlp for block in self.block_configs):
            raise UnknownLayer("layers that are replaced with one matrix")
        kv_heads = (
            self.num_attention_heads // block.group if block.group else 0 for block in self.block_configs
        )
        widths = (int(2 * (block.multiple or 0) * shape.hidden / 3) for block in self.block_configs)
        rounded = (WIDTH_STEP * math.ceil(width / WIDTH_STEP) for width in widths)
        return shape.model_copy(update={"kv_heads": tuple(kv_heads), "intermediate": tuple(rounded)})

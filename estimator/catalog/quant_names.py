"""Finds a weight format by name, and works out its widths for one model."""

import re
from collections.abc import Mapping
from typing import Any

from estimator.catalog.match import Match, nearest_names
from estimator.model import Model
from estimator.quant import EXPORT_FAMILIES, NARROWEST_BITS, Quant
from estimator.vocabulary.quants import quant_key

QuantRow = dict[str, Any]

GGUF_FAMILIES = ("block", "k-quant", "i-quant")
Q8_0_BITS = 8.5
K_BLOCK = 256  # a head whose rows are no multiple of this falls back to Q8_0
# Recipes that widen some tensors of a standard format, such as UD-Q4_K_XL and Q6_K_L.
RECIPE = re.compile(r"(?:UD)?([IT]?Q\d(?:K[SM]?|XXS|XS|NL|S|M|0)?)(?:XL|L|M)?")
USUAL_OF_WIDTH = {
    **{"Q2": "Q2_K", "Q3": "Q3_K_M", "Q4": "Q4_K_M", "Q5": "Q5_K_M"},
    **{"IQ1": "IQ1_S", "IQ2": "IQ2_XS", "IQ3": "IQ3_XS", "IQ4": "IQ4_XS"},
}
INTERLEAVED = re.compile(r"R(?:4|8|16)$")  # ik_llama.cpp reorders the same blocks
MLX_GROUP = re.compile(r"(.+BIT)GS?(32|64|128)")
MLX_GROUP_BITS, MLX_USUAL_GROUP = 32, 64  # a scale and a bias for each group of weights
STATED_BITS = re.compile(r"(?:exl\d[-_ ]?)?(\d{1,2}(?:\.\d+)?)\s*bpw", re.IGNORECASE)


class QuantIndex:
    def __init__(self, rows: list[QuantRow], models: Mapping[str, Model]) -> None:
        """`models` holds those that the rows' file sizes were seen on."""
        self.names = tuple(dict.fromkeys(row["name"] for row in rows))
        self._models = models
        self._rows: dict[str, list[QuantRow]] = {}
        for row in rows:
            for name in (row["name"], *row.get("aliases", ())):
                self._rows.setdefault(quant_key(name), []).append(row)

    def find(self, name: str, model: Model) -> Match[Quant]:
        key = INTERLEAVED.sub("", quant_key(name))
        if key in self._rows:
            return Match(self._quant(self._rows[key], model))
        if usual := USUAL_OF_WIDTH.get(key):
            base = self._quant(self._rows[quant_key(usual)], model)
            note = f"{name} names several formats; it is counted as {usual}."
            return Match(base.model_copy(update={"assumptions": (*base.assumptions, note)}))
        if (recipe := RECIPE.fullmatch(key)) and (rows := self._rows.get(recipe[1].replace("Q8K", "Q80"))):
            base = self._quant(rows, model)
            note = f"{name} is a recipe that varies by model; it is counted as {base.name}."
            return Match(base.model_copy(update={"name": name, "assumptions": (*base.assumptions, note)}))
        if (grouped := MLX_GROUP.fullmatch(key)) and (rows := self._rows.get(grouped[1])):
            extra_bits = MLX_GROUP_BITS / int(grouped[2]) - MLX_GROUP_BITS / MLX_USUAL_GROUP
            widths = dict.fromkeys(("block_bits", "head_bits"), float(rows[0]["block_bits"]) + extra_bits)
            return Match(
                self._quant([rows[0] | widths | {"name": f"{rows[0]['name']}-g{grouped[2]}"}], model)
            )
        if (stated := STATED_BITS.fullmatch(name.strip())) and float(stated[1]) >= NARROWEST_BITS:
            widths = dict.fromkeys(
                ("layer_bits", "expert_bits", "head_bits", "embedding_bits"), float(stated[1])
            )
            return Match(Quant(name=name, family="i-quant", precision="int8", source="its name", **widths))
        return Match(
            reason=f"The catalog has no quantisation named {name!r}.",
            suggest=lambda: nearest_names(key, {key: rows[0]["name"] for key, rows in self._rows.items()}),
        )

    def _quant(self, rows: list[QuantRow], model: Model) -> Quant:
        row = next((row for row in rows if row.get("seen_on_model") == model.name), rows[0])
        family, block_bits = row["family"], float(row["block_bits"])
        layer_bits = expert_bits = block_bits
        head_bits = float(row["head_bits"])
        embedding_bits = head_bits if family in ("checkpoint", "mxfp4") else block_bits
        file_bits = None
        assumptions: tuple[str, ...] = ()
        if family in GGUF_FAMILIES:
            layer_bits = expert_bits = self._layer_bits(row)
            head_bits = head_bits if model.hidden % K_BLOCK == 0 else Q8_0_BITS
        elif family == "mxfp4" and model.experts:
            layer_bits = Q8_0_BITS
        elif family in EXPORT_FAMILIES and row.get("seen_on_model") == model.name:
            file_bits = float(row["file_bits"])
        if model.native_expert_bits and expert_bits != model.native_expert_bits:
            expert_bits = model.native_expert_bits
            assumptions = (f"The experts keep the {expert_bits:g} bits that {model.name} was released with.",)
        return Quant(
            name=row["name"],
            family=family,
            precision=row["precision"],
            layer_bits=layer_bits,
            expert_bits=expert_bits,
            head_bits=head_bits,
            embedding_bits=embedding_bits,
            file_bits=file_bits,
            source=row["source"],
            assumptions=assumptions,
        )

    def _layer_bits(self, row: QuantRow) -> float:
        """What a seen file leaves for its layers. Unlike the file's mean, this carries over to other models."""
        block_bits = float(row["block_bits"])
        seen = self._models.get(row.get("seen_on_model", ""))
        if seen is None:
            return block_bits
        vocabulary_bits = float(row["head_bits"]) + (0 if seen.tied_embeddings else block_bits)
        left = float(row["file_bits"]) * seen.parameters - vocabulary_bits * seen.embedding_weights
        return left / (seen.layer_weights + seen.expert_weights)

"""A weight format, and the width that it gives each part of a model."""

from typing import Literal, NamedTuple

from estimator.device import Precision
from estimator.model import Model
from estimator.record import PositiveFigure, Validated
from estimator.vocabulary.quants import BITS_BY_NAME

QuantFamily = Literal["float", "block", "k-quant", "i-quant", "mxfp4", "export", "qnn", "checkpoint"]

# A phone export holds wide embeddings and can hold two graphs, so its size says nothing of its traffic.
EXPORT_FAMILIES = ("export", "qnn")
NARROWEST_BITS = 1.0

SERVER_CACHE_TYPES = ("fp8", "fp8_e4m3", "fp8_e5m2", "int8")
CACHE_BITS = {
    **{name: BITS_BY_NAME[name] for name in ("f32", "f16", "bf16", "q8_0")},
    **dict.fromkeys(SERVER_CACHE_TYPES, 8.0),
    "q6_0": 6.5,  # ik_llama.cpp's
    **{name: BITS_BY_NAME[name] for name in ("q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl")},
}


class Quant(Validated):
    """A format as it applies to one model; `Catalog.find_quant` makes it."""

    name: str
    family: QuantFamily
    precision: Precision  # the narrowest arithmetic it can use
    layer_bits: PositiveFigure
    expert_bits: PositiveFigure
    head_bits: PositiveFigure
    embedding_bits: PositiveFigure
    file_bits: PositiveFigure | None = None  # an export's whole file, per parameter
    source: str = ""
    assumptions: tuple[str, ...] = ()


class Widths(NamedTuple):
    """Bits per weight of each part."""

    layers: float
    experts: float
    head: float
    embedding: float

    def stored_bytes(self, model: Model) -> float:
        bits = (
            model.layer_weights * self.layers
            + model.expert_weights * self.experts
            + model.embedding_weights * self.head
            + model.lookup_weights * self.embedding
        )
        return bits / 8


def weight_widths(model: Model, quant: Quant, weight_bytes: int | None) -> Widths:
    """The format's nominal widths, moved to add up to the real size where that is known."""
    nominal = Widths(quant.layer_bits, quant.expert_bits, quant.head_bits, quant.embedding_bits)
    if weight_bytes is None or quant.family in EXPORT_FAMILIES:
        return nominal
    nominal_bytes = nominal.stored_bytes(model)
    if model.experts:
        # Experts are nearly all of such a file, and mixed recipes narrow them first.
        expert_bits = nominal.experts + 8 * (weight_bytes - nominal_bytes) / max(model.expert_weights, 1)
        if model.expert_weights and expert_bits >= NARROWEST_BITS:
            return nominal._replace(experts=expert_bits)
    if model.tied_embeddings:
        # Some files store a tied matrix twice. The copy is looked up, not read.
        copy_bytes = model.embedding_weights * nominal.embedding / 8
        if weight_bytes > nominal_bytes + copy_bytes * 0.9:
            nominal_bytes += copy_bytes
    return Widths(*(bits * weight_bytes / nominal_bytes for bits in nominal))


def weights_stored_bytes(model: Model, quant: Quant, widths: Widths, weight_bytes: int | None) -> float:
    """What the weights take in memory."""
    if weight_bytes is not None:
        return weight_bytes
    if quant.file_bits is not None:
        return model.parameters * quant.file_bits / 8
    return widths.stored_bytes(model)

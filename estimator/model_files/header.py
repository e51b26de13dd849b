"""A model from the shape that a start-up header or a GGUF file states."""

from collections.abc import Sequence
from typing import Any

from estimator.catalog.model_names import unmodelled_reason
from estimator.errors import EstimateError
from estimator.model import Model

PerLayer = int | Sequence[int] | None

# Of each run of this many layers, one attends to the whole context and the rest to a window.
WINDOW_PERIODS = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2, "cohere2": 4, "exaone4": 4, "olmo2": 4, "llama4": 4}
# fmt: off
PLAIN_MLP_FAMILIES = frozenset({
    "gpt2", "gptj", "gptneox", "falcon", "mpt", "bloom", "starcoder", "starcoder2", "phi2", "nemotron",
    "codeshell", "arcee", "apertus", "opt",
})
# fmt: on
LATENT_HEAD_DIM = 128
LATENT_ROPE_DIM = 64
COUNT_TOLERANCE = 0.05


def model_from_header(
    name: str,
    *,
    parameters: float | None = None,
    arch: str | None = None,
    layers: int | None = None,
    hidden: int | None = None,
    vocab: int | None = None,
    heads: PerLayer = None,
    kv_heads: PerLayer = None,
    key_dim: int | None = None,
    value_dim: int | None = None,
    intermediate: PerLayer = None,
    experts: int | None = None,
    active_experts: int | None = None,
    expert_intermediate: int | None = None,
    shared_experts: int | None = None,
    shared_intermediate: int | None = None,
    dense_layers: int | None = None,
    sliding_window: int | None = None,
    sliding_layers: int | None = None,
    kv_rank: int | None = None,
    q_rank: int | None = None,
    rope_dim: int | None = None,
    state_size: int | None = None,
    causal: bool | None = None,
    tied_embeddings: bool | None = None,
    source: str = "its header",
    assumptions: Sequence[str] = (),
) -> Model:
    """What the header leaves open is settled by the parameter count, or listed among the assumptions."""
    refuse_other_architectures(name, [arch or ""], bool(state_size), causal is False)
    head_count, kv_head_count = _uniform(name, "heads", heads), _uniform(name, "KV heads", kv_heads)
    required = {"layers": layers, "hidden": hidden, "vocab": vocab, "heads": heads}
    required["intermediate"] = intermediate or expert_intermediate
    if missing := [field for field, value in required.items() if not value]:
        raise EstimateError(f"The header of {name!r} does not give: {', '.join(missing)}.")
    assert layers is not None
    assert hidden is not None
    assumptions = list(assumptions)
    if kv_heads is None:
        assumptions.append("KV heads are not stated; there are taken to be as many as heads.")
    shape: dict[str, Any] = {
        "name": name,
        "family": arch,
        "source": source,
        "layers": layers,
        "hidden": hidden,
        "vocab": vocab,
        "heads": head_count,
        "kv_heads": kv_head_count or head_count,
        "head_dim": key_dim or hidden // max(head_count, 1),
        "value_dim": value_dim or None,
        "intermediate": _uniform(name, "MLP width", intermediate) or expert_intermediate,
        "gated_mlp": arch not in PLAIN_MLP_FAMILIES,
    }
    if kv_rank:
        if not rope_dim:
            rope_dim = LATENT_ROPE_DIM
            assumptions.append(
                f"The RoPE size is not stated; it is taken to be {rope_dim}, as in DeepSeek's models."
            )
        shape |= {"kv_rank": kv_rank, "q_rank": q_rank or 0, "rope_dim": rope_dim}
        if key_dim == kv_rank + rope_dim:
            # These are the widths of the compressed cache, not of a head.
            shape |= {"head_dim": LATENT_HEAD_DIM + rope_dim, "value_dim": LATENT_HEAD_DIM}
            assumptions.append(
                f"A latent head is taken to be {LATENT_HEAD_DIM} wide, as in DeepSeek's models."
            )
    if experts and experts > 1:
        width = expert_intermediate or shape["intermediate"]
        shape |= {
            "experts": experts,
            "active_experts": active_experts or 0,
            "expert_intermediate": width,
            "shared_intermediate": shared_intermediate or (shared_experts or 0) * width,
            "dense_layers": dense_layers or 0,
            "native_expert_bits": 4.25 if arch == "gpt-oss" else None,
        }
    if sliding_window:
        if sliding_layers is None:
            period = WINDOW_PERIODS.get(arch or "")
            sliding_layers = layers - layers // period if period else layers
            assumptions.append(f"{sliding_layers} of {layers} layers are taken to use the sliding window.")
        shape |= {"sliding_window": sliding_window, "sliding_layers": sliding_layers}
    if tied_embeddings is None and not parameters:
        assumptions.append(
            "Whether embeddings are tied is not stated; the LM head is taken to be its own matrix."
        )
    shape["assumptions"] = tuple(assumptions)

    ties = (False, True) if tied_embeddings is None else (tied_embeddings,)
    candidates = [Model(**shape, tied_embeddings=tied) for tied in ties]
    if not parameters:
        return candidates[0]
    model = min(candidates, key=lambda model: abs(model.parameters - parameters))
    if abs(model.parameters / parameters - 1) > COUNT_TOLERANCE:
        raise EstimateError(
            f"The shape in the header of {name!r} adds up to {model.parameters / 1e9:.3g} B parameters, but "
            f"it has {parameters / 1e9:.3g} B: the header leaves out part of the architecture. Give its "
            "config.json as the model."
        )
    return model


def refuse_other_architectures(name: str, families: Sequence[str], has_state: bool, is_encoder: bool) -> None:
    if reason := next(filter(None, map(unmodelled_reason, families)), None):
        raise EstimateError(reason)
    if has_state or is_encoder:
        kind = "a state-space or hybrid model" if has_state else "an encoder"
        raise EstimateError(
            f"{name!r} is {kind}. The roofline covers decoder-only transformers, so it gives no figure."
        )


def _uniform(name: str, what: str, value: PerLayer) -> int:
    values = set(value) if isinstance(value, Sequence) else {value or 0}
    if len(values) > 1:
        raise EstimateError(
            f"The layers of {name!r} differ in their {what}. The roofline covers models whose layers are "
            "alike, so it gives no figure."
        )
    return values.pop() if values else 0

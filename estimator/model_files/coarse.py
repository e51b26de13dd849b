"""A stand-in for a model of which only the name and the size are known."""

import math
import re

from estimator.catalog import Catalog
from estimator.errors import EstimateError
from estimator.layers import Mixture, Mlp
from estimator.model import Model
from estimator.model_files.families import family_named
from estimator.model_files.header import modelled_family

ACTIVE_BILLIONS = re.compile(r"(?<![a-z0-9])a(\d{1,3}(?:[._]\d{1,2})?)([bm])(?![a-z0-9])")
MIXTURE_WORD = re.compile(r"moe|mixtral|(?<![a-z0-9])(?:\d{1,3}x\d{1,3}(?:\.\d)?b|\d{1,3}e)(?![a-z0-9])")
LARGEST_LIKELY_DENSE = 130e9  # of the larger models in the catalog, all but one are mixtures
LEAST_WIDTH = 32


def coarse_model(name: str, params_b: float, *, experts: int = 0, active_experts: int = 0) -> Model:
    """The shape of a catalog model of like size, with its MLPs or experts widened to match.

    `experts` and `active_experts` are a header's, if there is one. Otherwise the name tells a mixture.
    """
    lower, parameters = name.lower()[-200:], params_b * 1e9
    first_word = (lower.split() or [""])[0]  # llama-bench's names open with the architecture
    modelled_family(name, [lower, first_word])
    models = Catalog.bundled().models
    kin = [model for model in models if model.family == family_named(first_word).name]
    active = _active_parameters(lower)
    is_mixture = bool(experts > 1 or active or MIXTURE_WORD.search(lower))
    is_mixture = is_mixture or bool(kin and all(model.experts for model in kin))
    if not is_mixture and parameters > LARGEST_LIKELY_DENSE:
        raise EstimateError(
            f"{name!r} is not in the catalog. At {params_b:g} B parameters it is probably a mixture of experts, "
            "whose size says little of its speed. Give its config.json or its GGUF file."
        )
    plain = [model for model in models if model.kv_heads < model.heads and not model.recurrent]
    # Only a shape whose other weights leave room for MLPs or experts can be brought to this size.
    fitting = [
        model
        for model in (*kin, *plain)
        if bool(model.experts) == is_mixture
        and _fixed_weights(model) < 0.9 * min(parameters, active or parameters)
    ]
    if not fitting:
        raise EstimateError(f"{name!r} is not in the catalog, and is smaller than any model like it there.")

    def distance(model: Model) -> float:
        by_active = abs(math.log(model.active_parameters / active)) if active else 0
        return abs(math.log(model.parameters / parameters)) + by_active + (model not in kin)

    like = min(fitting, key=distance)
    room = parameters - _fixed_weights(like)
    active_share = (active - _fixed_weights(like)) / room if active else active_experts / max(experts, 1)
    if not is_mixture:
        doubt = "It is taken to be dense; a mixture of experts would be several times as fast."
    elif active_share:
        doubt = "It is a mixture of experts, and how many are active follows from its name or header."
    else:
        doubt = "It is a mixture of experts, and is taken to use the same share of them for each token."
    return Model(
        name=name,
        coarse=True,
        family=like.family,
        source=f"its size, and the shape of {like.name}",
        layers=like.layers,
        hidden=like.hidden,
        vocab=like.vocab,
        tied_embeddings=like.tied_embeddings,
        layer_kinds=[
            _resized(kind, room / (like.counted_parameters - _fixed_weights(like)), active_share)
            if isinstance(kind, Mixture if is_mixture else Mlp)
            else kind
            for kind in like.layer_kinds
        ],
        assumptions=(
            f"This prediction is coarse: only the size of {name} is known, so it borrows the shape of "
            f"{like.name}. {doubt}",
        ),
    )


def _active_parameters(name: str) -> float | None:
    """Reads them from the A3B of 30B-A3B."""
    found = ACTIVE_BILLIONS.search(name)
    return float(found[1].replace("_", ".")) * (1e9 if found[2] == "b" else 1e6) if found else None


def _fixed_weights(model: Model) -> int:
    """Counts all but a mixture's experts, or a dense model's MLPs."""
    mlps = (kind for kind in model.layer_kinds if isinstance(kind, Mlp))
    in_mlps = sum(kind.count * matrix.weights for kind in mlps for matrix in kind.matrices(model.hidden))
    return model.counted_parameters - (model.expert_weights or in_mlps)


def _resized(kind: Mlp | Mixture, scale: float, active_share: float) -> Mlp | Mixture:
    if isinstance(kind, Mixture) and active_share:
        experts = round(kind.active / min(active_share, 1))
        scale *= kind.experts / experts
        kind = kind.model_copy(update={"experts": experts})
    return kind.model_copy(update={"width": max(round(kind.width * scale), LEAST_WIDTH)})

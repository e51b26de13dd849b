"""The model and the weight format that a set-up stands for."""

import re

from estimator import EstimateError, Model
from estimator.catalog import Match
from estimator.catalog.model_names import SIZE_CLASS, unmodelled_reason
from estimator.catalog.ollama_tags import USUAL_QUANT, is_tag, model_of_tag, quant_of_tag
from estimator.catalog.own_names import own_name, words_beyond
from estimator.model_files.coarse import coarse_model
from estimator.model_files.header import model_from_header
from estimator.quant import Quant
from estimator.runtime import find_runtime
from estimator.vocabulary.quants import quant_in_name, spell_quant
from estimator.vocabulary.shape import Shape
from ingest.guesses import is_nameless
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.deploy import is_size_of
from roofwatch.diagnose.identity.gap import Gap

RELEASED_QUANTISED = re.compile(
    r"deepseek.?(?:r1|v[3-9])(?!.*(?:distill|qwen))|kimi.?k[2-9]|gpt.?oss|minimax.?m[2-9]", re.I
)


def find_model(setup: Setup, known: UserCatalog) -> tuple[Model | None, Gap | None]:
    gap = Gap("model")
    if setup.model:
        name = known.unaliased("model", setup.model)
        is_named_by_user = setup.origins.model in ("user", "directive") or name != setup.model
        match = known.catalog.find_model(
            name,
            params_b=None if is_named_by_user else setup.params_b,
            may_be_tag=setup.origins.model != "guess",
        )
        # A header's own shape outweighs a name that only looks right.
        if match.found and (
            is_named_by_user or not setup.architecture or is_size_of(match.found, setup.params_b)
        ):
            return match.found, None
        is_a_size = SIZE_CLASS.fullmatch(name.lower()) and setup.origins.model == "guess"
        gap = Gap("model", Match(reason=f"Which {name} model was it?") if is_a_size else match)
    if setup.architecture:
        try:
            return model_of_header(setup), None
        except EstimateError as error:
            gap = Gap("model", fixed_reason=str(error))
    return _coarse_model(setup, gap)


def name_of(setup: Setup, model: Model | None, known: UserCatalog) -> str | None:
    """The model's own name. `model` is only its shape, which fine-tunes share."""
    if model is None or setup.model is None:
        return model.name if model else setup.model
    if known.unaliased("model", setup.model) != setup.model:
        return setup.model
    name = own_name(setup.model, model)
    # A fine-tune's header often keeps the name of its base, and then only its file tells them apart.
    file = setup.model_file
    if setup.origins.model != "log" or not file or is_nameless(file):
        return name
    if known.find_model(file, setup.params_b).found == model:
        of_file = own_name(file, model)
        return name if name.casefold().startswith(of_file.casefold()) else of_file
    return "-".join([name, *words_beyond(file, f"{name} {setup.model}", model)])


def _coarse_model(setup: Setup, gap: Gap) -> tuple[Model | None, Gap | None]:
    """A stand-in of the size that the log gives."""
    header = setup.architecture or Shape()
    name = setup.model or header.arch
    if not (name and setup.params_b) or not header.causal or unmodelled_reason(f"{header.arch} {name}"):
        return None, gap
    try:
        return coarse_model(
            name, setup.params_b, experts=header.experts, active_experts=header.active_experts
        ), None
    except EstimateError as error:
        return None, gap if setup.architecture else Gap("model", fixed_reason=str(error))


def model_of_header(setup: Setup) -> Model:
    assert setup.architecture is not None
    parameters = setup.params_b and round(setup.params_b * 1e9)
    size = f"{setup.params_b:.3g}B" if setup.params_b else "model"
    name = setup.model or f"{setup.architecture.arch or 'Unnamed'} {size}"
    return model_from_header(name, setup.architecture, parameters)


def with_implied_quant(setup: Setup) -> Setup:
    """Takes it from the model's name, or the default of an Ollama tag or a server."""
    if setup.quant or not setup.model:
        return setup
    quant, words = quant_in_name(setup.model), setup.model
    if not quant and (is_tag(words) or (setup.runtime == "ollama" and model_of_tag(words))):
        quant = quant_of_tag(words)
    elif not quant and setup.runtime == "ollama" and "model" in dict(setup.guessed_from):
        quant, words = USUAL_QUANT, "ollama"
    elif not quant and _is_served_as_released(setup):
        quant = quant_in_name(setup.model_file or "") or "BF16"
    if not quant:
        return setup
    guessed_from = (*setup.guessed_from, ("quant", words))
    return setup.with_identity("guess", quant=spell_quant(quant)).model_copy(
        update={"guessed_from": guessed_from}
    )


def _is_served_as_released(setup: Setup) -> bool:
    """A server loads a checkpoint as it is, and one that was quantised says so in its name or to the server."""
    return (
        find_runtime(setup.runtime).is_server
        and "quantization" not in dict(setup.settings.other)
        and not RELEASED_QUANTISED.search(setup.model or "")
    )


def find_quant(setup: Setup, model: Model | None, known: UserCatalog) -> tuple[Quant | None, Gap | None]:
    if not setup.quant:
        return None, Gap("quant")
    if model is None:
        return None, None
    match = known.catalog.find_quant(find_runtime(setup.runtime).spell_quant(setup.quant), model)
    return match.found, None if match.found else Gap("quant", match)

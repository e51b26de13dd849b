"""The model and the weight format that the text gives a run."""

import re
from typing import NamedTuple

from estimator import Model
from estimator.catalog.model_names import SIZE_CLASS
from estimator.catalog.ollama_tags import is_tag
from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.vocabulary.quants import UNQUANTISED, quant_in_name, quant_key
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.scope import MentionScope, StoredMention

_WIDTH_ALONE = re.compile(r"^(?:bnb-)?([2-8])[- ]?bit$", re.IGNORECASE)
_NUMBER_TYPE = re.compile(r"int[48]|w[48]a[0-9]+|[0-9.]+bpw", re.IGNORECASE)


class NamedModel(NamedTuple):
    mention: StoredMention
    name: str
    models: tuple[Model, ...]


def named_models(setup: Setup, scope: MentionScope, known: UserCatalog) -> list[NamedModel]:
    """A name that the catalog lacks stays if it labels the run, so that no other name stands in for it."""
    named: list[NamedModel] = []
    mentions = scope.about("model")

    def find(name: str) -> tuple[Model, ...]:
        return known.find_model(name, params_b=setup.params_b, may_be_tag=False).candidates

    for mention in mentions:
        name = mention.name
        if SIZE_CLASS.fullmatch(name.lower()):
            # The series may stand apart from its size, as in "the 13B of Llama 2".
            joined = {f"{other.name} {name}" for other in mentions if len(find(other.name)) > 1}
            joined = {one for one in joined if len(find(one)) == 1}
            name = joined.pop() if len(joined) == 1 else _of_last_series(name, named)
        models = find(name)
        is_label = mention.role != "sentence" and SIZE_CLASS.search(name.lower()) and not setup.params_b
        if models or (is_label and (named or not SIZE_CLASS.fullmatch(name.lower()))):
            named.append(NamedModel(mention, name, models))
    return named


def guess_model(named: list[NamedModel], scope: MentionScope) -> NamedModel | None:
    """The most exact of the names, if they agree."""
    nearest = scope.nearest([one.mention for one in named])
    own = [one for one in named if one.mention in nearest]
    own = [one for one in own if one.models] or own
    if not own:
        return None
    best = min(own[::-1], key=lambda one: (len(one.models), not quant_in_name(one.name)))
    if not all(_agree(best, one) for one in own):
        return None
    exact = [one for one in named if len(one.models) == 1 and _agree(one, best)]
    is_refined = len(best.models) > 1 and exact and all(_agree(exact[0], one) for one in exact)
    return exact[0] if is_refined else best


def guess_quant(
    setup: Setup, scope: MentionScope, named: list[NamedModel], chosen: NamedModel | None
) -> str | None:
    """A tag's, and one that only the model's name gives, are left to `identify`."""
    # What stands beside another model is about that model.
    foreign = {one.mention.line for one in named if chosen and not _agree(chosen, one)}
    foreign -= {chosen.mention.line} if chosen else set()
    beside = {one.mention.line for one in named} - foreign
    mentions = [
        mention
        for mention in scope.about("quant")
        if mention.line not in foreign
        and (mention.name not in UNQUANTISED or mention.role != "sentence" or mention.line in beside)
    ]
    # Beside a format's name, as in GPTQ-Int4, or about llama.cpp, such a width names nothing.
    formats = [mention for mention in mentions if not _NUMBER_TYPE.fullmatch(mention.name)]
    mentions = formats if formats or find_runtime(setup.runtime or LLAMA_CPP).runs_ggml else mentions
    if is_tag(setup.model or "") or not mentions:
        return None
    names = [mention.name for mention in scope.nearest(mentions)]
    # In x-bf16-Q4_K_M the float format is what the file was made from.
    names = [name for name in names if name not in UNQUANTISED] or names
    if find_runtime(setup.runtime).runs_ggml:
        names = [_WIDTH_ALONE.sub(r"Q\1", name) for name in names]
    fullest = max(names, key=len)
    return fullest if all(quant_key(fullest).startswith(quant_key(name)) for name in names) else None


def _of_last_series(size: str, earlier: list[NamedModel]) -> str:
    """After Llama-3-70B, "an 8B model" is Llama-3-8B."""
    series = (
        SIZE_CLASS.split(one.models[0].name.lower())[0] for one in earlier[::-1] if len(one.models) == 1
    )
    return next((f"{name}{size}" for name in series), size)


def _agree(one: NamedModel, other: NamedModel) -> bool:
    shapes = [
        {(model.layers, model.hidden, model.experts) for model in named.models} for named in (one, other)
    ]
    return bool(shapes[0] & shapes[1]) or one.name.lower() == other.name.lower()

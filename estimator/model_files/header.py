"""A model from the shape that a start-up header or a file states."""

from collections.abc import Iterator, Sequence

from estimator.catalog.model_names import unmodelled_reason
from estimator.errors import EstimateError
from estimator.model import Model
from estimator.model_files.families import Family, family_named
from estimator.model_files.stack import Stack
from estimator.record import MOST_COUNT, MOST_LAYERS
from estimator.vocabulary.shape import Shape

COUNT_TOLERANCE = 0.05


def model_from_header(name: str, shape: Shape, parameters: float | None = None) -> Model:
    """The shape is that which a llama.cpp log printed."""
    return model_of_llama_cpp(
        name, shape, modelled_family(name, [shape.arch or ""]), "its header", parameters
    )


def modelled_family(name: str, architectures: Sequence[str]) -> Family:
    """The last of a file's architectures is its language model's."""
    family = family_named(architectures[-1])
    if family.unmodelled:
        raise not_modelled(name, family.unmodelled)
    if not family.mixer and (reason := next(filter(None, map(unmodelled_reason, architectures)), None)):
        raise EstimateError(reason)
    return family


def not_modelled(name: str, what: str) -> EstimateError:
    return EstimateError(
        f"{name!r} has {what}. The estimator has no operators for that, so it gives no figure."
    )


def model_of_llama_cpp(
    name: str, shape: Shape, family: Family, source: str, parameters: float | None, tied: bool | None = None
) -> Model:
    assumptions = []
    if shape.sliding_window and family.window_off_in_llama_cpp:
        shape = shape.model_copy(update={"sliding_window": 0})
        assumptions.append("llama.cpp turns this model's sliding window off, so it is left out.")
    return model_of_shape(name, shape, family, source, assumptions, parameters, tied)


def model_of_shape(
    name: str,
    shape: Shape,
    family: Family,
    source: str,
    assumptions: Sequence[str] = (),
    parameters: float | None = None,
    tied: bool | None = None,
) -> Model:
    """What the shape leaves open is settled by the parameter count, or listed among the assumptions."""
    if not shape.causal:
        raise not_modelled(name, "the bidirectional attention of an encoder")
    if shape.state_size and not family.mixer:
        raise not_modelled(name, "state-space layers of an unknown kind")
    _refuse_unless_whole(name, shape, source)
    if not (shape.intermediate or shape.expert_intermediate):
        raise EstimateError(f"The MLP width of {name!r} is not stated in {source}.")
    assumptions = list(assumptions)
    if tied is None and not parameters:
        assumptions.append(
            "Whether embeddings are tied is not stated; the LM head is taken to be its own matrix."
        )
    if family.left_out:
        assumptions.append(f"The small {family.left_out} matrices are not counted.")
    candidates = [
        Model(
            name=name,
            family=family.name,
            source=source,
            layers=stack.layers,
            hidden=shape.hidden,
            vocab=shape.vocab,
            layer_kinds=stack.layer_kinds(),
            tied_embeddings=is_tied,
            native_expert_bits=family.native_expert_bits,
            context_tokens=shape.context_tokens or None,
            assumptions=(*assumptions, *stack.assumptions),
        )
        for stack in _readings(shape, family)
        for is_tied in ((False, True) if tied is None else (tied,))
    ]
    if not parameters:
        return candidates[0]

    def miss(model: Model) -> float:
        # A file may hold its draft layers or not.
        return min(abs(model.parameters * layers / model.layers / parameters - 1) for layers in depths)

    depths = {shape.layers, shape.layers - shape.draft_layers}
    model = min(candidates, key=miss)
    if miss(model) > COUNT_TOLERANCE:
        raise EstimateError(
            f"The shape in the header of {name!r} adds up to {model.parameters / 1e9:.3g} B parameters, but "
            f"it has {parameters / 1e9:.3g} B: the header leaves out part of the architecture. Give its "
            "config.json as the model."
        )
    return model


def _refuse_unless_whole(name: str, shape: Shape, source: str) -> None:
    problems = [
        f"{field} is missing" for field in ("layers", "hidden", "vocab", "heads") if not getattr(shape, field)
    ]
    for field, value in shape:
        most = MOST_LAYERS if field == "layers" else MOST_COUNT
        counts = value if isinstance(value, tuple) else [value] if isinstance(value, int) else []
        problems += [
            f"{field} is {count}: it must be from 0 to {most:,}" for count in counts if not 0 <= count <= most
        ][:1]
    if problems:
        raise EstimateError(f"{name!r} is not described as a whole model by {source}: {'; '.join(problems)}.")


def _readings(shape: Shape, family: Family) -> Iterator[Stack]:
    yield Stack(shape, family)
    if family.may_use_keys_as_values and shape.keys_as_values is None:
        yield Stack(shape.model_copy(update={"keys_as_values": True}), family)

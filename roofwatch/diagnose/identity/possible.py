"""Everything that a set-up could be, where a name is missing. A run that is slow for all of it needs no name."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from estimator import Device, EstimateError, Model
from estimator.catalog.model_names import SIZE_CLASS
from estimator.deployment import Deployment
from estimator.device import can_drive, engine_of
from estimator.memory import GIB, memory_needed
from estimator.quant import Quant, weight_widths, weights_stored_bytes
from estimator.runtime import find_runtime
from estimator.vocabulary.backends import BACKEND_VENDORS, ENGINES
from ingest.setups import SOME_GPU, Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.deploy import deploy
from roofwatch.diagnose.identity.models import find_quant

MOST_MODELS = 8
MOST_DEPLOYMENTS = 36
SLOWEST_OF_A_KIND = 2  # devices, as the one with the least bandwidth may not be the slowest
LEAST_SERVER_GB_S = 200  # nobody serves from the GPU of an office laptop


@dataclass(frozen=True)
class Possible:
    deployments: tuple[Deployment, ...] = ()
    # Where any device or any model may be meant, these are only the slowest, and no run can be called normal.
    are_all: bool = False
    words: str = ""  # such as "on any GPU that holds this model"


def what_it_could_be(
    setup: Setup, model: Model | None, devices: Sequence[Device], known: UserCatalog
) -> Possible:
    """With neither a model nor a device, or with a device that the catalog lacks, there is nothing."""
    named = _named(setup, "device")
    matches = [known.find_group(name, setup.backend).candidates for name in named]
    models = [model] if model else _models(setup, known)
    devices = devices or [device for match in matches for device in match]
    if (
        not all(matches)
        or (setup.device and not devices)
        or not (models or devices)
        or dict(setup.ruled_out).keys() - {"quant"}
    ):
        return Possible()
    deployments: list[Deployment] = []
    for one in models or _largest_held(setup, devices, known):
        for quant in _quants(setup, one, known):
            deployments += _fitting(setup, one, quant, devices or _slowest(setup, one, quant, known), known)
    is_few = 0 < len(deployments) <= MOST_DEPLOYMENTS
    if not is_few:
        return Possible()
    return Possible(
        tuple(deployments), bool(models and devices), _in_words(setup, model, bool(models), bool(devices))
    )


def _in_words(setup: Setup, model: Model | None, has_models: bool, has_devices: bool) -> str:
    models, quants, devices = (" or ".join(_named(setup, field)) for field in ("model", "quant", "device"))
    any_model = f"any {setup.model} model" if has_models else "any model that fits"
    any_device = "" if has_devices else f"on any {_kind(setup)} that holds the model"
    words = (
        "" if model else f"for {models or any_model}",
        "" if setup.quant else f"in {quants or 'any usual quantisation'}",
        f"on {devices}" if devices else any_device,
    )
    return " ".join(filter(None, words))


def _named(setup: Setup, field: str) -> list[str]:
    return [name for own, name in setup.possible if own == field]


def _models(setup: Setup, known: UserCatalog) -> list[Model]:
    """Gives those that the names may stand for. Of a size alone, they are its slowest and its fastest."""
    models: list[Model] = []
    for name in [setup.model] if setup.model else _named(setup, "model"):
        found = list(known.find_model(name, setup.params_b, may_be_tag=False).candidates)
        if not found and (size := SIZE_CLASS.search(name.lower())):
            alike = (
                one for one in known.catalog.models if SIZE_CLASS.findall(one.name.lower())[:1] == [size[0]]
            )
            ordered = sorted(alike, key=lambda one: one.active_parameters)
            found = ordered[:1] + ordered[1:][-1:]
        if not found:
            return []
        models += found
    by_shape = {(one.layers, one.hidden, one.active_parameters // 10**8): one for one in models}
    ordered = sorted(by_shape.values(), key=lambda one: one.active_parameters)
    return ordered if len(ordered) <= MOST_MODELS else []


def _largest_held(setup: Setup, devices: Sequence[Device], known: UserCatalog) -> list[Model]:
    """A card bounds the model only for a runtime that cannot put part of it in system memory."""
    is_bound = find_runtime(setup.runtime).never_falls_back or all(one.shares_memory for one in devices)
    sizes_gib = [one.memory_gb for one in devices if one.memory_gb]
    if not is_bound or len(sizes_gib) < len(devices) or setup.model or setup.possible:
        return []
    capacity_bytes = max(sizes_gib) * (setup.device_count or 1) * GIB
    dense = sorted((one for one in known.catalog.models if not one.experts), key=lambda one: -one.parameters)
    # The first that fits at about 16, 8 and 4 bits a weight.
    largest = (
        next((one for one in dense if one.parameters * width < 0.8 * capacity_bytes), None)
        for width in (2.1, 1.1, 0.62)
    )
    return list(dict.fromkeys(filter(None, largest)))


def _quants(setup: Setup, model: Model, known: UserCatalog) -> Iterator[Quant]:
    runtime = find_runtime(setup.runtime)
    usual = (each.usual_quants.get(key) for each in runtime.lineage for key in (setup.backend or "", "any"))
    # Every conversion of gpt-oss keeps its experts' format, so the narrowest stands for all.
    usual_names = next(filter(None, usual))[: 1 if model.native_expert_bits else None]
    for name in [setup.quant] if setup.quant else _named(setup, "quant") or usual_names:
        if quant := find_quant(setup.model_copy(update={"quant": name}), model, known)[0]:
            yield quant


def _kind(setup: Setup) -> str:
    is_on_gpu = find_runtime(setup.runtime).is_server or SOME_GPU in dict(setup.options)
    engine = ENGINES.get(setup.backend or "", "gpu" if is_on_gpu else None)
    return "Mac" if setup.runtime == "mlx" else engine.upper() if engine else "device"


def _slowest(setup: Setup, model: Model, quant: Quant, known: UserCatalog) -> list[Device]:
    kind, is_server = _kind(setup), find_runtime(setup.runtime).is_server
    vendor = "Apple" if kind == "Mac" else BACKEND_VENDORS.get(setup.backend or "")
    weight_bytes = weights_stored_bytes(model, quant, weight_widths(model, quant, None), None)
    by_engine: dict[str, list[Device]] = {}
    for device in sorted(known.catalog.devices, key=lambda one: one.bandwidth_gb_s * one.reachable_share):
        engine = engine_of(device)
        is_of_kind = engine == {"Mac": "gpu", "device": "gpu" if engine == "gpu" else "cpu"}.get(
            kind, kind.lower()
        )
        holds = (
            not device.memory_gb or device.memory_gb * (setup.device_count or 1) * GIB > 1.15 * weight_bytes
        )
        is_likely = vendor in (None, device.vendor) and not (
            is_server and device.bandwidth_gb_s < LEAST_SERVER_GB_S
        )
        is_likely &= not ("mobile" in device.traits and SOME_GPU in dict(setup.options) and not setup.backend)
        if is_of_kind and holds and is_likely and (not setup.backend or can_drive(setup.backend, device)):
            by_engine.setdefault(engine, []).append(device)
    return [device for own in by_engine.values() for device in own[:SLOWEST_OF_A_KIND]]


def _fitting(
    setup: Setup, model: Model, quant: Quant, devices: Sequence[Device], known: UserCatalog
) -> Iterator[Deployment]:
    for device in devices:
        with suppress(EstimateError):
            deployment = deploy(setup, setup, model, quant, device, (), known)
            if memory_needed(deployment, 1).fits is not False:
                yield deployment

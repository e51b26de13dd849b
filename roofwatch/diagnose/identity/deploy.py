"""Turns a set-up, once its names are matched, into the estimator's deployment."""

from typing import Any

from estimator import Device, Model
from estimator.batching import with_usual_split
from estimator.deployment import Deployment
from estimator.layers import Mlp
from estimator.quant import Quant, weight_widths
from estimator.vocabulary.settings import PREDICTED_SETTINGS
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.devices import probed_cpu

SAME_SIZE_TOLERANCE = 0.02
WIDEST_USUAL_EMBEDDING_BITS = 8.5
LEAST_MOVED_SHARE = 0.05  # of the file


def deploy(
    setup: Setup,
    logged: Setup,
    model: Model,
    quant: Quant,
    device: Device,
    others: tuple[Device, ...],
    known: UserCatalog,
) -> Deployment:
    settings, on_cpu = setup.settings, device.kind == "cpu"
    cpu_layers = 0 if on_cpu else min(layers_left_on_cpu(setup, model) or 0, model.layers)
    cpu_expert_layers = 0 if on_cpu or not model.experts else settings.cpu_expert_layers or 0
    # The file's size says nothing once the user has named another model or format.
    is_logged_file = logged.quant in (None, setup.quant) and is_size_of(model, setup.params_b, 0.25)
    # A log prints 0 or -1 for a count that it leaves to the runtime.
    stated: dict[str, Any] = {
        name: value
        for name in PREDICTED_SETTINGS
        if (value := getattr(settings, name)) is not None and not (type(value) is int and value <= 0)
    }
    stated |= {
        "cpu_layers": cpu_layers,
        "cpu_expert_layers": model.layers if cpu_expert_layers < 0 else min(cpu_expert_layers, model.layers),
        "cpu_ffn_layers": 0 if on_cpu else _cpu_ffn_layers(setup, model, quant),
    }
    deployment = Deployment(
        model=model,
        quant=quant,
        device=device,
        other_devices=others,
        device_count=setup.device_count or 1,
        backend=setup.backend,
        runtime=setup.runtime,
        weight_bytes=setup.weight_bytes if is_logged_file else None,
        host=None if on_cpu else _host(setup, known),
        host_memory=setup.host_memory,
        **stated,
    )
    return deployment if settings.split else with_usual_split(deployment)


def _host(setup: Setup, known: UserCatalog) -> Device | None:
    if not setup.host and (probed := probed_cpu(setup.hardware, known)):
        return probed
    name = setup.host or setup.hardware.cpu
    return next(iter(known.find_device(name, "cpu").candidates), None) if name else None


def layers_left_on_cpu(setup: Setup, model: Model | None) -> int | None:
    """`-ngl` counts the output layer as one. Gives None where the log or the model's depth does not say."""
    if setup.settings.cpu_layers is not None:
        return setup.settings.cpu_layers
    gpu_layers = setup.settings.gpu_layers
    if gpu_layers is None or gpu_layers < 0 or model is None:
        return None
    if gpu_layers == 1 and setup.backend == "metal" and setup.hardware.offloadable_layers is None:
        return None  # Early Metal builds took any -ngl above zero as all layers.
    if gpu_layers == model.layers and f"{gpu_layers} layers" in dict(setup.guessed_from).get("settings", ""):
        return 0  # By "32 layers on the GPU" of a model with 32, people mean all.
    return max(0, model.layers + 1 - gpu_layers)


def _cpu_ffn_layers(setup: Setup, model: Model, quant: Quant) -> int:
    """Counts them as given, or as many as account for the weights that the GPUs lack beyond the input embeddings."""
    if stated := setup.settings.cpu_ffn_layers:
        return model.layers if stated < 0 else stated
    missing_bytes, file_bytes = setup.hardware.weight_bytes_on_host, setup.weight_bytes
    mlp = next((kind for kind in model.layer_kinds if isinstance(kind, Mlp)), None)
    if not (missing_bytes and file_bytes and mlp) or model.experts:
        return 0
    widths = weight_widths(model, quant, file_bytes)
    widest_embedding_bytes = model.lookup_weights * max(widths.embedding, WIDEST_USUAL_EMBEDDING_BITS) / 8
    if missing_bytes < widest_embedding_bytes + LEAST_MOVED_SHARE * file_bytes:
        return 0
    layer_bytes = sum(matrix.weights for matrix in mlp.matrices(model.hidden)) * widths.layers / 8
    return min(
        round((missing_bytes - model.lookup_weights * widths.embedding / 8) / layer_bytes), model.layers
    )


def is_size_of(model: Model, params_b: float | None, tolerance: float = SAME_SIZE_TOLERANCE) -> bool:
    return params_b is None or abs(model.parameters / 1e9 - params_b) <= tolerance * params_b + 0.005

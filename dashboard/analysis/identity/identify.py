"""Matches a set-up, in a log's or a user's words, to what the estimator knows."""

from dataclasses import dataclass
from typing import Any

from dashboard.analysis.identity.deploy import deploy
from dashboard.analysis.identity.deploy import is_size_of as is_size_of
from dashboard.analysis.identity.deploy import layers_left_on_cpu as layers_left_on_cpu
from dashboard.analysis.wording import FIELD_TITLES
from dashboard.user_data.user_catalog import UserCatalog
from estimator import Device, EstimateError, Model
from estimator.catalog import Match
from estimator.deployment import Deployment
from estimator.model_files.header import model_from_header
from estimator.quant import Quant
from ingest.setups import Hardware, Settings, Setup

SHORT_SETTINGS = {
    "threads": "t",
    "prefill_threads": "tb",
    "batch": "b",
    "micro_batch": "ub",
    "graph_tokens": "AR",
    "flash_attention": "fa",
    "key_cache_type": "ctk",
    "value_cache_type": "ctv",
    "gpu_layers": "ngl",
    "cpu_expert_layers": "ncmoe",
    "split": "sm",
}


@dataclass(frozen=True)
class Gap:
    """Why there is no prediction. With no reason, nobody has named the field."""

    field: str | None  # the identity field that would close it
    match: Match[Any] | None = None
    fixed_reason: str = ""

    @property
    def reason(self) -> str:
        return self.fixed_reason if self.match is None else self.match.reason or ""

    @property
    def reason_with_nearest(self) -> str:
        """Slow, so only for what is shown."""
        return self.fixed_reason if self.match is None else self.match.explanation

    @property
    def kinds_of_choices(self) -> set[str]:
        """Of a device: a phone's name can stand for its CPU, GPU or NPU."""
        return {choice.kind for choice in self.match.choices} if self.match else set()

    @property
    def suggestions(self) -> tuple[str, ...]:
        if self.match is None:
            return ()
        return tuple(choice.name for choice in self.match.choices) or self.match.nearest


@dataclass(frozen=True)
class Identity:
    setup: Setup  # with the user's edits
    logged: Setup  # without them, or directives against the log
    model: Model | None
    quant: Quant | None
    device: Device | None
    deployment: Deployment | None
    gaps: tuple[Gap, ...]
    known: UserCatalog

    def names(self) -> dict[str, Any]:
        """The catalog's names where it has them, else as they were given."""
        setup = self.setup
        return {
            "model": self.model.name if self.model else setup.model,
            "quant": setup.quant,
            "device": self.device.name if self.device else setup.device,
            "device_count": setup.device_count,
            "backend": setup.backend,
            "runtime": setup.runtime,
            "machine": setup.machine,
            "host": setup.host,
            "host_memory": setup.host_memory,
        }

    @property
    def title(self) -> str:
        names = self.names()
        model = " ".join(filter(None, [names["model"] or "Unknown model", names["quant"]]))
        count = f"{names['device_count']} × " if (names["device_count"] or 1) > 1 else ""
        return f"{model} on {count}{names['device'] or 'an unknown device'}"

    @property
    def settings_text(self) -> str:
        settings = self.setup.settings
        known = [(short, getattr(settings, field)) for field, short in SHORT_SETTINGS.items()]
        pairs = [(name, int(value) if isinstance(value, bool) else value) for name, value in known]
        return " ".join(f"{name}={value}" for name, value in (*pairs, *settings.other) if value is not None)

    @property
    def caveats(self) -> tuple[str, ...]:
        """What a prediction for this set-up rests on without proof."""
        guesses = [
            f"The {FIELD_TITLES[field].lower()}, {getattr(self.setup, field)}, is a guess from a file name or prompt."
            for field in ("model", "quant", "device")
            if getattr(self.setup.origins, field) == "guess"
            and not (field == "model" and self.setup.architecture)
        ]
        if self.device and self.device.unverified:
            guesses.append(f"The catalog's figures for {self.device.name} are partly unverified.")
        return tuple(guesses)


def identify(setup: Setup, logged: Setup, known: UserCatalog) -> Identity:
    model, model_gap = find_model(setup, known)
    quant, quant_gap = _find_quant(setup, model, known)
    device, device_gap = find_device(setup, known)
    if device and _is_of_another_machine(logged, device, known):
        setup = setup.model_copy(update={"settings": Settings(), "hardware": Hardware()})
    gaps = tuple(filter(None, (model_gap, quant_gap, device_gap)))
    deployment = None
    if model and quant and device:
        try:
            deployment = deploy(setup, logged, model, quant, device, known)
        except EstimateError as error:
            gaps = (Gap(None, fixed_reason=str(error)),)
    return Identity(setup, logged, model, quant, device, deployment, gaps, known)


def find_model(setup: Setup, known: UserCatalog) -> tuple[Model | None, Gap | None]:
    gap = Gap("model")
    if setup.model:
        name = known.unaliased("model", setup.model)
        is_named_by_user = setup.origins.model in ("user", "directive") or name != setup.model
        match = known.catalog.find_model(name, params_b=None if is_named_by_user else setup.params_b)
        # A header's own shape outweighs a name that only looks right.
        if match.found and (
            is_named_by_user or not setup.architecture or is_size_of(match.found, setup.params_b)
        ):
            return match.found, None
        gap = Gap("model", match)
    if setup.architecture:
        try:
            return model_of_header(setup), None
        except EstimateError as error:
            gap = Gap("model", fixed_reason=str(error))
    return None, gap


def model_of_header(setup: Setup) -> Model:
    assert setup.architecture is not None
    parameters = setup.params_b and round(setup.params_b * 1e9)
    size = f"{setup.params_b:.3g}B" if setup.params_b else "model"
    name = setup.model or f"{setup.architecture.arch or 'Unnamed'} {size}"
    return model_from_header(name, parameters=parameters, **setup.architecture.model_dump())


def find_device(setup: Setup, known: UserCatalog) -> tuple[Device | None, Gap | None]:
    if not setup.device:
        return None, Gap("device")
    match = known.catalog.find_device(
        known.unaliased("device", setup.device),
        backend=setup.backend,
        memory_gb=setup.hardware.device_memory_gb,
        gpu_cores=setup.hardware.gpu_cores,
    )
    return match.found, None if match.found else Gap("device", match)


def _is_of_another_machine(logged: Setup, device: Device, known: UserCatalog) -> bool:
    """In a thread, one person's header also holds for the next person's run, until the user corrects it."""
    listed = find_device(logged, known)[0] if logged.origins.device == "log" else None
    return bool(
        listed and device.vendor and device.kind != "cpu" and listed.vendor not in (None, device.vendor)
    )


def _find_quant(setup: Setup, model: Model | None, known: UserCatalog) -> tuple[Quant | None, Gap | None]:
    if not setup.quant:
        return None, Gap("quant")
    if model is None:
        return None, None
    match = known.catalog.find_quant(setup.quant, model)
    return match.found, None if match.found else Gap("quant", match)

"""Matches a set-up, in a log's or a user's words, to what the estimator knows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from dashboard.analysis.identity.deploy import deploy
from dashboard.analysis.identity.deploy import is_size_of as is_size_of
from dashboard.analysis.identity.deploy import layers_left_on_cpu as layers_left_on_cpu
from dashboard.analysis.identity.devices import Devices, find_devices, is_of_another_machine
from dashboard.analysis.identity.gap import Gap as Gap
from dashboard.analysis.wording import FIELD_TITLES
from dashboard.user_data.user_catalog import UserCatalog
from estimator import Device, EstimateError, Model
from estimator.calibration.baseline import Baseline, baselines_for
from estimator.calibration.coefficients import Calibration, shipped
from estimator.catalog.device_words import count_in
from estimator.catalog.model_names import unmodelled_reason
from estimator.catalog.ollama_tags import is_tag, model_of_tag, quant_of_tag
from estimator.catalog.quant_names import quant_in_name
from estimator.deployment import Deployment
from estimator.model_files.coarse import coarse_model
from estimator.model_files.header import model_from_header
from estimator.plan import plan_for
from estimator.quant import Quant
from estimator.runtime import find_runtime
from estimator.workload import Phase
from ingest.quants import spell_quant
from ingest.setups import Architecture, Hardware, Settings, Setup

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
    "cpu_ffn_layers": "ncffn",
    "cache_on_host": "nkvo",
    "split": "sm",
}


@dataclass(frozen=True)
class Identity:
    setup: Setup  # with the user's edits
    logged: Setup  # without them, or directives against the log
    model: Model | None
    quant: Quant | None
    devices: Devices
    deployments: tuple[Deployment, ...]  # one for each device that the name may stand for
    gaps: tuple[Gap, ...]  # why there is no prediction
    known: UserCatalog
    baselines: tuple[Baseline, ...] = ()  # from this machine's runs that are marked as healthy

    @cached_property
    def calibration(self) -> Calibration:
        return shipped().with_baselines(self.baselines)

    @property
    def device(self) -> Device | None:
        """The likeliest."""
        return next(iter(self.devices.candidates), None)

    @property
    def deployment(self) -> Deployment | None:
        """The likeliest."""
        return next(iter(self.deployments), None)

    def names(self) -> dict[str, Any]:
        """The catalog's names where it has them, else as they were given."""
        setup = self.setup
        return {
            "model": self.model.name if self.model else setup.model,
            "quant": setup.quant,
            "device": self.devices.name,
            "device_count": setup.device_count,
            "backend": setup.backend,
            "runtime": setup.runtime and find_runtime(setup.runtime).name,
            "machine": setup.machine or self.devices.match.product,
            "host": setup.host,
            "host_memory": setup.host_memory,
        }

    @property
    def title(self) -> str:
        names = self.names()
        model = " ".join(filter(None, [names["model"] or "Unknown model", names["quant"]]))
        is_several = (names["device_count"] or 1) > 1 and not self.devices.others
        count = f"{names['device_count']} × " if is_several else ""
        device, machine = f"{count}{names['device'] or 'an unknown device'}", names["machine"]
        return (
            f"{model} on {machine} ({device})"
            if machine and machine not in device
            else f"{model} on {device}"
        )

    @property
    def settings_text(self) -> str:
        settings = self.setup.settings
        known = [(short, getattr(settings, field)) for field, short in SHORT_SETTINGS.items()]
        pairs = [(name, int(value) if isinstance(value, bool) else value) for name, value in known]
        return " ".join(f"{name}={value}" for name, value in (*pairs, *settings.other) if value is not None)

    @property
    def caveats(self) -> tuple[str, ...]:
        """What a prediction for this set-up rests on without proof."""
        read = dict(self.setup.guessed_from)
        guesses = [
            f"The {FIELD_TITLES[field].lower()} is a guess from the words “{words}”."
            if field in FIELD_TITLES
            else f"The settings “{words}” are a guess from a command in the text."
            for field, words in read.items()
        ]
        guesses += [
            f"The {FIELD_TITLES[field].lower()}, {getattr(self.setup, field)}, is a guess from a file name or prompt."
            for field in ("model", "quant", "device")
            if getattr(self.setup.origins, field) == "guess"
            and field not in read
            and not (field == "model" and self.setup.architecture)
        ]
        if self.deployment and (
            marked := [
                p for p in get_args(Phase) if baselines_for(self.baselines, plan_for(self.deployment), p)
            ]
        ):
            guesses.append(
                f"The expected speed of {' and '.join(marked)} rests on this machine's runs marked as healthy."
            )
        return tuple(
            filter(None, (*guesses, self.devices.caveat, self.device.caveat if self.device else None))
        )


def identify(setup: Setup, logged: Setup, known: UserCatalog) -> Identity:
    setup = _with_implied_quant(setup)
    model, model_gap = find_model(setup, known)
    quant, quant_gap = _find_quant(setup, model, known)
    devices = find_devices(setup, known)
    if is_of_another_machine(logged, devices, known):
        setup = setup.model_copy(update={"settings": Settings(), "hardware": Hardware()})
    if setup.device_count is None:
        count = len(devices.others) + 1 if devices.others else count_in(setup.device or "")
        setup = setup.with_identity(setup.origins.device or "guess", device_count=count)
    gaps = tuple(filter(None, (model_gap, quant_gap, devices.gap)))
    deployments: tuple[Deployment, ...] = ()
    if model and quant:
        try:
            deployments = tuple(
                deploy(setup, logged, model, quant, device, devices.others, known)
                for device in devices.candidates
            )
        except EstimateError as error:
            gaps = (Gap(None, fixed_reason=str(error)),)
    baselines = (
        known.baselines_of(setup.machine or devices.match.product, deployments[0]) if deployments else ()
    )
    return Identity(setup, logged, model, quant, devices, deployments, gaps, known, baselines)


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
        gap = Gap("model", match)
    if setup.architecture:
        try:
            return model_of_header(setup), None
        except EstimateError as error:
            gap = Gap("model", fixed_reason=str(error))
    return _coarse_model(setup, gap)


def _coarse_model(setup: Setup, gap: Gap) -> tuple[Model | None, Gap | None]:
    """A stand-in of the size that the log gives."""
    header = setup.architecture or Architecture()
    name = setup.model or header.arch
    if not (name and setup.params_b) or header.causal is False or unmodelled_reason(f"{header.arch} {name}"):
        return None, gap
    experts = {"experts": header.experts or 0, "active_experts": header.active_experts or 0}
    try:
        return coarse_model(name, setup.params_b, **experts), None
    except EstimateError as error:
        return None, gap if setup.architecture else Gap("model", fixed_reason=str(error))


def model_of_header(setup: Setup) -> Model:
    assert setup.architecture is not None
    parameters = setup.params_b and round(setup.params_b * 1e9)
    size = f"{setup.params_b:.3g}B" if setup.params_b else "model"
    name = setup.model or f"{setup.architecture.arch or 'Unnamed'} {size}"
    return model_from_header(name, parameters=parameters, **setup.architecture.model_dump())


def find_device(setup: Setup, known: UserCatalog) -> tuple[Device | None, Gap | None]:
    devices = find_devices(setup, known)
    return devices.match.found, devices.gap or devices.open_choice


def _with_implied_quant(setup: Setup) -> Setup:
    """From the model's name, or the default of an Ollama tag."""
    if setup.quant or not setup.model:
        return setup
    quant = quant_in_name(setup.model)
    if not quant and (is_tag(setup.model) or (setup.runtime == "ollama" and model_of_tag(setup.model))):
        quant = quant_of_tag(setup.model)
    return setup.with_identity("guess", quant=quant and spell_quant(quant))


def _find_quant(setup: Setup, model: Model | None, known: UserCatalog) -> tuple[Quant | None, Gap | None]:
    if not setup.quant:
        return None, Gap("quant")
    if model is None:
        return None, None
    match = known.catalog.find_quant(find_runtime(setup.runtime).spell_quant(setup.quant), model)
    return match.found, None if match.found else Gap("quant", match)

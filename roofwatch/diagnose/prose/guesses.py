"""Fills what a log's own output leaves open from the words around it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from estimator.device import can_drive
from estimator.memory import memory_needed
from estimator.runtime import find_runtime
from estimator.speeds import predict
from estimator.vocabulary.settings import Settings
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.devices import find_devices
from roofwatch.diagnose.identity.identify import identify
from roofwatch.diagnose.identity.models import find_model
from roofwatch.diagnose.predictions import CEILING_TOLERANCE
from roofwatch.diagnose.prose import devices, models
from roofwatch.diagnose.prose.scope import MentionScope


class Evidence(NamedTuple):
    """What the figures of some runs, which all see the same text, say."""

    format: str
    fastest_decode_tps: float | None  # of one sequence, with no draft model


@dataclass
class _Guessing:
    setup: Setup
    scope: MentionScope
    evidence: Evidence
    known: UserCatalog

    def take(self, field: str, value: object, words: str | None = None) -> None:
        """The caller has seen that the log leaves this field open."""
        if value is not None:
            guessed_from = (*self.setup.guessed_from, *([(field, words)] if words else []))
            guessed = self.setup.with_origin("guess", **{field: value})
            self.setup = guessed.model_copy(update={"guessed_from": guessed_from})

    def model_and_quant(self) -> None:
        setup, scope = self.setup, self.scope
        named = models.named_models(setup, scope, self.known)
        chosen = models.guess_model(named, scope)
        is_open = setup.model is None or (
            setup.origins.model == "guess" and not find_model(setup, self.known)[0]
        )
        if chosen and is_open and not setup.architecture and (chosen.models or not setup.model):
            self.take("model", chosen.name, chosen.mention.name)
        if not setup.quant:
            quant = models.guess_quant(self.setup, scope, named, chosen)
            self.take("quant", quant, quant)

    def settings(self) -> None:
        """llama-bench prints its own."""
        # In a sentence, a flag is as often one that was not used.
        commands = [mention for mention in self.scope.about("settings") if mention.role != "sentence"]
        if not commands or self.evidence.format == "llama-bench" or self.setup.runtime == "ollama":
            return
        nearest = self.scope.nearest(commands)
        if not find_runtime(self.setup.runtime).runs_ggml or any(
            one.values != nearest[0].values for one in nearest
        ):
            return
        known = self.setup.settings
        typed = {key: value for key, value in nearest[0].values.items() if getattr(known, key) is None}
        if self.setup.backend == "cpu":
            typed.pop("gpu_layers", None)
        if typed:
            settings = Settings.model_validate(known.model_dump() | typed)
            guessed_from = (*self.setup.guessed_from, ("settings", nearest[0].name))
            self.setup = self.setup.model_copy(update={"settings": settings, "guessed_from": guessed_from})

    def hardware(self) -> None:
        setup, scope = self.setup, self.scope
        logged = find_devices(setup, self.known).candidates
        every = logged or tuple(
            d for one in devices.named_devices(scope, None, self.known) for d in one.devices
        )
        backend = setup.backend or devices.guess_backend(scope, every)
        if not setup.backend and setup.settings.gpu_layers == 0 and not logged:
            backend = "cpu"
        if logged and backend and not any(can_drive(backend, device) for device in logged):
            backend = None
        if setup.origins.device not in ("user", "directive") and len(logged) != 1:
            named = devices.without_build_machines(
                devices.named_devices(scope, backend, self.known), scope, setup
            )
            self._device(devices.fitting_the_log(named, setup, logged), backend)
        if not setup.backend and (self.setup.device or backend == "cpu"):
            self.take("backend", backend, backend)

    def host(self) -> None:
        setup, scope = self.setup, self.scope
        device = next(iter(find_devices(setup, self.known).candidates), None)
        if device and device.kind == "gpu" and not device.chip and not (setup.host or setup.hardware.cpu):
            cpus = [
                one for one in devices.named_devices(scope, "cpu", self.known) if one.devices and one.is_cpu
            ]
            nearest = scope.nearest([one.mention for one in cpus])
            if host := devices.settled([one for one in cpus if one.mention in nearest], lambda _: True):
                self.take("host", host.devices[0].name, host.mention.name)
        if device and not setup.host_memory and (memories := scope.about("host_memory")):
            names = {mention.name for mention in scope.nearest(memories)}
            if len(names) == 1:
                name = names.pop()
                self.take("host_memory", name, name)

    def _device(self, named: list[devices.NamedDevice], backend: str | None) -> None:
        own = devices.candidates(named, self.scope, backend)
        is_model_guessed = self.setup.origins.model == "guess" and not self.setup.params_b
        chosen = devices.settled(own, lambda one: self._could_have_run(one, named, backend, among=len(own)))
        if not chosen and is_model_guessed and (chosen := devices.settled(own, lambda _: True)):
            self._forget("model")  # too fast for this device, and the model is the likelier mistake
        names = tuple(dict.fromkeys(one.mention.name for one in own))
        if not chosen and len(names) > 1 and not self.setup.device:
            self.setup = self.setup.model_copy(update={"possible_devices": names})
        if chosen:
            self.take("device", chosen.mention.name, chosen.mention.name)
            if self.setup.device_count is None:
                self.take("device_count", devices.count_of(chosen, named, self.scope))

    def _could_have_run(
        self, one: devices.NamedDevice, named: list[devices.NamedDevice], backend: str | None, among: int
    ) -> bool:
        """Tells by physics alone: a slow run rules nothing out."""
        count = self.setup.device_count or devices.count_of(one, named, self.scope)
        facts: dict[str, Any] = {"device": one.mention.name, "backend": backend, "device_count": count}
        trial = self.setup.model_copy(update=facts)
        deployments = identify(trial, trial, self.known).deployments
        fastest = self.evidence.fastest_decode_tps
        layers = trial.hardware.offloadable_layers
        is_all_offloaded = layers is not None and layers == trial.settings.gpu_layers
        return not deployments or any(
            (not fastest or fastest <= CEILING_TOLERANCE * predict(each, "decode", 1).ceiling_tps[0])
            and not (among > 1 and is_all_offloaded and memory_needed(each, 1).fits is False)
            for each in deployments
        )

    def _forget(self, field: str) -> None:
        guessed_from = tuple(pair for pair in self.setup.guessed_from if pair[0] != field)
        self.setup = self.setup.with_origin(None, **{field: None}).model_copy(
            update={"guessed_from": guessed_from}
        )


def with_guesses(setup: Setup, scope: MentionScope, evidence: Evidence, known: UserCatalog) -> Setup:
    """`setup` holds the user's edits, which no guess replaces."""
    guessing = _Guessing(setup, scope, evidence, known)
    guessing.model_and_quant()
    guessing.settings()
    guessing.hardware()
    guessing.host()
    return guessing.setup

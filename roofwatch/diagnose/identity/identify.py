"""Matches a set-up, in a log's or a user's words, to what the estimator knows."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from estimator import Device, EstimateError, Model
from estimator.calibration.baseline import Baseline, baselines_for
from estimator.calibration.coefficients import Calibration, shipped
from estimator.catalog.ollama_tags import is_tag
from estimator.deployment import Deployment
from estimator.plan import Plan, plan_for
from estimator.quant import Quant
from estimator.runtime import find_runtime
from estimator.vocabulary.backends import backend_title
from estimator.vocabulary.settings import SETTINGS, Settings
from estimator.workload import PHASES, Phase
from ingest.setups import Hardware, Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.deploy import deploy
from roofwatch.diagnose.identity.devices import Devices, find_devices, is_of_another_machine, with_named_count
from roofwatch.diagnose.identity.gap import Gap, as_the_text_leaves_it
from roofwatch.diagnose.identity.models import find_model, find_quant, name_of, with_implied_quant
from roofwatch.diagnose.identity.possible import Possible, what_it_could_be
from roofwatch.wording import FIELD_TITLES

GUESSED = "Guessed:"
# With their scales, and embeddings that may be wider or left out.
BITS_IN_A_FILE = {"int4": (3.5, 6), "int8": (7, 10), "F16": (14, 17)}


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

    @cached_property
    def possible(self) -> Possible:
        """All that it could be, where a name is missing."""
        if self.deployments or any(gap.fixed_reason for gap in self.gaps) or self.devices.others:
            return Possible()
        return what_it_could_be(self.setup, self.model, self.devices.candidates, self.known)

    @property
    def shape(self) -> str | None:
        """The catalog entry that predicts it."""
        return self.model.name if self.model else None

    def may_be(self, tag: str | None) -> bool:
        """Says whether its model may be the one with that Ollama tag. A user's own tag can stand for any."""
        name = self.setup.model
        if not (tag and name):
            return True
        if is_tag(name) and ":latest" not in name + tag:
            return name.lower() == tag.lower()
        tagged = self.known.find_model(tag).candidates
        return not self.model or (self.model in tagged if tagged else "embed" not in tag)

    def names(self) -> dict[str, Any]:
        """The model's own name. For the rest, the catalog's names where it has them, else as they were given."""
        return self._names.copy()

    @cached_property
    def _names(self) -> dict[str, Any]:
        setup = self.setup
        return {
            "model": name_of(setup, self.model, self.known),
            "quant": setup.quant,
            "device": self.devices.name,
            "device_count": setup.device_count,
            "backend": setup.backend,
            "runtime": setup.runtime and find_runtime(setup.runtime).name,
            "machine": setup.machine or self.devices.match.product,
            "host": setup.host,
            "host_memory": setup.host_memory,
        }

    @cached_property
    def model_title(self) -> str:
        name = self._names["model"] or "Unknown model"
        shape = f"({self.shape})" if self.shape and self.known.unaliased("model", name) != name else None
        return " ".join(filter(None, [name, shape, self._names["quant"]]))

    def devices_title(self, unknown: str = "") -> str:
        """Names them with their count, as 2 × RTX 3090."""
        name, count = self.devices.name or unknown, self.setup.device_count or 1
        return f"{count} × {name}" if name and count > 1 and not self.devices.others else name

    @cached_property
    def title(self) -> str:
        model, device = self.model_title, self.devices_title("an unknown device")
        machine = self.names()["machine"]
        return (
            f"{model} on {machine} ({device})"
            if machine and machine not in device
            else f"{model} on {device}"
        )

    @cached_property
    def setting_words(self) -> dict[str, str]:
        """Spells each known setting as `t=8`, by its name."""
        shorts = {name: setting.short for name, setting in SETTINGS.items()}
        return {
            name: f"{shorts.get(name, name)}={int(value) if isinstance(value, bool) else value}"
            for name, value in self.setup.settings.stated().items()
        }

    @cached_property
    def settings_text(self) -> str:
        return " ".join(self.setting_words.values())

    @cached_property
    def canonical_setup(self) -> int:
        """Set-ups share this number if they differ only in how their logs spell a name."""
        names = [self._names[field] for field in ("backend", "runtime", "machine")]
        return number_for(repr((self.title, self.settings_text, *names)))

    @cached_property
    def columns(self) -> dict[str, Any]:
        """A measurement's row has these from its identity."""
        own = {"canonical_setup": self.canonical_setup, "title": self.title, "settings": self.settings_text}
        return own | {"shape": self.shape} | self._names

    @property
    def what_is_missing(self) -> str:
        """Asks for what a prediction needs."""
        unnamed = [
            gap.field
            for gap in self.gaps
            if gap.field and (not gap.reason or (gap.match and gap.match.choices))
        ]
        reasons = [gap.reason_with_nearest for gap in self.gaps if gap.reason]
        if unnamed:
            names = ", ".join(FIELD_TITLES[field].lower() for field in unnamed)
            reasons.insert(0, f"Which {' and '.join(names.rsplit(', ', 1))} was it?")
        return " ".join(reasons)

    @property
    def guesses(self) -> dict[str, str]:
        """Gives, by field or as "settings", the words behind each guess, in prose, a command or a file's name."""
        setup = self.setup
        named = {
            field: getattr(setup, field)
            for field in ("model", "quant", "device")
            if getattr(setup.origins, field) == "guess" and not (field == "model" and setup.architecture)
        }
        return named | dict(setup.guessed_from)

    @property
    def supposition(self) -> str:
        """Gives the guessed names that a verdict rests on, as they follow "If this is"."""
        guessed, setup = self.guesses, self.setup
        is_model_guessed = "model" in guessed and setup.model
        # A header's parameter count vouches for a guessed name.
        model = self._names["model"] if is_model_guessed and not setup.params_b else None
        what = " ".join(filter(None, [model, setup.quant if "quant" in guessed else None]))
        device = self._names["machine"] if self.devices.match.product else self.devices_title()
        if "device" not in guessed or not device:
            return what
        named = (
            device
            if device[0].isdigit()
            else f"{'an' if re.match(r'[AEIaeio]|O(?!ne)|NV|RK|X[ 0-9]', device) else 'a'} {device}"
        )
        return f"{what} on {named}" if what else named

    @property
    def caveats(self) -> tuple[str, ...]:
        """What a prediction for this set-up rests on without proof."""
        return tuple(filter(None, (guess_sentence([self]), *self.doubts)))

    @property
    def doubts(self) -> tuple[str, ...]:
        """The caveats besides the guesses."""
        doubts = [self.devices.caveat, self.device.caveat if self.device else None]
        if marked := self._marked_phases:
            doubts.append(
                f"The expected speed of {' and '.join(marked)} is based on this machine's runs marked as healthy."
            )
        elif self.deployment and self.setup.runtime:
            doubts.append(_lack_of_published_runs(plan_for(self.deployment), self.calibration))
        return tuple(filter(None, doubts))

    @property
    def is_rough(self) -> bool:
        """Only its device's family says how fast it should be."""
        return self.devices.from_family and not self._marked_phases

    @property
    def _marked_phases(self) -> list[Phase]:
        deployment = self.deployment
        return [p for p in PHASES if deployment and baselines_for(self.baselines, plan_for(deployment), p)]


def number_for(text: str) -> int:
    """Hashes it to 63 bits, the same in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1


def _lack_of_published_runs(plan: Plan, calibration: Calibration) -> str | None:
    if plan.runtime.is_server or any(calibration.published_runtime(plan, p) for p in PHASES):
        return None
    return (
        f"No speed of {plan.runtime.title} on {backend_title(plan.backend)} is among the published runs, "
        "so the expected speed is a rough guess. The ceiling does not depend on it."
    )


def _quant_of_size(weight_bytes: int, model: Model) -> str | None:
    bits = 8 * weight_bytes / model.parameters
    return next((name for name, (least, most) in BITS_IN_A_FILE.items() if least <= bits <= most), None)


def guess_sentence(identities: Iterable[Identity]) -> str:
    words: dict[str, dict[str, None]] = defaultdict(dict)
    for identity in identities:
        for field, source in identity.guesses.items():
            title = FIELD_TITLES.get(field, field)
            words[title[0].lower() + title[1:]][f"“{source}”"] = None
    parts = [f"the {title} from {' and '.join(sources)}" for title, sources in words.items()]
    return f"{GUESSED} {'; '.join(parts)}." if parts else ""


def identify(setup: Setup, logged: Setup, known: UserCatalog) -> Identity:
    setup = with_implied_quant(setup)
    model, model_gap = find_model(setup, known)
    if model and setup.weight_bytes and not setup.quant and not find_runtime(setup.runtime).runs_ggml:
        setup = setup.with_identity("guess", quant=_quant_of_size(setup.weight_bytes, model))
    quant, quant_gap = find_quant(setup, model, known)
    devices = find_devices(setup, known)
    if quant and quant.family == "qnn" and setup.backend is None:
        on_npu = find_devices(
            setup.model_copy(update={"backend": "qnn"}), known
        )  # only it runs such a format
        devices = on_npu if on_npu.candidates else devices
    if is_of_another_machine(logged, devices, known):
        setup = setup.model_copy(update={"settings": Settings(), "hardware": Hardware()})
    devices = Devices(devices.given, devices.match.or_family(setup.hardware.logical_cpus))
    setup = with_named_count(setup, devices)
    gaps = tuple(as_the_text_leaves_it(gap, setup) for gap in (model_gap, quant_gap, devices.gap) if gap)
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

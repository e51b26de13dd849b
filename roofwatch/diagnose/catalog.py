"""The bundled catalog under the user's own devices, models, aliases and healthy runs."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain, count
from typing import Any, Literal, Self

from pydantic import BaseModel

from estimator import Device, Model
from estimator.calibration.baseline import Baseline
from estimator.catalog import Catalog, Match
from estimator.catalog.device_groups import find_group
from estimator.catalog.device_words import count_in, device_key, without_count
from estimator.deployment import Deployment

AliasKind = Literal["model", "device"]


class MachineBaseline(BaseModel, frozen=True, defer_build=True):
    machine: str | None
    baseline: Baseline

    def is_of(self, machine: str | None, deployment: Deployment) -> bool:
        """Runs that name no machine count as one machine's, as long as their hardware agrees."""
        own = self.baseline.deployment
        if (self.machine or "").casefold() != (
            machine or ""
        ).casefold() or own.device.id != deployment.device.id:
            return False
        return bool(machine) or not (own.host and deployment.host) or own.host.id == deployment.host.id


class HealthyMark(BaseModel, frozen=True, defer_build=True):
    """It holds the speeds of runs that the user marked as healthy, and no later run can move it."""

    id: str  # of a log or a run
    title: str
    baselines: tuple[MachineBaseline, ...]
    marked_at: datetime | None = None  # what its log gains later is not marked

    def baselines_of(self, machine: str | None, deployment: Deployment) -> list[Baseline]:
        return [each.baseline for each in self.baselines if each.is_of(machine, deployment)]


class Alias(BaseModel, frozen=True, defer_build=True):
    kind: AliasKind
    name: str
    target: str  # a model's name, a device's id, or a name that several devices share or that says more


@dataclass(frozen=True)
class UserCatalog:
    devices: tuple[Device, ...] = ()
    models: tuple[Model, ...] = ()
    aliases: dict[str, Alias] = field(default_factory=dict)
    healthy: tuple[HealthyMark, ...] = ()
    catalog: Catalog = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "catalog", Catalog.bundled().extended(self.devices, self.models))

    def named_apart(self, model: Model) -> Model:
        """Numbers the model's name, if stored runs may know a model of another shape by it."""
        sizes = {known.name.lower(): known.counted_parameters for known in self.catalog.models}
        names = chain([model.name], (f"{model.name} ({number})" for number in count(2)))
        name = next(name for name in names if sizes.get(name.lower()) in (None, model.counted_parameters))
        return model.model_copy(update={"name": name})

    def with_model(self, model: Model) -> Self:
        return replace(self, models=(*(own for own in self.models if own.name != model.name), model))

    def baselines_of(self, machine: str | None, deployment: Deployment) -> tuple[Baseline, ...]:
        return tuple(baseline for mark in self.healthy for baseline in mark.baselines_of(machine, deployment))

    def unknown_names(self, model: str | None, device: str | None) -> list[str]:
        """Says why each of them is not found. One that is only ambiguous may yet be settled by a log."""
        matches: list[Match[Any]] = [self.find_model(model)] if model else []
        matches += [self.find_group(device)] if device else []
        return [match.explanation for match in matches if not match.candidates]

    def find_model(self, name: str, params_b: float | None = None, may_be_tag: bool = True) -> Match[Model]:
        return self.catalog.find_model(
            self.unaliased("model", name), params_b=params_b, may_be_tag=may_be_tag
        )

    def find_device(
        self,
        name: str,
        backend: str | None = None,
        memory_gb: float | None = None,
        gpu_cores: int | None = None,
    ) -> Match[Device]:
        """An alias is a machine's name. It stands for the whole chip, and the back end picks the engine."""
        find = partial(self.catalog.find_device, backend=backend, memory_gb=memory_gb, gpu_cores=gpu_cores)
        alias = self.aliases.get(alias_key("device", name))
        if alias is None:
            if (count := count_in(name)) and alias_key("device", without_count(name)) in self.aliases:
                each = self.find_device(without_count(name), backend, memory_gb, gpu_cores)
                if not each.others:
                    return replace(each, count=count * (each.count or 1))
            return find(name)
        match, engine = find_group(alias.target, find), self.catalog.find_device(alias.target).found
        if not match.candidates and engine and engine.chip:
            match = find(engine.chip)
        return replace(match, product=alias.name)

    def find_group(self, name: str, backend: str | None = None, **hints: Any) -> Match[Device]:
        """The name may be that of several devices, as `RTX 3090 + Tesla P40` is. The hints are of one alone."""
        whole = self.find_device(name, backend, **hints)
        return find_group(name, lambda part: whole if part == name else self.find_device(part, backend))

    def device_spelling(self, key: str) -> tuple[str, str] | None:
        """Gives the name that has this `device_key`, and whether it is a device's, a product's or an alias."""
        alias = self._device_aliases.get(key)
        return (alias, "alias") if alias else self.catalog.device_spelling(key)

    @cached_property
    def _device_aliases(self) -> dict[str, str]:
        return {device_key(one.name): one.name for one in self.aliases.values() if one.kind == "device"}

    def unaliased(self, kind: AliasKind, name: str) -> str:
        alias = self.aliases.get(alias_key(kind, name))
        return alias.target if alias else name


def alias_key(kind: AliasKind, name: str) -> str:
    return f"{kind}:{name.strip().casefold()}"

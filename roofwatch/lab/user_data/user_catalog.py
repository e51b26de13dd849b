"""The bundled catalog under the user's own devices, models, aliases and healthy runs, which live in the store."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from typing import Any, Literal, Self

from duckdb import DuckDBPyConnection as Cursor
from pydantic import BaseModel

from estimator import Device, Model
from estimator.calibration.baseline import Baseline
from estimator.catalog import Catalog, Match
from estimator.catalog.device_groups import find_group
from estimator.catalog.device_words import count_in, without_count
from estimator.deployment import Deployment
from ingest.errors import UnusableInput
from ingest.store import documents
from ingest.store.database import Store
from roofwatch.lab.user_data.healthy_runs import HealthyMark, save_healthy

AliasKind = Literal["model", "device"]


class Alias(BaseModel, frozen=True):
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
        bundled = Catalog.bundled()
        own = self.devices or self.models
        object.__setattr__(self, "catalog", bundled.extended(self.devices, self.models) if own else bundled)

    @classmethod
    def read(cls, cursor: Cursor) -> Self:
        return cls(
            tuple(documents.read(cursor, "devices", Device).values()),
            tuple(documents.read(cursor, "models", Model).values()),
            documents.read(cursor, "aliases", Alias),
            tuple(documents.read(cursor, "healthy_runs", HealthyMark).values()),
        )

    @classmethod
    def of(cls, store: Store) -> Self:
        """Does not create the store."""
        if not store.exists():
            return cls()
        with store.reading() as cursor:
            return cls.read(cursor)

    def copy_to(self, store: Store) -> None:
        for device in self.devices:
            save_device(store, device)
        for model in self.models:
            save_model(store, model)
        if self.aliases:
            documents.put(
                store, "aliases", {key: alias.model_dump_json() for key, alias in self.aliases.items()}
            )
        if self.healthy:
            save_healthy(store, self.healthy)

    def baselines_of(self, machine: str | None, deployment: Deployment) -> tuple[Baseline, ...]:
        return tuple(baseline for mark in self.healthy for baseline in mark.baselines_of(machine, deployment))

    def unknown_names(self, model: str | None, device: str | None) -> list[str]:
        """Why each of them is not found. One that is only ambiguous may yet be settled by a log."""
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
        alias = self.aliases.get(_alias_key("device", name))
        if alias is None:
            if (count := count_in(name)) and _alias_key("device", without_count(name)) in self.aliases:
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

    def unaliased(self, kind: AliasKind, name: str) -> str:
        alias = self.aliases.get(_alias_key(kind, name))
        return alias.target if alias else name


def save_device(store: Store, device: Device) -> None:
    documents.put(store, "devices", {device.id: device.model_dump_json()})


def save_model(store: Store, model: Model) -> None:
    documents.put(store, "models", {model.name: model.model_dump_json()})


def save_beside_namesakes(store: Store, model: Model) -> str:
    """Its name, with a number if stored runs may know a model of another shape by it."""
    sizes = {known.name.lower(): known.counted_parameters for known in UserCatalog.of(store).catalog.models}
    names = chain([model.name], (f"{model.name} ({number})" for number in count(2)))
    name = next(name for name in names if sizes.get(name.lower()) in (None, model.counted_parameters))
    save_model(store, model.model_copy(update={"name": name}))
    return name


def teach_alias(store: Store, kind: AliasKind, name: str, target: str) -> Alias:
    catalog = UserCatalog.of(store).catalog
    match = catalog.find_model(target) if kind == "model" else find_group(target, catalog.find_device)
    if not name.strip():
        raise UnusableInput("An alias needs a name.")
    if match.conflict:
        raise UnusableInput(match.conflict)
    if isinstance(match.found, Model):
        known_as = match.found.name
    elif kind == "device" and match.candidates:
        says_more = match.count or match.found not in catalog.devices  # a count or a memory size
        known_as = match.found.id if match.found and not says_more else target.strip()
    else:
        raise UnusableInput(match.explanation)
    alias = Alias(kind=kind, name=name.strip(), target=known_as)
    documents.put(store, "aliases", {_alias_key(kind, name): alias.model_dump_json()})
    return alias


def forget_alias(store: Store, kind: AliasKind, name: str) -> None:
    if not documents.remove(store, "aliases", _alias_key(kind, name)):
        raise UnusableInput(f"There is no {kind} alias {name!r}. `roofwatch alias` lists them.")


def _alias_key(kind: AliasKind, name: str) -> str:
    return f"{kind}:{name.strip().casefold()}"

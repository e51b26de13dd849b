"""Reads and saves the user's own devices, models, aliases and healthy runs."""

from collections.abc import Iterable

from duckdb import DuckDBPyConnection as Cursor

from estimator import Device, Model
from estimator.catalog.device_groups import find_group
from ingest.errors import UnusableInput
from ingest.store import documents
from ingest.store.database import Store
from roofwatch.diagnose.catalog import Alias, AliasKind, HealthyMark, UserCatalog, alias_key


def read_catalog(cursor: Cursor) -> UserCatalog:
    return UserCatalog(
        tuple(documents.read(cursor, "devices", Device).values()),
        tuple(documents.read(cursor, "models", Model).values()),
        documents.read(cursor, "aliases", Alias),
        tuple(documents.read(cursor, "healthy_runs", HealthyMark).values()),
    )


def stored_catalog(store: Store) -> UserCatalog:
    """It does not create the store."""
    if not store.exists():
        return UserCatalog()
    with store.reading() as cursor:
        return read_catalog(cursor)


def save_device(store: Store, device: Device) -> None:
    documents.put(store, "devices", {device.id: device.model_dump_json()})


def save_model(store: Store, model: Model) -> None:
    documents.put(store, "models", {model.name: model.model_dump_json()})


def save_beside_namesakes(store: Store, model: Model) -> str:
    """Returns the name that it is saved under."""
    model = stored_catalog(store).named_apart(model)
    save_model(store, model)
    return model.name


def teach_alias(store: Store, kind: AliasKind, name: str, target: str) -> Alias:
    catalog = stored_catalog(store).catalog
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
    documents.put(store, "aliases", {alias_key(kind, name): alias.model_dump_json()})
    return alias


def forget_alias(store: Store, kind: AliasKind, name: str) -> None:
    if not documents.remove(store, "aliases", alias_key(kind, name)):
        raise UnusableInput(f"There is no {kind} alias {name!r}. `roofwatch alias` lists them.")


def save_healthy(store: Store, marks: Iterable[HealthyMark]) -> None:
    documents.put(store, "healthy_runs", {mark.id: mark.model_dump_json() for mark in marks})


def forget_healthy(store: Store, id_: str) -> None:
    if not documents.remove(store, "healthy_runs", id_):
        raise UnusableInput(f"No log or run with the id {id_!r} is marked as healthy.")


def scratch_store(known: UserCatalog) -> Store:
    """Makes a store in memory that has this catalog and no logs."""
    scratch = Store(None)
    for device in known.devices:
        save_device(scratch, device)
    for model in known.models:
        save_model(scratch, model)
    documents.put(scratch, "aliases", {key: alias.model_dump_json() for key, alias in known.aliases.items()})
    save_healthy(scratch, known.healthy)
    return scratch

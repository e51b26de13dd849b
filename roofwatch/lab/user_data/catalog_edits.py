"""Searching the catalog, and adding, correcting and removing the user's own entries."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, TypeVar

from estimator import Device, Model
from estimator.catalog import Catalog, Match
from estimator.catalog.device_words import device_key
from ingest.errors import UnusableInput
from ingest.store import documents
from ingest.store.database import Store
from roofwatch.diagnose.catalog import Alias, AliasKind, UserCatalog
from roofwatch.lab.user_data.user_catalog import forget_alias, stored_catalog

Entry = TypeVar("Entry", Device, Model)

MOST_FILE_BYTES = 2**20
# The name of a model whose file gave none and came without its folder. A browser numbers a second download.
_NO_NAME = re.compile(r"(config|params)( ?\(\d+\))?", re.IGNORECASE)
PEAK_FIELDS = ("fp32_tflops", "fp16_tflops", "int8_tops")
SPEED_FIELDS = ("bandwidth_gb_s", *PEAK_FIELDS, "fp8_tflops")


def search_devices(known: UserCatalog, text: str) -> list[Device]:
    return _search(known.catalog.devices, text, known.find_device)


def search_models(known: UserCatalog, text: str) -> list[Model]:
    return _search(known.catalog.models, text, known.find_model)


def _search(entries: Iterable[Entry], text: str, find: Callable[[str], Match[Entry]]) -> list[Entry]:
    """What the text names comes first, then every entry that has all its words."""
    if not text.strip():
        return list(entries)
    match = find(text)
    named = [match.found] if match.found else list(match.choices)
    words = ["".join(filter(str.isalnum, word)) for word in text.lower().split()]

    def has_words(entry: Entry) -> bool:
        more: tuple[str | None, ...] = (
            (entry.id, entry.vendor, entry.architecture, entry.kind)
            if isinstance(entry, Device)
            else (entry.hf_id,)
        )
        names = " ".join(
            "".join(filter(str.isalnum, name.lower())) for name in (entry.name, *entry.aliases, *more) if name
        )
        return all(word in names for word in words)

    return named + [entry for entry in entries if entry not in named and has_words(entry)]


def new_device(fields: Mapping[str, Any]) -> Device:
    """It takes nothing from a device that has its id."""
    device_id = str(fields.get("id") or "").strip()
    if not device_key(device_id):
        raise UnusableInput("A device needs an id of its own, such as my-workstation.")
    given = {field: value for field, value in fields.items() if value is not None}
    return Device(**{"name": device_id, "source": "you", **given, "id": device_id})


def corrected_device(before: Device, fields: Mapping[str, Any]) -> Device:
    """It keeps the fields not given. Its old name stays an alias, so that stored runs follow it."""
    kept = before.model_dump()
    corrected = {
        "source": f"corrected by you; before: {before.source.removeprefix('corrected by you; before: ')}",
        "unverified": before.unverified
        and any(kept[field] and field not in fields for field in SPEED_FIELDS),
    }
    device = Device(**{**kept, **corrected, **fields, "id": before.id})
    if device.name == before.name:
        return device
    return device.model_copy(update={"aliases": tuple(dict.fromkeys([*device.aliases, before.name]))})


def device_with(known: UserCatalog, fields: Mapping[str, Any]) -> Device:
    """A correction of the device with that id, or else a new device.

    Another name with its own kind, bandwidth and peak, under an id of the bundled catalog, is another device.
    """
    device_id = str(fields.get("id") or "").strip().lower()
    before = next((device for device in known.catalog.devices if device.id.lower() == device_id), None)
    if before is None:
        return new_device(fields)
    is_whole = all(map(fields.get, ("name", "kind", "bandwidth_gb_s"))) and any(map(fields.get, PEAK_FIELDS))
    if (
        is_whole
        and before not in known.devices
        and known.catalog.find_device(str(fields["name"])).found != before
    ):
        return new_device(fields)
    return corrected_device(before, fields)


def devices_in_file(known: UserCatalog, name: str, stream: IO[bytes]) -> list[Device]:
    """JSON as `roofwatch devices --json` prints it, or a list of devices, or one."""
    advice = 'Write each like {"id": "mine", "kind": "gpu", "bandwidth_gb_s": 900, "fp16_tflops": 150}.'
    content = stream.read(MOST_FILE_BYTES + 1)
    if len(content) > MOST_FILE_BYTES:
        raise UnusableInput(f"{name} is over the limit of {MOST_FILE_BYTES >> 20} MiB for a file of devices.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UnusableInput(f"{name} is not JSON: {error}. {advice}") from None
    listed = document.get("devices", [document]) if isinstance(document, dict) else document
    if not (isinstance(listed, list) and listed and all(isinstance(fields, dict) for fields in listed)):
        raise UnusableInput(f"{name} holds no device. {advice}")
    return [device_with(known, fields) for fields in listed]


def name_in_file(model: Model) -> str:
    """It is empty where it is only called after its kind of file."""
    return "" if _NO_NAME.fullmatch(model.name) else model.name


def own_entry(known: UserCatalog, kind: AliasKind, name: str) -> Device | Model:
    entries: tuple[Device | Model, ...] = known.devices if kind == "device" else known.models
    for entry in entries:
        if key_of(entry).lower() == name.strip().lower():
            return entry
    keys = ", ".join(map(key_of, entries)) or "none"
    raise UnusableInput(f"You have no {kind} {name!r} of your own. Yours are: {keys}.")


def bundled_entry(entry: Device | Model) -> Device | Model | None:
    """The one that it stands in place of."""
    catalog = Catalog.bundled()
    entries: tuple[Device | Model, ...] = catalog.devices if isinstance(entry, Device) else catalog.models
    return next((other for other in entries if key_of(other).lower() == key_of(entry).lower()), None)


def aliases_lost_with(known: UserCatalog, entry: Device | Model) -> list[Alias]:
    kind = "device" if isinstance(entry, Device) else "model"
    own = [a for a in known.aliases.values() if (a.kind, a.target.lower()) == (kind, key_of(entry).lower())]
    return [] if bundled_entry(entry) else own


def save_own(store: Store, entries: Iterable[Device | Model]) -> None:
    """Each replaces the user's entry with its key, in whatever letter case."""
    known = stored_catalog(store)
    for entry in entries:
        table: documents.DocumentTable = "devices" if isinstance(entry, Device) else "models"
        keys = {key_of(own).lower(): key_of(own) for own in getattr(known, table)}
        key = keys.get(key_of(entry).lower(), key_of(entry))
        spelled = entry.model_copy(update={"id" if isinstance(entry, Device) else "name": key})
        documents.put(store, table, {key: spelled.model_dump_json()})


def remove_own(store: Store, kind: AliasKind, name: str) -> None:
    """A corrected entry goes back to the bundled one. Any other takes its aliases with it."""
    known = stored_catalog(store)
    entry = own_entry(known, kind, name)
    for alias in aliases_lost_with(known, entry):
        forget_alias(store, kind, alias.name)
    documents.remove(store, "devices" if kind == "device" else "models", key_of(entry))


def key_of(entry: Device | Model) -> str:
    return entry.id if isinstance(entry, Device) else entry.name

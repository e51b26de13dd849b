"""Searching the catalog, and adding, correcting and removing the user's own entries."""

import json
from collections.abc import Iterable, Mapping
from typing import IO, Any, Literal, TypeVar

from dashboard.user_data.user_catalog import UserCatalog
from estimator import Device, Model
from estimator.catalog import Match
from estimator.catalog.device_names import device_key
from ingest.errors import UnusableInput
from ingest.store import documents
from ingest.store.database import Store

Entry = TypeVar("Entry", Device, Model)

MOST_FILE_BYTES = 2**20
SPEED_FIELDS = ("bandwidth_gb_s", "fp32_tflops", "fp16_tflops", "int8_tops", "fp8_tflops")


def search_devices(known: UserCatalog, text: str) -> list[Device]:
    return _search(known.catalog.devices, text, known.catalog.find_device(known.unaliased("device", text)))


def search_models(known: UserCatalog, text: str) -> list[Model]:
    return _search(known.catalog.models, text, known.catalog.find_model(known.unaliased("model", text)))


def _search(entries: Iterable[Entry], text: str, match: Match[Entry]) -> list[Entry]:
    """What the text names comes first, then every entry that has all its words."""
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


def device_with(known: UserCatalog, fields: Mapping[str, Any]) -> Device:
    """A correction of the device with that id, which keeps the fields not given, or else a new device."""
    device_id = str(fields.get("id") or "").strip()
    if not device_key(device_id):
        raise UnusableInput("A device needs an id of its own, such as my-workstation.")
    before = next(
        (device for device in known.catalog.devices if device.id.lower() == device_id.lower()), None
    )
    if before is None:
        return Device(**{"name": device_id, "source": "you", **fields, "id": device_id})
    kept = before.model_dump()
    corrected = {
        "source": f"corrected by you; before: {before.source.removeprefix('corrected by you; before: ')}",
        "unverified": before.unverified
        and any(kept[field] and field not in fields for field in SPEED_FIELDS),
    }
    return Device(**{**kept, **corrected, **fields, "id": before.id})


def devices_in_file(known: UserCatalog, name: str, stream: IO[bytes]) -> list[Device]:
    """JSON as `roofwatch devices --json` prints it, or a list of devices, or one."""
    advice = "`roofwatch devices rtx-4090 --json` prints an example."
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


def remove_own(store: Store, kind: Literal["device", "model"], name: str) -> None:
    """A corrected entry goes back to the bundled one."""
    known = UserCatalog.of(store)
    keys = (
        [device.id for device in known.devices]
        if kind == "device"
        else [model.name for model in known.models]
    )
    key = next((key for key in keys if key.lower() == name.strip().lower()), None)
    if key is None:
        raise UnusableInput(
            f"You have no {kind} {name!r} of your own. Yours are: {', '.join(keys) or 'none'}."
        )
    documents.remove(store, "devices" if kind == "device" else "models", key)

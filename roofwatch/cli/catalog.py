"""roofwatch devices, models and probe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from estimator import Device, Model
from estimator.device import DeviceKind
from ingest.errors import UnusableInput
from ingest.store.database import Store
from roofwatch.cli import options, output
from roofwatch.diagnose.catalog import AliasKind, UserCatalog
from roofwatch.given import model_at
from roofwatch.lab.user_data import catalog_edits as edits
from roofwatch.lab.user_data.user_catalog import stored_catalog
from roofwatch.present import document as doc
from roofwatch.present.planning.catalog import devices_table, models_table

MOST_WITH_SOURCES = 3

SearchWords = Annotated[list[str] | None, Argument(help="List only entries with all these words.")]


def devices(
    words: SearchWords = None,
    save: Annotated[
        str | None, Option(metavar="ID", help="Add this device, or correct it, from the flags below.")
    ] = None,
    name: Annotated[str | None, Option(help="As logs print it.")] = None,
    kind: Annotated[DeviceKind | None, Option(help="soc is a GPU that shares the system's memory.")] = None,
    vendor: Annotated[str | None, Option(help="Such as NVIDIA; it picks the usual back end.")] = None,
    architecture: Annotated[
        str | None, Option(help="Such as Ampere; the expected speed follows devices of that architecture.")
    ] = None,
    memory_gb: Annotated[float | None, Option(help="The memory size as advertised.")] = None,
    bandwidth_gb_s: Annotated[float | None, Option(help="The memory's bandwidth.")] = None,
    fp32_tflops: Annotated[float | None, Option(help="The dense peak.")] = None,
    fp16_tflops: Annotated[float | None, Option(help="The dense peak.")] = None,
    int8_tops: Annotated[float | None, Option(help="The dense peak.")] = None,
    add: Annotated[
        Path | None, Option(metavar="FILE", help="Add or correct devices from JSON, as --json prints it.")
    ] = None,
    remove: Annotated[
        str | None, Option(metavar="ID", help="Remove your own device, or undo a correction.")
    ] = None,
    db: options.Db = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List and search devices, or add, correct and remove your own."""
    flags = {
        "name": name,
        "kind": kind,
        "vendor": vendor,
        "architecture": architecture,
        "memory_gb": memory_gb,
        "bandwidth_gb_s": bandwidth_gb_s,
        "fp32_tflops": fp32_tflops,
        "fp16_tflops": fp16_tflops,
        "int8_tops": int8_tops,
    }
    fields = {field: value for field, value in flags.items() if value is not None}
    if bool(fields) != (save is not None):
        raise UnusableInput(
            "--save goes with a device's figures, as in --save rtx-4090 --bandwidth-gb-s 1100."
        )
    _allow_one(words, save, add, remove)
    store = options.store_at(db)
    known = stored_catalog(store)
    if remove is not None:
        _remove(store, "device", remove)
        shown = []
    elif add:
        with add.open("rb") as stream:
            shown = edits.devices_in_file(known, str(add), stream)
    elif save is not None:
        shown = [edits.device_with(known, fields | {"id": save})]
    else:
        shown = edits.search_devices(known, " ".join(words or ()))
    if add or save:
        _save(store, shown)
    _print_devices(shown, stored_catalog(store), as_json, words)


def models(
    words: SearchWords = None,
    add: Annotated[
        Path | None, Option(metavar="FILE", help="Add a config.json, params.json, GGUF or llama.cpp header.")
    ] = None,
    remove: Annotated[str | None, Option(metavar="NAME", help="Remove your own model.")] = None,
    db: options.Db = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List and search models, or add and remove your own."""
    _allow_one(words, add, remove)
    store = options.store_at(db)
    if remove is not None:
        _remove(store, "model", remove)
        shown = []
    elif add:
        shown = [model_at(add)]
        _save(store, shown)
    else:
        shown = edits.search_models(stored_catalog(store), " ".join(words or ()))
    if as_json:
        output.print_json({"models": shown})
    elif shown:
        output.show(
            models_table(shown, with_sources=False),
            *_sources([(m.name, m.source, *m.assumptions) for m in shown]),
        )
    elif words:
        output.complain("No model has those words. Add yours with --add FILE.")


def probe(
    save: Annotated[str, Option(metavar="ID", help="The id to save it under.")] = "this-cpu",
    db: options.Db = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Measure this machine's CPU, in about five idle seconds, and save it as a device."""
    from roofwatch.collect.computer import this_computer
    from roofwatch.collect.probe import probe_of
    from roofwatch.diagnose.identity.devices import device_of_probe

    machine = this_computer()
    store, device = options.store_at(db), device_of_probe(save, str(machine.cpu), probe_of(machine))
    _save(store, [device])
    output.complain(f"Use it with --device {device.id}.")
    _print_devices([device], stored_catalog(store), as_json, None)


def _save(store: Store, entries: Sequence[Device | Model]) -> None:
    from roofwatch.lab.cache.workspace import Workspace
    from roofwatch.lab.queries.dependents import effects_of_saving

    workspace = Workspace.of(store)
    effects = [effect for entry in entries for effect in effects_of_saving(workspace, entry)]
    edits.save_own(store, entries)
    output.complain(" ".join([f"Saved {', '.join(map(edits.key_of, entries))}.", *effects]))


def _remove(store: Store, kind: AliasKind, name: str) -> None:
    from roofwatch.lab.cache.workspace import Workspace
    from roofwatch.lab.queries.dependents import effects_of_removing

    edits.own_entry(stored_catalog(store), kind, name)  # a slip must not create a store
    effects = effects_of_removing(Workspace.of(store), kind, name)
    edits.remove_own(store, kind, name)
    output.complain(" ".join([f"Removed {name}.", *effects]))


def _allow_one(*actions: object) -> None:
    if sum(map(bool, actions)) > 1:
        raise UnusableInput("Search, save, add or remove in separate calls.")


def _print_devices(shown: list[Device], known: UserCatalog, as_json: bool, words: list[str] | None) -> None:
    if as_json:
        output.print_json({"devices": shown})
    elif shown:
        sources = _sources([(device.id, device.source, device.note) for device in shown])
        output.show(devices_table(shown, known, with_sources=False), *sources)
    elif words:
        output.complain(
            "No device has those words. Add yours with --save ID, or measure a CPU with `roofwatch probe`."
        )


def _sources(entries: list[tuple[str, ...]]) -> list[doc.Block]:
    if len(entries) > MOST_WITH_SOURCES:
        return []
    return [
        doc.Text(f"Source: {source}. {' '.join(notes)}", lead=name, muted=True)
        for name, source, *notes in entries
    ]

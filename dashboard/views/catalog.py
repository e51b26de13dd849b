"""The Catalog page: devices, models and aliases, the user's own among them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, get_args

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dashboard.views import actions, blocks, sharing, state
from dashboard.views.fields import Entries
from estimator import Device, Model
from estimator.device import DeviceKind
from ingest.errors import UnusableInput
from roofwatch.diagnose.catalog import AliasKind, UserCatalog
from roofwatch.given import model_in_file
from roofwatch.lab.queries.dependents import effects_of_alias, effects_of_removing, effects_of_saving
from roofwatch.lab.user_data import catalog_edits as edits
from roofwatch.lab.user_data.user_catalog import forget_alias, teach_alias
from roofwatch.present.document import Column, Table
from roofwatch.present.planning.catalog import devices_table, models_table

KIND_TITLES = dict(zip(get_args(DeviceKind), ("GPU", "CPU", "NPU", "GPU with shared memory"), strict=True))
LONGEST_NAME = 200
LEAST_FIGURE, MOST_FIGURE = 1e-6, 10**9
NAME_TITLES = {"name": "Name, as logs print it", "vendor": "Vendor", "architecture": "Architecture"}
FIGURE_TITLES = {
    "memory_gb": "Memory (GB)",
    "bandwidth_gb_s": "Bandwidth (GB/s)",
    "fp32_tflops": "FP32 (TFLOP/s)",
    "fp16_tflops": "Dense FP16 (TFLOP/s)",
    "int8_tops": "Dense INT8 (TOP/s)",
    "fp8_tflops": "Dense FP8 (TFLOP/s)",
}


def show() -> None:
    sharing.header("Catalog")
    known = state.workspace().known
    tabs = {"Devices": _devices, "Models": _models, "Aliases": _aliases}
    for tab, draw in zip(
        st.tabs(list(tabs), key="tab", on_change="rerun", bind="query-params"), tabs.values(), strict=True
    ):
        if tab.open:
            with tab:
                draw(known)


def _devices(known: UserCatalog) -> None:
    text = st.text_input(
        "Search devices", key="device_words", bind="query-params", placeholder="rtx 40, apple, SM8650"
    )
    _list(devices_table(edits.search_devices(known, text), known, with_sources=True))
    st.subheader("Add or correct a device", anchor=False)
    if not state.require_trust():
        return
    st.caption("Yours win over the catalog, for stored runs too.")
    by_id = {device.id: device for device in known.catalog.devices}
    chosen = st.selectbox(
        "Device to correct",
        by_id,
        None,
        format_func=lambda id_: f"{by_id[id_].name} ({id_})",
        placeholder="A new device",
        key="device to correct",
    )
    _device_form(by_id[chosen] if chosen else None)
    with actions.form("devices-file") as submit:
        file = st.file_uploader("Or a JSON file of devices")
        submit("Add devices", lambda: _saving(edits.devices_in_file(known, *_chosen(file))))
    _removal("device", known.devices)


def _device_form(device: Device | None) -> None:
    key = f"device:{device and device.id}"
    before = actions.as_shown(key, lambda: device.model_dump() if device else {})

    def plan() -> actions.Write:
        _check_figures(fields)
        if device is None:
            return _saving([edits.new_device(fields)])
        changes = {field: value for field, value in fields.items() if value != before[field]}
        return _saving([edits.corrected_device(device, changes)])

    with actions.form(key) as submit:
        id_place, kind_place, *name_places = st.columns(2 + len(NAME_TITLES), vertical_alignment="bottom")
        kinds = list(KIND_TITLES)
        fields: dict[str, Any] = {
            "id": id_place.text_input("Id", before.get("id", ""), LONGEST_NAME, disabled=bool(before)),
            "kind": kind_place.selectbox(
                "Kind", kinds, kinds.index(before.get("kind", "gpu")), KIND_TITLES.__getitem__
            ),
        }
        for place, (field, title) in zip(name_places, NAME_TITLES.items(), strict=True):
            fields[field] = place.text_input(title, before.get(field) or "", LONGEST_NAME).strip() or None
        for place, (field, title) in zip(
            st.columns(len(FIGURE_TITLES), vertical_alignment="bottom"), FIGURE_TITLES.items(), strict=True
        ):
            fields[field] = place.number_input(title, 0.0, value=before.get(field), step=1.0, format="%g")
        submit("Save device", plan, type="primary")


def _check_figures(fields: dict[str, Any]) -> None:
    """The catalog would refuse these too, but by the names that fields have in a file."""
    peaks = [FIGURE_TITLES[field] for field in edits.PEAK_FIELDS]
    needs = [
        *(["an Id of its own, such as my-workstation"] if not fields["id"].strip() else []),
        *(["its Bandwidth (GB/s)"] if fields["bandwidth_gb_s"] is None else []),
        *(
            [f"one of {' or '.join(peaks)}"]
            if all(fields[peak] is None for peak in edits.PEAK_FIELDS)
            else []
        ),
    ]
    if needs:
        raise UnusableInput(f"Nothing was saved. A device needs {', and '.join(needs)}.")
    for field, title in FIGURE_TITLES.items():
        if fields[field] is not None and not LEAST_FIGURE <= fields[field] <= MOST_FIGURE:
            raise UnusableInput(f"Nothing was saved. {title} must be above 0 and at most {MOST_FIGURE:,}.")


def _models(known: UserCatalog) -> None:
    text = st.text_input(
        "Search models", key="model_words", bind="query-params", placeholder="qwen3, llama 70b"
    )
    _list(models_table(edits.search_models(known, text), with_sources=True))
    st.subheader("Add a model", anchor=False)
    if not state.require_trust():
        return

    def plan() -> actions.Write:
        model = model_in_file(*_chosen(file))
        if not (chosen := name or edits.name_in_file(model)):
            raise UnusableInput("Nothing was saved. This file does not name its model, so fill in Name.")
        return _saving([model.model_copy(update={"name": chosen})])

    with actions.form("model-file") as submit:
        file = st.file_uploader("A config.json, a params.json or a llama.cpp log with its start-up header")
        name = st.text_input(
            "Name", placeholder="The name in the file, if it has one", max_chars=LONGEST_NAME
        ).strip()
        submit("Add model", plan, type="primary")
    _removal("model", known.models)


def _aliases(known: UserCatalog) -> None:
    st.caption(
        "An alias says which device or model a name in your logs stands for. It holds for stored runs too."
    )
    aliases = list(known.aliases.values())
    if aliases:
        columns = [Column("Kind"), Column("Name in logs"), Column("Stands for")]
        blocks.draw(
            [Table("aliases", columns, [[alias.kind, alias.name, alias.target] for alias in aliases])]
        )
    if not state.require_trust():
        return
    kind: AliasKind = st.radio("Alias of a", get_args(AliasKind), horizontal=True)
    with actions.form(f"alias:{kind}") as submit, st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name in logs", max_chars=300).strip()
        entries = Entries(state.workspace(), "alias")
        entries.ask(kind)
        submit("Teach alias", lambda: _teaching(kind, name, getattr(entries.edit(), kind)), type="primary")
    if aliases:
        plans = {f"{one.name} ({one.kind})": partial(_forgetting, one.kind, one.name) for one in aliases}
        _act_on_one("Alias to forget", "Forget alias", plans)


def _list(table: Table) -> None:
    if table.rows:
        blocks.draw([table])
    else:
        st.info("Nothing has those words. You can add it below.")


def _removal(kind: AliasKind, own: Sequence[Device | Model]) -> None:
    def plan(name: str) -> actions.Write:
        return actions.Write(
            lambda store: edits.remove_own(store, kind, name),
            f"Removed {name}.",
            f"Remove your {kind}?",
            effects_of_removing(state.workspace(), kind, name),
            "Remove",
        )

    if own:
        plans = {name: partial(plan, name) for name in map(edits.key_of, own)}
        _act_on_one(f"Your own {kind}s", f"Remove {kind}", plans)


def _act_on_one(label: str, verb: str, plans: Mapping[str, actions.PlannedWrite]) -> None:
    """Nothing is chosen at first or afterwards, so that a second press does not take the next in the list."""

    def plan() -> actions.Write:
        if chosen is None:
            raise UnusableInput("Choose one first.")
        return plans[chosen]()

    with (
        actions.form(verb, border=False) as submit,
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        chosen = st.selectbox(label, list(plans), None, key=f"one:{actions.until_done(verb)}")
        submit(verb, plan)


def _saving(entries: Sequence[Device | Model]) -> actions.Write:
    return actions.Write(
        lambda store: edits.save_own(store, entries),
        f"Saved {', '.join(map(edits.key_of, entries))}.",
        "Replace what the catalog has?",
        [effect for entry in entries for effect in effects_of_saving(state.workspace(), entry)],
    )


def _teaching(kind: AliasKind, name: str, target: str | None) -> actions.Write:
    if not (name and target):
        raise UnusableInput(f"Give the name in your logs, and the {kind} that it stands for.")
    return actions.Write(
        lambda store: teach_alias(store, kind, name, target),
        f"{name} now stands for {target}.",
        "Teach the alias?",
        effects_of_alias(state.workspace(), kind, name, target),
        "Teach",
    )


def _forgetting(kind: AliasKind, name: str) -> actions.Write:
    return actions.Write(
        lambda store: forget_alias(store, kind, name),
        f"Forgot {name}.",
        "Forget the alias?",
        effects_of_alias(state.workspace(), kind, name, None),
        "Forget",
    )


def _chosen(file: UploadedFile | None) -> tuple[str, UploadedFile]:
    if file is None:
        raise UnusableInput("Choose a file first.")
    file.seek(0)
    return file.name, file

"""The Catalog page: devices, models and aliases, the user's own among them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

import streamlit as st

from dashboard.analysis.errors import USER_ERRORS
from dashboard.analysis.identity.model_files import model_in_file
from dashboard.reports.document import Column, Table
from dashboard.reports.planning.catalog import devices_table, models_table
from dashboard.reports.render.markdown import inert
from dashboard.user_data import catalog_edits as edits
from dashboard.user_data.user_catalog import (
    AliasKind,
    UserCatalog,
    forget_alias,
    save_device,
    save_model,
    teach_alias,
)
from dashboard.views import blocks, sharing, state
from estimator.device import DeviceKind

KIND_TITLES = dict(zip(get_args(DeviceKind), ("GPU", "CPU", "NPU", "GPU with shared memory"), strict=True))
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
        st.tabs(list(tabs), key="catalog-tab", on_change="rerun"), tabs.values(), strict=True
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
    st.caption("Yours win over the catalog, for stored runs too. `roofwatch probe` measures a CPU for you.")
    by_id = {device.id: device for device in known.catalog.devices}
    chosen = st.selectbox(
        "Device to correct",
        by_id,
        None,
        format_func=lambda id_: f"{by_id[id_].name} ({id_})",
        placeholder="A new device",
    )
    _device_form(known, by_id[chosen].model_dump() if chosen else {})
    with st.form("devices-file", clear_on_submit=True):
        file = st.file_uploader("Or a JSON file of devices, as `roofwatch devices --json` prints it")
        if st.form_submit_button("Add devices") and file:
            with _errors_in_place():
                added = edits.devices_in_file(known, file.name, file)
                for device in added:
                    save_device(state.writable_store(), device)
                state.changed(f"Saved {', '.join(device.id for device in added)}.")
    _removal("device", [device.id for device in known.devices])


def _device_form(known: UserCatalog, before: Mapping[str, Any]) -> None:
    with st.form(f"device:{before.get('id')}"):
        id_place, kind_place, *name_places = st.columns(2 + len(NAME_TITLES))
        kinds = list(KIND_TITLES)
        fields: dict[str, Any] = {
            "id": id_place.text_input("Id", before.get("id", ""), disabled=bool(before)),
            "kind": kind_place.selectbox(
                "Kind", kinds, kinds.index(before.get("kind", "gpu")), KIND_TITLES.__getitem__
            ),
        }
        for place, (field, title) in zip(name_places, NAME_TITLES.items(), strict=True):
            fields[field] = place.text_input(title, before.get(field) or "").strip() or None
        for place, (field, title) in zip(
            st.columns(len(FIGURE_TITLES), vertical_alignment="bottom"), FIGURE_TITLES.items(), strict=True
        ):
            fields[field] = place.number_input(title, 0.0, value=before.get(field), step=1.0, format="%g")
        if st.form_submit_button("Save device", type="primary"):
            with _errors_in_place():
                changes = {field: value for field, value in fields.items() if value != before.get(field)}
                device = edits.device_with(known, changes | {"id": fields["id"]})
                save_device(state.writable_store(), device)
                state.changed(f"Saved {device.id}.")


def _models(known: UserCatalog) -> None:
    text = st.text_input(
        "Search models", key="model_words", bind="query-params", placeholder="qwen3, llama 70b"
    )
    _list(models_table(edits.search_models(known, text), with_sources=True))
    st.subheader("Add a model", anchor=False)
    if not state.require_trust():
        return
    with st.form("model-file", clear_on_submit=True):
        file = st.file_uploader("A config.json, a params.json or a llama.cpp log with its start-up header")
        name = st.text_input("Name", placeholder="The name in the file", max_chars=200).strip()
        if st.form_submit_button("Add model", type="primary") and file:
            with _errors_in_place():
                model = model_in_file(file.name, file)
                model = model.model_copy(update={"name": name or model.name})
                save_model(state.writable_store(), model)
                state.changed(f"Saved {model.name}.")
    _removal("model", [model.name for model in known.models])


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
    targets = {model.name: model.name for model in known.catalog.models}
    if kind == "device":
        targets = {device.id: f"{device.name} ({device.id})" for device in known.catalog.devices}
    with st.form("alias", clear_on_submit=True), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name in logs", max_chars=300)
        target = st.selectbox("Stands for", targets, None, targets.__getitem__)
        if st.form_submit_button("Teach alias", type="primary"):
            with _errors_in_place():
                alias = teach_alias(state.writable_store(), kind, name, target or "")
                state.changed(f"{alias.name} now stands for {alias.target}.")
    if aliases:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            alias = st.selectbox(
                "Alias to forget", aliases, format_func=lambda alias: f"{alias.name} ({alias.kind})"
            )
            if st.button("Forget alias"):
                forget_alias(state.writable_store(), alias.kind, alias.name)
                state.changed(f"Forgot {alias.name}.")


def _list(table: Table) -> None:
    if table.rows:
        blocks.draw([table])
    else:
        st.info("Nothing has those words. You can add it below.")


def _removal(kind: AliasKind, own_names: list[str]) -> None:
    if own_names:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.selectbox(f"Your own {kind}s", own_names)
            if st.button(f"Remove {kind}", help="A corrected entry goes back to the catalog's figures."):
                edits.remove_own(state.writable_store(), kind, name)
                state.changed(f"Removed {name}.")


@contextmanager
def _errors_in_place() -> Iterator[None]:
    """Beside the form, with the rest of the page still drawn."""
    try:
        yield
    except USER_ERRORS as error:
        st.error(inert(str(error)), icon=":material/error:")

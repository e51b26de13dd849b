"""The Estimate page's other questions: which devices can serve a model, and what runs well on a device."""

from typing import Any

import streamlit as st

from dashboard.views import blocks, links, state
from dashboard.views.speed_estimate import MOST_TOKENS, USUAL_DEVICES, USUAL_MODEL
from estimator.quant import CACHE_BITS
from estimator.runtime import runtimes
from estimator.serving.load import MOST_CLIENTS
from estimator.serving.sizing import MOST_DEVICES, Demand
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.errors import USER_ERRORS
from roofwatch.planning.options import DeviceFilter, Options, devices_for, models_for
from roofwatch.present.document import Document
from roofwatch.present.planning.options import answer_blocks, detail_blocks, options_document
from roofwatch.present.render.markdown import inert

KINDS = {"gpu": "GPU", "soc": "Unified memory", "cpu": "CPU", "npu": "NPU"}
ORDERS = {"speed": "Speed", "users": "Most users", "memory": "Least memory", "size": "Largest model"}
MEMORY_LABELS = {
    False: "VRAM of one card (GB)",
    True: "Unified or system memory (GB)",
}  # by whether it is shared


def answer(is_for_model: bool) -> Document | None:
    top, found = st.container(), None
    try:
        with st.container(border=True):
            found = _ask(state.workspace().known, is_for_model)
    except USER_ERRORS as error:
        st.warning(inert(str(error)), icon=":material/warning:")
    with top:
        blocks.draw(answer_blocks(found) if found else ())
    blocks.draw(detail_blocks(found, most_rows=None) if found else ())
    return options_document(found) if found else None


def _ask(known: UserCatalog, is_for_model: bool) -> Options | None:
    def choice(label: str, key: str, titles_by_id: dict[str, str], default: str | None = None) -> Any:
        with next(places):
            return links.choice(label, key, titles_by_id, default, optional=default is None)

    def number(label: str, key: str, usual: int | None, most: int = MOST_TOKENS) -> Any:
        with next(places):
            return links.number(label, key, usual, most)

    catalog = known.catalog
    places = iter(st.columns([4, 2, 2, 2.4], vertical_alignment="bottom"))
    if is_for_model:
        name = choice("Model", "model", {model.name: model.name for model in catalog.models}, USUAL_MODEL)
    else:
        name = choice("Device", "device", {one.id: one.name for one in catalog.devices}, USUAL_DEVICES[0])
    sizes = {
        "depth": number("Context (tokens)", "depth", 4096),
        "users": number("Users", "users", 1, MOST_CLIENTS),
        "min_tps": number("At least (tokens/s)", "min_tps", None),
    }
    with st.expander("Filters and settings", type="compact"):
        places = iter([*st.columns(5), *st.columns(5)])
        demand = Demand(
            **sizes,
            quant=choice("Quantisation", "quant", {name: name for name in catalog.quant_names}),
            runtime=choice("Runtime", "runtime", {runtime.name: runtime.title for runtime in runtimes()}),
            cache_type=choice("KV cache", "cache_type", {name: name for name in CACHE_BITS}),
            prompt_tokens=number("New tokens in a turn", "prompt_tokens", 512),
            max_devices=number("Most devices", "max_devices", None, MOST_DEVICES),
        )
        unused = "size" if is_for_model else "memory"
        orders = {key: title for key, title in ORDERS.items() if key != unused}
        order: Any = choice("Rank by", "sort", orders) or ("speed" if is_for_model else "size")
        if not is_for_model:
            device = known.find_device(name).found if name else None
            label = MEMORY_LABELS[device.shares_memory if device else False]
            memory_gb = number(label, "memory_gb", None)
            return models_for(known, name, demand, memory_gb, order) if name else None
        vendors = sorted({device.vendor for device in catalog.devices if device.vendor and device.memory_gb})
        among = DeviceFilter(
            kind=choice("Kind", "kind", KINDS),
            vendor=choice("Maker", "vendor", {vendor: vendor for vendor in vendors}),
            min_memory_gb=number("Least memory (GB)", "min_memory_gb", None),
            max_memory_gb=number("Most memory (GB)", "max_memory_gb", None),
        )
    return devices_for(known, name, demand, among, order) if name else None

"""The Estimate page's other questions: which devices can serve a model, what runs well on a device, and how."""

from itertools import count
from typing import Any

import streamlit as st

from dashboard.views import blocks, links, state
from dashboard.views.speed_estimate import MOST_TOKENS, USUAL_DEVICES, USUAL_MODEL
from estimator.quant import CACHE_BITS
from estimator.runtime import runtimes
from estimator.serving.load import MOST_CLIENTS
from estimator.serving.sizing import MOST_DEVICES, MOST_RAM_GB, Demand
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.errors import USER_ERRORS
from roofwatch.planning.options import (
    MOST_DESKTOP_RAM_GB,
    USUAL_RAM_GB,
    DeviceFilter,
    Options,
    devices_for,
    models_for,
    ways_for,
)
from roofwatch.present.document import Document
from roofwatch.present.planning.options import answer_blocks, detail_blocks, options_document
from roofwatch.present.render.markdown import inert

KINDS = {"gpu": "GPU", "soc": "Unified memory", "cpu": "CPU", "npu": "NPU"}
ORDERS = {
    "hardware": "Least hardware",
    "current": "Current models",
    "precision": "Most precise",
    "speed": "Speed",
    "users": "Most users",
    "memory": "Least memory",
    "size": "Largest model",
}
ORDERS_BY_QUESTION = {
    "devices": ("hardware", "speed", "users", "memory"),
    "models": ("current", "size", "speed", "users"),
    "split": ("precision", "speed", "users"),
}


def answer(question: str) -> Document | None:
    top, found = st.container(), None
    try:
        with st.container(border=True):
            found = _ask(state.workspace().known, question)
    except USER_ERRORS as error:
        st.warning(inert(str(error)), icon=":material/warning:")
    with top:
        blocks.draw(answer_blocks(found) if found else ())
    blocks.draw(detail_blocks(found, most_rows=None) if found else ())
    return options_document(found) if found else None


def _ask(known: UserCatalog, question: str) -> Options | None:
    def choice(label: str, key: str, titles_by_id: dict[str, str], default: str | None = None) -> Any:
        with next(places):
            return links.choice(label, key, titles_by_id, default, optional=default is None)

    def number(label: str, key: str, usual: int | None, most: int = MOST_TOKENS, least: int = 1) -> Any:
        with next(places):
            return links.number(label, key, usual, most, least)

    catalog, model, name, device = known.catalog, None, None, None
    places = iter(
        st.columns([4] * (1 + (question == "split")) + [2, 2.2, 1.6, 2.4], vertical_alignment="bottom")
    )
    if question != "models":
        model = choice("Model", "model", {one.name: one.name for one in catalog.models}, USUAL_MODEL)
    if question != "devices":
        name = choice("Device", "device", {one.id: one.name for one in catalog.devices}, USUAL_DEVICES[0])
        device = known.find_device(name).found if name else None
    is_shared = bool(device and device.shares_memory)
    usual_ram_gb = MOST_DESKTOP_RAM_GB if question == "devices" else USUAL_RAM_GB
    ram_label = "Most RAM (GB)" if question == "devices" else "RAM (GB)"
    memory_gb = number("Memory (GB)", "memory_gb", None) if is_shared else None
    sizes = {
        "ram_gb": None if is_shared else number(ram_label, "ram_gb", usual_ram_gb, MOST_RAM_GB, 0),
        "depth": number("Context (tokens)", "depth", 4096),
        "users": number("Users", "users", 1, MOST_CLIENTS),
        "min_tps": number("At least (tokens/s)", "min_tps", None),
    }
    with st.expander("Filters and settings", type="compact"):
        places = (place for _ in count() for place in st.columns(4, vertical_alignment="bottom"))
        with next(places):
            host_memory = links.text("Type of RAM", "host_memory", placeholder="DDR5-6000 x2", max_chars=60)
        demand = Demand(
            **sizes,
            host_memory=host_memory or None,
            quant=choice("Quantisation", "quant", {name: name for name in catalog.quant_names}),
            runtime=choice("Runtime", "runtime", {runtime.name: runtime.title for runtime in runtimes()}),
            cache_type=choice("KV cache", "cache_type", {name: name for name in CACHE_BITS}),
            micro_batch=number("Micro-batch", "micro_batch", None),
            prompt_tokens=number("New tokens in a turn", "prompt_tokens", 512),
            max_devices=number("Most devices", "max_devices", None, MOST_DEVICES),
        )
        order = choice("Rank by", "sort", {key: ORDERS[key] for key in ORDERS_BY_QUESTION[question]})
        if question == "devices":
            vendors = sorted({one.vendor for one in catalog.devices if one.vendor and one.memory_gb})
            among = DeviceFilter(
                kind=choice("Kind", "kind", KINDS),
                vendor=choice("Maker", "vendor", {vendor: vendor for vendor in vendors}),
                min_memory_gb=number("Least memory (GB)", "min_memory_gb", None),
                max_memory_gb=number("Most memory (GB)", "max_memory_gb", None),
            )
        elif not is_shared:
            memory_gb = number("VRAM of one card (GB)", "memory_gb", None)
    if question == "devices":
        return devices_for(known, model, demand, among, order) if model else None
    if question == "models":
        return models_for(known, name, demand, memory_gb, order) if name else None
    return ways_for(known, model, name, demand, memory_gb, order) if model and name else None

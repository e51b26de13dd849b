"""The Estimate page's first question: the speed and memory of a model on chosen devices."""

from functools import partial
from itertools import count
from typing import Any, get_args

import streamlit as st

from dashboard.views import actions, blocks, links, state
from estimator import Model
from estimator.quant import CACHE_BITS
from estimator.runtime import runtimes
from estimator.speculation import MOST_DRAFT_TOKENS, USUAL_DRAFT_TOKENS
from estimator.vocabulary.backends import ENGINES, backend_title
from estimator.vocabulary.settings import CACHE_TYPES, PREDICTED_SETTINGS, SETTINGS, SWITCHES, type_of
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.errors import USER_ERRORS
from roofwatch.given import model_in_file
from roofwatch.lab.user_data.catalog_edits import name_in_file
from roofwatch.lab.user_data.user_catalog import save_beside_namesakes
from roofwatch.planning.estimating import estimate_named
from roofwatch.present.document import Document
from roofwatch.present.planning.estimates import DRAFTERS, answer_blocks, detail_blocks, estimates_document
from roofwatch.present.render.markdown import inert

USUAL_MODEL, USUAL_QUANT, USUAL_DEVICES = "Llama-3.1-8B", "Q4_K_M", ("rtx-4090", "apple-m4-max-40c")
MOST_DEVICES = 8  # one colour each
MOST_TOKENS = 10_000_000
NO_CACHE = "none"
USUAL_ACCEPTANCE_PERCENT = 70


def answer() -> Document | None:
    top, known = st.container(), state.workspace().known
    if "device" not in st.query_params and st.session_state.get("link:device") != []:
        links.set_parameter("device", USUAL_DEVICES)
    with st.container(border=True):
        model, quant, devices = _identity(known)
        settings = _workload() | _settings(known) | _drafting(known)
    estimates = []
    if len(devices) > MOST_DEVICES:
        st.warning(f"Only the first {MOST_DEVICES} devices are shown.")
    for device in devices[:MOST_DEVICES] if model and quant else ():
        try:
            assert model is not None
            estimates.append(estimate_named(known, model, quant, device, **settings))
        except USER_ERRORS as error:
            st.warning(inert(f"{device}: {error}"), icon=":material/warning:")
    document = estimates_document(estimates) if estimates else None
    with top:
        blocks.draw(answer_blocks(estimates))
    if document:
        blocks.draw(detail_blocks(estimates))
    else:
        st.info("Choose a model, a quantisation and at least one device.")
    return document


def _identity(known: UserCatalog) -> tuple[str | Model | None, str | None, list[str]]:
    catalog = known.catalog
    model_place, file_place, quant_place, device_place = st.columns(
        [3, 1.9, 2, 6], vertical_alignment="bottom"
    )
    with file_place.popover("From a file", width="stretch"):
        file = st.file_uploader(
            "A config.json, a params.json or a llama.cpp log with its start-up header",
            key=f"model-file:{len(known.models)}",  # emptied once its model is saved
            on_change=links.set_parameter,
            args=("model", []),
        )
    described = None
    with model_place:
        if file:
            try:
                described = model_in_file(file.name, file)
            except USER_ERRORS as error:
                st.error(inert(str(error)))
            st.text_input("Model", described.name if described else file.name, disabled=True)
            links.set_parameter("model", [described.name if described else file.name])
        model = (
            described
            if file
            else links.choice("Model", "model", {m.name: m.name for m in catalog.models}, USUAL_MODEL)
        )
    with quant_place:
        usual_quant = (described and described.file_quant) or USUAL_QUANT
        quant = links.choice(
            "Quantisation", "quant", {name: name for name in catalog.quant_names}, usual_quant
        )
    with device_place:
        devices = links.choices(
            "Devices", "device", {device.id: device.name for device in catalog.devices}, "Choose"
        )
    if described:
        _offer_to_save(described)
    return model, quant, devices


def _offer_to_save(model: Model) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "A link cannot hold a file. Save it to the catalog as",
            name_in_file(model),
            200,
            width=360,
            placeholder="A name",
        )
        write = actions.Write(
            run=partial(save_beside_namesakes, model=model.model_copy(update={"name": name.strip()})),
            done="Saved the model.",
            then=lambda saved_as: links.set_parameter("model", [saved_as]),
        )
        actions.button(
            "Save", "save-model", lambda: write, disabled=not (name.strip() and state.is_trusted())
        )


def _workload() -> dict[str, Any]:
    sizes: dict[str, tuple[str, int | None, int]] = {
        "prompt_tokens": ("Prompt (tokens)", 512, 1),
        "generated_tokens": ("Generated (tokens)", 128, 1),
        "depth": ("Depth (tokens)", 0, 0),
        "sequences": ("Sequences", 1, 1),
        "concurrency": ("Clients of a server", None, 1),
        "device_count": ("Devices of each kind", 1, 1),
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):  # wraps on a phone, where columns stack
        return {
            key: links.number(label, key, usual, MOST_TOKENS, least, width=122)
            for key, (label, usual, least) in sizes.items()
        }


def _drafting(known: UserCatalog) -> dict[str, Any]:
    drafters = DRAFTERS | {model.name: model.name for model in known.catalog.models}
    with st.expander("Speculative decoding", expanded="draft" in st.query_params, type="compact"):
        drafter_place, tokens_place, acceptance_place, _ = st.columns(4, vertical_alignment="bottom")
        with drafter_place:
            draft = links.choice("Draft with", "draft", drafters, optional=True)
        with tokens_place:
            tokens = links.number("Draft (tokens)", "draft_tokens", USUAL_DRAFT_TOKENS, MOST_DRAFT_TOKENS)
        with acceptance_place:
            accepted = links.number(
                "Acceptance (%)",
                "acceptance_percent",
                USUAL_ACCEPTANCE_PERCENT,
                100,
                0,
                help="Accepted tokens over drafted ones.",
            )
    return {"draft": draft, "draft_tokens": tokens, "acceptance": accepted / 100} if draft else {}


def _settings(known: UserCatalog) -> dict[str, Any]:
    """One that is left empty is unknown, and appears among the assumptions."""

    def choice(label: str, key: str, titles_by_id: dict[str, str]) -> str | None:
        with next(places):
            return links.choice(label, key, titles_by_id, optional=True)

    def field(name: str) -> Any:
        setting, kind = SETTINGS[name], type_of(name)
        label = setting.title[0].upper() + setting.title[1:]
        if kind is int:
            with next(places):
                return links.number(label, name, None, MOST_TOKENS, help=setting.help)
        if kind is bool:
            return SWITCHES.get(choice(label, name, {"on": "On", "off": "Off"}) or "")
        if kind is str:
            return text(label, name, "")
        return choice(label, name, {value: value.capitalize() for value in get_args(kind)})

    def text(label: str, key: str, example: str) -> str | None:
        with next(places):
            return links.text(label, key, placeholder=example, max_chars=60) or None

    hosts = {device.id: device.name for device in known.catalog.devices if device.kind == "cpu"}
    machines = {
        each.machine: each.machine for mark in known.healthy for each in mark.baselines if each.machine
    }
    with st.expander("Settings", type="compact"):
        places = (place for _ in count() for place in st.columns(4, vertical_alignment="bottom"))
        runtime = choice("Runtime", "runtime", {runtime.name: runtime.title for runtime in runtimes()})
        backend = choice("Back end", "backend", {name: backend_title(name) for name in ENGINES})
        cache_types = {name: name for name in CACHE_BITS} | {NO_CACHE: "None: logits for every token"}
        cache = choice("KV cache", "cache_type", cache_types)
        kept = choice("KV cache kept", "cache_on", {"device": "On the device", "host": "In system memory"})
        of_cache = {"kv_cache": cache != NO_CACHE, "cache_on_host": kept == "host"}
        settings = of_cache | dict.fromkeys(CACHE_TYPES, None if cache == NO_CACHE else cache)
        return {
            "runtime": runtime,
            "backend": backend,
            **settings,
            **{name: field(name) for name in PREDICTED_SETTINGS if name not in settings},
            "host": choice("Host CPU", "host", hosts),
            "host_memory": text("System memory", "host_memory", "DDR5-6000 x2"),
            "machine": choice("Your machine", "machine", machines) if machines else None,
        }

"""An empty store's first screen, and the samples."""

from functools import partial

import streamlit as st

from dashboard.views import actions, links, state
from dashboard.views.check import paste_box
from roofwatch.present.document import Link
from roofwatch.server.samples import add_samples, remove_samples, sample_ids


def welcome() -> None:
    st.title("Roofwatch", anchor=False)
    st.markdown(
        "How fast was it, how fast should it have been, and did it get worse? Roofwatch answers from the logs "
        "that you already have: llama.cpp, Ollama, ExecuTorch, pytest benchmarks and PyTorch profiles."
    )
    paste_box()
    offer_a_start("Nothing is stored yet.")
    links.show_link(Link("Or estimate a model on a device, with no log", "estimate"))


def offer_a_start(reason: str) -> None:
    """Draws a start for a page that has nothing to show."""
    with st.container(border=True):
        if links.is_filtered() and state.workspace().logs:
            st.markdown("Nothing on this page matches these filters.")
            st.button("Clear the filters", on_click=links.clear_filters, icon=":material/filter_list_off:")
            return
        st.markdown(reason)
        if not state.require_trust():
            return
        with st.container(horizontal=True):
            if st.button("Add logs", type="primary", icon=":material/upload_file:"):
                links.go_to(Link("", "check"))
            if not sample_ids(state.workspace()):
                loading = actions.Write(add_samples, "Loaded the samples.")
                actions.button("Load the samples", "samples", lambda: loading, icon=":material/science:")


def offer_to_remove_samples() -> None:
    if not (count := len(sample_ids(state.workspace()))):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"This includes {count} sample logs: public reports, real captures and a constructed phone lab.",
            width="content",
        )
        if state.is_trusted():
            removal = actions.Write(
                partial(remove_samples, workspace=state.workspace()),
                "Removed the samples.",
                "Remove the samples?",
                [f"{count} sample logs go, with any corrections to them. Your own logs stay."],
                "Remove",
            )
            actions.button(
                "Remove the samples", "no-samples", lambda: removal, type="tertiary", icon=":material/delete:"
            )

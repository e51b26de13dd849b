"""The Requests page."""

import streamlit as st

from dashboard.analysis.queries.latency import latency_by_setup
from dashboard.reports.document import Document, Heading
from dashboard.reports.runs.latency import latency_detail, latency_summary
from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.filters import filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start


def show() -> None:
    workspace, top = state.workspace(), st.container()
    selection = filters() if workspace.logs else links.selection()
    # A set-up has an id for each way that its logs spell it, and a link may hold any of them.
    linked = st.query_params.get("series", "")
    setups = {
        linked if linked in setup["setup_ids"] else setup["setup_ids"][0]: setup
        for setup in latency_by_setup(workspace, selection)
    }
    if not setups:
        with top:
            header("Requests")
        offer_a_start("No set-up here has several requests. The log of a llama-server or of Ollama has them.")
        return
    blocks = latency_summary(list(setups.values()))
    draw(blocks)
    titles = {id_: f"{setup['title']} · {setup['requests']:,} requests" for id_, setup in setups.items()}
    if chosen := links.choice("Set-up", "series", titles):
        detail = latency_detail(workspace, selection, setups[chosen])
        draw(detail)
        blocks += [Heading(titles[chosen]), *detail]
    with top:
        header("Requests", lambda: Document("Requests", blocks))

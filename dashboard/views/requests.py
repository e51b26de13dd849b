"""The Requests page."""

from typing import Any

import streamlit as st

from dashboard.analysis.queries.latency import latency_by_server
from dashboard.reports.document import Document, Heading
from dashboard.reports.runs.latency import latency_detail, latency_summary, server_title
from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.filters import USUAL_FACETS, filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start


def show() -> None:
    workspace, top = state.workspace(), st.container()
    selection = filters(("log", *USUAL_FACETS)) if workspace.logs else links.selection()
    servers = _by_link(latency_by_server(workspace, selection))
    if not servers:
        with top:
            header("Requests")
        offer_a_start("No set-up here has several requests. The log of a llama-server or of Ollama has them.")
        return
    titles = {
        id_: f"{server_title(workspace, one)} · {one['requests']:,} requests" for id_, one in servers.items()
    }
    chosen = links.choice("Set-up", "series", titles)
    detail = latency_detail(workspace, selection, servers[chosen]) if chosen else []
    blocks = [*detail, *latency_summary(workspace, list(servers.values()))]
    draw(blocks)
    with top:
        header(
            "Requests",
            lambda: Document("Requests", [*([Heading(titles[chosen])] if chosen else []), *blocks]),
        )


def _by_link(servers: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A set-up has an id for each way that its logs spell it. A link may hold any, with or without a log."""
    linked, by_id = st.query_params.get("series", ""), {}
    setup_id, _, log_id = linked.partition(":")
    for server in servers:
        is_linked = linked not in by_id and setup_id in server["setup_ids"]
        if is_linked and (not log_id or server["log_id"] in (None, log_id)):
            by_id[linked] = server
        else:
            by_id[":".join(filter(None, [server["setup_ids"][0], server["log_id"]]))] = server
    return by_id

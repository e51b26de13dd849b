"""The Serving page: load tests, servers' periodic lines, and the requests in a llama-server's or Ollama's log."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, offer_to_correct
from dashboard.views.filters import USUAL_FACETS, filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start
from roofwatch.diagnose.serving.served import ServingResults, served_in
from roofwatch.diagnose.serving.servers import ServerLog, server_of_interval
from roofwatch.diagnose.serving.sweeps import LoadSweep, load_sweeps
from roofwatch.diagnose.serving.targets import USUAL_TARGET, Target
from roofwatch.lab.queries.judgement import judgement_of, judgement_of_served
from roofwatch.lab.queries.latency import latency_by_server, narrowed_to
from roofwatch.lab.selection import Selection
from roofwatch.present.document import Block, Document, Heading
from roofwatch.present.runs import latency
from roofwatch.present.runs.verdict import verdict_line
from roofwatch.present.serving import details
from roofwatch.present.serving.titles import sweep_titles
from roofwatch.present.serving.verdict import served_verdict

TITLE = "Serving"
NOTHING_HERE = (
    "Nothing here was measured under load. Add a load test of vLLM, SGLang or TensorRT-LLM, or the log of one of "
    "those servers, of a llama-server or of Ollama."
)
LONGEST_TARGET_MS = 10**7

ServingSubject = tuple[str, Callable[[], list[Block]]]  # its title, and what draws it and returns its blocks


def show() -> None:
    workspace, top = state.workspace(), st.container()
    selection = filters(("log", *USUAL_FACETS)) if workspace.logs else links.selection()
    subjects = _subjects(selection, st.query_params.get("series", ""))
    titles = {id_: title for id_, (title, _) in subjects.items()}
    chosen = links.choice("Set-up", "series", titles) if titles else None
    if chosen is None:
        with top:
            header(TITLE)
        if not titles:
            offer_a_start(NOTHING_HERE)
        return
    blocks = subjects[chosen][1]()
    with top:
        header(TITLE, lambda: Document(TITLE, [Heading(titles[chosen]), *blocks]))


def _subjects(selection: Selection, linked: str) -> dict[str, ServingSubject]:
    """By id. A link may name any load test of a sweep, or any interval of a log."""
    workspace, subjects = state.workspace(), dict[str, ServingSubject]()
    served = served_in(workspace, selection, newest_only=False)
    sweeps = load_sweeps(served.loads, keep_repeats=False)
    for sweep, title in zip(sweeps, sweep_titles(sweeps, workspace.log_name), strict=True):
        id_ = linked if linked in sweep.ids else sweep.first.row["id"]
        subjects[id_] = (title, partial(_draw_sweep, sweep, served))
    linked_server = server_of_interval(workspace, served.servers, linked)
    for server in served.servers:
        id_ = linked if server is linked_server else server.row["id"]
        subjects[id_] = (
            details.server_title(workspace, server),
            partial(_draw_server, selection, server, served),
        )
    requested = latency_by_server(workspace, selection)
    for id_, one in _by_link(requested, linked).items():
        title = f"{latency.server_title(workspace, one)} · {one['requests']:,} requests"
        subjects[id_] = (title, partial(_draw_requests, selection, one, requested))
    return subjects


def _draw_sweep(sweep: LoadSweep, served: ServingResults) -> list[Block]:
    log_ids = list(dict.fromkeys(load.row["log_id"] for load in sweep.loads))
    servers = tuple(server for server in served.servers if server.row["log_id"] in log_ids)
    verdict = _draw_verdict(ServingResults(tuple(sweep.loads), servers, served.notices), log_ids)
    blocks = details.sweep_blocks(state.workspace(), sweep, _ask_for_target(USUAL_TARGET))
    return [*verdict, *_draw_details(blocks, log_ids)]


def _draw_server(selection: Selection, server: ServerLog, served: ServingResults) -> list[Block]:
    log_ids = [server.row["log_id"]]
    verdict = _draw_verdict(ServingResults((), (server,), served.notices), log_ids)
    return [*verdict, *_draw_details(details.server_blocks(state.workspace(), selection, server), log_ids)]


def _draw_verdict(served: ServingResults, log_ids: list[str]) -> list[Block]:
    blocks = served_verdict(state.workspace().store, judgement_of_served(served))
    draw(blocks)
    ask_what_is_missing(log_ids)
    return blocks


def _draw_details(blocks: list[Block], log_ids: list[str]) -> list[Block]:
    draw(blocks)
    offer_to_correct("Correct what ran, or exclude it", log_ids)
    return blocks


def _draw_requests(
    selection: Selection, server: dict[str, Any], servers: list[dict[str, Any]]
) -> list[Block]:
    workspace = state.workspace()
    verdict = verdict_line(workspace, judgement_of(workspace, narrowed_to(selection, server)))
    draw([verdict])
    blocks = [
        *latency.target_blocks(server, _ask_for_target(Target())),
        *latency.latency_detail(workspace, selection, server),
        *latency.latency_summary(workspace, servers),
    ]
    draw(blocks)
    return [verdict, *blocks]


def _ask_for_target(usual: Target) -> Target:
    with st.container(horizontal=True):
        return Target(
            _most_ms("TTFT target (ms)", "max_ttft_ms", usual.ttft_ms),
            _most_ms("TPOT target (ms)", "max_tpot_ms", usual.tpot_ms),
        )


def _most_ms(label: str, parameter: str, usual_ms: float | None) -> float | None:
    usual = int(usual_ms) if usual_ms else None
    most_ms: float | None = links.number(label, parameter, usual, LONGEST_TARGET_MS, width=160)
    return most_ms


def _by_link(servers: list[dict[str, Any]], linked: str) -> dict[str, dict[str, Any]]:
    """A set-up has an id for each way that its logs spell it. A link may hold any, with or without a log."""
    by_id = {}
    setup_id, _, log_id = linked.partition(":")
    for server in servers:
        is_linked = linked not in by_id and setup_id in server["setup_ids"]
        if is_linked and (not log_id or server["log_id"] in (None, log_id)):
            by_id[linked] = server
        else:
            by_id[":".join(filter(None, [server["setup_ids"][0], server["log_id"]]))] = server
    return by_id

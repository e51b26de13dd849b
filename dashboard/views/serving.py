"""The Serving page: load tests, servers' periodic lines, and the requests in a llama-server's or Ollama's log."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, offer_to_correct
from dashboard.views.filters import USUAL_FACETS, filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start
from ingest.errors import StoreBusy
from ingest.records.base import log_id_of
from ingest.records.kinds import INTERVALS
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.live.servers import WatchedServer
from roofwatch.diagnose.measurements import Only
from roofwatch.diagnose.runs.latency import Latency
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.results import ServingResults
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.diagnose.serving.sweeps import LoadSweep, load_sweeps
from roofwatch.diagnose.serving.targets import USUAL_TARGET, Target
from roofwatch.lab.queries.runs import setup_ids
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.lab.watched import watched_servers
from roofwatch.present.document import Block, Document, Heading
from roofwatch.present.serving import details, latency, live
from roofwatch.present.serving.standing import sweep_titles
from roofwatch.present.verdict import serving_verdict, verdict_line
from roofwatch.server.live import keep_up

TITLE = "Serving"
NOTHING_HERE = (
    "Nothing here was measured under load. Add a load test of vLLM, SGLang or TensorRT-LLM, or the log of one of "
    "those servers, of a llama-server or of Ollama. `roofwatch watch` follows a running one."
)
LONGEST_TARGET_MS = 10**7
UPDATE_EVERY_S = 3
SPANS = {
    "hour": ("Its last hour", 3600),
    "day": ("Its last day", 86_400),
    "all": ("All that is recent", math.inf),
}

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
    """Lists them by id. A link may name any load test of a sweep, or any interval of a log."""
    diagnosis, subjects = diagnosis_of(state.workspace(), selection, None), dict[str, ServingSubject]()
    measured, serving = diagnosis.measured, diagnosis.serving
    for watched in watched_servers(state.workspace(), selection):
        subjects[live.server_id(watched)] = (
            f"Live: {watched.source}",
            partial(_draw_live, selection, watched),
        )
    sweeps = load_sweeps(serving.loads, keep_repeats=False)
    for sweep, title in zip(sweeps, sweep_titles(sweeps, measured.log_name), strict=True):
        id_ = linked if linked in sweep.ids else sweep.first.row["id"]
        subjects[id_] = (title, partial(_draw_sweep, diagnosis, sweep))
    of_link = measured.counts(INTERVALS, Only([log_id_of(linked)], ids=[linked], with_excluded=True))
    for server in (server for server in serving.servers if not server.row["watched"]):
        id_ = linked if (server.row["log_id"], server.row["identity_id"]) in of_link else server.row["id"]
        subjects[id_] = (details.server_title(measured, server), partial(_draw_server, diagnosis, server))
    for id_, one in _by_link(diagnosis.latencies, linked).items():
        title = f"{latency.latency_title(measured, one)} · {one.requests:,} requests"
        subjects[id_] = (title, partial(_draw_requests, diagnosis, selection, one))
    return subjects


def _draw_live(selection: Selection, server: WatchedServer) -> list[Block]:
    span = links.choice("Show", "span", {id_: title for id_, (title, _) in SPANS.items()}) or "hour"

    def blocks_of(now: WatchedServer) -> list[Block]:
        findings = diagnosis_of(
            state.workspace(), Selection(log=(now.last.log_id,), as_of=selection.as_of)
        ).findings
        return live.watched_blocks(now, findings, time.time(), SPANS[span][1])

    drawn_so_far = st.session_state.widgets_drawn.copy()

    @st.fragment(run_every=None if selection.as_of else UPDATE_EVERY_S)
    def updated() -> None:
        st.session_state.widgets_drawn = drawn_so_far.copy()  # a widget keeps its key, and so its state
        with suppress(StoreBusy):
            keep_up(state.READER_WAIT_S)
        own = (one for one in watched_servers(state.workspace(), selection) if one.source == server.source)
        draw(blocks_of(next(own, server)))

    updated()
    return blocks_of(server)


def _draw_sweep(diagnosis: Diagnosis, sweep: LoadSweep) -> list[Block]:
    log_ids = list(dict.fromkeys(load.row["log_id"] for load in sweep.loads))
    servers = tuple(server for server in diagnosis.serving.servers if server.row["log_id"] in log_ids)
    verdict = _draw_verdict(diagnosis, sweep.loads, servers, log_ids)
    blocks = details.load_sweep_blocks(diagnosis.measured, sweep, _ask_for_target(USUAL_TARGET))
    return [*verdict, *_draw_details(blocks, log_ids)]


def _draw_server(diagnosis: Diagnosis, server: ServerLog) -> list[Block]:
    log_ids = [server.row["log_id"]]
    verdict = _draw_verdict(diagnosis, (), [server], log_ids)
    return [*verdict, *_draw_details(details.server_blocks(diagnosis.measured, server), log_ids)]


def _draw_verdict(
    diagnosis: Diagnosis, loads: Sequence[LoadTest], servers: Sequence[ServerLog], log_ids: list[str]
) -> list[Block]:
    shown = ServingResults(tuple(loads), tuple(servers), diagnosis.serving.notices)
    blocks = serving_verdict(diagnosis.measured, shown)
    draw(blocks)
    ask_what_is_missing(log_ids)
    return blocks


def _draw_details(blocks: list[Block], log_ids: list[str]) -> list[Block]:
    draw(blocks)
    offer_to_correct("Correct what ran, or exclude it", log_ids)
    return blocks


def _draw_requests(diagnosis: Diagnosis, selection: Selection, server: Latency) -> list[Block]:
    workspace = state.workspace()
    own_ids = [
        id_ for id_ in setup_ids(workspace, server.identity_ids[0]) if id_ in (selection.setup or [id_])
    ]
    own = replace(selection, setup=tuple(own_ids), log=(server.log_id,) if server.log_id else selection.log)
    verdict = verdict_line(diagnosis_of(workspace, own))
    draw([verdict])
    blocks = [
        *latency.target_blocks(server, _ask_for_target(Target())),
        *latency.latency_detail(diagnosis.measured, server),
        *latency.latency_summary(diagnosis.measured, diagnosis.latencies),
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


def _by_link(servers: list[Latency], linked: str) -> dict[str, Latency]:
    """A set-up has an id for each way that its logs spell it. A link may hold any, with or without a log."""
    by_id = {}
    setup_id, _, log_id = linked.partition(":")
    for server in servers:
        own_ids = setup_ids(state.workspace(), server.identity_ids[0])
        is_linked = linked not in by_id and setup_id in own_ids
        if is_linked and (not log_id or server.log_id in (None, log_id)):
            by_id[linked] = server
        else:
            by_id[":".join(filter(None, [own_ids[0], server.log_id]))] = server
    return by_id

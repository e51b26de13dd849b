"""The first page: the gaps to the roofline beside what needs somebody today, then models by machines, then findings."""

import time
from functools import partial

import streamlit as st

from dashboard.views import links, state
from dashboard.views.blocks import draw, specification
from dashboard.views.check import paste_box
from dashboard.views.corrections import ask_what_is_missing
from dashboard.views.filters import filters
from dashboard.views.sharing import header
from dashboard.views.triage import draw_item
from dashboard.views.welcome import offer_a_start, offer_to_remove_samples, welcome
from roofwatch.lab.metrics import METRICS
from roofwatch.lab.regressions.history import History, history_of
from roofwatch.lab.regressions.matrix import StatusMatrix
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.view import diagnosis_of
from roofwatch.lab.watched import watched_servers
from roofwatch.present.charts.matrix import CELL_PICK, least_width_px, most_width_px
from roofwatch.present.document import Link, Text
from roofwatch.present.overview import finding_blocks, gap_blocks, overview_document, setup_blocks, totals
from roofwatch.present.regressions.history import headline
from roofwatch.present.regressions.today import cell_link, matrices, matrix_chart, matrix_notes
from roofwatch.present.serving.live import alert_cards
from roofwatch.server.preparing import FINDINGS_AT_FIRST
from roofwatch.wording import sentence

SEARCH_BEFORE_DRAWING_S = 0.7
MOST_ITEMS = 5
FINDINGS_ON_REQUEST = 40


def show() -> None:
    workspace = state.workspace()
    if not workspace.logs:
        welcome()
        return
    header("Overview", partial(overview_document, workspace, links.selection()))
    with st.container(gap="xsmall"):
        paste_box(is_compact=True)
        selection = filters()
    history = history_of(Timeline(workspace, selection), SEARCH_BEFORE_DRAWING_S)
    progress = st.container()
    draw(alert_cards(watched_servers(workspace, selection), time.time()))
    most = FINDINGS_ON_REQUEST if st.session_state.get("more findings") else FINDINGS_AT_FIRST
    diagnosis = diagnosis_of(workspace, selection, most)
    gaps = gap_blocks(diagnosis)
    left, right = (
        st.columns(2, gap="medium") if gaps and history.searched else (st.container(), st.container())
    )
    with left, st.container(gap="xxsmall"):
        draw(gaps)
    with right:
        _open_items(history)
    _matrix(history)
    offer_to_remove_samples()

    if not any(diagnosis.counts.values()):
        offer_a_start("No measurement is in this view.")
        return
    if log_ids := [log_id for log_id in selection.log if log_id in workspace.logs]:  # as in a push's link
        ask_what_is_missing(log_ids)
    heading, *findings = finding_blocks(diagnosis)
    draw([heading, Text(sentence(totals(diagnosis)), muted=True)])
    with st.container(gap="xxsmall"):
        draw(findings)
    if len(findings) > FINDINGS_AT_FIRST:
        st.toggle("More findings", key="more findings")
    draw(setup_blocks(diagnosis))
    if history.pending and not workspace.pending:  # else each batch of older logs would void the search
        with progress, st.spinner(f"Searching {history.pending:,} more series"):
            history_of(history.timeline)
        st.rerun()


def _open_items(history: History) -> None:
    if not history.searched:
        return
    with st.container(gap="xxsmall"):
        draw([headline(history, is_brief=True)])
        for item in history.open_items[:MOST_ITEMS]:
            draw_item(item, history, is_folded=True)
        unshown = len(history.open_items) - MOST_ITEMS
        links.show_link(Link(f"{unshown:,} more in History" if unshown > 0 else "History", "history"))


def _matrix(history: History) -> None:
    if not (by_metric := matrices(history)):
        return
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            st.markdown("**Models by machines**", width="content")
            metric = _metric_choice(list(by_metric))
        _cells(by_metric[metric], metric)
        draw(matrix_notes(by_metric[metric]))


def _metric_choice(metrics: list[str]) -> str:
    linked = st.query_params.get("metric")
    chosen = st.session_state.matrix_metric = linked if linked in metrics else metrics[0]
    st.segmented_control(
        "Speed",
        metrics,
        format_func=lambda name: METRICS[name].title,
        key="matrix_metric",
        label_visibility="collapsed",
        on_change=lambda: links.set_parameter("metric", [st.session_state.matrix_metric or chosen]),
    )
    return chosen


def _cells(matrix: StatusMatrix, metric: str) -> None:
    chart = matrix_chart(matrix, metric)
    # On a narrow screen it scrolls, as cells that are squeezed cannot be read.
    st.html(
        "<style>.st-key-matrix { overflow-x: auto } .st-key-matrix > div "
        f"{{ min-width: {least_width_px(matrix)}px; max-width: {most_width_px(matrix)}px }}</style>"
    )
    with st.container(key="matrix"):
        clicked = st.vega_lite_chart(
            spec=specification(chart), on_select="rerun", width="stretch", alt=chart.description
        )
    for cell in clicked["selection"][CELL_PICK]:
        links.go_to(cell_link(matrix.drawn[cell["cell"]]))

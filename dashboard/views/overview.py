"""The Overview page."""

from functools import partial

import streamlit as st

from dashboard.analysis.queries.overview import overview
from dashboard.reports.charts.overview import CELL_PICK
from dashboard.reports.document import Chart
from dashboard.reports.runs.overview import GRID_NOTE, finding_blocks, grids, overview_document, setup_blocks
from dashboard.views import links, state
from dashboard.views.blocks import draw, specification
from dashboard.views.check import paste_box
from dashboard.views.filters import filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_to_remove_samples, welcome

FINDINGS_AT_FIRST = 4
FINDINGS_ON_REQUEST = 40
MOST_MODELS_SIDE_BY_SIDE = 3


def show() -> None:
    workspace = state.workspace()
    if not workspace.logs:
        welcome()
        return
    header("Overview", partial(overview_document, workspace, links.selection()))
    paste_box()
    offer_to_remove_samples()
    selection = filters()
    summary = overview(workspace, selection)
    if not summary.runs and not summary.kernels:
        st.info("Nothing stored matches these filters.")
        return
    with st.container(horizontal=True):
        counts = (summary.runs, summary.flagged_runs, summary.setups, summary.kernels)
        for title, count in zip(("Runs", "Flagged runs", "Set-ups", "Kernel timings"), counts, strict=True):
            st.metric(title, f"{count:,}", border=True)

    most = FINDINGS_ON_REQUEST if st.session_state.get("more findings") else FINDINGS_AT_FIRST
    findings = finding_blocks(workspace, selection, most)
    draw(findings)
    if len(findings) > FINDINGS_AT_FIRST + 1:
        st.toggle("More findings", key="more findings")

    if charts := grids(summary):
        st.subheader("Models by devices", anchor=False)
        st.caption(f"{GRID_NOTE} Click a cell to see only its runs.")
        models = {cell["model"] for cells in summary.cells.values() for cell in cells}
        titles = [phase.capitalize() for phase in charts]
        places = st.columns(len(charts)) if len(models) <= MOST_MODELS_SIDE_BY_SIDE else st.tabs(titles)
        for place, (phase, chart) in zip(places, charts.items(), strict=True):
            with place:
                _grid(chart, key=f"grid:{phase}:{selection}")
    draw(setup_blocks(workspace, selection))


def _grid(chart: Chart, key: str) -> None:
    def drill() -> None:
        for cell in st.session_state[key]["selection"][CELL_PICK]:
            links.set_parameter("model", [cell["model"]])
            links.set_parameter("device", [cell["device"]])

    st.vega_lite_chart(
        spec=specification(chart), key=key, on_select=drill, width="stretch", alt=chart.description
    )

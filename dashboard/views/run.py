"""The Run page."""

import streamlit as st

from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, offer_to_correct
from dashboard.views.healthy import offer_to_mark
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start
from roofwatch.diagnose.questions import measurement_title
from roofwatch.diagnose.runs.detail import RunDetail, run_detail
from roofwatch.lab.queries.facets import facet_titles
from roofwatch.lab.queries.runs import is_load_test, most_telling_run, run_at_line, runs_near
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import StoredMeasurements
from roofwatch.present.document import Heading, Link
from roofwatch.present.run import run_document


def show() -> None:
    workspace, pin, top = state.workspace(), links.pin(), st.container()
    run_id = st.query_params.get("run") or most_telling_run(workspace, pin)
    detail = run_detail(StoredMeasurements(workspace, pin), run_id) if run_id else None
    if detail is None and run_id and is_load_test(workspace, run_id):
        links.go_to(Link("", "serving", {"series": run_id}))  # a history's point
    if detail is None:
        header("Run")
        if run_id:
            links.say_gone("Run", [run_id])
            links.show_link(Link("See what is stored", "overview"))
        else:
            offer_a_start("No run is stored yet.")
        return
    run = detail.row
    links.set_parameter("run", [run["id"]])
    document = run_document(workspace, detail, pin)
    with top:
        header("Run", lambda: document)
    _pickers(detail, pin)
    picture_end = next(index for index, block in enumerate(document.blocks) if isinstance(block, Heading))
    opening, rest = document.blocks[:picture_end], document.blocks[picture_end:]
    draw(opening)
    ask_what_is_missing([run["log_id"]], run)
    offer_to_correct("Correct what ran, or exclude this run", [run["log_id"]], run["id"])
    offer_to_mark(detail)
    draw([*rest, Link("Open the log", "logs", {"log": run["log_id"], "line": str(run["line"])})])


def _pickers(detail: RunDetail, pin: Selection) -> None:
    workspace, log_id = state.workspace(), detail.row["log_id"]

    def open_log() -> None:
        chosen = Selection(log=(st.session_state.log,), as_of=pin.as_of)
        links.set_parameter("run", filter(None, [most_telling_run(workspace, chosen)]))

    def go_to_line() -> None:
        if st.session_state.line:
            links.set_parameter("run", [run_at_line(workspace, in_log, st.session_state.line)])

    left, right = st.columns(2)
    names = links.distinct(facet_titles(workspace, "runs", "log"))
    st.session_state.log = log_id
    left.selectbox("Log", list(names), format_func=names.__getitem__, key="log", on_change=open_log)
    in_log = Selection(log=(log_id,), as_of=pin.as_of)
    runs, total = runs_near(workspace, in_log, detail.row["id"])
    with right:
        links.choice("Run", "run", {run["id"]: measurement_title(run) for run in runs})
        if len(runs) < total:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(f"Lists the {len(runs):,} nearest of this log's {total:,} runs.")
                st.number_input(
                    "Go to line",
                    min_value=1,
                    value=None,
                    placeholder="Go to line",
                    label_visibility="collapsed",
                    width=160,
                    key="line",
                    on_change=go_to_line,
                )

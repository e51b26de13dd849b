"""The Run page."""

import streamlit as st

from dashboard.analysis.queries.facets import facet_titles
from dashboard.analysis.queries.run_detail import RunDetail, most_telling_run, run_detail, runs_near
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.wording import figure
from dashboard.reports.document import Link
from dashboard.reports.runs.run import run_document
from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, correct
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start


def show() -> None:
    workspace, pin, top = state.workspace(), links.pin(), st.container()
    run_id = st.query_params.get("run") or most_telling_run(workspace, pin)
    detail = run_detail(workspace, run_id, pin) if run_id else None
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
    verdict, *rest = document.blocks
    draw([verdict])
    if detail.identity.gaps:
        ask_what_is_missing([run["log_id"]], run["cohort"])
    with st.expander("Correct what ran, or exclude this run", icon=":material/edit:"):
        correct({"This run": [run["id"]], "Its whole log": [run["log_id"]]}, key=run["id"])
    draw([*rest, Link("Open the log", "logs", {"log": run["log_id"], "line": str(run["line"])})])


def _pickers(detail: RunDetail, pin: Selection) -> None:
    workspace, log_id = state.workspace(), detail.row["log_id"]

    def open_log() -> None:
        chosen = Selection(log=(st.session_state.log,), as_of=pin.as_of)
        links.set_parameter("run", filter(None, [most_telling_run(workspace, chosen)]))

    left, right = st.columns(2)
    names = links.distinct(facet_titles(workspace, "runs", "log"))
    st.session_state.log = log_id
    left.selectbox("Log", list(names), format_func=names.__getitem__, key="log", on_change=open_log)
    titles = {
        run["id"]: " · ".join(
            [f"Line {run['line']:,}"]
            + [
                f"{phase} {figure(run[f'{phase}_tps'])} tokens/s"
                for phase in ("prefill", "decode")
                if run[f"{phase}_tps"]
            ]
        )
        for run in runs_near(workspace, Selection(log=(log_id,), as_of=pin.as_of), detail.row["id"])
    }
    with right:
        links.choice("Run", "run", titles)

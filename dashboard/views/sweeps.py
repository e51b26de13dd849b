"""The Best settings page: one sweep at a time."""

import streamlit as st

from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.filters import USUAL_FACETS, filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.diagnose.sweeps.finding import MOST_LOGS
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.document import Document
from roofwatch.present.sweeps import sweep_blocks, sweep_title

TITLE = "Best settings"
LENGTHS = {"prompt_tokens": "Prompt (tokens)", "generated_tokens": "Generated (tokens)"}
MOST_TOKENS = 10**7


def show() -> None:
    workspace, top = state.workspace(), st.container()
    selection = filters(("log", *USUAL_FACETS)) if workspace.logs else links.selection()
    sweeps = {
        sweep.run_id: sweep
        for sweep in diagnosis_of(workspace, selection).sweeps(across_logs=len(selection.log) > 1)
    }
    if not sweeps:
        with top:
            header(TITLE)
        offer_a_start(
            "No log here has runs that differ only in their settings, as from `llama-bench -t 4,8,16 -ub 256,512`. "
            "To compare the settings of several logs, choose them in the Log filter."
        )
        return
    with st.container(horizontal=True):
        chosen = links.choice(
            "Sweep", "sweep", {run_id: sweep_title(sweep) for run_id, sweep in sweeps.items()}
        )
        lengths = [
            st.number_input(title, 1, MOST_TOKENS, usual, key=name, bind="query-params", width=150)
            for (name, title), usual in zip(LENGTHS.items(), USUAL_LENGTHS, strict=True)
        ]
    sweep = sweeps[chosen or next(iter(sweeps))]
    document = Document(TITLE, sweep_blocks(sweep, *lengths))
    draw(document.blocks)
    if len(workspace.logs) > MOST_LOGS and not selection.log:
        st.caption(f"Lists the sweeps of the newest {MOST_LOGS} logs that have one.")
    with top:
        header(TITLE, lambda: document)

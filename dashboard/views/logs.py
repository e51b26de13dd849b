"""The Logs page."""

from collections.abc import Sequence

import streamlit as st

from dashboard.analysis.queries.log_list import log_list, warnings_of
from dashboard.analysis.queries.run_detail import runs_near
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.wording import counted
from dashboard.reports.document import Code, Heading
from dashboard.reports.logs.intake import warning_blocks
from dashboard.reports.logs.stored import log_table, measurement_tables
from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, correct
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start, offer_to_remove_samples
from ingest.store.logs import delete_logs
from ingest.store.texts import log_lines

MOST_LOGS_LISTED = 300
LINES_SHOWN = 200
LINES_BEFORE = 5
CHARACTERS_SHOWN = 2_000


def show() -> None:
    workspace = state.workspace()
    header("Logs")
    if not (logs := log_list(workspace)) and "log" not in st.query_params:
        offer_a_start("No log is stored yet.")
        return
    offer_to_remove_samples()
    names = {log["log_id"]: log["name"] for log in logs}
    linked = links.choices(
        "Logs", "log", names, placeholder="Search, and choose logs to read, correct or delete"
    )
    chosen = [log for log in logs if log["log_id"] in linked]
    if listed := (chosen or logs)[:MOST_LOGS_LISTED]:
        draw([log_table(listed)])
    if len(chosen or logs) > len(listed):
        st.caption(f"These are the latest {len(listed)} of {len(chosen or logs):,}.")
    if not chosen:
        return
    log_ids = [log["log_id"] for log in chosen]
    ask_what_is_missing(log_ids)
    with st.expander("Correct what ran", icon=":material/edit:"):
        _correct(log_ids)
    if state.is_trusted() and st.button(f"Delete {counted(len(chosen), 'log')}", icon=":material/delete:"):
        _confirm_deletion(log_ids)
    draw([Heading("What was read"), *measurement_tables(workspace, Selection(log=tuple(log_ids)))])
    if len(chosen) == 1:
        if warnings := warnings_of(workspace, log_ids[0]):
            draw([Heading("Warnings"), *warning_blocks(warnings, most=None)])
        _lines(log_ids[0], chosen[0]["line_count"])


def _correct(log_ids: list[str]) -> None:
    workspace = state.workspace()
    titles = links.distinct(
        {
            run["id"]: f"{workspace.log_name(run['log_id'])}, line {run['line']:,}"
            for run in runs_near(workspace, Selection(log=tuple(log_ids)))
        }
    )
    run_ids = st.multiselect(
        "Only these runs", list(titles), format_func=titles.__getitem__, placeholder="All"
    )
    scope = counted(len(run_ids), "run") if run_ids else f"All of {counted(len(log_ids), 'log')}"
    correct({scope: run_ids or log_ids}, key="logs")


@st.dialog("Delete for good?")
def _confirm_deletion(log_ids: Sequence[str]) -> None:
    st.markdown("Their text, their runs and your edits to them go too, and links to them stop working.")
    draw([Code([state.workspace().log_name(log_id) for log_id in log_ids])])
    if st.button("Delete", type="primary"):
        delete_logs(state.writable_store(), log_ids)
        links.set_parameter("log", [])
        state.changed(f"Deleted {counted(len(log_ids), 'log')}.")


def _lines(log_id: str, line_count: int) -> None:
    st.subheader("Lines", anchor=False)
    if not state.require_trust():
        return
    linked = st.query_params.get("line", "")
    start = min(max(int(linked[:12]) - LINES_BEFORE, 1), line_count) if linked.isdecimal() else 1
    first = st.number_input(
        f"From line, of {line_count:,}", 1, line_count, start, step=LINES_SHOWN, width=260
    )
    lines = log_lines(state.workspace().store, log_id, first, LINES_SHOWN)
    shown = (
        text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]} …" for text in lines.values()
    )
    st.code(
        "\n".join(f"{number:>6}  {text}" for number, text in zip(lines, shown, strict=True)),
        language=None,
        height=520,
    )

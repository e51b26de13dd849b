"""The Logs page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from dashboard.views import actions, links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, offer_to_correct
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start, offer_to_remove_samples
from ingest.records import MEASUREMENT_KINDS
from ingest.store.logs import delete_logs
from ingest.store.texts import log_lines
from ingest.store.titles import rename_log
from roofwatch.lab.queries.log_list import log_list
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.document import Heading
from roofwatch.present.intake import warning_blocks
from roofwatch.present.logs import log_table, measurement_tables
from roofwatch.present.render.text import printable
from roofwatch.present.verdict import verdict_line
from roofwatch.wording import counted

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
    names = {log["log_id"]: log["title"] for log in logs}
    linked = links.choices(
        "Logs", "log", names, placeholder="Search, and choose logs to read, correct or delete"
    )
    chosen = [log for log in logs if log["log_id"] in linked]
    if listed := chosen or logs:
        draw([replace(log_table(listed), most_shown=MOST_LOGS_LISTED)])
    if not chosen:
        return
    log_ids = [log["log_id"] for log in chosen]
    diagnosis = diagnosis_of(workspace, Selection(log=tuple(log_ids)))
    draw([verdict_line(diagnosis)])
    ask_what_is_missing(log_ids)
    offer_to_correct("Correct what ran", log_ids)
    if state.is_trusted() and len(chosen) == 1:
        _rename(chosen[0])
    if state.is_trusted():
        label = f"Delete {counted(len(chosen), 'log')}"
        actions.button(label, "delete-logs", lambda: _deletion(chosen), icon=":material/delete:")
    draw([Heading("What was read"), *measurement_tables(diagnosis.measured)])
    if len(chosen) == 1:
        if warnings := workspace.warnings_of(log_ids[0]):
            draw([Heading("Warnings"), *warning_blocks(warnings, most=None)])
        _lines(log_ids[0], chosen[0]["line_count"])


def _rename(log: dict[str, Any]) -> None:
    key = f"rename:{log['log_id']}"
    with (
        st.expander(
            "Rename", icon=":material/label:", key=f"fold:{actions.until_done(key)}", on_change="rerun"
        ),
        actions.form(key, border=False) as submit,
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        title = st.text_input("New name", actions.as_shown(key, lambda: log["title"]))
        renaming = actions.Write(lambda store: rename_log(store, log["log_id"], title), "Renamed the log.")
        submit("Save the name", lambda: renaming)


def _deletion(logs: Sequence[dict[str, Any]]) -> actions.Write:
    log_ids = [log["log_id"] for log in logs]
    views = state.workspace().saved_views
    return actions.Write(
        lambda store: delete_logs(store, log_ids),
        f"Deleted {counted(len(logs), 'log')}.",
        "Delete for good?",
        [
            "The text, the measurements and your corrections go, and links to them stop working.",
            *(
                f"The saved view {name} will no longer find them."
                for name, view in views.items()
                if any(log_id in str(view.parameters) for log_id in log_ids)
            ),
            *(f"{log['title']}: {counted(_measurements(log), 'measurement')}" for log in logs),
        ],
        "Delete",
        then=lambda _: links.set_parameter("log", []),
    )


def _measurements(log: dict[str, Any]) -> int:
    return sum(log[kind.name] for kind in MEASUREMENT_KINDS)


def _lines(log_id: str, line_count: int) -> None:
    st.subheader("Lines", anchor=False)
    if not state.require_trust():
        return
    linked = st.query_params.get("line", "")
    start = min(max(int(linked[:12]) - LINES_BEFORE, 1), line_count) if linked.isdecimal() else 1
    st.session_state.first_line = start
    first = st.number_input(
        f"From line, of {line_count:,}",
        1,
        line_count,
        step=LINES_SHOWN,
        width=260,
        key="first_line",
        on_change=lambda: links.set_parameter("line", [str(st.session_state.first_line + LINES_BEFORE)]),
    )
    lines = log_lines(state.workspace().store, log_id, first, LINES_SHOWN)
    shown = (
        text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]} …" for text in lines.values()
    )
    st.code(
        "\n".join(f"{number:>6}  {printable(text)}" for number, text in zip(lines, shown, strict=True)),
        language=None,
        height=520,
    )

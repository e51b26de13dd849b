"""The Add logs page."""

import io
from collections.abc import Iterator, Sequence
from typing import IO, get_args

import streamlit as st

from dashboard.analysis.queries.selection import Selection
from dashboard.reports.logs.intake import intake_blocks
from dashboard.reports.runs.arrival import arrival_blocks
from dashboard.views import state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing
from dashboard.views.sharing import header
from ingest.intake import Intake, take_in
from ingest.records import TimeUnit
from ingest.sources import Source, Unpacker, Unreadable
from ingest.store.edits import Edit

PASTE_NAME = "pasted text"


def show() -> None:
    header("Add logs")
    if not state.require_trust():
        return
    intake: Intake | None = st.session_state.get("intake")
    if intake is None:
        _form()
        return
    workspace = state.workspace()
    draw(intake_blocks(intake))
    if st.button("Add more logs", icon=":material/upload_file:"):
        del st.session_state["intake"]
        st.rerun()
    if log_ids := [log_id for log_id in intake.log_ids if log_id in workspace.logs]:
        ask_what_is_missing(log_ids)
        draw(arrival_blocks(workspace, Selection(log=tuple(log_ids))))


def _form() -> None:
    st.caption(
        "Logs of llama.cpp, Ollama and ExecuTorch, pytest benchmarks, PyTorch profiles and results tables, as they "
        "are: prefixes and prose do no harm. Archives (.gz, .zip, .tar.gz) are opened."
    )
    with st.form("add", border=False):
        left, right = st.columns(2)
        files = left.file_uploader("Files", accept_multiple_files=True)
        folder = left.file_uploader("Or a folder", accept_multiple_files="directory")
        pasted = right.text_area("Or paste", height=200, placeholder="A log, or a whole bug report")
        with st.container(horizontal=True):
            label = st.text_input("Label (optional)", placeholder="such as before or after", width=260)
            commit = st.text_input("Commit (optional)", width=260)
            unit = st.selectbox("Unit of tables that print none", get_args(TimeUnit), index=None, width=260)
        is_sent = st.form_submit_button("Add", type="primary")
    if not is_sent:
        return
    uploads: list[tuple[str, IO[bytes]]] = [(file.name, file) for file in (*files, *folder)]
    if pasted.strip():
        uploads.append((PASTE_NAME, io.BytesIO(pasted.encode(errors="replace"))))
    if not uploads:
        st.warning("Choose a file or paste some text first.")
        return
    overrides = Edit.typed(label=label, commit=commit)
    st.session_state.intake = take_in(state.writable_store(), _with_progress(uploads), overrides, unit)
    st.rerun()


def _with_progress(uploads: Sequence[tuple[str, IO[bytes]]]) -> Iterator[Source | Unreadable]:
    total_bytes, read_bytes = sum(stream.seek(0, io.SEEK_END) for _, stream in uploads), 0
    bar = st.progress(0.0, "Reading")

    def advance(size_bytes: int) -> None:
        nonlocal read_bytes
        before, read_bytes = read_bytes, read_bytes + size_bytes
        if size_bytes and 100 * before // total_bytes < 100 * read_bytes // total_bytes:
            bar.progress(min(read_bytes / total_bytes, 1.0), "Reading")

    for name, stream in uploads:
        stream.seek(0)
        yield from Unpacker(advance).sources(name, stream)

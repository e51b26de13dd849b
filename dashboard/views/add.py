"""The Add logs page."""

import io
from collections.abc import Iterator, Sequence
from typing import get_args

import streamlit as st

from dashboard.analysis.queries.selection import Selection
from dashboard.reports.logs.intake import intake_blocks
from dashboard.reports.runs.arrival import arrival_blocks
from dashboard.views import actions, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing
from dashboard.views.sharing import header
from ingest.errors import UnusableInput
from ingest.intake import Intake, take_in
from ingest.records import TimeUnit
from ingest.sources import Source, Unpacker, Unreadable
from ingest.store.edits import Edit

PASTE_NAME = "pasted text"


def show() -> None:
    header("Add logs")
    if not state.require_trust():
        return
    _form()
    intake: Intake | None = st.session_state.get("intake")
    if intake is None:
        return
    workspace = state.workspace()
    draw(intake_blocks(intake))
    if log_ids := [log_id for log_id in intake.log_ids if log_id in workspace.logs]:
        ask_what_is_missing(log_ids)
        draw(arrival_blocks(workspace, Selection(log=tuple(log_ids))))


def _form() -> None:
    def plan() -> actions.Write:
        uploads = Uploads([(file.name, file.getvalue()) for file in (*files, *folder)], pasted)
        overrides = Edit.typed(label=label, commit=commit)
        return actions.Write(
            lambda store: take_in(store, uploads.sources(), overrides, unit),
            "Read the logs.",
            then=lambda intake: st.session_state.update(intake=intake),
            share_done=uploads.share_read,
        )

    with actions.form("add", border=False) as submit:
        left, right = st.columns(2)
        files = left.file_uploader("Files", accept_multiple_files=True)
        folder = left.file_uploader("Or a folder", accept_multiple_files="directory")
        pasted = right.text_area("Or paste", height=200, placeholder="A log, or a whole bug report")
        with st.container(horizontal=True):
            label = st.text_input("Label (optional)", placeholder="such as before or after", width=260)
            commit = st.text_input("Commit (optional)", width=260)
            unit = st.selectbox("Unit of tables that print none", get_args(TimeUnit), index=None, width=260)
        submit("Add", plan, type="primary")


class Uploads:
    def __init__(self, files: Sequence[tuple[str, bytes]], pasted: str) -> None:
        self.files = [*files, *([(PASTE_NAME, pasted.encode(errors="replace"))] if pasted.strip() else [])]
        self.read_bytes = 0
        if not self.files:
            raise UnusableInput("Choose a file or paste some text first.")

    def sources(self) -> Iterator[Source | Unreadable]:
        self.read_bytes = 0
        for name, content in self.files:
            yield from Unpacker(self._advance).sources(name, io.BytesIO(content))

    def share_read(self) -> float:
        return self.read_bytes / max(sum(len(content) for _, content in self.files), 1)

    def _advance(self, size_bytes: int) -> None:
        self.read_bytes += size_bytes

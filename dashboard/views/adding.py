"""Storing logs from a page, and the answer about what arrived."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

import streamlit as st

from dashboard.views import actions, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing
from dashboard.views.sharing import offer_reply
from ingest.archives import natural_key
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.intake import ConflictKind, Intake
from ingest.records import TimeUnit
from ingest.sources import PASTED, Source, Unpacker, Unreadable
from ingest.store.database import Store
from ingest.store.logs import take_in
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.answer import answer_about
from roofwatch.present.intake import intake_blocks
from roofwatch.present.overview import onward_links
from roofwatch.present.render.markdown import as_markdown


def storing(
    sources: Callable[[], Iterator[Source | Unreadable]],
    overrides: Edit | None = None,
    unit: TimeUnit | None = None,
    after: Callable[[Store, Intake], None] = lambda *_: None,
    share_done: Callable[[], float] | None = None,
) -> actions.Write:
    """Logs that would double stored runs wait for a yes. The others go in at once."""

    def add(store: Store, first: Intake | None = None) -> Intake:
        if first is None:
            intake = take_in(store, sources(), overrides, unit, hold=get_args(ConflictKind))
        else:
            names = {log.name for log in first.held}
            intake = take_in(store, (one for one in sources() if one.name in names), overrides, unit)
            intake.read[:0] = first.read
            intake.skipped[:0] = [log for log in first.skipped if log.name not in names]
        after(store, intake)
        return intake

    def then(intake: Intake) -> actions.Write | None:
        st.session_state.intake = intake
        if not intake.held:
            st.session_state.pop("draft", None)
            return None
        return actions.Write(
            lambda store: add(store, intake),
            "",
            "Add them again?",
            [f"{log.name}: {log.reason}" for log in intake.held],
            "Add anyway",
            then,
        )

    return actions.Write(add, "", then=then, share_done=share_done)


def show_what_arrived(intake: Intake) -> None:
    workspace = state.workspace()
    workspace.refresh(only=intake.log_ids)
    *receipts, total = intake_blocks(intake)
    draw([total])
    if log_ids := [log_id for log_id in intake.log_ids if log_id in workspace.logs]:
        selection = Selection(log=tuple(log_ids))
        answer = answer_about(diagnosis_of(workspace, selection), with_links=True)
        draw(answer.opening)
        ask_what_is_missing(log_ids)
        with st.container(horizontal=True, vertical_alignment="center"):
            offer_reply(as_markdown(answer.reply))
            draw(onward_links(workspace, selection))
        draw(answer.closing)
    draw(receipts)


def ask_for_files(
    submit: Callable[..., None],
    pasted: str,
    keeping: Callable[[Edit, TimeUnit | None], actions.Write] | None = None,
) -> None:
    """The part of the Check page's form that stores files, and a new paste beside them.

    `keeping` stores the paste that was checked, which is meant only where no file is chosen.
    """

    def plan() -> actions.Write:
        if keeping and not (files or folder):
            return keeping(Edit.typed(label=label, commit=commit), unit)
        uploads = Uploads([(file.name, file.getvalue()) for file in (*files, *folder)], pasted)
        return storing(
            uploads.sources, Edit.typed(label=label, commit=commit), unit, share_done=uploads.share_read
        )

    files = st.file_uploader(
        "Or files: logs, profiles, archives, notebooks, spreadsheets", accept_multiple_files=True
    )
    with st.expander("A folder, a label or a commit", type="compact"):
        folder = st.file_uploader("A folder", accept_multiple_files="directory")
        label = st.text_input("Label", placeholder="Such as before or after")
        commit = st.text_input("Commit")
        unit = st.selectbox("Time unit, for kernel tables that print none", get_args(TimeUnit), index=None)
    with st.container(horizontal=True, vertical_alignment="center"):
        submit("Add", plan, icon=":material/upload_file:")
        what = "the files or, with none, the checked paste" if keeping else "the files and the paste"
        st.caption(f"Stores {what}.", width="content")


class Uploads:
    def __init__(self, files: Sequence[tuple[str, bytes]], pasted: str) -> None:
        files = sorted(files, key=lambda file: natural_key(file[0]))
        self.files = [*files, *([(PASTED, pasted.encode(errors="replace"))] if pasted.strip() else [])]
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

"""The Check page: a pasted report is answered without being stored."""

from dataclasses import replace

import streamlit as st

from dashboard.analysis.queries.selection import Selection
from dashboard.instance.draft import Draft, as_results_table
from dashboard.reports.document import Heading, Link
from dashboard.reports.logs.intake import warning_blocks
from dashboard.reports.render.markdown import as_markdown
from dashboard.reports.runs.answer import answer_about
from dashboard.views import actions, add, links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, correct
from dashboard.views.fields import FIELD_PX, Entries
from dashboard.views.sharing import header, offer_reply
from ingest.errors import UnusableInput
from ingest.intake import Intake
from ingest.store.database import Store


def show() -> None:
    header("Check a report")
    draft: Draft | None = st.session_state.get("draft")
    paste_box(draft.text if draft else "")
    if draft is None:
        _typed_speeds("")
        add.show_what_arrived()
        return
    if draft.known != state.workspace().known:  # the visitor has added what the catalog lacked
        draft = st.session_state.draft = draft.with_catalog_of(state.workspace())
    workspace, log_ids = draft.workspace, draft.intake.log_ids
    answer = answer_about(workspace, Selection())
    draw(answer.opening)
    ask_what_is_missing(log_ids, draft=draft)
    with st.container(horizontal=True, vertical_alignment="center"):
        offer_reply(as_markdown(answer.reply))
        if draft.intake.read and state.is_trusted():
            actions.button("Keep it", "keep", lambda: _keeping(draft), icon=":material/save:")
        st.caption("Nothing has been stored.", width="content")
    if draft.intake.read:
        with st.expander("Correct what ran", icon=":material/edit:"):
            correct(log_ids, draft=draft)
    else:
        _typed_speeds(draft.text, expanded=True)
    warnings = [warning for log in draft.intake.read for warning in log.warnings]
    warnings += [warning for log in draft.intake.skipped for warning in log.warnings]
    draw([*answer.details, *([Heading("Could not be read"), *warning_blocks(warnings)] if warnings else [])])


def paste_box(report: str = "", is_compact: bool = False) -> None:
    """On any other page, it leads here. A compact one takes one row, above what the page has to say."""
    label, promise = "Paste a log or a whole bug report", "It is answered without being stored."
    with actions.form("paste", border=False) as submit:
        layout = st.container(horizontal=is_compact, vertical_alignment="center")
        text = layout.text_area(
            label,
            report,
            height=68 if is_compact else 110,
            placeholder=f"{label}. {promise}"
            if is_compact
            else "Title, prose, commands and output, as they are",
            label_visibility="collapsed" if is_compact else "visible",
        )
        with layout.container(horizontal=True, vertical_alignment="center", width="content"):
            submit("Check", lambda: _checking(text), type="primary")
            if not is_compact:
                st.caption(promise, width="content")
    if st.session_state.pop("is_new_draft", False) and st.session_state.page != "check":
        links.go_to(Link("", "check"))


def _checking(text: str) -> actions.Write:
    def show_answer(draft: Draft) -> None:
        st.session_state.update(draft=draft, is_new_draft=True)
        st.session_state.pop("intake", None)

    if not text.strip():
        raise UnusableInput("Paste some text first.")
    like = state.workspace()
    return actions.Write(lambda _: Draft(text, like), "", then=show_answer, is_stored=False)


def _keeping(draft: Draft) -> actions.Write:
    def repeat_edits(store: Store, intake: Intake) -> None:
        for stored_id in intake.log_ids:
            draft.repeat_edits(store, stored_id)

    workspace, write = state.workspace(), add.adding(draft.sources, after=repeat_edits)
    effects = [
        f"It is stored already as {workspace.log_name(log_id)}. What you answered here replaces what that says."
        for log_id in draft.intake.log_ids
        if draft.edits and log_id in workspace.logs
    ]
    return replace(write, question="Change the stored log?", effects=effects)


def _typed_speeds(report: str, expanded: bool = False) -> None:
    """They join the report, so that its names and messages hold for them."""

    def plan() -> actions.Write:
        names = entries.edit().columns()
        rows = [
            {"phase": phase, "tokens": tokens, "depth": depth, "tokens_per_second": f"{tps:.4f}", **names}
            for phase, tokens, tps in (("prefill", prompt_tokens, prefill_tps), ("decode", None, decode_tps))
            if tps
        ]
        if not rows:
            raise UnusableInput("Give a prefill speed, a decode speed or both.")
        return _checking(f"{report}\n\n{as_results_table(rows)}".lstrip())

    with (
        st.expander("Only have the figures? Type them in", expanded, icon=":material/keyboard:"),
        actions.form("speeds", border=False) as submit,
    ):
        entries = Entries(state.workspace(), "speeds")
        with st.container(horizontal=True):
            decode_tps, prefill_tps = (
                st.number_input(f"{title} (tokens/s)", 0.0, 1e7, None, 1.0, "%g", width=FIELD_PX)
                for title in ("Decode", "Prefill")
            )
            prompt_tokens, depth = (
                st.number_input(title, 0, 10**7, None, width=FIELD_PX)
                for title in ("Prompt (tokens)", "Context already used (tokens)")
            )
            for field in ("model", "quant", "device", "runtime"):
                entries.ask(field)
        submit("Check these speeds", plan)

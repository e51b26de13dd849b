"""The Check page: a pasted report is answered without being stored, and files are added."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from dashboard.views import actions, adding, links, pastes, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, offer_to_correct
from dashboard.views.fields import FIELD_PX, Entries
from dashboard.views.sharing import header, offer_reply
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.intake import Intake
from ingest.records import TimeUnit
from ingest.store.database import Store
from roofwatch.present.answer import answer_about
from roofwatch.present.document import Heading, Link
from roofwatch.present.intake import warning_blocks
from roofwatch.present.render.markdown import as_markdown
from roofwatch.server.draft import Draft, as_results_table
from roofwatch.server.visitors import forget_paste

PASTE = "Paste a log or a whole bug report"
PROMISE = "It is answered without being stored."


def show() -> None:
    header("Check or add logs")
    with st.container():
        draft = pastes.current_draft()
    _form(draft)
    if draft is None:
        if "intake" in st.session_state:
            adding.show_what_arrived(st.session_state.intake)
        else:
            _typed_speeds("")
            state.require_trust()
        return
    log_ids, answer = draft.intake.log_ids, answer_about(draft.diagnosis)
    draw(answer.opening)
    ask_what_is_missing(log_ids, draft=draft)
    with st.container(horizontal=True, vertical_alignment="center"):
        offer_reply(as_markdown(answer.reply))
        if draft.intake.read and state.is_trusted():
            actions.button("Keep it", "keep", lambda: _keeping(draft), icon=":material/save:")
        st.button("Discard", icon=":material/close:", on_click=pastes.discard, args=(draft,))
        st.caption("Nothing has been stored.", width="content")
    if draft.intake.read:
        offer_to_correct("Correct what ran", log_ids, draft=draft)
    else:
        _typed_speeds(draft.text, expanded=True)
    warnings = [warning for log in draft.intake.read for warning in log.warnings]
    warnings += [warning for log in draft.intake.skipped for warning in log.warnings]
    draw([*answer.closing, *([Heading("Could not be read"), *warning_blocks(warnings)] if warnings else [])])


def paste_box(is_compact: bool = False) -> None:
    """Draws the box for other pages, which leads here. A compact one takes one row, above what the page has to say."""
    with actions.form("paste", border=False) as submit:
        if is_compact:
            with st.container(horizontal=True, vertical_alignment="center"):
                text = st.text_area(
                    PASTE, height=68, placeholder=f"{PASTE}. {PROMISE}", label_visibility="collapsed"
                )
                submit("Check", lambda: _checking(text), type="primary")
        else:
            _ask_for_paste(submit, "")
    if st.session_state.pop("is_new_draft", False):
        links.go_to(Link("", "check"))


def _form(draft: Draft | None) -> None:
    report = draft.text if draft else ""
    st.session_state.pop("is_new_draft", None)
    is_answered = bool(report) or "intake" in st.session_state
    with (
        st.expander("Paste or upload", not is_answered, type="compact"),
        actions.form("paste-or-add", border=False) as submit,
    ):
        if state.is_trusted():
            left, right = st.columns([3, 2])
            with left:
                text = _ask_for_paste(submit, report)
            with right:
                if draft and text.strip() == draft.text.strip():
                    adding.ask_for_files(submit, "", partial(_keeping, draft))
                else:
                    adding.ask_for_files(submit, text)
        else:
            _ask_for_paste(submit, report)


def _ask_for_paste(submit: Callable[..., None], report: str) -> str:
    text = st.text_area(
        PASTE, report, height=132, placeholder="Title, prose, commands and output, as they are"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        submit("Check", lambda: _checking(text), type="primary")
        st.caption(PROMISE, width="content")
    return text


def _checking(text: str) -> actions.Write:
    if not text.strip():
        raise UnusableInput("Paste some text first. Files get their answer when you add them.")
    like = state.workspace()
    return actions.Write(lambda _: Draft(text, like.known), "", then=pastes.show_next, is_stored=False)


def _keeping(draft: Draft, typed: Edit | None = None, unit: TimeUnit | None = None) -> actions.Write:
    def finish(store: Store, intake: Intake) -> None:
        for receipt in intake.read:
            if receipt.status == "new":
                draft.repeat_edits(store, receipt.log_id)
            forget_paste(visitor_id, draft.id)

    def then(intake: Intake) -> object:
        earlier = [receipt.log_id for receipt in intake.read if receipt.status != "new" and draft.edits]
        return write.then(intake) or (_correcting(earlier[0], draft) if earlier else None)

    visitor_id = state.visitor_id()
    overrides = draft.said_of_all().model_copy(update=(typed or Edit()).model_dump(exclude_none=True))
    write = adding.storing(draft.sources, overrides, unit, after=finish)
    return replace(write, then=then)


def _correcting(log_id: str, draft: Draft) -> actions.Write:
    name = state.workspace().log_name(log_id)
    return actions.Write(
        lambda store: draft.repeat_edits(store, log_id),
        "Saved the correction.",
        "Change the stored log?",
        [f"It was stored already, as {name}. What you answered here replaces what that says."],
    )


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

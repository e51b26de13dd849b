"""Forms in which the user says what ran: what a log left out, and corrections."""

from collections.abc import Mapping, Sequence

import streamlit as st

from dashboard.analysis.identity.identify import Gap
from dashboard.analysis.queries.questions import Question, answer_question, open_questions, possible_answers
from dashboard.analysis.wording import FIELD_TITLES, counted
from dashboard.reports.document import Link
from dashboard.reports.render.markdown import inert
from dashboard.views import links, state
from ingest.setups import IDENTITY_FIELDS
from ingest.store.edits import Edit, edit

MOST_QUESTIONS = 8
FIELD_PX = 260


def ask_what_is_missing(log_ids: Sequence[str], cohort: int | None = None) -> None:
    """With `cohort`, only about those runs and their like."""
    questions = open_questions(state.workspace(), log_ids) if state.is_trusted() else []
    questions = [one for one in questions if cohort is None or cohort in one.cohorts_by_log[log_ids[0]]]
    for question in questions[:MOST_QUESTIONS]:
        _ask(question)
    if unasked := questions[MOST_QUESTIONS:]:
        st.caption(f"{counted(len(unasked), 'more set-up')} will be asked about after these.")


def correct(ids_by_scope: Mapping[str, Sequence[str]], key: str) -> None:
    """The user picks one scope, such as "This run", by its title."""
    if not state.require_trust():
        return
    with st.form(f"correct:{key}", border=False, clear_on_submit=True):
        st.caption(
            "Fill in only what should change. The log's own words are kept, and you can go back to them."
        )
        with st.container(horizontal=True):
            entries = {field: _identity_input(field) for field in IDENTITY_FIELDS}
            entries |= {
                field: st.text_input(FIELD_TITLES[field], width=FIELD_PX) for field in ("label", "commit")
            }
            entries["at"] = st.text_input("Time", placeholder="2026-05-01 14:30 (UTC)", width=FIELD_PX)
            counts = st.selectbox(
                "In findings and comparisons",
                ["Include", "Exclude"],
                index=None,
                placeholder="Unchanged",
                width=FIELD_PX,
            )
            forget = st.multiselect(
                "Go back to the log for",
                list(FIELD_TITLES),
                format_func=FIELD_TITLES.__getitem__,
                placeholder="Nothing",
                width=FIELD_PX,
            )
        scope = st.radio("Applies to", list(ids_by_scope), horizontal=True)
        if st.form_submit_button("Save the correction", type="primary"):
            typed = Edit.typed(**entries, excluded=counts and counts == "Exclude")
            if not typed.columns() and not forget:
                st.warning("Nothing was filled in.")
                return
            edit(state.writable_store(), ids_by_scope[scope], typed, forget)
            state.changed("Saved the correction.")


def _ask(question: Question) -> None:
    workspace, log_ids = state.workspace(), list(question.cohorts_by_log)
    gaps = {gap.field: gap for gap in question.gaps}
    with st.form(f"ask:{question.table}:{log_ids[0]}:{question.identity.names()}"):
        where = workspace.log_name(log_ids[0]) if len(log_ids) == 1 else counted(len(log_ids), "log")
        if question.table == "runs":
            st.markdown(
                f"**{inert(f'What ran in {where}?')}** {inert(f'So far: {question.identity.title}.')}"
            )
        else:
            st.markdown(
                f"**{inert(f'Where did the kernels in {where} run?')}** Only their roofline needs it."
            )
        for gap in question.gaps:
            if gap.reason:
                st.caption(inert(gap.reason))
        with st.container(horizontal=True):
            entries = {field: _identity_input(field, gaps.get(field)) for field in question.fields}
        if len(log_ids) > 1:
            log_ids = st.multiselect(
                "Applies to", log_ids, log_ids, lambda id_: f"{workspace.log_name(id_)} ({id_[:6]})"
            )
        names = " and ".join(question.unknown_names.values())
        teach = bool(names) and st.checkbox(inert(f"Remember what {names} stands for, in every log"))
        with st.container(horizontal=True, vertical_alignment="center"):
            is_saved = st.form_submit_button("Save", type="primary")
            links.show_link(Link("Not listed? Add it to the catalog", "catalog"))
    if is_saved:
        answer_question(state.writable_store(), workspace, question, log_ids, Edit.typed(**entries), teach)
        state.changed("Saved.")


def _identity_input(field: str, gap: Gap | None = None) -> object:
    title = FIELD_TITLES[field]
    if field == "device_count":
        return st.number_input(title, min_value=1, max_value=4096, value=None, width=FIELD_PX)
    titles = possible_answers(state.workspace().known, field)
    return st.selectbox(
        title,
        list(dict.fromkeys([*(gap.suggestions if gap else ()), *titles])),
        format_func=lambda answer: titles.get(answer, answer),
        index=None,
        placeholder="Type to search",
        accept_new_options=True,
        width=FIELD_PX,
    )

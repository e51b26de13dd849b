"""Forms in which the user says what ran: what a log left out, and corrections."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from dashboard.views import actions, links, state
from dashboard.views.blocks import drawn_on_opening
from dashboard.views.fields import FIELD_PX, Entries, choose_logs, choose_within
from ingest.errors import UnusableInput
from ingest.records import MEASUREMENT_KINDS
from ingest.setups import IDENTITY_FIELDS
from ingest.store.edits import edit
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.questions import RUN_FINDS_THE_DEVICE, EditScope, Question, open_questions
from roofwatch.lab.queries.corrections import effects_of_edit, others_lacking, save_answer
from roofwatch.lab.queries.dependents import effects_of_alias
from roofwatch.lab.view import StoredMeasurements
from roofwatch.present.document import Link
from roofwatch.present.render.markdown import inert
from roofwatch.server.draft import Draft
from roofwatch.wording import FIELD_TITLES, counted, some_of

MOST_QUESTIONS = 8


def ask_what_is_missing(
    log_ids: Sequence[str],
    run: dict[str, Any] | None = None,
    draft: Draft | None = None,
    table: str | None = None,
) -> None:
    """It asks, with `run`, only about that run and its like. With `table`, only about that kind of measurement."""
    questions = [
        one
        for one in open_questions(_measured(draft), log_ids)
        if (run is None or run["identity_id"] in one.identity_ids) and table in (None, one.table)
    ]
    if not (draft or state.is_trusted()):
        if not all(one.is_optional for one in questions):
            state.require_trust()
        return
    for question in questions[:MOST_QUESTIONS]:
        title = inert(f"Narrow the prediction for {question.identity.title}")
        with st.expander(title, icon=":material/tune:") if question.is_optional else st.container():
            _ask(question, log_ids, run["id"] if run else None, draft)
    if unasked := questions[MOST_QUESTIONS:]:
        st.caption(f"{counted(len(unasked), 'more set-up')} will be asked about after these.")


def offer_to_correct(
    title: str, log_ids: Sequence[str], run_id: str | None = None, draft: Draft | None = None
) -> None:
    key = f"correct:{run_id or log_ids}"
    form = partial(_correct, key, log_ids, run_id, draft)
    drawn_on_opening(title, form, f"fold:{actions.until_done(key)}", is_form=True, icon=":material/edit:")


def _correct(key: str, log_ids: Sequence[str], run_id: str | None, draft: Draft | None) -> None:
    if not (draft or state.require_trust()):
        return
    workspace, measured, scope = state.workspace(), _measured(draft), EditScope(log_ids)

    def plan() -> actions.Write:
        overrides, ids = (
            entries.edit(excluded=counts and counts == "Exclude"),
            scope.ids_to_edit(measured, chosen),
        )
        if not ids or not (overrides.columns() or forget):
            raise UnusableInput(
                "Nothing was saved. Fill in what should change, and choose what it applies to."
            )
        if draft:
            return actions.Write(lambda _: draft.edit(ids, overrides, forget), "", is_stored=False)
        return actions.Write(
            lambda store: edit(store, ids, overrides, forget),
            "Saved the correction.",
            "Save the correction?",
            effects_of_edit(workspace, ids, overrides, forget),
            "Save",
        )

    with actions.form(key, border=False) as submit:
        st.caption(
            "Fill in only what should change. The log's own words are kept, and you can go back to them."
        )
        entries = Entries(workspace, "correction")
        with st.container(horizontal=True):
            for field in (*IDENTITY_FIELDS, "label", "commit", "at"):
                entries.ask(field)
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
        chosen = choose_within(key, measured, scope, "measurement", run_id)
        submit("Apply" if draft else "Save the correction", plan, type="primary")


def _ask(question: Question, shown_log_ids: Sequence[str], run_id: str | None, draft: Draft | None) -> None:
    workspace, measured, scope = state.workspace(), _measured(draft), question.scope
    key, others = f"ask:{question.key}:{run_id}", EditScope([])
    if not (draft or question.is_optional):
        others = actions.as_shown(f"{key}:others", lambda: others_lacking(workspace, question, shown_log_ids))

    def plan() -> actions.Write:
        overrides, ids = entries.edit(), scope.ids_to_edit(measured, chosen)
        ids += EditScope(also, others.identity_ids).ids_to_edit(measured, also) if also else []
        if not ids or not overrides.columns():
            raise UnusableInput("Nothing was saved. Give an answer, and choose what it applies to.")
        if draft:
            return actions.Write(lambda _: draft.edit(ids, overrides), "", is_stored=False)
        taught = {
            kind: name for kind, name in question.unknown_names.items() if teach and getattr(overrides, kind)
        }
        return actions.Write(
            lambda store: save_answer(store, question, ids, overrides, taught),
            "Saved.",
            "Remember it for every log?",
            [
                effect
                for kind, name in taught.items()
                for effect in effects_of_alias(workspace, kind, name, getattr(overrides, kind))
            ],
            "Remember",
        )

    with actions.form(key, border=not question.is_optional) as submit:
        log_ids = scope.log_ids
        where = measured.log_name(log_ids[0]) if len(log_ids) == 1 else counted(len(log_ids), "log")
        where = "this report" if draft else where
        if question.table != "kernels":
            titles = sorted({measured.identities[identity_id].title for identity_id in question.identity_ids})
            st.markdown(f"**{inert(f'What ran in {where}?')}** {inert(f'So far: {some_of(titles)}.')}")
        else:
            st.markdown(
                f"**{inert(f'Where did the kernels in {where} run?')}** Only their roofline needs it."
            )
        for gap in question.gaps:
            if gap.reason:
                st.caption(inert(gap.reason))
            elif gap.field == "device":
                st.caption(RUN_FINDS_THE_DEVICE)
        entries, gaps = Entries(workspace, question.key), {gap.field: gap for gap in question.gaps}
        with st.container(horizontal=True):
            for field in question.fields:
                entries.ask(field, gaps[field].suggestions if field in gaps else ())
        noun = next(kind.noun for kind in MEASUREMENT_KINDS if kind.name == question.table)
        chosen = choose_within(key, measured, scope, noun, run_id, prefer_all=True)
        also = choose_logs(measured, "Also applies to these other logs, which lack the same", others.log_ids)
        names = " and ".join(question.unknown_names.values())
        teach = bool(names and not draft) and st.checkbox(
            inert(f"Remember what {names} stands for, in every log")
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            submit("Answer" if draft else "Save", plan, type="primary")
            links.show_link(Link("Not listed? Add it to the catalog", "catalog"))


def _measured(draft: Draft | None) -> Measurements:
    return draft.diagnosis.measured if draft else StoredMeasurements(state.workspace())

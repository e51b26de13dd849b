"""The Run page's form that marks runs as healthy, and takes such marks back."""

from functools import partial

import streamlit as st

from dashboard.views import actions, state
from roofwatch.diagnose.catalog import HealthyMark
from roofwatch.diagnose.runs.detail import RunDetail
from roofwatch.lab.queries.healthy import marking_of
from roofwatch.lab.user_data.user_catalog import forget_healthy, save_healthy
from roofwatch.present.render.markdown import inert


def offer_to_mark(detail: RunDetail) -> None:
    identity = detail.identity
    if identity.deployment is None:
        return
    machine = identity.names()["machine"]
    marks = [mark for mark in identity.known.healthy if mark.baselines_of(machine, identity.deployment)]
    title = (
        "This machine's healthy runs: add or remove a mark" if marks else "Mark as healthy for this machine"
    )
    with st.expander(title, icon=":material/verified:"):
        st.caption(
            "If this machine ran as it should, its expected speed and range tighten to these runs, and a much "
            "smaller slowdown is flagged. Later runs never move the mark."
        )
        if not state.require_trust():
            return
        with st.container(horizontal=True):
            for label, id_ in (
                ("Mark this run", detail.row["id"]),
                ("Mark its whole log", detail.row["log_id"]),
            ):
                actions.button(label, f"healthy:{id_}", partial(_mark, id_))
        for mark in marks:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(inert(f"Marked: {mark.title}"), width="content")
                actions.button("Remove the mark", f"unmark:{mark.id}", partial(_unmark, mark))


def _mark(id_: str) -> actions.Write:
    mark, effects = marking_of(state.workspace(), id_)
    return actions.Write(
        lambda store: save_healthy(store, [mark]), "Marked as healthy.", "Mark as healthy?", effects, "Mark"
    )


def _unmark(mark: HealthyMark) -> actions.Write:
    return actions.Write(
        lambda store: forget_healthy(store, mark.id),
        "Removed the mark.",
        "Remove the mark?",
        [f"Runs are no longer compared with the speeds in {mark.title}."],
        "Remove",
    )

"""The form that marks an item's steps or alerts."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from dashboard.analysis.regressions.history import Change
from dashboard.analysis.regressions.series import distinct_subjects
from dashboard.reports import document as doc
from dashboard.user_data.marks import LONGEST_NOTE, STATUSES, save_marks
from dashboard.views import actions, blocks, links, state


def triage_menu(item: Sequence[Change], key: str) -> None:
    with (
        st.popover("Triage", icon=":material/rule:", disabled=not state.is_trusted()),
        actions.form(f"triage:{key}", border=False) as submit,
    ):
        # In an order that marks do not change, so that what is typed outlasts somebody else's mark.
        by_id = {change.id: change for change in sorted(item, key=lambda change: change.id)}
        subjects = distinct_subjects([change.series for change in by_id.values()])
        titles = links.distinct(
            {
                id_: f"{subject}: {by_id[id_].series.measure}"
                for id_, subject in zip(by_id, subjects, strict=True)
            }
        )
        still_open = [id_ for id_, change in by_id.items() if change.mark.status == "open"]
        marks = Counter(change.mark.text for change in item)
        blocks.draw([doc.Text("; ".join(f"{count:,} {text}" for text, count in marks.items()), lead="Now:")])
        ids = []
        if len(item) > 1:
            everything = "All that are open" if still_open else "All"
            ids = st.multiselect(
                "Series", list(by_id), format_func=titles.__getitem__, placeholder=everything
            )
        status = st.radio("Mark as", STATUSES, STATUSES.index("accepted"), horizontal=True)
        note = st.text_input("Note", max_chars=LONGEST_NOTE, placeholder="Left empty, notes stay") or None
        chosen = {id_: by_id[id_].mark for id_ in ids or still_open or by_id}
        submit(
            "Save",
            lambda: actions.Write(
                run=lambda store: save_marks(store, list(chosen.values()), status, note),
                done=f"Marked {len(chosen):,} series as {status}.",
                question="Replace earlier marks?",
                effects=[
                    f"{titles[id_]} is {mark.text}."
                    for id_, mark in chosen.items()
                    if mark.is_replaced_by(status, note)
                ],
            ),
        )

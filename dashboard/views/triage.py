"""An item of a history, with the form that marks its steps or alerts."""

from collections import Counter

import streamlit as st

from dashboard.analysis.regressions.events import Change
from dashboard.analysis.regressions.history import History
from dashboard.analysis.regressions.items import Item
from dashboard.analysis.regressions.series import distinct_subjects
from dashboard.reports import document as doc
from dashboard.reports.regressions.items import chart_link, item_card
from dashboard.user_data.marks import LONGEST_NOTE, STATUSES, save_marks
from dashboard.views import actions, blocks, links, state


def draw_item(item: Item, history: History, is_folded: bool = False) -> None:
    def ways_on() -> None:
        with st.container(horizontal=True, vertical_alignment="center"):
            _triage_menu(item)
            links.show_link(chart_link(item.leading[0], history))
            if isinstance(item.earliest, Change) and (sides := item.earliest.shift.sides):
                links.show_link(doc.Link("Compare across this step", "compare", sides))

    blocks.draw_card(item_card(item, history, is_folded), ways_on, key=f"item:{item.key}")


def _triage_menu(item: Item) -> None:
    with (
        st.popover("Triage", icon=":material/rule:", disabled=not state.is_trusted()),
        actions.form(f"triage:{item.key}", border=False) as submit,
    ):
        # In an order that marks do not change, so that what is typed outlasts somebody else's mark.
        by_id = {event.id: event for event in sorted(item.events, key=lambda event: event.id)}
        subjects = distinct_subjects([event.series for event in by_id.values()])
        titles = links.distinct(
            {
                id_: f"{subject}: {by_id[id_].series.measure}"
                for id_, subject in zip(by_id, subjects, strict=True)
            }
        )
        still_open = [id_ for id_, event in by_id.items() if event.mark.status == "open"]
        marks = Counter(event.mark.text for event in item.events)
        blocks.draw([doc.Text("; ".join(f"{count:,} {text}" for text, count in marks.items()), lead="Now:")])
        ids = []
        if len(by_id) > 1:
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

"""An item of a history, with the form that marks its steps or alerts."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from dashboard.views import actions, blocks, links, state
from roofwatch.lab.regressions.events import Alert, Change, Event
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.items import Item
from roofwatch.lab.regressions.series import distinct_subjects
from roofwatch.lab.user_data.marks import LONGEST_NOTE, STATUSES, save_marks
from roofwatch.present import document as doc
from roofwatch.present.regressions.items import chart_link, item_card
from roofwatch.wording import some_of


def draw_item(item: Item, history: History, is_folded: bool = False) -> None:
    def ways_on() -> None:
        key = f"triage:{item.key}"
        with st.container(horizontal=True, vertical_alignment="center"):
            with actions.menu(
                "Triage", key, icon=":material/rule:", disabled=not state.is_trusted()
            ) as is_open:
                if is_open:
                    _triage_form(key, actions.as_shown(key, lambda: item.events), item)
            links.show_link(chart_link(item.leading[0], history))
            if isinstance(item.earliest, Change) and (sides := item.earliest.shift.sides):
                links.show_link(doc.Link("Compare across this step", "compare", sides))

    blocks.draw_card(item_card(item, history, is_folded), ways_on, key=f"item:{item.key}")


def _triage_form(key: str, shown: Sequence[Event], item: Item) -> None:
    """It is about the events that were there when it was opened, with the marks that they have now."""
    marks = {event.id: event.mark for event in shown}
    was_open = [id_ for id_, mark in marks.items() if mark.status == "open"]
    marks |= {event.id: event.mark for event in item.events if event.id in marks}
    subjects = distinct_subjects([event.series for event in shown])
    titles = links.distinct(
        {event.id: _title(event, subject) for event, subject in zip(shown, subjects, strict=True)}
    )
    usual = [id_ for id_ in was_open if marks[id_].status == "open"] or was_open or list(marks)
    with actions.form(key, border=False) as submit:
        counts = Counter(mark.text for mark in marks.values())
        blocks.draw(
            [
                doc.Text(f"{some_of([titles[id_] for id_ in usual])}.", lead="Applies to:"),
                doc.Text("; ".join(f"{count:,} {text}" for text, count in counts.items()), lead="Now:"),
            ]
        )
        ids = []
        if len(marks) > 1:
            everything = "All that are open" if was_open else "All"
            ids = st.multiselect(
                "Series", list(marks), format_func=titles.__getitem__, placeholder=everything
            )
        status = st.radio("Mark as", STATUSES, STATUSES.index("accepted"), horizontal=True)
        note = st.text_input("Note", max_chars=LONGEST_NOTE, placeholder="Left empty, notes stay") or None
        chosen = {id_: marks[id_] for id_ in ids or usual}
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


def _title(event: Event, subject: str) -> str:
    is_silent = isinstance(event, Alert) and event.kind == "silent"
    return f"{subject}: {event.series.measure}, {'silent' if is_silent else f'{event.relative_change:+.0%}'}"

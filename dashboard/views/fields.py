"""The entries of forms in which the user says what ran, and which runs they mean."""

from collections.abc import Sequence
from itertools import count

import streamlit as st

from dashboard.views import actions, links
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.setups import MOST_DEVICE_COUNT
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.questions import EditScope
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.corrections import possible_answers
from roofwatch.present.render.markdown import inert
from roofwatch.wording import FIELD_TITLES, counted

FIELD_PX = 260
MOST_CHECKBOXES = 6
EVERYTHING = "all"
_PLACEHOLDERS = {
    "device": "A chip, card or phone",
    "machine": "Such as lab-phone-3",
    "host_memory": "Such as DDR5-6000 x2",
    "at": "2026-05-01 14:30 (UTC)",
}
_HELP = {
    "machine": "The physical unit. History and comparisons keep machines apart, even with the same chip.",
    "host": "The CPU beside the GPU. It matters once layers or experts stay on it.",
    "host_memory": "The type and the number of channels. It sets the bandwidth of a CPU or an integrated GPU.",
}


class Entries:
    """The fields of one form. What cannot be used is said under its field."""

    def __init__(self, workspace: Workspace, key: str) -> None:
        self._workspace = workspace
        self._keys = (f"typed-{key}-{number}" for number in count())  # browser.js looks for this prefix
        self._values: dict[str, object] = {}
        self._wrong: list[str] = []

    def ask(self, field: str, suggestions: Sequence[str] = ()) -> None:
        with st.container(width=FIELD_PX, gap="xxsmall", key=next(self._keys)):
            self._values[field] = value = self._widget(field, suggestions)
            try:
                Edit.typed(**{field: value})
            except UnusableInput as error:
                self._wrong.append(FIELD_TITLES[field])
                st.error(inert(str(error).split(f"{value!r}: ", 1)[-1]))

    def edit(self, **more: object) -> Edit:
        if self._wrong:
            raise UnusableInput(f"Nothing was saved. Check {' and '.join(self._wrong)}.")
        return Edit.typed(**self._values, **more)

    def _widget(self, field: str, suggestions: Sequence[str]) -> object:
        title, placeholder = FIELD_TITLES[field], _PLACEHOLDERS.get(field)
        if field == "device_count":
            return st.number_input(title, min_value=1, max_value=MOST_DEVICE_COUNT, value=None)
        if field in ("label", "commit", "at"):
            return st.text_input(title, placeholder=placeholder)
        titles = possible_answers(self._workspace, field)
        titles = links.distinct({answer: titles.get(answer, answer) for answer in (*suggestions, *titles)})
        return st.selectbox(
            title,
            list(titles),
            format_func=lambda answer: titles.get(answer, answer),
            index=None,
            placeholder=placeholder or "Type to search",
            help=_HELP.get(field),
            accept_new_options=True,
        )


def choose_logs(measured: Measurements, label: str, log_ids: Sequence[str]) -> list[str]:
    """No log is chosen at first."""
    names = links.distinct({log_id: measured.log_name(log_id) for log_id in log_ids})
    if not names:
        return []
    return st.multiselect(label, list(names), format_func=names.__getitem__, placeholder="None")


def choose_within(
    form: str,
    measured: Measurements,
    scope: EditScope,
    noun: str,
    run_id: str | None = None,
    prefer_all: bool = False,
) -> list[str]:
    """The logs and runs that the visitor means. At first that run alone, or with none all of them.

    With `prefer_all`, runs too many to tick one by one, such as a server's, start out all chosen.
    """
    counts, titles, names = actions.as_shown(
        f"{form}:{set(measured.pending).isdisjoint(scope.log_ids)}",  # a log being analysed is not listed yet
        lambda: (
            scope.counts_by_log(measured),
            scope.titles(measured, run_id),
            {log_id: measured.log_name(log_id) for log_id in scope.log_ids},
        ),
    )
    total = sum(counts.values())
    if total == 1:
        st.caption(inert(f"Applies to 1 {noun}. {''.join(titles.values())}."))
        return list(titles)
    if total <= MOST_CHECKBOXES:
        with st.container(gap="xxsmall"):
            st.caption("Applies to")
            return [
                id_
                for id_, title in links.distinct(titles).items()
                if st.checkbox(inert(title), run_id in (None, id_))
            ]
    logs = {id_: f"{names[id_]} ({counted(count, noun)})" for id_, count in counts.items()}
    offered = links.distinct(
        {EVERYTHING: f"All {total:,} {noun}s"} | (logs if len(logs) > 1 else {}) | titles
    )
    chosen = st.multiselect(
        "Applies to", list(offered), [EVERYTHING if prefer_all or not run_id else run_id], offered.__getitem__
    )
    if len(titles) < total:
        st.caption(
            f"Only the first {len(titles):,} are listed one by one. Any other can be chosen on its own page."
        )
    if EVERYTHING in chosen and len(chosen) > 1:
        st.warning(f"Remove “{offered[EVERYTHING]}” to change only the others that you chose.")
        return []
    return list(counts) if EVERYTHING in chosen else chosen

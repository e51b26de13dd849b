"""Draws a document's blocks in a page. Text from logs goes through here or `inert`, never straight to Markdown."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import streamlit as st

from dashboard.views import actions, links
from dashboard.views.clipboard import copy_button
from dashboard.views.tables import draw_table
from roofwatch.present import document as doc
from roofwatch.present.render.markdown import inert, paragraph, web_link
from roofwatch.present.render.spreadsheet import as_csv, csv_name
from roofwatch.present.render.text import printable

_BADGES: dict[doc.Tone, str] = {
    "good": ":green-badge[:material/check_circle: {}]",
    "info": ":blue-badge[:material/info: {}]",
    "warning": ":orange-badge[:material/warning: {}]",
    "critical": ":red-badge[:material/error: {}]",
}


def draw(blocks: Iterable[doc.Block], within: str = "") -> None:
    """`within` is the key of the card or fold that holds them, so that opening one moves no other's folds."""
    for block in blocks:
        match block:
            case doc.Heading():
                st.subheader(inert(block.text), anchor=False)
            case doc.Text():
                (st.caption if block.muted else st.markdown)(paragraph(block))
            case doc.Bullets():
                st.markdown("\n".join(f"- {inert(item)}" for item in block.items))
            case doc.Code():
                st.code(printable("\n".join(block.lines)), language=None, wrap_lines=len(block.lines) == 1)
                if len(block.lines) == 1:  # a command
                    copy_button("Copy", printable(block.lines[0]), key=_next_key("copy"), type="tertiary")
            case doc.Link():
                links.show_link(block)
            case doc.WebLink():
                st.markdown(web_link(block))
            case doc.Table():
                _table(block)
            case doc.Chart():
                st.vega_lite_chart(spec=specification(block), width="stretch", alt=block.description)
            case doc.Folded() if _is_costly(block):
                key = _next_key(f"{within}fold")
                drawn_on_opening(inert(block.title), partial(draw, block.blocks, key), key, type="compact")
            case doc.Folded():
                with st.expander(inert(block.title), type="compact"):
                    draw(block.blocks, within)
            case doc.Card():
                draw_card(block)


def draw_card(card: doc.Card, more: Callable[[], None] | None = None, key: str | None = None) -> None:
    """`more` draws at its end. A folded card with a `key` stays open when the cards around it move."""
    badge = _BADGES[card.tone].format(inert(card.word))
    key = key or _next_key("card")
    if card.is_folded:
        place = st.expander(f"{badge} {inert(card.title)}", key=key, on_change="rerun")
        if not place.open:
            return
        body = place.container(gap="xsmall")
    else:
        body = st.container(border=True, gap="xsmall")
        body.markdown(f"{badge} **{inert(card.title)}**")
    with body:
        draw(card.blocks, key)
        if more:
            more()


def specification(chart: doc.Chart) -> dict[str, Any]:
    # Validating a chart against Vega-Lite's schema costs more than all its queries; the tests do it.
    built: dict[str, Any] = chart.draw().to_dict(validate=False)
    built.get("config", {}).pop("view", None)
    # Otherwise Streamlit takes the title, legend and axis out of the chart's height.
    built["autosize"] = {"type": "fit-x", "contains": "padding"}
    return built


@st.fragment
def drawn_on_opening(
    title: str, body: Callable[[], None], key: str, is_form: bool = False, **options: Any
) -> None:
    """An expander. A hidden table, chart or form costs the server and the browser as much as one in view.

    A form stays drawn once it has been opened, so that closing it loses nothing that was typed.
    """
    fold = st.expander(title, key=key, on_change="rerun", **options)
    opened: set[str] = st.session_state.setdefault("opened forms", set())
    if is_form and fold.open:
        opened.add(key)
    if fold.open or key in opened:
        with fold, actions.errors_in_place():
            body()


def _is_costly(folded: doc.Folded) -> bool:
    return isinstance(folded.blocks, doc.Deferred) or any(
        isinstance(inner, doc.Table | doc.Chart | doc.Code) for inner in folded.blocks
    )


def _next_key(kind: str) -> str:
    st.session_state.widgets_drawn[kind] += 1
    return f"{kind}:{st.session_state.page}:{st.session_state.widgets_drawn[kind]}"


def _table(table: doc.Table) -> None:
    with st.container(gap=None):
        draw_table(table)
        below = st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center")
        if table.cut_note:
            below.caption(table.cut_note + ("" if table.rows_left_out else " The CSV has them all."))
        below.download_button(
            "CSV",
            partial(as_csv, table),
            file_name=csv_name(table),
            mime="text/csv",
            key=_next_key("csv"),
            icon=":material/download:",
            type="tertiary",
            on_click="ignore",
        )

"""Draws a document's blocks in a page. Text from logs goes through here or `inert`, never straight to Markdown."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.analysis.wording import MISSING
from dashboard.reports import document as doc
from dashboard.reports.render.markdown import inert, paragraph, web_link
from dashboard.reports.render.printable import printable
from dashboard.reports.render.spreadsheet import as_csv, csv_name
from dashboard.views import links

_BADGES: dict[doc.Tone, str] = {
    "good": ":green-badge[:material/check_circle: {}]",
    "info": ":blue-badge[:material/info: {}]",
    "warning": ":orange-badge[:material/warning: {}]",
    "critical": ":red-badge[:material/error: {}]",
}


def draw(blocks: Iterable[doc.Block]) -> None:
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
            case doc.Link():
                links.show_link(block)
            case doc.WebLink():
                st.markdown(web_link(block))
            case doc.Table():
                _table(block)
            case doc.Chart():
                st.vega_lite_chart(spec=specification(block), width="stretch", alt=block.description)
            case doc.Folded() if any(isinstance(inner, doc.Table | doc.Chart) for inner in block.blocks):
                _drawn_on_opening(block, _next_key("fold"))
            case doc.Folded():
                with st.expander(inert(block.title), type="compact"):
                    draw(block.blocks)
            case doc.Card():
                draw_card(block)


def draw_card(card: doc.Card, more: Callable[[], None] | None = None, key: str | None = None) -> None:
    """`more` draws at its end. A folded card with a `key` stays open when the cards around it move."""
    badge = _BADGES[card.tone].format(inert(card.word))
    if card.is_folded:
        place = st.expander(f"{badge} {inert(card.title)}", key=key or _next_key("card"), on_change="rerun")
        if not place.open:
            return
        body = place.container(gap="xsmall")
    else:
        body = st.container(border=True, gap="xsmall")
        body.markdown(f"{badge} **{inert(card.title)}**")
    with body:
        draw(card.blocks)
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
def _drawn_on_opening(folded: doc.Folded, key: str) -> None:
    """A hidden table or chart costs the browser as much as one in view."""
    fold = st.expander(inert(folded.title), type="compact", key=key, on_change="rerun")
    if fold.open:
        with fold:
            draw(folded.blocks)


def _next_key(kind: str) -> str:
    st.session_state.widgets_drawn[kind] += 1
    return f"{kind}:{st.session_state.page}:{st.session_state.widgets_drawn[kind]}"


def _table(table: doc.Table) -> None:
    cells: dict[str, list[Any]] = {}
    configuration: dict[str, Any] = {}
    for index, column in enumerate(table.columns):
        if column.kind == "id":
            continue
        cells[column.title] = [
            printable(cell) if isinstance(cell := row[index], str) else cell for row in table.shown_rows
        ]
        if column.kind == "link":
            cells[column.title] = links.addresses(cells[column.title])
            configuration[column.title] = st.column_config.LinkColumn(display_text="Open")
    spellings: Any = {
        column.title: column.spell for column in table.columns if column.kind not in ("link", "text", "id")
    }
    with st.container(gap=None):
        st.dataframe(
            pd.DataFrame(cells).style.format(spellings),
            hide_index=True,
            column_config=configuration,
            placeholder=MISSING,
        )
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

"""Draws a document's table. A short one is plain HTML, as a grid costs the browser far more and is no help there."""

from dataclasses import replace
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.views import links
from roofwatch.present import document as doc
from roofwatch.present.render.text import printable
from roofwatch.wording import MISSING

MOST_PLAIN_ROWS = 12
LONGEST_UNWRAPPED = 24  # characters
LINK_TEXT = "Open"


def draw_table(table: doc.Table) -> None:
    shown = replace(table, rows=table.shown_rows).keeping(lambda index: table.columns[index].kind != "id")
    (_plain if len(shown.rows) <= MOST_PLAIN_ROWS else _grid)(shown)


def _plain(table: doc.Table) -> None:
    titles = "".join(f"<th class={_style(column, '')}>{_text(column.title)}</th>" for column in table.columns)
    columns = [
        _cells(column, [row[index] for row in table.rows]) for index, column in enumerate(table.columns)
    ]
    rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    st.html(f"<div class=plain-table tabindex=0><table><thead><tr>{titles}</tr></thead>{rows}</table></div>")


def _cells(column: doc.Column, cells: list[Any]) -> list[str]:
    if column.kind == "link":
        return [
            f'<td><a href="{escape(address)}" target="_blank">{LINK_TEXT}</a></td>'
            if address
            else "<td></td>"
            for address in links.addresses(cells)
        ]
    return [f"<td class={_style(column, text)}>{_text(text)}</td>" for text in map(column.spell, cells)]


def _style(column: doc.Column, text: str) -> str:
    return "number" if column.is_number else "long" if len(text) > LONGEST_UNWRAPPED else "short"


def _text(text: str) -> str:
    return escape(printable(text))


def _grid(table: doc.Table) -> None:
    cells: dict[str, list[Any]] = {}
    configuration: dict[str, Any] = {}
    for index, column in enumerate(table.columns):
        cells[column.title] = [
            printable(cell) if isinstance(cell := row[index], str) else cell for row in table.rows
        ]
        if column.kind == "link":
            cells[column.title] = links.addresses(cells[column.title])
            configuration[column.title] = st.column_config.LinkColumn(display_text=LINK_TEXT)
    spellings: Any = {
        column.title: column.spell for column in table.columns if column.kind not in ("link", "text")
    }
    st.dataframe(
        pd.DataFrame(cells).style.format(spellings),
        hide_index=True,
        column_config=configuration,
        placeholder=MISSING,
    )

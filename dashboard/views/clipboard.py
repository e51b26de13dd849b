"""Buttons that copy a text, which browser.js does. `disableDataExport` hides Streamlit's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import streamlit as st


@contextmanager
def copying(text: str) -> Iterator[None]:
    """A press of the button that is drawn within copies the text."""
    st.session_state.widgets_drawn["copying"] += 1
    with st.container(key=f"copying-{st.session_state.widgets_drawn['copying']}", width="content"):
        # Streamlit's sanitiser drops an attribute that holds markup, and trims the others.
        st.html(f'<span data-copy="{quote(text, errors="replace")}"></span>')
        yield


def copy_button(label: str, text: str, **options: Any) -> None:
    with copying(text):
        st.button(label, icon=":material/content_copy:", **options)

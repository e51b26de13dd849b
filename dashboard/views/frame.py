"""What surrounds every page: navigation, the token, saved views, and errors as messages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from importlib.resources import files
from typing import NamedTuple

import streamlit as st

from dashboard.analysis.errors import USER_ERRORS
from dashboard.reports.render.markdown import inert
from dashboard.views import links, sharing, state


class Entry(NamedTuple):
    name: str  # its path in links, and the module of `dashboard.views` whose `show` draws it
    title: str
    icon: str  # a Material symbol


def run_pages(sections: Mapping[str, Sequence[Entry]]) -> None:
    # With a Material symbol here, or with none, the browser would fetch the tab's icon from Google.
    st.set_page_config("Roofwatch", _drawing("icon"), layout="wide")
    st.logo(_drawing("logo"), size="large", icon_image=_drawing("icon"))
    st.html("<style>.stMainBlockContainer { padding-top: 4.2rem; max-width: 90rem }</style>")
    pages = {
        name: st.Page(
            partial(_show, name),
            title=title,
            icon=f":material/{icon}:",
            url_path=name,
            default=name == links.HOME,
        )
        for entries in sections.values()
        for name, title, icon in entries
    }
    st.session_state.pages = pages
    st.session_state.widgets_drawn = Counter()
    st.session_state.default_choices = {}
    menu = {section: [pages[entry.name] for entry in entries] for section, entries in sections.items()}
    st.navigation(menu, expanded=True).run()


def _drawing(name: str) -> str:
    return files(__package__).joinpath(f"{name}.svg").read_text(encoding="utf-8")


def _show(name: str) -> None:
    if st.session_state.get("page") != name:
        st.session_state.pop("intake", None)
    st.session_state.page = name
    try:
        with st.sidebar:
            state.ask_for_token()
            state.refresh()
            sharing.list_saved_views()
        state.show_notice()
        import_module(f"dashboard.views.{name}").show()
    except USER_ERRORS as error:
        st.error(inert(str(error)), icon=":material/error:")

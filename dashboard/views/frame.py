"""What surrounds every page: navigation, the token, saved views, and errors as messages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from importlib.resources import files
from typing import NamedTuple

import streamlit as st

from dashboard.views import actions, links, sharing, state
from roofwatch.errors import USER_ERRORS
from roofwatch.present.render.markdown import inert

SIDEBAR_PX = 220


class PageEntry(NamedTuple):
    name: str  # its path in links, and the module of `dashboard.views` whose `show` draws it
    title: str
    icon: str  # a Material symbol


def run_pages(sections: Mapping[str, Sequence[PageEntry]]) -> None:
    # With a Material symbol here, or with none, the browser would fetch the tab's icon from Google.
    st.set_page_config("Roofwatch", _file("icon.svg"), layout="wide", initial_sidebar_state=SIDEBAR_PX)
    st.logo(_file("logo.svg"), size="large", icon_image=_file("icon.svg"))
    st.html(f"<style>{_file('page.css')}</style>")
    st.sidebar.html(f"<script>{_file('browser.js')}</script>", unsafe_allow_javascript=True)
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


def _file(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _show(name: str) -> None:
    is_another_page = st.session_state.get("page") != name
    if is_another_page:
        for key in [key for key in st.session_state if key == "intake" or str(key).startswith("link:")]:
            del st.session_state[key]
    st.session_state.update(page=name, page_is_drawn=False)
    try:
        with st.sidebar:
            state.ask_for_token()
        # One element whatever it holds, so that the page below keeps its place and what is typed in it.
        with st.container():
            actions.before_page(is_another_page)
        with st.sidebar:
            state.refresh()
            sharing.list_saved_views()
        state.say_what_is_pending()
        if is_another_page:
            links.follow_renewed_setups(state.workspace().store)
        import_module(f"dashboard.views.{name}").show()
    except USER_ERRORS as error:
        st.error(inert(str(error)), icon=":material/error:")
    actions.after_page()
    st.session_state.page_is_drawn = True

"""A page's title, with the ways to share what it shows."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from dashboard.views import actions, links, state
from dashboard.views.clipboard import copy_button, copying
from roofwatch.lab.user_data.saved_views import SavedView, forget_view, save_view
from roofwatch.present.document import Document, Link
from roofwatch.present.render.markdown import as_markdown, inert

SAVE_VIEW = "save-view"


def header(title: str, document: Callable[[], Document] | None = None) -> None:
    """`document` is called only on demand, in another thread, so it must not use Streamlit.

    A page that knows its document only later reserves the place: `top = st.container()`, then `with top:`.
    """
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.title(inert(title), anchor=False, width="content")
        if document:
            with actions.menu("Share", SAVE_VIEW, icon=":material/share:") as is_open:
                if is_open:
                    _share(document)
    if as_of := links.pin().as_of:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(
                f":material/push_pin: Pinned to what was stored by {as_of:%Y-%m-%d %H:%M:%S} UTC. "
                "Edits and predictions are today's."
            )
            st.button("Show live", on_click=links.set_parameter, args=("as_of", []))


def offer_reply(markdown: str) -> None:
    with copying(markdown), st.popover("Copy as reply", icon=":material/content_copy:", key="copy-reply"):
        st.caption("Markdown for the thread.")
        st.code(markdown, language=None, wrap_lines=True, width=640)


def list_saved_views() -> None:
    if views := state.workspace().saved_views:
        st.caption("Saved views")
    for name, view in views.items():
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            links.show_link(Link(name, view.page, links.UNFILTERED | view.parameters))
            if state.is_trusted():
                actions.button(
                    ":material/close:",
                    f"forget:{name}",
                    partial(_forgetting, name),
                    help="Forget this view",
                    type="tertiary",
                )


def _share(document: Callable[[], Document]) -> None:
    from roofwatch.present.render.html_report import as_html

    page, as_of = st.session_state.page, links.pin().as_of
    kind = st.radio(
        "Link",
        ["Live", "Pinned"],
        index=1 if as_of else 0,
        captions=["Also shows logs that arrive later", "Only what is stored now"],
        horizontal=True,
    )
    shown, stored_by = actions.as_shown(SAVE_VIEW, lambda: (links.parameters(), state.workspace().current_at))
    parameters = shown | {"as_of": [(as_of or stored_by).isoformat()] if kind == "Pinned" else []}
    (address,) = links.addresses([Link("", page, parameters)])
    is_partial = bool(state.workspace().pending)
    st.code(address, language=None, wrap_lines=True, width=520)
    with st.container(horizontal=True):
        copy_button("Copy link", address or "", type="primary")
        for label, render, suffix, mime in (
            ("HTML report", as_html, "html", "text/html"),
            ("Markdown", as_markdown, "md", "text/markdown"),
        ):
            st.download_button(
                label,
                lambda render=render: render(document()),  # type: ignore[misc]
                file_name=f"roofwatch-{page}.{suffix}",
                mime=mime,
                icon=":material/download:",
                on_click="ignore",
                disabled=is_partial,
                help="Available once all logs are analysed." if is_partial else None,
            )
    if state.is_trusted():
        with (
            actions.form(SAVE_VIEW, border=False) as submit,
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            name = st.text_input("Save this view as", max_chars=80).strip()
            submit("Save", partial(_saving, name, SavedView(page=page, parameters=parameters)))


def _saving(name: str, view: SavedView) -> actions.Write:
    old = state.workspace().saved_views.get(name, view)
    return actions.Write(
        lambda store: save_view(store, name, view),
        f"Saved the view {name}.",
        "Replace the saved view?",
        [f"{name} is already a view of {_page_title(old)}. It changes for everyone."] if old != view else [],
    )


def _forgetting(name: str) -> actions.Write:
    return actions.Write(
        lambda store: forget_view(store, name),
        f"Forgot the view {name}.",
        "Forget the saved view?",
        [f"{name} leaves everyone's sidebar. Its logs stay."],
        "Forget",
    )


def _page_title(view: SavedView) -> str:
    page = st.session_state.pages.get(view.page)
    return str(page.title) if page else view.page

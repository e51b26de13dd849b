"""The visitor's checked paste. It outlasts a reload, and is in no other browser's pages."""

import streamlit as st

from dashboard.views import links, state
from roofwatch.server.draft import Draft
from roofwatch.server.visitors import LATEST, forget_paste, keep_paste, pastes


def current_draft() -> Draft | None:
    """The one that the address names, else this tab's, else the browser's latest."""
    draft: Draft | None = st.session_state.get("draft")
    if draft is None and "intake" in st.session_state:  # the page is about what was just added
        links.set_parameter("paste", [])
        return None
    linked, like = st.query_params.get("paste", LATEST), state.workspace()
    if draft and linked in (LATEST, draft.id):
        if draft.known != like.known:  # the visitor has added what the catalog lacked
            draft = Draft(draft.text, like.known, draft.edits)
    elif paste := pastes.get((state.visitor_id(), linked)):
        draft = Draft(paste.text, like.known, paste.edits)
    else:
        if linked:
            st.info("The server does not hold this link's paste for your browser. Paste it again.")
        return None
    st.session_state.draft = draft
    links.set_parameter("paste", [draft.id])
    keep_paste(state.visitor_id(), draft)
    return draft


def show_next(draft: Draft) -> None:
    st.session_state.update(draft=draft, is_new_draft=True)
    st.session_state.pop("intake", None)
    links.set_parameter("paste", [])


def discard(draft: Draft) -> None:
    forget_paste(state.visitor_id(), draft.id)
    st.session_state.pop("draft", None)
    links.set_parameter("paste", [])

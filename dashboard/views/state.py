"""The workspace and the visitor's rights, as a page sees them."""

import streamlit as st

from ingest.errors import StoreBusy, UnusableInput
from ingest.store.database import LOCK_WAIT_S, Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.present.render.markdown import inert
from roofwatch.server import visitors
from roofwatch.server.access import Access
from roofwatch.server.live import keep_up, live_workspace
from roofwatch.wording import counted

READER_WAIT_S = 1.0
PROGRESS_EVERY_S = 2


def workspace() -> Workspace:
    """Up to date as of this page load."""
    return live_workspace()


def refresh() -> None:
    live = live_workspace()
    if live.revision is None:
        with st.spinner("Reading the store"):
            keep_up(LOCK_WAIT_S)
        return
    try:
        keep_up(READER_WAIT_S)
    except StoreBusy:
        st.caption(f"The store is busy, so this shows it as of {live.current_at:%H:%M:%S} UTC.")


def say_what_is_pending() -> None:
    live = live_workspace()
    with st.container():
        if live.pending or live.outdated:
            _catching_up(missing=len(live.pending))


@st.fragment(run_every=PROGRESS_EVERY_S)
def _catching_up(missing: int) -> None:
    live = live_workspace()
    if not (left := len({*live.pending, *live.outdated})):
        st.rerun()
    total = len(live.logs)
    meanwhile = (
        f"leaves out {counted(missing, 'log')}" if missing else "shows some as an earlier version read them"
    )
    st.info(
        f"Analysing the stored logs, newest first: {total - left:,} of {total:,} done. "
        f"This page {meanwhile}, and reloads when all are done.",
        icon=":material/hourglass_top:",
    )


def visitor_id() -> str:
    """The same in all tabs of a browser. One that refuses cookies is a new visitor in each."""
    own: str = st.session_state.setdefault("visitor", visitors.new_visitor_id())
    return st.context.cookies.get(visitors.COOKIE) or own


def is_trusted() -> bool:
    """Says whether this visitor may change the store and read whole logs."""
    return _access().trusts(visitors.tokens.get(visitor_id()))


def require_trust() -> bool:
    """The same, and says why not."""
    if not (trusted := is_trusted()):
        where = " Enter it in the sidebar." if _access().token else ""
        st.info(inert(_access().refusal + where), icon=":material/lock:")
    return trusted


def writable_store() -> Store:
    """Every write from a page gets its store here."""
    if not is_trusted():
        raise UnusableInput(_access().refusal)
    return live_workspace().store


def ask_for_token() -> None:
    if not _access().token:
        if not is_trusted():
            st.caption(inert(_access().refusal))
    elif is_trusted():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Unlocked.")
            st.button("Lock", icon=":material/lock:", on_click=visitors.tokens.forget, args=(visitor_id(),))
    elif st.text_input(
        "Token", type="password", key="token", on_change=_unlock, help="Needed for changes and whole logs."
    ):
        st.caption("That is not this server's token.")


def _unlock() -> None:
    if _access().trusts(typed := st.session_state.token):
        visitors.tokens.put(visitor_id(), typed.strip())
        st.session_state.token = ""


def _access() -> Access:
    return Access.from_environment(st.get_option("server.address"))

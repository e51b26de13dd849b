"""`streamlit run dashboard` starts here: the pages of main.py and the HTTP routes, in one process."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from dashboard.api.guard import Guard
from dashboard.api.routes import api_routes
from dashboard.instance.access import Access
from dashboard.instance.live import live_workspace
from ingest.store.database import StoreError

access = Access.from_environment(st.get_option("server.address"))


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    print(f"Roofwatch keeps its logs in {live_workspace().store.path}. {access.announcement}", flush=True)
    threading.Thread(target=_get_ready, daemon=True).start()
    yield


def _get_ready() -> None:
    """Spares the first visitor the wait. The pages report a store that cannot be read."""
    with suppress(StoreError):
        live_workspace().refresh()
    import_module("dashboard.views.overview")


app = st.App(
    Path(__file__).with_name("main.py"),
    routes=api_routes(access),
    middleware=[Middleware(Guard, access=access)],
    lifespan=lifespan,
)

"""`streamlit run dashboard` starts here: the pages of main.py and the HTTP routes, in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from dashboard.api.guard import Guard
from dashboard.api.routes import api_routes
from dashboard.instance.access import Access
from dashboard.instance.live import catch_up_in_background, live_workspace

access = Access.from_environment(st.get_option("server.address"))


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    print(f"Roofwatch keeps its logs in {live_workspace().store.path}. {access.announcement}", flush=True)
    import_module("dashboard.views.overview")
    catch_up_in_background()
    yield


app = st.App(
    Path(__file__).with_name("main.py"),
    routes=api_routes(access),
    middleware=[Middleware(Guard, access=access)],
    lifespan=lifespan,
)

"""`streamlit run dashboard` starts here: the pages of main.py and the HTTP routes, in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from threading import Event, Thread

import streamlit as st
from starlette.middleware import Middleware

from dashboard.api.deadlines import Deadlines, set_on_stop_signal
from dashboard.api.guard import Guard
from dashboard.api.routes import api_routes
from dashboard.views.preloading import preload
from roofwatch.lab.addresses import web_address
from roofwatch.server.access import Access
from roofwatch.server.live import live_workspace, stop_catching_up, watch_store
from roofwatch.server.visitors import VisitorCookie
from roofwatch.server.webhook import Webhook

access = Access.from_environment(st.get_option("server.address"))
# A wrong address stops the start, and not some later page or push.
webhook_address, *_ = map(web_address, ("ROOFWATCH_WEBHOOK", "ROOFWATCH_URL", "ROOFWATCH_REPOSITORY"))
webhook = Webhook(webhook_address, live_workspace()) if webhook_address else None
stopping = Event()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    print(f"Roofwatch keeps its logs in {live_workspace().store.path}. {access.announcement}", flush=True)
    Thread(target=preload).start()
    set_on_stop_signal(stopping)
    Thread(target=watch_store, args=(stopping,), daemon=True).start()
    if webhook:
        print("New regressions and alerts are posted to the webhook.", flush=True)
        webhook.start()
    yield
    if webhook:
        webhook.stop()
    stopping.set()
    stop_catching_up()


app = st.App(
    Path(__file__).with_name("main.py"),
    routes=api_routes(access, webhook.wake if webhook else None),
    middleware=[
        Middleware(Guard, access=access),
        Middleware(Deadlines, stopping=stopping),
        Middleware(VisitorCookie),
    ],
    lifespan=lifespan,
)

"""Gives up on an upload that stalls, and on every upload once the server is told to stop."""

import asyncio
import signal
import time
from contextlib import suppress
from http import HTTPStatus
from threading import Event
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboard.api.refusals import refusal
from ingest import limits

LOOK_EVERY_S = 0.5


class _GivenUp(Exception):
    """Its arguments are the status and the cause."""


class Deadlines:
    """It covers the pages' uploads too."""

    def __init__(self, app: ASGIApp, stopping: Event) -> None:
        self.app, self.stopping = app, stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_uploading, started_s = scope["type"] == "http", time.monotonic()

        async def receive_in_time() -> Message:
            nonlocal is_uploading
            message = await (self._next_piece(receive, started_s) if is_uploading else receive())
            is_uploading = is_uploading and message.get("more_body", False)
            return message

        try:
            await self.app(scope, receive_in_time, send)
        except _GivenUp as given_up:
            status, cause = given_up.args
            answer = refusal(status, f"{cause} Nothing was stored: send it again.", {"Connection": "close"})
            await answer(scope, receive, send)

    async def _next_piece(self, receive: Receive, started_s: float) -> Message:
        deadline_s = min(time.monotonic() + limits.UPLOAD_PAUSE_S, started_s + limits.UPLOAD_S)
        while time.monotonic() < deadline_s:
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_EVERY_S):
                    message = await receive()
                if not (self.stopping.is_set() and message.get("more_body")):
                    return message
            if self.stopping.is_set():
                raise _GivenUp(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.")
        raise _GivenUp(
            HTTPStatus.REQUEST_TIMEOUT,
            f"An upload may pause for {limits.UPLOAD_PAUSE_S:g} s, and take {limits.UPLOAD_S / 60:g} minutes.",
        )


def set_on_stop_signal(stopping: Event) -> None:
    """Uvicorn tells the app only after its last request has ended, and Streamlit gives that wait no limit."""
    for number in (signal.SIGINT, signal.SIGTERM):

        def handle(*arguments: Any, uvicorns: Any = signal.getsignal(number)) -> None:  # noqa: B008
            stopping.set()
            uvicorns(*arguments)

        signal.signal(number, handle)

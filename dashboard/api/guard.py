"""Refuses requests that another site could have made through a visitor's browser."""

from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dashboard.api.refusals import refusal
from roofwatch.server.access import Access


class Guard:
    """It covers the pages and their WebSocket too."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = self.app
        if scope["type"] != "lifespan" and (refused := self._refusal(Headers(scope=scope))):
            answer = refused if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self.access.expects_host(_without_port(host)):
            return refusal(
                HTTPStatus.BAD_REQUEST,
                f"Unexpected Host {host!r}. List this server's names in ROOFWATCH_HOSTS.",
            )
        if origin is not None:
            site = origin.lower().partition("://")[2]
            # A reverse proxy may pass its own Host on, and the visitor's Origin.
            if site != host and site not in self.access.named_hosts:
                return refusal(HTTPStatus.FORBIDDEN, "Requests from other sites are refused.")
        return None


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return name if port.isdecimal() else host

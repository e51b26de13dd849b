"""What a server keeps for each browser, so that a reload or a new tab loses nothing. It is in memory only."""

import pickle
import secrets
import threading
from collections.abc import Callable, Hashable, MutableMapping
from typing import Generic, NamedTuple, TypeVar

from cachetools import TTLCache
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ingest.limits import MIB
from roofwatch.server.draft import Draft, Edits

T = TypeVar("T")

COOKIE = "roofwatch_visitor"
KEPT_S = 24 * 3600
MOST_TOKENS = 10_000
MOST_PASTES = 2_000
ALL_PASTES_BYTES = 64 * MIB
LATEST = ""  # in place of a paste's id


def new_visitor_id() -> str:
    return secrets.token_urlsafe(32)


class VisitorCookie:
    """Gives each browser a random id, which no script can read and which ends when the browser closes."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                secure = "; Secure" if scope["scheme"] == "https" else ""
                headers.append(
                    "set-cookie", f"{COOKIE}={new_visitor_id()}; Path=/; HttpOnly; SameSite=Lax{secure}"
                )
                headers["cache-control"] = "no-store"  # or a proxy could give two people one id
            await send(message)

        is_new = scope["type"] == "http" and _is_first_page(HTTPConnection(scope))
        await self.app(scope, receive, send_with_cookie if is_new else send)


def _is_first_page(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "") and COOKIE not in request.cookies


class ExpiringCache(Generic[T]):
    """A value goes a day after its last use, or sooner if it is the oldest and room is needed."""

    def __init__(self, room: int, size_of: Callable[[T], int] | None = None) -> None:
        self._values: MutableMapping[Hashable, T] = TTLCache(room, KEPT_S, getsizeof=size_of)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if (value := self._values.get(key)) is not None:
                self._values[key] = value
            return value

    def put(self, key: Hashable, value: T) -> None:
        with self._lock:
            self._values[key] = value

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)


class Paste(NamedTuple):
    """Holds all that a draft is made from. The draft itself holds records and a diagnosis, whose size is not known."""

    text: str
    edits: Edits


def _paste_bytes(paste: Paste) -> int:
    return max(len(pickle.dumps(paste)), ALL_PASTES_BYTES // MOST_PASTES)


# They are apart, so that the pastes of people without the token lock nobody out.
tokens = ExpiringCache[str](MOST_TOKENS)  # by visitor
pastes = ExpiringCache[Paste](ALL_PASTES_BYTES, _paste_bytes)  # by visitor and the paste's id


def keep_paste(visitor_id: str, draft: Draft) -> None:
    for paste_id in (draft.id, LATEST):
        pastes.put((visitor_id, paste_id), Paste(draft.text, draft.edits))


def forget_paste(visitor_id: str, draft_id: str) -> None:
    for paste_id in (draft_id, LATEST):
        pastes.forget((visitor_id, paste_id))

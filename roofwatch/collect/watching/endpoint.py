"""Asks one server over HTTP. It uses no proxy, and never leaves the address that it was given."""

import json
import os
import socket
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from threading import Event, Timer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from ingest import limits
from ingest.errors import UnusableInput

KEY_VARIABLE = "ROOFWATCH_SERVER_KEY"
ANSWER_WAIT_S = 10.0
MOST_ANSWER_BYTES = 8 * limits.MIB
KNOWN_ROUTES = ("/metrics", "/v1", "/api/ps", "/health")


class Unanswered(Exception):
    """Its message follows the server's address."""


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    text: str

    def json(self) -> dict[str, Any]:
        """Gives an empty one for anything but a JSON object."""
        with suppress(ValueError, RecursionError):
            if self.status == HTTPStatus.OK and isinstance(document := json.loads(self.text), dict):
                return document
        return {}


class Endpoint:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            # Given none, http.client would take the end of an IPv6 address for the port.
            self._port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError as error:
            raise UnusableInput(f"This is no server's address: {error}.") from None
        query = dict(parse_qsl(parts.query))
        if "@" in parts.netloc or query.keys() - {"model"}:
            raise UnusableInput(
                f"An address may hold no key, and no parameter but `model`. Put a key in {KEY_VARIABLE}."
            )
        if not parts.hostname:
            raise UnusableInput(f"{url} names no server.")
        self.host, self._is_secure = parts.hostname, parts.scheme == "https"
        self._base = parts.path.rstrip("/")
        for route in KNOWN_ROUTES:
            self._base = self._base.removesuffix(route)
        self._origin = f"{parts.scheme}://{parts.netloc}"
        # llama.cpp's router would load a model in order to answer about it.
        self._query = f"?{urlencode(query | {'autoload': 'false'})}" if query else ""
        self.name = parts.netloc + self._base + (f" ({query['model']})" if query else "")

    def get(self, route: str) -> Answer:
        target = self._base + route + self._query
        answer = self._get(target)
        if answer.status // 100 != 3:
            return answer
        # Only a slash may be added, as a server that mounts its metrics asks.
        with suppress(ValueError):  # it names no address
            moved = urlsplit(urljoin(self._origin + target, answer.headers.get("Location", "")))
            if f"{moved.scheme}://{moved.netloc}{moved.path}" == f"{self._origin}{self._base}{route}/":
                return self._get(f"{self._base}{route}/{self._query}")
        raise Unanswered("redirects elsewhere, which is not followed. Give the server's own address")

    def _get(self, target: str) -> Answer:
        connect = HTTPSConnection if self._is_secure else HTTPConnection
        key = os.environ.get(KEY_VARIABLE, "").strip()
        try:
            connection = connect(self.host, self._port, timeout=ANSWER_WAIT_S)
            connection.connect()
        except (OSError, HTTPException, ValueError) as error:
            raise Unanswered(f"cannot be reached: {getattr(error, 'strerror', None) or error}") from None
        # A socket's own timeout starts anew with every byte.
        is_late = Event()
        deadline = Timer(ANSWER_WAIT_S, _hang_up, [connection.sock, is_late])
        deadline.daemon = True
        deadline.start()
        try:
            connection.request("GET", target, headers={"Authorization": f"Bearer {key}"} if key else {})
            with connection.getresponse() as response:
                body = response.read(MOST_ANSWER_BYTES + 1)
                is_cut = len(body) <= MOST_ANSWER_BYTES and bool(response.length)
            if is_cut or is_late.is_set():
                raise TimeoutError
        except (OSError, HTTPException, ValueError) as error:  # whose message may quote the key
            if isinstance(error, TimeoutError) or is_late.is_set():
                raise Unanswered(f"gave no whole answer within {ANSWER_WAIT_S:g} s") from None
            raise Unanswered("gave no HTTP answer") from None
        finally:
            deadline.cancel()
            connection.close()
        if len(body) > MOST_ANSWER_BYTES:
            raise Unanswered(f"answers with over {MOST_ANSWER_BYTES >> 20} MiB, as no server's metrics do")
        return Answer(response.status, response.headers, body.decode(errors="replace"))


def _hang_up(connected: socket.socket, is_late: Event) -> None:
    is_late.set()
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)

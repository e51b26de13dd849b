"""A client that stalls in mid-upload holds up neither the server nor its end."""

import asyncio
import socket
import time
from threading import Event

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware

from dashboard.api.deadlines import LOOK_EVERY_S, Deadlines
from dashboard.api.routes import api_routes
from ingest import limits
from roofwatch.server.access import Access
from tests.logs import timings


def status_of_push(pieces, stopping):
    """The client is silent once its pieces are sent."""
    sent = []

    async def receive():
        await asyncio.sleep(0 if pieces else 3600)
        body, more_body = pieces.pop(0)
        return {"type": "http.request", "body": body, "more_body": more_body}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/api/logs", "query_string": b"", "headers": []}
    app = Starlette(routes=api_routes(Access("127.0.0.1")), middleware=[Middleware(Deadlines, stopping)])
    asyncio.run(app(scope | {"server": ("127.0.0.1", 80)}, receive, send))
    return sent[0]["status"]


@pytest.mark.parametrize("limit", ["UPLOAD_PAUSE_S", "UPLOAD_S"])
def test_an_upload_past_its_time_stores_nothing(monkeypatch, store_path, limit):
    monkeypatch.setattr(limits, limit, 0.01)
    assert (status_of_push([(timings().encode(), True)], Event()), store_path.exists()) == (408, False)


def test_one_that_has_arrived_is_stored_even_as_the_server_stops():
    (stopping := Event()).set()
    assert status_of_push([(timings().encode(), False)], stopping) == 200


def test_the_server_takes_a_slow_upload_and_stops_without_waiting_for_a_stalled_one(server):
    def slowly():
        for line in timings().splitlines(keepends=True):
            time.sleep(2 * LOOK_EVERY_S)
            yield line.encode()

    assert server.start().push(slowly()).json()["runs"] == 1
    with socket.create_connection(("127.0.0.1", server.port), timeout=limits.UPLOAD_PAUSE_S / 2) as client:
        client.sendall(
            b"POST /api/logs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\nExpect: 100-continue\r\n\r\n"
        )
        assert b" 100 " in client.recv(999)
        client.sendall(b"half")
        server.process.terminate()
        assert b" 503 " in client.recv(999)
        server.process.wait(limits.UPLOAD_PAUSE_S / 2)
    assert "Traceback" not in server.output

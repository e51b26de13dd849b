"""A watcher that a test steps by hand, and a stand-in server on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ingest.edits import Edit
from ingest.errors import StoreError
from ingest.store.database import Store
from roofwatch.cli.watch import storing_in
from roofwatch.collect.watching.sources import Sources
from roofwatch.collect.watching.watcher import Watcher
from roofwatch.diagnose.catalog import UserCatalog

WAIT_S = 60


class Watching:
    def __init__(self, folder, *words, every_s=0.05, **given):
        self.store, self.is_out = Store(folder / "store.duckdb"), False
        self.told, self.shown, self.news = [], [], []
        self.sources = Sources(
            folder / "spools", Edit(**given), None, self.told.append, every_s, is_remote=True
        )
        for word in words:
            self.sources.open(str(word))
        self.watcher = Watcher(self.sources, UserCatalog(), self._store, self._show)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.sources.close()

    def settle(self):
        self.watcher._retry_at = self.watcher._looked_at = 0
        while self.watcher.step(is_last=True):
            pass

    def rows(self, columns, table="runs", order="prompt_tokens"):
        self.settle()
        if not self.store.exists():
            return []
        with self.store.reading() as cursor:
            return cursor.execute(f"SELECT {columns} FROM (FROM {table} ORDER BY {order})").fetchall()

    def tasks(self):
        return [tokens - 100 for (tokens,) in self.rows("prompt_tokens")]

    def until(self, holds):
        end = time.monotonic() + WAIT_S
        while not holds():
            assert time.monotonic() < end, (self.told, self.shown)
            time.sleep(0.02)
            self.settle()

    def _store(self, logs):
        if self.is_out:
            raise StoreError("Down.")
        storing_in(self.store)(logs)

    def _show(self, points, news):
        self.shown += points
        self.news += news


@contextmanager
def serving(routes):
    """A route's answer is text, a JSON document, a status with headers, or a function of the handler."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers.get("Authorization")))
            answer = routes.get(self.path.partition("?")[0], (404, {}))
            if callable(answer) and (answer := answer(self)) is None:
                return
            status, headers = answer if isinstance(answer, tuple) else (200, {})
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            if status == 200:
                self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that hangs up
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()

"""What the webhook takes for news, and what it does with a refusal. All inputs are constructed."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from ingest.dates import now
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions import history
from roofwatch.server import webhook
from tests.histories import around, nightly, table


@pytest.fixture
def slack():
    """Gives the `answers` that are left, then 200. `asked` has the text of every post."""
    state = SimpleNamespace(answers=[], asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            status, body = state.answers.pop(0) if state.answers else (200, "ok")
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", "30")
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/secret"
        yield state
        server.shutdown()


@pytest.fixture
def lab(slack, roofwatch, store_path, tmp_path, monkeypatch):
    """`look` is one round of the webhook's thread, and gives what it posted. Its waits are only noted."""
    poster, waits = webhook.Webhook(slack.url, Workspace(Store(store_path))), []
    monkeypatch.setattr(poster._thread, "start", lambda: None)
    monkeypatch.setattr(poster._stopped, "wait", waits.append)
    poster.start()

    def add(rates, start=0, **fields):
        assert roofwatch("ingest", table(tmp_path / "lab.csv", nightly(rates, start, **fields))).status == 0

    def step(machine, rate, day=20):
        add([*around(100, day), *around(rate, 30 - day)], machine=machine)

    def look():
        slack.asked.clear()
        poster._post_news()
        return list(slack.asked)

    return SimpleNamespace(add=add, step=step, look=look, waits=waits)


def test_a_series_that_joins_is_posted_only_with_a_much_larger_loss(lab):
    lab.step("first", 90)
    assert len(lab.look()) == 1
    lab.step("alike", 88)
    assert lab.look() == []
    lab.step("worse", 50)
    (post,) = lab.look()
    assert ("-50%" in post, "worse" in post, "alike" in post) == (True, True, False)
    lab.step("as-bad", 48)
    assert lab.look() == []


def test_a_lab_that_has_stopped_is_posted_once_as_time_passes(lab, monkeypatch):
    lab.add(around(100, 20), machine="first")
    lab.add(around(100, 20), machine="second")
    posts = []
    for days in (0, 1, 10, 11, 40):
        monkeypatch.setattr(history, "now", lambda days=days: now() + timedelta(days))
        posts.append(len(lab.look()))
    assert posts == [0, 0, 1, 0, 0]


def test_a_dead_webhook_is_named_and_not_asked_again_until_a_post_arrives(lab, slack, caplog):
    slack.answers.append((410, "channel_is_archived"))
    lab.step("first", 80)
    assert (len(lab.look()), lab.look()) == (1, [])
    assert ("410 channel_is_archived" in caplog.text, "tried again" in caplog.text) == (True, False)
    lab.step("second", 80, day=24)
    assert sorted("first" in post for post in lab.look() + lab.look()) == [False, True]


def test_a_malformed_post_is_never_repeated_and_no_answer_gives_the_address_away(lab, slack, caplog):
    slack.answers.append((400, "Cannot POST /secret"))
    lab.step("first", 80)
    lab.look()
    lab.step("second", 80, day=24)
    assert ["second" in post for post in lab.look() + lab.look()] == [True]
    assert ("400 Bad Request" in caplog.text, "secret" in caplog.text) == (True, False)


def test_what_was_posted_is_as_private_as_the_store(lab, store_path):
    lab.step("first", 80)
    lab.look()
    assert store_path.with_suffix(".duckdb.posted").stat().st_mode & 0o077 == 0


def test_a_rate_limit_is_waited_out(lab, slack):
    slack.answers.append((429, "rate_limited"))
    lab.step("first", 80)
    assert (len(lab.look()), lab.waits[0], len(lab.look()), lab.look()) == (1, 30, 1, [])


def test_a_step_that_was_marked_fixed_and_is_open_again_is_posted_again(lab, roofwatch):
    lab.step("first", 80)
    lab.look()
    for status, posts in (("accepted", 0), ("fixed", 1)):
        assert roofwatch("triage", status, "c020").status == 0
        assert lab.look() == []
        assert roofwatch("triage", "open", "c020").status == 0
        assert (len(lab.look()), lab.look()) == (posts, [])

"""What a push answers, the webhook, and the manual's workflow. All inputs are constructed."""

import json
import os
import queue
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.server import webhook
from tests.dashboard.test_api import client
from tests.histories import around, nightly, table
from tests.server import ROOFWATCH
from tests.test_docs import blocks

WAIT_S = 60


@pytest.fixture
def receiver():
    """Answers with the `statuses` that are left, then with 200. `taken` has what it accepted."""
    state = SimpleNamespace(statuses=[], taken=queue.Queue(), may_answer=threading.Event())
    state.may_answer.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.may_answer.wait(WAIT_S)
            status = state.statuses.pop(0) if state.statuses else 200
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()
            if status == 200:
                state.taken.put(body)

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/secret"
        yield state
        server.shutdown()


@pytest.mark.slow
def test_a_push_answers_with_what_it_caused_and_nothing_older(tmp_path):
    def push(*results):
        answer = (
            client().post("/api/logs", content=table(tmp_path / "night.csv", *results).read_bytes()).json()
        )
        return [one["kind"] for one in answer["alerts"]], [one["commit"] for one in answer["regressions"]]

    assert push(nightly(around(100, 20)), nightly(around(100, 20), machine="other")) == ([], [])
    assert push(nightly([60], 20)) == push(nightly([60], 20)) == (["newest-run"], [])
    assert push(nightly([60.5], 21)) == ([], ["c020"])
    assert push(nightly([59.5], 22)) == (["silent"], [])
    assert push(nightly([60.2], 23)) == ([], [])
    asked = client().get("/api/changes", params={"machine": "other"}).json()
    assert (asked["regressed"], asked["changes"], len(asked["alerts"])) == (True, [], 1)
    for wrong in ({"machine": "none"}, {"by": "colour"}, {"metric": "speed"}, {"modle": "x"}):
        assert client().get("/api/changes", params=wrong).status_code == 400


def test_the_webhook_posts_each_new_item_once_through_failures_and_a_restart(
    receiver, roofwatch, store_path, tmp_path, monkeypatch, caplog
):
    def add(machine, day):
        rates = [*around(100, day), *around(80, 30 - day)]
        roofwatch("ingest", table(tmp_path / "lab.csv", nightly(rates, machine=machine)))

    def started():
        poster = webhook.Webhook(receiver.url, Workspace(Store(store_path)))
        poster.start()
        return poster

    for pause in ("FIRST_RETRY_S", "BETWEEN_POSTS_S"):
        monkeypatch.setattr(webhook, pause, 0.01)
    add("known before", 10)
    receiver.statuses += [500, 302]
    poster, name = started(), "<!channel> <https://elsewhere.example|*x*> &"
    add(name, 20)
    poster.wake("https://perf.example/")
    message = receiver.taken.get(timeout=WAIT_S)
    poster.stop()
    title, links = (block["text"] for block in message["blocks"])
    assert (title["type"], title["text"]) == (
        "plain_text",
        f"Critical: Decode -20% at commit c020: Llama-3-8B Q4_K_M on {name}",
    )
    assert re.fullmatch(r"<https://perf.example/history\?[^<>|]+\|Open in Roofwatch>", links["text"])
    assert re.findall("<[^|>]*", message["text"]) == re.findall("<[^|>]*", links["text"])
    assert caplog.text.count("did not take a post") == 2
    assert "secret" not in caplog.text

    add("at the same commit", 20)
    add("while it was down", 25)
    poster = started()
    assert "at commit c025" in receiver.taken.get(timeout=WAIT_S)["text"]
    poster.stop()
    assert receiver.taken.empty()


@pytest.mark.skipif(not shutil.which("bash"), reason="the workflow's commands are for bash")
def test_the_nightly_jobs_commands_run_and_a_stuck_webhook_delays_no_push(
    server, receiver, roofwatch, tmp_path
):
    roofwatch("ingest", table(tmp_path / "past.csv", nightly(around(100, 20), machine="runner-1")))
    (tmp_path / "bench.sh").write_text(
        f'#!/bin/sh\ncat "{table(tmp_path / "tonight.csv", nightly([50], 20))}"\n'
    )
    (tmp_path / "bench.sh").chmod(0o755)
    environment = os.environ | {
        "PATH": f"{ROOFWATCH.parent}{os.pathsep}{os.environ['PATH']}",
        "RUNNER_NAME": "runner-1",
        "GITHUB_SHA": "f00dfeed",
        "SERVER": server.start(ROOFWATCH_TOKEN="sesame", ROOFWATCH_WEBHOOK=receiver.url).url,
        "ROOFWATCH_TOKEN": "sesame",
    }
    receiver.may_answer.clear()
    (script,) = blocks("ci.md", "bash")
    ended = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "Decode -50% in the newest run (commit f00dfeed)" in ended.stdout
    assert receiver.taken.empty()
    receiver.may_answer.set()
    assert f"<{server.url}/history?" in receiver.taken.get(timeout=WAIT_S)["text"]
    asked = roofwatch("changes", "--server", server.url, "--json", "-o", tmp_path / "history.html")
    assert (asked.status, asked.json["alerts"][0]["kind"]) == (0, "newest-run")
    assert "<svg" in (tmp_path / "history.html").read_text(encoding="utf-8")

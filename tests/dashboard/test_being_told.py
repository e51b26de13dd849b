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
import yaml

from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.server import webhook
from tests.dashboard.test_api import client
from tests.histories import around, nightly, rows, table
from tests.logs import ROOT
from tests.server import ROOFWATCH

WAIT_S = 60
(WORKFLOW,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(encoding="utf-8"), re.S)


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


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_passes_actionlint():
    linted = subprocess.run(["actionlint", "-"], input=WORKFLOW, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


@pytest.mark.skipif(not shutil.which("bash"), reason="the workflow's commands are for bash")
def test_the_workflows_commands_run_and_a_stuck_webhook_delays_no_push(server, receiver, roofwatch, tmp_path):
    def script(path, body):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def statuses(job):
        steps = [step for step in yaml.safe_load(WORKFLOW)["jobs"][job]["steps"] if "run" in step]
        shell = ["bash", "-eo", "pipefail", "-c"]
        return [
            subprocess.run([*shell, step["run"]], cwd=tmp_path, env=environment).returncode for step in steps
        ]

    roofwatch("ingest", table(tmp_path / "past.csv", nightly(around(100, 20), machine="runner-1")))
    for folder, results in (("base", rows([100])), ("new", rows([70])), (".", nightly([50], 20))):
        results_path = table(tmp_path / f"{results[0]['tokens_per_second']}.csv", results)
        script(tmp_path / folder / "bench.sh", f'echo "process $$"; cat "{results_path}"')
    script(tmp_path / "bin" / "gh", 'echo "$@" > gh-was-called')
    (tmp_path / "temp").mkdir()
    summary = tmp_path / "summary.md"
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, (tmp_path / "bin", ROOFWATCH.parent, os.environ["PATH"]))),
        "RUNNER_TEMP": str(tmp_path / "temp"),
        "RUNNER_NAME": "runner-1",
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_REPOSITORY": "lab/runner",
        "GITHUB_SHA": "f00dfeed",
        "NUMBER": "7",
        "SERVER": server.start(ROOFWATCH_TOKEN="sesame", ROOFWATCH_WEBHOOK=receiver.url).url,
        "ROOFWATCH_TOKEN": "sesame",
    }
    assert statuses("pull-request") == [0, 1, 0]
    assert "1 slower" in summary.read_text() == (tmp_path / "temp" / "speed.md").read_text()
    assert (tmp_path / "gh-was-called").read_text().startswith("pr comment 7 --repo lab/runner --body-file")

    receiver.may_answer.clear()
    assert statuses("nightly") == [0, 0, 1]
    assert "Decode -50% in the newest run (commit f00dfeed)" in summary.read_text()
    assert receiver.taken.empty()
    receiver.may_answer.set()
    assert f"<{server.url}/history?" in receiver.taken.get(timeout=WAIT_S)["text"]
    asked = roofwatch("changes", "--server", server.url, "--json", "-o", tmp_path / "history.html")
    assert (asked.status, asked.json["alerts"][0]["kind"]) == (0, "newest-run")
    assert "<svg" in (tmp_path / "history.html").read_text(encoding="utf-8")

"""A watched server's alerts, in the lab, the webhook and /metrics. The logs are constructed."""

import io
import random
import subprocess
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ingest.machines import PART, WATCH, Watch
from ingest.parsers.serving.metrics import DOWN
from ingest.store.database import Store
from ingest.store.logs import add_log
from roofwatch.collect.watching.logs import time_line
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.watched import watched_servers
from roofwatch.present.document import Chart
from roofwatch.present.serving.live import watched_blocks
from roofwatch.server.exposition import exposition
from roofwatch.server.webhook import Webhook
from tests.logs import header, request
from tests.programs import need

HEALTHY = [{}] * 30
SLOW = [{"decode_tps": 60}] * 12
SOURCE = 'the "box" <b>'


def part(steps, number=1, ends_at_s=None, every_s=20):
    """Each step is a request's figures, or any text."""
    draw, ends_at_s = random.Random(number), ends_at_s or time.time()
    watch = Watch(source=SOURCE, given={"machine": "box"})
    text = f"{PART}{number} of test\n{WATCH}{watch.model_dump_json()}\n{header()}"
    for task, step in enumerate(steps):
        text += time_line(ends_at_s - every_s * (len(steps) - 1 - task)).decode()
        if isinstance(step, dict):
            figures = {"prefill_tps": 9000, "decode_tps": 145, "cached": 2000} | step
            step = request(task, **figures | {"decode_tps": figures["decode_tps"] * draw.uniform(0.95, 1.05)})
        text += step
    return text


def store(path, text, name="part"):
    add_log(Store(path), io.BytesIO(text.encode()), name)


def alerts(path, steps, **options):
    store(path, part(steps, **options))
    (server,) = watched_servers(Workspace.of(Store(path)))
    return [(alert.kind, alert.is_open) for alert in server.alerts]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (HEALTHY + SLOW, [("slowed", True)]),
        (HEALTHY + SLOW + HEALTHY[:4], [("slowed", False)]),
        (HEALTHY + SLOW[:3] + HEALTHY + SLOW[:4], []),
        (HEALTHY + [{"cached": 60_000, "decode_tps": 62}] * 20, []),
        (HEALTHY + [{"cached": 0}] * 12, [("cache-missing", True)]),
        (HEALTHY + [{"cached": 0, "prompt": 30}] * 12, []),
        ([{"cached": 0}] * 40, []),
        ([*HEALTHY, header(offloaded=20), {"decode_tps": 15}], [("left-gpu", True)]),
        ([header(offloaded=20), *SLOW, header(offloaded=20), *SLOW], []),
        ([*HEALTHY, f"{DOWN}no answer\n"], [("server-gone", True)]),
    ],
    ids=[
        *("a lasting drop", "a recovery", "short drops", "a deep context", "a cold cache", "short prompts"),
        *("a cache that never hit", "layers leave", "layers that were never there", "gone"),
    ],
)
def test_what_is_an_alert(store_path, steps, expected):
    assert alerts(store_path, steps) == expected


def test_an_idle_server_is_no_fault(store_path, roofwatch):
    for day in range(8):
        store(store_path, part(HEALTHY[:5], day, time.time() - (20 - day) * 86_400), f"part {day}")
    (server,) = watched_servers(Workspace.of(Store(store_path)))
    assert server.alerts == []
    assert [roofwatch("changes", "--json").json[key] for key in ("changes", "alerts")] == [[], []]
    assert "idle, or is no longer watched" in watched_blocks(server, [], time.time(), 3600)[1].text


def test_the_page_leads_with_the_share_and_marks_where_it_fell(store_path):
    store(store_path, part(HEALTHY + SLOW))
    (server,) = watched_servers(Workspace.of(Store(store_path)))
    standing, _, *rest = watched_blocks(server, [], time.time(), 3600)
    drawn = [block for block in rest if isinstance(block, Chart)]
    assert (standing.label, drawn[0].description) == ("Alert", "Share of the expected speed")
    first, *_ = (chart.draw().to_dict() for chart in drawn)
    marks = [row for rows in first["datasets"].values() for row in rows if "label" in row]
    assert {row["label"] for row in marks} == {"slowed", "decode-below-roofline"}
    assert all(row["at"] / 1000 == pytest.approx(server.last.at_s - 220, abs=1) for row in marks)


def test_only_the_part_that_grew_is_read_again(store_path, monkeypatch):
    from roofwatch.lab import watched

    workspace, read = Workspace(Store(store_path)), []
    points_in = watched.points_in
    monkeypatch.setattr(
        watched, "points_in", lambda measured, ids: read.append(len(ids)) or points_in(measured, ids)
    )
    for number in range(3):
        store(store_path, part(HEALTHY[:3], number, time.time() - 1000 + 100 * number), f"part {number}")
        workspace.refresh()
        (server,) = watched_servers(workspace)
    assert (read, len(server.stretches)) == ([1, 1, 1], 9)


def test_an_alert_is_posted_once_and_again_only_after_it_has_ended(store_path, monkeypatch):
    monkeypatch.setattr("roofwatch.server.webhook.BETWEEN_POSTS_S", 0)
    monkeypatch.setattr("threading.Thread.start", lambda _: None)
    posts, counts, workspace = [], [], Workspace(Store(store_path))
    for number, steps in enumerate([HEALTHY, SLOW, SLOW, HEALTHY, SLOW]):
        webhook = Webhook("http://127.0.0.1:1", workspace)  # as after a restart
        webhook._send = lambda _, message: posts.append(message) or True
        webhook.start()
        store(store_path, part(steps, number, time.time() - 5000 + 1000 * number), f"part {number}")
        assert webhook._post_news()
        counts.append(len(posts))
    assert counts == [0, 1, 1, 1, 2]
    assert "Decode has fallen to" in posts[0]["text"]
    assert "<b>" not in posts[0]["text"]


def samples(text):
    families = text_string_to_metric_families(text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_metrics_of_an_empty_store(store_path):
    assert samples(exposition(Workspace.of(Store(store_path))).decode()) == {}


def test_the_dashboards_metrics_pass_promtool(store_path, server, roofwatch):
    promtool = need("promtool")
    store(store_path, part(HEALTHY + SLOW + SLOW))
    store(store_path, header() + request(0, 9000, 145), "a benchmark")
    answer = httpx.get(f"{server.start().url}/metrics", timeout=120, trust_env=False)
    checked = subprocess.run([promtool, "check", "metrics"], input=answer.content, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")
    values = {frozenset(key): value for key, value in samples(answer.text).items()}
    names = {"box", "Llama-3-8B", "Q4_K_M", SOURCE}
    assert values[frozenset({"roofwatch_open_alerts", "slowed", *names})] == 1
    assert values[frozenset({"roofwatch_open_alerts", "server-gone", *names})] == 0
    assert values[frozenset({"roofwatch_expected_speed_ratio", "decode", *names})] == pytest.approx(
        0.43, abs=0.08
    )
    assert sum("roofwatch_expected_speed_ratio" in key for key in values) == 4
    assert httpx.get(answer.url, headers={"Host": "elsewhere.test"}, trust_env=False).status_code == 400

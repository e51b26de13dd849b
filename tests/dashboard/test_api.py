"""The push route and its guard, without Streamlit around them."""

import gzip

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.testclient import TestClient

from dashboard.api.guard import Guard
from dashboard.api.routes import api_routes
from ingest import limits
from roofwatch.server.access import Access
from tests.logs import MI60_LOG

LOG = MI60_LOG.read_bytes()
PRIVATE = Access("127.0.0.1")


def client(access=PRIVATE):
    app = Starlette(routes=api_routes(access), middleware=[Middleware(Guard, access=access)])
    return TestClient(app, base_url="http://127.0.0.1:8501")


def test_a_push_answers_with_counts_findings_and_a_link(roofwatch):
    identity = {
        "name": "mi60.log",
        "model": "Llama-3-70B",
        "quant": "Q6_K",
        "device": "MI60",
        "device_count": 2,
    }
    first, again = (
        client().post("/api/logs", content=body, params=identity).json() for body in (gzip.compress(LOG), LOG)
    )
    assert [(answer["logs"], answer["runs"]) for answer in (first, again)] == [(1, 1), (0, 0)]
    assert first["findings"][0]["rule"] == "prefill-below-roofline"
    (log,) = roofwatch("logs", "--json").json["logs"]
    assert (log["name"], first["link"]) == ("mi60.log", f"http://127.0.0.1:8501/?log={log['log_id']}")


@pytest.mark.parametrize(
    ("method", "address", "body", "headers", "status"),
    [
        ("POST", "/api/logs", b"Hello", {}, 422),
        ("POST", "/api/logs?device_count=many", LOG, {}, 400),
        ("POST", "/api/logs?modle=x", LOG, {}, 400),
        ("POST", "/api/logs", LOG, {"Origin": "https://elsewhere.example"}, 403),
        ("POST", "/api/logs", LOG, {"Host": "elsewhere.example"}, 400),
        ("GET", "/api/logs", None, {}, 405),
        ("GET", "/api/other", None, {}, 404),
    ],
    ids=range(7),
)
def test_an_error_is_json_and_stores_nothing(store_path, method, address, body, headers, status):
    response = client().request(method, address, content=body, headers=headers)
    assert (response.status_code, bool(response.json()["error"]), store_path.exists()) == (
        status,
        True,
        False,
    )


@pytest.mark.parametrize("body", [LOG, iter([LOG])], ids=["with a length", "chunked"])
def test_a_body_past_the_limit_is_refused(monkeypatch, body):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", len(LOG) - 1)
    assert client().post("/api/logs", content=body).status_code == 413


@pytest.mark.parametrize(
    ("access", "token", "status"),
    [
        (Access("127.0.0.1", "right"), "right", 200),
        (Access("127.0.0.1", "right"), "wrong", 401),
        (Access("127.0.0.1", "right"), None, 401),
        (Access("0.0.0.0", "right"), "right", 200),
        (Access("0.0.0.0"), "any", 403),
        (Access("127.0.0.1", named_hosts=("perf.example",)), None, 403),
    ],
)
def test_who_may_write(access, token, status):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    assert client(access).post("/api/logs", content=LOG, headers=headers).status_code == status


def test_a_proxy_passes_its_own_name():
    headers = {"Host": "perf.example", "Origin": "https://perf.example", "Authorization": "Bearer t"}
    assert (
        client(Access("127.0.0.1", "t", ("perf.example",)))
        .post("/api/logs", content=LOG, headers=headers)
        .is_success
    )


def test_a_model_parameter_is_a_name_and_never_a_path(roofwatch, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    client().post(
        "/api/logs", content=LOG, params={"model": str(tmp_path / "config.json")}
    ).raise_for_status()
    assert "config.json on" in roofwatch("logs", "--json").json["logs"][0]["setups"][0]


def test_a_push_can_skip_a_log_whose_runs_are_stored():
    answers = [client().post("/api/logs?duplicates=skip", content=body) for body in (LOG, b"Again\n" + LOG)]
    assert [(answer.status_code, answer.json()["runs"]) for answer in answers] == [(200, 1), (200, 0)]
    assert "look stored already" in answers[1].json()["skipped"][0]["reason"]

"""`roofwatch watch` on a server's address: stand-ins, and the real llama-server."""

import itertools
import subprocess
import time

import httpx
import pytest

from roofwatch.collect.watching import endpoint, servers
from tests.collect.test_tune import is_healthy
from tests.collect.watchers import Watching, serving
from tests.ingest.test_metrics import llama, vllm
from tests.server import free_port

PROPERTIES = {"model_path": "/home/me/Qwen3-8B-Q4_K_M.gguf", "build_info": "b9222-3c585b3"}


def intervals(watching, columns):
    return watching.rows(columns, "intervals", "measured_at, line")


def test_rates_come_from_counters_and_a_restart_has_none(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOFWATCH_SERVER_KEY", "s3cret")
    counts = itertools.chain([1000, 1100, 1200, 50], itertools.repeat(150))
    routes = {"/metrics": lambda _: llama(count := next(counts), count / 40), "/props": PROPERTIES}
    with serving(routes) as (url, asked), Watching(tmp_path, f"{url}/metrics") as watching:
        watching.until(lambda: len(watching.shown) == 4)
        rows = intervals(watching, "decode_tps::INT, output_tps > 0, model, quant, build")
    assert rows == [
        (*rates, "Qwen3-8B", "Q4_K_M", "9222") for rates in [(40, True)] * 2 + [(None, None), (40, True)]
    ]
    assert set(asked) == {(route, "Bearer s3cret") for route in ("/metrics", "/props", "/v1/models")}
    assert not any(
        b"s3cret" in path.read_bytes() or b"/home/me" in path.read_bytes() for path in tmp_path.rglob("*.log")
    )


def test_an_idle_server_adds_nothing_and_its_pause_is_in_no_rate(tmp_path):
    counts = itertools.chain([100] * 20, itertools.repeat(200))
    with (
        serving({"/metrics": lambda _: llama(next(counts), 1)}) as (url, asked),
        Watching(tmp_path, url) as watching,
    ):
        watching.until(lambda: len(asked) > 80)
        (idle, began), (busy, ended) = intervals(watching, "output_tps, epoch(measured_at)")
    assert (idle, busy) == (0, pytest.approx(100 / (ended - began), rel=0.01))


def test_vllms_model_is_its_checkpoint_and_not_its_alias(tmp_path):
    counts = itertools.count(1)
    routes = {
        "/metrics": (307, {"Location": "/metrics/"}),
        "/metrics/": lambda _: vllm(next(counts), name="chat"),
        "/v1/models": {"data": [{"id": "chat", "root": "/models/Qwen3-8B"}]},
    }
    with serving(routes) as (url, _), Watching(tmp_path, f"{url}/v1", device="H100") as watching:
        watching.until(lambda: watching.shown)
    assert watching.shown[0].identity.model_title == "Qwen3-8B BF16"
    assert watching.shown[0].decode_share


def test_a_router_is_not_made_to_load_a_model(tmp_path):
    with (
        serving({"/metrics": llama(1, 1)}) as (url, asked),
        Watching(tmp_path, f"{url}?model=a/b") as watching,
    ):
        watching.until(lambda: len(asked) > 3)
    assert {path.partition("?")[2] for path, _ in asked} == {"model=a%2Fb&autoload=false"}


def test_an_ollama_model_that_leaves_the_gpu_is_an_alert_and_one_that_is_unloaded_is_none(
    tmp_path, monkeypatch
):
    def loaded(vram_gb):
        details = {"quantization_level": "Q4_K_M", "family": "qwen3"}
        return {
            "models": [{"name": "qwen3:8b", "size": 10**10, "size_vram": vram_gb * 10**9, "details": details}]
        }

    monkeypatch.setattr("roofwatch.diagnose.live.stretches.stretches_of.__defaults__", (0.001,))
    routes = {"/api/ps": loaded(10)}
    with serving(routes) as (url, _), Watching(tmp_path, url) as watching:
        for count, answer in enumerate([{"models": []}, loaded(6), loaded(10)], 1):
            watching.until(lambda count=count: len(watching.shown) == count)
            assert bool(watching.news) == (count == 3)
            routes["/api/ps"] = answer
        watching.until(lambda: len(watching.shown) == 4)
    left = [one.has_begun for one in watching.news if "has left the GPU: 60% of it is there" in one.message]
    assert left == [True, False]


def test_a_server_that_goes_and_returns_is_one_alert(tmp_path):
    routes = {"/metrics": llama(1, 1)}
    with serving(routes) as (url, asked), Watching(tmp_path, url, every_s=0.01) as watching:
        watching.until(lambda: len(asked) > 3)
        routes |= dict.fromkeys(("/metrics", "/api/ps", "/health"), (502, {}))
        watching.until(lambda: watching.news)
        routes["/metrics"] = lambda _: llama(time.time_ns() // 10**6 % 10**9, 1)
        watching.until(lambda: len(watching.news) == 2)
    assert [(one.message, one.has_begun) for one in watching.news] == [
        ("The server does not answer.", has_begun) for has_begun in (True, False)
    ]
    assert len(watching.told) == 2


def test_a_server_that_is_busy_with_a_long_batch_is_not_gone(tmp_path):
    routes = {"/metrics": llama(1, 1), "/health": {"status": "ok"}}
    with serving(routes) as (url, asked), Watching(tmp_path, url, every_s=0.005) as watching:
        watching.until(lambda: len(asked) > 3)
        routes["/metrics"] = (503, {})
        watching.until(lambda: [path for path, _ in asked].count("/health") > 5)
    assert watching.news == []


def test_a_server_whose_health_says_that_it_cannot_serve_is_gone(tmp_path):
    routes = {"/metrics": vllm(1)}
    with serving(routes) as (url, asked), Watching(tmp_path, url, every_s=0.005) as watching:
        watching.until(lambda: len(asked) > 3)
        routes |= {"/metrics": (503, {}), "/health": (503, {})}
        watching.until(lambda: watching.news)
    assert "answer" in watching.news[0].message


def test_a_sleeping_server_is_not_scraped_and_an_idle_one_that_sleeps_ever_more_rarely(tmp_path):
    routes = {"/metrics": llama(1, 1), "/props": PROPERTIES | {"is_sleeping": True}}
    with serving(routes) as (url, asked), Watching(tmp_path, url, every_s=0.005) as watching:
        watching.until(lambda: len(asked) > 10)
        assert {path for path, _ in asked} == {"/props"}
        routes["/props"] = PROPERTIES | {"is_sleeping": False}
        watching.until(lambda: len(asked) > 200)
    assert 1 < [path for path, _ in asked].count("/metrics") < 20


def endless(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(b"#" * 65536)


def dripping(handler):
    for byte in itertools.chain(b"HTTP/1.1 200 OK\r\nX: ", itertools.repeat(ord("x"))):
        handler.wfile.write(bytes([byte]))
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("<html>hello</html>", "has no metrics of llama-server, vLLM or SGLang, and is not Ollama"),
        ((501, {}), "Start it with --metrics"),
        ((401, {}), "Put it in ROOFWATCH_SERVER_KEY"),
        ((302, {"Location": "/elsewhere"}), "redirects elsewhere"),
        (endless, "answers with over 1 MiB"),
        (dripping, "no whole answer within"),
        (lambda handler: handler.wfile.write(b"SSH-2.0\r\n") and None, "gave no HTTP answer"),
    ],
)
def test_a_source_that_is_no_server_gets_one_message_and_a_few_tries(roofwatch, monkeypatch, answer, said):
    monkeypatch.setattr(endpoint, "ANSWER_WAIT_S", 0.2 if answer is dripping else 10)
    monkeypatch.setattr(endpoint, "MOST_ANSWER_BYTES", 1 << 20)
    monkeypatch.setattr(servers, "FIRST_TRIES", 2)
    with serving({"/metrics": answer}) as (url, asked):
        outcome = roofwatch("watch", url, "--every", 0.2, "--remote")
    assert (outcome.status, outcome.err.count(said)) == (2, 1)
    assert [path for path, _ in asked if path not in ("/api/ps", "/props")] == ["/metrics"] * 2


def test_a_real_servers_log_and_metrics_agree(llama_cpp, tmp_path):
    port, log = free_port(), tmp_path / "server.log"
    command = [
        "llama-server",
        "-m",
        llama_cpp,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--metrics",
        "-t",
        "1",
    ]
    url = f"http://127.0.0.1:{port}"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while server.poll() is None and not is_healthy(port):
                time.sleep(0.1)
            with Watching(tmp_path, log, url) as watching:
                watching.until(lambda: list(tmp_path.glob("spools/*/state.json"))[1:])
                for number in (1, 2, 3):
                    # Random weights would write bytes that are no text.
                    asked = {
                        "prompt": [3 + 20 * number] * 64,
                        "n_predict": 200,
                        "grammar": 'root ::= "a"{300}',
                    }
                    httpx.post(
                        f"{url}/completion", json=asked, timeout=120, trust_env=False
                    ).raise_for_status()
                    watching.until(
                        lambda number=number: (
                            sum(bool(one.decode_tps) for one in watching.shown) == 2 * number
                        )
                    )
                by_log = watching.rows("decode_tps, model, epoch(measured_at)", order="measured_at")
                by_metrics = [
                    row for row in intervals(watching, "decode_tps, model, epoch(measured_at)") if row[0]
                ]
        finally:
            server.kill()
    assert len(by_log) == 3
    for (tps, model, at_s), (other_tps, other_model, other_at_s) in zip(by_log, by_metrics, strict=True):
        assert (other_tps, other_model) == (pytest.approx(tps, rel=0.02), model)
        assert abs(at_s - other_at_s) < 30


@pytest.mark.parametrize(("url", "port"), [("http://[::1]/metrics", 80), ("https://[::1]", 443)])
def test_an_ipv6_address_needs_no_port(monkeypatch, url, port):
    def refuse(address, *_):
        raise OSError(repr(address))

    monkeypatch.setattr("socket.create_connection", refuse)
    with pytest.raises(endpoint.Unanswered, match=f"'::1', {port}"):
        endpoint.Endpoint(url).get("/metrics")


def test_a_redirect_to_no_address_is_not_followed():
    with (
        serving({"/metrics": (302, {"Location": "http://["})}) as (url, _),
        pytest.raises(endpoint.Unanswered, match="redirects elsewhere"),
    ):
        endpoint.Endpoint(url).get("/metrics")

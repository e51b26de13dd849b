"""Findings about load tests and servers, and their place in comparisons."""

import pytest

from tests.ingest import served
from tests.ingest.served import block, engine, sglang_decode, vllm_stats
from tests.logs import SAMPLES, diagnosed

ON_H100 = "# roofwatch: model=Llama-3.1-8B quant=BF16 device=H100-SXM\n"
HEALTHY, SLOW = block(8, tpot_ms=7.5), block(8, tpot_ms=25)
QUEUED = block(400, tpot_ms=8, ttft_ms=60_000)
NO_FP8 = "Your GPU does not have native support for FP8 computation\n"
IDLE = (0, 0, 0, 0, 0)
# A log, and its findings as rule, severity and cause.
CASES = {
    "healthy": (ON_H100 + HEALTHY, set()),
    "slow": (ON_H100 + SLOW, {("throughput-below-roofline", "warning", None)}),
    "a low offered rate": (ON_H100 + block(rate=0.1, tpot_ms=7, ttft_ms=40), set()),
    "slow at a low rate": (
        ON_H100 + block(rate=0.1, tpot_ms=20),
        {("throughput-below-roofline", "warning", None)},
    ),
    "too short to tell": (ON_H100 + block(8, tpot_ms=25, requests=8, reply=20), set()),
    "too fast": (
        ON_H100 + block(1, tpot_ms=1, ttft_ms=20, requests=50),
        {("above-ceiling", "warning", None)},
    ),
    "queued": (QUEUED, {("queueing", "warning", None)}),
    "queued behind a small batch that is as fast as it should be": (
        ON_H100 + QUEUED,
        {("queueing", "warning", None)},
    ),
    "all sent at once": (block(400, 8, 60_000, requests=400), {("queueing", "info", None)}),
    "one long prefill": (block(1, ttft_ms=30_000, prompt=200_000), set()),
    "most failed": (ON_H100 + block(8, tpot_ms=25, failed=200), {("failed-requests", "warning", None)}),
    "one failed": (ON_H100 + block(8, tpot_ms=7.5, failed=1), {("failed-requests", "info", None)}),
    "eager and slow": (
        ON_H100 + engine(eager=True) + SLOW,
        {("eager-mode", "warning", None), ("throughput-below-roofline", "warning", "eager-mode")},
    ),
    "eager and fast enough": (ON_H100 + engine(eager=True) + HEALTHY, {("eager-mode", "info", None)}),
    "an earlier server was eager": (
        ON_H100 + engine(eager=True) + HEALTHY + engine() + SLOW,
        {("eager-mode", "info", None), ("throughput-below-roofline", "warning", None)},
    ),
    "no fp8": (NO_FP8 + vllm_stats((5, 50, 1, 0, 1)), {("emulated-format", "info", None)}),
    "a full cache behind a queue": (
        vllm_stats(*[(900, 500, 10, 390, 98)] * 3) + QUEUED,
        {("kv-cache-full", "warning", None), ("queueing", "warning", "kv-cache-full")},
    ),
    "a full cache and nobody waiting": (vllm_stats(*[(900, 500, 10, 0, 98)] * 3), set()),
    "a batch limit": (vllm_stats(*[(900, 500, 4, 30, 10)] * 3), {("queueing", "warning", None)}),
    "idle": (
        ON_H100 + vllm_stats(IDLE, (4, 3, 1, 0, 0.1), (0, 140, 1, 0, 0.2), (0, 2, 0, 0, 0), IDLE),
        set(),
    ),
    "slow intervals": (
        ON_H100 + vllm_stats(*[(0, 30, 1, 0, 0.2)] * 3),
        {("throughput-below-roofline", "warning", None)},
    ),
    "first lines after a pause": (
        ON_H100 + (served.SGLANG_PREFILL + sglang_decode(1) + sglang_decode(140)) * 3,
        set(),
    ),
    "no graph for a large batch": (sglang_decode(9000, 300, graph=False), {("eager-mode", "info", None)}),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="test.log"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", CASES)
def test_findings(name):
    text, wanted = CASES[name]
    findings = diagnosed(text)
    assert {(one.rule, one.severity, one.caused_by) for one in findings} == wanted
    assert not any("{" in one.next_step for one in findings)


def test_advice_is_in_the_flags_of_the_server():
    assert "`--max-num-seqs`" in diagnosed(CASES["a batch limit"][0])[0].next_step


def test_a_report_names_what_ran_and_is_judged(roofwatch, saved):
    report = f"We serve on an H100 SXM.\n\n```\nvllm serve meta-llama/Llama-3.1-8B-Instruct\n{SLOW}```\n"
    assert roofwatch("check", saved(report)).out.startswith(
        "Slow (1 of 1 load test judged): If this is Llama-3.1-8B-Instruct BF16 on an NVIDIA H100 SXM, throughput"
    )
    checked = roofwatch("check", saved(report), "--json").json
    (load,), (finding,) = checked["loads"], checked["findings"]
    assert (load["quant"], load["origins"]["device"], finding["loads"]) == ("BF16", "guess", [0])
    assert load["output_tps"] < load["prediction"]["expected_low_tps"] < load["prediction"]["ceiling_tps"]


def test_a_model_that_cannot_fit_asks_for_the_gpu_count(roofwatch, saved):
    out = roofwatch("check", saved(HEALTHY), "--model=Llama-3.1-70B", "--quant=BF16", "--device=H100-SXM").out
    assert "Not judged (1 load test)" in out
    assert "How many GPUs" in " ".join(out.split())


def test_the_most_load_within_a_target(roofwatch, saved):
    sweep = saved(block(1, 7) + block(16, 10) + block(64, 20) + block(256, 60))
    out = " ".join(roofwatch("check", sweep, "--max-tpot-ms=20").out.split())
    assert "up to 16 clients" in out
    assert "At 64 clients, TPOT is 30.0 ms" in out


def test_the_sample_shows_a_full_cache_in_a_report(roofwatch, tmp_path):
    roofwatch("check", SAMPLES / "constructed-vllm-sweep.log", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("The KV cache was full", "Each user's speed", "Minutes since"))


def test_tests_are_compared_at_the_same_concurrency_and_trip_the_gate(roofwatch, saved):
    base = saved(ON_H100 + block(1, 7) + block(16, 10), "base.log")
    new = saved(ON_H100 + block(1, 7) + block(16, 40) + block(64, 30), "new.log")
    outcome = roofwatch("compare", base, new, "--fail-on-regression", "--json")
    slower = {
        (row["metric"], row["workload"]) for row in outcome.json["comparisons"] if row["verdict"] == "slower"
    }
    workload = "concurrency 16, 1,000 tokens in and 200 out"
    metrics = ("output_tps", "tpot_ms_median", "tpot_ms_p99")
    assert (outcome.status, slower) == (1, {(metric, workload) for metric in metrics})
    assert len(outcome.json["unmatched"]) == 5
    assert roofwatch("compare", base, new, "--fail-on-regression", "--metric=ttft").status == 0


def test_a_history_of_load_tests_shows_its_step(roofwatch, saved):
    nights = (
        f"# roofwatch: commit=c{night} at=2026-03-{night + 1:02}\n"
        + block(16, (10 if night < 14 else 13) + night % 3 / 20)
        for night in range(22)
    )
    roofwatch("ingest", saved(ON_H100 + "".join(nights)))
    outcome = roofwatch("changes", "--fail-on-regression", "--json")
    steps = {(change["metric"], change["commit"]) for change in outcome.json["changes"]}
    assert (outcome.status, steps) == (1, {("output_tps", "c14"), ("tpot_ms_median", "c14")})
    assert roofwatch("compare", "c13", "c14", "--json").json["comparisons"][0]["verdict"] == "slower"

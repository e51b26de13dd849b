"""Which loads count as served within a target, and how sweeps are told apart. Load tests are constructed."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.records.kinds import LOADS
from roofwatch.diagnose.serving.loads import LoadTest
from tests.ingest.served import block, engine
from tests.logs import ROOT, SAMPLES

ON_H100 = "# roofwatch: model=Llama-3.1-8B quant=BF16 device=H100-SXM\n"


def offered(rate, served, requests=3000):
    text = block(rate=served, tpot_ms=9, requests=requests)
    return re.sub(r"(configured \(RPS\): +)\S+", rf"\g<1>{rate}", text)


@pytest.fixture
def check(roofwatch, tmp_path):
    def run(text, *flags):
        (tmp_path / "a.log").write_text(text, encoding="utf-8")
        return roofwatch("check", tmp_path / "a.log", *flags)

    return run


def test_a_load_that_is_passed_over_has_its_reason(roofwatch):
    out = roofwatch("check", ROOT / "tests/fixtures/faults/made-vllm-one-failed-request.txt").out
    said = "At 32 clients, 1 of 320 requests failed. At 64 clients, TTFT is 3.90 s."
    assert f"up to 8 clients, at 510 tokens/s and 1.99 requests/s. {said}" in " ".join(out.split())


@pytest.mark.parametrize(
    ("heaviest", "rate", "rules", "label"),
    [
        (offered(30, 22), 10, ["falls-behind"], "Slow"),
        (offered(30, 22, requests=300), 10, [], "Partly judged"),
        (offered(30, 29), 30, [], "Normal"),
    ],
    ids=["behind", "too short to tell", "keeps up"],
)
def test_a_rate_counts_only_if_it_was_served(check, heaviest, rate, rules, label):
    checked = check(ON_H100 + offered(10, 10) + heaviest, "--json").json
    (capacity,) = checked["capacity"]
    assert capacity["request_rate"] == rate
    assert ("only 22.0 requests/s were served" in capacity["message"]) == (rate == 10)
    assert [finding["rule"] for finding in checked["findings"]] == rules
    assert checked["verdict"]["label"].startswith(label)


@given(
    st.floats(0.05, 200), st.integers(10, 10_000), st.integers(10, 4000), st.floats(3, 100), st.floats(-2, 2)
)
def test_random_arrivals_and_the_last_reply_never_make_a_server_fall_behind(
    rate, count, reply, tpot_ms, sigmas
):
    duration_s = (count + sigmas * count**0.5) / rate + 0.5 + reply * tpot_ms / 1000
    row = dict.fromkeys(LOADS.columns) | {"request_rate": rate, "requests": count, "duration_s": duration_s}
    row |= {"input_tokens": 100 * count, "output_tokens": reply * count, "tpot_ms_mean": tpot_ms}
    assert not LoadTest(row, None).is_behind
    assert LoadTest(row | {"duration_s": 6 * duration_s + 10}, None).is_behind


def test_a_load_must_be_within_the_target_each_time(check):
    text = block(1, 7) + block(16, 9) + block(16, 30)
    (capacity,) = check(text, "--json", "--max-tpot-ms=20").json["capacity"]
    assert capacity["max_concurrency"] == 1
    assert re.search(r"Line +Load", check(text, "--explain").out)


@pytest.mark.parametrize(
    ("servers", "starts"),
    [
        (
            [engine(), engine(eager=True), engine(quantization="fp8")],
            ["Qwen3-8B BF16", "Qwen3-8B BF16 · eager", "Qwen3-8B FP8"],
        ),
        (
            [f"# roofwatch: model=Qwen3-8B device={card}\n" for card in ("H200", "L40S", "L4")],
            ["NVIDIA H200", "NVIDIA L40S", "NVIDIA L4 "],
        ),
        (["", "", ""], ["From line 2 ", "From line 42 ", "From line 82 "]),
    ],
    ids=["settings", "devices", "unnamed"],
)
def test_three_servers_in_one_file_are_told_apart_by_their_first_words(check, servers, starts):
    text = "".join(server + block(1, 7) + block(16, 10) for server in servers)
    titles = [capacity["subject"] for capacity in check(text, "--json").json["capacity"]]
    assert [title[: len(start)] for title, start in zip(titles, starts, strict=True)] == starts
    assert len({title[:30] for title in titles}) == 3


def test_a_llama_server_log_gets_its_percentiles_and_its_target(roofwatch):
    log = SAMPLES / "llama-server-requests.log"
    (latency,) = roofwatch("check", log, "--json").json["latency"]
    assert (latency["requests"], round(latency["prefill_ms"]["p99"])) == (120, 757)
    assert "TTFT of 700 ms: no. TTFT is 757 ms." in roofwatch("check", log, "--max-ttft-ms=700").out
    out = roofwatch("check", log, "--max-ttft-ms=800", "--explain").out
    assert "TTFT of 800 ms: yes." in out
    assert re.search(r"Prefill +299 ms +616 ms +757 ms", out)

"""`check --fail-on` passes only when it has judged all that it was given. The logs are constructed."""

import pytest

from estimator import estimate
from tests.ingest.served import block, vllm_stats
from tests.logs import ON_RTX_4090, SAMPLES, header, read, request, timings

EXPECTED = estimate("Llama-3-8B", "Q4_K_M", "RTX 4090")
PREFILL_TPS, DECODE_TPS = EXPECTED.prefill.expected_tps, EXPECTED.decode.expected_tps
NAMED = '# roofwatch: model=Llama-3-8B quant=Q4_K_M device="RTX 4090"\n'
ON_H100 = "# roofwatch: model=Llama-3.1-8B quant=BF16 device=H100-SXM\n"
HEALTHY, TOO_SHORT = timings(PREFILL_TPS, DECODE_TPS), timings(prompt=4, reply=4)
LOW = timings(PREFILL_TPS, 0.9 * EXPECTED.decode.expected_low_tps)
SERVED = "".join(request(task, PREFILL_TPS, DECODE_TPS) for task in range(3))


def bench(*rows):
    head = "| model | size | params | backend | ngl | test | t/s |\n|---|---|---|---|---|---|---|\n"
    start = "| llama 8B Q4_K - Medium | 4.58 GiB | 8.03 B | CUDA | 99"
    return NAMED + head + "".join(f"{start} | {test} | {tps:.2f} ± {sd:.2f} |\n" for test, tps, sd in rows)


PP, TG = ("pp512", PREFILL_TPS, 5), ("tg128", DECODE_TPS, 1)
PASSING = {
    "healthy": [NAMED + HEALTHY],
    "a runtime of one's own": [f"{NAMED}# roofwatch: runtime=my-engine\n{HEALTHY}"],
    "below the range": [NAMED + LOW],
    "a tiny prompt beside a judged decode": [NAMED + timings(300, DECODE_TPS, prompt=4)],
    "a short reply beside a judged prefill": [NAMED + timings(PREFILL_TPS, 20, reply=2)],
    "a warm-up among judged runs": [NAMED + TOO_SHORT + HEALTHY * 2],
    "a row of both phases": [bench(PP, TG, ("pp512+tg128", 700, 1))],
    "a noisy row that is not slow": [bench(PP, TG, ("pp1024", PREFILL_TPS, PREFILL_TPS / 2))],
    "a server's log beside its load test": [
        ON_H100 + block(8, 7.5),
        ON_H100 + vllm_stats((900, 50, 2, 0, 1)),
    ],
}
# The files, and the words that name what is missing.
LACKING = {
    "a typo in the device": ([NAMED.replace("RTX 4090", "RXT 4O9O") + timings(50, 1.2)], "RXT 4O9O"),
    "a typo in the back end": ([f"{NAMED}# roofwatch: backend=cdua\n{HEALTHY}"], "Is it cuda?"),
    "a typo in the runtime": ([f"{NAMED}# roofwatch: runtime=lama.cp\n{HEALTHY}"], "Is it llama.cpp?"),
    "one unnamed log of three": ([NAMED + HEALTHY * 2, timings(50, 45, prompt=4)], "Which model"),
    "a file with no measurement": ([NAMED + HEALTHY, "loading\n"], "1.log: No measurement"),
    "an empty file": ([NAMED + HEALTHY, ""], "1.log: It is empty"),
    "a crash after a row": ([bench(PP) + "Aborted (core dumped)\n"], "crashed"),
    "a cut-off run": ([NAMED + HEALTHY * 2 + HEALTHY[:-70]], "cut off"),
    "a start-up with no timings": ([header() + HEALTHY + header()], "no timings after it"),
    "half of the runs": ([NAMED + HEALTHY + TOO_SHORT], "under 16 tokens"),
    "a log of tiny runs alone": ([NAMED + HEALTHY * 3, NAMED + TOO_SHORT], "under 16 tokens"),
    "a noisy row that is slow": ([bench(PP, TG, ("pp1024", PREFILL_TPS / 5, PREFILL_TPS))], "too noisy"),
    "kernels with no ceiling": ([(SAMPLES / "bmm-arc-a770-warm.txt").read_text()], "against the roofline"),
    "a failed request": ([ON_H100 + block(8, 7.5, failed=1)], "1 of 161 requests failed"),
    "a load test that is too short": ([ON_H100 + block(8, 7.5) + block(4, 7, requests=4)], "under 5 s"),
}


@pytest.fixture
def gate(roofwatch, tmp_path):
    def run(texts, *flags, fail_on="warning"):
        paths = [tmp_path / f"{number}.log" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return roofwatch("check", *paths, "--json", *(("--fail-on", fail_on) if fail_on else ()), *flags)

    return run


@pytest.mark.parametrize("name", PASSING)
def test_what_no_log_lets_anybody_judge_does_not_stop_the_gate(gate, name):
    outcome = gate(PASSING[name])
    assert (outcome.status, outcome.json["verdict"]["missing"]) == (0, [])


@pytest.mark.parametrize("name", LACKING)
def test_lacking_evidence_exits_with_2_and_is_named(gate, name):
    texts, words = LACKING[name]
    outcome = gate(texts)
    assert outcome.status == 2
    assert words in outcome.err
    assert not outcome.json["verdict"]["label"].startswith("Normal")


def test_without_a_gate_lacking_evidence_is_no_failure(gate):
    assert gate([HEALTHY], fail_on=None).status == 0


def test_a_finding_that_trips_outranks_lacking_evidence(gate):
    assert gate([NAMED + timings(PREFILL_TPS, 10), ""]).status == 1


@pytest.mark.parametrize(
    ("text", "flags", "status"),
    [
        (timings(PREFILL_TPS, DECODE_TPS / 3), ON_RTX_4090, 0),
        (timings(50, 50), (), 2),
        (timings(PREFILL_TPS, 900), ON_RTX_4090, 2),
        (header() + HEALTHY, ("--quant", "Q4_0"), 2),
    ],
    ids=["judged", "unnamed", "above the ceiling", "misnamed"],
)
def test_a_warning_passes_a_critical_gate_only_if_its_run_was_judged(gate, text, flags, status):
    outcome = gate([text], *flags, fail_on="critical")
    assert {finding["severity"] for finding in outcome.json["findings"]} - {"info"} == {"warning"}
    assert outcome.status == status


@pytest.mark.parametrize(
    ("text", "flags", "status"),
    [
        (NAMED + SERVED, ("--max-ttft-ms", 500), 0),
        (NAMED + SERVED, ("--max-ttft-ms", 5), 1),
        (NAMED + SERVED, ("--max-ttft-ms", 500, "--max-tpot-ms", 2), 1),
        (NAMED + HEALTHY, ("--max-tpot-ms", 2), 1),
        (bench(PP, TG), ("--max-ttft-ms", 500), 2),
        (ON_H100 + block(1, 7) + block(16, 9), ("--max-tpot-ms", 12), 0),
        (ON_H100 + block(1, 7) + block(16, 9), ("--max-tpot-ms", 5), 1),
    ],
    ids=range(7),
)
def test_a_latency_target_is_met_missed_or_cannot_be_checked(gate, text, flags, status):
    outcome = gate([text], *flags)
    assert outcome.status == status
    assert ("latency-target" in {finding["rule"] for finding in outcome.json["findings"]}) == (status == 1)


def test_a_flag_that_has_no_effect_says_so(gate, tmp_path):
    assert not gate([NAMED + HEALTHY]).err
    said = gate(
        [NAMED + HEALTHY], "--prompt-tokens", 9000, "--db", tmp_path / "typo.duckdb", "--host=Acme 1"
    ).err
    assert "--host had no effect" in said
    assert "no sweep" in said
    assert "no store at" in said


@pytest.mark.parametrize(
    ("line", "is_crash"),
    [
        ("Segmentation fault (core dumped)", True),
        ("Killed", True),
        ("Abort trap: 6", True),
        ("./bench.sh: line 4:  1234 Killed                  llama-bench -m x.gguf", True),
        ("[1]    1234 segmentation fault (core dumped)  ./llama-bench", True),
        ("CUDA error: out of memory", True),
        ("/src/ggml.c:1234: GGML_ASSERT(ne0 > 0) failed", True),
        ("llama_bench: error: failed to run gen warmup", True),
        ("Traceback (most recent call last):", True),
        ("Killed by a dragon, the knight fell.", False),
        ("Segmentation fault is what you get from a null pointer.", False),
        ("1 killed and 3 hurt in the storm", False),
        ("I saw a CUDA error: what now?", False),
    ],
)
def test_a_crash_is_one_warning_and_talk_of_one_is_none(line, is_crash):
    log = read(f"{HEALTHY}{line}\n{line}\n")
    assert (len(log.runs), len(log.warnings)) == (1, is_crash)

"""Each rule about runs fires on its fault and is silent on a near miss. Inputs are constructed, but for samples."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from ingest.records.kinds import RUNS
from roofwatch.diagnose.runs.rules import RUN_RULES
from roofwatch.diagnose.runs.rules.known_cause import KnownCause
from tests.histories import rows, table
from tests.ingest.constructed import BENCH_ROW
from tests.logs import (
    CAPTURES,
    MI60_LOG,
    ON_RTX_4090,
    ON_TWO_MI60,
    SAMPLES,
    diagnosed,
    drafting,
    header,
    launch,
    observer,
    reply_to,
    request,
    timings,
)

ON_THE_GPU = "# roofwatch: model=Llama-3-8B quant=Q4_K_M device=rtx-4090\n"
DRAFT = "draft acceptance rate = 0.80000 (  80 accepted /  100 generated)\n"


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def requests(decode_rates, cached=lambda task: 0):
    return "".join(request(task, 4000, tps, cached=cached(task)) for task, tps in enumerate(decode_rates))


def overlapping(*rates):
    return launch(1) + launch(2, slot=1) + reply_to(1, *rates) + reply_to(2, *rates, slot=1)


def at_depths(*rates):
    return ON_THE_GPU + requests(rates, cached=lambda task: 8192 * task)


def on_the_cpu(features):
    return header(offloaded=0, features=features) + timings(100, 10)


def command_and_runner(loaded):
    return f"$ ./runner --model_path a.pte\nI creating module: model_path={loaded}\n{observer()}"


def chat(prompts, cached=0):
    return "".join(request(task, prompt=prompt, cached=cached) for task, prompt in enumerate(prompts))


def ollama(load="50ms", prefill_tps=4000):
    return (
        f"load duration: {load}\nprompt eval count: 3000 token(s)\nprompt eval rate: {prefill_tps} tokens/s\n"
        "eval count: 100 token(s)\neval rate: 125.00 tokens/s\n"
    )


def benchmark(*results):
    """Each is a rate, its spread and a build."""
    rows = (
        BENCH_ROW | {"avg_ts": tps, "avg_ns": 512 * 10**9 // tps, "stddev_ts": spread, "build_number": build}
        for tps, spread, build in results
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows)


FAULTS = {
    "poor-drafting": [ON_THE_GPU + drafting(5), ON_THE_GPU + drafting(10, draft_tokens=None)],
    "drafting-gain": [ON_THE_GPU + drafting(80, decode_tps=300)],
    "cpu-fallback": [
        ON_THE_GPU + timings(60, 10),
        ON_THE_GPU + timings(25, 6),
        header(offloaded=0) + timings(60, 10),
    ],
    "prompt-reprocessing": [chat([2000, 2200, 2400, 2650])],
    "model-reloaded": [ollama("4s") * 3],
    "sampling-cost": ["common_perf_print: sampling time = 900.00 ms\n" + timings()],
    "changed-within-log": [
        benchmark((9000, 50, 6100), (7500, 50, 6200)),
        benchmark((7500, 50, 6200), (9000, 50, 6100)),
        timings(4000, 50) + timings(1000, 51, prompt=600),
        header() + timings() * 3 + timings(decode_tps=80) * 2,
    ],
    "prefill-below-roofline": [ON_THE_GPU + timings(prefill_tps=1500)],
    "decode-below-roofline": [
        ON_THE_GPU + timings(decode_tps=50),
        ON_THE_GPU + "[ Prompt: 9.0 t/s | Generation: 40.0 t/s ]",
    ],
    "prefill-not-batched": [
        sample("llama-cpp-ubatch-1.log"),
        sample("executorch-qnn-before.log"),
        timings(52, 50),
    ],
    "prefill-slower-than-decode": [sample("llama-cpp-mi60-70b.log")],
    "above-ceiling": [ON_THE_GPU + timings(decode_tps=260)],
    "incomplete-offload": [header(offloaded=16) + timings(), json.dumps(BENCH_ROW | {"n_gpu_layers": 20})],
    "does-not-fit": [
        ON_THE_GPU.replace("8B", "70B") + timings(100, 2),
        ON_THE_GPU + request(1, cached=200_000),
    ],
    "too-many-threads": [sample("llama-cpp-too-many-threads.log")],
    "slow-cpu-build": [(CAPTURES / "llama-cli-b6999.log").read_text(encoding="utf-8"), on_the_cpu("AVX = 1")],
    "depth-slowdown": [at_depths(150, 35, 15)],
    "cold-start": [sample("executorch-xnnpack-cold-start.log")],
    "throttling": [requests([50, 49, 46, 44, 40, 38, 36])],
    "conflicting-identity": [
        sample("executorch-qnn-adb-shell.log"),
        "# roofwatch: model=Llama-3-70B\n" + header() + timings(),
        "# roofwatch: quant=Q8_0\n" + header() + timings(),
    ],
}
NEAR_MISSES = {
    "poor-drafting": [ON_THE_GPU + drafting(80), ON_THE_GPU + drafting(5, decode_tps=190)],
    "drafting-gain": [drafting(80, decode_tps=300), ON_THE_GPU + drafting(80, draft_tokens=None)],
    "cpu-fallback": [ON_THE_GPU + timings(2000, 10), header() + timings(60, 10), benchmark((60, 1, 6100))],
    "prompt-reprocessing": [
        chat([512, 1024, 2048, 4096]),
        chat([2000] * 4),
        chat([600, 800, 1000, 1200], cached=5000),
    ],
    "sampling-cost": ["common_perf_print: sampling time = 900.00 ms\n" + timings(decode_tps=10)],
    "model-reloaded": [
        ollama("4s") + ollama() * 2,
        "llama_print_timings: load time = 4000.00 ms\n".join(["", *[timings(tag="llama_print_timings")] * 3]),
    ],
    "changed-within-log": [
        benchmark((9000, 50, 6100), (8500, 50, 6200)),
        benchmark((9000, 900, 6100), (7500, 900, 6200)),
        requests([125, 124, 126, 125, 70]),
        benchmark((9000, 50, 6100))
        + benchmark((7500, 50, 6100)).replace('"n_gen"', '"n_depth": 1024, "n_gen"'),
        timings(4000, prompt=512) + timings(1000, prompt=100),
        timings(400, prompt=20) + timings(100, prompt=20),
    ],
    "prefill-below-roofline": [
        ON_THE_GPU + timings(prefill_tps=5500),
        ON_THE_GPU + "phase,tokens,tokens_per_second,year\nprefill,512,2500,2023\n",
        ON_THE_GPU + timings(prefill_tps=20, prompt=15),
        ON_THE_GPU + overlapping(1500, 125),
        ON_THE_GPU + "[ Prompt: 9.0 t/s | Generation: 140.0 t/s ]",
    ],
    "decode-below-roofline": [
        ON_THE_GPU + timings(decode_tps=110),
        ON_THE_GPU + timings(decode_tps=50, reply=15),
        ON_THE_GPU + overlapping(7000, 50),
    ],
    "prefill-not-batched": [timings(70, 50), timings(52, 50, prompt=15), overlapping(52, 50)],
    "prefill-slower-than-decode": [timings(45, 50), timings(20, 50, reply=15)],
    "above-ceiling": [
        ON_THE_GPU + timings(decode_tps=205),
        ON_THE_GPU + request(1, decode_tps=400).replace("slot      release", f"{DRAFT}slot      release"),
        ON_THE_GPU.replace("Llama-3-8B", "SmolLM2-135M") + timings(decode_tps=20_000),
    ],
    "incomplete-offload": [header() + timings(), sample("llama-cpp-ubatch-1.log")],
    "does-not-fit": [
        ON_THE_GPU + request(1, cached=100_000),
        ON_THE_GPU.replace("8B", "70B device_count=2") + timings(),
    ],
    "too-many-threads": [header(threads=16) + timings(), json.dumps(BENCH_ROW | {"n_threads": 500})],
    "slow-cpu-build": [
        on_the_cpu("AVX2 = 1"),
        on_the_cpu("NEON = 1"),
        header(features="AVX = 1") + timings(),
    ],
    "depth-slowdown": [at_depths(150, 115, 90), ON_THE_GPU + request(1, decode_tps=15, cached=16_384)],
    "cold-start": [requests([40, 50, 51, 50]), requests([20, 50])],
    "throttling": [
        requests([50, 49, 50, 51, 30, 49, 50]),
        requests([50, 46, 40, 36]),
        requests([50, 51, 52, 30, 60, 31, 40, 41, 42]),  # lower by thirds, but no trend
        requests([50, 49, 46, 44, 40, 38, 36], cached=lambda task: 2000 * task),
    ],
    "conflicting-identity": [
        command_and_runner("a.pte"),
        "# roofwatch: model=Llama-3.1-8B\n" + header() + timings(),
    ],
}


def cases(by_rule):
    return pytest.mark.parametrize(
        ("rule", "text"),
        [
            pytest.param(rule, text, id=f"{rule}-{n}")
            for rule, texts in by_rule.items()
            for n, text in enumerate(texts)
        ],
    )


@pytest.fixture
def check(roofwatch, tmp_path):
    def check_text(text, *flags):
        (tmp_path / "test.log").write_text(text, encoding="utf-8")
        return roofwatch("check", tmp_path / "test.log", "--json", *flags)

    return check_text


def by_rule(outcome):
    assert outcome.json["runs"]
    return {finding["rule"]: finding for finding in outcome.json["findings"]}


def test_every_rule_is_tested():
    assert FAULTS.keys() == NEAR_MISSES.keys()
    assert FAULTS.keys() >= {rule.name for rule in RUN_RULES if type(rule) is not KnownCause}


def test_a_cause_comes_before_its_symptoms():
    for place, rule in enumerate(RUN_RULES):
        assert set(rule.causes) <= {earlier.name for earlier in RUN_RULES[:place]}


def test_a_job_ends_at_a_long_pause_and_not_at_midnight(roofwatch, tmp_path):
    def rules_with(pause):
        times = (datetime(2026, 1, 1, 23, 56, tzinfo=UTC) + step * pause for step in range(8))
        sagging = [row | {"at": at} for row, at in zip(rows(range(160, 120, -5)), times, strict=True)]
        return by_rule(roofwatch("check", table(tmp_path / "sag.csv", sagging), "--json")).keys()

    assert (rules_with(timedelta(minutes=1)), rules_with(timedelta(days=1))) == ({"throttling"}, set())


@cases(FAULTS)
def test_it_fires(rule, text):
    finding = next(finding for finding in diagnosed(text) if finding.rule == rule)
    assert (finding.severity == "info") == (rule in ("cold-start", "drafting-gain"))
    assert finding.ids_of(RUNS)
    assert finding.next_step


@cases(NEAR_MISSES)
def test_it_is_silent(rule, text):
    assert rule not in {finding.rule for finding in diagnosed(text)}


def test_a_real_depth_sweep_follows_its_prediction(check, roofwatch):
    roofwatch("devices", "--save=vm", "--name=VM", "--kind=cpu", "--bandwidth-gb-s=30", "--fp32-tflops=0.1")
    outcome = check(sample("llama-bench-depth-sweep.jsonl"), "--device=vm")
    assert all(run["decode"] for run in outcome.json["runs"])
    assert "depth-slowdown" not in by_rule(outcome)


def test_the_founding_report(roofwatch):
    outcome = roofwatch("check", MI60_LOG, *ON_TWO_MI60)
    assert outcome.out.startswith("Slow (1 of 1 run judged): Prefill runs at 4.84 tokens/s, 1.5% of its")
    assert "at 46% of its ceiling and is not flagged" in outcome.out
    assert "suspect the batched matrix kernels" in outcome.out
    assert "unverified" in outcome.out


def test_a_symptom_is_folded_under_its_cause_and_keeps_its_runs(check):
    findings = by_rule(check(header(threads=64) + timings(500, 125) * 3))
    symptom = findings["prefill-below-roofline"]
    assert (symptom["caused_by"], symptom["severity"], symptom["runs"]) == (
        "too-many-threads",
        "critical",
        [0, 1, 2],
    )
    assert "`-t`" in findings["too-many-threads"]["next_step"]


def test_a_partial_offload_says_what_a_full_one_gives_unless_it_is_anothers_header(check):
    text = header(offloaded=10) + timings(600, 60)
    assert (
        "With all of it on the GPU, expect about 1" in by_rule(check(text))["incomplete-offload"]["next_step"]
    )
    assert by_rule(check(text, "--device=apple-m4-max-40c", "--backend=metal")).keys() == {
        "conflicting-identity"
    }


def test_a_thousand_like_runs_give_one_finding(roofwatch, tmp_path):
    (finding,) = roofwatch("check", table(tmp_path / "many.csv", rows([40] * 1000)), "--json").json[
        "findings"
    ]
    assert len(finding["runs"]) == 1000


def test_what_is_not_judged_is_listed_with_what_it_needs(check):
    answer = check(timings(prompt=5), "--model=Llama-3-8B", "--quant=Q4_0", "--device=RTX 4095").json
    needs = " ".join(gap["needs"] for gap in answer["unjudged"])
    assert (answer["findings"], answer["runs"][0]["decode"], answer["runs"][0]["device"]) == (
        [],
        None,
        "RTX 4095",
    )
    assert "16 tokens" in needs
    assert "RTX 4090" in needs


def test_a_header_is_enough_for_a_model_that_the_catalog_lacks(check):
    unknown, known = (
        check(header(name=name) + timings()).json["runs"][0] for name in ("Mine-8B", "Llama-3-8B")
    )
    assert unknown["model"] == "Mine-8B"
    assert unknown["decode"]["ceiling_tps"] == pytest.approx(known["decode"]["ceiling_tps"], rel=1e-3)


@pytest.mark.parametrize(
    ("decode_tps", "fail_on", "status"),
    [(140, "warning", 0), (60, "warning", 1), (60, "critical", 0), (20, "critical", 1)],
)
def test_the_gate(check, decode_tps, fail_on, status):
    assert check(timings(7000, decode_tps), *ON_RTX_4090, "--fail-on", fail_on).status == status


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(benchmark((7500, 50, 6100), (9000, 50, 6200)), id="faster"),
        pytest.param(timings(4000, 125) + timings(400, 12), id="perhaps another model"),
    ],
)
def test_a_change_that_is_no_proven_slowdown_only_informs(check, text):
    assert by_rule(check(text))["changed-within-log"]["severity"] == "info"


def test_a_change_names_its_builds_and_its_size(check):
    message = by_rule(check(benchmark((7200, 50, 6200), (9000, 50, 6100))))["changed-within-log"]["message"]
    assert (
        message
        == "Prefill goes from 9,000 tokens/s (build 6100, line 2) to 7,200 (build 6200, line 1): 20% slower."
    )


def test_a_noisy_row_is_not_judged_unless_it_is_slow_even_so(check):
    noisy = check(benchmark((2500, 2200, 6100))).json
    assert (noisy["findings"], "too noisy" in noisy["unjudged"][0]["needs"]) == ([], True)
    assert "prefill-below-roofline" in by_rule(check(benchmark((250, 220, 6100))))


def test_a_prompt_that_ollama_had_cached_does_not_beat_physics(check):
    answer = check(ON_THE_GPU + ollama(prefill_tps=120_000)).json
    assert (answer["findings"], "was cached" in answer["unjudged"][0]["needs"]) == ([], True)
    assert "above-ceiling" in by_rule(check(ON_THE_GPU + timings(120_000, prompt=3000)))


def test_time_lost_is_the_time_taken_less_the_time_expected(
    check,
):
    text = FAULTS["decode-below-roofline"][0]
    expected_tps = check(text).json["runs"][0]["decode"]["expected_tps"]
    (finding,) = (finding for finding in diagnosed(text) if finding.rule == "decode-below-roofline")
    assert finding.lost_s == pytest.approx(128 / 50 - 128 / expected_tps, rel=1e-3)

"""Both sides of each rule's threshold, and each finding's figures by hand. Inputs are constructed."""

import pytest

from estimator import estimate
from estimator.misplaced import on_cpu
from estimator.speeds import predict
from ingest.records.kinds import RUNS
from ingest.store.database import Store
from roofwatch.diagnose.predictions import covering
from roofwatch.lab.cache.workspace import Workspace
from tests.diagnose.test_causes import bench, sampled
from tests.diagnose.test_run_rules import ON_THE_GPU, benchmark, chat, ollama, requests
from tests.logs import diagnosed, drafting, header, request, timings

USUAL, DEEP = (estimate("Llama-3-8B", "Q4_K_M", "rtx-4090", depth=depth) for depth in (0, 8192))
PROMISED_DEEP_TPS = 150 * DEEP.decode.expected_tps / USUAL.decode.expected_tps
CPU = estimate("Llama-3-8B", "Q4_K_M", on_cpu(USUAL.deployment).device)
SLOW_TPS = round(0.8 * estimate("Llama-3-8B", "Q4_K_M", "rtx-4090", year=2025).prefill.alarm_tps)
CHAT = [2000, 2200, 2400, 2650]


def decoding(tps, **sizes):
    return ON_THE_GPU + timings(9000, tps, **sizes)


def deepening(*later, **sizes):
    """After a request at 150 tokens/s, each of `later` is a depth and a decode rate."""
    runs = enumerate([(0, 150), *later])
    return ON_THE_GPU + "".join(
        request(task, 9000, tps, cached=depth, **sizes) for task, (depth, tps) in runs
    )


def prompts(first, second):
    return timings(4000, prompt=first) + timings(1000, prompt=second)


def builds(*rates, spread=50):
    return benchmark(*((tps, spread, 6100 + place) for place, tps in enumerate(rates)))


def with_format(quant):
    return ON_THE_GPU.replace("Llama-3-8B quant=Q4_K_M", f"SmolLM2-360M quant={quant}") + timings(
        decode_tps=20_000
    )


def at_cpu_speed(prefill_tps):
    return ON_THE_GPU + timings(prefill_tps, CPU.decode.expected_tps)


# A rule, what is varied, a log made from a value, a value at which it fires, and one at which it is silent.
THRESHOLDS = [
    ("decode-below-roofline", "alarm threshold", lambda x: decoding(x * USUAL.decode.alarm_tps), 0.99, 1.01),
    ("decode-below-roofline", "reply", lambda n: decoding(20, reply=n), 16, 15),
    ("prefill-below-roofline", "prompt", lambda n: ON_THE_GPU + timings(20, prompt=n), 16, 15),
    ("above-ceiling", "ceiling", lambda x: decoding(x * USUAL.decode.ceiling_tps), 1.11, 1.09),
    ("above-ceiling", "weights that a cache may hold", with_format, "Q8_0", "Q4_0"),
    ("prefill-below-roofline", "noise", lambda x: builds(SLOW_TPS, spread=x * SLOW_TPS), 0.29, 0.31),
    ("cpu-fallback", "fastest", lambda x: at_cpu_speed(x * CPU.prefill.expected_high_tps), 0.99, 1.01),
    ("cpu-fallback", "slowest", lambda x: at_cpu_speed(x * CPU.prefill.alarm_tps), 0.26, 0.24),
    ("few-threads", "half of 16 cores", lambda n: bench(60, n_gpu_layers=0, n_threads=n), 7, 8),
    ("prefill-not-batched", "most", lambda tps: timings(tps, 100), 119, 121),
    ("prefill-not-batched", "least", lambda tps: timings(tps, 100), 81, 79),
    ("prefill-not-batched", "setting", lambda n: bench(n_batch=n), 1, 2),
    (
        "prefill-not-batched",
        "depth",
        lambda n: bench(52) + bench(50, n_prompt=0, n_gen=128, n_depth=n),
        0,
        1024,
    ),
    ("prefill-slower-than-decode", "most", lambda tps: timings(tps, 100), 79, 81),
    ("does-not-fit", "cache", lambda n: ON_THE_GPU + request(1, cached=150_000, reply=n), 16_000, 8000),
    ("depth-slowdown", "kept", lambda x: deepening((8192, x * PROMISED_DEEP_TPS)), 0.49, 0.51),
    ("depth-slowdown", "four times 576", lambda n: deepening((n - 576, 40)), 2304, 2303),
    ("depth-slowdown", "context", lambda n: deepening((n - 24, 40), prompt=16, reply=16), 1024, 1023),
    ("depth-slowdown", "most runs", lambda n: deepening((8192, 120), *[(8192, 40)] * n), 2, 1),
    ("cold-start", "slower", lambda tps: requests([tps, 150, 150]), 99, 101),
    ("cold-start", "quartile", lambda tps: requests([100, 200, tps, tps, 200, 200]), 151, 149),
    ("throttling", "runs", lambda n: requests([100, 90, 80, 70, 60, 50][:n]), 6, 5),
    ("throttling", "last third", lambda tps: requests([101, 99, 92, 91, tps, 84]), 85.8, 86.2),
    ("throttling", "12 of 15 pairs", lambda tps: requests([99, 100, tps, 92, 80, 81]), 82, 80.5),
    ("throttling", "middle third", lambda tps: requests([100, 90, tps, 94, 80, 79]), 95, 97),
    ("changed-within-log", "gap", lambda tps: requests([tps, 100]), 141, 139),
    ("changed-within-log", "benchmark's gap", lambda tps: builds(tps, 8000), 9240, 9160),
    ("changed-within-log", "spread", lambda spread: builds(9000, 7500, spread=spread), 520, 540),
    ("changed-within-log", "scatter", lambda tps: requests([tps, 185, 150, 100, 100]), 220, 230),
    ("changed-within-log", "runs", lambda n: requests([125] * (n - 2) + [80] * 2), 60, 61),
    ("changed-within-log", "builds", lambda n: builds(*[9000] * (n - 1), 7000), 3, 4),
    ("changed-within-log", "short prompts", lambda n: prompts(n, n), 64, 63),
    ("changed-within-log", "like short prompts", lambda n: prompts(100, n), 191, 192),
    ("changed-within-log", "like long prompts", lambda n: prompts(256, n), 468, 469),
    ("prompt-reprocessing", "turns", lambda n: chat(CHAT[:n]), 4, 3),
    ("prompt-reprocessing", "prompt", lambda n: chat([380, n, 700, 900]), 512, 511),
    ("prompt-reprocessing", "holds the reply", lambda n: chat([2000, n, 2400, 2650]), 2128, 2127),
    ("prompt-reprocessing", "growth", lambda n: chat([2000, n, 3000, 3200]), 2790, 2810),
    ("prompt-reprocessing", "cached", lambda n: chat(CHAT, cached=n), 219, 221),
    ("prompt-reprocessing", "other requests", lambda n: chat(CHAT + [600] * n), 1, 2),
    ("model-reloaded", "wait", lambda load: ollama(load) * 3, "1.5s", "1.499s"),
    ("model-reloaded", "requests", lambda n: ollama("4s") * n, 3, 2),
    ("small-batch", "batch", lambda n: bench(n_ubatch=n), 63, 64),
    ("small-batch", "one token", lambda n: bench(n_ubatch=n), 2, 1),
    ("small-batch", "prompt", lambda n: bench(n_ubatch=16, n_prompt=n), 64, 63),
    ("sampling-cost", "share", lambda ms: sampled(ms) + timings(4000, 10, tag="llama_print_timings"), 16, 14),
    ("poor-drafting", "acceptance", lambda n: ON_THE_GPU + drafting(n, draft_tokens=None), 29, 30),
]

# A rule, a log, figures that the finding must state, its runs, and the seconds lost.
FIGURES = [
    (
        "does-not-fit",
        bench(
            n_cpu_moe=61,
            cpu_info="AMD Ryzen AI Max+ 395",
            model_filename="DeepSeek-V3-Q4_K_M.gguf",
            **{"model_type": "", "model_n_params": 0, "model_size": 0},
        ),
        "which takes 128 GiB at most",
        1,
        None,
    ),
    (
        "prefill-slower-than-decode",
        "".join(timings(tps, 50) for tps in (32, 8, 20, 16)),
        "at 16.0 tokens/s",
        4,
        16 + 64 + 25.6 + 32 - 4 * 10.24,
    ),
    (
        "throttling",
        requests([101, 99, 92, 91, 80, 64]),
        "drops by 28% over 6 similar runs, from 100.0 tokens/s to 72.0",
        2,
        128 / 80 + 128 / 64 - 2 * 128 / 100,
    ),
    (
        "cold-start",
        requests([20, 40, 50, 90]),
        "the 3 similar runs after it, whose median is 50",
        1,
        6.4 - 2.56,
    ),
    (
        "prefill-slower-than-decode",
        timings(20, 50),
        "took 25.6 s as a prompt, and would take 10.2 s",
        1,
        15.36,
    ),
    (
        "prefill-not-batched",
        ON_THE_GPU + timings(128, 125),
        f": {512_000 / USUAL.prefill.expected_tps:.3g} ms, not 4.00 s",
        1,
        4 - 512 / USUAL.prefill.expected_tps,
    ),
    (
        "decode-below-roofline",
        decoding(0.2 * USUAL.decode.ceiling_tps),
        "20% of its ceiling",
        1,
        128 / (0.2 * USUAL.decode.ceiling_tps) - 128 / USUAL.decode.expected_tps,
    ),
    ("above-ceiling", decoding(1.5 * USUAL.decode.ceiling_tps), "1.50× its ceiling", 1, None),
    (
        "depth-slowdown",
        deepening((8192, PROMISED_DEEP_TPS / 4)),
        "keeps 25% of the predicted speed",
        1,
        3 * 128 / PROMISED_DEEP_TPS,
    ),
    ("changed-within-log", requests([100, 100, 64, 64]), "36% slower, while prefill is unchanged", 2, 1.44),
    ("prompt-reprocessing", chat(CHAT), "2,650 tokens in the last", 3, (2000 + 2200 + 2400) / 4000),
    ("model-reloaded", ollama("9s") + ollama("4s") * 2, "2 requests after the first", 2, 8),
    ("incomplete-offload", header(offloaded=20) + timings(), "Only 20 of 33 layers", 1, None),
    (
        "does-not-fit",
        ON_THE_GPU + request(1) + request(2, cached=200_000 - 640),
        "the KV cache of 200,000 tokens (26.2 GB) exceed the 25.8 GB",
        1,
        None,
    ),
]

# A log with layers on the CPU, and whether a full offload is worth a promise.
PROMISES = [
    (header(offloaded=30) + timings(9000, USUAL.decode.expected_tps / gain), gain > 1.1)
    for gain in (1.2, 1.0)
]


def cases(rows):
    """Each row is a rule, a name for the case, and the test's arguments after the rule."""
    return [pytest.param(rule, *rest, id=f"{rule}-{name}") for rule, name, *rest in rows]


PAIRS = [(rule, name, log(firing), log(silent)) for rule, name, log, firing, silent in THRESHOLDS]


@pytest.mark.parametrize(("rule", "firing", "silent"), cases(PAIRS))
def test_a_rule_fires_on_one_side_of_its_threshold(rule, firing, silent):
    assert [rule in {finding.rule for finding in diagnosed(text)} for text in (firing, silent)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("rule", "text", "stated", "runs", "lost_s"), FIGURES, ids=[row[0] for row in FIGURES]
)
def test_a_finding_states_the_figures_worked_by_hand(rule, text, stated, runs, lost_s):
    (finding,) = (finding for finding in diagnosed(text) if finding.rule == rule)
    assert stated in " ".join((finding.message, *finding.evidence, finding.next_step))
    assert (len(finding.ids_of(RUNS)), finding.lost_s) == (runs, lost_s and pytest.approx(lost_s, rel=1e-3))


def test_a_stored_run_is_flagged_in_its_slow_phase_and_loses_time_only_where_judged(
    roofwatch, store_path, tmp_path
):
    runs = timings(20_000, 50) + timings(1500, 190) + timings(20_000, 50, reply=15)
    (tmp_path / "runs.log").write_text(ON_THE_GPU + runs)
    roofwatch("ingest", tmp_path / "runs.log")
    stored = Workspace.of(Store(store_path)).rows("SELECT * FROM runs ORDER BY line")
    assert [(run["prefill_flagged"], run["decode_flagged"], run["flagged"]) for run in stored] == [
        (False, True, True),
        (True, False, True),
        (False, False, False),
    ]
    assert [run["lost_s"] for run in stored] == pytest.approx(
        [128 / 50 - 128 / USUAL.decode.expected_tps, 512 / 1500 - 512 / USUAL.prefill.expected_tps, 0],
        rel=1e-3,
    )


def test_a_name_that_fits_two_devices_is_flagged_only_where_it_is_slow_for_both():
    deployments = (
        estimate("Llama-3-8B", "Q4_K_M", name).deployment for name in ("rtx-3060-12gb", "rtx-4090")
    )
    slow, fast = (predict(deployment, "decode", 128, [0, 4096]) for deployment in deployments)
    both = covering([slow, fast])
    sources = dict.fromkeys(("alarm_tps", "expected_low_tps", "expected_tps"), slow)
    for speed, source in (sources | {"expected_high_tps": fast, "ceiling_tps": fast}).items():
        assert list(getattr(both, speed)) == list(getattr(source, speed))


@pytest.mark.parametrize(("text", "is_promised"), PROMISES, ids=["gain", "none"])
def test_a_speed_is_promised_only_for_a_fix_that_gains_a_tenth(text, is_promised):
    (finding,) = (finding for finding in diagnosed(text) if finding.rule == "incomplete-offload")
    assert ("expect about" in finding.next_step) == is_promised


def test_a_run_is_judged_by_its_own_log_whatever_is_stored_beside_it():
    debug = "warning: debug build, performance may be affected\n"
    rules = {
        decoding(150): set(),
        debug + decoding(151): {"debug-build"},
        decoding(100): set(),
        debug + decoding(152): {"debug-build"},
        decoding(153): set(),
        decoding(150) + timings(9000, 100): {"changed-within-log"},
    }
    assert {text: {finding.rule for finding in diagnosed(text)} for text in rules} == rules

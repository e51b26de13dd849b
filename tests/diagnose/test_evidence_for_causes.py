"""A cause needs a line, a setting, or a fit to both phases that the machine allows. Inputs are constructed."""

import json
import random
import re

import pytest

from estimator import estimate
from roofwatch.diagnose.findings import advise
from tests.diagnose.test_causes import (
    ON_A_CPU,
    ON_A_FULL_GPU,
    ON_THE_GPU,
    PS_ROW,
    SMALL_CORES,
    bench,
    features,
    metadata,
    on,
    sampling_within,
)
from tests.diagnose.test_run_rules import chat
from tests.ingest.constructed_runtimes import printed
from tests.logs import ROOT, diagnosed, drafting, header, observer, read, request, timings

UNKNOWN = "The log does not show why."
GUESSES = re.compile(r"socket|numa|paged|disk|Resizable|layers on the CPU|PCIe|channels|[Hh]eat")
PHONE = on("Galaxy S24 Ultra", "xnnpack", quant="8da4w")
VULKAN_CARD = on("RX 7900 XTX", "vulkan", "Qwen3-8B", "Q4_K_M")
SPLIT = estimate("Qwen3-32B", "Q4_K_M", "rtx-4090", cpu_layers=16, prompt_tokens=512, generated_tokens=128)
WHOLE = estimate("Qwen3-32B", "Q4_K_M", "rtx-4090", prompt_tokens=512)


def fault(name):
    return (ROOT / "tests/fixtures/faults" / f"{name}.log").read_text(encoding="utf-8")


def on_a_4090(name):
    return "# roofwatch: model=Qwen3-8B quant=Q4_K_M device=rtx-4090\n" + fault(name)


def table(prefill_tps, decode_tps):
    row = "| llama 3B Q4_0 | 1.87 GiB | 3.21 B | CPU | 6 | {} | {:.2f} ± 0.02 |\n".format
    heads = "| model | size | params | backend | threads | test | t/s |\n|---|---|---|---|---|---|---|\n"
    return heads + row("pp512", prefill_tps) + row("tg128", decode_tps)


def sagging(prefill_rates, decode_rates):
    return "".join(
        request(task, *rates) for task, rates in enumerate(zip(prefill_rates, decode_rates, strict=True))
    )


DEBUG = "warning: debug build, performance may be affected\n"
FALLING = [50, 49, 46, 44, 40, 38, 36]
RANDOM = random.Random(0)
# Machines with room to spare, at any slow speed.
ROOMY = [
    setup + timings(10 ** RANDOM.uniform(2.8, 3.8), 10 ** RANDOM.uniform(-1, 0.4))
    for setup in (ON_A_CPU, VULKAN_CARD, ON_THE_GPU, header(), on("M3 Max", "metal", "Qwen3-8B"))
    for _ in range(3)
]
# A slow decode that nothing explains, and the measurement that would.
UNEXPLAINED = {
    "phone": (PHONE + fault("made-phone-slow"), "ETDump"),
    "phone with llama.cpp": (on("Galaxy S24 Ultra") + timings(100, 2), "cool"),
    "one socket": (ON_A_CPU + timings(100, 3), "`roofwatch probe`"),
    "roomy Vulkan card": (VULKAN_CARD + timings(2000, 35), "how many layers are offloaded"),
    "offloaded Vulkan card": (
        bench(9000, backends="Vulkan") + bench(20, backends="Vulkan", n_prompt=0, n_gen=128),
        "GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM",
    ),
    "offloaded CUDA card": (header() + timings(9000, 3), "clocks"),
    "full card, normal prefill": (
        ON_A_FULL_GPU + timings(WHOLE.prefill.expected_tps, SPLIT.decode.expected_tps),
        "how many layers",
    ),
    "full card, no prefill": (
        ON_A_FULL_GPU + timings(900, SPLIT.decode.expected_tps, prompt=5),
        "how many layers",
    ),
    "good drafts": (
        ON_A_FULL_GPU + drafting(70, SPLIT.prefill.expected_tps, SPLIT.decode.expected_tps),
        "without speculative decoding",
    ),
    "a little sampling": (PHONE + sampling_within(20_000, 4000), "ETDump"),
    "an operator of prefill": (on_a_4090("llama-fused-op-disabled"), "how many layers"),
}
LOGS = {
    "split": ON_A_FULL_GPU + timings(SPLIT.prefill.expected_tps, SPLIT.decode.expected_tps),
    "spilled": bench(100, gpu_info="NVIDIA GeForce RTX 4060")
    + bench(3, gpu_info="NVIDIA GeForce RTX 4060", n_prompt=0, n_gen=128),
    "poor drafts": on_a_4090("llama-draft-low-acceptance"),
    "converted": on_a_4090("llama-fa-f16-fallback"),
    "converted, no command": on_a_4090("llama-fa-f16-fallback-no-command"),
    "converted, no timing": "".join(fault("llama-fa-f16-fallback").splitlines(keepends=True)[:3]),
    "old mixed cache": bench(200, type_k="q8_0", type_v="q4_0", build_number=10178),
    "new mixed cache": bench(200, type_k="q8_0", type_v="q4_0", build_number=11469),
    "new iq4_nl cache": bench(200, type_k="iq4_nl", type_v="iq4_nl", build_number=11469),
    "debug": on_a_4090("llama-debug-build"),
    "sampling": fault("llama-sampling-time"),
    "old sampling": fault("llama-sampling-time-old-control"),
    "sampling once": fault("llama-sampling-time")
    + fault("llama-sampling-time").replace("9000.00", "  20.00"),
    "sampling on a phone": fault("executorch-android-threads"),
    "mostly sampling": PHONE + sampling_within(8000, 6800),
    "truncated": fault("ollama-truncation-limit"),
    "eager": fault("sglang-1.0-server"),
    "rebuilt table": DEBUG + table(9, 4) + table(72, 14),
    "rebuilt records": DEBUG + bench(900) + bench(9000),
    "one process": DEBUG + bench(900) + bench(900, n_prompt=1024),
    "debug second": table(72, 14) + "cmake -DCMAKE_BUILD_TYPE=Debug ..\n" + table(9, 4),
    "offloaded later": PS_ROW("42%/58% CPU/GPU") + timings(300, 9) + PS_ROW("100% GPU") + timings(3000, 9),
    "two torchao runs": printed("torchao", "int8wo", "int8dq") + printed("torchao"),
    "two offloads": "".join(
        f"{header(offloaded=20)}llama_context: n_ctx = {tokens}\n{timings(300, 20)}"
        for tokens in (262144, 16384)
    ),
    "exported again": metadata("use_kv_cache", 0) + observer() + metadata("use_kv_cache", 1) + observer(90),
    "slow prefill": bench(500) + bench(150, n_prompt=0, n_gen=128),
    "slow prefill, rare cache": bench(500, backends="Vulkan", type_v="iq4_nl")
    + bench(150, backends="Vulkan", type_v="iq4_nl", n_prompt=0, n_gen=128),
    "slow prefill, drafts": ON_THE_GPU + drafting(70, 500, 150),
    "both sag": sagging([100 * tps for tps in FALLING], FALLING),
    "decode sags": sagging([4000] * 7, FALLING),
    "sag without AVX2": ON_A_CPU + features("SSE3 AVX") + sagging([4 * tps for tps in FALLING], FALLING),
    "mac at CPU speed": on("M3 Max", "metal", "Llama-3-8B").replace(" backend=metal", "") + timings(30, 6),
    "slow MLX": '# roofwatch: model=Llama-3-8B quant=4bit device="M3 Max" runtime=mlx\n' + timings(30, 6),
    "llama.cpp unbatched": timings(52, 50),
    "export unbatched": observer(700),
    "four-core board": printed("rkllm", "16.00", "0.20").replace("RK3588", "RK3562") + SMALL_CORES,
    "chat": chat([2000, 2200, 2400, 2650]),
    "few threads in a VM": ON_A_CPU + features("AVX2").replace("4 / 8", "4 / 4") + timings(100, 10),
}


def findings_by_rule(text):
    return {finding.rule: finding for finding in diagnosed(LOGS.get(text, text))}


def said(findings):
    return " ".join(f"{one.message} {one.likely_cause} {one.next_step}" for one in findings.values())


@pytest.mark.parametrize(("text", "measurement"), UNEXPLAINED.values(), ids=UNEXPLAINED)
def test_an_unexplained_decode_gets_a_measurement_and_no_cause(text, measurement):
    findings = findings_by_rule(text)
    slow = findings["decode-below-roofline"]
    assert (slow.likely_cause, slow.caused_by) == (None, None)
    assert slow.next_step.startswith(UNKNOWN)
    assert measurement in slow.next_step
    assert not GUESSES.search(said(findings))


@pytest.mark.parametrize("text", ROOMY, ids=range(len(ROOMY)))
def test_no_rate_alone_gives_a_cause(text):
    assert findings_by_rule(text)["decode-below-roofline"].likely_cause is None


@pytest.mark.parametrize(
    ("log", "fit"), [("split", "about 16 of 64 layers on the CPU"), ("spilled", "over PCIe")]
)
def test_a_fit_to_both_phases_on_a_full_card_is_named(log, fit):
    assert fit in findings_by_rule(log)["decode-below-roofline"].likely_cause


@pytest.mark.parametrize(
    ("log", "cause", "words"),
    [
        ("poor drafts", "poor-drafting", "only 10% of its drafted tokens"),
        ("converted", "cache-converted", "q8_0 K cache with a q4_0 V cache"),
        ("converted, no command", "cache-converted", "converts both to f16"),
        ("debug", "debug-build", "debug build"),
        ("mostly sampling", "sampling-cost", "85% of the decode time"),
    ],
)
def test_a_line_is_the_only_explanation_of_the_slow_decode(log, cause, words):
    findings = findings_by_rule(log)
    assert words in findings[cause].message
    assert findings["decode-below-roofline"].caused_by == cause
    assert not findings.keys() & {"attention-on-cpu", "cpu-fallback"}
    assert UNKNOWN not in findings["decode-below-roofline"].next_step
    assert not GUESSES.search(said(findings))


def test_an_unfused_operator_explains_its_own_phase():
    findings = findings_by_rule(UNEXPLAINED["an operator of prefill"][0])
    assert findings["prefill-below-roofline"].caused_by == "fused-operator-off"


def test_attention_leaves_the_gpu_only_in_builds_where_it_did():
    logs = ("old mixed cache", "new iq4_nl cache", "new mixed cache", "converted, no timing")
    assert ["attention-on-cpu" in findings_by_rule(log) for log in logs] == [True, True, False, False]


def test_the_acceptance_is_kept():
    timed = {"prompt_n": 20, "prompt_ms": 10, "predicted_n": 50, "predicted_ms": 900}
    response = json.dumps({"timings": timed | {"draft_n": 40, "draft_n_accepted": 10}})
    logs = (fault("llama-draft-low-acceptance"), drafting(0), drafting(101), response, request(1))
    assert [read(text).runs[0].draft_acceptance for text in logs] == [0.1, 0, None, 0.25, None]


@pytest.mark.parametrize(
    ("log", "words", "lost_s"),
    [
        ("sampling", "9.00 s, or 35.3 ms a token", 9),
        ("old sampling", "9.00 s, or 35.3 ms a token", 9),
        ("sampling on a phone", "12.5 ms a token: 50% of the decode time", 1.5),
    ],
)
def test_sampling_is_divided_by_the_generated_tokens(log, words, lost_s):
    finding = findings_by_rule(log)["sampling-cost"]
    assert words in finding.message
    assert finding.lost_s == pytest.approx(lost_s)


@pytest.mark.parametrize(
    ("log", "rule", "runs"),
    [
        ("rebuilt table", "debug-build", [0, 1]),
        ("rebuilt records", "debug-build", [0]),
        ("one process", "debug-build", [0, 1]),
        ("debug second", "debug-build", [2, 3]),
        ("offloaded later", "incomplete-offload", [0]),
        ("two torchao runs", "dynamic-activations", [0]),
        ("two offloads", "oversize-context", [0]),
        ("exported again", "no-kv-cache", [0]),
        ("sampling once", "sampling-cost", [0]),
    ],
)
def test_a_line_holds_for_its_own_runs_alone(roofwatch, tmp_path, log, rule, runs):
    (tmp_path / "test.log").write_text(LOGS[log], encoding="utf-8")
    findings = roofwatch("check", tmp_path / "test.log", "--json").json["findings"]
    assert [sorted(one["runs"]) for one in findings if one["rule"] == rule] == [runs]


def test_a_line_outranks_an_inference():
    rules = list(findings_by_rule("sag without AVX2"))
    assert rules.index("slow-cpu-build") < rules.index("throttling")


@pytest.mark.parametrize(
    ("rule", "named", "unnamed"),
    [
        ("throttling", "both sag", "decode sags"),
        ("prefill-below-roofline", "slow prefill", "slow prefill, rare cache"),
        ("prefill-below-roofline", "slow prefill", "slow prefill, drafts"),
        ("prefill-not-batched", "export unbatched", "llama.cpp unbatched"),
    ],
)
def test_a_pattern_names_its_cause_only_where_that_can_be(rule, named, unnamed):
    assert findings_by_rule(named)[rule].likely_cause
    assert findings_by_rule(unnamed)[rule].likely_cause is None
    assert findings_by_rule(unnamed)[rule].next_step.startswith(UNKNOWN)


def test_the_client_is_not_blamed_for_a_prompt_that_was_evaluated_again():
    assert findings_by_rule("chat")["prompt-reprocessing"].likely_cause is None


def test_advice_suits_the_machine():
    step = findings_by_rule("mac at CPU speed")["cpu-fallback"].next_step
    assert "GGML_METAL" in step
    assert "CUDA" not in step
    assert "cpu-fallback" not in findings_by_rule("slow MLX")
    assert findings_by_rule("four-core board")["decode-below-roofline"].caused_by is None
    assert "few-threads" not in findings_by_rule("few threads in a VM")


def test_ollamas_limit_is_not_called_the_context():
    message = findings_by_rule("truncated")["context-overflow"].message
    assert message == "A prompt of 9,000 tokens did not fit the context, and was cut to 2,050."


def test_sglang_is_told_flags_that_it_still_has():
    finding = findings_by_rule("eager")["eager-mode"]
    assert re.findall(r"--[\w-]+", finding.next_step) == [
        "--disable-decode-cuda-graph",
        "--cuda-graph-max-bs-decode",
    ]
    assert any("'disable_decode_cuda_graph': True" in line for line in finding.evidence)


@pytest.mark.parametrize(
    ("runtime", "setting", "spelling"),
    [
        ("koboldcpp", "flash-attention", "--noflashattention"),
        ("tensorrt-llm", "cache-memory", "--kv_cache_free_gpu_memory_fraction"),
        ("mlx", "cache-type", "--quantized-kv-start 0"),
        ("mlx", "context", "overwrites the oldest tokens"),
        ("torchao", "weight-only", "Int8WeightOnlyConfig"),
    ],
)
def test_advice_names_todays_flag(runtime, setting, spelling):
    assert spelling in advise(runtime, "any", f"{{{setting}}}")


def test_a_later_ollama_ps_ends_a_split_whatever_model_it_lists():
    later = "$ ollama ps\nNAME\n" + PS_ROW("100% GPU").replace("llama3:8b", "mine-8k:latest")
    log = read(PS_ROW("42%/58% CPU/GPU") + timings(300, 9) + later + timings(3000, 90))
    (split,) = log.notices
    assert log.runs[0].line < split.last_line < log.runs[1].line


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("named", "own", "other", "share"),
    [
        ("ollama run llama3:8b", "100% GPU", "llama3:70b 42%/58% CPU/GPU", None),
        ("ollama run llama3", "100% GPU", "nomic-embed-text:latest 100% CPU", None),
        ("Llama-3-8B Q4_K_M", "100% GPU", "qwen3:32b 42%/58% CPU/GPU", None),
        ("ollama run llama3:8b", "10%/90% CPU/GPU", "llama3:70b 42%/58% CPU/GPU", "10"),
        ("ollama run llama3:8b", "10%/90% CPU/GPU", "nomic-embed-text:latest 100% GPU", "10"),
    ],
)
def test_a_row_of_ollama_ps_is_about_its_own_model(named, own, other, share, order):
    tag, processor = other.split(" ", 1)
    rows = "".join([PS_ROW(own), PS_ROW(processor).replace("llama3:8b", tag)][::order])
    for parts in ([rows, f"{named}\n", timings(3000, 40)], [f"{named}\n", timings(3000, 40), rows]):
        findings = findings_by_rule("On my RTX 3090:\n" + "".join(parts))
        assert re.findall(r"keeps (\d+)%|on the CPU alone", said(findings)) == [share] * bool(share)
        assert "RTX 3090" in findings["decode-below-roofline"].subject

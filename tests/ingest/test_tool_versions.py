"""What the tools' newest versions print. The inputs were constructed from their format strings."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.constructed import android_metrics
from tests.ingest.constructed_runtimes import printed
from tests.logs import ROOT, figures, observer, read, request, summary

TURN = "[ Prompt: 900.0 t/s | Generation: 95.0 t/s ]\n"


def log_of(name, old="", new=""):
    text = (ROOT / "tests" / "fixtures" / "faults" / name).read_text(encoding="utf-8")
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("kobold-processed-line.log", [(2181, 3207.35, 200, 37.66)]),
        ("sglang-server-batch.log", [(16384, 32768, 4096, 1511.11)]),
        ("sglang-model-batch.log", [(4096, 10240, 512, 320)]),
        ("ollama-mtp.log", [(2000, 5000, 256, 128)]),
        ("ollama-bench.csv", [(512, 5000, None, None), (None, None, 200, 140)]),
        ("executorch-minibench.json", [(None, None, None, 42.1)]),
        ("executorch-ios-xctest.log", [(None, None, None, 41.2)]),
        ("openvino-chat-mode.log", [(100, 185.19, 128, 20)]),
    ],
)
def test_each_gives_its_runs_and_nothing_else(name, runs):
    log = read(log_of(name))
    assert (figures(log), log.kernels, log.warnings) == (runs, [], [])


@given(st.integers(2, 10**5), st.integers(0, 10**5), st.integers(2, 4000), st.floats(5, 9000))
def test_koboldcpp_counts_what_it_processed_and_the_rest_is_depth(prompt, cached, reply, tps):
    seconds = max(prompt / tps, 0.01)
    log = read(
        f"CtxLimit:{cached + prompt + reply}/262144, Init:0.01s, Processed:{prompt} in {seconds:.2f}s "
        f"({prompt / seconds:.2f}T/s), Generated:{reply}/4096 in {reply / 20:.2f}s (20.00T/s), Total:9.00s\n"
    )
    (run,) = log.runs
    assert (run.prompt_tokens, run.depth, run.generated_tokens, log.warnings) == (prompt, cached, reply, [])


def test_sglangs_settings_are_the_same_as_a_dict():
    old, new = (
        read(log_of(f"sglang-{name}.log")).intervals[0] for name in ("0.5-server-control", "1.0-server")
    )
    assert new.setup == old.setup
    assert (new.setup.model, new.setup.quant, new.setup.device_count) == ("Qwen3-32B", "FP8", 4)


@pytest.mark.parametrize(
    ("setting", "is_eager"),
    [
        ("'disable_decode_cuda_graph': True", True),
        ("'cuda_graph_backend_decode': 'disabled'", True),
        ("'disable_decode_cuda_graph': False", False),
    ],
)
def test_only_decodes_graphs_make_sglang_eager(setting, is_eager):
    log = read(log_of("sglang-1.0-server.log", "'disable_decode_cuda_graph': True", setting))
    assert (("eager", "1") in log.intervals[0].setup.settings.other) == is_eager


@pytest.mark.parametrize("program", ["benchmark.model_batch", "benchmark.one_batch", "bench_one_batch"])
def test_sglangs_command_holds_under_each_name_and_past_the_notice_of_it(program):
    command, _, output = log_of("sglang-model-batch.log", "benchmark.model_batch", program).partition("\n")
    notice = (
        "FutureWarning: sglang.benchmark.one_batch is renamed to sglang.benchmark.model_batch; the old name"
    )
    (run,) = read(f"{command}\n{notice}\n{output}").runs
    assert (run.setup.model, run.setup.device_count) == ("Qwen3-8B", 2)


@pytest.mark.parametrize("program", ["benchmark.server_traffic", "benchmark.serving", "bench_serving"])
def test_sglangs_load_test_names_its_model(program):
    (load,) = read(log_of("sglang-server-traffic.log", "benchmark.server_traffic", program)).loads
    assert load.setup.model == "Qwen3-8B"


def test_sglangs_batch_keeps_its_size_its_cache_and_its_drafting():
    text = log_of("sglang-server-batch.log")
    plain, cached = read(text).runs[0], read(f"{text}acc_length: 2.50 \ncache hit rate: 0.7500\n").runs[0]
    assert (plain.sequences, plain.ttft_ms, plain.setup.model, plain.speculative) == (
        16,
        500,
        "Qwen3-8B",
        False,
    )
    assert (cached.depth, cached.prompt_tokens, cached.prefill_tps, cached.speculative) == (
        768,
        4096,
        8192,
        True,
    )


def test_mlxs_notice_about_its_command_is_no_new_command():
    notice = "Calling `python -m mlx_lm.generate...` directly is deprecated. Use `mlx_lm.generate...`\n"
    (run,) = read(printed("mlx", "==========\na secret", f"{notice}a secret")).runs
    assert run.setup.model == "Qwen3-8B-4bit"


@pytest.mark.parametrize(
    ("before", "is_speculative"),
    [
        ("llama-cli -m a-7B.gguf --spec-type draft-mtp", True),
        ("llama-cli -m a-7B.gguf -md a-1B.gguf", True),
        ("llama-cli \\\n  --spec-type ngram-mod \\\n  -m a-7B.gguf", True),
        ("llama-cli \\\n  -hf org/a-7B-GGUF \\\n  --spec-type draft-mtp", True),
        (
            "common_speculative_init_result: creating MTP draft context against the target model 'a.gguf'",
            True,
        ),
        ("llama-cli -m a-7B.gguf --spec-type none", False),
        ("llama-cli -m a-7B.gguf\nWould --spec-type draft-mtp help?", False),
        (
            "llama-cli -m a-7B.gguf --spec-default\nsrv load_model: speculative decoding not supported by this",
            False,
        ),
    ],
)
def test_llama_cli_drafts_where_its_command_or_its_header_says_so(before, is_speculative):
    log = read(f"{before}\n{TURN}llama-cli -hf org/a-7B-GGUF\n{TURN.replace('95', '45')}")
    assert [run.speculative for run in log.runs] == [is_speculative, False]


def test_the_banner_after_a_command_keeps_its_drafting():
    assert read(log_of("llama-cli-mtp.log")).runs[0].speculative


@pytest.mark.parametrize(("flag", "is_speculative"), [("--spec-type draft-mtp", True), ("", False)])
def test_ollama_drafts_where_it_starts_its_server_so(flag, is_speculative):
    (run,) = read(log_of("ollama-mtp-startup-only.log", "--spec-type draft-mtp", flag)).runs
    assert run.speculative == is_speculative


@pytest.mark.parametrize(
    ("announced", "cache_type"), [("creating MTP draft context", "q8_0"), ("again", "f16")]
)
def test_a_second_context_replaces_the_first_unless_it_is_the_drafts(announced, cache_type):
    (run,) = read(log_of("llama-mtp-second-context.log", "creating MTP draft context", announced)).runs
    assert (run.setup.settings.key_cache_type, run.setup.settings.value_cache_type) == (
        cache_type,
        cache_type,
    )


@pytest.mark.parametrize("is_reply_first", [False, True])
def test_a_request_in_ollamas_log_and_its_reply_are_one_run(is_reply_first):
    server, prompt, client = log_of("ollama-mtp.log").partition("$ ")
    (run,) = read(prompt + client + server if is_reply_first else server + prompt + client).runs
    assert (run.setup.model, run.setup.runtime, run.setup.device) == (
        "qwen3.5:27b",
        "ollama",
        "NVIDIA GeForce RTX 4090",
    )
    assert (run.speculative, run.load_ms, run.draft_acceptance) == (True, 100, 0.1)


def test_a_reply_that_took_another_time_is_another_run():
    text = log_of("ollama-mtp.log", "2s\neval rate:            128.50", "2.01s\neval rate: 127.86")
    assert [run.format for run in read(text).runs] == ["llama-server", "ollama"]


def test_each_of_a_servers_requests_stands_for_one_reply():
    reply = '{"model":"qwen3:8b","eval_count":128,"eval_duration":1024000000}\n'
    assert len(read(request(1) + reply + reply).runs) == 2


@pytest.mark.parametrize("name", ["ollama-bench.csv", "ollama-bench-half-on-gpu.log"])
@pytest.mark.parametrize(
    ("vram", "on_cpu", "backend"),
    [("1500000000", [75, 75], None), ("6000000000", [], None), ("0", [], "cpu")],
)
def test_ollamas_bench_header_shows_the_offload(name, vram, on_cpu, backend):
    log = read(log_of(name, "VRAM: 3000000000", f"VRAM: {vram}"))
    assert [notice.values["cpu"] for notice in log.notices] == on_cpu
    assert {(run.setup.quant, run.setup.backend) for run in log.runs} == {("Q4_K_M", backend)}


def test_executorchs_apps_name_the_model_and_the_phone():
    (android,), (ios,) = (
        read(log_of(f"executorch-{name}")).runs for name in ("minibench.json", "ios-xctest.log")
    )
    named = android.setup
    assert (named.model, named.backend, named.quant, named.device) == (
        "llama3_2_1b",
        "xnnpack",
        "8da4w",
        "SM-S928B",
    )
    assert android.load_ms == 900.5
    assert (ios.setup.model, ios.setup.device, ios.samples_tps) == (
        "llama3_2_1b",
        "iPhone16,1",
        (41, 41.5, 41.1),
    )


def test_each_of_the_android_apps_benchmarks_is_a_run_or_a_warning():
    metrics = [
        *android_metrics(800, 30),
        *android_metrics(900, 0),
        *android_metrics(700, 20, "Pixel 9")[::-1],
    ]
    log = read(json.dumps(metrics))
    assert [(run.load_ms, run.decode_tps, run.setup.device) for run in log.runs] == [
        (800, 30, "SM-S928B"),
        (700, 20, "Pixel 9"),
    ]
    assert len(log.warnings) == 1


@pytest.mark.parametrize("words", ["to 5 threads", "with num threads = 5"])
def test_executorchs_thread_count_is_read_in_both_forms(words):
    (run,) = read(f"Resetting threadpool {words}\n{observer()}").runs
    assert run.setup.settings.threads == 5


def sampled(sampling_ms, execution_ms=None, decode_ms=2000):
    times = {"aggregate_sampling_time_ms": sampling_ms, "aggregate_model_execution_time_ms": execution_ms}
    return observer(decode_ms=decode_ms).replace("}", f",{json.dumps(times)[1:]}")


@pytest.mark.parametrize(
    ("text", "percents"),
    [
        (sampled(1000), [50]),
        (summary().replace("0.010000", "0.500000"), [25]),
        (sampled(500) + summary().replace("0.010000", "0.500000"), [25]),
        (sampled(1900, execution_ms=190), [95]),
        (sampled(20), []),
        (sampled(140733463036888), []),
        (sampled(1990), []),
        (sampled(1000, execution_ms=2050), []),
        ("".join(sampled(60 * turn, decode_ms=2000 + turn) for turn in range(1, 9)), []),
    ],
    ids=[
        "json",
        "summary",
        "both",
        "borne out",
        "little",
        "garbage",
        "whole run",
        "belied",
        "summed over turns",
    ],
)
def test_executorchs_sampling_time_counts_where_it_fits_into_the_run(text, percents):
    assert [notice.values["percent"] for notice in read(text).notices] == percents


def test_llama_benchs_new_types_and_its_repack_column():
    runs = read(
        log_of("llama-bench-f8-rpk.log", "|   1 |           tg128 |        350", "| 0 | tg128 | 350")
    ).runs
    assert [(run.setup.model, run.setup.quant, run.setup.settings.other) for run in runs] == [
        ("qwen3 8B", "F8_E4M3", ()),
        ("qwen3 8B", "Q2_0", ()),
        ("qwen3 8B", "Q1_0", (("repack", "0"),)),
    ]


def test_onnx_runtimes_peak_memory_is_read_however_far_below():
    rest = "E2E generation (entire generation loop):\n" + "\tavg (ms):       3815\n" * 9
    (run,) = read(log_of("onnxruntime-peak-memory.log", "Peak", f"{rest}Peak")).runs
    assert run.memory_mb == pytest.approx(3221.225472)


@pytest.mark.parametrize(
    ("prefix", "ttft_ms", "depth"), [("[C0][P0]", 540, 0), ("[C0][P1]", 540, None), ("[P1]", 5.4, 0)]
)
def test_openvinos_first_latency_is_for_each_token_only_in_a_chat(prefix, ttft_ms, depth):
    (run,) = read(log_of("openvino-chat-mode.log", "[C0][P0]", prefix)).runs
    assert (run.ttft_ms, run.depth) == (pytest.approx(ttft_ms), depth)


@pytest.mark.parametrize(
    ("before", "is_speculative"),
    [
        ("vllm serve Qwen/Qwen3-8B --spec-method eagle3", True),
        ("vllm serve Qwen/Qwen3-8B --spec-model org/draft", True),
        ("vllm serve Qwen/Qwen3-8B --spec-tokens 3", True),
        ("args: Namespace(model='Qwen/Qwen3-8B', speculative_config=None, spec_method='mtp')", True),
        ("args: Namespace(model='Qwen/Qwen3-8B', speculative_config=None, spec_method=None)", False),
    ],
)
def test_vllm_drafts_under_any_of_its_flags(before, is_speculative):
    statistics = log_of("vllm-0.36-spec-flags.log").partition("\n")[2]
    assert {interval.speculative for interval in read(f"{before}\n{statistics}").intervals} == {
        is_speculative
    }

"""Today's llama.cpp lines, and the programs built on it. All inputs are constructed from their format strings."""

import json

import pytest

from tests.ingest.constructed import BENCH_ROW, BY_FORMAT
from tests.logs import figures, header, read, request, timings

OLLAMA_LINE = "time=2026-08-20T10:00:00.000Z level=INFO source=server.go:42 msg={}\n".format


def progress(task, tokens, tps):
    return f"slot print_timing: id  {task} | task {task} | n_gen = {tokens:6}, tg = {tps:6.2f} t/s, tg_3s =  1.00 t/s\n"


@pytest.mark.parametrize(
    "line",
    [
        "version: 1.0.0-dev (build 10488, commit f5e6915c2)",
        "I cmn  common_param: common_params_print_info: build 10488 (f5e6915c2) with GNU 13.3.0 for Linux x86_64",
    ],
)
def test_the_build(line):
    (run,) = read(f"{line}\n{request(1)}").runs
    assert (run.build, run.commit, run.runtime_year) == ("10488", "f5e6915c2", 2026)


def test_the_banners_file_type():
    text = "model      : Qwen3-8B.gguf\nftype      : Q4_K - Medium\n" + BY_FORMAT["llama-cli"][0]
    assert read(text).runs[0].setup.quant == "Q4_K_M"


def test_a_load_mode_is_a_setting_unless_it_is_the_default():
    rows = "\n".join(json.dumps(BENCH_ROW | {"load_mode": mode}) for mode in ("auto", "dio"))
    assert [run.setup.settings.other for run in read(rows).runs] == [(), (("lm", "dio"),)]


def test_a_meta_device_is_a_tensor_split_over_its_members():
    members = "".join(f"llama_prepare_model_devices: - device {n}: CUDA{n} (NVIDIA L4)\n" for n in (0, 1))
    weights = (
        "load_tensors: offloaded 33/33 layers to GPU\nload_tensors: Meta() model buffer size = 2200.00 MiB\n"
    )
    setup = read(members + weights + request(1)).runs[0].setup
    assert (setup.device, setup.device_count, setup.settings.split) == ("NVIDIA L4", 2, "tensor")


def test_a_bench_table_on_one_line():
    text, runs = BY_FORMAT["llama-bench"]
    log = read(" ".join(text.split()))
    assert (figures(log), log.warnings) == (runs, [])
    assert (log.runs[0].build, log.runs[1].setup.settings.gpu_layers) == ("6100", 99)


def test_progress_lines_give_each_requests_last_figures_unless_one_finished():
    text = progress(0, 100, 50) + progress(1, 100, 30) + progress(0, 250, 48) + progress(2, 100, 60)
    runs = read(text).runs
    assert sorted((run.generated_tokens, run.decode_tps, run.overlapped) for run in runs) == [
        (100, 30, True),
        (100, 60, False),
        (250, 48, True),
    ]
    assert figures(read(text + request(9))) == [(512, 4000, 128, 125)]


def test_kobold_counts_only_the_tokens_that_it_evaluated():
    line = "CtxLimit: 900/4096, Process:0.50s (25.0ms/T = 40.00T/s), Generate:10.00s (100.0ms/T = 10.00T/s)\n"
    (run,) = read("Processing Prompt (3 / 20 tokens)\n" + line).runs
    assert (run.prompt_tokens, run.generated_tokens, run.depth, run.setup.runtime) == (
        20,
        100,
        780,
        "koboldcpp",
    )


def test_kobolds_summary_names_the_model_and_repeats_its_request():
    summary = BY_FORMAT["koboldcpp summary"][0]
    setup = read(summary).runs[0].setup
    assert (setup.model, setup.quant, setup.backend) == ("Phi-2", "Q4_0", "cuda")
    line = (
        "CtxLimit:2048/2048, Amt:100/100, Process:2.00s (974.00T/s), Generate:4.00s (25.00T/s), Total:6.00s\n"
    )
    assert figures(read(line + summary)) == [(1948, 974, 100, 25)]


def test_ollamas_figures_in_bold():
    text = "prompt eval count:    **13 token(s)** <----\n**eval rate:** **37.47** tokens/s\n"
    assert figures(read(text)) == [(13, None, None, 37.47)]


@pytest.mark.parametrize(
    "text",
    [
        "prompt eval count: 1000 token(s)\nprompt eval cached: 900 token(s)\nprompt eval duration: 500ms\n"
        "prompt eval rate: 200.00 tokens/s\neval rate: 20.00 tokens/s\n",
        "prompt eval count: 100 token(s)\nprompt eval cached: 900 token(s)\nprompt eval duration: 500ms\n"
        "prompt eval rate: 200.00 tokens/s\neval rate: 20.00 tokens/s\n",
        '{"prompt_eval_count":1000,"prompt_eval_cached_count":900,"prompt_eval_duration":500000000,'
        '"eval_count":20,"eval_duration":1000000000}',
    ],
)
def test_ollamas_cached_tokens_are_depth_and_no_work(text):
    (run,) = read(text).runs
    assert (run.prompt_tokens, run.prefill_tps, run.depth) == (100, 200, 900)


def test_ollamas_gpu_holds_for_every_model_that_it_loads():
    listed = OLLAMA_LINE('"inference compute" id=GPU-0 library=CUDA description="NVIDIA L4" total="22.5 GiB"')
    loads = (
        OLLAMA_LINE('"starting llama-server"')
        + f"load_tensors: offloaded {layers}/33 layers to GPU\n"
        + request(1)
        for layers in (20, 33)
    )
    setups = [run.setup for run in read(listed + "".join(loads)).runs]
    assert [(setup.runtime, setup.device, setup.settings.gpu_layers) for setup in setups] == [
        ("ollama", "NVIDIA L4", 20),
        ("ollama", "NVIDIA L4", 33),
    ]


def test_llama_cpp_python_is_known_by_its_second_call():
    runs = read(header() + timings() + "Llama.generate: 9 prefix-match hit\n" + timings()).runs
    assert [run.setup.runtime for run in runs] == ["llama-cpp-python"] * 2


def test_experts_on_the_cpu_are_counted_by_the_layers_whose_tensors_were_overridden():
    overrides = "".join(
        f"tensor blk.{layer}.ffn_{part}_exps.weight (108 MiB q4_K) buffer type overridden to CPU\n"
        for layer in range(3)
        for part in ("up", "down")
    )
    text = header().replace("load_tensors: offloaded", f"{overrides}load_tensors: offloaded")
    assert read(text + timings()).runs[0].setup.settings.cpu_expert_layers == 3


def test_experts_on_the_cpu_show_in_the_buffers():
    def cpu_expert_layers(gpu_mib, experts=128):
        lines = (
            *(
                "print_info: file size = 16.00 GiB",
                "print_info: n_layer = 48",
                f"print_info: n_expert = {experts}",
            ),
            "load_tensors: offloaded 49/49 layers to GPU",
            f"load_tensors: CUDA0 model buffer size = {gpu_mib:.2f} MiB",
            f"load_tensors: CPU_Mapped model buffer size = {16384 - gpu_mib:.2f} MiB",
        )
        return read("\n".join([*lines, timings()])).runs[0].setup.settings.cpu_expert_layers

    assert (cpu_expert_layers(4096), cpu_expert_layers(15800), cpu_expert_layers(4096, experts=0)) == (
        36,
        None,
        None,
    )


def test_timings_quoted_in_a_reply_are_no_run():
    text, runs = BY_FORMAT["llama-server-response"]
    assert figures(read(json.dumps(json.loads(text) | {"content": timings()}))) == runs


def test_kobolds_row_split():
    flags = "Flags: NoAVX2=False Threads=8 Cublas_Args=['rowsplit']\nTimestamp: 2024-06-19 21:46:13\n"
    assert read(flags + BY_FORMAT["koboldcpp summary"][0]).runs[0].setup.settings.split == "tensor"


def test_a_long_noisy_test_whose_spread_overflowed_is_not_called_edited():
    """Real figures of b9222: the samples were 4.98, 5.11 and 10.67 s, whose spread is 3.25 s."""
    row = BENCH_ROW | {"n_prompt": 0, "n_gen": 32, "avg_ns": 6918381479, "stddev_ns": 1162729426}
    assert not read(json.dumps(row | {"avg_ts": 5.231901, "stddev_ts": 1.936045})).warnings
    assert read(json.dumps(row | {"avg_ts": 15.231901, "stddev_ts": 1.936045})).warnings

"""What the other runtimes' figures mean, in each form that they have been printed in. Inputs are constructed."""

import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.constructed_runtimes import GENIE_EVENTS, printed
from tests.logs import figures, read

MLX_RATES = "Prompt: 64 tokens, 200.000 tokens-per-sec\nGeneration: 32 tokens, 30.000 tokens-per-sec\n"
WARM_UP = printed("sglang-one-batch", "2.000 s, throughput:   2304.00", "0.800 s, throughput:   5280.00")
SAMPLE = (
    "Sample {} | overall time 2.5 s 80.00 tokens/sec | prefill time 0.5 s decode 100.00 tokens/sec\n".format
)

FORMS = {
    "mlx without counts": (
        "Prompt: hello\nPrompt: 10.500 tokens-per-sec\nGeneration: 28.250 tokens-per-sec\n",
        [(None, 10.5, None, 28.25)],
    ),
    "mlx with one token": (MLX_RATES.replace("32 tokens", "1 tokens"), [(64, 200, 1, None)]),
    "mlx on one line": (MLX_RATES.replace("\n", " "), [(64, 200, 32, 30)]),
    "mlx's relabelled averages, with the sizes in a command of two lines": (
        "mlx_lm.benchmark -p 100 \\\n  -g 10 -b 2\nBefore: prompt_tps=1.500, generation_tps=2.500, peak_memory=1.0\n"
        "After: prompt_tps=3.500, generation_tps=4.500, peak_memory=1.0\n",
        [(200, 1.5, 20, 2.5), (200, 3.5, 20, 4.5)],
    ),
    "mlx's trials without averages": (
        "Timing with prompt_tokens=8, generation_tokens=4.\n"
        "Trial 1:  prompt_tps=10.000, generation_tps=2.000, peak_memory=1.0\n"
        "Trial 2:  prompt_tps=20.000, generation_tps=4.000, peak_memory=1.0\n" * 2,
        [(8, 15, 4, 3)] * 2,
    ),
    "litert's turns": (
        "".join(
            f"{phase} Turn {turn}: Processed {turn}0 tokens in 1m2s duration.\n  {phase} Speed: {turn}.50 tokens/sec.\n"
            for phase in ("Prefill", "Decode")
            for turn in (1, 2)
        )
        + "TextToTokenIds Turns (Total 1 turns):\n    Turn 1: 11.2us, 10 tokens\n",
        [(10, 1.5, 10, 1.5), (20, 2.5, 20, 2.5)],
    ),
    "mlc in 2023": ("encode: 39.5 tok/s, decode: 26.0 tok/s\n", [(None, 39.5, None, 26)]),
    "mlc with no prefill": ("prefill: N/A tok/s, decode: 26.0 tok/s\n", [(None, None, None, 26)]),
    "webllm": ("prefill: 19.5000 tokens/sec, decoding: 9.2500 tokens/sec\n", [(None, 19.5, None, 9.25)]),
    "mnn in 2024": (
        " total tokens num  = 90\nprompt tokens num  = 30\noutput tokens num  = 60\n  total time = 4.00 s\n"
        "prefill time = 1.00 s\n decode time = 3.00 s\n  total speed = 22.50 tok/s\nprefill speed = 30.00 tok/s\n"
        " decode speed = 20.00 tok/s\n   chat speed = 15.00 tok/s\n",
        [(30, 30, 60, 20)],
    ),
    "mnn's table in its demo mode": (
        "| model | modelSize | backend | llm_demo | speed(tok/s) |\n"
        "| m-1b | 1.00 GiB | CPU | prompt=64<br>decode=32 | 99.50 ± 1.00<br>20.25 ± 0.10 |\n",
        [(64, 99.5, 32, 20.25)],
    ),
    "genie's profile of two queries, sorted and on one line": (
        json.dumps([*GENIE_EVENTS, GENIE_EVENTS[1]], sort_keys=True),
        [(800, 1600.5, 200, 40.25)] * 2,
    ),
    "openvino with one token in 2024": (
        "TTFT: 500.00 ± 1.00 ms\nTPOT: 500.00 ± 1.00 ms\nThroughput : 2.00 ± 0.00 tokens/s\n",
        [(None, None, None, None)],
    ),
    "openvino with one token, and no deviation": (
        "Generate time: 502.00 ± nan ms\nTTFT: 501.00 ± nan ms\n"
        "TPOT: 500.00 ± nan ms\nThroughput: 2.00 ± nan tokens/s\n",
        [(None, None, None, None)],
    ),
    "sglang's total is too coarse to count the reply": (
        "Prefill. latency: 0.04096 s, throughput: 100000.00 token/s\n"
        "Decode.  median latency: 0.00200 s, median throughput: 500.00 token/s\n"
        "Total. latency:  0.071 s, throughput: 57948.14 token/s\n",
        [(4096, 100000, None, 500)],
    ),
    "mnn's table with gaps and capitals": (
        printed("mnn-bench", "modelSize", "ModelSize").replace("\n", "\n\n"),
        [(None, None, 128, 90.5), (512, 600.25, 128, 80.75)],
    ),
    "sglang's warm-up through its server is no run": (
        f"{printed('sglang-one-batch-server')}======== Warmup End   ========\n{printed('sglang-one-batch-server')}",
        [(8192, 16384, 128, 600)],
    ),
    "tabbyapi with nothing to time": (
        printed("tabbyapi", "1800.0 T/s", "Indeterminate T/s"),
        [(900, None, 200, 40)],
    ),
    "tabbyapi before the cache was counted": (
        "Metrics: 50 tokens generated in 2.5 seconds (Queue: 0.0 s, Process: 800.0 T/s, Generate: 25.0 T/s, "
        "Context: 400 tokens)\n",
        [(None, 800, 50, 25)],
    ),
    "gpt-fast's rate is of one sequence": (
        printed("gpt-fast", "Batch Size: 1", "Batch Size: 4"),
        [(24, None, 800, 400)],
    ),
    "gpt-fast after a long prompt": (
        printed("gpt-fast", "Prompt Length: 6", "Prompt Length: 2000"),
        [(2000, None, 200, None)],
    ),
    "torchao's summary": (
        f"{SAMPLE(1)}{SAMPLE(2)}==========\nAverage overall tokens/sec: 80.00\nAverage decode tokens/sec: 100.0000 s\n"
        "Average TTFT: 0.5000 s\nAverage tokens/sec: 80.00\nPeak Memory Usage: 9.00 GB\n",
        [(None, None, None, 100)],
    ),
    "torchao's line with no prefill": (
        printed("torchao", "mem/s", "tok/s_decode=   nan, ttft=  nan, mem/s"),
        [(None, None, 200, 150.5)],
    ),
    "torchchat on one line": (
        "Time for inference 1: 8.00 sec total, time to first token 0.20 sec with parallel prefill, 200 tokens, "
        "25.00 tokens/sec, 40.00 ms/token\n",
        [(None, None, 200, 25)],
    ),
    "sglang's warm-up is no run": (
        f"{WARM_UP}Benchmark ...\n{printed('sglang-one-batch')}" * 2,
        [(4096, 10240, 512, 320)] * 2,
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_its_runs_and_nothing_else(name):
    text, runs = FORMS[name]
    log = read(text)
    assert (figures(log), log.kernels, log.warnings) == (runs, [], [])


@pytest.mark.parametrize(
    ("name", "load_ms", "ttft_ms", "memory_mb"),
    [
        ("mlx", None, None, 5250),
        ("litert-lm", 800.5, 580, None),
        ("litert-lm-benchmark", 1250, 1087, None),
        ("genie", 2500, 200, None),
        ("genie-profile", 1500, 499.844, None),
        ("onnxruntime", None, 1250, 6000),
        ("openvino", 3000, 200, None),
        ("rkllm", 1500.25, None, 1750),
        ("torchao", None, None, 8950),
    ],
)
def test_times_and_memory_come_in_the_runs_units(name, load_ms, ttft_ms, memory_mb):
    (run,) = read(printed(name)).runs
    assert (run.load_ms, run.ttft_ms, run.memory_mb) == pytest.approx((load_ms, ttft_ms, memory_mb))


def test_mnns_table_is_not_llama_cpps():
    assert {(run.setup.runtime, run.setup.model) for run in read(printed("mnn-bench")).runs} == {
        ("mnn", "qwen3-0.6b")
    }
    assert read("| qwen3-0.6b | 355.68 MiB | CPU | 4 | tg128 | 90.50 ± 1.00 |\n").runs == []


def test_a_block_in_which_nothing_ran_says_so():
    log = read("BenchmarkInfo:\n  Total init time: 900.00 ms\n  Time to first token: 0.00 s\n")
    assert (log.runs, log.kernels) == ([], [])
    assert "nothing was generated" in log.warnings[0].message


def test_a_command_holds_until_the_next_one_or_the_next_comment():
    commands = ("mlx_lm.generate --model a/Qwen3-8B-4bit\n", "", "user2 commented on Mar 3\n")
    runs = read("".join(command + MLX_RATES for command in commands)).runs
    assert [run.setup.model for run in runs] == ["Qwen3-8B-4bit", "Qwen3-8B-4bit", None]


def test_a_batch_of_unknown_size_is_marked():
    batched = "".join(f"[batch_generate] {line}\n" for line in MLX_RATES.splitlines())
    (unknown,), (known,) = (
        read(before + batched).runs for before in ("", "[batch_generate] Finished processing 4/4\n")
    )
    assert (unknown.overlapped, known.overlapped, known.sequences) == (True, False, 4)


@given(st.integers(35, 150), st.integers(2, 10**5), st.integers(0, 10**5), st.integers(1, 10**6))
def test_tabbyapis_logger_may_wrap_at_any_width(width, prompt, cached, hundredths):
    tps = hundredths / 100
    text = (
        f"Metrics (ID: 1f2e): 200 tokens generated in 5.5 seconds (Queue: 0.0 s, Process: {cached} cached tokens and "
        f"{prompt} new tokens at {tps} T/s, Generate: 40.0 T/s, Context: 9 tokens, Draft: 1 / 4 tokens accepted (25%))"
    )
    (run,) = read(textwrap.fill(text, width, subsequent_indent="   ")).runs
    assert (run.prompt_tokens, run.depth, run.prefill_tps, run.speculative) == (prompt, cached, tps, True)


@pytest.mark.parametrize(
    ("command", "name", "model", "quant"),
    [
        ("python generate.py --checkpoint_path a/Llama-2-7b/model.pth", "gpt-fast", "Llama-2-7b", "BF16"),
        (
            "python generate.py --checkpoint_path a/Llama-2-7b/model_int4.g32.pth",
            "gpt-fast",
            "Llama-2-7b",
            "int4",
        ),
        ("python benchmark_genai.py -m a/Qwen3-8B/INT4/ -d GPU", "openvino", "Qwen3-8B", "int4"),
        (" -- Model: a/Llama-3-8B-exl2/4.0bpw", "exllama", "Llama-3-8B-exl2", "4.0bpw"),
        ("./llm_demo /home/user1/Qwen3-4B-MNN/config.json prompt.txt", "mnn", "Qwen3-4B-MNN", None),
        ("genie-t2t-run -c genie_config.json", "genie", None, None),
    ],
)
def test_a_commands_path_suggests_the_model_and_its_format(command, name, model, quant):
    setup = read(f"{command}\n{printed(name)}").runs[0].setup
    assert (setup.model, setup.quant) == (model, quant)


def test_an_onnx_models_folder_suggests_its_back_end():
    commands = ("-i Llama-2-7b-onnx-hybrid", "-i phi3/cuda-int4-rtn", "-i Phi-3-mini -e follow_config")
    runs = read("".join(f"model_benchmark {flags}\n{printed('onnxruntime')}" for flags in commands)).runs
    assert [run.setup.backend for run in runs] == ["npu", "cuda", None]

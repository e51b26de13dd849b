"""Output in another order, with a line missing, or wrapped gives the right figures or a warning. It is constructed."""

import json
import random

import pytest

from tests.ingest.constructed import BENCH_ROW, BY_FORMAT
from tests.ingest.constructed_runtimes import printed
from tests.ingest.kernels.constructed import BY_FORMAT as KERNEL_LOGS
from tests.ingest.kernels.constructed import PYTEST_JSON
from tests.ingest.served import saved, sglang_decode
from tests.logs import ROOT, figures, observer, read

FAULTS = ROOT / "tests" / "fixtures" / "faults"
# Each prints one run over several labelled lines.
BLOCKS = (
    *("llama.cpp", "ollama", "koboldcpp summary", "executorch summary", "mlx", "litert-lm", "mnn", "genie"),
    *("onnxruntime", "openvino", "rkllm", "gpt-fast", "sglang-one-batch"),
    *("sglang-one-batch-server", "sglang-one-batch-server 1.0"),
)
RESPONSE = {
    "model": "Qwen3-8B-Q8_0.gguf",
    "created": 1760000000,
    "stop": ["a", "b", "c", "d", "e"],
    **json.loads(BY_FORMAT["llama-server-response"][0]),
}
LAUNCH = {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 5, "dur": 40}
DOCUMENTS = {
    "llama-bench": [[BENCH_ROW | {"samples_ts": [4990.0, 5010.0] * 20}, BENCH_ROW | {"n_gpu_layers": 20}]],
    "batched": [
        {"n_ubatch": 256, "pp": 128, "tg": 32, "pl": 4, "n_kv": 640, "speed_pp": 1e3, "speed_tg": 2e2}
    ],
    "responses": [RESPONSE, RESPONSE | {"model": "Qwen3-4B-Q4_0.gguf"}],
    "observer": [json.loads(observer().partition(" ")[2])],
    "load test": [json.loads(saved())],
    "throughput": [
        {"elapsed_time": 20.0, "num_requests": 50, "total_num_tokens": 900, "tokens_per_second": 45.0}
    ],
    "pytest": [json.loads(PYTEST_JSON)],
    "trace": [{"deviceProperties": [{"id": 0, "name": "Example GPU"}], "traceEvents": [LAUNCH] * 150}],
    **{
        name: [json.loads(BY_FORMAT[name][0])]
        for name in ("ollama-api", "genie-profile", "executorch-android")
    },
}


def rates(log):
    return [(run.prefill_tps, run.decode_tps, run.sequences) for run in log.runs]


def measurements(text):
    log = read(text)
    return [record.model_dump() for record in (*log.runs, *log.loads, *log.kernels, *log.warnings)]


def wrapped(text, width, keeps_padding=True):
    pieces = (line[at : at + width] for line in text.splitlines() for at in range(0, len(line) or 1, width))
    return "".join(f"{piece if keeps_padding else piece.rstrip()}\n" for piece in pieces)


@pytest.mark.parametrize("name", BLOCKS)
def test_two_lines_that_change_places_change_no_rate_in_silence(name):
    text = BY_FORMAT[name][0]
    lines = text.splitlines(keepends=True)
    for at in range(len(lines) - 1):
        log = read("".join([*lines[:at], lines[at + 1], lines[at], *lines[at + 2 :]]))
        assert rates(log) == rates(read(text)) or log.warnings, lines[at]


@pytest.mark.parametrize("name", BLOCKS)
def test_a_missing_line_takes_its_own_figures_alone_or_gives_a_warning(name):
    text = BY_FORMAT[name][0]
    lines, (whole,) = text.splitlines(keepends=True), rates(read(text))
    for at in range(len(lines)):
        log = read("".join(lines[:at] + lines[at + 1 :]))
        is_right = all(
            got in (None, want) for run in rates(log) for got, want in zip(run, whole, strict=True)
        )
        assert (is_right and len(log.runs) == 1) or log.warnings, lines[at]


def test_totals_of_an_unknown_batch_are_not_judged():
    log = read(printed("sglang-one-batch-server 1.0", "batch size: 4\n", ""))
    assert log.runs[0].overlapped
    assert "batch size" in log.warnings[0].message


def test_trials_without_their_sizes_get_a_warning():
    assert "batch is taken to be 1" in read(printed("mlx-benchmark").partition("\n")[2]).warnings[0].message


@pytest.mark.parametrize(("name", "kept_lines"), [("openvino", 3), ("sglang-one-batch-server 1.0", 4)])
def test_the_end_of_a_clipped_block_takes_nothing_from_the_next(name, kept_lines):
    end = "".join(printed(name).splitlines(keepends=True)[-kept_lines:])
    clipped, whole = figures(read(end + printed(name)))
    assert (clipped[0], [whole]) == (None, BY_FORMAT[name][1])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("onnxruntime", "\tavg (us):       32000\n", "\tmean (ms): 32\n"),
        ("litert-lm", "Processed 50 tokens", "Made 50 tokens"),
        ("openvino-llm-bench", "[1][P0] First token", "[1][X0] First token"),
        ("tabbyapi", "Process: 100", "Prompt: 100"),
        ("koboldcpp request with counts", "120/200 in", "120 of 200 in"),
    ],
)
def test_a_speed_in_an_unknown_form_gets_a_warning(name, old, new):
    assert "unknown form" in read(BY_FORMAT[name][0].replace(old, new)).warnings[0].message


def test_a_servers_rate_that_lost_digits_is_left_out():
    line = sglang_decode(84.25)
    log = read(line[: line.index("84.25") + 1])
    assert (log.intervals, len(log.warnings)) == ([], 1)


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    return [shuffled(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", DOCUMENTS)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_keys_may_come_in_any_order(name, indent):
    usual = measurements("".join(f"{json.dumps(one)}\n" for one in DOCUMENTS[name]))
    assert usual
    assert all("format" in record for record in usual)
    for seed in range(12):
        chance = random.Random(seed)
        text = "".join(f"{json.dumps(shuffled(one, chance), indent=indent)}\n" for one in DOCUMENTS[name])
        assert measurements(text) == usual, text


def test_llama_benchs_json_with_its_keys_reversed():
    log = read((FAULTS / "made-key-order.json").read_text())
    assert (figures(log), log.warnings) == ([(512, 5200.25, None, None), (None, None, 128, 135.75)], [])


def test_a_pytest_row_that_broke_in_its_last_figure_is_whole():
    log = read((FAULTS / "made-wrap94.txt").read_text())
    assert [(kernel.params["size"], kernel.rounds) for kernel in log.kernels] == [(128, 15), (256, 226)]
    assert log.warnings == []


def test_without_its_rules_such_a_row_gets_a_warning():
    lines = (FAULTS / "made-wrap94.txt").read_text().splitlines(keepends=True)
    log = read("".join(line for line in lines if not line.startswith("-")))
    assert (len(log.kernels), len(log.warnings)) == (2, 2)


@pytest.mark.parametrize("keeps_padding", [True, False])
def test_a_real_pytest_table_is_the_same_at_any_width(keeps_padding):
    text = (FAULTS / "kernels-sorted-against-heap.txt").read_text(encoding="utf-8")
    whole = measurements(text)
    for width in range(40 + keeps_padding, max(map(len, text.splitlines())), 2):
        assert measurements(wrapped(text, width, keeps_padding)) == whole, width


@pytest.mark.parametrize("name", ["llama-bench", "llama-batched-bench", "mnn-bench"])
def test_a_wrapped_table_of_runs_gives_its_rows_or_a_warning(name):
    text, runs = BY_FORMAT[name]
    for width in range(45, max(map(len, text.splitlines()))):
        log = read(wrapped(text, width))
        assert figures(log) == runs or log.warnings, width


@pytest.mark.parametrize("name", ["table", "vulkan-timings", "test-backend-ops"])
def test_a_wrapped_table_of_kernels_gives_its_rows_or_a_warning(name):
    text = KERNEL_LOGS[name]
    times, longest = [kernel.time_ms for kernel in read(text).kernels], max(map(len, text.splitlines()))
    for width in range(longest - 12, longest):
        log = read(wrapped(text, width))
        assert [kernel.time_ms for kernel in log.kernels] == times or log.warnings, width


def test_the_end_of_a_wrapped_row_does_not_end_a_profile():
    heads, first, *others = KERNEL_LOGS["opencl-profile"].splitlines(keepends=True)
    log = read("".join([heads, first[:-4], "\n", first[-4:], *others]))
    assert len(log.kernels) == len(read(KERNEL_LOGS["opencl-profile"]).kernels)
    assert "wrapped" in log.warnings[0].message


def test_dockers_envelope_may_have_its_line_last():
    lines = BY_FORMAT["executorch summary"][0].splitlines(keepends=True)
    log = read("".join(json.dumps({"stream": "stderr", "log": line}) + "\n" for line in lines))
    assert figures(log) == BY_FORMAT["executorch summary"][1]


def test_llama_benchs_wrapped_heads_still_name_its_settings():
    text = (FAULTS / "llama-bench-f8-rpk.log").read_text(encoding="utf-8").replace("rpk", " fa")
    assert {run.setup.settings.flash_attention for run in read(wrapped(text, 80)).runs} == {True}

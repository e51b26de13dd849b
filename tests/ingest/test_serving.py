"""Load tests and servers' lines."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.parsers.serving import SERVING_PARSERS
from tests.ingest import served
from tests.ingest.served import block, engine, saved, sglang_decode, vllm_stats
from tests.ingest.test_any_log import WRAPPINGS
from tests.logs import read

SAVED = {"requests": 8, "output_tps": 32, "request_rate": None, "max_concurrency": 2, "tpot_ms_median": 11.25}
CASES = {
    "bench-serve vllm": (
        block(4, 10, 10),
        {"requests": 80, "output_tps": 400, "max_concurrency": 4, "ttft_ms_p99": 15},
    ),
    "bench-serve sglang": (
        served.SGLANG_BLOCK,
        {"input_tokens": 6000, "output_tokens": 4000, "max_concurrency": None, "speculative": True},
    ),
    "bench-serve limit before the banner": (
        "Traffic request rate: 2.0\nBurstiness factor: 1.0\nMaximum request concurrency: 16\n"
        + re.sub("Maximum.*\n", "", block()),
        {"request_rate": 2, "max_concurrency": 16},
    ),
    "bench-serve-json": (saved(), SAVED),
    "bench-serve-json indented": (saved(indent=2), SAVED),
    "bench-serve-json detailed": (saved(itls=[[0.1], [0.2]], generated_texts=["a secret\nline"]), SAVED),
    "bench-serve-json detailed and indented": (saved(2, replies=["a secret"] * 9, itls=[[0.1]] * 9), SAVED),
    "trtllm-bench": (
        served.TRTLLM,
        {"input_tokens": 12850, "duration_s": 2, "output_tps": 6400, "ttft_ms_median": 159.7857},
    ),
    "vllm-latency": (served.LATENCY, {"requests": None, "duration_s": 2, "e2e_ms_median": 1900}),
    "vllm-latency with its command": (
        f"vllm bench latency --model Qwen/Qwen3-8B \\\n  --batch-size 4\n{served.LATENCY}",
        {"requests": 4, "input_tokens": 128, "output_tps": 256},
    ),
    "vllm-latency json": (
        json.dumps(
            {"avg_latency": 2.0, "latencies": [2.0] * 30, "percentiles": {"10": 1.8, "50": 1.9}}, indent=4
        ),
        {"duration_s": 2, "e2e_ms_median": 1900},
    ),
    "vllm-throughput": (served.THROUGHPUT, {"requests": 1000, "duration_s": 40, "output_tps": 3200}),
    "vllm-throughput with a remark": (
        served.THROUGHPUT.replace("128000", "128000 <- short"),
        {"output_tokens": 128000},
    ),
    "vllm-throughput old": (
        "Throughput: 5.10 requests/s, 2100.50 tokens/s\n",
        {"total_tps": 2100.5, "output_tps": None},
    ),
    "vllm-throughput json": (
        json.dumps(
            {"elapsed_time": 5.0, "num_requests": 10, "total_num_tokens": 500, "tokens_per_second": 100.0},
            indent=4,
        ),
        {"requests": 10, "total_tps": 100, "output_tps": None},
    ),
    "vllm-stats": (
        vllm_stats((5, 90, 3, 2, 12.5)),
        {"output_tps": 90, "running": 3, "waiting": 2, "kv_cache_share": 0.125},
    ),
    "sglang-stats": (
        sglang_decode(84.2, 2),
        {"output_tps": 84.2, "running": 2, "kv_cache_tokens": 1000, "prompt_tps": None},
    ),
}
TEXTS = [text for text, _ in CASES.values()]


def figures(text):
    log = read(text)
    return [
        record.model_dump(exclude={"at", "clock_s", "setup", "build", "speculative", "steady"})
        for record in log.loads + log.intervals
    ]


@pytest.mark.parametrize("name", CASES)
def test_each_format_gives_its_figures_and_nothing_else(name):
    text, wanted = CASES[name]
    log = read(text)
    (record,) = log.loads + log.intervals
    assert {key: getattr(record, key) for key in wanted} == wanted
    assert (record.format, log.runs, log.kernels, log.warnings) == (name.split()[0], [], [], [])
    assert not re.search(
        "secret|someone", " ".join([*(one.text for one in record.sources), str(record.setup)])
    )
    assert figures(f"{text}\n{text}")[0] == figures(text)[0]
    assert len(figures(f"{text}\n{text}")) == 2
    for wrap in WRAPPINGS.values():
        assert figures("".join(map(wrap, text.splitlines()))) == figures(text)


def test_each_parser_has_an_input():
    assert {parser.format for parser in SERVING_PARSERS} == {
        "prometheus",
        *(name.split()[0] for name in CASES),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (saved(completed=0, failed=8, total_output_tokens=0, output_throughput=0.0), "Every request"),
        (re.sub(r"(?<= )[0-9.]+ *$", "0", block(), flags=re.M), "Every request"),
        (re.sub(r".*(?:oken|Accept).*\n", "", served.SGLANG_BLOCK), "image, video or embedding"),
        (re.sub(r"(?<= )[0-9]+\.[0-9]+", "X.XX", served.TRTLLM), "template"),
        (re.sub(r"(?<= )[0-9.]+ *$", "<value>", block(), flags=re.M), "template"),
        (block().partition("Total generated")[0], "cut off"),
        (saved().partition('"output_throughput')[0], "cut off"),
    ],
)
def test_what_measured_nothing_says_why(text, cause):
    log = read(text)
    assert (log.loads, log.kernels) == ([], [])
    assert [cause in warning.message for warning in log.warnings] == [True]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (engine(tp=2) + block(), ("Qwen3-8B", "BF16", 2, "vllm")),
        (engine("x/Qwen3-8B-w4a16", "compressed-tensors") + block(), ("Qwen3-8B-w4a16", None, 1, "vllm")),
        (
            engine(quantization="fp8") + "vllm bench serve --model alias\n" + block(),
            ("Qwen3-8B", "FP8", 1, "vllm"),
        ),
        (engine(tp=4) + block() + "vllm serve Qwen/Qwen3-4B\n" + block(), ("Qwen3-4B", None, None, "vllm")),
        (
            "python -m sglang.launch_server --model-path Qwen/Qwen3-32B \\\n --tp 8 --dp 8 --enable-dp-attention\n"
            + block(),
            ("Qwen3-32B", None, 8, "sglang"),
        ),
        (
            "server_args=ServerArgs(model_path='Qwen3-4B', dtype='bfloat16', "
            "quantization=None, tp_size=2, dp_size=2)\n" + sglang_decode(80),
            ("Qwen3-4B", None, 4, "sglang"),
        ),
        (served.TRTLLM, ("Llama-3.1-8B-Instruct", "BF16", 4, "tensorrt-llm")),
    ],
)
def test_start_up_lines_and_commands_name_what_ran(text, wanted):
    log = read(text)
    setup = (log.loads + log.intervals)[-1].setup
    assert (setup.model, setup.quant, setup.device_count, setup.runtime) == wanted


def test_an_interval_is_steady_only_if_the_same_batch_decoded_throughout():
    of_vllm = vllm_stats(
        (0, 0, 0, 0, 0), (4, 90, 1, 0, 1), (0, 210, 1, 0, 1), (50, 200, 1, 0, 1), (0, 300, 2, 0, 1)
    )
    of_sglang = (served.SGLANG_PREFILL + sglang_decode(1) + sglang_decode(84)) * 2
    for text, steady in ((of_vllm, [210]), (of_sglang, [84, 84])):
        assert [one.output_tps for one in read(text).intervals if one.steady] == steady


@given(st.integers(1, 500), st.floats(1, 500), st.floats(10, 10**6))
def test_printed_figures_come_back(clients, tpot_ms, ttft_ms):
    log = read(block(clients, tpot_ms, ttft_ms))
    (load,) = log.loads
    assert (load.max_concurrency, load.tpot_ms_mean, load.ttft_ms_median) == pytest.approx(
        (clients, tpot_ms, ttft_ms), abs=0.006
    )
    assert load.requests_per_s > 0
    assert not log.warnings


@settings(max_examples=400)
@given(
    st.sampled_from([*TEXTS, engine() + block()]),
    st.lists(
        st.tuples(
            st.integers(0, 2000),
            st.integers(0, 9),
            st.sampled_from(["\n", '"', "nan", "inf", "-1", "0", "9" * 30, "1e308", "}"]),
        ),
        max_size=6,
    ),
)
def test_damage_never_raises(text, changes):
    for position, length, word in changes:
        at = position % len(text)
        text = text[:at] + word + text[at + length :]
    assert all(1 <= load.line <= text.count("\n") + 1 for load in read(text).loads)

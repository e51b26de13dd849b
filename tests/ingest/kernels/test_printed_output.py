import pytest

from tests.ingest.kernels.constructed import SELF_PRINTED, TRITON, read, timings
from tests.logs import CAPTURES


def test_settings_then_labelled_times():
    assert timings(SELF_PRINTED) == [
        ("bench_rope", "Eager", {"Tokens": 16}, 0.25),
        ("bench_rope", "Fused", {"Tokens": 16}, 0.025),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b=4, d=64\n0.5 ms, 30 TFLOPS, 900 GB/s", [(None, {"b": 4, "d": 64}, 0.5)]),
        ("--- M=8, N=16 ---\nMine average time: 3 us, 2.5 TFLOPS", [("Mine", {"M": 8, "N": 16}, 0.003)]),
        ("Namespace(seq_len=8, seed=0)\nKernel running time: 1.5 us", [("Kernel", {"seq_len": 8}, 0.0015)]),
        (
            "n=8 torch=0.5ms triton=0.25ms speedup=2.0x",
            [("torch", {"n": 8}, 0.5), ("triton", {"n": 8}, 0.25)],
        ),
        ("Batch size: 2, time_us=7.5", [(None, {"Batch size": 2}, 0.0075)]),
        ("n=8\ncuBLAS:\n  Mean: 2.0 ms\n  Median: 1.0 ms\n  Std: 0.1 ms", [("cuBLAS", {"n": 8}, 1)]),
        ("fused softmax: mean 0.5 ms, std 0.002 ms", [("fused softmax", {}, 0.5)]),
        ("torch.compile kernel: 1.2e-03 s", [("torch.compile kernel", {}, 1.2)]),
        ("The flash attention runs in 2.125 microseconds", [("flash attention", {}, 0.002125)]),
        ("Perf (m=1, n=8): launch 20 us | 10 us | 3 TFLOPS", [(None, {"m": 1, "n": 8}, 0.01)]),
        ("| n | eager (ms) | speedup |\n|--|--|--|\n| 8 | 0.5 | 1.1x |", [("eager", {"n": 8}, 0.5)]),
        ("   shape  ref_time_s\n0  (2, 4)    0.000500", [("ref", {"shape": "[2, 4]"}, 0.5)]),
    ],
)
def test_what_scripts_print(text, expected):
    assert [timing[1:] for timing in timings(text + "\n")] == expected


def test_a_pasted_script_gives_no_parameters_and_glued_prose_hides_no_time():
    kernels = read((CAPTURES / "thread-script-and-glued-prose.txt").read_text()).kernels
    assert [(kernel.variant, kernel.params) for kernel in kernels] == [("fp32", {}), ("fp16", {})]
    assert kernels[1].sources[0].text == "bmm fp16 cost : 1.3885498046875ms"


def test_only_a_bare_time_may_be_a_loop():
    kernels = read("bmm fp16 cost : 8.5ms\n\nbmm fp16: 8.5 ms per call\n\nbmm fp16 median: 8.5 ms\n").kernels
    assert [kernel.maybe_loop for kernel in kernels] == [True, False, False]


@pytest.mark.parametrize(
    "text",
    [
        "I ran the matmul kernel and it takes about 3.5 ms, but the reference is 1.2 ms.",
        "Thanks, with fp16 I get 88.4ms now",
        "0.25s call     test_ops.py::test_matmul\n=== 3 passed in 0.64s ===",
        "attention compile completed in 1268.27s",
        "model.pte: 1 file pushed. 100.0 MB/s (765402112 bytes in 4.410s)",
        "11-06 16:20:44.312 10207 10359 I art: GC freed 12(1MB), paused 1.2ms total 112.3ms",
        "11-06 16:20:44.312 10207 10359 I OpenGLRenderer: Davey! duration=812ms; Flags=0",
        "64 bytes from 192.0.2.1: icmp_seq=1 ttl=64 time=0.045 ms\n" * 2,
        "llama_model_load: n_ctx = 512\nmain: mem per token = 14 bytes\nmain:   sample time =    20.50 ms",
        "Mean TTFT (ms):   71.54\nMedian TPOT (ms):   7.91",
        "ProcessingTime: 9.822s\nGenerationTime: 26.624s\nTotalTime: 36.446s",
        "Init Phases (6):\n  - Executor: 1787.68 ms\n  - Model assets: 1.54 ms",
        "Detokenization time: 0.24 ± 0.02 ms\nEmbeddings preparation time: 143.88 ± 0.00 ms",
        "Decode 1. Batch size: 4, latency: 0.01225 s, throughput: 326.46 token/s",
        "vllm bench latency --input-len 256 \\\n --batch-size 8\nAvg latency: 1.4752 seconds",
        "Namespace(num_prompts=9, max_len=8)\nBenchmark duration (s):   190.82",
        "Falcon prototype lap time: 61.25 s\nOsprey prototype lap time: 59.75 s",
        "User: compare these\nFalcon: 61.25 s\nOsprey: 59.75 s",
    ],
)
def test_prose_and_other_logs_are_not_kernels(text):
    assert not read(text + "\n").kernels


def test_a_triton_table_is_read_row_by_row():
    assert [timing[1:] for timing in timings(TRITON)] == [
        ("Triton", {"N": 256}, 0.0045),
        ("Torch", {"N": 256}, 0.00625),
        ("Triton", {"N": 512}, 0.0055),
        ("Torch", {"N": 512}, 0.00975),
    ]


def test_a_unit_that_cannot_be_told_is_asked_for():
    bare = TRITON.replace(" (us)", "     ")
    log = read(bare)
    assert not log.kernels
    ((_, line), (_, message)) = log.warnings[0]
    assert (line, "# roofwatch: unit=ms" in message) == (2, True)
    assert timings(bare, "us") == timings(f"# roofwatch: unit=us\n{bare}") == timings(TRITON)


def test_rates_are_not_times_even_when_a_unit_is_given():
    log = read(TRITON.replace("  Triton (us)  Torch (us)", " Triton (GB/s) Torch (GB/s)"), "ms")
    assert [(kernel.time_ms, kernel.gb_s) for kernel in log.kernels][:2] == [(None, 4.5), (None, 6.25)]


@pytest.mark.parametrize("time", ["nan ms", "0.000 ms", "1,234 ms"])
def test_a_time_that_cannot_be_used_gives_a_warning(time):
    log = read(f"n=8\nfused softmax: {time}\n")
    assert (log.kernels, [warning.line for warning in log.warnings]) == ([], [2])

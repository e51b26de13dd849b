"""Real output, against the figures that each tool printed."""

import pytest

from ingest import parse
from tests.logs import CAPTURES, SAMPLES, figures, read

BLENDED = (16, None, 8, None)
PRINTED = {
    CAPTURES / "llama-cli-b6999.log": [(31, 66.42, 47, 42.43)],
    CAPTURES / "llama-completion-b9222.log": [(31, 78.43, 47, 42.94)],
    CAPTURES / "llama-cli-b9222.log": [(None, 111.7, None, 38.6)],
    CAPTURES / "llama-server-response-b9222.json": [(49, 217.57, 16, 59.46)],
    CAPTURES / "llama-bench-b9222.md": [(32, 87.45, None, None), (None, None, 16, 49.63), BLENDED],
    CAPTURES / "llama-bench-b9222.csv": [(32, 119.09, None, None), (None, None, 16, 57.32), BLENDED],
    CAPTURES / "llama-bench-b9222.json": [(32, 114.71, None, None), (None, None, 16, 55.19), BLENDED],
    CAPTURES / "llama-batched-bench-b9222.jsonl": [(32, 76.66, 16, 39.46), (64, 156.52, 32, 48.8)],
    CAPTURES / "llama-batched-bench-b6999.md": [
        (32, 100.79, 16, 57.47),
        (64, 206.28, 32, 57.4),
        (128, 215.59, 64, 59.77),
    ],
    CAPTURES / "ollama-run-0.24.0.log": [(36, 109.82, 253, 10.84), (36, 3274.4, 152, 87.04)],
    SAMPLES / "llama-cpp-mi60-70b.log": [(18, 4.84, 35, 8.19)],
    SAMPLES / "executorch-xnnpack-cold-start.log": [
        (39, 2052.63, 47, 886.79),
        *((39, 6500, 47, tps) for tps in (870.37, 824.56, 839.29, 712.12)),
    ],
}


@pytest.mark.parametrize("path", PRINTED, ids=lambda path: path.name)
def test_runs_have_the_printed_figures(path):
    log = parse(path)
    assert figures(log) == [pytest.approx(run, abs=0.011) for run in PRINTED[path]]
    assert (log.kernels, log.warnings) == ([], [])


@pytest.mark.parametrize("name", ["llama-cli-b6999.log", "llama-completion-b9222.log"])
def test_a_header_gives_the_model_and_the_machine(name):
    setup = parse(CAPTURES / name).runs[0].setup
    shape = setup.architecture
    assert (setup.model, setup.quant, setup.backend) == ("SmolLM2 135M Instruct", "Q8_0", "cpu")
    assert (shape.layers, shape.hidden, shape.heads, shape.kv_heads, shape.vocab) == (30, 576, 9, 3, 49152)
    assert setup.params_b == pytest.approx(0.13452)
    assert (setup.settings.threads, setup.hardware.logical_cpus) == (2, 2)


def test_llama_bench_keeps_its_samples_and_a_blended_rate_apart():
    prefill, _, blended = parse(CAPTURES / "llama-bench-b9222.json").runs
    assert sum(prefill.samples_tps) / 3 == pytest.approx(prefill.prefill_tps, rel=1e-4)
    assert blended.blended_tps == pytest.approx(74.95, abs=0.01)


def test_a_servers_log_gives_a_run_for_each_request():
    log = parse(SAMPLES / "llama-server-requests.log")
    assert len(log.runs) == 120
    assert figures(log)[0] == (32, 123.87, 24, 43.78)
    assert not any(run.overlapped for run in log.runs)


def test_kernel_times_are_the_median_and_the_average_of_a_call():
    table, profile = (
        parse(CAPTURES / name).kernels for name in ("pytest-benchmark-table.txt", "torch-profiler.txt")
    )
    assert (table[0].variant, table[0].time_ms) == ("reference", pytest.approx(0.027131))
    assert table[-1].time_ms == pytest.approx(120.957189)
    assert (profile[1].name, profile[1].calls, profile[1].time_ms) == (
        "aten::addmm",
        10,
        pytest.approx(2.14, abs=1e-3),
    )


def test_slots_and_cache_hits_agree_with_what_the_server_answered():
    runs = parse(CAPTURES / "llama-server-slots-b9222.log").runs
    cached_and_evaluated = [
        (0, 359),
        *[(358, 1)] * 4,
        (359, 22),
        (400, 23),
        (442, 23),
        (484, 23),
        *[(0, 71)] * 3,
    ]
    assert [(run.depth, run.prompt_tokens) for run in runs] == cached_and_evaluated
    assert [run.overlapped for run in runs] == [False] * 9 + [True] * 3
    assert (runs[1].prefill_tps, runs[1].ttft_ms) == (None, 46.87)


def test_ollamas_server_log_describes_the_runs_after_it():
    text = "".join(
        (CAPTURES / f"ollama-{part}-0.24.0.log").read_text(encoding="utf-8") for part in ("server", "run")
    )
    setup = read(text).runs[0].setup
    assert (setup.runtime, setup.model, setup.quant, setup.backend) == (
        "ollama",
        "smollm2:135m",
        "Q8_0",
        "cpu",
    )
    assert (setup.settings.threads, "AVX2" in setup.hardware.cpu_features) == (2, True)


def test_peak_memory_is_the_sum_of_the_table_at_exit():
    (fitted,) = parse(CAPTURES / "llama-completion-b9222.log").runs
    assert fitted.memory_mb == pytest.approx(261 * 1.048576)  # and not the 363 MiB that start-up projected
    text = (CAPTURES / "llama-cli-b6999.log").read_text(encoding="utf-8")
    added_row = "llama_memory_breakdown_print: |   - ROCm0 (VII) | 16368 = 10266 + (5820 =  5613 +  56 +  150) +  281 |"
    assert read(f"{text}{added_row}\n").runs[0].memory_mb == pytest.approx((260 + 5820) * 1.048576)

"""Real output, against the figures that each tool printed."""

import pytest

from ingest import parse
from tests.logs import CAPTURES, SAMPLES, figures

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

"""Faults that a reading of the code found. The logs are constructed."""

import pytest

from estimator.catalog import Catalog
from roofwatch import check
from tests.diagnose.kernels.test_rates import ABOVE, CUBES, report_on, table
from tests.diagnose.kernels.timed import found, timed
from tests.logs import header, timings


@pytest.mark.parametrize("context", ["$CTX", "auto"])
def test_a_context_that_is_no_size_yields_to_the_header(context):
    started = header(20) + "llama_context: n_ctx = 131072\n"
    report = check(f"llama-cli -m x.gguf -c {context}\n{started}{timings(300, 8)}")
    assert any("context of 131,072 tokens" in finding.message for finding in report.findings)


def test_work_buffers_that_do_not_fit_are_named():
    named = '# roofwatch: model=Llama-3.1-8B quant=Q4_K_M device="RTX 3060 12GB"\n'
    report = check(named + "llama-cli -m x.gguf -fa off -ub 4096\n" + timings(900, 30, prompt=16_000))
    (message,) = (finding.message for finding in report.findings if finding.rule == "does-not-fit")
    assert message.startswith("The weights (")
    assert "and the work buffers (" in message


def test_a_name_keeps_its_capital_after_a_supposition():
    listed = "ggml_vulkan: 0 = NVIDIA GeForce RTX 4090 (NVIDIA) | uma: 0 | fp16: 1 | warp size: 32 | matrix cores: none"
    report = check(f"I run Llama-3-8B Q4_K_M on my RTX 4090.\n\n{listed}\n{timings(400, 30)}")
    assert "RTX 4090, Vulkan does not use" in report.verdict.headline


def test_a_kernel_above_its_ceiling_is_not_called_slow():
    report = report_on("My fp16 run:\n\n" + table("matmul-performance", CUBES, Triton=[550] * 3))
    assert report.findings[0].rule == ABOVE
    assert report.verdict.status == "not-judged"


@pytest.mark.parametrize(("share_of_peak", "fires"), [(0.9, False), (1.5, True)])
def test_a_4_bit_kernel_may_reach_the_4_bit_peak(share_of_peak, fires):
    device, side = Catalog.bundled().find_device("b300").require(), 32_768
    time_ms = 2 * side**3 / (share_of_peak * device.fp4_tflops) / 1e9
    timing = timed("gemm", "mine", time_ms, dict.fromkeys("MNK", side) | {"dtype": "fp4"}, device)
    assert bool(found(ABOVE, [timing])) == fires


@pytest.mark.parametrize(("name", "precision"), [("b300", "fp4"), ("H100 SXM", "fp8")])
def test_a_4_bit_kernel_is_held_against_the_fastest_peak_that_can_run_it(name, precision):
    device, side = Catalog.bundled().find_device(name).require(), 32_768
    time_ms = 2 * side**3 / (0.08 * device.peak_tflops(precision)) / 1e9
    timing = timed("gemm", "mine", time_ms, dict.fromkeys("MNK", side) | {"dtype": "fp4"}, device)
    (finding,) = found("kernel-below-roofline", [timing])
    assert "reaches 8% of its ceiling" in finding.message
    assert f"TFLOP/s in {precision} = " in finding.evidence[0]

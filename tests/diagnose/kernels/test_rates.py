"""Tables of rates, from the text to the answer. All are constructed."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.store.database import Store
from roofwatch import check
from roofwatch.diagnose.kernels.outline import outline_of
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.document import Chart
from roofwatch.present.kernels.benchmarks import kernel_blocks
from tests.diagnose.kernels.timed import ROUND_GPU, diagnosed, timed
from tests.ingest.kernels.constructed import frame

BELOW, ABOVE, CROSSOVER = "kernel-below-roofline", "kernel-above-ceiling", "kernel-crossover"
SIZES = [1024, 2048, 4096]
CUBES = dict.fromkeys("MNK", SIZES)


def report_on(text):
    return check(io.BytesIO(text.encode()), device="A100 SXM 80GB")


def alarms(text):
    return [finding.rule for finding in report_on(text).findings if finding.severity != "info"]


def table(title, sizes, **columns):
    return frame(title, sizes | {name: [rate + 0.001234 for rate in own] for name, own in columns.items()})


@given(st.integers(6, 13), st.integers(0, 13), st.floats(0.01, 400), st.sampled_from(["fp16", "fp32"]))
def test_a_rate_with_its_shape_is_judged_as_its_time_would_be(side_power, rows_power, tflops, dtype):
    side, rows = 2**side_power, 2**rows_power
    params = {"M": rows, "N": side, "K": side, "dtype": dtype}
    time_ms = 2 * rows * side * side / tflops / 1e9

    def is_slow(time_ms, **rate):
        found = diagnosed([timed("matmul", "mine", time_ms, params, ROUND_GPU, **rate)])
        return BELOW in {finding.rule for finding in found}

    assert is_slow(None, tflops=tflops) in {is_slow(time_ms * factor) for factor in (0.9999, 1.0001)}


@pytest.mark.parametrize(
    ("caption", "tflops", "expected"),
    [
        ("My fp32 run:", 17, []),
        ("My fp16 run:", 17, [BELOW]),
        ("My run:", 17, []),
        ("My run:", 1.2, [BELOW]),
        ("My run:", 550, []),
        ("My fp16 run:", 550, [ABOVE]),
    ],
)
def test_without_a_number_format_only_what_holds_for_every_one_is_flagged(caption, tflops, expected):
    assert alarms(f"{caption}\n\n" + table("matmul-performance", CUBES, Triton=[tflops] * 3)) == expected


@pytest.mark.parametrize(
    ("rates", "status"),
    [
        pytest.param([40, 700, 1500], "normal", id="climbs to the peak"),
        pytest.param([40, 44, 45], "slow", id="levels off far under it"),
        pytest.param([1400, 1500, 45], "slow", id="falls off"),
        pytest.param([30, 60, 120], "not-judged", id="still rising"),
    ],
)
def test_a_rate_without_its_shape_is_held_against_the_peak(rates, status):
    assert report_on(table("softmax (GB/s)", {"N": SIZES}, Triton=rates)).verdict.status == status


def test_low_bandwidth_proves_nothing_of_a_matmul():
    assert report_on(table("matmul (GB/s)", {"M": SIZES}, Triton=[40, 44, 45])).verdict.status == "not-judged"


@pytest.mark.parametrize(("own", "rival"), [("Triton", "Torch"), ("Triton", "Apex"), ("v2", "cuDNN")])
@pytest.mark.parametrize(("own_gb_s", "rival_gb_s", "expected"), [(40, 1500, [BELOW]), (1500, 40, [])])
def test_a_fast_reference_excuses_nothing_and_a_slow_one_is_no_fault(
    own, rival, own_gb_s, rival_gb_s, expected
):
    columns = {own: [own_gb_s] * 3, rival: [rival_gb_s] * 3}
    assert alarms(table("softmax-performance", {"N": SIZES}, **columns)) == expected


@pytest.mark.parametrize(("triton", "expected"), [([260, 200, 140], [CROSSOVER]), ([140, 200, 260], [])])
def test_a_crossover_is_an_alarm_if_the_kernel_ends_behind(triton, expected):
    text = table("matmul in TFLOPS", {"M": SIZES}, cuBLAS=[200] * 3, Triton=triton)
    assert alarms(text) == expected
    assert CROSSOVER in {finding.rule for finding in report_on(text).findings}


def test_columns_in_different_units_are_not_rivals():
    columns = {"a (TFLOPS)": [300, 300, 300], "b (GB/s)": [360, 300, 240]}
    assert not report_on(table("bench", {"M": SIZES}, **columns)).findings


def test_two_tables_under_one_title_are_not_averaged():
    before, after = (table("softmax-performance", {"N": SIZES}, Triton=[rate] * 3) for rate in (1500, 40))
    assert alarms(before + after) == [BELOW]


def test_eight_bits_are_set_against_sixteen():
    columns = {"Triton [FP16] (TFLOPS)": [200] * 3, "Triton [FP8] (TFLOPS)": [100] * 3}
    (finding,) = report_on(table("attention", {"N_CTX": SIZES}, **columns)).findings
    assert "as long in fp8 as in fp16" in finding.message


def test_an_assumed_unit_is_said_and_no_time_is_shown():
    slow, healthy = (report_on(table("matmul-performance", CUBES, Triton=[rate] * 3)) for rate in (1.2, 200))
    assert "TFLOP/s is assumed" in slow.verdict.assumes[0]
    assert ["TFLOP/s is assumed" in finding.message for finding in healthy.findings] == [True]
    assert slow.verdict.headline.endswith("1.20 TFLOP/s against 19.5 TFLOP/s.")
    assert {kernel["time_ms"] for kernel in slow.to_dict()["kernels"]} == {None}


def test_rates_are_stored_judged_and_charted(roofwatch, tmp_path, store_path):
    log = tmp_path / "log.txt"
    log.write_text(
        table("matmul-performance", CUBES, Triton=[1.2] * 3, cuBLAS=[17] * 3)
        + table("softmax-performance", {"N": SIZES}, Triton=[900] * 3)
        + "| kernel | GB/s |\n|-|-|\n| rope | 900 |\n"
    )
    roofwatch("ingest", log, "--device", "A100 SXM 80GB")
    diagnosis = diagnosis_of(Workspace.of(Store(store_path)))
    drawn = str([block.draw().to_dict() for block in kernel_blocks(diagnosis) if isinstance(block, Chart)])
    assert [title in drawn for title in ("Rate (TFLOP/s)", "Rate (GB/s)", "Time (ms)")] == [True, True, False]
    outline = outline_of(diagnosis.kernels)
    assert [finding.rule for finding in outline.findings] == [BELOW, "assumed-unit", "assumed-unit"]
    matmul, *others = outline.subjects
    assert (len(others), outline.others_like(matmul)) == (2, {})

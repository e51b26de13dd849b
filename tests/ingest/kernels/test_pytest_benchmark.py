import json
import re
from datetime import UTC, datetime

import pytest

from ingest.parsers.kernels.pytest_ids import split_id
from tests.ingest.kernels.constructed import PYTEST_CSV, PYTEST_JSON, PYTEST_TABLE, read, timings
from tests.logs import CAPTURES


def test_a_table_gives_medians_in_ms_with_their_spread():
    fused, eager = read(PYTEST_TABLE).kernels
    assert (fused.name, fused.variant, fused.params, fused.group) == (
        "test_norm",
        "fused",
        {"size": 64},
        "norms",
    )
    assert (fused.time_ms, fused.iqr_ms, fused.rounds) == (0.0125, 0.0005, 40)
    assert (eager.time_ms, eager.line) == (1.25, 5)


@pytest.mark.parametrize(
    ("heads", "cells", "time_ms"),
    [
        ("(time in ns)  Rounds  Mean", "9  2,500.0000", 0.0025),
        ("(time in s)  Median  Outliers(*)", "1.5000  2;3", 1500),
        ("(time in us)  Min  OPS (Kops/s)", "1.0000  4.0000", 0.25),
        ("(time in us)  Min  Median", "5,000 (1.0)  6,004 (>1000.0)", 6.004),
    ],
)
def test_any_columns_and_units(heads, cells, time_ms):
    assert timings(f"Name {heads}\ntest_a  {cells}\n") == [("test_a", None, {}, time_ms)]


def test_a_table_of_minimums_gives_a_warning_and_no_time():
    log = read("Name (time in us)  Min  Max\ntest_a  1.0000  2.0000\n")
    assert not log.kernels
    assert [(w.line, "--benchmark-columns" in w.message) for w in log.warnings] == [(2, True)]


def test_a_comparison_marks_the_saved_rows():
    log = read("Name (time in ms)  Median\ntest_a[8] (NOW)  1.0000\ntest_a[8] (0001_before)  2.0000\n")
    assert [(k.name, k.saved_run, k.time_ms) for k in log.kernels] == [
        ("test_a", None, 1),
        ("test_a", "0001_before", 2),
    ]


def test_runs_side_by_side_give_a_timing_each():
    text = "Name (time in ms)  0001_a Median  0002_b Median  ΔMedian\nt[1]  4.0000  2.0000  -50.0%\nt[2]  N/A  3.0000  N/A\n"  # noqa: E501
    assert [(k.saved_run, k.time_ms) for k in read(text).kernels] == [
        ("0001_a", 4),
        ("0002_b", 2),
        ("0002_b", 3),
    ]


def test_a_row_wrapped_by_a_terminal_is_joined():
    assert timings(PYTEST_TABLE.replace("   12.5000", "\n12.5000")) == timings(PYTEST_TABLE)


@pytest.mark.parametrize(
    ("node_id", "identity"),
    [
        ("a/b.py::test_mm[M=1, N=2-bf16]", ("test_mm", "bf16", {"M": 1, "N": 2})),
        ("test_mm[triton-fp16-seq128]", ("test_mm", "triton", {"seq": 128, "dtype": "fp16"})),
        ("test_mm[my way-torch.Size([4, 4])]", ("test_mm", "my way", {"shape": "[4, 4]"})),
        ("test_mm[10k-binary]", ("test_mm", "binary", {"size": 10_000})),
        ("test_mm[64KB-large]", ("test_mm", None, {"size": 65_536, "case": "large"})),
        ("test_mm[mine-Llama-2-7b-hf-128]", ("test_mm", "mine", {"model": "Llama-2-7b-hf", "size": 128})),
        ("test_mm[Qwen2.5-0.5B-Instruct-mine]", ("test_mm", "mine", {"model": "Qwen2.5-0.5B-Instruct"})),
        ("test_mm[llama-4]", ("test_mm", "llama", {"size": 4})),
        ("test_mm[8-1e-05-cuda]", ("test_mm", None, {"arg1": 8, "arg2": 1e-05, "device": "cuda"})),
    ],
)
def test_node_ids(node_id, identity):
    assert split_id(node_id)[:3] == identity


def test_a_date_before_the_benchmarks_is_read():
    text = (CAPTURES / "kernels-datetime-first.json").read_text()
    for saved in (text, " ".join(text.split())):
        assert {kernel.at.isoformat() for kernel in read(saved).kernels} == {"2026-03-01T10:00:00+00:00"}


def test_a_chosen_time_unit_raises_no_warning_and_its_few_digits_are_noise():
    log = read((CAPTURES / "kernels-time-unit-flag.txt").read_text())
    assert log.warnings == []
    assert (log.kernels[0].time_ms, log.kernels[0].resolution_ms) == (0.0005, 0.0001)


@pytest.mark.parametrize(
    "text", [PYTEST_JSON, json.dumps(json.loads(PYTEST_JSON))], ids=["indented", "one line"]
)
def test_json_gives_samples_machine_commit_and_date(text):
    assert timings(text) == [("test_norm", "fused", {"tokens": n}, n / 100) for n in (100, 200)]
    kernel = read(text).kernels[0]
    assert kernel.samples_ms == (1, 3)
    assert (kernel.commit[:7], kernel.at) == ("0123456", datetime(2025, 3, 1, 10, tzinfo=UTC))
    assert (kernel.setup.hardware.cpu, kernel.setup.device) == ("Example CPU", None)
    assert "secret-host" not in kernel.model_dump_json()


def test_an_impossible_date_is_left_out():
    text = re.sub(r'"datetime": "[^"]*"', '"datetime": "0001-01-01T00:00:00+05:00"', PYTEST_JSON)
    assert {kernel.at for kernel in read(text).kernels} == {None}


def test_cut_json_keeps_its_whole_benchmarks():
    log = read(PYTEST_JSON[: PYTEST_JSON.rindex('"rounds"')])
    assert [kernel.time_ms for kernel in log.kernels] == [1]
    assert "cut off" in log.warnings[0].message


@pytest.mark.parametrize(
    "text",
    [PYTEST_CSV, "Results\n" + PYTEST_CSV.replace(",", ";").replace("0.", "0,").replace("2.5", "2,5")],
    ids=["as written", "as a spreadsheet saves it"],
)
def test_csv_is_in_seconds(text):
    assert timings(text) == [
        ("test_norm", None, {"tokens": 100}, 0.025),
        ("test_norm", None, {"tokens": 200}, 0.05),
    ]


@pytest.mark.parametrize(
    ("in_id", "cell", "value"),
    [
        ("10000", "10.000", 10000),
        ("10000", "10,000", 10000),
        ("10000", "10\u202f000", 10000),
        ("1.024", "1.024", 1.024),
        ("1.024", "1,024", 1.024),
        ("0.5", "0,5", 0.5),
    ],
)
def test_a_csv_parameter_that_a_spreadsheet_respelled_keeps_its_value(in_id, cell, value):
    text = f"name;param:n;median\ntest_a.py::test_sum[{in_id}];{cell};0,002\n"
    assert timings(text) == [("test_sum", None, {"n": value}, 2.0)]

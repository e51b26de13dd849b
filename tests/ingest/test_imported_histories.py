"""github-action-benchmark's history, which is constructed, and a real file of Google Benchmark 1.9.5."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest import UnusableInput
from tests.logs import ROOT, read

GOOGLE = (ROOT / "tests/fixtures/google-benchmark-1.9.5.json").read_text()


def entry(number, benches, tool="pytest"):
    message = f"Change {number}\n\nllama_print_timings: eval time = 100.00 ms / 10 runs"
    commit = {
        "author": {"name": "x"},
        "id": f"{number + 1:040x}",
        "message": message,
        "timestamp": f"2026-03-{number + 1:02}T12:00:00Z",
    }
    return {"commit": commit, "date": 1772366400000 + number * 86_400_000, "tool": tool, "benches": benches}


def data_js(entries, indent=2, **suites):
    history = {"lastUpdate": len(entries), "entries": {"Ops": entries} | suites}
    return f"window.BENCHMARK_DATA = {json.dumps(history, indent=indent)}"


def bench(value=4000, unit="iter/sec", name="test_ops.py::test_rope[128]", **more):
    return {"name": name, "value": value, "unit": unit} | more


@pytest.mark.parametrize(
    ("tool", "one", "time_ms", "stddev_ms"),
    [
        ("pytest", bench(range="stddev: 0.000002", extra="mean: 250 usec\nrounds: 500"), 0.25, 0.002),
        ("cargo", bench(135, "ns/iter", range="± 27"), 135e-6, 27e-6),
        ("benchmarkjs", bench(500, "ops/sec", range="±1.5%"), 2, 0.03),
        ("jmh", bench(2, "ops/ms"), 0.5, None),
        ("jmh", bench(2, "ops/min"), 30_000, None),
        ("go", bench(3, "s/op\t 16 B/op\t 1 allocs/op"), 3000, None),
        ("customSmallerIsBetter", bench("12.5", "Milliseconds"), 12.5, None),
        ("customBiggerIsBetter", bench(50, "tokens/s", "end to end"), 20, None),
    ],
)
def test_the_unit_gives_the_time(tool, one, time_ms, stddev_ms):
    log = read(data_js([entry(0, [one], tool)]))
    (kernel,) = log.kernels
    assert (kernel.time_ms, kernel.stddev_ms) == (pytest.approx(time_ms), pytest.approx(stddev_ms))
    assert (kernel.commit_subject, kernel.at.day, log.runs, log.warnings) == ("Change 0", 1, [], [])


def test_tokens_a_second_are_runs_and_other_units_are_left_out():
    benches = [
        bench(900, "tok/s", "Qwen3-8B Q4_K_M pp512"),
        bench(40, "tokens/sec", "Qwen3-8B Q4_K_M tg128"),
        bench(5, "MB"),
        bench(5, "ms"),
        bench(0),
    ]
    log = read(data_js([entry(0, benches, "customBiggerIsBetter")]))
    speeds = [
        (run.prompt_tokens, run.prefill_tps, run.generated_tokens, run.decode_tps, run.setup.model)
        for run in log.runs
    ]
    assert speeds == [(512, pytest.approx(900), None, None, "Qwen3-8B"), (None, None, 128, 40, "Qwen3-8B")]
    assert (log.kernels, len(log.warnings)) == ([], 3)


@given(
    st.lists(st.floats(1e-3, 1e9), min_size=1, max_size=5), st.sampled_from([None, 2, "\t"]), st.floats(0, 1)
)
def test_any_layout_gives_every_value_and_any_cut_gives_none(values, indent, share):
    text = data_js([entry(number, [bench(value)]) for number, value in enumerate(values)], indent)
    assert [1000 / kernel.time_ms for kernel in read(text).kernels] == pytest.approx(values)
    with pytest.raises(UnusableInput, match="is cut off"):
        read(text[: 25 + int(share * (len(text) - 26))])


@pytest.mark.parametrize(
    "text",
    ["window.BENCHMARK_DATA = {}", data_js([{"benches": [bench()]}]), data_js([entry(0, [{"name": "x"}])])],
)
def test_a_wrong_file_is_refused_and_stores_nothing(roofwatch, tmp_path, text):
    (tmp_path / "data.js").write_text(text)
    outcome = roofwatch("ingest", "data.js", "--json")
    assert (outcome.status, outcome.json["logs"], "none of it was read" in outcome.err) == (2, 0, True)


def test_a_grown_history_adds_only_its_new_entries_and_suites_stay_apart(roofwatch, tmp_path):
    entries = [entry(number, [bench(), bench(name="test_gelu")]) for number in range(9)]
    for own, added in ((entries[:5], 20), (entries[2:], 16)):
        (tmp_path / "data.js").write_text(data_js(own, Mac=own))
        assert roofwatch("ingest", "data.js", "--json").json["kernels"] == added
    assert (
        roofwatch("sql", "SELECT count(*) FROM kernels GROUP BY name, params", "--json").json["rows"]
        == [[9]] * 4
    )


@pytest.mark.parametrize("layout", [None, {}, {"sort_keys": True, "indent": 1}])
def test_google_benchmark(layout):
    log = read(GOOGLE if layout is None else json.dumps(json.loads(GOOGLE), **layout))
    median_ms = next(
        one["real_time"] for one in json.loads(GOOGLE)["benchmarks"] if one["name"].endswith("median")
    )
    assert [(one.name, one.params, one.time_ms, len(one.samples_ms)) for one in log.kernels] == [
        ("dot", {"size": 64}, pytest.approx(0.00436849), 0),
        ("dot", {"size": 512}, pytest.approx(0.02018098), 0),
        ("softmax", {"rows": 16, "cols": 128}, pytest.approx(median_ms), 3),
    ]
    assert ({one.at.isoformat() for one in log.kernels}, len(log.warnings)) == (
        {"2027-01-01T02:41:53+00:00"},
        1,
    )


def test_a_cut_off_file_of_google_benchmark_gives_nothing():
    log = read(GOOGLE[: len(GOOGLE) // 2])
    assert (log.kernels, "cut off" in log.warnings[0].message) == ([], True)


def test_google_benchmarks_statistics_in_a_history_are_no_times():
    names = ("a/8", "a/8", "a/8_mean", "a/8_median", "a/8_stddev", "b_median", "b_cv", "b_BigO")
    log = read(data_js([entry(0, [bench(5, "ns/iter", name) for name in names], "googlecpp")]))
    assert [kernel.name for kernel in log.kernels] == ["a", "a", "b"]


def test_tests_of_one_name_stay_apart_or_stop_the_gate(roofwatch, tmp_path):
    ids = ["cpu/test_ops.py::test_run", "gpu/test_ops.py::test_run", "test_a.py::test_other"]
    saved = {"benchmarks": [{"fullname": one, "stats": {"median": 1}} for one in ids]}
    table = "Name (time in ms)   Median\n" + "".join(f"{one}   4.0000 (1.0)\n" for one in ids)
    for text in (data_js([entry(0, [bench(name=one) for one in ids])]), json.dumps(saved), table):
        assert [one.params.get("file") for one in read(text).kernels] == [
            "cpu/test_ops",
            "gpu/test_ops",
            None,
        ]
    (tmp_path / "short.txt").write_text(
        table.replace("cpu/test_ops.py::", "").replace("gpu/test_ops.py::", "")
    )
    outcome = roofwatch("compare", "short.txt", "short.txt", "--fail-on-regression")
    assert (outcome.status, "--benchmark-name=long" in outcome.err) == (1, True)


def test_an_operator_that_is_named_like_a_statistic_stays():
    names = ("BM_reduce_mean", "BM_reduce_median", "BM_sum")
    log = read(data_js([entry(0, [bench(5, "ns/iter", name) for name in names], "googlecpp")]))
    assert tuple(kernel.name for kernel in log.kernels) == names


def test_a_speed_keeps_its_digits():
    (run,) = read(data_js([entry(0, [bench(41.5, "tok/s", "tg128")], "customBiggerIsBetter")])).runs
    assert run.decode_tps == 41.5


def test_a_value_whose_comma_is_unclear_is_left_out():
    benches = [bench(value, "ms") for value in ("1,234", "1,234.5", "12,5")]
    log = read(data_js([entry(0, benches, "customSmallerIsBetter")]))
    assert [kernel.time_ms for kernel in log.kernels] == [1234.5, 12.5]
    assert "decimals or thousands" in log.warnings[0].message


@pytest.mark.parametrize("layout", [{}, {"sort_keys": True}, {"sort_keys": True, "indent": 2}])
def test_the_same_history_as_plain_json(layout):
    history = json.loads(data_js([entry(0, [bench()])]).partition("=")[2])
    log = read(json.dumps(history, **layout))
    assert ([one.time_ms for one in log.kernels], log.runs) == ([0.25], [])

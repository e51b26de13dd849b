"""`compare`'s gate passes only what it has looked at. All inputs are constructed, but for `kernels-*.json`."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks import steps_unchanged
from tests.histories import around, bench, kernels, nightly, requests, rows, table
from tests.ingest.kernels.constructed import NSIGHT
from tests.logs import observer
from tests.stats.test_compare_verdicts import STEADY, judged

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
LOAD_BASE, LOAD_NEW = FAULTS / "made-load-base.log", FAULTS / "made-load-new.log"


@pytest.fixture
def gate(roofwatch):
    return lambda *arguments: roofwatch("compare", *arguments, "--fail-on-regression", "--json")


@pytest.fixture
def base(tmp_path):
    return tmp_path / "base.txt"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new.txt"


def verdicts(outcome):
    return [row["verdict"] for row in outcome.json["comparisons"]]


def test_slow_rounds_hide_no_ninefold_slowdown(gate):
    outcome = gate(FAULTS / "kernels-before.json", FAULTS / "kernels-nine-times-slower.json")
    assert (outcome.status, verdicts(outcome)) == (1, ["slower", "unclear", "unclear", "unclear"])


@pytest.mark.parametrize(("factor", "status"), [(1.3, 1), (1.02, 0)])
def test_a_kernels_noise_is_that_of_its_fast_rounds(gate, base, new, factor, status):
    document = json.loads(kernels(new, (64, 0.001 * factor)).read_text())
    document["benchmarks"][0]["stats"] |= {"min": 0.00098 * factor, "iqr": 0.004}
    new.write_text(json.dumps(document, indent=4))
    outcome = gate(kernels(base, (64, 0.001)), new)
    assert (outcome.status, verdicts(outcome)) == (status, ["slower" if status else "unclear"])


@pytest.mark.slow
def test_collapsed_runs_in_the_history_excuse_no_vast_loss(gate, roofwatch, base, new, tmp_path):
    rates = around(100, 30)
    rates[5], rates[15], rates[25] = 2, 3, 4
    roofwatch("ingest", table(tmp_path / "history.csv", nightly(rates)))
    table(base, rows([100]))
    assert verdicts(gate(base, table(new, rows([11])))) == ["slower"]
    assert gate(base, table(new, rows([65]))).status == 0


def test_failed_requests_trip_it_and_are_never_the_same(gate):
    outcome = gate(LOAD_BASE, LOAD_NEW, "--allow-missing")
    assert (outcome.status, set(verdicts(outcome))) == (1, {"unclear"})
    assert "75% of a load test's requests failed" in outcome.json["headline"]
    assert outcome.json["comparisons"][0]["new_failed_requests"] == 45
    assert gate(LOAD_BASE, LOAD_BASE).status == 0


def test_requests_that_failed_in_the_base_leave_it_unjudged(gate):
    assert [gate(LOAD_NEW, LOAD_NEW, *flags).status for flags in ([], ["--allow-missing"])] == [1, 0]


def test_failures_show_where_a_tool_counts_only_successes(gate, new):
    new.write_text("".join(line for line in LOAD_NEW.read_text().splitlines(True) if "Failed" not in line))
    outcome = gate(LOAD_BASE, new)
    assert (outcome.status, "fewer requests succeeded" in outcome.json["headline"]) == (1, True)


def test_two_slow_rounds_of_five_trip_it_and_the_headline_says_so(gate):
    outcome = gate(FAULTS / "made-rounds-base.log", FAULTS / "made-rounds-new.log")
    decode = outcome.json["comparisons"][0]
    assert (outcome.status, decode["metric"], decode["verdict"]) == (1, "decode_tps", "unclear")
    assert "2 stray runs set aside" in outcome.json["headline"]


@pytest.mark.parametrize(("slow", "status"), [(2, 1), (1, 0)])
def test_slow_repetitions_count_as_slow_rounds_do(gate, base, new, slow, status):
    bench(new, {"samples_ts": [*around(100, 5 - slow), *[30] * slow]})
    assert gate(bench(base, {"samples_ts": around(100)}), new).status == status


@pytest.mark.parametrize(
    ("before", "after", "verdict", "needs_repeating"),
    [
        (STEADY, [*STEADY[:4], 15], "same", False),
        (STEADY, [*STEADY[:2], 15], "unclear", False),
        (STEADY, [*STEADY[:3], 45, 45], "unclear", False),
        ([*STEADY[:3], 15, 15], STEADY, "unclear", False),
        (STEADY, [60, 60, 60, 15, 15], "unclear", True),  # not faster
        (
            STEADY,
            [50, 35, 25, 17, 50],
            "unclear",
            True,
        ),  # the interval is wide only by the new side's scatter
        (STEADY * 20, [*STEADY * 17, *[15] * 15], "unclear", True),
        ([*STEADY[:3], 15, 15], [*STEADY[:3], 15, 15], "unclear", False),  # a habit of the machine
        ([50, 35, 60, 30, 45], [40, 28, 50, 25, 36], "unclear", False),  # within its measured noise
        ([50, 10], [12, 6], "unclear", True),  # no noise excuses a halving
    ],
)
def test_what_slow_rounds_do_to_a_verdict(before, after, verdict, needs_repeating):
    judgement = judged(before, after)
    assert (judgement.verdict, judgement.needs_repeating) == (verdict, needs_repeating)


def test_a_throttling_machine_seldom_needs_repeating():
    random = np.random.default_rng(0)
    rates = np.exp(0.02 * random.standard_normal((1000, 2, 5)))
    rates *= np.where(random.random(rates.shape) < 0.05, random.uniform(0.6, 0.95, rates.shape), 1)
    assert sum(judged(*sides).needs_repeating for sides in rates) <= 5


@pytest.mark.slow
def test_a_missing_benchmark_trips_it_unless_that_is_allowed(gate, roofwatch, base, new):
    table(base, rows(around(100)), rows(around(60), model="Qwen3-14B"))
    table(new, rows(around(100)))
    outcome = gate(base, new)
    assert (outcome.status, outcome.json["headline"]) == (1, "1 same; 1 missing from the new side.")
    assert "Qwen3-14B" in outcome.err
    assert "--allow-missing" in outcome.err
    assert gate(base, new, "--allow-missing").status == 0
    assert gate(new, base).status == 0  # a benchmark was added
    assert roofwatch("compare", base, new, "--fail-on-missing").status == 1
    assert gate(base, new, "--fail-on-missing", "--allow-missing").status == 2


@pytest.mark.parametrize(
    ("name", "content", "sides", "status"),
    [
        ("3.log", b"Killed\n", ["new"], 1),
        ("3.log", b"", ["base", "new"], 1),
        ("qwen.log", b"", ["new"], 1),
        ("3.log.gz", b"\x1f\x8b\x08 cut", ["new"], 1),
        ("README.md", b"How to run it.\n", ["new"], 0),
        ("build.log", b"Built target bench\n", ["base", "new"], 0),
    ],
)
@pytest.mark.slow
def test_a_file_that_should_have_held_a_round_trips_it(gate, tmp_path, name, content, sides, status):
    for side in ("base", "new"):
        (tmp_path / side).mkdir()
        for number, rate in enumerate(around(100, 2)):
            table(tmp_path / side / f"{number}.log", rows([rate]))
    for side in sides:
        (tmp_path / side / name).write_bytes(content)
    outcome = gate(tmp_path / "base", tmp_path / "new")
    assert (outcome.status, "gave no measurement" in outcome.json["headline"]) == (status, bool(status))


def test_a_cut_off_log_trips_it_as_a_file_and_in_the_store(gate, roofwatch, base, new):
    def of_commit(commit, *milliseconds):
        return f"# roofwatch: commit={commit}\n" + "".join(map(observer, milliseconds))

    base.write_text(of_commit("aaaaaa1", 300, 301) + of_commit("aaaaaa2", 302, 303))
    new.write_text(of_commit("aaaaaa3", 304, 305) + observer(306)[:70])
    outcome = gate(base, new)
    assert (outcome.status, "a new log is incomplete" in outcome.json["headline"]) == (1, True)
    base.write_text(base.read_text() + new.read_text())
    roofwatch("ingest", base)
    assert [gate("aaaaaa1", commit).status for commit in ("aaaaaa2", "aaaaaa3")] == [0, 1]


def test_a_crash_after_some_whole_rounds_trips_it(gate, base, new):
    base.write_text("".join(map(observer, (300, 301, 302))))
    new.write_text("".join(map(observer, (300, 301))))
    assert gate(base, new).status == 0
    new.write_text(new.read_text() + "Segmentation fault (core dumped)\n")
    assert gate(base, new).status == 1


@pytest.mark.parametrize(("counts", "status"), [((5, 3), 1), ((3, 3), 0)])
def test_rounds_that_stopped_short_trip_it_and_fewer_whole_rounds_do_not(gate, base, new, counts, status):
    for path, (first, second) in ((base, (5, 5)), (new, counts)):
        table(path, rows(around(100, first)), rows(around(60, second), model="Qwen3-14B"))
    assert gate(base, new).status == status


def test_a_metric_that_was_asked_for_must_be_compared(gate, base, new):
    sides = table(base, rows(around(100))), table(new, rows(around(100, seed=1)))
    outcome = gate(*sides, "--metric", "decode", "--metric", "memory")
    assert (outcome.status, outcome.json["headline"]) == (1, "1 same; memory was not compared.")
    assert gate(LOAD_BASE, LOAD_BASE, "--metric", "ttft").status == 0


def test_a_loss_that_only_another_workload_could_explain_is_not_passed(gate, base, new):
    requests(base, *[(200, 300 + n, 100, 2000) for n in range(3)])
    outcome = gate(base, requests(new, *[(40, 140 + n, 100, 2000) for n in range(3)]))
    assert (outcome.status, "slower" in verdicts(outcome)) == (1, False)


@pytest.mark.parametrize(("copy_ns", "status"), [(900_000, 1), (30_000, 0)])
def test_a_large_operator_that_only_the_new_profile_has_trips_it(gate, base, new, copy_ns, status):
    for path, times in (
        (base, {"gemm": 900_000, "add": 90_000}),
        (new, {"gemm": 900_000, "add": 90_000, "copy": copy_ns}),
    ):
        lines = [f"     50.0  {ns:15,}          1  {ns:8}  {name}" for name, ns in times.items()]
        path.write_text("\n".join([*NSIGHT.splitlines()[:4], *lines, ""]))
    assert gate(base, new).status == status


@pytest.mark.parametrize(("rate", "status"), [(90, 1), (91, 0), (130, 0)])
def test_one_run_a_side_is_unclear_and_a_large_loss_asks_for_a_repeat(gate, base, new, rate, status):
    outcome = gate(table(base, rows([100])), table(new, rows([rate])))
    assert (outcome.status, verdicts(outcome), "repeat" in outcome.err) == (status, ["unclear"], bool(status))


def test_a_large_loss_among_many_rows_leads_the_table_and_trips_it(roofwatch, base, new):
    for path, last in ((base, 100), (new, 85)):
        table(path, *(rows([100 if number else last], device=f"rig-{number}") for number in range(30)))
    outcome = roofwatch("compare", base, new, "--fail-on-regression")
    assert (outcome.status, "-15.0%" in outcome.out, "rig-1" in outcome.out) == (1, True, False)
    assert outcome.out.startswith("Warning: 30 unclear; a large loss in 1 row needs repeating.")


def test_lone_runs_of_a_real_unchanged_benchmark_seldom_get_a_verdict():
    tests = steps_unchanged.rates_by_test(steps_unchanged.CAPTURE).values()
    for sides in steps_unchanged.arrangements(60, 1).values():
        judgements = [one for rates in tests for one in steps_unchanged.judgements(rates, sides, False)]
        assert steps_unchanged.false_share(judgements) <= 0.05

"""Runs that differ only in their settings. The tables are constructed, but for the sample."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roofwatch import check as checked
from roofwatch.diagnose.sweeps import sweep as sweeps
from roofwatch.diagnose.sweeps.choice import benchmark_command, best_for_request, flags_for, next_sweeps
from tests.logs import ON_RTX_4090, header, timings


def table(heads, rows, backend="CPU"):
    """Each row is the settings, then the prefill rate and the decode rate, which spread by 1%."""
    lines = [f"| model | size | params | backend | {' | '.join(heads)} | test | t/s |"]
    for *settings, prefill_tps, decode_tps in rows:
        cells = (
            f"| llama 8B Q4_K - Medium | 4.58 GiB | 8.03 B | {backend} | {' | '.join(map(str, settings))} |"
        )
        for test, tps in (("pp512", prefill_tps), ("tg128", decode_tps)):
            lines.append(f"{cells} {test} | {tps:.2f} ± {tps / 100:.2f} |")
    return "\n".join(lines) + "\n"


THREADS = table(["threads"], [(2, 20, 6), (4, 40, 9.95), (8, 80, 10)])
GRID = table(
    ["n_ubatch", "fa"],
    [
        (ub, fa, {256: 8000, 512: 10_000, 1024: 10_050}[ub] * (1 + fa / 10), 150)
        for ub, fa in product((256, 512, 1024), (0, 1))
    ],
    "CUDA",
)


def sweep_in(text):
    (sweep,) = checked(text).diagnosis.sweeps()
    return sweep


@pytest.fixture
def check(roofwatch, tmp_path):
    def check_texts(*texts, flags=()):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.log").write_text(text, encoding="utf-8")
        return roofwatch("check", *sorted(tmp_path.glob("*.log")), *flags)

    return check_texts


def test_the_best_is_the_cheapest_whose_spread_reaches_the_fastest(check):
    (sweep,) = check(THREADS, flags=["--json"]).json["sweeps"]
    assert (sweep["settings"], sweep["best"]) == (
        ["threads"],
        {"prefill": {"threads": 8}, "decode": {"threads": 4}},
    )


def test_a_request_takes_each_phases_own_thread_count_and_the_sweep_goes_on_past_its_edge():
    sweep = sweep_in(THREADS)
    choice = best_for_request(sweep, 800, 199)
    assert (flags_for(sweep, choice.settings), choice.seconds) == ("-t 4 -tb 8", pytest.approx(30))
    (step,) = next_sweeps(sweep)
    assert benchmark_command(sweep, *step) == "llama-bench -m MODEL.gguf -t 8,16 -p 512 -n 0"


def test_the_best_for_a_request_depends_on_its_lengths():
    sweep = sweep_in(table(["fa"], [(0, 1000, 100), (1, 2000, 80)], "CUDA"))
    flags = [
        flags_for(sweep, best_for_request(sweep, *lengths).settings) for lengths in ((4000, 50), (50, 4000))
    ]
    assert flags == ["-fa on", "-fa off"]


def test_a_grid_gives_the_gain_over_the_default_and_what_made_no_difference(check, tmp_path):
    out = " ".join(
        check(
            GRID.replace("| 512 | 1 | pp512 | 11000", "| 512 | 1 | pp512 | 10000"),
            flags=["-o", tmp_path / "a.html"],
        ).out.split()
    )
    assert "11,055 tokens/s with micro-batch 1024, flash attention on, 11% faster than the default" in out
    assert "Micro-batch and flash attention in decode" in out
    assert (tmp_path / "a.html").read_text(encoding="utf-8").count("<svg") >= 4
    assert not list(next_sweeps(sweep_in(GRID)))


def test_a_setting_tried_on_purpose_is_named_and_no_alarm(check):
    text = table(["ngl"], [(16, 2500, 20), (99, 10_000, 160)], "CUDA")
    findings = check(text, flags=["--json", *ON_RTX_4090]).json["findings"]
    assert [(one["rule"], one["severity"], one["subject"][-8:]) for one in findings] == [
        ("incomplete-offload", "info", "(ngl=16)")
    ]


def test_logs_checked_together_are_one_sweep_unless_the_model_differs(check):
    logs = [header(threads=threads) + timings(9000, tps) for threads, tps in ((4, 150), (8, 120))]
    (sweep,) = check(*logs, flags=["--json"]).json["sweeps"]
    assert sweep["best"]["decode"] == {"threads": 4}
    assert (
        check(logs[0], logs[1].replace("Meta-Llama-3-8B", "Other-8B"), flags=["--json"]).json["sweeps"] == []
    )


@given(st.lists(st.tuples(st.floats(1, 1000), st.floats(0, 50)), min_size=2, max_size=8))
def test_the_best_is_never_far_behind_what_another_surely_reaches(speeds):
    test = sweeps.SweepTest(
        "decode", 128, 0, 1, {(threads,): sweeps.MeanSpeed(*one) for threads, one in enumerate(speeds, 1)}
    )
    best = test.speeds[sweeps.Sweep(None, ("threads",), (test,), None, "").best(test)]
    assert best.sure_tps >= 0.97 * max(tps - spread for tps, spread in speeds)
    assert not any(other.beats(best) and other.tps > 1.04 * best.tps for other in test.speeds.values())


def test_a_setting_too_long_to_be_a_number_is_a_word():
    sweep = sweep_in(table(["seed"], [("7" * 5000, 20, 6), (8, 40, 9)]))
    assert set(sweep.tests[0].speeds) == {("7" * 5000,), (8,)}

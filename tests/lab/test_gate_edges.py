"""Where `compare`'s gate is about to tip, with files and with runs made in turn. All inputs are constructed."""

import pytest

from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.comparing.in_turn import Executions, Question
from tests.histories import around, requests, rows, table
from tests.ingest.served import block
from tests.logs import timings


@pytest.fixture
def gate(roofwatch):
    return lambda *arguments: roofwatch("compare", *arguments, "--fail-on-regression", "--json")


@pytest.fixture
def in_turn(tmp_path):
    """Each side is a list of executions, and each of those the rows of a results table."""

    def compared(base, new):
        executions = Executions(UserCatalog(), None)
        pairs = [(f"base-{number}", f"new-{number}") for number in range(len(base))]
        for names, *sides in zip(pairs, base, new, strict=True):
            for name, own in zip(names, sides, strict=True):
                assert executions.add(name, table(tmp_path / name, own).read_bytes())
        return executions.compare(("base", "new"), pairs, Question(), 1)

    return compared


def verdicts(comparison):
    return [row.judgement.verdict for row in comparison.rows]


@pytest.mark.parametrize(
    ("rates", "regressed"),
    [((95, 104, 97, 103), False), ((70, 101, 75, 100), True)],
    ids=["no loss", "a large loss"],
)
def test_unclear_pairs_trip_it_only_with_a_large_loss(in_turn, rates, regressed):
    comparison = in_turn(*([rows([rate]) for rate in side] for side in (around(100, 4), rates)))
    assert (verdicts(comparison), comparison.regressed) == (["unclear"], regressed)


def test_each_setting_of_a_sweep_is_paired_with_itself(in_turn):
    def side(factor, seed):
        return [
            rows([factor * rate], threads=4) + rows([1.5 * rate], threads=8)
            for rate in around(100, 4, noise=0.002, seed=seed)
        ]

    comparison = in_turn(side(1, 0), side(0.94, 1))
    assert (verdicts(comparison), comparison.regressed) == (["slower", "same"], True)


@pytest.mark.parametrize(("in_base", "status"), [(["fast"], 0), ([], 1)], ids=["both sides", "the new side"])
def test_a_row_that_is_left_out_trips_it_unless_both_sides_have_one(gate, tmp_path, in_base, status):
    base = table(tmp_path / "base.csv", rows([*around(100), *in_base]))
    outcome = gate(base, table(tmp_path / "new.csv", rows([*around(100, seed=1), "fast"])))
    assert (outcome.status, "a new log is incomplete" in outcome.json["headline"]) == (status, bool(status))


def test_a_suite_of_16_prompts_hides_no_loss_and_its_decode_stays_one_row(gate, tmp_path):
    def suite(name, factor):
        lengths = [*range(260, 500, 15)] * 3
        return requests(tmp_path / name, *[(n, factor * (900 + n), 50 + n % 4, 1000) for n in lengths])

    outcome = gate(suite("base.log", 1), suite("new.log", 1.08))
    found = [(row["metric"], row["verdict"]) for row in outcome.json["comparisons"]]
    assert (outcome.status, found.count(("prefill_tps", "slower"))) == (1, 16)
    assert [metric for metric, _ in found].count("decode_tps") == 1


@pytest.mark.parametrize(("succeeded", "status"), [(200, 0), (199, 0), (196, 1)])
def test_a_load_test_that_counts_no_failures_passes_with_as_many_successes(gate, tmp_path, succeeded, status):
    for name, count in (("base.log", 200), ("new.log", succeeded)):
        lines = block(requests=count).splitlines(True)
        (tmp_path / name).write_text("".join(line for line in lines if "Failed" not in line))
    assert gate(tmp_path / "base.log", tmp_path / "new.log").status == status


def test_a_commits_last_run_that_is_cut_off_trips_it_though_the_log_goes_on(gate, roofwatch, tmp_path):
    def of_commit(commit, seed):
        return f"# roofwatch: commit={commit}\n" + "".join(
            timings(rate) for rate in around(4000, 3, seed=seed)
        )

    without_decode = timings().splitlines(True)[0]
    text = of_commit("aaaaaa1", 0) + of_commit("aaaaaa2", 1) + without_decode + of_commit("aaaaaa3", 2)
    (tmp_path / "all.log").write_text(text)
    roofwatch("ingest", tmp_path / "all.log")
    outcome = gate("aaaaaa1", "aaaaaa2")
    assert (outcome.status, "a new log is incomplete" in outcome.json["headline"]) == (1, True)
    assert gate("aaaaaa1", "aaaaaa3").status == 0


def test_a_crash_between_two_commits_trips_it(gate, roofwatch, tmp_path):
    first, second, third = (
        f"# roofwatch: commit=aaaaaa{n}\n{timings(4000 + n)}{timings(4010 + n)}" for n in (1, 2, 3)
    )
    (tmp_path / "all.log").write_text(f"{first}{second}Segmentation fault (core dumped)\n{third}")
    roofwatch("ingest", tmp_path / "all.log")
    assert gate("aaaaaa1", "aaaaaa2").status == 1

"""A rerun, a backfill or a wrong clock changes no verdict of a history. Inputs are constructed."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from tests.histories import START, around, bench, kernels, nightly, rows

INPUTS = Path(__file__).parents[1] / "fixtures" / "faults"
DROP = [*around(100, 20), *around(80, 10, seed=1)]


@pytest.fixture
def gate(roofwatch):
    """Its status, and each slowdown that is not undone as its last good and first bad commit."""

    def call(*arguments):
        outcome = roofwatch("changes", "--fail-on-regression", "--json", *arguments)
        slower = [one for one in outcome.json["changes"] if one["verdict"] == "slower" and not one["undone"]]
        return outcome.status, [(one["previous"]["commit"], one["commit"]) for one in slower]

    return call


def rerun(rates, commit, day):
    at = START + timedelta(days=day)
    return [
        row | {"at": (at + timedelta(hours=hour)).isoformat(), "commit": commit}
        for hour, row in enumerate(rows(rates))
    ]


def test_measuring_a_good_commit_again_clears_nothing_and_blames_no_other(store, gate):
    store(nightly(DROP))
    assert gate() == (1, [("c019", "c020")])
    store(rerun(around(100, 3), "c019", 30))
    assert gate() == (1, [("c019", "c020")])
    store(nightly(around(80, 5), 31))
    assert gate() == (1, [("c019", "c020")])
    assert gate("--by", "time")[1] == [("c019", "c031")]


def test_a_commit_is_known_by_its_abbreviation(store, gate):
    store([row | {"commit": row["commit"] * 10} for row in nightly(DROP)])
    store(rerun(around(100, 3), "c019c019", 30))
    assert gate() == (1, [("c019c019", "c020" * 10)])


def test_a_machine_that_slows_after_a_rollback_is_not_cleared_by_the_commits_before_it(
    store, gate, roofwatch
):
    store(nightly(around(100, 30)), [row | {"commit": "c020"} for row in nightly(DROP[10:], 30)])
    assert gate() == (1, [("c020", "c020")])
    assert "with no change of commit c020" in roofwatch("changes").out
    store(nightly(around(100, 1), 50))
    assert gate() == (0, [])


def test_an_old_slowdown_stays_undone_when_another_comes(store, gate):
    store(nightly([*DROP, *around(100, 10), *around(80, 10)]))
    assert gate() == (1, [("c039", "c040")])


@pytest.mark.slow
def test_a_backfill_from_the_newest_commit_goes_by_the_commits_dates(roofwatch, gate, tmp_path):
    for number, time_s in enumerate([*around(0.02, 8), *around(0.03, 7)]):
        document = json.loads((path := kernels(tmp_path / f"{number}.json", (64, time_s))).read_text())
        document["commit_info"] = {
            "id": f"c{number:06}",
            "time": (START + timedelta(days=number)).isoformat(),
        }
        document["datetime"] = (START + timedelta(days=20, minutes=-number)).isoformat()
        path.write_text(json.dumps(document, indent=4))
        roofwatch("ingest", path)
    assert gate() == (1, [("c000007", "c000008")])
    assert "Runs go by their commit's date." in roofwatch("changes").out


@pytest.mark.parametrize("rest_of_hash", ["", "f" * 33], ids=["as printed", "given whole"])
@pytest.mark.slow
def test_a_backfill_of_a_runtimes_builds_goes_by_their_numbers(roofwatch, gate, tmp_path, rest_of_hash):
    for turn, build in enumerate(range(9012, 9000, -1)):
        test = {"samples_ts": around(80 if build > 9006 else 100, seed=turn), "build_number": build}
        when = {"build_commit": f"abc{build}", "test_time": f"2026-01-{turn + 1:02}T00:00:00Z"}
        flags = ["--commit", f"abc{build}{rest_of_hash}"] * bool(rest_of_hash)
        roofwatch("ingest", bench(tmp_path / f"{build}.jsonl", test | when), *flags)
        if turn == 7:  # each later log moves what the cache has placed
            assert gate()[0] == 1
    assert gate() == (1, [(f"abc9006{rest_of_hash}", f"abc9007{rest_of_hash}")])
    assert f"at commit abc9007{rest_of_hash[:3]} (build 9007)" in roofwatch("changes").out


def test_the_users_own_commit_outranks_the_runtimes_build(roofwatch, gate, tmp_path):
    for day, rate in enumerate([*around(100, 6), *around(80, 6)], 1):
        test = {"samples_ts": around(rate), "build_number": 9222 if day <= 6 else 8000}
        log = bench(tmp_path / f"{day}.jsonl", test)
        roofwatch("ingest", log, "--commit", f"c{day:03}", "--at", f"2026-01-{day:02}")
    assert gate() == (1, [("c006", "c007")])


def test_an_earlier_time_for_a_commit_reorders_series_that_it_is_not_in(store, store_path, monkeypatch):
    monkeypatch.setattr("roofwatch.lab.cache.results.WORTH_SAVING_S", 0)
    newest_first = zip(nightly(DROP[::-1], 100), range(29, -1, -1), strict=True)
    store([row | {"commit": f"c{day:03}"} for row, day in newest_first])
    workspace = Workspace.of(Store(store_path))
    timeline = Timeline(workspace, Selection())
    assert [change.verdict for change in history_of(timeline).changes] == ["faster"]
    store(nightly(around(50, 30), machine="nightly"))
    workspace.refresh()
    assert [(change.verdict, change.run.commit) for change in history_of(timeline).changes] == [
        ("slower", "c020")
    ]


def test_a_skipped_stretch_gives_a_range_that_later_runs_narrow(store, gate, roofwatch):
    skipped = [f"c{day:03}" for day in range(17, 23)]
    phone = nightly(DROP, machine="phone")
    store([row for row in phone if row["commit"] not in skipped], nightly(around(50, 30), machine="other"))
    assert "between commit c016 and commit c023" in roofwatch("changes").out
    assert roofwatch("changes", "--json").json["changes"][0]["skips_commits"]
    store([row | {"at": "2026-02-15"} for row in phone if row["commit"] in skipped])
    assert gate() == (1, [("c019", "c020")])
    assert "at commit c020" in roofwatch("changes").out


def test_a_lone_machine_that_missed_nights_gives_a_range_too(store, roofwatch):
    store([row for day, row in enumerate(nightly(DROP)) if not 17 <= day < 23])
    assert "between commit c016 and commit c023" in roofwatch("changes").out


def test_logs_without_a_time_go_in_natural_order_which_is_said_to_be_assumed(roofwatch, gate):
    roofwatch("ingest", INPUTS / "made-nights")
    assert gate()[0] == 1
    assert {one["ordered_by"] for one in roofwatch("changes", "--json").json["changes"]} == {"arrival"}
    assert "assumed order" in roofwatch("changes").out


def test_logcat_goes_by_its_own_dates(roofwatch):
    roofwatch("ingest", *sorted((INPUTS / "made-logcat").iterdir(), reverse=True))
    (change,) = roofwatch("changes", "--json").json["changes"]
    assert (change["relative_change"], change["ordered_by"]) == (pytest.approx(-0.2, abs=0.02), "time")


def test_a_clock_in_the_future_silences_nobody(store, roofwatch):
    store(nightly(around(100, 12), machine="a"))
    store(rows([100], machine="b", at=(datetime.now(UTC) + timedelta(days=3650)).isoformat()))
    assert roofwatch("changes", "--json").json["alerts"] == []


def test_a_clock_that_was_reset_turns_no_loss_into_a_gain(roofwatch):
    for name in ("made-clock-phone.log", "made-clock-phone-reset.log"):
        roofwatch("ingest", INPUTS / name)
    outcome = roofwatch("changes", "--json", "--fail-on-regression")
    assert outcome.status == 1
    assert [one["relative_change"] for one in outcome.json["changes"]] == [pytest.approx(-0.5, abs=0.02)]
    assert "wrong clock" in roofwatch("changes").out


def test_one_machines_clock_that_is_set_back_by_days_moves_no_commit(store, gate, roofwatch):
    behind = [
        row | {"at": early["at"]}
        for row, early in zip(nightly(DROP)[20:], nightly([0] * 10, 15), strict=True)
    ]
    store(
        [row | {"machine": "a"} for row in nightly(DROP)[:20] + behind], nightly(around(50, 30), machine="b")
    )
    assert gate() == (1, [("c019", "c020")])
    assert roofwatch("changes", "--json").json["alerts"] == []


def test_logs_that_arrive_in_no_order_are_not_taken_for_a_wrong_clock(store, gate):
    nights = nightly(DROP, machine="a")
    store([nights[7 * day % 30] for day in range(30)])
    store([row | {"machine": "b"} for row in rerun([50], "c019", 31) + rerun([50], "c018", 32)])
    assert gate() == (1, [("c019", "c020")])

"""`roofwatch changes` and `roofwatch triage`. Inputs are constructed, except those from sample_logs."""

from pathlib import Path

import numpy as np
import pytest

import sample_logs
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import ORDERS, Timeline
from roofwatch.lab.regressions.trace import MOST_POINTS, trace_of
from roofwatch.lab.selection import Selection
from roofwatch.present.charts.history import history_chart
from roofwatch.present.document import Heading
from roofwatch.present.overview import snapshot_document
from tests.histories import around, bench, kernels, nightly, requests, rows

DROP = [*around(100, 20), *around(80, 10, seed=1)]


@pytest.fixture
def changes(roofwatch):
    def call(*arguments):
        outcome = roofwatch("changes", *arguments, "--json")
        assert outcome.status == 0, outcome.err
        return outcome.json["changes"]

    return call


def test_steps_come_worst_first_and_one_commit_is_one_item(store, changes, roofwatch):
    store(
        nightly([*around(50, 10), *around(70, 20)], device="gained"),
        nightly([*around(50, 20), *around(45, 10)], device="mild"),
        nightly(DROP, device="severe"),
        nightly(around(50, 30), device="steady"),
    )
    found = changes()
    assert [(change["device"], change["commit"], change["verdict"]) for change in found] == [
        ("severe", "c020", "slower"),
        ("mild", "c020", "slower"),
        ("gained", "c010", "faster"),
    ]
    assert found[0]["relative_change"] == pytest.approx(-0.2, abs=0.005)
    assert (found[0]["at"], found[0]["previous"]["commit"]) == ("2026-01-21T00:00:00Z", "c019")
    text = roofwatch("changes").out
    assert text.count("at commit c020") == 1
    assert "1 open regression. 3 steps in 4 series" in text
    assert [change["device"] for change in changes("--device", "MILD")] == ["mild"]
    assert changes("--since", "2026-01-22") == []


def test_a_slowdown_that_was_undone_needs_no_attention(store, changes):
    store(nightly([*DROP, *around(100, 10)]), nightly([*around(50, 20), *around(47, 20)], device="lasting"))
    said = [(change["verdict"], change["undone"], round(change["new"])) for change in changes()]
    assert said == [("slower", False, 47), ("slower", True, 80), ("faster", False, 100)]


def test_a_mark_outlasts_new_data_an_edit_and_the_loss_of_its_run(store, changes, roofwatch):
    store(nightly(DROP))
    (change,) = changes()
    assert roofwatch("triage", "accepted", change["id"], "--note", "Safer kernels").status == 0
    store(nightly([*around(80, 10), *around(60, 10)], first_day=30))
    roofwatch("edit", change["run"], "--exclude")
    roofwatch("edit", "0.csv", "1.csv", "--device", "H100")
    new, marked = changes()
    assert (new["commit"], new["status"]) == ("c040", "open")
    assert (marked["commit"], marked["id"]) == ("c021", change["id"])
    assert (marked["status"], marked["note"]) == ("accepted", "Safer kernels")
    roofwatch("triage", "open", "c021")
    assert {change["status"] for change in changes()} == {"open"}
    assert "No step or alert has the id" in roofwatch("triage", "noise", "c005").err


def test_a_mark_does_not_cover_a_second_step_soon_after(store, changes, roofwatch):
    store(nightly(DROP[:23]))
    roofwatch("triage", "accepted", "c020")
    store(nightly(around(50, 10), first_day=23))
    assert [(change["commit"], change["status"]) for change in changes()] == [
        ("c023", "open"),
        ("c020", "accepted"),
    ]


def test_excluding_bad_runs_removes_their_step(store, changes, roofwatch):
    store(nightly(around(100, 30)))
    store(nightly(around(70, 3), first_day=30))
    assert len(changes()) == 1
    roofwatch("edit", "1.csv", "--exclude")
    assert changes() == []


def test_builds_measured_in_turn_line_up_by_their_number(roofwatch, changes, tmp_path):
    rates = {10020: 80, 998: 100, 10001: 80, 9222: 100}
    tests = [
        {"samples_ts": around(rate, seed=turn), "build_number": build, "build_commit": f"abc{build}"}
        for turn in range(4)
        for build, rate in rates.items()
    ]
    roofwatch("ingest", bench(tmp_path / "builds.jsonl", *tests))
    (change,) = changes("--by", "build")
    assert (change["previous"]["build"], change["build"], change["verdict"]) == ("9222", "10001", "slower")
    assert [one["id"] for one in changes()] == [change["id"]]
    assert changes("--by", "time") == []


def test_the_real_sample_history_has_its_one_large_step(roofwatch, changes):
    roofwatch("ingest", Path(sample_logs.__file__).with_name("history"))
    (change,) = changes()
    assert (change["metric"], change["commit"]) == ("prefill_tps", "925bb95")  # b6999
    assert -0.35 < change["relative_change"] < -0.25


def test_a_kernel_that_takes_longer_is_slower(roofwatch, changes, tmp_path):
    for day, time_s in enumerate([*around(0.02, 5), *around(0.03, 4)], 1):
        roofwatch("ingest", kernels(tmp_path / f"{day}.json", (64, time_s)), "--at", f"2026-01-{day:02}")
    (change,) = changes()
    assert (change["metric"], change["params"], change["verdict"]) == ("time_ms", {"size": 64}, "slower")
    assert (change["base"], change["new"]) == pytest.approx((20, 30), rel=0.01)


def served(random, prompts, slowdown=1):
    """A fixed cost and a cost per token, and decode that slows with the context."""
    jitter = slowdown * np.exp(0.01 * random.standard_normal((2, len(prompts))))
    replies = random.integers(20, 400, len(prompts))
    prefill_ms, decode_ms = jitter * [300 + prompts, replies * (20 + (prompts + replies / 2) / 150)]
    return list(zip(prompts, prefill_ms, replies, decode_ms, strict=True))


def test_a_change_of_traffic_is_no_step_and_a_slowdown_under_it_is(roofwatch, changes, tmp_path):
    random = np.random.default_rng(0)
    mixes = ((260, 300), (450, 512), (20, 3000), (1100, 1300), (1800, 2040), (20, 3000))
    traffic = [timing for mix in mixes for timing in served(random, random.integers(*mix, 150))]
    roofwatch("ingest", requests(tmp_path / "server.log", *traffic))
    assert changes() == []
    slowed = served(random, random.integers(20, 3000, 150), slowdown=1.4)
    roofwatch("ingest", requests(tmp_path / "server.log", *traffic, *slowed))
    found = {(change["metric"], change["verdict"]) for change in changes()}
    assert found - {("ttft_ms", "slower")} == {("prefill_tps", "slower"), ("decode_tps", "slower")}


def test_time_to_first_token_does_not_repeat_its_prefill_step(roofwatch, changes, tmp_path):
    roofwatch("ingest", requests(tmp_path / "phone.log", *((128, 1e5 / rate, 100, 2000) for rate in DROP)))
    assert [change["metric"] for change in changes()] == ["prefill_tps"]
    assert [change["metric"] for change in changes("--metric", "ttft")] == ["ttft_ms"]


def test_a_benchmarks_workloads_are_series_of_their_own(store, changes):
    store(
        nightly(around(900, 20), phase="prefill", tokens=384),
        nightly(around(1100, 20), 20, phase="prefill", tokens=512),
    )
    assert changes() == []


def test_a_search_out_of_time_goes_on_and_new_data_costs_only_its_series(store, store_path, monkeypatch):
    monkeypatch.setattr("roofwatch.lab.cache.results.WORTH_SAVING_S", 0)
    store(nightly(DROP), nightly(DROP, device="other"))
    workspace = Workspace.of(Store(store_path))
    timeline, pinned = (
        Timeline(workspace, Selection()),
        Timeline(workspace, Selection(as_of=workspace.current_at)),
    )
    assert history_of(timeline, budget_s=-1).pending == 2
    assert len(history_of(timeline).changes) == 2
    store(nightly(around(50, 5), first_day=30))
    workspace.refresh()
    assert history_of(timeline, budget_s=-1).pending == 1
    assert [len(history_of(view).changes) for view in (timeline, pinned)] == [3, 2]


@pytest.mark.parametrize("order", ORDERS[:2])
def test_a_chart_gets_few_points_and_keeps_the_step(store, store_path, order):
    store(nightly([*around(130, 1501), *around(100, 1500)]))
    history = history_of(Timeline(Workspace.of(Store(store_path)), Selection(), order))
    trace = trace_of(history, history.longest)
    assert len(trace.points) < MOST_POINTS + 30
    assert [round(point.level) for point in trace.points if point.number in (1501, 1502)] == [130, 100]
    assert all(point.expected_low_tps < point.expected_high_tps for point in trace.points)
    assert len(history_chart(trace).to_dict()["layer"]) > 3


@pytest.mark.slow
def test_reports_hold_a_history_only_if_there_is_one(store, store_path, roofwatch, tmp_path):
    store(rows([100]))
    assert Heading("History") not in snapshot_document(Workspace.of(Store(store_path)), Selection()).blocks
    assert "No history yet" in roofwatch("changes").out
    name = "');alert(1)//<script>"
    store([row | {"commit": name + row["commit"]} for row in nightly(DROP, device=name)])
    assert Heading("History") in snapshot_document(Workspace.of(Store(store_path)), Selection()).blocks
    assert roofwatch("changes", "--by", "commit", "-o", tmp_path / "history.html").status == 0
    html = (tmp_path / "history.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;c0" in html[html.index("<svg") : html.index("</svg>")]
    assert "<script" not in html


def test_a_new_mark_keeps_the_note_and_says_what_it_replaced(store, changes, roofwatch):
    store(nightly(DROP))
    roofwatch("triage", "accepted", "c020", "--note", "Safer kernels")
    assert "was accepted (Safer kernels)" in roofwatch("triage", "fixed", "c020").out
    assert [(change["status"], change["note"]) for change in changes()] == [("fixed", "Safer kernels")]


@pytest.mark.slow
def test_a_step_where_a_setting_changed_names_it_until_it_is_changed_back(
    store, changes, roofwatch, tmp_path
):
    store(nightly(DROP[:20], flash_attention=1), nightly(DROP[20:], 20, flash_attention=0))
    (change,) = changes()
    assert (change["commit"], change["previous"]["commit"]) == ("c020", "c019")
    assert (change["differences"], change["confirmed"]) == (["flash attention went off"], True)
    assert change["relative_change"] == pytest.approx(-0.2, abs=0.01)
    gate = roofwatch("changes", "--fail-on-regression", "-o", tmp_path / "history.html")
    assert (gate.status, "Flash attention went off" in gate.out, "No run since" in gate.out) == (
        1,
        True,
        False,
    )
    store(nightly(around(100, 10), 30, flash_attention=1))
    assert [(one["commit"], one["undone"]) for one in changes()] == [("c020", True), ("c030", False)]
    assert roofwatch("changes", "--fail-on-regression").status == 0


def test_a_sweep_or_one_experiment_is_no_regression(store, changes, roofwatch):
    store(*(nightly(around(10 * threads, 20), threads=threads) for threads in (4, 2)))
    store(*(rows(around(10 * threads), threads=threads, device="swept") for threads in (8, 4, 2)))
    roofwatch("edit", "1.csv", "--at", "2026-01-20")
    store(nightly(around(100, 19), device="tried"), nightly([75], 19, device="tried", threads=1))
    assert [(one["device"], one["confirmed"]) for one in changes()] == [("tried", False)]
    assert roofwatch("changes", "--fail-on-regression").status == 0


def test_a_mark_made_before_machines_were_kept_apart_holds_for_each(store, changes, roofwatch):
    store(nightly(DROP))
    store(nightly([0.999 * rate for rate in DROP]))
    roofwatch("triage", "accepted", "c020", "--note", "Known")
    for log, machine in (("0.csv", "left"), ("1.csv", "right")):
        roofwatch("edit", log, "--machine", machine)
    first, second = changes()
    assert {(one["status"], one["note"]) for one in (first, second)} == {("accepted", "Known")}
    roofwatch("triage", "fixed", second["id"])
    assert [one["status"] for one in changes()] == ["accepted", "fixed"]


def test_severity_follows_size_and_a_skipped_commit_joins_its_item(store, changes, roofwatch):
    def stepping(machine, day, rate):
        return nightly([*around(100, day), *around(rate, 30 - day)], machine=machine)

    store(stepping("slight", 8, 97.5), stepping("notable", 14, 94), stepping("large", 20, 80))
    assert [one["severity"] for one in changes()] == ["critical", "warning", "info"]
    store([row for row in stepping("off that night", 20, 80) if row["commit"] != "c020"])
    text = roofwatch("changes").out
    assert "Decode -20% at commit c020: large and off that night only" in text
    assert "3 open regressions" in text


def test_series_with_nothing_in_common_are_named(store, roofwatch):
    pairs = [(model, machine) for model in ("a", "b") for machine in ("left", "right")]
    rates = (DROP, around(100, 30), around(100, 30), DROP)
    store(
        *(
            nightly(own, model=model, machine=machine)
            for (model, machine), own in zip(pairs, rates, strict=True)
        )
    )
    assert "at commit c020: a Q4_K_M on left and b Q4_K_M on right" in roofwatch("changes").out

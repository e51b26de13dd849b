"""`changes --fail-on-regression` passes only on evidence. Inputs are constructed."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from ingest.dates import now
from tests.histories import START, around, nightly

INPUTS = Path(__file__).parents[1] / "fixtures" / "faults"
DROP = [*around(100, 20), *around(80, 10, seed=1)]


@pytest.fixture
def gate(roofwatch):
    return lambda *arguments: roofwatch("changes", "--fail-on-regression", *arguments)


@pytest.fixture
def days_pass(monkeypatch):
    def wait(days):
        later = now() + timedelta(days=days)
        monkeypatch.setattr("roofwatch.lab.regressions.history.now", lambda: later)

    return wait


def test_with_no_history_for_the_newest_runs_the_gate_cannot_pass(store, gate):
    store(nightly(around(100, 3)))
    assert (gate().status, gate("--json").json["judged"]) == (2, False)
    store(nightly([100], 3))
    assert gate().status == 0
    assert gate("--metric", "prefill").status == 2
    store(nightly([50], 4, model="renamed"))
    assert (gate().status, gate().out.startswith("Not judged")) == (2, True)
    store(nightly([100], 4))
    assert (gate().status, "1 more has too few runs" in gate().out) == (0, True)


@pytest.mark.parametrize(("rate", "status"), [(11, 1), (75, 0)])
def test_a_young_history_trips_on_a_loss_that_no_noise_explains(store, gate, rate, status):
    store(nightly([*around(100, 4), rate]))
    assert gate().status == status


@pytest.mark.parametrize(("commit", "status"), [("c020", 1), ("c019", 0)])
def test_a_setting_that_halves_the_speed_trips_at_once_unless_it_is_an_experiment(
    store, gate, commit, status
):
    store(nightly(around(100, 20), threads=8), [nightly([50], 20, threads=1)[0] | {"commit": commit}])
    assert gate().status == status


@pytest.mark.parametrize(("rate", "status"), [(80, 1), (100, 0)])
@pytest.mark.slow
def test_a_fix_that_did_not_work_reopens(store, gate, roofwatch, rate, status):
    store(nightly(DROP))
    roofwatch("triage", "fixed", "c020", "--note", "Reverted")
    store(nightly(around(rate, 2), 30))
    assert gate().status == 0
    store(nightly([rate], 32))
    outcome = gate("--json")
    step = next(one for one in outcome.json["changes"] if one["commit"] == "c020")
    assert (outcome.status, step["reopened"], step["note"]) == (status, bool(status), "Reverted")
    assert ("It was marked as fixed" in gate().out) == bool(status)
    roofwatch("triage", "fixed", "c020")
    assert gate().status == 0


@pytest.mark.parametrize(
    ("mark", "rate", "status"), [("noise", 80, 1), ("noise", 95, 0), ("accepted", 80, 0)]
)
@pytest.mark.slow
def test_a_large_loss_that_lasts_is_no_noise(store, gate, roofwatch, mark, rate, status):
    store(nightly([*around(100, 20), *around(rate, 5)]))
    roofwatch("triage", mark, "c020")
    store(nightly(around(rate, 5), 25))
    assert gate().status == status


def test_the_headline_says_how_old_the_newest_run_is_and_a_lab_that_stops_is_an_alert(store, gate, days_pass):
    store(nightly(around(100, 12)))
    age_s = (now() - now().fromisoformat("2026-01-12")).total_seconds()
    assert age_s > 60 * 86400
    outcome = gate()
    assert (outcome.status, "The newest run is of 2026-01-12, " in outcome.out, " ago." in outcome.out) == (
        0,
        True,
        True,
    )
    days_pass(2)
    assert gate().status == 0
    days_pass(3)
    assert [alert["kind"] for alert in gate("--json").json["alerts"]] == ["silent"]
    assert (gate().status, "nothing has arrived from any machine" in gate().out) == (1, True)


def two_units(store, second, **identity):
    """Each pushes a log of its own."""
    store(nightly(around(100, 30, noise=0.01), **identity))
    store(nightly(second, **identity))


def test_one_of_two_unnamed_units_that_slows_is_an_alert(store, gate, roofwatch):
    two_units(store, [*around(100, 24, 0.01, seed=1), *around(85, 6, 0.01, seed=2)])
    outcome = gate("--json")
    (alert,) = (one for one in outcome.json["alerts"] if one["kind"] == "two-speeds")
    assert (outcome.status, alert["relative_change"]) == (1, pytest.approx(-0.15, abs=0.02))
    assert "may hold two machines" in gate().out
    roofwatch("triage", "accepted", alert["id"])
    store(nightly([100], 30))
    store(nightly([85], 30))
    assert [one["status"] for one in gate("--json").json["alerts"]] == ["accepted"]


def test_two_units_that_always_differed_get_a_hint_and_pass(store, gate):
    two_units(store, around(85, 30, 0.01, seed=1))
    assert (gate().status, "may hold two machines" in gate().out) == (0, True)


def test_two_like_units_and_repeats_within_one_log_get_no_hint(store, gate):
    two_units(store, around(100, 30, 0.01, seed=1))
    store(nightly(around(100, 30), device="H100"), nightly(around(85, 30), device="H100"))
    assert gate("--json").json["alerts"] == []


@pytest.mark.slow
def test_a_load_test_that_loses_requests_is_an_alert_until_the_next_that_does_not(roofwatch, gate):
    def night(day, name):
        roofwatch(
            "ingest", INPUTS / f"made-load-{name}.log", "--commit", f"c{day:03}", "--at", f"2026-01-{day:02}"
        )

    for day in range(1, 6):
        night(day, "base")
    assert gate().status == 0
    night(6, "new")
    assert (gate().status, "75% of the requests failed in the newest run (commit c006)" in gate().out) == (
        1,
        True,
    )
    night(7, "base")
    assert gate().status == 0


@pytest.mark.parametrize(
    ("levels", "noise", "listed", "status"),
    [((100, 98.5), 0.002, 1, 0), ((100, 98.5), 0.01, 0, 0), ((100, 98.5, 97), 0.002, 2, 1)],
    ids=["quiet", "noisy", "adding up"],
)
def test_a_small_step_on_a_quiet_machine_is_listed_and_trips_only_if_steps_add_up(
    store, gate, levels, noise, listed, status
):
    store(nightly([rate for seed, level in enumerate(levels) for rate in around(level, 30, noise, seed)]))
    outcome = gate("--json")
    assert (len(outcome.json["changes"]), outcome.status) == (listed, status)


@pytest.mark.parametrize(("rate", "status"), [(87, 1), (98, 0)])
def test_a_fix_that_wins_back_most_of_a_large_loss_leaves_the_rest_open(store, gate, rate, status):
    store(nightly([*around(100, 10), *around(40, 5), *around(rate, 8)]))
    assert (gate().status, "now -13%" in gate("--markdown").out.replace("\\", "")) == (status, bool(status))


def test_a_branch_that_stays_fast_does_not_hide_one_that_slows(store, gate):
    release = [row | {"commit": f"r{day}"} for day, row in enumerate(nightly(around(100, 20, seed=3)))]
    store(
        nightly([*around(100, 12), *around(75, 8)], machine="a"), [row | {"machine": "a"} for row in release]
    )
    assert (gate().status, "may hold two branches" in gate().out) == (1, True)


@pytest.mark.parametrize(("ending", "status"), [("Segmentation fault (core dumped)", 1), ("Done", 0)])
def test_a_model_that_is_missing_from_a_log_that_crashed_is_an_alert_at_once(
    roofwatch, gate, tmp_path, ending, status
):
    def run(day, model):
        start_ms = int((START + timedelta(days=day)).timestamp() * 1000)
        times = {"inference_start_ms": 0, "prompt_eval_end_ms": 500, "inference_end_ms": 3500 + day}
        fields = {"prompt_tokens": 128, "generated_tokens": 128} | {
            key: start_ms + ms for key, ms in times.items()
        }
        return f"# roofwatch: model={model} device=SM8650\nPyTorchObserver {json.dumps(fields)}\n"

    for day in range(8):
        second = run(day, "Llama-3.2-3B") if day < 7 else f"{ending}\n"
        (tmp_path / f"night{day}.log").write_text(run(day, "Llama-3.2-1B") + second)
    roofwatch("ingest", *sorted(tmp_path.glob("night*")))
    assert (gate().status, "night7.log, which broke off" in " ".join(gate().out.split())) == (
        status,
        bool(status),
    )


def load_test(path, failed=0, p99_ms=400.0, seed=0):
    (scale,) = around(1, 1, seed=seed)
    fields = {
        "backend": "vllm",
        "model_id": "meta-llama/Llama-3.1-8B",
        "num_prompts": 200,
        "max_concurrency": 16,
    }
    fields |= {"duration": 0.32 * (200 - failed) * scale, "completed": 200 - failed, "failed": failed}
    fields |= {"total_input_tokens": 512 * (200 - failed), "total_output_tokens": 128 * (200 - failed)}
    fields |= {
        "output_throughput": 400 / scale,
        "median_ttft_ms": 90 * scale,
        "p99_ttft_ms": p99_ms * scale,
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(fields))
    return path


@pytest.mark.slow
def test_requests_that_go_on_failing_stay_an_alert_and_its_mark_holds_until_they_double(
    roofwatch, gate, tmp_path
):
    def night(day, failed):
        log = load_test(tmp_path / f"{day}.json", failed, seed=day)
        roofwatch("ingest", log, "--commit", f"c{day:03}", "--at", f"2026-01-{day:02}")

    for day in range(1, 15):
        night(day, 20 if day > 3 else 0)
    (alert,) = gate("--json").json["alerts"]
    roofwatch("triage", "accepted", alert["id"])
    night(15, 22)
    assert (alert["kind"], gate().status) == ("failed-requests", 0)
    night(16, 100)
    assert gate().status == 1


@pytest.mark.parametrize(("p99_ms", "status"), [(1600, 1), (500, 0)])
def test_a_tail_latency_gates_once_it_is_far_longer(roofwatch, tmp_path, p99_ms, status):
    for turn in range(4):
        load_test(tmp_path / "base" / f"{turn}.json", seed=turn)
        load_test(tmp_path / "new" / f"{turn}.json", p99_ms=p99_ms, seed=10 + turn)
    assert roofwatch("compare", tmp_path / "base", tmp_path / "new", "--fail-on-regression").status == status

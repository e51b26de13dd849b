"""Alerts, items and gates in a lab of several phones. All inputs are constructed."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from benchmarks.lab import NIGHTS, commit, lab_log
from roofwatch.lab.addresses import commits_address
from roofwatch.lab.metrics import METRICS
from roofwatch.lab.regressions.newest import outlier_in, rhythm_of
from roofwatch.present.regressions.items import span_text
from tests.histories import around, nightly, rows, table
from tests.logs import timings

DAY_S = 86_400


@pytest.fixture
def add(roofwatch, tmp_path):
    def ingest(nights, **options):
        path = tmp_path / f"{nights[0]}.log"
        path.write_text(lab_log(nights, **options))
        assert roofwatch("ingest", path).status == 0

    return ingest


def test_each_fault_is_one_item_that_says_what_it_hit(add, roofwatch, monkeypatch):
    add(range(NIGHTS))
    monkeypatch.setenv("ROOFWATCH_REPOSITORY", "https://git.example/lab/runner.git")
    text = roofwatch("changes", "--markdown").out
    titles = [line.split("** ", 1)[1] for line in text.splitlines() if line.startswith(("🔴", "⚠️"))]
    assert [title.rpartition("% ")[2] for title in titles] == [
        "in the newest run (commit demo023): Llama-3.2-1B 16a4w on demo-phone-3",
        "at commit demo019: both models, demo-phone-2 only",
        "at commit demo014: all 3 machines, XNNPACK only",
        "at commit demo010: all 3 machines, Llama-3.2-1B only",
        "No run since 2026-03-19: Llama-3.2-3B 16a4w on demo-phone-3",
    ]
    assert "https://git.example/lab/runner/compare/demo013...demo014" in text
    answer = roofwatch("changes", "--json").json
    assert {change["metric"] for change in answer["changes"] if change["confirmed"]} == {
        "decode_tps",
        "memory_mb",
    }
    assert {(alert["kind"], alert["machine"]) for alert in answer["alerts"]} == {
        ("newest-run", "demo-phone-3"),
        ("silent", "demo-phone-3"),
    }
    add([NIGHTS], has_faults=False)
    assert roofwatch("changes", "--json").json["alerts"] == []


def test_the_gate_holds_until_all_is_triaged_and_memory_counts_only_when_named(add, roofwatch):
    def gate(*flags):
        return roofwatch("changes", "--fail-on-regression", *flags).status

    add(range(NIGHTS))
    roofwatch("triage", "accepted", commit(14), commit(19))
    assert (gate("--machine", "demo-phone-1"), gate("--machine", "demo-phone-3")) == (0, 1)
    alerts = roofwatch("changes", "--json").json["alerts"]
    roofwatch("triage", "noise", *(alert["id"] for alert in alerts))
    assert (gate(), gate("--metric", "memory")) == (0, 1)


def test_silence_is_measured_against_the_newest_run_of_any_machine(roofwatch, tmp_path):
    roofwatch("ingest", table(tmp_path / "old.csv", nightly(around(100, 20), machine="old")))
    assert roofwatch("changes", "--json").json["alerts"] == []
    roofwatch("ingest", table(tmp_path / "new.csv", nightly([100], 25, machine="new")))
    (alert,) = roofwatch("changes", "--machine", "old", "--json").json["alerts"]
    assert (alert["kind"], alert["commit"], alert["new"]) == ("silent", "c019", None)


def test_a_rhythm_allows_for_weekends_and_repeats_and_needs_a_schedule():
    weekdays = np.array(
        [day * DAY_S + minute * 60.0 for day in range(21) for minute in range(5) if day % 7 < 5]
    )
    rhythm = rhythm_of(weekdays, np.ptp(weekdays))
    assert rhythm.usual_pause_s == pytest.approx(DAY_S, rel=0.01)
    assert 3 * DAY_S < rhythm.overdue_after_s < 5 * DAY_S
    two_afternoons = np.r_[np.arange(20), np.arange(20) + 2000] * 600.0
    assert rhythm_of(two_afternoons, np.ptp(two_afternoons)) is None


@pytest.mark.parametrize(
    ("earlier", "newest", "is_far_off"),
    [
        (around(100, 30), 80, True),
        (around(100, 30), 93, False),
        (around(100, 30), 150, False),
        (around(100, 5), 75, False),
        (around(100, 5), 50, True),
        (around(100, 30, noise=0.1), 75, False),
        ([*around(100, 15), 78, *around(100, 15)], 75, False),
        ([*around(100, 30), 60], 80, True),
    ],
    ids=[
        "far",
        "small",
        "faster",
        "few runs",
        "few runs and halved",
        "noisy",
        "a habit",
        "the second in a row",
    ],
)
def test_what_counts_as_far_outside_a_history(earlier, newest, is_far_off):
    values = np.array([*earlier, newest])
    assert (
        bool(outlier_in(values, np.ones(len(values), bool), len(values), METRICS["decode_tps"])) == is_far_off
    )


def test_one_slow_repeat_in_the_newest_job_is_no_alert(roofwatch, tmp_path):
    repeats = [row for rate in (100, 101, 60) for row in nightly([rate], 20)]
    roofwatch("ingest", table(tmp_path / "lab.csv", nightly(around(100, 20)), repeats))
    assert roofwatch("changes", "--fail-on-regression").status == 0


@pytest.mark.parametrize(
    ("repository", "address"),
    [
        ("https://me:secret@github.com/a/b/", "https://github.com/a/b/compare/v1%2F0...f00"),
        ("https://gitlab.example/a/b.git", "https://gitlab.example/a/b/-/compare/v1%2F0...f00"),
        ("", None),
    ],
)
def test_the_link_to_the_commits(monkeypatch, repository, address):
    monkeypatch.setenv("ROOFWATCH_REPOSITORY", repository)
    assert commits_address("v1/0", "f00") == address


def test_compare_gives_its_link_when_the_sides_are_stored(roofwatch, tmp_path, monkeypatch):
    results = table(
        tmp_path / "both.csv", *(rows(around(90), flash_attention=on, label="a") for on in (0, 1))
    )
    roofwatch("ingest", results)
    monkeypatch.setenv("ROOFWATCH_URL", "https://perf.example/")
    flags = ("--across", "fa=1,0", "--min-change", "5")
    link = roofwatch("compare", "a", "a", *flags, "--json").json["link"]
    assert link.startswith("https://perf.example/compare?")
    assert parse_qs(urlsplit(link).query) == {
        "base": ["label:a"],
        "new": ["label:a"],
        "min_change": ["5%"],
        "across": ["flash_attention"],
        "base_flash_attention": ["on"],
        "new_flash_attention": ["off"],
    }
    assert link in roofwatch("compare", "a", "a", *flags, "--markdown").out
    assert roofwatch("compare", results, results, "--json").json["link"] is None


def test_a_machine_slower_than_its_twins_is_a_finding(roofwatch, tmp_path):
    def findings(*results):
        answer = roofwatch("check", table(tmp_path / "lab.csv", *results), "--json").json
        return [finding for finding in answer["findings"] if finding["rule"] == "slower-than-twins"]

    healthy = [nightly(around(rate), machine=f"rig-{rate}") for rate in (140, 134)]
    (finding,) = findings(*healthy, nightly(around(100), machine="dusty"))
    assert finding["message"].startswith("dusty is 25% slower than rig-134")
    assert findings(*healthy) == []
    assert findings(*healthy, nightly(around(100), machine="other chip", device="RTX 3090")) == []
    assert findings(*healthy, nightly(around(100), machine="other settings", flash_attention=0)) == []
    assert findings(*healthy, nightly(around(100), 60, machine="other months")) == []


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(600, "10 min"), (DAY_S, "24 h"), (2.5 * DAY_S, "2.5 days"), (120 * DAY_S, "4 months")],
)
def test_a_usual_pause_is_written_without_an_exponent(seconds: float, text: str) -> None:
    assert span_text(seconds) == text


@pytest.mark.parametrize(("names", "steps"), [((), 0), (("--model=Llama-3-8B", "--device=T4"), 1)])
def test_load_times_are_followed_only_for_a_named_set_up(roofwatch, tmp_path, names, steps):
    for number, load_ms in enumerate([200, 203, 199, 201, 202, 9000, 9050, 8990, 9020]):
        loaded = f"llama_perf_context_print:        load time = {load_ms:10.2f} ms\n"
        (tmp_path / f"{number}.log").write_text(loaded + timings())
    roofwatch("ingest", *sorted(tmp_path.glob("*.log")), *names)
    assert len(roofwatch("changes", "--json").json["changes"]) == steps

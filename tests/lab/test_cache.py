"""The cache gives what a cold rebuild gives, works only on what changed, and costs only time when it fails."""

import io
import json
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ingest.dates import now
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.records.kinds import RUNS
from ingest.store.database import Store
from ingest.store.edits import edit
from ingest.store.logs import add_log, delete_logs
from ingest.store.titles import rename_log
from roofwatch.diagnose import diagnosis
from roofwatch.diagnose.kernels import judgement
from roofwatch.diagnose.kernels.outline import outline_of
from roofwatch.diagnose.questions import EditScope
from roofwatch.lab.cache import batch, file, results, updating, workspace
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.log_list import log_list
from roofwatch.lab.regressions import search
from roofwatch.lab.regressions.summaries import summaries_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.lab.user_data.user_catalog import teach_alias
from roofwatch.lab.view import StoredMeasurements, diagnosis_of
from roofwatch.server import live as live_server
from roofwatch.server.preparing import FINDINGS_AT_FIRST, prepare_pages
from tests.histories import START, around, kernels
from tests.logs import header, timings

DEVICES = ("RTX 4090", "rtx-4090", "box")


@pytest.fixture(autouse=True)
def keep_every_result(monkeypatch):
    monkeypatch.setattr(results, "WORTH_SAVING_S", 0)


@pytest.fixture
def store(store_path):
    return Store(store_path)


@pytest.fixture
def judged(monkeypatch):
    """How many runs each batch had."""
    counts, judge = [], batch.judge
    monkeypatch.setattr(
        batch,
        "judge",
        lambda records, *rest: counts.append(len(records.tables[RUNS]["line"])) or judge(records, *rest),
    )
    return counts


def searched_lengths(monkeypatch):
    """Gives a list that gains the length of each series searched from now on."""
    searched, find_steps = [], search.find_steps
    monkeypatch.setattr(
        search, "find_steps", lambda tps, *rest: searched.append(len(tps)) or find_steps(tps, *rest)
    )
    return searched


def add(store, text, device="RTX 4090", day=0):
    facts = Edit(
        model="Llama-3-8B", quant="Q4_K_M", device=device, at=START.replace(day=day + 1), commit=f"c{day}"
    )
    return add_log(store, io.BytesIO(text.encode()), "a.log", facts).log_id


def night(count, decode_tps=125, seed=0, prompts=(512,)):
    rates = enumerate(around(decode_tps, count, seed=seed))
    return "".join(timings(decode_tps=tps, prompt=prompts[index % len(prompts)]) for index, tps in rates)


def diagnosed(live, view):
    own = diagnosis_of(live, view)
    return own.verdict, own.findings, own.judgement.gaps, own.summaries, own.latencies


def keep_results(live):
    for ask in (diagnosed, histories):
        ask(live, Selection())


def answers(live):
    questions = (diagnosed, histories)
    return [
        log_list(live),
        live.rows("FROM runs ORDER BY id"),
        live.rows("FROM identities ORDER BY identity_id"),
        *(ask(live, Selection()) for ask in questions),
    ]


def histories(live, view):
    return [(series.key, series.count, summary) for series, summary in summaries_of(Timeline(live, view))]


def comparable(answer):
    """A set's order is arbitrary, and a prediction's last digit depends on how many are worked out together."""
    text = re.sub(r"frozenset\(\{(.*?)\}\)", lambda ids: str(sorted(ids[1].split(", "))), repr(answer))
    return re.sub(r"\d+\.\d{7,}", lambda figure: f"{float(figure[0]):.6g}", text).split(", ")


def cold(store):
    copy = store.path.with_name("copy.duckdb")
    Path(f"{copy}.cache").unlink(missing_ok=True)
    return Workspace.of(Store(Path(shutil.copy(store.path, copy))))


PICK = st.integers(0, 9)
TEXTS = st.one_of(
    st.builds(night, st.sampled_from([1, 30, 170]), st.sampled_from([125, 100, 20]), PICK),
    st.builds(night, st.just(120), st.sampled_from([125, 80]), PICK, st.just((300, 400, 500))),
    st.builds(
        lambda deep_tps: timings(prompt=128) + timings(decode_tps=deep_tps, prompt=8000),
        st.sampled_from([30, 99]),
    ),
    st.builds(lambda layers: header(layers) + timings(decode_tps=40), st.sampled_from([20, 33])),
)
EDITS = st.sampled_from(
    [Edit(device="L4"), Edit(excluded=True), Edit(commit="c2"), Edit(at=START), Edit(label="x")]
)
CHANGES = st.one_of(
    st.tuples(st.just("add"), TEXTS, st.sampled_from(DEVICES)),
    st.tuples(st.just("add"), TEXTS, st.just(DEVICES[0])),
    st.tuples(st.just("grow"), TEXTS, PICK),
    st.tuples(st.sampled_from(["edit log", "edit run"]), EDITS, PICK),
    st.tuples(st.just("delete"), st.none(), PICK),
    st.tuples(st.just("alias"), st.sampled_from(["T4", "RTX 4090"]), st.none()),
)


@settings(max_examples=4, phases=[Phase.explicit, Phase.generate])  # shrinking takes minutes
@given(st.lists(st.tuples(CHANGES, st.booleans()), min_size=4, max_size=6))
@example([(("add", night(170, tps, seed), "box"), True) for seed, tps in enumerate([125, 100, 100, 125, 20])])
@pytest.mark.slow
def test_any_changes_leave_the_answers_of_a_cold_rebuild(changes):
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "store.duckdb")
        texts = {add(store, text): text for text in [night(190, seed=10), timings(prompt=100)]}
        live = Workspace.of(store)
        keep_results(live)
        pins = []
        for day, ((action, what, which), is_restarted) in enumerate(changes, start=1):
            pins.append(Selection(as_of=now()))
            log_id = sorted(texts)[which % len(texts)] if isinstance(which, int) else None
            if action in ("add", "grow"):
                text = texts.get(log_id, f"night {day}\n") + what
                texts[add(store, text, which if action == "add" else None, day)] = text
            elif action == "alias":
                teach_alias(store, "device", "box", what)
            elif action == "delete":
                delete_logs(store, [log_id] if len(texts) > 1 and texts.pop(log_id) else [])
            else:
                run_id = live.value("SELECT max(id) FROM runs WHERE log_id = ?", [log_id])
                edit(store, [run_id if action == "edit run" else log_id], what)
            live = Workspace(Store(store.path)) if is_restarted else live
            live.refresh()
            keep_results(live)
        rebuilt = cold(store)
        for pin in pins:  # first, while the rebuilt cache has no live view to take steps from
            assert comparable(histories(live, pin)) == comparable(histories(rebuilt, pin))
        assert comparable(answers(live)) == comparable(answers(rebuilt))


def test_a_filter_within_logs_counts_as_a_filter_on_whole_logs_does(store):
    add(store, night(5))
    log_id = add(store, night(3, decode_tps=20) + timings(reply=4), day=1)
    live = Workspace.of(store)
    for ask in (diagnosed, histories):
        assert (
            ask(live, Selection(commit=("c1",)))
            == ask(live, Selection(log=(log_id,)))
            != ask(live, Selection(commit=("c0",)))
        )


def test_only_what_changed_is_judged_again(store, judged):
    add(store, night(5), "box")
    edited = add(store, night(3, seed=1))
    for change in (
        lambda: None,
        lambda: add(store, night(2, seed=2)),
        lambda: edit(store, [edited], Edit(label="x")),
        lambda: teach_alias(store, "device", "box", "T4"),
        lambda: teach_alias(store, "device", "unused", "T4"),
        lambda: delete_logs(store, [edited]),
    ):
        change()
        Workspace.of(Store(store.path))
    assert [count for count in judged if count] == [8, 2, 3, 5]


def test_a_new_run_has_only_the_end_of_its_series_searched(store, monkeypatch):
    searched = searched_lengths(monkeypatch)
    for day, count in enumerate([700, 1]):
        add(store, night(count, seed=day), day=day)
        summaries_of(Timeline(Workspace.of(Store(store.path)), Selection()))
    assert searched == [700, 700, 151, 151]


def test_a_pinned_view_searches_only_the_series_that_have_changed_since(store, monkeypatch):
    add(store, night(20) + night(20, decode_tps=60, seed=1))
    add(store, night(30), "L4")
    pinned = Selection(as_of=now())
    add(store, night(5, decode_tps=60), "L4", day=1)
    live, expected = Workspace.of(store), histories(cold(store), pinned)
    histories(live, Selection())
    searched = searched_lengths(monkeypatch)
    assert comparable(histories(live, pinned)) == comparable(expected)
    assert searched == [30, 30]


@pytest.mark.parametrize(
    ("prompts", "later_day", "is_prefix"),
    [
        ((512,), 4, True),
        ((512,), 3, True),  # measured at the time of the last pinned runs
        ((300, 400, 500), 4, True),
        ((512,), 1, False),
    ],
)
@pytest.mark.slow
def test_a_pinned_view_searches_only_the_end_of_a_series_that_was_appended_to(
    store, monkeypatch, prompts, later_day, is_prefix
):
    for day, (count, tps) in enumerate([(140, 125), (160, 100), (170, 125), (50, 90)]):
        add(store, night(count, tps, day, prompts), day=day)
    pinned = Selection(as_of=now())
    add(store, night(100, 60, 4, prompts) + night(200, 125, 5, prompts), day=later_day)
    live, expected = Workspace.of(store), histories(cold(store), pinned)
    histories(live, Selection())
    searched = searched_lengths(monkeypatch)
    assert comparable(histories(live, pinned)) == comparable(expected)
    assert [shift.step.first_after for *_, own in expected for shift in own.shifts][:2] == [140, 300]
    assert max(searched) == (120 if is_prefix else 520)


@pytest.mark.slow
def test_a_push_works_out_only_its_own_findings_and_kernels_again(store, tmp_path, monkeypatch):
    calls = []
    for module, name in ((diagnosis, "cases_of_runs"), (judgement, "timings_in")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, n=name, f=real: calls.append(n) or f(*given))
    slow = add(store, night(3, decode_tps=20))
    timed = add(store, kernels(tmp_path / "kernels.json", (64, 0.001), (128, 0.002)).read_text())
    live = Workspace.of(store)

    def shown(own):
        first_page = diagnosis_of(own, Selection(), FINDINGS_AT_FIRST)
        return comparable(
            [first_page.findings, [one.first for one in outline_of(first_page.kernels).subjects]]
        )

    prepare_pages(live)
    for change, expected in (
        (lambda: add(store, night(2), "box"), []),
        (lambda: add(store, night(1, decode_tps=21), day=1), ["cases_of_runs"]),
        (lambda: edit(store, [slow], Edit(excluded=True)), ["cases_of_runs"]),
        (lambda: rename_log(store, timed, "Renamed"), ["timings_in"]),
        (lambda: edit(store, [timed], Edit(device="L4")), ["timings_in"]),
        (lambda: teach_alias(store, "device", "box", "T4"), ["cases_of_runs", "timings_in"]),
    ):
        calls.clear()
        change()
        live.refresh()
        prepare_pages(live)
        assert calls == expected
        assert shown(live) == shown(cold(store))


def test_a_correction_never_widens_to_a_log_that_the_cache_lacks(store, monkeypatch):
    log_id = add(store, night(3), "box")
    live, scope = Workspace.of(store), EditScope([log_id])
    run_ids = scope.ids(StoredMeasurements(live))
    assert [scope.ids_to_edit(StoredMeasurements(live), chosen) for chosen in ([], run_ids[:1], run_ids)] == [
        [],
        run_ids[:1],
        [log_id],
    ]
    monkeypatch.setattr(workspace, "RECORDS_WORTH_WAITING_FOR", 0)
    teach_alias(store, "device", "box", "T4")
    live.refresh_newest(1)
    with pytest.raises(UnusableInput, match="still being analysed"):
        scope.ids_to_edit(StoredMeasurements(live), run_ids[:1])
    delete_logs(store, [log_id])
    live.refresh()
    assert scope.ids_to_edit(StoredMeasurements(live), run_ids[:1]) == []


def test_a_server_catches_up_unasked_with_what_another_process_stores(store, monkeypatch):
    prepared, stop = queue.Queue(), threading.Event()
    monkeypatch.setattr(live_server, "WATCH_EVERY_S", 0.05)
    monkeypatch.setattr(live_server, "prepare_pages", lambda own: prepared.put(len(own.logs)))
    add(store, night(2))
    watcher = threading.Thread(target=live_server.watch_store, args=(stop,))
    watcher.start()
    try:
        assert prepared.get(timeout=60) == 1
        add(store, night(2, seed=1), day=1)
        assert prepared.get(timeout=60) == 2
    finally:
        stop.set()
        watcher.join()


def test_listing_editing_and_deleting_judge_no_other_log(store, roofwatch, judged):
    first, second, _ = (add(store, night(count, seed=count)) for count in (2, 3, 50))
    assert [log["runs"] for log in roofwatch("logs", "--json").json["logs"]] == [50, 3, 2]
    assert "on NVIDIA L4" in roofwatch("edit", first, "--device", "L4").out
    assert roofwatch("delete", second, "--yes").status == 0
    assert sum(judged) == 2
    assert Workspace.of(store).value("SELECT count(*) FROM runs") == 52


def test_a_visitor_gets_the_newest_logs_first(store, monkeypatch):
    monkeypatch.setattr(workspace, "RECORDS_WORTH_WAITING_FOR", 6)
    monkeypatch.setattr(updating, "BATCH_RECORDS", 1)
    ids, live = [add(store, night(3, seed=seed)) for seed in range(4)], Workspace(store)
    live.refresh_newest(1)
    assert (live.pending, live.value("SELECT count(*) FROM runs")) == ((ids[1], ids[0]), 6)
    live.refresh()
    assert (live.pending, live.value("SELECT count(*) FROM runs")) == ((), 12)


def overwrite(path, start, end=None):
    content = bytearray(path.read_bytes())
    content[start:end] = b"\x55" * len(content[start:end])
    path.write_bytes(content)


def block_with_a_folder(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize(
    "befall",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:20_000]),
        lambda path: overwrite(path, 0, 100),
        lambda path: overwrite(path, -100_000),
        block_with_a_folder,
    ],
)
@pytest.mark.slow
def test_a_lost_cache_costs_only_time(store, befall, is_running):
    add(store, night(5, decode_tps=20))
    live = Workspace.of(store)
    before = live.rows("FROM runs ORDER BY id")
    befall(live.cache.path)
    assert (live if is_running else Workspace.of(Store(store.path))).rows("FROM runs ORDER BY id") == before


@pytest.mark.skipif(sys.platform == "win32", reason="It limits the size of files.")
@pytest.mark.slow
def test_a_full_disk_costs_only_time(store):
    add(store, night(50))
    script = """if True:
        import resource
        from roofwatch.cli.main import run
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        run(["logs", "--json"])"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert json.loads(ended.stdout)["logs"][0]["runs"] == 50
    assert "cannot be used, so the analysis is slower" in ended.stderr


def test_another_version_rebuilds_the_cache_and_an_older_one_leaves_it_alone(store, judged, monkeypatch):
    add(store, night(5))
    older, fingerprint = Workspace.of(store), file.code_fingerprint
    monkeypatch.setattr(file, "code_fingerprint", lambda: "newer")
    Workspace.of(Store(store.path))
    monkeypatch.setattr(file, "code_fingerprint", fingerprint)
    assert older.value("SELECT count(*) FROM runs") == 5
    monkeypatch.setattr(file, "code_fingerprint", lambda: "newer")
    Workspace.of(Store(store.path))
    assert judged == [5, 5, 5]


def test_a_restored_backup_is_not_taken_for_the_store_that_it_replaced(store, tmp_path):
    log_id = add(store, night(1))
    store.back_up(tmp_path / "backup")
    for label in ("first", "second"):
        shutil.copy(tmp_path / "backup", store.path)
        edit(store, [log_id], Edit(label=label))
        assert Workspace.of(Store(store.path)).value("SELECT label FROM runs") == label


@pytest.mark.slow
def test_processes_that_share_the_cache_count_every_run_once(store):
    script = """if True:
        import sys
        from tests.lab.test_cache import Path, Store, Workspace, add, night
        store = Store(Path(sys.argv[1]))
        for seed in range(3):
            log_id = add(store, night(4, seed=10 * int(sys.argv[2]) + seed))
            assert Workspace.of(store).value("SELECT count(*) FROM runs WHERE log_id = ?", [log_id]) == 4"""
    commands = [[sys.executable, "-c", script, str(store.path), str(number)] for number in range(3)]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(subprocess.call, commands)) == [0, 0, 0]
    assert Workspace.of(store).rows("SELECT count(*) AS runs, count(DISTINCT id) AS ids FROM runs") == [
        {"runs": 36, "ids": 36}
    ]

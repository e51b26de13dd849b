"""Logs that come again, edits, and stores that cannot be used."""

import io

import duckdb
import pytest

from ingest.edits import Edit
from ingest.errors import StoreBusy, StoreError
from ingest.parsers.llama.blocks import Blocks
from ingest.store import schema
from ingest.store.database import Store
from ingest.store.edits import edit
from ingest.store.logs import add_log, delete_logs
from ingest.store.rereading import read_again
from ingest.store.texts import log_lines, source_lines
from tests.logs import header, summary, timings


@pytest.fixture
def store(store_path):
    return Store(store_path)


def add(store, text, **said):
    return add_log(store, io.BytesIO(text.encode()), "test.log", Edit.typed(**said))


def stored(store, columns="round(decode_tps)"):
    with store.reading() as cursor:
        rows = cursor.execute(f"SELECT {columns} FROM runs ORDER BY stored_at, line").fetchall()
    return [row if len(row) > 1 else row[0] for row in rows]


def logcat(*seconds):
    """Runs with equal figures, told apart only by their timestamps."""
    return "".join(
        summary(prefix=f"11-06 16:20:{second:02}.312 10207 10359 I ExecuTorch: ") for second in seconds
    )


def test_a_grown_log_adds_its_new_runs_and_finishes_the_cut_one(store):
    text = timings(decode_tps=10) + timings(decode_tps=20) + timings(decode_tps=30)
    add(store, text[: len(text) // 2 + 20], label="early")
    ids = stored(store, "run_id")
    assert stored(store) == [10, None]
    grown = add(store, text, label="late")
    assert (grown.status, grown.added["runs"]) == ("grown", 1)
    assert stored(store, "round(decode_tps), label") == [(10, "early"), (20, "early"), (30, "late")]
    assert stored(store, "run_id")[:2] == ids
    assert add(store, text[: len(text) // 3]).status == "known"


def test_overlapping_dumps_add_each_run_once_and_survive_a_deletion(store):
    first = add(store, logcat(1, 2, 3))
    assert add(store, logcat(2, 3, 4)).added["runs"] == 1
    assert len(stored(store)) == 4
    delete_logs(store, [first.log_id])
    assert len(stored(store)) == 3


def test_flags_that_come_again_undo_no_correction(store):
    log_id = add(store, timings() * 2, device="T4", label="nightly").log_id
    edit(store, stored(store, "run_id")[1:], Edit(device="L4"))
    edit(store, [log_id], Edit(label="fixed"))
    add(store, timings() * 2, device="T4", label="nightly")
    assert stored(store, "device, label") == [("T4", "fixed"), ("L4", "fixed")]


def test_flags_for_the_start_of_a_log_leave_the_rest_alone(store):
    add(store, timings() + timings(decode_tps=9))
    add(store, timings(), label="old")
    assert stored(store, "label") == ["old", None]


def test_identity_holds_as_a_log_grows_until_the_log_says_otherwise(store):
    steps = [timings(), timings(), timings(), f"# roofwatch: model=Phi-4\n{timings()}"]
    for count, said in enumerate(({}, {"model": "Phi-2"}, {}, {}), start=1):
        add(store, "".join(steps[:count]), **said)
    assert stored(store, "model") == ["Phi-2", "Phi-2", "Phi-2", "Phi-4"]


def test_a_grown_log_keeps_the_unit_and_the_name_that_it_came_with(store):
    text = f"rms-norm:\n   size  Triton  Torch\n0   128    1.55   2.55\n1   256    2.55   4.55\n\n{timings()}"
    assert add_log(store, io.BytesIO(text.encode()), "Llama-3-8B.log", time_unit="ms").added["kernels"] == 4
    grown = add(store, text + timings())
    assert (grown.added["runs"], grown.added["kernels"], stored(store, "model")) == (1, 0, ["Llama-3-8B"] * 2)


def test_a_dump_that_completes_a_cut_run_takes_over_its_edits(store):
    add(store, "".join(logcat(1, 2).splitlines(keepends=True)[:-3]), device="T4")
    edit(store, stored(store, "run_id")[1:], Edit(excluded=True))
    add(store, logcat(2, 3))
    assert stored(store, "decode_tps, device, excluded") == [
        (30, "T4", False),
        (30, "T4", True),
        (30, None, False),
    ]


def test_runs_that_only_share_a_stamped_line_stay_apart(store):
    for decode_ms in (2000, 3000):
        add(store, summary(decode_ms=decode_ms, prefix="Mar 01 10:00:00 box run[8]: "))
    assert stored(store) == [30, 20]


def test_deleting_a_log_leaves_none_of_its_text(store):
    delete_logs(store, [add(store, timings(), label="gone").log_id])
    with store.reading() as cursor:
        tables = [name for (name,) in cursor.execute("SHOW TABLES").fetchall()]
        assert [name for name in tables if cursor.execute(f"FROM {name}").fetchall()] == ["meta"]


def test_runs_with_equal_figures_stay_apart(store):
    add(store, timings() * 2)
    add(store, "Another day\n" + timings())
    assert len(set(stored(store, "run_id"))) == 3


def test_the_latest_edit_wins_and_can_be_taken_back(store):
    log_id = add(store, header() + timings() * 2).log_id
    one, _ = stored(store, "run_id")
    edit(store, [one], Edit(device="T4"))
    assert stored(store, "device_origin") == ["user", "log"]
    edit(store, [log_id], Edit(device="L4"))
    assert stored(store, "device") == ["L4", "L4"]
    edit(store, [one], Edit(device="T4"))
    assert stored(store, "device") == ["T4", "L4"]
    edit(store, [one], Edit(), forget=["device"])
    assert stored(store, "device") == ["NVIDIA GeForce RTX 4090", "L4"]


def test_a_runs_time_says_where_it_is_from(store):
    add(store, timings())
    add(store, "".join(f"2026-03-01T10:00:00Z {line}\n" for line in timings().splitlines()))
    add(store, timings(prompt=99), at="1 March 2026 23:30 -02:00")
    assert stored(store, "measured_at_origin") == ["ingest", "log", "user"]
    assert stored(store, "day(measured_at)")[1:] == [1, 2]


def test_source_lines_come_from_any_chunk(store):
    noise_lines = 60_000
    log_id = add(
        store, "a line of noise that fills several chunks of text\n" * noise_lines + "secret" + timings()
    ).log_id
    ((first, _),) = source_lines(store, stored(store, "run_id")).values()
    assert (first.number, first.text.startswith("prompt eval time")) == (noise_lines + 1, True)
    assert log_lines(store, log_id, first.number, 1)[first.number].startswith("secret")


def test_reading_again_keeps_edits_and_names_those_whose_run_has_gone(store, monkeypatch):
    add(store, timings(decode_tps=10) + timings(decode_tps=20))
    kept, gone = stored(store, "run_id")
    edit(store, [kept, gone], Edit(label="mine"))
    with monkeypatch.context() as patch:
        add_block = Blocks.add
        patch.setattr(
            Blocks, "add", lambda self, block: block.sources[0].line.number > 1 or add_block(self, block)
        )
        (reading,) = read_again(store)
    assert (reading.removed, reading.changed, reading.orphaned_edits) == (1, 0, [gone])
    assert read_again(store)[0].added == 1
    assert stored(store, "run_id, label") == [(kept, "mine"), (gone, "mine")]


def test_a_migration_follows_a_backup(store, store_path, monkeypatch):
    add(store, timings())
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "ALTER TABLE log_files ADD note VARCHAR"))
    with store.reading() as cursor:
        assert cursor.execute("SELECT note, format FROM log_files, meta").fetchall() == [
            (None, schema.current_format())
        ]
    monkeypatch.undo()
    (backup,) = store_path.parent.glob("*.backup")
    assert stored(Store(backup)) == [125]


def test_a_failed_migration_changes_nothing(store, monkeypatch):
    add(store, timings())
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "DELETE FROM log_runs; FROM missing"))
    with pytest.raises(StoreError, match="could not be upgraded"):
        stored(store)
    monkeypatch.undo()
    assert stored(store) == [125]


def make_newer(path):
    add(Store(path), timings())
    duckdb.connect(path).execute("UPDATE meta SET format = 99").close()


def make_foreign(path):
    duckdb.connect(path).execute("CREATE TABLE sales (total INTEGER)").close()


def make_cut(path):
    add(Store(path), timings())
    path.write_bytes(path.read_bytes()[:20_000])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (make_newer, "Upgrade Roofwatch"),
        (make_foreign, "not a Roofwatch store"),
        (make_cut, "damaged"),
        (lambda path: path.write_text("My notes. " * 2000), "damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_left_as_it_is(store, store_path, make, cause):
    make(store_path)
    before = store_path.read_bytes()
    with pytest.raises(StoreError, match=cause):
        add(store, summary())
    assert store_path.read_bytes() == before


def test_a_held_store_says_so(store, store_path):
    with store.locked(), pytest.raises(StoreBusy, match="Another Roofwatch"), Store(store_path).reading(0.05):
        pass

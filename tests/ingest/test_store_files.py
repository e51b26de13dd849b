"""The store's files: who may read them, what stays in them, and disks that are full or read-only."""

import os
import random
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from ingest.errors import StoreError
from ingest.store import staging
from ingest.store.database import Store, scalar
from ingest.store.logs import delete_logs
from ingest.store.rereading import catch_up
from roofwatch.lab.cache.workspace import Workspace
from tests.ingest.test_batches import rows, take
from tests.ingest.test_store import add
from tests.logs import timings
from tests.server import ROOFWATCH
from tests.test_released_stores import released, schema_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="They use POSIX permissions and limits.")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def modes_while_writing(store):
    workspace = Workspace.of(store)
    with store.writing(), workspace.cache.opened(to_write=True):
        return modes(store.path.parent)


def test_a_new_store_and_all_its_files_are_private(store_path, tmp_path):
    store = Store(store_path)
    add(store, timings())
    store.back_up(tmp_path / "copy")
    found = modes_while_writing(store)
    assert found.keys() > {"copy", "store.duckdb.wal", "store.duckdb.cache.wal", "store.duckdb.lock"}
    assert set(found.values()) == {0o600}


@pytest.mark.parametrize("mode", [0o600, 0o660])
def test_the_files_of_a_store_are_as_open_as_it_is(store_path, tmp_path, mode):
    store = released(store_path, 2)
    group = next((group for group in os.getgroups() if group != os.getegid()), os.getegid())
    os.chown(store_path, -1, 4321 if os.geteuid() == 0 else group)
    store_path.chmod(mode)
    delete_logs(store, rows(store, "SELECT log_id FROM logs LIMIT 1"))
    store.back_up(tmp_path / "copy")
    found = modes_while_writing(store)
    assert ("store.duckdb.format-2.backup" in found, set(found.values())) == (True, {mode})
    assert len({path.stat().st_gid for path in tmp_path.iterdir()}) == 1


def test_a_cache_follows_its_store_when_that_is_closed(store_path):
    store = released(store_path, 2)
    assert set(modes_while_writing(store).values()) == {0o644}
    store_path.chmod(0o600)
    assert modes_while_writing(store)["store.duckdb.cache"] == 0o600


def test_deleted_text_is_in_the_bytes_of_neither_store_nor_backup(roofwatch, store_path, tmp_path):
    store = Store(store_path)
    add(store, timings(prompt=11))
    log_id = add(store, f"prompt: CANARY-PROMPT\n{timings()}", label="CANARY-LABEL").log_id
    add(store, timings(prompt=12))
    before = schema_of(store_path)
    assert b"CANARY-PROMPT" in store_path.read_bytes()
    assert roofwatch("delete", log_id, "--yes").status == roofwatch("backup", tmp_path / "copy").status == 0
    for path in (store_path, tmp_path / "copy"):
        assert (b"CANARY" in path.read_bytes(), schema_of(path)) == (False, before)
        assert rows(Store(path), "SELECT prompt_tokens FROM runs ORDER BY 1") == [11, 12]


def test_a_backup_leaves_out_what_an_earlier_version_deleted(store_path, tmp_path):
    store = Store(store_path)
    add(store, f"prompt: CANARY\n{timings()}")
    add(store, timings())
    with store.writing() as cursor:
        log_id = scalar(cursor, "SELECT arg_min(log_id, stored_at) FROM logs")
        cursor.execute("DELETE FROM log_files WHERE log_id = $1", [log_id])
        cursor.execute("DELETE FROM log_chunks WHERE log_id = $1", [log_id])
    store.back_up(tmp_path / "copy")
    assert [b"CANARY" in path.read_bytes() for path in (store_path, tmp_path / "copy")] == [True, False]


def test_deleting_names_the_backup_of_an_upgrade(roofwatch, store_path):
    released(store_path, 2)
    assert "format-2.backup" in roofwatch("delete", "22d1d81cd855", "--yes").out


@pytest.mark.parametrize("table", ["state", "held_logs", "identities", "results"])
def test_a_cache_that_lacks_a_table_is_rebuilt(store_path, table):
    store = Store(store_path)
    add(store, timings())
    with duckdb.connect(Workspace.of(store).cache.path) as cache:
        cache.execute(f"DROP TABLE {table}")
    workspace = Workspace.of(store)
    assert workspace.value("SELECT count(*) FROM runs LEFT JOIN results ON false") == 1
    assert workspace.cache.path is not None


def test_a_draft_that_a_kill_left_is_removed(store_path, tmp_path):
    (abandoned := tmp_path / "store.duckdb.cache.draft-abcd1234").mkdir()
    (abandoned / "store.duckdb.cache").write_text("half")
    add(Store(store_path), timings())
    assert (Workspace.of(Store(store_path)).value("SELECT count(*) FROM runs"), abandoned.exists()) == (
        1,
        False,
    )


@contextmanager
def read_only(folder):
    """Root may write anywhere, so the system's answer is replaced."""
    access = os.access
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "access", lambda path, mode: Path(path) != folder and access(path, mode))
        yield


def test_an_old_store_in_a_read_only_folder_is_read_and_never_written(store_path, tmp_path):
    store = released(store_path, 2)
    before = store_path.read_bytes()
    with read_only(tmp_path):
        catch_up(store)
        assert rows(store, "SELECT count(*), count(committed_at) FROM runs") == [(44, 0)]
        with pytest.raises(StoreError, match="read-only, so nothing was changed"):
            add(store, timings())
    assert (list(tmp_path.iterdir()), store_path.read_bytes() == before) == ([store_path], True)


def test_a_reader_without_write_access_sees_what_arrives(store_path, tmp_path):
    reader = Store(store_path)
    for count in (1, 2):
        add(Store(store_path), timings(prompt=10 + count))
        with read_only(tmp_path):
            assert rows(reader, "SELECT count(*) FROM runs") == [count]


@pytest.mark.slow
def test_a_log_that_is_stored_as_the_disk_fills_is_a_success(store_path, tmp_path):
    import resource

    add(Store(store_path), timings())
    (tmp_path / "new.log").write_text(f"{random.Random(0).randbytes(300_000).hex(chr(10), 50)}\n{timings()}")
    room_bytes = store_path.stat().st_size
    ended = subprocess.run(
        [ROOFWATCH, "ingest", tmp_path / "new.log"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes)),
    )
    assert (ended.returncode, "may be full" in ended.stderr) == (0, True), ended.stderr
    Store(store_path).back_up(tmp_path / "copy")
    assert rows(Store(tmp_path / "copy"), "SELECT count(*) FROM runs") == [2]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It writes to /dev/full.")
def test_an_answer_that_cannot_be_printed_is_no_failure_to_store(store_path, tmp_path):
    (tmp_path / "new.log").write_text(timings())
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(
            [ROOFWATCH, "ingest", tmp_path / "new.log"], stdout=full, stderr=subprocess.PIPE
        )
    assert (ended.returncode, b"could not be written" in ended.stderr) == (0, True)
    assert rows(Store(store_path), "SELECT count(*) FROM runs") == [1]


def test_a_commit_whose_own_checkpoint_finds_no_space_is_a_success(store_path, caplog):
    import resource

    store = Store(store_path)
    add(store, timings())
    store.cursor().execute("SET checkpoint_threshold = '1KB'; SET auto_checkpoint_skip_wal_threshold = 1e9")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (store_path.stat().st_size, before[1]))
    try:
        add(store, f"{random.Random(0).randbytes(300_000).hex(chr(10), 50)}\n{timings()}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert ("may be full" in caplog.text, rows(store, "SELECT count(*) FROM runs")) == (True, [2])


def test_a_failure_after_the_first_batch_says_what_is_stored(store_path, monkeypatch):
    store = Store(store_path)
    (notes := store_path.with_name("notes")).write_text("No store. " * 2000)
    writing = iter([store.writing(), Store(notes).writing()])
    monkeypatch.setattr(staging, "BATCH_LOGS", 1)
    monkeypatch.setattr(store, "writing", lambda: next(writing))
    with pytest.raises(StoreError, match=r"The logs up to test\.log are stored"):
        take(store, timings(prompt=11), timings(prompt=12))

"""Stored logs gain what newer parsers read, and keep what people said of them."""

import gzip
import io

import pytest

from estimator.vocabulary.settings import Settings
from ingest.edits import Edit
from ingest.parsers.base import Reading
from ingest.store import rereading
from ingest.store.database import Store
from ingest.store.edits import edit
from ingest.store.logs import add_log
from ingest.store.rereading import catch_up, current_setup_ids, logs_behind, read_again
from tests.logs import ROOT, timings

EMIT = Reading.emit


def rows(store, query):
    with store.reading() as cursor:
        return cursor.execute(query).fetchall()


@pytest.fixture
def store():
    """With two runs, of which the second is edited."""
    store = Store(None)
    add_log(store, io.BytesIO((timings(decode_tps=10) + timings(decode_tps=20)).encode()), "test.log")
    edit(store, rows(store, "SELECT run_id FROM runs WHERE round(decode_tps) = 20")[0], Edit(label="mine"))
    return store


def starts_a_line_later(reading, run):
    EMIT(reading, run.model_copy(update={"sources": run.sources[1:]}))


def finds_another_run_first(reading, run):
    EMIT(reading, run.model_copy(update={"prefill_tps": 1.0, "decode_tps": 1.0}))
    EMIT(reading, run)


def mends_a_figure_too(reading, run):
    starts_a_line_later(reading, run.model_copy(update={"prefill_tps": 7.0}))


@pytest.mark.parametrize("newer_parser", [starts_a_line_later, finds_another_run_first, mends_a_figure_too])
def test_a_run_keeps_its_id_wherever_a_newer_parser_finds_it(store, monkeypatch, newer_parser):
    query = "SELECT run_id, decode_tps, label FROM runs WHERE decode_tps > 1 ORDER BY 2"
    before = rows(store, query)
    monkeypatch.setattr(Reading, "emit", newer_parser)
    for _ in range(2):
        (reading,) = read_again(store)
        assert (rows(store, query), reading.removed, reading.orphaned_edits) == (before, 0, [])
        assert rows(store, "SELECT count(*) - count(DISTINCT run_id) FROM runs") == [(0,)]
    assert (reading.added, reading.changed) == (0, 0)


def test_a_former_setup_id_leads_to_the_current_one(store, monkeypatch):
    ((first,),) = rows(store, "SELECT DISTINCT setup_id FROM runs")
    for threads in (4, 8):

        def learns_a_setting(reading, run, threads=threads):
            setup = run.setup.model_copy(update={"settings": Settings(threads=threads)})
            EMIT(reading, run.model_copy(update={"setup": setup}))

        monkeypatch.setattr(Reading, "emit", learns_a_setting)
        read_again(store)
        ((current,),) = rows(store, "SELECT DISTINCT setup_id FROM runs")
        assert current_setup_ids(store, [first, current]) == {first: [current]}


def test_catching_up_goes_on_where_it_was_stopped(store_path, monkeypatch):
    store_path.write_bytes(gzip.decompress((ROOT / "tests" / "fixtures" / "store-format-1.gz").read_bytes()))
    store = Store(store_path)
    query = """SELECT run_id, label, commit, excluded, measured_at, decode_tps FROM runs
        UNION ALL SELECT kernel_id, label, commit, excluded, measured_at, time_ms FROM kernels ORDER BY 1"""
    before = rows(store, query)
    monkeypatch.setattr(rereading, "BATCH_LOGS", 3)
    forget, calls = rereading.forget_unused_setups, iter([True])
    with monkeypatch.context() as patch:
        patch.setattr(rereading, "forget_unused_setups", lambda c: forget(c) if next(calls, False) else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            catch_up(store)
    assert rows(store, "SELECT parsed_format FROM log_files ORDER BY stored_at") == [(1,)] * 5 + [(3,)] * 3
    assert rows(store, query) == before
    batches = []
    catch_up(store, batches.append)
    with store.reading() as cursor:
        assert (batches, logs_behind(cursor)) == ([3, 2], 0)
    assert rows(store, query) == before

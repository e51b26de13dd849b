"""Runs whose clock cannot be right, in constructed logs."""

import io
from datetime import UTC, datetime, timedelta

import pytest

from ingest.edits import Edit
from ingest.sources import Unpacker
from ingest.store.database import Store, scalar
from ingest.store.edits import edit
from ingest.store.logs import take_in
from ingest.store.rereading import read_again
from tests.logs import timings

NOW = datetime.now(UTC)


def dated(*days_ago):
    stamps = (f"{NOW - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}" for days in days_ago)
    return "".join(f"{stamp} {line}\n" for stamp in stamps for line in timings().splitlines())


def warnings_of(store, *texts, machine="phone", **flags):
    sources = (one for text in texts for one in Unpacker().sources("run.log", io.BytesIO(text.encode())))
    read = take_in(store, sources, Edit(machine=machine, **flags)).read
    return [warning.message for log in read for warning in log.warnings]


def wrong_ids(store):
    with store.reading() as cursor:
        return scalar(cursor, "SELECT list(id ORDER BY measured_at) FROM edited_runs WHERE wrong_clock") or []


@pytest.fixture
def store(store_path):
    store = Store(store_path)
    assert warnings_of(store, dated(3, 2, 1)) == []
    return store


def test_a_run_in_the_future_is_named(store):
    (by_log,) = warnings_of(store, dated(-0.5, -3000))
    (by_flag,) = warnings_of(store, timings(), at=NOW + timedelta(days=4000))
    for id_, message in zip(wrong_ids(store), (by_log, by_flag), strict=True):
        assert f"Run {id_} is dated 20" in message
        assert "in the future" in message


def test_a_reset_clock_stays_wrong_until_its_time_is_given(store):
    assert (
        "long before the other runs of phone. This log has 1 more" in warnings_of(store, dated(1000, 999))[0]
    )
    assert len(warnings_of(store, dated(998))) == 1
    read_again(store)
    first, *others = wrong_ids(store)
    edit(store, [first], Edit(at=NOW))
    assert (len(others), wrong_ids(store)) == (2, others)


def test_a_clock_that_is_reset_within_a_log(store):
    assert len(warnings_of(store, dated(5, 4, 1000), machine="tablet")) == len(wrong_ids(store)) == 1


@pytest.mark.parametrize(
    ("texts", "flags"),
    [
        ([dated(100)], {}),
        ([dated(1000)], {"machine": "another"}),
        ([timings()], {"at": NOW - timedelta(days=1000)}),
        ([dated(days) for days in range(1000, 700, -50)], {}),
        ([dated(1000, 5, 4)], {"machine": "back in use"}),
    ],
)
def test_old_runs_that_are_plausible(store, texts, flags):
    assert (warnings_of(store, *texts, **flags), wrong_ids(store)) == ([], [])


def test_the_rest_of_an_archive_clears_its_beginning(store):
    for days in (1000, 900, 800):
        warnings_of(store, dated(days))
    assert wrong_ids(store) == []

"""A commit's own date, from constructed pytest-benchmark files."""

import io
import json
from datetime import UTC, datetime

import pytest

from ingest import parse
from ingest.edits import Edit
from ingest.store.database import Store, scalar
from ingest.store.edits import edit
from ingest.store.logs import add_log

COMMIT = "0123abcd" * 5
COMMITTED_AT = datetime(2026, 3, 2, 9, tzinfo=UTC)


def saved_run(heading="", **commit_info):
    times = {"time": "2026-03-02T10:00:00+01:00", "author_time": "2026-01-05T10:00:00+01:00"}
    document = {
        "machine_info": {},
        "commit_info": {"id": COMMIT} | times | commit_info,
        "benchmarks": [{"name": "test_sort", "fullname": "t.py::test_sort", "stats": {"median": 0.002}}],
        "datetime": "2026-04-01T00:00:00+00:00",
    }
    return io.BytesIO(f"{heading}\n{json.dumps(document, indent=1)}".encode())


def stored_date(store):
    with store.reading() as cursor:
        date = scalar(cursor, "SELECT committed_at FROM kernels")
    return date and date.replace(tzinfo=UTC)


def test_the_date_is_the_committers():
    assert parse(saved_run()).kernels[0].committed_at == COMMITTED_AT
    assert parse(saved_run(time=None)).kernels[0].committed_at is None
    assert parse(saved_run(id="unversioned")).kernels[0].committed_at is None


@pytest.mark.parametrize(
    ("commit", "date"), [(COMMIT, COMMITTED_AT), ("0123ABC", COMMITTED_AT), ("0", None), ("fedcba9", None)]
)
def test_it_holds_only_for_the_logs_own_commit(commit, date):
    flagged, directed = Store(None), Store(None)
    receipt = add_log(flagged, saved_run(), "run.json", Edit(commit=commit))
    add_log(directed, saved_run(f"# roofwatch: commit={commit}"), "run.json")
    assert (stored_date(flagged), stored_date(directed)) == (date, date)

    edit(flagged, [receipt.log_id], Edit(), forget=["commit"])
    assert stored_date(flagged) == COMMITTED_AT

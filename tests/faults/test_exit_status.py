"""Status 1 means a gate alone, and a failure is never reported as success."""

import io
import os
import sys

import pytest

from ingest.dates import read_date
from tests.logs import MI60_LOG, SAMPLES, timings


def test_an_unforeseen_error_exits_with_2(roofwatch, monkeypatch):
    monkeypatch.setattr("roofwatch.cli.parse.parse_log", lambda *_: 1 / 0)
    outcome = roofwatch("parse", MI60_LOG)
    assert (outcome.status, "ZeroDivisionError" in outcome.err) == (2, True)


def test_a_question_that_nobody_answers_exits_with_2(roofwatch, monkeypatch):
    roofwatch("ingest", MI60_LOG)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    assert roofwatch("delete", MI60_LOG.name).status == 2


def test_a_huge_limit_is_a_wrong_call(roofwatch):
    outcome = roofwatch("sql", "SELECT 1", "--limit", 10**30)
    assert (outcome.status, "--limit" in outcome.err) == (2, True)


def test_an_export_that_cannot_be_written_says_so(roofwatch, tmp_path):
    roofwatch("ingest", MI60_LOG)
    (tmp_path / "out" / "runs.csv").mkdir(parents=True)
    outcome = roofwatch("export", tmp_path / "out", "--format", "csv")
    assert (outcome.status, "is incomplete" in outcome.err) == (2, True)


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite(path):
    data = path.read_bytes()
    at = data.index(b"\x28\xb5\x2f\xfd")  # stored text, which opening the store does not read
    path.write_bytes(data[:at] + b"junk" + data[at + 4 :])


@pytest.mark.parametrize("damage", [cut, overwrite])
def test_a_damaged_store_is_not_backed_up(roofwatch, store_path, tmp_path, damage):
    roofwatch("ingest", SAMPLES)
    damage(store_path)
    outcome = roofwatch("backup", tmp_path / "copy.duckdb")
    assert (outcome.status, "damaged" in outcome.err, list(tmp_path.glob("copy*"))) == (2, True, [])


def test_copies_are_kept_with_a_warning_or_skipped(roofwatch, tmp_path):
    for name, start in (("a", ""), ("b", "Again\n"), ("c", "Once more\n")):
        (tmp_path / name).write_text(start + timings())
    roofwatch("ingest", tmp_path / "a")
    skipped = roofwatch("ingest", tmp_path / "b", "--duplicates", "skip", "--json")
    assert (skipped.status, skipped.json["runs"], "look stored already" in skipped.err) == (0, 0, True)
    kept = roofwatch("ingest", tmp_path / "c", "--json")
    assert (kept.status, kept.json["runs"], "--duplicates skip" in kept.err) == (0, 1, True)


@pytest.mark.parametrize(
    "text", ["2026-03-05T23:30:00 01:00", "2026-03-05 23:30 0100", "2026-03-05 23:30 GMT 1"]
)
def test_an_offset_whose_plus_became_a_space_in_a_url(text):
    assert read_date(text) == read_date("2026-03-05T22:30Z")

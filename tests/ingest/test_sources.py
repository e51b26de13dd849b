"""Folders, archives and bad files, through the command."""

import bz2
import gzip
import io
import lzma
import os
import sys
import tarfile
import zipfile

import pytest
import pyzstd

from ingest import limits
from tests.logs import observer, timings

MEMBERS = {"a/one.log": timings().encode(), "a/two.log": observer().encode(), "README": b"Our logs."}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def tarred(members, mode="w:gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


@pytest.fixture
def ingest(roofwatch, tmp_path):
    def ingest_bytes(data):
        (tmp_path / "upload").write_bytes(data)
        return roofwatch("ingest", tmp_path / "upload", "--json")

    return ingest_bytes


@pytest.mark.parametrize(
    "data",
    [zipped(MEMBERS), tarred(MEMBERS), zipped({"inner.tar.gz": tarred(MEMBERS)}), tarred(MEMBERS, "w:xz")],
    ids=["zip", "tar.gz", "nested", "tar.xz"],
)
def test_archives_are_found_by_content(ingest, data):
    outcome = ingest(data)
    assert (outcome.status, outcome.json["logs"], outcome.json["runs"]) == (0, 2, 2)
    assert "README" in outcome.err


@pytest.mark.parametrize("compression", [gzip, bz2, lzma, pyzstd])
def test_every_frame_of_a_compressed_file_is_read_and_a_cut_one_is_refused(ingest, compression):
    data = compression.compress(timings().encode()) + compression.compress(observer().encode())
    cut = ingest(data[:-20])
    assert (cut.status, cut.json["runs"], "damaged or cut off" in cut.err) == (2, 0, True)
    assert ingest(data).json["runs"] == 2


def test_an_archive_that_cannot_be_opened_is_named_and_fails_a_gate(ingest):
    outcome = ingest(zipped(MEMBERS | {"more.7z": b"7z\xbc\xaf\x27\x1c\x00\x04"}))
    assert (outcome.status, outcome.json["runs"], "cannot open 7z" in outcome.err) == (2, 2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name")
def test_a_file_name_need_not_be_utf8(roofwatch, tmp_path):
    (path := tmp_path / os.fsdecode(b"m\xe9sure.log")).write_text(timings())
    assert roofwatch("ingest", path, "--json").json["read"][0]["name"] == "m\N{REPLACEMENT CHARACTER}sure.log"


def test_a_members_path_writes_nothing(ingest, tmp_path):
    assert ingest(tarred({"../escaped.log": timings().encode()})).json["runs"] == 1
    assert not list(tmp_path.parent.rglob("escaped.log"))


def test_one_bad_file_does_not_sink_a_folder(roofwatch, tmp_path):
    folder = tmp_path / "logs"
    (folder / "deep").mkdir(parents=True)
    (folder / "cut.log.gz").write_bytes(gzip.compress(observer().encode())[:-30])
    (folder / "deep" / "good.log.gz").write_bytes(gzip.compress(timings().encode()))
    (folder / "photo.png").write_bytes(bytes(range(256)) * 40)
    outcome = roofwatch("ingest", folder, "--json")
    assert (outcome.status, outcome.json["runs"]) == (2, 1)
    assert "damaged or cut off" in outcome.err
    assert "photo.png" in outcome.err


def test_standard_input(roofwatch, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(timings().encode()))))
    assert roofwatch("ingest", "-", "--json").json["runs"] == 1


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"Hello\n", "No measurement found")])
def test_a_file_with_no_measurement_says_so(ingest, data, cause):
    outcome = ingest(data)
    assert (outcome.status, cause in outcome.err) == (2, True)


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("ARCHIVE_MEMBERS", 1, "members"), ("UNPACKED_BYTES", 100, "unpacks to more")],
)
def test_an_archive_past_a_limit_is_refused(ingest, monkeypatch, pack, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    outcome = ingest(pack(MEMBERS))
    assert (outcome.status, cause in outcome.err) == (2, True)


def test_nesting_is_allowed_up_to_its_limit(ingest):
    data = timings().encode()
    for _ in range(limits.ARCHIVE_DEPTH):
        data = zipped({"inner": data})
    assert "nested more than" in ingest(zipped({"outer": data})).err
    assert ingest(data).json["runs"] == 1

"""Model files, the journal's JSON, and folders that are partly unreadable. All input is constructed."""

import json
import os
import random
import struct
from datetime import UTC, datetime

import pytest

from ingest import limits, parse
from ingest.sources import Unreadable, sources_in
from tests.ingest.test_sources import tarred, zipped
from tests.logs import ROOT, figures, read, timings

WEIGHTS = random.Random(1).randbytes(4000) + b"\nmatmul time: 12 ms\n"
GGUF = b"GGUF" + struct.pack("<IQQ", 3, 0, 0) + WEIGHTS


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (GGUF, "llama-bench -m FILE"),
        (b"\x1c\0\0\0ET12" + WEIGHTS, "This is a model file"),
        (struct.pack("<Q", 20) + b'{"__metadata__": {}}' + WEIGHTS, "This is a model file"),
        (zipped({"archive/data.pkl": WEIGHTS}), "This is a model file"),
        (WEIGHTS, "This is a binary file"),
    ],
    ids=["gguf", "pte", "safetensors", "pt", "other"],
)
def test_no_timing_is_read_from_a_binary_file(roofwatch, tmp_path, data, said):
    (tmp_path / "model").write_bytes(data)
    outcome = roofwatch("check", tmp_path / "model", "--json")
    assert (outcome.status, outcome.json["kernels"], said in outcome.json["error"]) == (2, [], True)
    assert said in roofwatch("check", tmp_path / "model", "--markdown").out


@pytest.mark.parametrize(
    "start",
    [b"GGUF models:\n", b"\0" * 9000, WEIGHTS[:80] + b"\n", b"\xe0\xf2\xee " * 400 + b"\n"],
    ids=range(4),
)
def test_a_log_with_noise_is_still_read(roofwatch, tmp_path, start):
    (tmp_path / "log").write_bytes(start + timings().encode())
    assert len(roofwatch("parse", tmp_path / "log", "--json").json["runs"]) == 1


def test_a_model_among_logs_does_no_harm(roofwatch, tmp_path):
    (tmp_path / "all.tar").write_bytes(tarred({"m.gguf": GGUF, "empty": b"", "run.log": timings().encode()}))
    assert len(parse(tmp_path / "all.tar").runs) == 1
    outcome = roofwatch("ingest", tmp_path / "all.tar", "--json")
    assert (outcome.status, outcome.json["runs"], len(outcome.json["skipped"])) == (0, 1, 2)


@pytest.mark.parametrize(("mark", "indent"), [("", None), ("", "\t"), ("\x1e", None), ("data: ", None)])
def test_the_journals_json(mark, indent):
    first, second = timings().splitlines()
    shared = {"_PID": "7", "_HOSTNAME": "box", "__REALTIME_TIMESTAMP": "1772618400000000", "__CURSOR": "s=1"}
    entries = [{"MESSAGE": message} | shared for message in (None, first, list(f"\x1b[1m{second}".encode()))]
    log = read(
        "".join(f"{mark}{json.dumps(entry, indent=indent)}\n" for entry in entries) + '{"MESSAGE": "cut'
    )
    assert (figures(log), log.runs[0].at) == (figures(read(timings())), datetime(2026, 3, 4, 10, tzinfo=UTC))


def test_a_german_journal():
    (load,) = read((ROOT / "tests/fixtures/faults/made-journald-de-vllm.log").read_text("utf-8")).loads
    assert (load.output_tps, f"{load.at:%m-%d %H:%M}") == (63.05, "03-04 10:00")


def test_a_tar_of_too_many_members_is_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 3)
    (tmp_path / "many.tar").write_bytes(tarred(dict.fromkeys("abcd", b"")))
    (refused,) = sources_in("many.tar", tmp_path / "many.tar")
    assert isinstance(refused, Unreadable)
    assert "more than 3 members" in refused.reason


def test_few_skipped_files_are_listed(roofwatch, tmp_path):
    (tmp_path / "many.tar").write_bytes(tarred(dict.fromkeys(map(str, range(100)), b"")))
    for form in ((), ("--json",)):
        outcome = roofwatch("ingest", tmp_path / "many.tar", *form)
        assert (outcome.err if form else outcome.out).count("It is empty") == 20


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs" / "a").mkdir(parents=True)
    (tmp_path / "logs" / "a" / "run.log").write_text(timings())
    return tmp_path / "logs"


def test_links_to_folders_are_followed_once(roofwatch, folder, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "run.log").write_text(timings(decode_tps=60))
    for link, target in (("latest", folder / "a"), ("up", tmp_path), ("b", elsewhere), ("b/back", folder)):
        (folder / link).symlink_to(target)
    names = [log["name"] for log in roofwatch("ingest", folder, "--json").json["read"]]
    assert names == ["logs/a/run.log", "logs/b/run.log"]


def test_a_broken_link_is_not_passed_over(roofwatch, folder):
    (folder / "night2.log").symlink_to(folder / "gone")
    outcome = roofwatch("ingest", folder, "--json")
    assert (outcome.status, outcome.json["runs"], "night2.log" in outcome.err) == (2, 1, True)


def test_nor_is_a_folder_that_may_not_be_read(roofwatch, folder, monkeypatch):
    def scandir(path, real=os.scandir):
        if path == folder / "b":
            raise PermissionError  # a mode would not stop root
        return real(path)

    (folder / "b").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    outcome = roofwatch("ingest", folder, "--json")
    assert (outcome.status, outcome.json["runs"], "logs/b" in outcome.err) == (2, 1, True)

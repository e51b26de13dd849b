"""Logs without a time are stored in the order of their names' numbers. All input is constructed."""

import random

import pytest

from tests.ingest.test_sources import tarred, zipped
from tests.logs import timings

NIGHTS = {f"night{night}.log": timings(decode_tps=100 + night).encode() for night in range(1, 13)}
SHUFFLED = dict(random.Random(1).sample(sorted(NIGHTS.items()), len(NIGHTS)))


@pytest.fixture
def nights_stored(roofwatch):
    def stored(*paths, status=0):
        assert roofwatch("ingest", *paths).status == status
        rows = roofwatch("sql", "SELECT round(decode_tps) - 100 FROM runs ORDER BY measured_at", "--json")
        return [night for (night,) in rows.json["rows"]]

    return stored


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    for name, data in SHUFFLED.items():
        (tmp_path / "logs" / name).write_bytes(data)
    return tmp_path / "logs"


def test_a_folder(nights_stored, folder):
    assert nights_stored(folder) == list(range(1, 13))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive(nights_stored, tmp_path, pack):
    (tmp_path / "nights").write_bytes(pack(SHUFFLED))
    assert nights_stored(tmp_path / "nights") == list(range(1, 13))


@pytest.mark.parametrize("collate", [str, lambda path: path.name.replace(".", "")], ids=["C", "en_US"])
def test_files_as_a_shell_expands_them(nights_stored, folder, collate):
    assert nights_stored(*sorted(folder.iterdir(), key=collate)) == list(range(1, 13))


def test_files_in_an_order_of_the_users_own(nights_stored, folder):
    assert nights_stored(*(folder / f"night{night}.log" for night in (3, 10, 2))) == [3, 10, 2]


def test_a_cut_tar_gives_its_whole_members_and_fails(nights_stored, tmp_path):
    members = {name: NIGHTS[name] for name in ("night10.log", "night2.log", "night1.log")}
    (tmp_path / "cut.tar").write_bytes(tarred(members, "w")[: 5 * 512 + 100])
    assert nights_stored(tmp_path / "cut.tar", status=2) == [2, 10]

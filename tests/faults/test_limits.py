"""Input at and past the real limits, in a process whose memory and CPU time are capped."""

import gzip
import subprocess
import zipfile

import pytest

from ingest import limits
from ingest.parsers import PARSERS
from tests.ingest.constructed import BY_FORMAT
from tests.ingest.kernels.constructed import BY_FORMAT as KERNELS_BY_FORMAT
from tests.logs import timings
from tests.server import ROOFWATCH

resource = pytest.importorskip("resource")
MEMORY_BYTES, CPU_S = 1536 * limits.MIB, 90
LONG_LINE_BYTES = 200_000  # a pattern that is quadratic in this takes minutes


def parse_capped(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    ended = subprocess.run([ROOFWATCH, "parse", path], capture_output=True, text=True, preexec_fn=cap)
    assert (ended.returncode in (0, 2), "Traceback" in ended.stderr) == (True, False), ended.stderr
    return ended.stdout + ended.stderr


def test_an_endless_line(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"x" * limits.MIB) * 4000)
    assert "longer than the limit of 16 MiB" in parse_capped(tmp_path / "log.gz")


def test_a_zip_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log", timings())
        archive.filelist[0].file_size = limits.UNPACKED_BYTES + 1
    assert "unpacks to more than 8 GiB" in parse_capped(tmp_path / "log.zip")


@pytest.mark.slow
def test_too_many_members(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        for number in range(limits.ARCHIVE_MEMBERS + 1):
            archive.writestr(str(number), "")
    assert "more than 100,000 members" in parse_capped(tmp_path / "log.zip")


def test_deep_json(tmp_path):
    (tmp_path / "log.json").write_text('{"machine_info": {}, "benchmarks": [' + '{"a": [' * 500_000)
    assert "nested deeper than the limit of 64" in parse_capped(tmp_path / "log.json")


@pytest.mark.parametrize("filler", [" ", "1", "1.", '"', "a=1,", "|", "(", "-", "a"])
@pytest.mark.slow
def test_long_lines_take_linear_time(tmp_path, filler):
    """Each parser meets the filler beside its markers, and inside its own tables."""
    run = filler * (LONG_LINE_BYTES // len(filler))
    logs = [*(text for text, _ in BY_FORMAT.values()), *KERNELS_BY_FORMAT.values()]
    lines = [f"{run}{' '.join(parser.markers)}{run}\n" for parser in PARSERS]
    lines += [f"{text.rstrip()}{run}\n{run}\n" for text in logs]
    (tmp_path / "long.log").write_text("".join(lines) + timings(), encoding="utf-8")
    assert "4,000" in parse_capped(tmp_path / "long.log")

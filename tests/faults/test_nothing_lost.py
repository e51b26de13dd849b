"""Real processes that write at once, die at any moment, or run out of space."""

import io
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest

from ingest.store.database import Store
from ingest.store.logs import add_log
from ingest.store.texts import stored_text
from tests.logs import timings
from tests.server import ROOFWATCH

RUNS = 200


def log_text(name, runs=RUNS):
    return f"{name}\n{timings() * runs}".encode()


def start_ingest(folder, name, *flags, **options):
    (folder / name).write_bytes(log_text(name))
    return subprocess.Popen(
        [ROOFWATCH, "ingest", folder / name, *flags], stdout=subprocess.DEVNULL, **options
    )


def whole_logs(store_path):
    """The names of the stored logs. Each must be there once, with all its text and runs."""
    with Store(store_path).reading() as cursor:
        logs = cursor.execute("SELECT log_id, name FROM logs").fetchall()
        runs = cursor.execute(
            "SELECT log_id, count(*), count(DISTINCT run_id) FROM runs GROUP BY 1"
        ).fetchall()
        assert sorted(runs) == sorted((log_id, RUNS, RUNS) for log_id, _ in logs)
        assert all(b"".join(stored_text(cursor, log_id)) == log_text(name) for log_id, name in logs)
    return sorted(name for _, name in logs)


def test_commands_pushes_and_a_backup_at_once(server, store_path, tmp_path):
    server.start()
    names = [f"log-{number}" for number in range(12)]
    server.push(log_text(names[0]), name=names[0]).raise_for_status()
    processes = [start_ingest(tmp_path, name) for name in names[:4]]
    processes += [start_ingest(tmp_path, name, "--server", server.url) for name in names[4:6]]
    processes.append(subprocess.Popen([ROOFWATCH, "backup", tmp_path / "copy.duckdb"]))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda name: server.push(log_text(name), name=name), names[2:] * 2))
    assert {answer.status_code for answer in answers} == {200}
    assert {process.wait() for process in processes} == {0}
    assert whole_logs(store_path) == sorted(names)
    assert names[0] in whole_logs(tmp_path / "copy.duckdb")


def test_a_server_that_is_killed_keeps_what_it_acknowledged(server, store_path):
    acknowledged, numbers, draw = [], count(), random.Random(0)

    def push_until_refused():
        with suppress(httpx.TransportError):
            while True:
                name = f"log-{next(numbers)}"
                server.push(log_text(name), name=name).raise_for_status()
                acknowledged.append(name)

    for _ in range(4):
        server.start()
        with ThreadPoolExecutor(3) as pool:
            pushers, so_far = [pool.submit(push_until_refused) for _ in range(3)], len(acknowledged)
            while len(acknowledged) == so_far and not pushers[0].done():
                time.sleep(0.01)
            time.sleep(draw.uniform(0, 0.5))
            server.kill()
        assert [pusher.result() for pusher in pushers] == [None] * 3
        assert set(acknowledged) <= set(whole_logs(store_path))
    assert len(acknowledged) >= 4


@pytest.mark.slow
def test_a_command_that_is_killed_while_it_writes_leaves_no_half_log(store_path, tmp_path):
    draw, lock, statuses = random.Random(0), tmp_path / f"{store_path.name}.gate", []
    for number in range(8):
        lock.unlink(missing_ok=True)
        process = start_ingest(tmp_path, f"log-{number}")
        while not lock.exists() and process.poll() is None:
            time.sleep(0.001)
        time.sleep(draw.uniform(0, 0.15))
        process.kill()
        statuses.append(process.wait())
        assert statuses[-1] or f"log-{number}" in whole_logs(store_path)
        whole_logs(store_path)
    assert any(statuses)
    assert start_ingest(tmp_path, "last").wait() == 0
    assert "last" in whole_logs(store_path)


@pytest.mark.slow
def test_a_write_that_finds_no_space_says_so_and_loses_nothing(store_path, tmp_path):
    resource = pytest.importorskip("resource")
    add_log(Store(store_path), io.BytesIO(log_text("first")), "first")
    large = tmp_path / "large.log"
    large.write_bytes(random.Random(0).randbytes(8_000_000).hex("\n", 50).encode() + log_text("large"))
    room_bytes = store_path.stat().st_size + 100_000
    ended = subprocess.run(
        [ROOFWATCH, "ingest", large],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes)),
    )
    assert (ended.returncode, "free space" in ended.stderr) == (2, True), ended.stderr
    assert start_ingest(tmp_path, "second").wait() == 0
    assert whole_logs(store_path) == ["first", "second"]


def test_a_push_tries_again_until_the_server_is_up(server, store_path, tmp_path):
    process = start_ingest(tmp_path, "early", "--server", server.url, stderr=subprocess.PIPE, text=True)
    assert "Trying again" in process.stderr.readline()
    server.start()
    assert process.wait() == 0
    assert whole_logs(store_path) == ["early"]

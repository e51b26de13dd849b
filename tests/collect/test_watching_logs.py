"""`roofwatch watch` on files, folders and pipes. The logs are constructed, but for the real captures."""

import io
import os
import random
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta, timezone
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import parse
from ingest.machines import Arrival, Watch
from roofwatch.collect.watching import logs
from roofwatch.collect.watching.spool import Spool
from roofwatch.collect.watching.watcher import Watcher
from tests.collect.watchers import Watching
from tests.ingest.served import engine, vllm_stats
from tests.logs import ROOT, header, launch, observer, reply_to, request, summary
from tests.server import ROOFWATCH

LOADING = "srv    load_model: loading model '/m/Qwen3-8B-Q4_K_M.gguf'\n"


def requests(*tasks):
    """Each has a prompt as long as its number, plus 100."""
    return "".join(request(task, prompt=100 + task) for task in tasks)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    path = tmp_path / "logs" / "server.log"
    path.write_text(LOADING + requests(0, 1))
    return path


def write(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_half_written_request_waits_and_is_then_stored_once(log, tmp_path):
    more = requests(2)
    with Watching(tmp_path, log) as watching:
        for start, end in ((0, 130), (130, more.index("/   128") + 6)):
            write(log, more[start:end])
            assert watching.tasks() == [0, 1]
    write(log, more[end:])
    with Watching(tmp_path, log) as watching:
        assert watching.tasks() == [0, 1, 2]
        assert [point.prompt_tokens for point in watching.shown] == [102]
        assert watching.rows("DISTINCT model, decode_tps::INT") == [("Qwen3-8B", 125)]


def rename(log):
    log.rename(log.with_name("server.log.1"))


def copy_and_truncate(log):
    log.with_name("server-1.log").write_text(log.read_text())
    log.write_text("")


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
def test_rotation_loses_neither_a_request_nor_the_header(log, tmp_path, rotate, is_restarted):
    watching = Watching(tmp_path, log.parent)
    watching.tasks()
    if is_restarted:
        watching.close()
    write(log, requests(2))
    rotate(log)
    write(log, requests(3, 4, 5, 6))
    with Watching(tmp_path, log.parent) if is_restarted else watching as watching:
        assert watching.tasks() == list(range(7))
        assert watching.rows("DISTINCT model") == [("Qwen3-8B",)]


def test_a_server_may_write_on_into_its_renamed_file(log, tmp_path):
    with Watching(tmp_path, log) as watching:
        watching.tasks()
        rename(log)
        log.touch()
        write(log.with_name("server.log.1"), requests(2))
        assert watching.tasks() == [0, 1, 2]


def test_two_rotations_while_no_watcher_ran(log, tmp_path):
    with Watching(tmp_path, log) as watching:
        watching.tasks()
    for number, task in ((2, 2), (1, 3)):
        write(log, requests(task))
        os.utime(log.rename(log.with_name(f"server.log.{number}")), (time.time() - number,) * 2)
    write(log, requests(4))
    with Watching(tmp_path, log) as watching:
        assert watching.tasks() == list(range(5))


def test_a_restarted_server_that_overwrites_its_log_has_its_own_header(log, tmp_path):
    with Watching(tmp_path, log) as watching:
        watching.tasks()
        log.write_text(LOADING.replace("8B", "4B") + requests(2, 3, 4))
        assert watching.tasks() == list(range(5))
        assert [model for (model,) in watching.rows("model")] == ["Qwen3-8B"] * 2 + ["Qwen3-4B"] * 3


def test_a_new_file_in_a_folder_is_followed_and_utf_16_is_read(log, tmp_path):
    with Watching(tmp_path, log.parent) as watching:
        watching.tasks()
        log.with_name("other.txt").write_text(requests(2).replace("\n", "\r\n"), encoding="utf-16")
        log.with_name("weights.bin").write_text(requests(3))
        assert watching.tasks() == [0, 1, 2]


def test_a_kill_between_writing_and_noting_the_place_doubles_nothing(log, tmp_path, monkeypatch):
    with Watching(tmp_path, log) as watching, monkeypatch.context() as patch:
        watching.tasks()
        write(log, requests(2))
        patch.setattr(Spool, "commit", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            watching.tasks()
    with Watching(tmp_path, log) as watching:
        assert watching.tasks() == [0, 1, 2]


def test_it_catches_up_after_an_outage_with_one_message(log, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "PART_BYTES", 2000)
    with Watching(tmp_path, log) as watching:
        watching.is_out = True
        for task in range(2, 12):
            write(log, requests(task))
            watching.settle()
        log.unlink()
        watching.is_out = False
        assert watching.tasks() == list(range(12))
        assert [message.split()[0] for message in watching.told] == ["Down.", "Caught"]
        assert len(list(tmp_path.glob("spools/*/*.log"))) == 1


def test_a_log_that_was_ingested_is_not_doubled(log, tmp_path, roofwatch):
    log.write_text(
        "".join(f"2026-05-01T12:00:{n:02}Z {line}" for n, line in enumerate(requests(0, 1).splitlines(True)))
    )
    roofwatch("ingest", log)
    with Watching(tmp_path, log) as watching:
        assert watching.tasks() == [0, 1]


def test_requests_have_their_own_times(log, tmp_path):
    def since_start(text, seconds):
        return "".join(f"0.{seconds:02}.000.000 I {line}" for line in text.splitlines(True))

    log.write_text(since_start(requests(0), 50) + since_start(requests(1), 10) + since_start(requests(2), 40))
    os.utime(log, (1_780_000_000,) * 2)
    with Watching(tmp_path, log) as watching:
        watching.tasks()
        before_s = time.time()
        write(log, requests(3))
        earlier_process, first, second, live = watching.rows("epoch(measured_at), measured_at_origin")
    assert earlier_process[1] == "ingest"
    assert [first, second] == [(1_779_999_970, "log"), (1_780_000_000, "log")]
    assert before_s - 0.01 <= live[0] <= time.time()


def test_a_loggers_local_time_is_not_taken_for_utc():
    read_at = datetime(2026, 5, 1, 21, tzinfo=timezone(timedelta(hours=9)))
    printed = datetime(1904, 5, 1, 20, 30, tzinfo=UTC)
    assert Arrival(read_at, is_live=True).time_of(printed) == read_at
    assert Arrival(read_at, is_live=False).time_of(printed) == datetime(2026, 5, 1, 11, 30, tzinfo=UTC)


def overlapping(draw, count):
    """Requests in three slots, some of which run for long, and a restart with another model."""
    text, running = header(), {}
    for task in range(count):
        slot = draw.randrange(3)
        if slot in running:
            text += reply_to(
                running.pop(slot), 4000 + task, 100 + task, slot=slot, cached=draw.choice([0, 700])
            )
        if draw.random() < 0.8:
            running[slot], text = task, text + launch(task, slot)
        if draw.random() < 0.03:
            text, running = text + header(offloaded=20, name=f"Tune-{task}"), {}
    return text


def of_vllm(draw, count):
    stats = [vllm_stats((0, 100 + number, 1 + number % 2, 0, 1)) for number in range(count)]
    return engine() + "".join(stats)


def of_a_phone(draw, count):
    chatter = "12-25 10:00:00.000  1  1 I WifiService: scan result\n"
    runs = (
        observer(100 + number) + summary(100 + number) + chatter * draw.randrange(150)
        for number in range(count // 4)
    )
    return "Creating LLaMa runner: model_path=llama3_2_1B_8da4w.pte, x\n" + "".join(runs)


def essence(parsed):
    def cleared(one):
        return one.model_dump(exclude={"at", "watched", "steady"})

    return list(map(cleared, [*parsed.runs, *parsed.intervals]))


def in_parts(folder, text, draw, part_bytes):
    own = Spool(folder, None, Watch(source="test"))
    lines = text.encode().splitlines(True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "PART_BYTES", part_bytes)
        while lines:
            count = draw.choice([1, 3, 20, 400])
            logs.add_lines(own, logs.time_line(1.78e9) + b"".join(lines[:count]))
            lines = lines[count:]
    own.close()
    return [part.read_bytes() for part in (*own.waiting, own.open_part)]


@settings(max_examples=25)
@given(st.sampled_from([overlapping, of_vllm, of_a_phone]), st.integers(0, 999))
def test_the_parts_tell_the_same_as_the_whole(tmp_path_factory, make, seed):
    text = make(draw := random.Random(seed), 60)
    parts = in_parts(tmp_path_factory.mktemp("spool"), text, draw, 6000)
    assert len(parts) > 1
    assert [one for part in parts for one in essence(parse(io.BytesIO(part)))] == essence(
        parse(io.BytesIO(text.encode()))
    )


def test_the_header_does_not_grow_from_part_to_part(tmp_path):
    text = header() + "".join(
        request(task) + "srv  update_slots: all slots are idle\n" for task in range(400)
    )
    parts = in_parts(tmp_path / "spool", text, random.Random(0), 6000)
    assert len({part.index(b"the lines above are repeated") for part in parts[10:]}) == 1


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/ingest/fixtures").glob("*server*.log")), ids=lambda path: path.name
)
def test_a_real_servers_log_in_small_parts(tmp_path, path):
    text = path.read_text(encoding="utf-8").rstrip("\n") + "\n"
    parts = in_parts(tmp_path / "spool", text, random.Random(0), len(text) * 2 // 3)
    assert [one for part in parts for one in essence(parse(io.BytesIO(part)))] == essence(
        parse(io.BytesIO(text.encode()))
    )


@pytest.mark.parametrize(
    ("replay", "has_header"),
    [
        (LOADING + requests(*range(12)), True),  # docker logs -f
        (
            "-- Logs begin --\n" + "".join(requests(9).splitlines(True)[-4:]) + requests(10, 11),
            True,
        ),  # journalctl -f
        (requests(10, 11), False),
    ],
    ids=["all", "the last lines", "none"],
)
def test_what_a_pipe_gives_again_is_skipped(tmp_path, replay, has_header):
    os.mkfifo(pipe := tmp_path / "pipe")
    for text in (LOADING + requests(*range(10)), replay):
        with Watching(tmp_path, pipe) as watching:
            pipe.write_text(text)
            watching.watcher.run()
    assert watching.tasks() == list(range(12))
    assert watching.rows("model")[-1] == ("Qwen3-8B" if has_header else None,)


def test_a_replay_may_pause_and_may_end_in_an_idle_servers_chatter(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    chatter = "srv  update_slots: all slots are idle\n" * 200
    first = LOADING + requests(*range(10)) + chatter

    def send(pieces):
        with pipe.open("w") as file:
            for piece in pieces:
                print(piece, end="", file=file, flush=True)
                time.sleep(2 * logs.REPLAY_PAUSE_S * (piece is not pieces[-1]))

    for pieces in ([first], ["-- Logs begin --\n", first[:2000], first[2000:] + requests(10, 11) + chatter]):
        with Watching(tmp_path, pipe) as watching:
            threading.Thread(target=send, args=(pieces,), daemon=True).start()
            watching.watcher.run()
    assert watching.tasks() == list(range(12))


def test_a_folders_links_and_rotated_files_double_nothing_and_a_port_is_no_rotation(log, tmp_path):
    log.with_name("latest.log").symlink_to(log.name)
    log.with_name("server-8081.log").write_text(requests(2))
    with Watching(tmp_path, log.parent) as watching:
        assert watching.tasks() == [0, 1, 2]
        log.rename(log.with_name("server-1.log"))
        assert watching.tasks() == [0, 1, 2]
        log.write_text(requests(3))
        assert (watching.tasks(), watching.tasks(), watching.told) == ([0, 1, 2, 3], [0, 1, 2, 3], [])
        write(log.with_name("server-1.log"), requests(4))
        watching.settle()
    assert "server-1.log grows" in watching.told[0]


def test_findings_begin_and_end_and_one_slow_request_is_none(log, tmp_path):
    log.write_text(header())
    changes = []
    with Watching(tmp_path, log) as watching:
        watching.is_out = True  # storing would only take time
        for task, tps in enumerate([150] * 10 + [20] + [150] * 10 + [20] * 6 + [150] * 11):
            write(log, request(task, 9000, tps))
            watching.settle()
            changes += [
                (task, one.has_begun) for one in watching.news if one.message.startswith("Decode runs")
            ]
            watching.news.clear()
    assert changes == [(25, True), (36, False)]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("nowhere.log", "There is no file or folder"),
        ("localhost:8080", "write http://localhost:8080"),
        ("packed.gz", "is no text log"),
        ("http://me:secret@127.0.0.1:1", "may hold no key"),
        ("http://127.0.0.1:1/metrics?api_key=secret", "may hold no key"),
    ],
)
def test_a_wrong_source_is_refused(roofwatch, tmp_path, monkeypatch, source, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "packed.gz").write_bytes(b"\x1f\x8b\x08")
    outcome = roofwatch("watch", source, "--remote")
    assert (outcome.status, said in outcome.err, "secret" in outcome.err) == (2, True, False)


def test_a_second_watcher_of_one_file_is_refused(log, tmp_path):
    with Watching(tmp_path, log), pytest.raises(Exception, match="is being watched already"):
        Watching(tmp_path, log)


def test_a_spool_is_private(log, tmp_path):
    with Watching(tmp_path, log):
        assert [
            path.stat().st_mode & 0o077 for path in (tmp_path / "spools", *tmp_path.glob("spools/*"))
        ] == [0, 0]


@pytest.mark.slow
def test_the_command_prints_a_line_for_each_request_of_a_pipe(roofwatch):
    ended = subprocess.run(
        [ROOFWATCH, "watch", "-", "--remote", "--name", "box"],
        input=header() + request(0, 9000, 150) + request(1, 9000, 20),
        capture_output=True,
        text=True,
    )
    lines = ended.stdout.splitlines()
    assert (ended.returncode, [line.count("of the expected") for line in lines[:2]]) == (0, [2, 2])
    assert lines[2].startswith("Began: box: Decode runs at 20.0 tokens/s")
    assert roofwatch("sql", "SELECT watched FROM runs", "--json").json["rows"] == [["box"]] * 2


@pytest.fixture
def watch_once(roofwatch, monkeypatch):
    monkeypatch.setattr(Watcher, "run", lambda watcher: watcher.step(is_last=True))
    return partial(roofwatch, "watch", "--remote")


def test_a_store_named_with_a_tilde_is_known_again(log, watch_once, roofwatch, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ROOFWATCH_DB", "~/own.duckdb")
    assert [watch_once(log).status for _ in range(2)] == [0, 0]
    assert roofwatch("sql", "SELECT count(*) FROM runs", "--json").json["rows"] == [[2]]
    assert not (tmp_path / "~").exists()


def test_watched_requests_are_compared_in_a_store_that_holds_nothing_else(log, watch_once, roofwatch):
    (other := log.with_name("other.log")).write_text(LOADING + requests(2, 3))
    watch_once(log, "--label", "before")
    watch_once(other, "--label", "after")
    rows = roofwatch("compare", "before", "after", "--json").json["comparisons"]
    assert "decode_tps" in {row["metric"] for row in rows}

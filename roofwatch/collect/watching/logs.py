"""Follows a log in a file, a folder or a pipe."""

import codecs
import hashlib
import io
import mmap
import os
import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

from ingest import limits
from ingest.machines import BEFORE, TIME
from ingest.parts import boundary_in
from roofwatch.collect.watching.spool import PART_BYTES, Spool

READ_BYTES = 2 * limits.MIB  # at one poll; no line may be longer
TAIL_BYTES = 4096  # by which a place in a log is known again
LIVE_S = 20.0  # lines that were read within this time of their writing take the time of reading
REPLAY_PAUSE_S, LONGEST_REPLAY_S, STALLED_REPLAY_S = 0.5, 3.0, 60.0
MOST_FILES = 100  # of a folder, the newest
LOG_SUFFIXES = ("", ".log", ".txt", ".out", ".err", ".jsonl")
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

# llama.cpp's time since its start, in minutes and seconds.
_UPTIME = re.compile(rb"^(\d{1,6})\.(\d\d\.\d{3})\.\d{3} ", re.M)
_TIMINGS_AT = re.compile(
    rb"^(\d{1,6})\.(\d\d\.\d{3})\.\d{3} . slot print_timing.*(?:\| *|prompt eval.*)$", re.M
)
# A line with a time or a speed. Unlike an idle server's chatter, it does not come twice.
_FIGURES = re.compile(rb'\d ?(?:ms\b|tok|t/s)|_ms"|token/s\)')


def time_line(at_s: float, is_live: bool = True) -> bytes:
    at = datetime.fromtimestamp(at_s, UTC).astimezone()
    return f"{TIME if is_live else BEFORE}{at.isoformat(timespec='milliseconds')}\n".encode()


def add_lines(spool: Spool, text: bytes) -> None:
    """Starts a new part where the open one is full."""
    text = text.decode(errors="replace").replace("\0", "").encode()
    while text:
        room_bytes = max(PART_BYTES - spool.size_bytes, 0)
        end = text.find(b"\n", room_bytes + PART_BYTES // 4) + 1 or len(text)
        taken, text = text[:end], text[end:]
        if len(taken) > room_bytes:
            spool.append(b"")
            held = spool.text()
            is_overfull = len(held) + len(taken) > 3 * PART_BYTES // 2
            if boundary := boundary_in(held + taken, max(len(held), PART_BYTES), is_overfull):
                spool.append(taken[: boundary.offset - len(held)])
                spool.start_part(boundary.opening)
                taken = taken[boundary.offset - len(held) :]
        spool.append(taken)


def rotated_from(path: Path) -> re.Pattern[str]:
    """As server.log.1, server.log-20260501 and server-1.log are from server.log. server-8081.log is not."""
    stem, name, suffix = map(re.escape, (path.stem, path.name, path.suffix))
    return re.compile(rf"{name}(?:[-._]\d[\d_-]*|\.old|\.bak)|{stem}[-._](?:\d\d?|\d[\dT_.-]{{5,}}){suffix}")


def logs_in(folder: Path, followed: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """Gives its logs, and the files that seem to be older ones of a rotated log. A link to one of them is neither."""
    changed_at = {}
    for path in folder.iterdir():
        with suppress(OSError):
            is_second_name = path.is_symlink() and path.resolve().parent == folder
            is_named_so = path.suffix.lower() in LOG_SUFFIXES and not path.name.startswith(".")
            if is_named_so and path.is_file() and not is_second_name:
                changed_at[path] = path.stat().st_mtime
    newest = sorted(changed_at, key=changed_at.__getitem__, reverse=True)[: 10 * MOST_FILES]
    logs = {path: rotated_from(path) for path in followed if path.parent == folder}
    for path in sorted(newest, key=lambda path: len(path.name)):
        if not any(rotated.fullmatch(path.name) for rotated in logs.values()):
            logs[path] = rotated_from(path)
    return [path for path in newest if path in logs][:MOST_FILES], [
        path for path in newest if path not in logs
    ]


class FileLog:
    """Its place is an offset and a hash of the bytes before it. So it is found again in a renamed or copied file."""

    has_ended = False

    def __init__(self, path: Path, spool: Spool, tell: Callable[[str], None]) -> None:
        self.path, self.spool, self._tell = path, spool, tell
        self.current = path
        self._seen: object = None
        self._caught_up_at = -LIVE_S
        # Of a backlog: where and when its last process started.
        self._started: tuple[Path, int, float] | None = None
        self._said: str | None = None

    def poll(self) -> bool:
        """Says whether more is waiting."""
        try:
            if (seen := (_signature(self.path), _signature(self.current))) != self._seen and self._read():
                return True
        except OSError as error:
            self._say_once(f"{self.path} cannot be read: {error.strerror}. It is tried again.")
            return False
        self._seen, self._caught_up_at, self._started = seen, time.monotonic(), None
        return False

    def _read(self) -> bool:
        offset = self.spool.position.get("offset", 0)
        found = next((one for one in self._candidates() if self._holds_place(one)), None) if offset else None
        self.current, offset = (found, offset) if found else (self.path, 0)
        if _signature(self.current) and self._take(self.current, offset):
            return True
        # A server writes on into a renamed file until it opens the new one.
        following = next(filter(_has_line, self._after(self.current)), None) if found else None
        return bool(following and self._take(following, 0))

    def _take(self, path: Path, offset: int) -> bool:
        """Takes its whole lines from there on, and says whether there were any."""
        with path.open("rb") as file:
            encoding = _UTF_16.get(file.read(2))
            file.seek(offset)
            data = file.read(READ_BYTES)
            newline = "\n".encode(encoding or "ascii")
            end = data.rfind(newline) + len(newline) if newline in data else 0
            if not end and len(data) < READ_BYTES:
                return False
            if not end:
                self._say_once(
                    f"{path} has a line of over {READ_BYTES >> 20} MiB, which is left out. Is it a text log?"
                )
            text = (
                data[:end].decode(encoding, "replace").lstrip("\ufeff").encode() if encoding else data[:end]
            )
            if time.monotonic() - self._caught_up_at < LIVE_S:
                text = time_line(time.time()) + text
            else:
                text = time_line(time.time(), is_live=False) + self._dated(text, path, file, offset)
            add_lines(self.spool, text)
            offset += end or len(data)
            self.spool.commit(offset=offset, tail=_tail_hash(file, offset))
        return True

    def _dated(self, text: bytes, path: Path, file: IO[bytes], offset: int) -> bytes:
        """Dates old requests by llama.cpp's own clock, which at its last line stood at the file's last change."""
        if not _TIMINGS_AT.search(text):
            return text
        if self._started is None or self._started[0] != path:
            started_offset, uptime_s, changed_at_s = offset, 0.0, os.fstat(file.fileno()).st_mtime
            file.seek(offset)
            for line in file:
                if found := _UPTIME.match(line):
                    if _uptime_s(found) < uptime_s - 1:  # threads print a little out of order
                        started_offset = file.tell() - len(line)
                    uptime_s = _uptime_s(found)
            self._started = (path, started_offset, changed_at_s - uptime_s)
        _, started_offset, started_at_s = self._started
        start = max(started_offset - offset, 0)
        return text[:start] + _TIMINGS_AT.sub(
            lambda one: time_line(started_at_s + _uptime_s(one)) + one[0], text[start:]
        )

    def _candidates(self) -> Iterator[Path]:
        yield from (self.current, self.path)
        yield from reversed(self._rotated())

    def _rotated(self) -> list[Path]:
        """The oldest comes first."""
        pattern = rotated_from(self.path)
        own = (one for one in self.path.parent.iterdir() if pattern.fullmatch(one.name))
        return sorted(own, key=lambda one: one.stat().st_mtime_ns)

    def _after(self, path: Path) -> list[Path]:
        if path == self.path:
            return []
        return [
            *(one for one in self._rotated() if one.stat().st_mtime_ns > path.stat().st_mtime_ns),
            self.path,
        ]

    def _holds_place(self, path: Path) -> bool:
        with suppress(FileNotFoundError), path.open("rb") as file:
            return bool(_tail_hash(file, self.spool.position["offset"]) == self.spool.position["tail"])
        return False

    def _say_once(self, message: str) -> None:
        if message != self._said:
            self._tell(message)
        self._said = message


def _signature(path: Path) -> object:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _has_line(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return b"\n" in file.read(READ_BYTES)
    return False


def _tail_hash(file: IO[bytes], offset: int) -> str:
    file.seek(max(offset - TAIL_BYTES, 0))
    return hashlib.sha256(file.read(min(offset, TAIL_BYTES))).hexdigest()


def _uptime_s(found: re.Match[bytes]) -> float:
    return 60 * int(found[1]) + float(found[2])


class PipedLog:
    """`docker logs -f` and its like start with lines that they gave before. Those that were read are skipped."""

    def __init__(self, open_pipe: Callable[[], io.FileIO], spool: Spool, tell: Callable[[str], None]) -> None:
        self.spool, self._tell, self.has_ended = spool, tell, False
        self._pieces: Queue[bytes] = Queue(READ_BYTES >> 16)
        self._replay: Iterator[bytes] | None = None  # None until the first bytes come
        self._is_replay_live = self._is_skipping = False
        self._unfinished, self._started_at = b"", time.monotonic()
        # The end of what was read, its first line with figures, and the text up to its last such line.
        self._tail, self._first, self._last = (
            bytes.fromhex(spool.position.get(name, "")) for name in ("tail", "first", "last")
        )
        Thread(target=self._keep_reading, args=(open_pipe,), daemon=True).start()

    def poll(self) -> bool:
        if self._replay is None:
            if self._pieces.empty():
                return False
            self._is_replay_live = time.monotonic() - self._started_at > LIVE_S
            self._replay = self._unread_of_replay()
        if (piece := next(self._replay, None)) is not None:
            self._take([piece], self._is_replay_live)
            return bool(piece)
        pieces = [self._pieces.get() for _ in range(self._pieces.qsize())]
        self.has_ended = b"" in pieces
        self._take([*pieces, b"\n"] if self.has_ended else pieces, is_live=True)
        return len(pieces) == self._pieces.maxsize

    def _keep_reading(self, open_pipe: Callable[[], io.FileIO]) -> None:
        with suppress(OSError), open_pipe() as pipe:
            while piece := pipe.read(1 << 16):
                self._pieces.put(piece)
        self._pieces.put(b"")

    def _take(self, pieces: Iterable[bytes], is_live: bool) -> None:
        data = b"".join([self._unfinished, *pieces])
        end = data.rfind(b"\n") + 1
        text, self._unfinished = data[:end], data[end:]
        if len(self._unfinished) > READ_BYTES:
            if not self._is_skipping:
                self._tell(f"A line of over {READ_BYTES >> 20} MiB is left out. Is this a text log?")
            self._unfinished, self._is_skipping = b"", True
        if text.strip():
            add_lines(self.spool, time_line(time.time(), is_live) + text)
            read = self._tail + text
            if last := next(filter(_FIGURES.search, reversed(text.splitlines(True))), None):
                self._last = read[: read.rfind(last) + len(last)][-TAIL_BYTES:]
            self._tail, self._first = read[-TAIL_BYTES:], self._first or _first_figures(text)
            self.spool.commit(tail=self._tail.hex(), first=self._first.hex(), last=self._last.hex())

    def _unread_of_replay(self) -> Iterator[bytes]:
        """Gives nothing but empty pieces while it waits for the rest of a replay that has paused."""
        end = time.monotonic() + STALLED_REPLAY_S
        with tempfile.TemporaryFile() as replay:
            while True:
                size_bytes = replay.tell()
                has_ended = self._read_until_pause(replay)
                if replay.tell() > size_bytes:
                    read_bytes, may_go_on = self._repeated_in(replay)
                if not replay.tell():
                    return
                if has_ended or not may_go_on or time.monotonic() > end:
                    break
                yield b""
            if self.spool.open_part and not read_bytes:  # it may be another server, so no header holds
                self.spool.start_part(b"")
                self._tail = self._first = self._last = b""
            replay.seek(read_bytes)
            while piece := replay.read(READ_BYTES):
                yield piece

    def _read_until_pause(self, replay: IO[bytes]) -> bool:
        """Says whether no more can be taken."""
        end = time.monotonic() + LONGEST_REPLAY_S
        with suppress(Empty):
            while replay.tell() < limits.UNPACKED_BYTES:
                if not (piece := self._pieces.get(timeout=REPLAY_PAUSE_S)):
                    self._pieces.put(b"")
                    break
                replay.write(piece)
                if len(piece) < TAIL_BYTES and time.monotonic() > end:  # it has caught up
                    return False
            return True
        return False

    def _repeated_in(self, replay: IO[bytes]) -> tuple[int, bool]:
        """Gives how many of its bytes were read before, and whether more such may follow."""
        replay.flush()
        if not self._tail:
            return 0, False
        with mmap.mmap(replay.fileno(), 0, access=mmap.ACCESS_READ) as text:
            opening, last_at = text[: 2 * TAIL_BYTES], text.rfind(self._last) if self._last else 0
            if last_at >= 0 and (start := text.find(self._tail, last_at)) >= 0:
                return start + len(self._tail), False
            if read_bytes := max(_overlap(self._tail, opening), _overlap(self._last, opening)):
                return read_bytes, False
            return 0, _first_figures(text) in (b"", self._first)


def _first_figures(text: Any) -> bytes:
    found = _FIGURES.search(text)
    return (
        bytes(text[text.rfind(b"\n", 0, found.start()) + 1 : text.find(b"\n", found.start()) + 1])
        if found
        else b""
    )


def _overlap(tail: bytes, opening: bytes) -> int:
    """Gives how far a text starts with the tail's end. adb and older journals put a line of their own first."""
    starts = (found.end() for found in re.finditer(b"\n", tail[:-1]))
    first_line = re.match(rb"(?:--[^\n]*\n)*", opening)
    skipped = first_line.end() if first_line else 0
    return next((skipped + len(tail) - at for at in starts if opening.startswith(tail[at:], skipped)), 0)

"""Opens what the user names as a source, with a spool for each."""

import hashlib
import io
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import psutil
from filelock import Timeout

from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.machines import Machine, Watch
from roofwatch.collect import command_lines
from roofwatch.collect.sensors import gpus_holding_a_model
from roofwatch.collect.watching.endpoint import Endpoint
from roofwatch.collect.watching.logs import FileLog, PipedLog, logs_in
from roofwatch.collect.watching.servers import PolledServer
from roofwatch.collect.watching.spool import Spool

Source = FileLog | PipedLog | PolledServer

SAME_PIPELINE_S = 2.0  # its programs start within this time
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"GGUF")


@dataclass
class Sources:
    spools: Path
    given: Edit
    find_machine: Callable[[], Machine]
    tell: Callable[[str], None]
    every_s: float
    name: str | None = None
    is_remote: bool = False
    has_store: bool = True  # or else what was read before is gone, and files are read again
    opened: list[Source] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    _files: set[Path] = field(default_factory=set)
    _older: dict[Path, tuple[int | None, float]] = field(default_factory=dict)  # inodes and sizes

    def open(self, word: str) -> None:
        path = Path(word)
        if re.match(r"https?://", word, re.I):
            endpoint = Endpoint(word)
            spool = self._spool(endpoint.name, endpoint.name, not command_lines.is_this_host(endpoint.host))
            self.opened.append(PolledServer(endpoint, spool, self.every_s, self.tell))
        elif word == "-":
            self.opened.append(
                PipedLog(partial(io.FileIO, 0, closefd=False), self._spool_of_pipe(), self.tell)
            )
        elif path.is_dir():
            self.folders.append(path)
            self.look_in_folders()
        elif path.is_file():
            with path.open("rb") as file:
                if file.read(8).startswith(_PACKED):
                    raise UnusableInput(
                        f"{word} is no text log, so it cannot be followed. `roofwatch ingest` reads archives."
                    )
            self._open_file(path, self.name)
        elif path.is_fifo():
            self.opened.append(PipedLog(partial(io.FileIO, path), self._spool_of_pipe(), self.tell))
        else:
            hint = f" For a server, write http://{word}." if re.fullmatch(r"[\w.-]+:\d+(/.*)?", word) else ""
            raise UnusableInput(f"There is no file or folder {word}.{hint}")

    def look_in_folders(self) -> None:
        for folder in self.folders:
            with suppress(OSError):  # it may be made again
                logs, older = logs_in(folder.resolve(), self._files)
                for path in logs:
                    self._open_file(path, self.name and f"{self.name}/{path.name}")
                for path in older:
                    self._tell_if_it_grows(path)

    def _tell_if_it_grows(self, path: Path) -> None:
        status, (inode, size_bytes) = path.stat(), self._older.get(path, (None, 0.0))
        is_read = any(isinstance(one, FileLog) and one.current == path for one in self.opened)
        if inode != status.st_ino or is_read:
            self._older[path] = status.st_ino, status.st_size
        elif status.st_size > size_bytes:
            self.tell(
                f"{path} grows, but is named like an older file of another log. To follow it, give it as a source."
            )
            self._older[path] = inode, math.inf

    def look_at_gpus(self) -> None:
        """A server that has unloaded its model has not moved to the CPU."""
        if used := gpus_holding_a_model():
            for source in self.opened:
                source.spool.watch = source.spool.watch.model_copy(update={"gpus_used": used})

    def close(self) -> None:
        for source in self.opened:
            if isinstance(source, PolledServer):
                source.stopping.set()
            source.spool.close()

    def _open_file(self, path: Path, name: str | None) -> None:
        # A link may be pointed at each new log, so only its folder is resolved.
        if (path := path.parent.resolve() / path.name) in self._files:
            return
        namesakes = sum(one.name == path.name for one in self._files)
        self._files.add(path)
        spool = self._spool(
            str(path), f"{path.name} ({namesakes + 1})" if namesakes else path.name, False, name
        )
        if not self.has_store and spool.position and not spool.waiting:
            spool.forget_position()
        self.opened.append(FileLog(path, spool, self.tell))

    def _spool_of_pipe(self) -> Spool:
        """A pipe has no name, so it goes by the commands that write to it."""
        writers = list(_pipeline())
        is_remote = any(map(command_lines.is_remote, writers))
        name = command_lines.program_name(writers[0]) if writers else "standard input"
        for number in count(1):
            with suppress(UnusableInput):
                key = f"pipe {number} {self.name or writers}"
                return self._spool(key, name if number == 1 else f"{name} ({number})", is_remote)
        raise AssertionError

    def _spool(self, key: str, name: str, is_remote: bool, own_name: str | None = None) -> Spool:
        is_remote = is_remote or self.is_remote
        machine = None if is_remote else self._machine
        place = self.given.machine or (machine and machine.name)
        title = own_name or self.name or (f"{name[:200]} on {place}" if place else name)
        watch = Watch(
            source=title[:300], given=self.given, is_remote=is_remote, gpus_used=gpus_holding_a_model()
        )
        try:
            return Spool(self.spools / hashlib.sha256(os.fsencode(key)).hexdigest()[:16], machine, watch)
        except Timeout:
            raise UnusableInput(f"{name} is being watched already, by another `roofwatch watch`.") from None

    @cached_property
    def _machine(self) -> Machine:
        return self.find_machine()


def _pipeline() -> Iterator[list[str]]:
    """Gives the commands that the shell started together with this one, in their order."""
    own = psutil.Process()
    with suppress(psutil.Error):
        parent = own.parent()
        for sibling in sorted(parent.children() if parent else (), key=lambda one: one.pid):
            with suppress(psutil.Error):
                is_before = (
                    sibling.pid < own.pid and own.create_time() - sibling.create_time() < SAME_PIPELINE_S
                )
                if is_before and (command := sibling.cmdline()):
                    yield command

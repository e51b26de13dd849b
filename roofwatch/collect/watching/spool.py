"""What was read from one source, kept on disk until it is stored.

The text is cut into parts of a bounded size, and each part is a log of its own. Storing a part again, or more of
it, adds only what is new. So each measurement is stored once, wherever the watcher is killed.
"""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from ingest import limits
from ingest.files import write_whole
from ingest.machines import MACHINE, PART, WATCH, Machine, Watch

PART_BYTES = limits.MIB // 4
MOST_WAITING_BYTES = limits.GIB


class _State(BaseModel):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    number: int = 0  # of the open part
    size_bytes: int = 0  # of that
    position: dict[str, Any] = {}  # the source's own note of how far it has been read


class Spool:
    def __init__(self, folder: Path, machine: Machine | None, watch: Watch) -> None:
        """Raises filelock's Timeout if another watcher has it."""
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # logs hold prompts
        folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = FileLock(folder / "lock", timeout=0, thread_local=False)
        self._lock.acquire()
        self.folder, self.machine, self.watch = folder, machine, watch
        self._written_watch: Watch | None = None
        try:
            self._state = _State.model_validate_json((folder / "state.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            self._state = _State(number=max(map(_number, self._parts()), default=0))
        self.waiting: list[Path] = []  # the parts that are whole, the oldest first
        self.open_part: Path | None = None
        self._recover()

    @property
    def position(self) -> dict[str, Any]:
        return self._state.position

    @property
    def size_bytes(self) -> int:
        return self._state.size_bytes

    @property
    def is_clogged(self) -> bool:
        return len(self.waiting) * PART_BYTES > MOST_WAITING_BYTES

    def text(self) -> bytes:
        return self.open_part.read_bytes() if self.open_part else b""

    def append(self, text: bytes) -> None:
        """Nothing counts until `commit`."""
        if not self.open_part:
            self.start_part(b"")
        if self.watch != self._written_watch:
            text = self._context() + text
        assert self.open_part is not None
        with self.open_part.open("ab") as file:
            self._state.size_bytes += file.write(text)

    def start_part(self, opening: bytes) -> None:
        """`opening` is what the last part said that still holds."""
        state = self._state
        if self.open_part:
            self.waiting.append(self.open_part)
        state.number += 1
        self.open_part = self.folder / f"{state.number}-{datetime.now(UTC):%Y%m%dT%H%M%S}.log"
        first_line = f"{PART}{state.number} of {state.id}\n".encode()  # no two parts may start alike
        state.size_bytes = self.open_part.write_bytes(first_line + self._context() + opening)

    def commit(self, **position: Any) -> None:
        self._state.position = position
        write_whole(self.folder / "state.json", self._state.model_dump_json())

    def forget_position(self) -> None:
        """The source is to be read from its start, as its store is gone."""
        for part in self._parts():
            part.unlink()
        self._state, self.waiting, self.open_part = _State(), [], None
        self.commit()

    def name_of(self, part: Path) -> str:
        """Gives the name of its log."""
        started = datetime.fromisoformat(part.stem.partition("-")[2])
        return f"{self.watch.source}, part {_number(part)} of {started:%Y-%m-%d %H:%M}"

    def discard(self, part: Path) -> None:
        self.waiting.remove(part)
        part.unlink()

    def close(self) -> None:
        self._lock.release()

    def _context(self) -> bytes:
        self._written_watch = self.watch
        lines = [(MACHINE, self.machine), (WATCH, self.watch)]
        return "".join(
            f"{start}{one.model_dump_json(exclude_defaults=True)}\n" for start, one in lines if one
        ).encode()

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*-*.log"), key=_number)

    def _recover(self) -> None:
        """Undoes what was written after the last commit. None of that was stored."""
        state = self._state
        for part in self._parts():
            if _number(part) > state.number:
                part.unlink()
            elif _number(part) < state.number or not state.size_bytes:
                self.waiting.append(part)
            else:
                with part.open("r+b") as file:
                    state.size_bytes = file.truncate(min(state.size_bytes, part.stat().st_size))
                self.open_part = part


def _number(part: Path) -> int:
    return int(part.name.partition("-")[0])

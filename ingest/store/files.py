"""The files around a store. Logs hold prompts, so none of them is more open than the store itself."""

import glob
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

PRIVATE = 0o600


def share_like(path: Path, store_path: Path) -> None:
    """Gives a file the store's owner, group and permissions, as far as this user may."""
    # The file may be a colleague's, be deleted meanwhile as the cache may, or lie where there are no permissions.
    with suppress(OSError):
        own, mode = path.lstat(), PRIVATE
        if not stat.S_ISREG(own.st_mode):
            return
        if store_path.exists():
            store = store_path.stat()
            with suppress(PermissionError):  # only root may give a file away, and members choose their group
                if own.st_gid != store.st_gid:
                    os.chown(path, -1, store.st_gid)
                if own.st_uid != store.st_uid:
                    os.chown(path, store.st_uid, -1)
            mode |= store.st_mode & (0o666 if path.stat().st_gid == store.st_gid else 0o606)
        if mode != stat.S_IMODE(own.st_mode):
            path.chmod(mode)


@contextmanager
def file_lock(path: Path, wait_s: float, store_path: Path) -> Iterator[None]:
    """Raises filelock's Timeout, or OSError."""
    lock = FileLock(f"{path}.lock")
    with FileLock(f"{path}.gate", timeout=wait_s) as gate:
        lock.acquire(timeout=wait_s, poll_interval=0.005)
    try:
        for held in (gate, lock):
            share_like(Path(held.lock_file), store_path)
        yield
    finally:
        lock.release()


def wal_of(path: Path) -> Path:
    return Path(f"{path}.wal")


def prepare_wal(path: Path, store_path: Path) -> None:
    """DuckDB would make it readable by all. Call this after attaching, which removes an empty one."""
    wal_of(path).touch(PRIVATE)
    share_like(wal_of(path), store_path)


@contextmanager
def drafting(path: Path, store_path: Path) -> Iterator[Path]:
    """A database that takes this path once it is whole. It is built in a private folder, under the lock."""
    prefix = f"{path.name}.draft-"
    for abandoned in path.parent.glob(f"{glob.escape(prefix)}{'?' * 8}"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if path.exists() and path.stat().st_size:
            with suppress(OSError):
                shutil.copystat(path, draft)  # for its access control list
            draft.touch()  # a server sees by the time that the store has changed
        share_like(draft, store_path)
        wal_of(path).unlink(missing_ok=True)
        draft.replace(path)


def is_read_only(path: Path) -> bool:
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


class Snapshot:
    """A private copy of a store that this user can neither lock nor upgrade. It never holds up a writer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._copied: object = None

    def refresh(self, original: Path, wait_s: float) -> None:
        """Raises filelock's Timeout if the store does not stand still for one copy."""
        deadline = time.monotonic() + wait_s
        while (before := _state_of(original)) != self._copied:
            self._copied = None
            wal_of(self.path).unlink(missing_ok=True)
            shutil.copyfile(original, self.path)
            with suppress(FileNotFoundError):
                shutil.copyfile(wal_of(original), wal_of(self.path))
            if before == _state_of(original):
                self._copied = before
            elif time.monotonic() > deadline:
                raise Timeout(str(original))


def _state_of(path: Path) -> list[tuple[int, int, int]]:
    state = []
    for file in (path, wal_of(path)):
        with suppress(FileNotFoundError):
            status = file.stat()
            state.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return state

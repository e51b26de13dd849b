"""The cache's DuckDB file, shared between processes as the store is. Whatever befalls it costs only time."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Cursor

from ingest.errors import StoreError
from ingest.store.database import DAMAGE_SIGNS, LOCK_WAIT_S, Store, scalar, sql_text
from ingest.store.files import drafting, file_lock, prepare_wal, share_like, wal_of
from roofwatch.lab.cache.fingerprint import code_fingerprint
from roofwatch.lab.cache.tables import EMPTY_CACHE_SQL

MOST_FRESH_STARTS = 2  # after so many failures in one process, the file is given up for memory

log = logging.getLogger("roofwatch")


class CacheLost(Exception):
    """What was kept is gone, and must be worked out again."""


class CacheClosed(StoreError):
    """The process is ending."""


class CacheFile:
    def __init__(self, store: Store) -> None:
        self.path = store.path and store.path.with_name(f"{store.path.name}.cache")
        self._store = store
        self._name = f"cache_{uuid.uuid4().hex}"
        self._turn = threading.Lock()
        self._failures = 0
        self._has_been_ours = False
        self._is_closed = False
        if self.path is None:
            self._attach_memory()

    def close(self) -> None:
        self._is_closed = True

    @contextmanager
    def opened(self, to_write: bool = False) -> Iterator[Cursor]:
        """One transaction. Raises CacheLost if the file fails, and is empty the next time."""
        if self._is_closed:
            raise CacheClosed("Roofwatch is shutting down.")
        with self._turn, ExitStack() as stack:
            if self.path is None:
                cursor = stack.enter_context(self._store.cursor())
                cursor.execute(f"USE {self._name}")
            else:
                cursor = stack.enter_context(self._shared(self.path, to_write))
            yield cursor.execute("BEGIN")
            cursor.execute("COMMIT")

    @contextmanager
    def _shared(self, path: Path, to_write: bool) -> Iterator[Cursor]:
        with ExitStack() as stack:
            try:
                stack.enter_context(file_lock(path, LOCK_WAIT_S, self._store_path))
            except OSError as error:
                raise self._use_memory(error) from error
            is_querying = False
            try:
                if not path.exists():
                    self._create(path)
                share_like(path, self._store_path)
                with self._attached(path, "READ_WRITE" if to_write else "READ_ONLY") as cursor:
                    if scalar(cursor, "SELECT fingerprint FROM made_by") != code_fingerprint():
                        raise _OfAnotherVersion("another version of Roofwatch wrote it")
                    self._has_been_ours = True
                    # A missing table would be looked for among Python's variables.
                    cursor.execute("SET python_enable_replacements = false")
                    if to_write:
                        prepare_wal(path, self._store_path)
                    is_querying = not to_write
                    yield cursor
                    is_querying = False
            except duckdb.Error as error:
                lacks_a_table = isinstance(error, duckdb.CatalogException)
                if is_querying and not (lacks_a_table or any(sign in str(error) for sign in DAMAGE_SIGNS)):
                    raise  # The query is at fault.
                raise self._start_afresh(path, error) from error
            except _OfAnotherVersion as error:
                # Two versions that run side by side would otherwise undo each other's work for ever.
                lost = self._use_memory(error) if self._has_been_ours else self._start_afresh(path, error)
                raise lost from error

    @property
    def _store_path(self) -> Path:
        assert self._store.path is not None
        return self._store.path

    def _create(self, path: Path) -> None:
        """Built under another name, so that a kill leaves no half-made cache."""
        try:
            with drafting(path, self._store_path) as draft, self._attached(draft, "READ_WRITE") as cursor:
                made_by = f"CREATE TABLE made_by AS SELECT '{code_fingerprint()}' AS fingerprint"
                cursor.execute(f"{made_by}; {EMPTY_CACHE_SQL}; CHECKPOINT")
        except OSError as error:
            raise self._use_memory(error) from error

    @contextmanager
    def _attached(self, path: Path, mode: str) -> Iterator[Cursor]:
        try:
            with self._store.cursor() as cursor:
                yield cursor.execute(
                    f"ATTACH {sql_text(path)} AS {self._name} (TYPE duckdb, {mode}); USE {self._name}"
                )
        finally:
            self._store.cursor().execute(f"DETACH DATABASE IF EXISTS {self._name}")

    def _start_afresh(self, path: Path, cause: Exception) -> CacheLost:
        self._failures += 1
        try:
            wal_of(path).unlink(missing_ok=True)
            path.unlink(missing_ok=True)
        except OSError as error:
            return self._use_memory(error)
        return CacheLost() if self._failures <= MOST_FRESH_STARTS else self._use_memory(cause)

    def _use_memory(self, cause: Exception) -> CacheLost:
        reason = str(cause).splitlines()[0]
        log.warning(
            "The cache %s cannot be used, so the analysis is slower and not kept. (%s)", self.path, reason
        )
        self.path = None
        self._attach_memory()
        return CacheLost()

    def _attach_memory(self) -> None:
        self._name = f"cache_{uuid.uuid4().hex}"
        self._store.cursor().execute(
            f"ATTACH ':memory:' AS {self._name}; USE {self._name}; {EMPTY_CACHE_SQL}"
        )


class _OfAnotherVersion(Exception):
    pass

"""Opens the DuckDB file, one process and one thread at a time.

DuckDB allows many readers or one writer, and fails at once rather than wait. So everybody takes the same
file lock, attaches, works and detaches. A second lock, the gate, stops a busy process from starving others.
"""

import logging
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Cursor
from filelock import Timeout

from ingest.errors import StoreBusy, StoreError
from ingest.store import schema
from ingest.store.files import Snapshot, drafting, file_lock, is_read_only, prepare_wal, wal_of

LOCK_WAIT_S = 120.0
DAMAGE_SIGNS = ("not a valid DuckDB", "Corrupt", "checksum", "Could not read")
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# This storage version lets people open the file with DuckDB 1.4 too.
_NEW_FILE = "STORAGE_VERSION 'v1.4.0'"


def sql_text(text: object) -> str:
    """A literal, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def in_logs(log_ids: Collection[str]) -> str:
    """Literals, unlike a subquery, let DuckDB skip the other logs' rows."""
    return f"log_id IN ({', '.join(map(sql_text, log_ids))})" if log_ids else "false"


def scalar(cursor: Cursor, query: str, parameters: object = None) -> Any:
    row = cursor.execute(query, parameters).fetchone()
    return row and row[0]


def dicts(cursor: Cursor, query: str, parameters: object = None) -> list[dict[str, Any]]:
    rows = cursor.execute(query, parameters).fetchall()
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def append(cursor: Cursor, table: str, rows: Sequence[Sequence[object]]) -> None:
    with cursor.appender(table) as appender:
        appender.append_rows(rows)


def temporary_table(cursor: Cursor, definition: str, rows: Sequence[Sequence[object]]) -> None:
    """`definition` is a name and columns, as in CREATE TABLE. The table goes with the cursor."""
    cursor.execute(f"CREATE OR REPLACE TEMP TABLE {definition}")
    append(cursor, definition.partition(" ")[0], rows)


class Store:
    """A store file or, with no path, a scratch store in memory."""

    def __init__(self, path: Path | None, memory_limit: str | None = None) -> None:
        self.path = path and path.expanduser().resolve()
        self._spill = tempfile.TemporaryDirectory(prefix="roofwatch-")
        config: dict[str, Any] = OFFLINE | {"temp_directory": self._spill.name}
        if memory_limit:
            # Each thread needs buffers of its own, so a small limit cannot feed every core.
            config |= {"memory_limit": memory_limit, "threads": 1}
        self._connection = duckdb.connect(":memory:", config=config)
        self._snapshot = Snapshot(Path(self._spill.name, "snapshot.duckdb"))
        self._scratch_lock = threading.Lock()
        if self.path is None:
            self._connection.execute("ATTACH ':memory:' AS store")
            _create_tables(self.cursor())

    def cursor(self) -> Cursor:
        """Gives one for this process's own tables, in the database `memory`. Takes no lock."""
        return self._connection.cursor()

    def exists(self) -> bool:
        return self.path is None or (self.path.exists() and self.path.stat().st_size > 0)

    @contextmanager
    def reading(self, wait_s: float = LOCK_WAIT_S) -> Iterator[Cursor]:
        """Everybody else waits meanwhile, so fetch and leave."""
        with self._opened(read_only=True, wait_s=wait_s) as cursor:
            yield cursor

    @contextmanager
    def writing(self, is_derived: bool = False) -> Iterator[Cursor]:
        """One transaction, committed on leaving. What can be derived again may go to a read-only store's copy."""
        if self.path and is_read_only(self.path) and not is_derived:
            raise StoreError(
                f"{self.path} or its folder is read-only, so nothing was changed. "
                "`roofwatch backup FILE` makes a copy that you can write to."
            )
        with self._opened(read_only=False, wait_s=LOCK_WAIT_S) as cursor:
            cursor.execute("BEGIN; UPDATE meta SET revision = revision + 1")
            yield cursor
            try:
                cursor.execute("COMMIT")
            except duckdb.IOException as error:
                if "COMMIT succeeded" not in str(error):
                    raise
                self._warn_of_checkpoint()

    @contextmanager
    def locked(self, wait_s: float = LOCK_WAIT_S) -> Iterator[Path]:
        """Holds the file, detached, for somebody else to open."""
        assert self.path is not None
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            path = self._snapshot.path if is_read_only(self.path) else self.path
            with file_lock(path, wait_s, path):
                if path != self.path:
                    self._snapshot.refresh(self.path, wait_s)
                yield path
        except Timeout:
            raise StoreBusy(
                f"Another Roofwatch process has held {self.path} for {wait_s:g} s. Try again when it is done."
            ) from None
        except (OSError, duckdb.OperationalError, duckdb.FatalException) as error:
            raise _explained(self.path, error) from error
        except duckdb.Error as error:
            # DuckDB gives a bad checksum no class of its own.
            if any(sign in str(error) for sign in DAMAGE_SIGNS):
                raise _explained(self.path, error) from error
            raise

    def back_up(self, destination: Path) -> None:
        with self.locked() as path:
            self._copy_rows(path, destination)

    def erase_deleted(self) -> None:
        """DuckDB leaves deleted rows in its file, so the others are copied to a new one."""
        if self.path is not None:
            with self.locked() as path:
                if wal_of(path).exists():
                    with self._attached(path, "READ_WRITE") as cursor:
                        cursor.execute("CHECKPOINT")
                self._copy_rows(path, path)

    def upgrade_backups(self) -> list[Path]:
        formats = range(1, schema.current_format())
        return [path for old in formats if self.path and (path := _backup_of(self.path, old)).exists()]

    @contextmanager
    def _opened(self, read_only: bool, wait_s: float) -> Iterator[Cursor]:
        if self.path is None:
            with self._scratch_lock, self.cursor() as cursor:
                yield cursor.execute("USE store")
            return
        with self.locked(wait_s) as path:
            if not self.exists():
                self._create_file(path)
            # The format is read before any write, so that a foreign or newer file is never changed.
            with self._attached(path, "READ_ONLY") as cursor:
                stored_format = _format_of(cursor, path)
                if read_only and stored_format == schema.current_format():
                    yield cursor
                    return
            if stored_format < schema.current_format():
                self._migrate(path, stored_format)
            with self._attached(path, "READ_ONLY" if read_only else "READ_WRITE") as cursor:
                yield cursor

    @contextmanager
    def _attached(self, path: Path, options: str) -> Iterator[Cursor]:
        try:
            # Closing the cursor first ends a failed transaction, which would refuse the DETACH.
            with self.cursor() as cursor:
                cursor.execute(f"ATTACH {sql_text(path)} AS store (TYPE duckdb, {options}); USE store")
                if options == "READ_WRITE":
                    prepare_wal(path, path)
                yield cursor
        finally:
            try:
                self.cursor().execute("DETACH DATABASE IF EXISTS store")
            except duckdb.IOException:
                self._warn_of_checkpoint()

    def _warn_of_checkpoint(self) -> None:
        """Its failure is none of the write's: what was committed is read from the write-ahead log."""
        message = "The disk of %s may be full. Nothing is lost, but keep the .wal file beside it."
        logging.getLogger("roofwatch").warning(message, self.path)

    def _create_file(self, path: Path) -> None:
        """Built under another name, so that a crash leaves no half-made store."""
        with drafting(path, path) as draft, self._attached(draft, _NEW_FILE) as cursor:
            _create_tables(cursor)
            cursor.execute("CHECKPOINT")

    def _migrate(self, path: Path, stored_format: int) -> None:
        if path == self.path:
            self._copy_rows(path, _backup_of(path, stored_format))
        try:
            with self._attached(path, "READ_WRITE") as cursor:
                cursor.execute(f"BEGIN; {schema.upgrade_sql(stored_format)}; COMMIT")
        except duckdb.Error as error:
            raise StoreError(
                f"{path} could not be upgraded from format {stored_format}, and was left as it is. ({error})"
            ) from error

    def _copy_rows(self, path: Path, destination: Path) -> None:
        """Unlike a copy of the file, this takes in the write-ahead log and leaves out what was deleted."""
        assert self.path is not None
        with drafting(destination, self.path) as draft:
            try:
                with self._attached(path, "READ_ONLY") as cursor:
                    _format_of(cursor, path)
                    cursor.execute(
                        f"""ATTACH {sql_text(draft)} AS draft (TYPE duckdb, {_NEW_FILE});
                            COPY FROM DATABASE store TO draft; CHECKPOINT draft"""
                    )
            finally:
                self.cursor().execute("DETACH DATABASE IF EXISTS draft")
            with self._attached(draft, "READ_ONLY") as cursor:
                _read_every_block(cursor)


def _backup_of(path: Path, stored_format: int) -> Path:
    return path.with_name(f"{path.name}.format-{stored_format}.backup")


def _create_tables(cursor: Cursor) -> None:
    cursor.execute(f"USE store; BEGIN; {schema.first_format_sql()} {schema.upgrade_sql(1)}; COMMIT")


def _read_every_block(cursor: Cursor) -> None:
    """DuckDB checks a block only when it reads it, so a damaged file opens."""
    tables = cursor.execute("SELECT table_name FROM duckdb_tables() WHERE database_name = 'store'").fetchall()
    for (table,) in tables:
        cursor.execute(f"SELECT max(hash(COLUMNS(*))) FROM query_table({sql_text(table)})").fetchall()


def _format_of(cursor: Cursor, path: Path) -> int:
    try:
        stored_format: int = scalar(cursor, "SELECT format FROM meta")
    except (duckdb.CatalogException, duckdb.BinderException):
        raise StoreError(f"{path} is a database, but not a Roofwatch store. Choose another --db.") from None
    if stored_format > schema.current_format():
        raise StoreError(
            f"{path} has format {stored_format}, and this Roofwatch reads up to {schema.current_format()}. "
            "Upgrade Roofwatch; the store was left as it is."
        )
    return stored_format


def _explained(path: Path, error: Exception) -> StoreError:
    cause = str(error).splitlines()[0]
    if "lock on file" in cause or "used by another process" in cause:
        return StoreBusy(f"Another program has {path} open. Close it, or use `roofwatch sql`. ({cause})")
    if any(sign in cause for sign in DAMAGE_SIGNS):
        return StoreError(
            f"{path} is damaged or is not a Roofwatch store, and was left as it is. "
            f"Restore a backup or choose another --db. ({cause})"
        )
    return StoreError(f"The store {path} could not be used. Check free space and permissions. ({cause})")

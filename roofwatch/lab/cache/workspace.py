"""The store's measurements, identified, predicted and judged, for pages and commands to query.

They are kept in a cache beside the store, whose tables `tables.py` describes.
"""

import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, Self, TypeVar

from duckdb import DuckDBPyConnection as Cursor

from ingest.dates import now
from ingest.records.arrays import Columns
from ingest.records.base import LogWarning
from ingest.store.database import LOCK_WAIT_S, Store, dicts, scalar
from ingest.store.schema import current_format
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.cache import tables
from roofwatch.lab.cache.file import CacheFile, CacheLost
from roofwatch.lab.cache.identities import Identities
from roofwatch.lab.cache.listing import revision_of
from roofwatch.lab.cache.memo import Memo
from roofwatch.lab.cache.updating import CacheProgress, Wanted, advance
from roofwatch.lab.user_data.marks import Mark
from roofwatch.lab.user_data.saved_views import SavedView

T = TypeVar("T")

RECORDS_WORTH_WAITING_FOR = 100_000


class Workspace:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.cache = CacheFile(store)
        self.identities = self._identities(UserCatalog())
        self.current_at: datetime = now()  # it has seen all that was stored by then
        self._progress = CacheProgress()
        self._queue, self._advancing = threading.Lock(), threading.Lock()
        self.memo = Memo()

    @classmethod
    def of(cls, store: Store, only: Collection[str] | None = None) -> Self:
        workspace = cls(store)
        workspace.refresh(only=only)
        return workspace

    @property
    def revision(self) -> int | None:
        return self._progress.listing.revision

    @property
    def logs(self) -> dict[str, dict[str, Any]]:
        """Gives all that are stored, by id, the oldest first."""
        return self._progress.listing.logs

    @property
    def pending(self) -> tuple[str, ...]:
        """The logs that queries miss, or show as they were before their last change."""
        return self._progress.pending

    @property
    def outdated(self) -> list[str]:
        """The logs that an earlier version's parsers read last."""
        return [log_id for log_id, log in self.logs.items() if log["parsed_format"] < current_format()]

    @property
    def known(self) -> UserCatalog:
        return self.identities.known

    @property
    def saved_views(self) -> dict[str, SavedView]:
        return self._progress.listing.saved_views

    @property
    def marks(self) -> list[Mark]:
        return self._progress.listing.marks

    def refresh(self, wait_s: float = LOCK_WAIT_S, only: Collection[str] | None = None) -> None:
        """Judges the logs that changed, or only these. Raises StoreBusy after `wait_s`, and then holds what it held."""
        self._advance_until_done(Wanted(None if only is None else set(only)), wait_s)

    def survey(self, only: Collection[str] | None = None) -> None:
        """Counts and identifies what logs contain, for `contents`, without judging it."""
        self._advance_until_done(Wanted(only, judged=False), LOCK_WAIT_S)

    def refresh_newest(self, wait_s: float) -> None:
        """Judges as much as a visitor would wait for. The rest is left `pending`."""
        if not self._has_seen_the_store(wait_s):
            with self._turn_to_advance():
                if not self._has_seen_the_store(wait_s):  # as the thread before may have
                    self._advance(Wanted(most_records=RECORDS_WORTH_WAITING_FOR), wait_s)

    def log_name(self, log_id: str) -> str:
        """Gives it as people see it. The name that it came with is in `logs`."""
        # Another thread or process may have cached a log that is not listed yet.
        return str(self.logs.get(log_id, {}).get("title", log_id))

    def warnings_of(self, log_id: str) -> list[LogWarning]:
        with self.store.reading() as cursor:
            rows = cursor.execute(
                "SELECT line, message FROM log_warnings WHERE log_id = ? ORDER BY 1", [log_id]
            )
            return [LogWarning(line=line, message=message) for line, message in rows.fetchall()]

    def read(self, query: Callable[[Cursor], T]) -> T:
        """Everybody else waits for the cache meanwhile, so fetch and leave."""
        while True:
            generation = self._progress.state.generation
            with suppress(CacheLost), self.cache.opened() as cursor:
                if generation and tables.state_of(cursor).generation == generation:
                    return query(cursor)
            with self._turn_to_advance():
                is_lost = generation == self._progress.state.generation  # or else another thread moved it on
            if is_lost:
                self.refresh()

    def rows(self, query: str, parameters: object = None) -> list[dict[str, Any]]:
        return self.read(lambda cursor: dicts(cursor, query, parameters))

    def value(self, query: str, parameters: object = None) -> Any:
        return self.read(lambda cursor: scalar(cursor, query, parameters))

    def columns(self, query: str, parameters: object = None) -> Columns:
        return self.read(lambda cursor: cursor.execute(query, parameters).fetchnumpy())  # type: ignore[arg-type,return-value]

    def version_of(self, log_ids: Collection[str]) -> Hashable:
        """Gives the version of a result that depends only on these logs and on the user's catalog."""
        logs, pending = self.logs, set(self.pending)
        return self._progress.state.generation, frozenset(
            (log_id, logs[log_id]["version"], logs[log_id]["title"], log_id in pending)
            for log_id in logs.keys() & log_ids
        )

    def versions_of(self, log_ids: Collection[str]) -> dict[str, Hashable]:
        """Gives the same for each log alone."""
        logs, pending, generation = self.logs, set(self.pending), self._progress.state.generation
        return {one: (generation, logs[one]["version"], one in pending) for one in logs.keys() & log_ids}

    def _has_seen_the_store(self, wait_s: float) -> bool:
        with self.store.reading(wait_s) as stored:
            read_at, is_current = now(), revision_of(stored) == self.revision
        with suppress(CacheLost), self.cache.opened() as cursor:
            if is_current and tables.state_of(cursor).generation == self._progress.state.generation:
                self.current_at = read_at
                return True
        return False

    def _advance_until_done(self, wanted: Wanted, wait_s: float) -> None:
        is_done = False
        while not is_done:
            with self._turn_to_advance():
                is_done = self._advance(wanted, wait_s).is_done

    def _advance(self, wanted: Wanted, wait_s: float) -> CacheProgress:
        while True:
            read_at, before = now(), self._progress
            with suppress(CacheLost):
                after = advance(self.store, self.cache, before.listing, self.identities, wanted, wait_s)
                break
        if after.listing.known != self.known:
            self.identities = self._identities(after.listing.known)
        self._progress, self.current_at = after, read_at
        if (after.state, after.listing.revision) != (before.state, before.listing.revision):
            self.memo.forget_unversioned()
        return after

    @contextmanager
    def _turn_to_advance(self) -> Iterator[None]:
        """The queue stops a thread that catches up from taking every turn."""
        with self._queue:
            self._advancing.acquire()
        try:
            yield
        finally:
            self._advancing.release()

    def _identities(self, known: UserCatalog) -> Identities:
        return Identities(known, lambda: self.read(tables.setup_texts))

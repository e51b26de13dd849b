"""Brings the cache nearer to the store, one batch of logs at a time.

Nothing is locked while a batch is judged. It is written only if no other process has changed the cache since
it was planned.
"""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.store.database import Store
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.cache import tables
from roofwatch.lab.cache.batch import new_batch
from roofwatch.lab.cache.file import CacheFile, CacheLost
from roofwatch.lab.cache.fingerprint import Digests
from roofwatch.lab.cache.identities import Identities, identity_digest
from roofwatch.lab.cache.listing import Listing, revision_of
from roofwatch.lab.cache.tables import Held, State

BATCH_RECORDS = 250_000  # bounds the memory, unless one log has more
BATCH_LOGS = 5_000


@dataclass(frozen=True)
class Wanted:
    only: Collection[str] | None = None  # ids of logs
    judged: bool = True  # or else counted and identified alone
    most_records: int | None = None  # the newest logs that fit, and no others


@dataclass(frozen=True)
class CacheProgress:
    listing: Listing = field(default_factory=Listing)
    state: State = field(default_factory=State)
    pending: tuple[str, ...] = ()  # the logs that are not judged as they now stand
    is_done: bool = False  # with what was wanted


def advance(
    store: Store, cache: CacheFile, listing: Listing, identities: Identities, wanted: Wanted, wait_s: float
) -> CacheProgress:
    """`listing` and `identities` are used as far as they still hold. Raises CacheLost if it must be tried again."""
    with cache.opened() as cursor:
        state = tables.state_of(cursor)
        held = tables.held_logs(cursor) if state.generation else {}
    with new_batch(store) as batch:
        with store.reading(wait_s) as stored:
            if revision_of(stored) != listing.revision:
                listing = Listing.read(stored)
            catalog = Digests().of(listing.known)
            logs = _first_batch(stored, listing, _due(listing, held, wanted)[:BATCH_LOGS], wanted)
            taken = {log["log_id"] for log in logs}
            dropped = (held.keys() - listing.logs.keys()) | (held.keys() & taken)
            if has_work := bool(logs or dropped or catalog != state.catalog):
                batch.copy(stored, logs)
        if has_work:
            if catalog != state.catalog and held:
                with cache.opened() as cursor:
                    _require_unchanged(cursor, state)
                    dropped |= _identified_otherwise(cursor, listing.known)
            if identities.known != listing.known:
                identities = Identities(listing.known, dict)
            batch.judge(identities, is_survey=not wanted.judged)
            with cache.opened(to_write=True) as cursor:
                _require_unchanged(cursor, state)
                state = tables.write(cursor, state, catalog, dropped, batch.name)
    held = {log_id: own for log_id, own in held.items() if log_id not in dropped}
    held |= {log["log_id"]: Held(log["version"], wanted.judged) for log in logs}
    pending = tuple(log["log_id"] for log in _due(listing, held, Wanted()))
    return CacheProgress(listing, state, pending, is_done=not _due(listing, held, wanted))


def _require_unchanged(cursor: Cursor, state: State) -> None:
    if tables.state_of(cursor) != state:
        raise CacheLost


def _due(listing: Listing, held: dict[str, Held], wanted: Wanted) -> list[dict[str, Any]]:
    """The newest first, and ahead of them those whose earlier version would be shown meanwhile."""
    due = [
        log
        for log_id, log in reversed(listing.logs.items())
        if (wanted.only is None or log_id in wanted.only)
        and held.get(log_id) not in ((log["version"], True), (log["version"], wanted.judged))
    ]
    return sorted(due, key=lambda log: not held.get(log["log_id"], Held(0, False)).is_judged)


def _first_batch(
    stored: Cursor, listing: Listing, due: list[dict[str, Any]], wanted: Wanted
) -> list[dict[str, Any]]:
    totals = list(accumulate(listing.record_counts(stored, [log["log_id"] for log in due])))
    if wanted.most_records is not None:
        return due[: bisect_right(totals, wanted.most_records)]
    return due[: max(bisect_right(totals, BATCH_RECORDS), 1)]


def _identified_otherwise(cursor: Cursor, known: UserCatalog) -> set[str]:
    """The logs with a set-up that this catalog identifies or predicts differently, or with words of their own."""
    identities, digests = Identities(known, lambda: tables.setup_texts(cursor)), Digests()
    changed = [
        identity_id
        for identity_id, digest in cursor.execute(
            "SELECT identity_id, digest FROM identity_setups"
        ).fetchall()
        if identity_digest(identities[identity_id], digests) != digest
    ]
    query = """SELECT log_id FROM contents WHERE identity_id IN (SELECT unnest(?::UBIGINT[]))
        UNION SELECT log_id FROM passages"""
    return {log_id for (log_id,) in cursor.execute(query, [changed]).fetchall()}

"""Parses stored logs again, on request or after an upgrade. Edits, marks and links stay."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.errors import UnusableInput
from ingest.masking import masked
from ingest.records import MEASUREMENT_KINDS
from ingest.store.clocks import note_reset_clocks
from ingest.store.copying import copy_records, forget_unused_setups
from ingest.store.database import Store, dicts, scalar, temporary_table
from ingest.store.edits import orphaned_edits
from ingest.store.schema import SETUP_ID_SQL, current_format
from ingest.store.staging import BATCH_BYTES, BATCH_LOGS, Batch, StagedLog
from ingest.store.texts import as_file, compressed_texts, decompressed

_REREAD_IDS = "SELECT log_id FROM reread"
_TEXT_EDITS = ("model", "quant", "device", "machine", "host", "label", "commit")
_DIGESTS = " UNION ALL ".join(
    f"""SELECT log_id, id, hash(setup_key, measured_at, committed_at, label, commit, build,
            {", ".join(f"m.{column}" for column in kind.columns)}) AS digest
        FROM {kind.table} m WHERE log_id IN ({_REREAD_IDS})"""
    for kind in MEASUREMENT_KINDS
)
_SETUP_IDS = " UNION ALL ".join(
    f"SELECT log_id, id, {SETUP_ID_SQL} AS setup_id FROM edited_{kind.name} WHERE log_id IN ({_REREAD_IDS})"
    for kind in MEASUREMENT_KINDS
)


@dataclass(frozen=True)
class Rereading:
    """What today's parsers make of a stored log, in measurements."""

    name: str
    log_id: str
    added: int
    removed: int
    changed: int
    orphaned_edits: Sequence[str]


def logs_behind(cursor: Cursor) -> int:
    """How many logs an earlier version's parsers read last."""
    return int(scalar(cursor, f"SELECT count(*) FROM log_files WHERE parsed_format < {current_format()}"))


def catch_up(store: Store, on_progress: Callable[[int], None] = lambda _: None) -> None:
    """Parses those logs again, and tells how many each batch had. Stopped at any point, it goes on next time."""
    for readings in _batches(store, f"parsed_format < {current_format()}", is_derived=True):
        on_progress(len(readings))


def read_again(store: Store) -> list[Rereading]:
    """Reads all logs, the earliest first."""
    return [reading for readings in _batches(store, "true") for reading in readings][::-1]


def current_setup_ids(store: Store, former_ids: Sequence[str]) -> dict[str, list[str]]:
    """Gives, for those of these ids that parsing again has replaced, the ids that their measurements have now."""
    with store.reading() as cursor:
        rows = cursor.execute(
            """SELECT former, list(DISTINCT setup_id ORDER BY setup_id) FROM former_setup_ids
               WHERE former IN (SELECT unnest(?::VARCHAR[])) GROUP BY former""",
            [list(former_ids)],
        )
        return dict(rows.fetchall())


def _batches(store: Store, condition: str, is_derived: bool = False) -> Iterator[list[Rereading]]:
    """The latest logs first. The store is free while they are parsed."""
    with store.reading() as cursor:
        query = f"SELECT log_id, size_bytes FROM log_files WHERE {condition} ORDER BY stored_at"
        waiting = cursor.execute(query).fetchall()
    while waiting:
        log_ids: list[str] = []
        size_bytes = 0
        while waiting and len(log_ids) < BATCH_LOGS and size_bytes < BATCH_BYTES:
            log_ids.append(waiting[-1][0])
            size_bytes += waiting.pop()[1]
        yield _read_batch(store, log_ids, condition, is_derived)


def _read_batch(store: Store, log_ids: list[str], condition: str, is_derived: bool) -> list[Rereading]:
    def wanted(cursor: Cursor) -> list[dict[str, Any]]:
        query = f"""SELECT log_id, name, time_unit, sha256 FROM log_files
            WHERE log_id IN (SELECT unnest(?)) AND {condition} ORDER BY stored_at DESC"""
        return dicts(cursor, query, [log_ids])

    with store.reading() as cursor:
        stored = {row["log_id"]: row for row in wanted(cursor)}
        texts = compressed_texts(cursor, list(stored))
    logs: dict[str, StagedLog] = {}
    with Batch(store) as batch:
        for log_id, row in stored.items():
            # A log that is past one of today's limits keeps its records.
            with suppress(UnusableInput), as_file(decompressed(texts.pop(log_id))) as text:
                logs[log_id] = batch.read(text, row["name"], row["time_unit"])
        batch.flush()
        with store.writing(is_derived) as cursor:
            # One that has changed meanwhile was parsed then.
            unchanged = [row["log_id"] for row in wanted(cursor) if row == stored.get(row["log_id"])]
            temporary_table(cursor, "reread (log_id VARCHAR)", [(log_id,) for log_id in unchanged])
            _mask_what_users_said(cursor)
            differences = _replace_records(
                cursor, batch, {id_: logs[id_] for id_ in unchanged if id_ in logs}
            )
            orphans = orphaned_edits(cursor, _REREAD_IDS)
    return [
        Rereading(row["name"], log_id, *differences.get(log_id, (0, 0, 0)), orphans.get(log_id, []))
        for log_id, row in stored.items()
    ]


def _mask_what_users_said(cursor: Cursor) -> None:
    """Earlier versions stored a key in a label or a name as it came."""
    for table, columns in (("edits", _TEXT_EDITS), ("log_files", ("name", "title"))):
        texts = f"SELECT DISTINCT unnest([{', '.join(columns)}]) FROM {table} WHERE log_id IN ({_REREAD_IDS})"
        for (text,) in cursor.execute(texts).fetchall():
            if text and masked(text) != text:
                changes = ", ".join(f"{column} = if({column} = $1, $2, {column})" for column in columns)
                cursor.execute(
                    f"UPDATE {table} SET {changes} WHERE log_id IN ({_REREAD_IDS})", [text, masked(text)]
                )


def _replace_records(
    cursor: Cursor, batch: Batch, logs: dict[str, StagedLog]
) -> dict[str, tuple[int, int, int]]:
    """Returns how many measurements of each log were added, removed and changed."""
    cursor.execute(f"CREATE OR REPLACE TEMP TABLE earlier AS {_DIGESTS}")
    cursor.execute(f"CREATE OR REPLACE TEMP TABLE earlier_setups AS {_SETUP_IDS}")
    copy_records(cursor, batch, logs, is_replacing=True)
    forget_unused_setups(cursor)
    note_reset_clocks(cursor, logs)
    cursor.execute(
        f"""CREATE OR REPLACE TEMP TABLE moved AS SELECT DISTINCT log_id, earlier.setup_id AS former, today.setup_id
                FROM earlier_setups earlier JOIN ({_SETUP_IDS}) today USING (log_id, id)
                WHERE earlier.setup_id <> today.setup_id;
            UPDATE former_setup_ids f SET setup_id = moved.setup_id FROM moved
                WHERE (moved.log_id, moved.former) = (f.log_id, f.setup_id);
            INSERT INTO former_setup_ids FROM moved"""
    )
    differences = cursor.execute(
        f"""UPDATE log_files SET parsed_format = {current_format()} WHERE log_id IN ({_REREAD_IDS});
            SELECT log_id, (count(*) FILTER (earlier.digest IS NULL), count(*) FILTER (today.digest IS NULL),
                count(*) FILTER (earlier.digest <> today.digest))
            FROM earlier FULL JOIN ({_DIGESTS}) today USING (log_id, id) GROUP BY log_id"""
    )
    return dict(differences.fetchall())

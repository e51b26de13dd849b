"""Adds, reads again and deletes logs, each in one transaction."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, Literal

from duckdb import DuckDBPyConnection as Cursor

from ingest.errors import UnusableInput
from ingest.guesses import from_log_name
from ingest.records import KINDS, MEASUREMENT_KINDS, LogWarning, TimeUnit
from ingest.records.notice import NOTICES
from ingest.store import arrivals, repeats
from ingest.store.database import Store, dicts, now, scalar
from ingest.store.edits import Edit, orphaned_edits
from ingest.store.schema import all_of
from ingest.store.staging import StagedLog, staged
from ingest.store.texts import stored_text

Status = Literal["new", "grown", "updated", "known"]
_PARSED_TABLES = (*(kind.table for kind in KINDS), "log_warnings")


class NoMeasurement(UnusableInput):
    def __init__(self, is_empty: bool, warnings: Sequence[LogWarning]) -> None:
        self.warnings = warnings
        if is_empty:
            super().__init__("It is empty.")
        elif warnings:
            super().__init__("No measurement could be read.")
        else:
            super().__init__(
                "No measurement found. Roofwatch reads llama.cpp, Ollama and ExecuTorch timings, kernel "
                "benchmarks and results tables; check that the log reaches the end of a run."
            )


@dataclass(frozen=True)
class Receipt:
    name: str
    log_id: str
    status: Status
    added: Mapping[str, int]  # by kind of measurement
    warnings: Sequence[LogWarning]
    has_measurements: bool = True


@dataclass(frozen=True)
class Rereading:
    """What today's parsers make of a stored log, in runs and kernels."""

    name: str
    log_id: str
    added: int
    removed: int
    changed: int
    orphaned_edits: Sequence[str]


def add_log(
    store: Store,
    stream: IO[bytes],
    name: str,
    overrides: Edit | None = None,
    time_unit: TimeUnit | None = None,
    is_sample: bool = False,
    keep_notices: bool = False,
) -> Receipt:
    with staged(store, stream, name, time_unit) as log:
        if not log.has_measurements and not (keep_notices and log.counts[NOTICES.name]):
            raise NoMeasurement(not log.size_bytes, log.warnings)
        with store.writing() as cursor:
            known = repeats.find_known(cursor, log)
            if known is None or _was_read_alike(known, log):
                return _write_log(cursor, log, known, overrides or Edit(), is_sample)
        # Its stored runs must not lose what their first name and unit told.
        with _rereadable(log.text()) as text:
            receipt = add_log(
                store, text, known.name, overrides, time_unit or known.time_unit, is_sample, keep_notices
            )
        return replace(receipt, name=name)


def stored_log_ids(store: Store) -> list[str]:
    with store.reading() as cursor:
        return [
            log_id
            for (log_id,) in cursor.execute("SELECT log_id FROM log_files ORDER BY stored_at").fetchall()
        ]


def read_again(store: Store, log_id: str) -> Rereading:
    with store.reading() as cursor:
        stored, text = _log_file(cursor, log_id), _rereadable(stored_text(cursor, log_id))
    with text, staged(store, text, stored["name"], stored["time_unit"]) as log, store.writing() as cursor:
        if _log_file(cursor, log_id)["sha256"] != stored["sha256"]:
            # It grew meanwhile, and today's parsers have read all of it.
            return Rereading(stored["name"], log_id, 0, 0, 0, ())
        cursor.execute(f"CREATE TEMP TABLE earlier AS {_digests_sql()}", [log_id])
        _write_measurements(cursor, log_id, log)
        added, removed, changed = cursor.execute(
            f"""SELECT count(*) FILTER (earlier.id IS NULL), count(*) FILTER (today.id IS NULL),
                           count(*) FILTER (earlier.digest <> today.digest)
                    FROM earlier FULL JOIN ({_digests_sql()}) today ON earlier.id = today.id""",
            [log_id],
        ).fetchall()[0]
        return Rereading(stored["name"], log_id, added, removed, changed, orphaned_edits(cursor, log_id))


def delete_logs(store: Store, log_ids: Sequence[str]) -> None:
    with store.writing() as cursor:
        for log_id in dict.fromkeys(log_ids):
            _log_file(cursor, log_id)
            repeats.note_stamped_lines(cursor, log_id)
            for table in (*_PARSED_TABLES, "log_chunks", "log_parts", "log_files", "edits"):
                cursor.execute(f"DELETE FROM {table} WHERE log_id = ?", [log_id])
        if log_ids:
            repeats.mark_repeats(cursor)
        cursor.execute(
            f"DELETE FROM log_setups WHERE setup_key NOT IN {all_of(MEASUREMENT_KINDS, 'setup_key')}"
        )


def _rereadable(text: Iterable[bytes]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    file.writelines(text)
    file.seek(0)
    return file


def _was_read_alike(known: repeats.KnownLog, log: StagedLog) -> bool:
    lacks_unit = known.time_unit and not log.time_unit
    return not lacks_unit and from_log_name(known.name) == from_log_name(log.name)


def _write_log(
    cursor: Cursor, log: StagedLog, known: repeats.KnownLog | None, overrides: Edit, is_sample: bool
) -> Receipt:
    log_id, before = known.log_id if known else repeats.new_log_id(log), _counts(cursor)
    status: Status = "known"
    if known is None or known.size_bytes < log.size_bytes:
        status = "grown" if known else "new"
        _write_text(cursor, log_id, log, known.size_bytes if known else 0)
    if status != "known" or (known and known.sha256 == log.sha256 and known.time_unit != log.time_unit):
        _write_measurements(cursor, log_id, log)
    if not (is_sample and known) and arrivals.apply_flags(cursor, log_id, log.size_bytes, overrides):
        status = "updated" if status == "known" else status
    if known:
        arrivals.share_identity(cursor, log_id)
    # A log that the user sent too is theirs, and outlasts the samples.
    cursor.execute(
        "UPDATE log_files SET is_sample = is_sample AND ?, time_unit = ? WHERE log_id = ?",
        [is_sample, log.time_unit, log_id],
    )
    added = {name: count - before[name] for name, count in _counts(cursor).items()}
    return Receipt(log.name, log_id, status, added, log.warnings, log.has_measurements)


def _log_file(cursor: Cursor, log_id: str) -> dict[str, Any]:
    for row in dicts(cursor, "SELECT name, sha256, time_unit FROM log_files WHERE log_id = ?", [log_id]):
        return row
    raise UnusableInput(f"No log has the id {log_id!r}. `roofwatch logs` lists them.")


def _counts(cursor: Cursor) -> dict[str, int]:
    return {
        kind.name: scalar(cursor, f"SELECT count(*) FROM {kind.table} WHERE NOT repeated")
        for kind in MEASUREMENT_KINDS
    }


def _digests_sql() -> str:
    return " UNION ALL ".join(
        f"""SELECT id, hash(setup_key, measured_at, label, commit, build, {", ".join(kind.columns)}) AS digest
            FROM {kind.table} WHERE log_id = $1"""
        for kind in MEASUREMENT_KINDS
    )


def _write_text(cursor: Cursor, log_id: str, log: StagedLog, known_bytes: int) -> None:
    stored_at = now()
    if not known_bytes:
        cursor.execute(
            "INSERT INTO log_files VALUES (?, ?, ?, 0, 0, '', '', NULL, true, 0)",
            [log_id, log.name, stored_at],
        )
    cursor.execute(
        "UPDATE log_files SET size_bytes = ?, line_count = ?, sha256 = ?, opening = ? WHERE log_id = ?",
        [log.size_bytes, log.line_count, log.sha256, log.opening, log_id],
    )
    part_id = f"{log_id}@{known_bytes}"
    cursor.execute(
        "INSERT INTO log_parts VALUES (?, ?, ?, ?, '{}')", [part_id, log_id, known_bytes, stored_at]
    )
    # A grown log keeps its chunks up to the last boundary that the new text shares with the old.
    rewritten_from = scalar(
        cursor,
        f"""SELECT coalesce(max(byte_offset), 0) FROM log_chunks
            WHERE log_id = ? AND byte_offset IN (SELECT byte_offset FROM {log.table("log_chunks")})""",
        [log_id],
    )
    cursor.execute("DELETE FROM log_chunks WHERE log_id = ? AND byte_offset >= ?", [log_id, rewritten_from])
    cursor.execute(
        f"INSERT INTO log_chunks SELECT ?, * FROM {log.table('log_chunks')} WHERE byte_offset >= ?",
        [log_id, rewritten_from],
    )


def _write_measurements(cursor: Cursor, log_id: str, log: StagedLog) -> None:
    repeats.note_stamped_lines(cursor, log_id)
    for table in _PARSED_TABLES:
        cursor.execute(f"DELETE FROM {table} WHERE log_id = ?", [log_id])
    cursor.execute(f"INSERT INTO log_warnings SELECT ?, * FROM {log.table('log_warnings')}", [log_id])
    cursor.execute(
        f"INSERT INTO log_setups BY NAME FROM {log.table('log_setups')} ANTI JOIN log_setups USING (setup_key)"
    )
    for kind in KINDS:
        table, mark = kind.table, kind.id_mark
        cursor.execute(
            f"""INSERT INTO {table} BY NAME
                WITH placed AS (
                    SELECT position, part_id, stored_at,
                        row_number() OVER (PARTITION BY m.byte_offset ORDER BY position) - 1 AS ordinal
                    FROM {log.table(table)} m
                    ASOF JOIN (FROM log_parts WHERE log_id = $1) p ON m.byte_offset >= p.byte_offset)
                SELECT concat($1, '-', byte_offset, '-{mark}', ordinal) AS id, $1 AS log_id,
                    * EXCLUDE (ordinal)
                FROM {log.table(table)} JOIN placed USING (position)""",
            [log_id],
        )
    repeats.note_stamped_lines(cursor, log_id)
    repeats.mark_repeats(cursor, inheriting_log_id=log_id)
    cursor.execute("UPDATE log_files SET revision = (SELECT revision FROM meta) WHERE log_id = ?", [log_id])

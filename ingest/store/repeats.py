"""Recognises text that the store already has: the same log, a grown one, or an overlapping dump."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import MEASUREMENT_KINDS, TimeUnit
from ingest.store.edits import EDIT_COLUMNS
from ingest.store.staging import StagedLog
from ingest.store.texts import stored_text

LOG_ID_CHARACTERS = 12
_ENDS = ("first_line_hash", "last_line_hash")


class KnownLog(NamedTuple):
    log_id: str
    size_bytes: int
    sha256: str
    name: str
    time_unit: TimeUnit | None


def new_log_id(log: StagedLog) -> str:
    return log.sha256[:LOG_ID_CHARACTERS]


def find_known(cursor: Cursor, log: StagedLog) -> KnownLog | None:
    """The stored log that this text equals, begins, or has grown from."""
    rows = cursor.execute(
        """SELECT log_id, size_bytes, sha256, name, time_unit FROM log_files
           WHERE starts_with(hex(opening), hex($1)) OR starts_with(hex($1), hex(opening)) ORDER BY 2""",
        [log.opening],
    )
    alike = [KnownLog(*row) for row in rows.fetchall()]
    for known in alike:
        if known.sha256 == log.sha256 or known.log_id == new_log_id(log):
            return known
    for known in _with_the_same_first_measurement(cursor, log, alike):
        if log.sha256 in _prefix_digests(stored_text(cursor, known.log_id), [log.size_bytes]):
            return known
    shorter = [known for known in alike if known.size_bytes < log.size_bytes]
    digests = set(_prefix_digests(log.text(), [known.size_bytes for known in shorter]))
    return next((known for known in reversed(shorter) if known.sha256 in digests), None)


def note_stamped_lines(cursor: Cursor, log_id: str) -> None:
    """Call before and after a log's measurements change, and then `mark_repeats`."""
    cursor.execute(
        "CREATE TEMP TABLE IF NOT EXISTS stamped (first_line_hash VARCHAR, last_line_hash VARCHAR)"
    )
    for kind in MEASUREMENT_KINDS:
        cursor.execute(
            f"""INSERT INTO stamped SELECT first_line_hash, last_line_hash FROM {kind.table}
                WHERE log_id = ? AND coalesce(first_line_hash, last_line_hash) IS NOT NULL""",
            [log_id],
        )


def mark_repeats(cursor: Cursor, inheriting_log_id: str | None = None) -> None:
    """Of measurements in different logs that start or end on the same timestamped line and agree, one counts.

    It is the most complete one, else the first stored. The others stay, for when its log is deleted.
    """
    if not cursor.execute("FROM stamped LIMIT 1").fetchall():
        return
    for kind in MEASUREMENT_KINDS:
        table, figures = kind.table, kind.main_figures
        cursor.execute(
            f"""CREATE OR REPLACE TEMP TABLE flipped AS
                SELECT id, log_id, part_id, coalesce({", ".join(_winner_sql(end, figures) for end in _ENDS)}) AS winner
                FROM {table}
                WHERE first_line_hash IN (SELECT first_line_hash FROM stamped)
                    OR last_line_hash IN (SELECT last_line_hash FROM stamped)
                QUALIFY repeated <> (winner IS NOT NULL);
                UPDATE {table} SET repeated = NOT repeated WHERE id IN (SELECT id FROM flipped);
                UPDATE log_files SET revision = (SELECT revision FROM meta)
                WHERE log_id IN (SELECT log_id FROM flipped)"""
        )
        if inheriting_log_id:
            _hand_over_edits(cursor, inheriting_log_id)


def _winner_sql(end: str, figures: Sequence[str]) -> str:
    """The id of the measurement that counts in this one's place, or null. One line can hold several."""
    window = f"""OVER (PARTITION BY {end}, split_part(id, '-', 3)
        ORDER BY len(string_split(excerpts, ' ')) DESC, stored_at, log_id)"""
    agree = (
        f"coalesce(abs({figure} / first_value({figure}) {window} - 1) < 0.001, true)" for figure in figures
    )
    return f"""if({end} IS NOT NULL AND log_id <> first_value(log_id) {window} AND {" AND ".join(agree)},
        first_value(id) {window}, NULL)"""


def _hand_over_edits(cursor: Cursor, log_id: str) -> None:
    """What the user said of a cut-off run holds for the whole one that replaces it."""
    columns = ", ".join(f"coalesce(own.{column}, part.{column}) AS {column}" for column in EDIT_COLUMNS)
    cursor.execute(
        f"""INSERT INTO edits BY NAME SELECT DISTINCT ON (winner) winner AS target, $1 AS log_id, {columns}
            FROM flipped LEFT JOIN edits own ON own.target = id LEFT JOIN edits part ON part.target = part_id
            WHERE starts_with(winner, $1) AND coalesce(own.target, part.target) IS NOT NULL
                AND winner NOT IN (SELECT target FROM edits)""",
        [log_id],
    )


def _with_the_same_first_measurement(cursor: Cursor, log: StagedLog, alike: list[KnownLog]) -> list[KnownLog]:
    """Longer logs worth decompressing. Thousands can share their opening, but hardly their first figure."""
    longer = [known for known in alike if known.size_bytes > log.size_bytes]
    if not longer:
        return []
    log_ids = set()
    for kind in MEASUREMENT_KINDS:
        table, figure = kind.table, f"coalesce({', '.join(kind.main_figures)}, 0)"
        rows = cursor.execute(
            f"""SELECT log_id FROM {table} WHERE byte_offset = $1
                AND {figure} IN (SELECT {figure} FROM {log.table(table)} WHERE byte_offset = $1)""",
            [log.first_record_offset],
        )
        log_ids |= {log_id for (log_id,) in rows.fetchall()}
    return [known for known in longer if known.log_id in log_ids]


def _prefix_digests(text: Iterable[bytes], ascending_sizes: Sequence[int]) -> Iterator[str]:
    """The SHA-256 of the text's first so many bytes, for each size, in one pass."""
    chunks = iter(text)
    digest, hashed_bytes, rest = hashlib.sha256(), 0, memoryview(b"")
    for size in ascending_sizes:
        while hashed_bytes < size:
            rest = rest or memoryview(next(chunks))
            piece, rest = rest[: size - hashed_bytes], rest[size - hashed_bytes :]
            digest.update(piece)
            hashed_bytes += len(piece)
        yield digest.hexdigest()

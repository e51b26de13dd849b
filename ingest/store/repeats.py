"""Overlapping dumps, which hold the same timestamped lines, or lines that `overlaps.py` has given the same key."""

from collections import Counter
from collections.abc import Sequence

from duckdb import DuckDBPyConnection as Cursor

from ingest.copies import SAME_FIGURE_WITHIN
from ingest.records import MEASUREMENT_KINDS
from ingest.store.database import scalar
from ingest.store.edits import EDIT_COLUMNS
from ingest.store.schema import all_of

_ENDS = ("first_line_hash", "last_line_hash")
_IS_STAMPED = " OR ".join(f"{end} IN (SELECT {end} FROM stamped)" for end in _ENDS)


def note_stamped_lines(cursor: Cursor, log_ids_sql: str) -> None:
    """Call before and after these logs' measurements change, and then `mark_repeats`."""
    stamped = f"log_id IN ({log_ids_sql}) AND coalesce(first_line_hash, last_line_hash) IS NOT NULL"
    cursor.execute(
        f"""CREATE TEMP TABLE IF NOT EXISTS stamped (first_line_hash VARCHAR, last_line_hash VARCHAR);
            INSERT INTO stamped FROM {all_of(MEASUREMENT_KINDS, ", ".join(_ENDS), stamped)}"""
    )


def mark_repeats(cursor: Cursor, written_ids_sql: str | None = None) -> Counter[tuple[str, str]]:
    """Of measurements in different logs that start or end on the same timestamped line and agree, one counts.

    It is the most complete one, else the first stored. The others stay, for when its log is deleted.
    Logs that were sent as different machines' share none.
    Returns, by log and kind, how many measurements of the logs just written are no additions for this reason.
    """
    repeats: Counter[tuple[str, str]] = Counter()
    if not cursor.execute("FROM stamped LIMIT 1").fetchall():
        return repeats
    for kind in MEASUREMENT_KINDS:
        may_flip = (
            f"SELECT min(log_id) <> max(log_id) OR bool_or(repeated) FROM {kind.table} WHERE {_IS_STAMPED}"
        )
        if not scalar(cursor, may_flip):
            continue  # a log does not repeat itself, and the windows are slow
        winners = ", ".join(_winner_sql(end, kind.main_figures) for end in _ENDS)
        cursor.execute(
            f"""CREATE OR REPLACE TEMP TABLE flipped AS
                SELECT id, log_id, part_id, coalesce({winners}) AS winner, split_part(winner, '-', 1) AS winning_log
                FROM (SELECT m.*, {", ".join(map(_machine_sql, _ENDS))} FROM {kind.table} m
                    JOIN (SELECT part_id, lower(flags ->> 'machine') AS machine FROM log_parts) USING (part_id)
                    WHERE {_IS_STAMPED})
                QUALIFY repeated <> (winner IS NOT NULL);
                UPDATE {kind.table} SET repeated = NOT repeated WHERE id IN (SELECT id FROM flipped);
                UPDATE log_files SET revision = (SELECT revision FROM meta)
                WHERE log_id IN (SELECT log_id FROM flipped)"""
        )
        if written_ids_sql:
            _hand_over_edits(cursor, written_ids_sql)
            counts = cursor.execute(
                f"""SELECT if(log_id IN ({written_ids_sql}), log_id, winning_log), count(*) FROM flipped
                    WHERE winner IS NOT NULL GROUP BY 1"""
            )
            repeats.update({(log_id, kind.name): count for log_id, count in counts.fetchall()})
    return repeats


def _machine_sql(end: str) -> str:
    """A log that names no machine goes with the first that does."""
    first = f"arg_min(machine, stored_at) OVER (PARTITION BY {end})"
    return f"coalesce(machine, {first}) AS machine_of_{end}"


def _winner_sql(end: str, figures: Sequence[str]) -> str:
    """The id of the measurement that counts in this one's place, or null. One line can hold several."""
    window = f"""OVER (PARTITION BY {end}, machine_of_{end}, split_part(id, '-', 3)
        ORDER BY len(string_split(excerpts, ' ')) DESC, stored_at, log_id)"""
    agree = (
        f"coalesce(abs({figure} - first_value({figure}) {window}) <= {SAME_FIGURE_WITHIN} * {figure}, true)"
        for figure in figures
    )
    return f"""if({end} IS NOT NULL AND log_id <> first_value(log_id) {window} AND {" AND ".join(agree)},
        first_value(id) {window}, NULL)"""


def _hand_over_edits(cursor: Cursor, written_ids_sql: str) -> None:
    """What the user said of a cut-off run holds for the whole one that replaces it."""
    columns = ", ".join(f"coalesce(own.{column}, part.{column}) AS {column}" for column in EDIT_COLUMNS)
    cursor.execute(
        f"""INSERT INTO edits BY NAME SELECT DISTINCT ON (winner) winner AS target, winning_log AS log_id, {columns}
            FROM flipped LEFT JOIN edits own ON own.target = id LEFT JOIN edits part ON part.target = part_id
            WHERE winning_log IN ({written_ids_sql}) AND flipped.log_id NOT IN ({written_ids_sql})
                AND coalesce(own.target, part.target) IS NOT NULL AND winner NOT IN (SELECT target FROM edits)"""
    )

"""Stores the user's edits to logs and measurements."""

from collections.abc import Collection, Sequence
from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.edits import Edit, column_of
from ingest.errors import UnusableInput
from ingest.records import MEASUREMENT_KINDS
from ingest.records.base import is_hash
from ingest.store.database import Store, scalar
from ingest.store.schema import all_of

EDIT_COLUMNS = tuple(map(column_of, Edit.model_fields))
_ALL_TARGETS = f"""(FROM {all_of(MEASUREMENT_KINDS, "id AS target, log_id, part_id")}
    UNION ALL SELECT part_id, log_id, part_id FROM log_parts)"""


def is_same_value(column: str, one: object, other: object) -> bool:
    """Whatever its case, and whether a commit's hash is whole or abbreviated."""
    if not (isinstance(one, str) and isinstance(other, str)):
        return one == other
    shorter, longer = sorted((one.casefold(), other.casefold()), key=len)
    return shorter == longer or (column == "commit" and is_hash(shorter) and longer.startswith(shorter))


def edit(store: Store, ids: Sequence[str], overrides: Edit, forget: Collection[str] = ()) -> None:
    """Edits logs or measurements. The fields in `forget` go back to what the log said."""
    if unknown := set(forget) - set(Edit.model_fields):
        raise UnusableInput(f"No field {min(unknown)!r}. The fields are {', '.join(Edit.model_fields)}.")
    forgotten = list(map(column_of, forget))
    with store.writing() as cursor:
        cursor.execute(
            f"""CREATE TEMP TABLE chosen AS FROM {_ALL_TARGETS}
                WHERE target IN (SELECT unnest($1)) OR (target = part_id AND log_id IN (SELECT unnest($1)))""",
            [list(ids) or [""]],
        )
        missing = "SELECT unnest($1) EXCEPT SELECT target FROM chosen EXCEPT SELECT log_id FROM chosen"
        if (unknown_id := scalar(cursor, missing, [list(ids) or [""]])) is not None:
            raise UnusableInput(f"No log, run or kernel has the id {unknown_id!r}. It may have been deleted.")
        for column in forgotten:
            _hand_down(cursor, column)
        apply_to_chosen(cursor, dict.fromkeys(forgotten) | overrides.columns())


def orphaned_edits(cursor: Cursor, log_ids_sql: str) -> dict[str, list[str]]:
    """Gives, by log, the ids of edited runs that its parser no longer finds."""
    rows = cursor.execute(
        f"""SELECT log_id, list(target ORDER BY target) FROM edits ANTI JOIN {_ALL_TARGETS} USING (log_id, target)
            WHERE log_id IN ({log_ids_sql}) GROUP BY log_id"""
    )
    return dict(rows.fetchall())


def apply_to_chosen(cursor: Cursor, columns: dict[str, Any]) -> None:
    """Applies them to the targets in the temporary table `chosen`."""
    if not columns:
        return
    cursor.execute(
        "INSERT INTO edits BY NAME SELECT target, log_id FROM chosen ANTI JOIN edits USING (target)"
    )
    # The latest word wins: an edit to a whole part replaces those to its runs.
    if scalar(
        cursor, "SELECT count(*) FROM edits SEMI JOIN chosen USING (log_id) WHERE NOT contains(target, '@')"
    ):
        cursor.execute(
            f"""UPDATE edits SET {", ".join(f"{column} = NULL" for column in columns)}
                WHERE target IN (SELECT target FROM {_ALL_TARGETS} WHERE part_id IN (SELECT target FROM chosen))"""
        )
    cursor.execute(
        f"""UPDATE edits SET {", ".join(f"{column} = ?" for column in columns)}
            WHERE target IN (SELECT target FROM chosen)""",
        list(columns.values()),
    )
    cursor.execute(
        f"""DELETE FROM edits WHERE {" AND ".join(f"{column} IS NULL" for column in EDIT_COLUMNS)};
            UPDATE log_files SET revision = (SELECT revision FROM meta)
            WHERE log_id IN (SELECT log_id FROM chosen)"""
    )


def _hand_down(cursor: Cursor, column: str) -> None:
    """Moves a part's edit to its runs, so that one of them can drop it while the others keep it."""
    cursor.execute(
        f"""CREATE OR REPLACE TEMP TABLE inheriting AS
            SELECT t.target, t.log_id, t.part_id, edits.{column} AS value
            FROM {_ALL_TARGETS} t JOIN edits ON edits.target = t.part_id
            WHERE edits.{column} IS NOT NULL
                AND t.part_id IN (SELECT part_id FROM chosen EXCEPT SELECT target FROM chosen);
            INSERT INTO edits BY NAME SELECT target, log_id FROM inheriting ANTI JOIN edits USING (target);
            UPDATE edits SET {column} = if(inheriting.target = part_id, NULL, coalesce({column}, value))
            FROM inheriting WHERE inheriting.target = edits.target"""
    )

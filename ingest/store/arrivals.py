"""What the flags that come with a log's text do, as it comes again and grows."""

from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import MEASUREMENT_KINDS
from ingest.setups import IDENTITY_FIELDS
from ingest.store.database import dicts
from ingest.store.edits import Edit, apply_to_chosen
from ingest.store.schema import all_of

_MEASUREMENTS = all_of(MEASUREMENT_KINDS, "id, log_id, part_id, byte_offset, setup_key", "log_id = $1")


def apply_flags(cursor: Cursor, log_id: str, size_bytes: int, overrides: Edit) -> bool:
    """They hold for the part where the text ends, so a dump that has grown can bring a new label.

    A flag that came with that part before is no news, and must not undo a correction made since.
    Returns whether any was news.
    """
    (part,) = dicts(
        cursor,
        """SELECT part_id, flags, byte_offset, lead(byte_offset, 1, size_bytes) OVER (ORDER BY byte_offset) AS end
           FROM log_parts JOIN log_files USING (log_id) WHERE log_id = ?
           QUALIFY byte_offset < ? ORDER BY byte_offset DESC LIMIT 1""",
        [log_id, size_bytes],
    )
    before = Edit.model_validate_json(part["flags"], extra="ignore")
    news = {field: value for field, value in overrides if value not in (None, getattr(before, field))}
    if not news:
        return False
    if size_bytes == part["end"]:
        flags = before.model_copy(update=news).model_dump_json(exclude_none=True)
        cursor.execute("UPDATE log_parts SET flags = ? WHERE part_id = ?", [flags, part["part_id"]])
        targets = "SELECT part_id AS target, log_id, part_id FROM log_parts WHERE log_id = $1"
    else:
        targets = (
            f"SELECT id AS target, log_id, part_id FROM {_MEASUREMENTS} WHERE byte_offset < {size_bytes}"
        )
    cursor.execute(f"CREATE TEMP TABLE chosen AS {targets} AND part_id = $2", [log_id, part["part_id"]])
    apply_to_chosen(cursor, Edit(**news).columns())
    return True


def share_identity(cursor: Cursor, log_id: str) -> None:
    """A log seldom changes its device. So what the user said of one part also fills the others' gaps,
    and holds for later parts in which the log says nothing new."""
    printed = ", ".join(
        f"list_sort(list(DISTINCT s.{field}) FILTER ({field}_origin <> 'guess')) AS printed_{field}"
        for field in IDENTITY_FIELDS
    )
    parts = dicts(
        cursor,
        f"""SELECT * FROM log_parts LEFT JOIN edits ON target = part_id
            LEFT JOIN (SELECT part_id, {printed} FROM {_MEASUREMENTS} JOIN log_setups s USING (setup_key)
                       GROUP BY part_id) USING (part_id)
            WHERE log_parts.log_id = $1 ORDER BY byte_offset""",
        [log_id],
    )
    for field in IDENTITY_FIELDS:
        for value, part_ids in _inheriting_parts(parts, field).items():
            cursor.execute(
                """INSERT INTO edits BY NAME SELECT * FROM (SELECT unnest(?) AS target, ? AS log_id)
                   ANTI JOIN edits USING (target)""",
                [part_ids, log_id],
            )
            cursor.execute(
                f"UPDATE edits SET {field} = ? WHERE target IN (SELECT unnest(?))", [value, part_ids]
            )


def _inheriting_parts(parts: list[dict[str, Any]], field: str) -> dict[object, list[str]]:
    """The parts that inherit this field, by the value that they get."""
    inheriting: dict[object, list[str]] = {}
    giver = next((part for part in parts if part[field] is not None), None)
    printed_in_giver = None
    for part in parts if giver else ():
        printed = part[f"printed_{field}"]
        if part[field] is not None:
            giver, printed_in_giver = part, printed
        elif giver and printed in (None, printed_in_giver):
            inheriting.setdefault(giver[field], []).append(part["part_id"])
    return inheriting

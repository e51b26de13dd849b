"""What the flags that come with a log's text do, as it comes again and grows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.edits import Edit
from ingest.records import MEASUREMENT_KINDS
from ingest.setups import IDENTITY_FIELDS
from ingest.store.database import dicts, temporary_table
from ingest.store.edits import apply_to_chosen
from ingest.store.known import Part
from ingest.store.schema import all_of

_MEASUREMENTS = all_of(MEASUREMENT_KINDS, "id, log_id, part_id, byte_offset, setup_key")


class Flagging(NamedTuple):
    """Flags hold for the part where the text ends, so a dump that has grown can bring a new label."""

    log_id: str
    part: Part
    size_bytes: int  # of the text that came with them, which may end inside the part
    news: Edit


def apply_flags(cursor: Cursor, flaggings: Sequence[Flagging]) -> None:
    by_news: dict[Edit, list[Flagging]] = defaultdict(list)
    for one in flaggings:
        by_news[one.news].append(one)
    for news, alike in by_news.items():
        update = news.model_dump(exclude_none=True)
        temporary_table(
            cursor,
            "flagged (log_id VARCHAR, part_id VARCHAR, size_bytes BIGINT, is_whole BOOLEAN, flags VARCHAR)",
            [
                (
                    *(log_id, part.part_id, size_bytes, size_bytes == part.end),
                    part.flags.model_copy(update=update).model_dump_json(exclude_none=True),
                )
                for log_id, part, size_bytes, _ in alike
            ],
        )
        cursor.execute(
            f"""UPDATE log_parts SET flags = f.flags FROM flagged f WHERE f.part_id = log_parts.part_id AND is_whole;
                CREATE OR REPLACE TEMP TABLE chosen AS
                    SELECT part_id AS target, log_id, part_id FROM flagged WHERE is_whole
                    UNION ALL SELECT id, m.log_id, part_id
                    FROM {_MEASUREMENTS} m JOIN (FROM flagged WHERE NOT is_whole) USING (part_id)
                    WHERE byte_offset < size_bytes"""
        )
        apply_to_chosen(cursor, news.columns())


def share_identity(cursor: Cursor, log_ids: Sequence[str]) -> None:
    """A log seldom changes its device. So what the user said of one part also fills the others' gaps,
    and holds for later parts in which the log says nothing new."""
    printed = ", ".join(
        f"list_sort(list(DISTINCT s.{field}) FILTER ({field}_origin <> 'guess')) AS printed_{field}"
        for field in IDENTITY_FIELDS
    )
    parts = dicts(
        cursor,
        f"""SELECT * FROM log_parts LEFT JOIN (SELECT * EXCLUDE (log_id) FROM edits) ON target = part_id
            LEFT JOIN (SELECT part_id, {printed} FROM {_MEASUREMENTS} JOIN log_setups s USING (setup_key)
                       WHERE log_id IN (SELECT unnest($1)) GROUP BY part_id) USING (part_id)
            WHERE log_id IN (SELECT unnest($1)) ORDER BY log_id, byte_offset""",
        [list(log_ids)],
    )
    logs = [list(own) for _, own in groupby(parts, itemgetter("log_id"))]
    for field in IDENTITY_FIELDS:
        if inheriting := [row for own in logs for row in _inheriting_parts(own, field)]:
            temporary_table(cursor, "inheriting (target VARCHAR, log_id VARCHAR, value VARCHAR)", inheriting)
            cursor.execute(
                f"""INSERT INTO edits BY NAME SELECT target, log_id FROM inheriting ANTI JOIN edits USING (target);
                    UPDATE edits SET {field} = value FROM inheriting WHERE inheriting.target = edits.target"""
            )


def _inheriting_parts(parts: list[dict[str, Any]], field: str) -> list[tuple[object, ...]]:
    """The parts of one log that inherit this field, each with its log's id and the value that it gets."""
    inheriting: list[tuple[object, ...]] = []
    giver = next((part for part in parts if part[field] is not None), None)
    printed_in_giver = None
    for part in parts if giver else ():
        printed = part[f"printed_{field}"]
        if part[field] is not None:
            giver, printed_in_giver = part, printed
        elif giver and printed in (None, printed_in_giver):
            inheriting.append((part["part_id"], part["log_id"], str(giver[field])))
    return inheriting

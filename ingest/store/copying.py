"""Copies staged text and records to the store, for many logs at once."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import timedelta

from duckdb import DuckDBPyConnection as Cursor

from ingest.dates import now
from ingest.edits import Edit
from ingest.records import KINDS, MEASUREMENT_KINDS, Kind
from ingest.records.columns import main_figure_sql
from ingest.store import overlaps, repeats
from ingest.store.database import sql_text, temporary_table
from ingest.store.record_ids import keep_earlier_ids
from ingest.store.schema import all_of, current_format
from ingest.store.staging import Batch, StagedLog
from ingest.yearless import NO_YEAR, year_of

PARSED_TABLES = (*(kind.table for kind in KINDS), "log_warnings")
_COPIED_IDS = "SELECT log_id FROM copied"


def copy_texts(
    cursor: Cursor,
    batch: Batch,
    logs: Mapping[str, StagedLog],
    known_bytes: Mapping[str, int],
    flags: Edit,
    is_sample: bool,
) -> None:
    """`logs` are new or have grown, by id. Those that have grown are in `known_bytes`."""
    # Logs are ordered by when they were stored, so no two get the same time.
    first_at = now() - timedelta(microseconds=len(logs))
    temporary_table(
        cursor,
        """texts (log INTEGER, log_id VARCHAR, known_bytes BIGINT, stored_at TIMESTAMP, name VARCHAR,
            size_bytes BIGINT, line_count BIGINT, sha256 VARCHAR, opening BLOB)""",
        [
            (
                *(log.number, log_id, known_bytes.get(log_id, 0), first_at + timedelta(microseconds=index)),
                *(log.name, log.size_bytes, log.line_count, log.sha256, log.opening),
            )
            for index, (log_id, log) in enumerate(logs.items())
        ],
    )
    chunks = f"(FROM {batch.table('log_chunks')} JOIN (SELECT log, log_id FROM texts) USING (log))"
    cursor.execute(
        f"""INSERT INTO log_files BY NAME
           SELECT * EXCLUDE (log, known_bytes), name AS title, {is_sample} AS is_sample, 0 AS revision
           FROM texts WHERE known_bytes = 0;
           INSERT INTO log_parts SELECT log_id || '@' || known_bytes, log_id, known_bytes, stored_at,
               {sql_text(flags.model_dump_json(exclude_none=True))} FROM texts;
           CREATE OR REPLACE TEMP TABLE rewritten (log_id VARCHAR, start BIGINT)"""
    )
    if known_bytes:
        # A grown log keeps its chunks up to the last boundary that the new text shares with the old.
        cursor.execute(
            f"""UPDATE log_files SET size_bytes = t.size_bytes, line_count = t.line_count, sha256 = t.sha256,
                    opening = t.opening
                FROM texts t WHERE t.log_id = log_files.log_id AND known_bytes > 0;
                INSERT INTO rewritten SELECT log_id, max(byte_offset) FROM log_chunks
                    SEMI JOIN {chunks} USING (log_id, byte_offset) GROUP BY log_id;
                DELETE FROM log_chunks USING rewritten r WHERE r.log_id = log_chunks.log_id AND byte_offset >= start"""
        )
    cursor.execute(
        f"""INSERT INTO log_chunks SELECT log_id, first_line, byte_offset, piece, zstd
            FROM {chunks} LEFT JOIN rewritten USING (log_id) WHERE byte_offset >= coalesce(start, 0)"""
    )


def copy_records(
    cursor: Cursor,
    batch: Batch,
    logs: Mapping[str, StagedLog],
    is_replacing: bool,
    may_overlap: Collection[str] = (),
) -> Counter[tuple[str, str]]:
    """Returns how many measurements each log has gained, by its id and their kind.

    What the logs in `may_overlap` have just gained is looked for, by its figures, in earlier logs.
    """
    temporary_table(
        cursor,
        "copied (log INTEGER, log_id VARCHAR, time_unit VARCHAR, first_figure DOUBLE, lines_digest VARCHAR)",
        [
            (log.number, log_id, log.time_unit, log.first_figure, log.lines_digest)
            for log_id, log in logs.items()
        ],
    )
    added = Counter(
        {
            (log_id, kind.name): log.counts[kind.name]
            for log_id, log in logs.items()
            for kind in MEASUREMENT_KINDS
        }
    )
    kinds = [kind for kind in KINDS if any(log.counts[kind.name] for log in logs.values())]
    for kind in kinds:
        _place(cursor, batch, kind)
        if is_replacing and kind.is_measurement:
            keep_earlier_ids(cursor, kind)
    if is_replacing:
        added.subtract(_counts(cursor))
        repeats.note_stamped_lines(cursor, _COPIED_IDS)
        cursor.execute(";".join(f"DELETE FROM {t} WHERE log_id IN ({_COPIED_IDS})" for t in PARSED_TABLES))
    for kind in kinds:
        cursor.execute(
            f"""INSERT INTO {kind.table} BY NAME SELECT m.* EXCLUDE (log), id, log_id, part_id, stored_at
                    {", false AS repeated" * kind.is_measurement}
                FROM {batch.table(kind.table)} m JOIN placed_{kind.name} USING (log, position)"""
        )
    used = " UNION ".join(
        f"SELECT setup_key FROM {batch.table(kind.table)} SEMI JOIN copied USING (log)"
        for kind in MEASUREMENT_KINDS
    )
    cursor.execute(
        f"""INSERT INTO log_warnings SELECT log_id, line, message
                FROM {batch.table("log_warnings")} JOIN copied USING (log);
            INSERT INTO log_setups BY NAME FROM {batch.table("log_setups")}
                ANTI JOIN log_setups USING (setup_key) WHERE setup_key IN ({used});
            UPDATE log_files SET time_unit = c.time_unit, first_figure = c.first_figure,
                    lines_digest = c.lines_digest,
                    parsed_format = {current_format()}, revision = (SELECT revision FROM meta)
                FROM copied c WHERE c.log_id = log_files.log_id"""
    )
    settle_years(cursor, _COPIED_IDS)
    may_repeat = is_replacing or any(log.stamped_kinds for log in logs.values())
    for kind in kinds:
        if kind.is_measurement and is_replacing:
            overlaps.apply_keys(cursor, kind)
        # A server's periodic lines have timestamps, and the load tests in the same log have none.
        unstamped = [log_id for log_id in may_overlap if kind not in logs[log_id].stamped_kinds]
        if kind.is_measurement and unstamped:
            may_repeat |= overlaps.key_overlaps(cursor, kind, unstamped)
    if may_repeat:
        repeats.note_stamped_lines(cursor, _COPIED_IDS)
        added.subtract(repeats.mark_repeats(cursor, _COPIED_IDS))
    return added


def forget_unused_setups(cursor: Cursor) -> None:
    cursor.execute(f"DELETE FROM log_setups WHERE setup_key NOT IN {all_of(MEASUREMENT_KINDS, 'setup_key')}")


def _place(cursor: Cursor, batch: Batch, kind: Kind) -> None:
    """Gives each staged record an id and a part of its log, in the temporary table `placed_KIND`."""
    cursor.execute(
        f"""CREATE OR REPLACE TEMP TABLE placed_{kind.name} AS
            SELECT m.log, position, log_id, part_id, stored_at, excerpts, {main_figure_sql(kind)} AS figure,
                concat(log_id, '-', m.byte_offset, '-{kind.id_mark}',
                    row_number() OVER (PARTITION BY m.log, m.byte_offset ORDER BY position) - 1) AS id
            FROM {batch.table(kind.table)} m
            ASOF JOIN (FROM log_parts JOIN copied USING (log_id)) p
                ON m.log = p.log AND m.byte_offset >= p.byte_offset"""
    )


def _counts(cursor: Cursor) -> dict[tuple[str, str], int]:
    counts = " UNION ALL ".join(
        f"""SELECT log_id, '{kind.name}', count(*) FROM {kind.table}
            WHERE log_id IN ({_COPIED_IDS}) AND NOT repeated GROUP BY log_id"""
        for kind in MEASUREMENT_KINDS
    )
    return {(log_id, kind): count for log_id, kind, count in cursor.execute(counts).fetchall()}


def settle_years(cursor: Cursor, log_ids_sql: str) -> None:
    """Call it once these logs' measurements are copied."""
    yearless = f"measured_at < '{NO_YEAR + 1}-01-01' AND log_id IN ({log_ids_sql})"
    days = cursor.execute(
        f"""SELECT DISTINCT part_id, measured_at::DATE,
                arg_max(measured_at::DATE, byte_offset) OVER (PARTITION BY part_id), stored_at
            FROM {all_of(MEASUREMENT_KINDS, "part_id, measured_at, byte_offset, stored_at", yearless)}"""
    ).fetchall()
    if not days:
        return
    temporary_table(
        cursor,
        "years (part VARCHAR, day DATE, later INTEGER)",
        [(part, day, year_of(day, last, stored_at) - NO_YEAR) for part, day, last, stored_at in days],
    )
    for kind in MEASUREMENT_KINDS:
        cursor.execute(
            f"""UPDATE {kind.table} SET measured_at = measured_at + to_years(later) FROM years
                WHERE part = part_id AND day = measured_at::DATE AND {yearless}"""
        )

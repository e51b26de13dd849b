"""Gives stored times their year. It goes by when their part of the log arrived, so parsing again agrees."""

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import MEASUREMENT_KINDS
from ingest.store.database import temporary_table
from ingest.store.schema import all_of
from ingest.yearless import NO_YEAR, year_of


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

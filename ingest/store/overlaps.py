"""Finds in the store the overlaps that `ingest/copies.py` describes, and finds in memory."""

from collections.abc import Collection

from duckdb import DuckDBPyConnection as Cursor

from ingest.copies import (
    MOST_DIGITS,
    MOST_LOGS_OVERLAPPED,
    MOST_ROWS_WEIGHED,
    STEADY_DIGITS,
    TELLING_DIGITS,
    TOKENS_OF_RATE,
    compared_columns,
    timed_columns,
    workload_columns,
)
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.columns import main_figure_sql
from ingest.setups import IDENTITY_FIELDS
from ingest.store.database import in_logs, scalar
from ingest.store.staging import Batch, StagedLog

TELLING_DIGITS_OF_EQUAL_TEXT = 3  # there all the rest agrees too, and the sender is warned

_CIRCUMSTANCES = ("measured_at", "label", "commit", "build")


def is_identified(cursor: Cursor, batch: Batch, log: StagedLog, size_bytes: int) -> bool:
    """Says whether no second measurement would print the first so many bytes of this log."""
    return bool(log.stamped_kinds) or any(
        scalar(
            cursor,
            f"""SELECT {_telling_digits_sql(kind)} >= {TELLING_DIGITS_OF_EQUAL_TEXT}
                OR bool_or({_has_own_time_sql(kind)}) FROM (
                FROM {batch.table(kind.table)} WHERE log = {log.number} AND byte_offset < {size_bytes}
                ORDER BY position LIMIT {MOST_ROWS_WEIGHED})""",
        )
        for kind in MEASUREMENT_KINDS
        if log.counts[kind.name]
    )


def key_overlaps(cursor: Cursor, kind: Kind, arrived_ids: Collection[str]) -> bool:
    """Gives what these logs have just gained the same key as its earlier copy. Returns whether there was any."""
    arrived = in_logs(arrived_ids)
    cursor.execute(f"CREATE OR REPLACE TEMP TABLE shifts AS {_shifts_sql(kind, arrived)}")
    cursor.execute(f"CREATE OR REPLACE TEMP TABLE coinciding AS {_coinciding_sql(kind, arrived)}")
    if not scalar(cursor, "SELECT EXISTS (FROM shifts) OR EXISTS (FROM coinciding)"):
        return False
    cursor.execute(
        f"""CREATE OR REPLACE TEMP TABLE copies AS
                SELECT DISTINCT ON (id) * FROM ({_copies_sql(kind)})
                WHERE stored_at > earlier_at
                    AND (log_id, stored_at) IN (SELECT log_id, max(stored_at) FROM log_parts GROUP BY log_id)
                ORDER BY earlier_at;
            INSERT INTO overlap_keys SELECT DISTINCT ON (id) id, log_id, key FROM (
                SELECT id, log_id, key, 0 AS rank FROM copies
                UNION ALL SELECT earlier_id, earlier_log, key, 1 FROM copies)
            ANTI JOIN overlap_keys USING (id) ORDER BY rank"""
    )
    apply_keys(cursor, kind)
    return True


def apply_keys(cursor: Cursor, kind: Kind) -> None:
    """Call it too after logs are parsed again, which keeps their ids."""
    cursor.execute(
        f"""UPDATE {kind.table} m SET first_line_hash = key FROM overlap_keys k
            WHERE k.id = m.id AND first_line_hash IS NULL"""
    )


def _shifts_sql(kind: Kind, arrived: str) -> str:
    """Pairs of logs of which one starts inside the other, and by how many measurements they are shifted."""
    starts = (
        f"""SELECT a.log_id, b.log_id AS earlier_log, b.position - a.position AS shift, b.stored_at
            FROM (FROM {kind.table} WHERE {arrived} AND {own}) a JOIN (FROM {kind.table} WHERE {other}) b
                ON a.{figure} = b.{figure} AND a.log_id <> b.log_id AND {_agree_sql(kind)}"""
        for figure in kind.main_figures
        for is_first in [f"position = 1 AND {_digits_sql(figure)} > {STEADY_DIGITS}"]
        for own, other in ((is_first, "true"), ("true", is_first))
    )
    return f"""SELECT log_id, earlier_log, arg_min(shift, abs(shift)) AS shift FROM ({" UNION ALL ".join(starts)})
        GROUP BY log_id, earlier_log
        QUALIFY row_number() OVER (PARTITION BY log_id ORDER BY min(stored_at)) <= {MOST_LOGS_OVERLAPPED}"""


def _coinciding_sql(kind: Kind, arrived: str) -> str:
    """Pairs of measurements with the same time. It is their own only if no other of their log has it."""
    timed = f"""SELECT any_value(id) AS id, log_id, measured_at, any_value({main_figure_sql(kind)}) AS figure
        FROM {kind.table} WHERE format <> 'results-table' AND {{}} GROUP BY ALL HAVING count(*) = 1"""
    return f"""WITH a AS MATERIALIZED ({timed.format(f"{arrived} AND measured_at IS NOT NULL")})
        SELECT a.id, b.id AS earlier_id
        FROM a JOIN ({timed.format("measured_at IN (SELECT measured_at FROM a)")}) b USING (measured_at, figure)
        WHERE a.log_id <> b.log_id"""


def _copies_sql(kind: Kind) -> str:
    """Ten times as many measurements of a workload need one more telling digit."""
    rows = f"""(SELECT m.*, s.* EXCLUDE (setup_key), coalesce(flags ->> 'commit', commit) AS sent_commit,
            flags ->> 'at' AS sent_at
        FROM {kind.table} m JOIN log_setups s USING (setup_key) JOIN log_parts USING (part_id))"""
    same_setup = " AND ".join(
        f"coalesce(a.{field} = b.{field} OR 'guess' IN (a.{field}_origin, b.{field}_origin), true)"
        for field in IDENTITY_FIELDS
    )
    # Logs that start alike and were sent as different commits or times are what their sender says.
    is_sent_apart = "shift = 0 AND coalesce(a.sent_commit <> b.sent_commit OR a.sent_at <> b.sent_at, false)"
    pair = """a.id, a.log_id, a.stored_at, b.id AS earlier_id, b.log_id AS earlier_log, b.stored_at AS earlier_at,
        coalesce(b.first_line_hash, b.id) AS key"""
    shared = ", ".join(
        f"if(a.{column} = b.{column}, a.{column}, NULL) AS {column}"
        for column in (*timed_columns(kind), *(one for one in TOKENS_OF_RATE.values() if one in kind.columns))
    )
    workload_of = f"hash({', '.join(f'b.{column}' for column in ('format', *workload_columns(kind)))})"
    return f"""
        WITH workloads AS (SELECT {workload_of} AS workload, count(*) AS peers FROM {kind.table} b GROUP BY 1),
        aligned AS MATERIALIZED (
            SELECT {pair}, {shared}, {workload_of} AS workload,
                least(a.position, b.position) AS rank,
                {_agree_sql(kind)} AND {same_setup} AND NOT ({is_sent_apart}) AS agrees
            FROM shifts JOIN {rows} a USING (log_id)
            JOIN {rows} b ON b.log_id = shifts.earlier_log AND b.position = a.position + shift)
        SELECT id, log_id, stored_at, earlier_id, earlier_log, earlier_at, key FROM aligned
        SEMI JOIN (SELECT log_id, earlier_log FROM aligned GROUP BY ALL HAVING bool_and(agrees))
            USING (log_id, earlier_log)
        SEMI JOIN (
            FROM (SELECT log_id, earlier_log, {_telling_digits_sql(kind)} AS digits, max(peers) AS most_peers
                  FROM aligned JOIN workloads USING (workload) WHERE rank <= {MOST_ROWS_WEIGHED} GROUP BY 1, 2)
            WHERE digits >= {TELLING_DIGITS} + greatest(log10(most_peers) - 1, 0)) USING (log_id, earlier_log)
        UNION ALL SELECT {pair}
        FROM coinciding JOIN (FROM {rows} WHERE {_has_own_time_sql(kind)}) a USING (id)
        JOIN {rows} b ON b.id = coinciding.earlier_id WHERE {_agree_sql(kind)} AND {same_setup}"""


def _agree_sql(kind: Kind) -> str:
    """Tests the figures of the rows `a` and `b`.

    One that was cut off lacks some figures, and counts depend on the lines around.
    """
    return " AND ".join(
        f"coalesce(a.{column} = b.{column}, true)" for column in (*compared_columns(kind), *_CIRCUMSTANCES)
    )


def _has_own_time_sql(kind: Kind) -> str:
    """A whole minute may be a schedule's, and then the figure must be precise."""
    is_precise = f"{_printed_digits_sql(main_figure_sql(kind))} >= {MOST_DIGITS - 1}"
    return f"(measured_at IS NOT NULL AND (second(measured_at) <> 0 OR {is_precise}))"


def _telling_digits_sql(kind: Kind) -> str:
    """An aggregate. A figure counts once, however often it recurs."""
    figures = ", ".join(
        f"{{'figure': {column}, 'digits': greatest({_digits_sql(column)} - {STEADY_DIGITS}, 0)}}"
        for column in timed_columns(kind)
    )
    distinct = f"list_distinct(flatten(list([{figures}])))"
    return f"list_sum([one.digits FOR one IN {distinct}])"


def _digits_sql(column: str) -> str:
    printed = _printed_digits_sql(column)
    if tokens := TOKENS_OF_RATE.get(column):
        return f"least({printed}, {_printed_digits_sql(f'{tokens} / {column}')})"
    return printed


def _printed_digits_sql(figure: str) -> str:
    """Its significant digits, without zeros at the end."""
    mantissa = f"split_part(printf('%.{MOST_DIGITS - 1}e', ({figure})::DOUBLE), 'e', 1)"
    return f"len(rtrim(replace({mantissa}, '.', ''), '0'))"

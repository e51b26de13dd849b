"""Times that cannot be right: those after a log's arrival, and those of a clock that was reset."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import MEASUREMENT_KINDS, LogWarning
from ingest.store.database import in_logs, scalar, temporary_table
from ingest.store.schema import IS_FUTURE_SQL, all_of

LEAST_JUMP = timedelta(days=180)
SPANS_IN_A_JUMP = 10  # an archive that is imported late is long beside its distance from today's runs
ONE_SITTING = timedelta(hours=1)

# A table's dates were typed, and a commit's date gives the order anyway.
_BY_A_CLOCK = "committed_at IS NULL AND format <> 'results-table'"
_TIMED = " UNION ALL ".join(
    f"""SELECT id, log_id, line, byte_offset, coalesce(machine, device) AS machine, measured_at, stored_at,
            wrong_clock, measured_at_origin = 'log' AND {_BY_A_CLOCK} AS is_by_a_clock
        FROM edited_{kind.name} WHERE measured_at_origin <> 'ingest'"""
    for kind in MEASUREMENT_KINDS
)


class _Day(NamedTuple):
    """One machine's measurements of one day, which arrived together."""

    machine: str
    day: date
    stored_at: datetime
    is_by_a_clock: bool


def note_reset_clocks(cursor: Cursor, log_ids: Collection[str]) -> None:
    """Call it once these logs are stored with their flags. The rest of an archive can clear its beginning."""
    old = f"{in_logs(log_ids)} AND {_BY_A_CLOCK} AND measured_at < stored_at - INTERVAL {LEAST_JUMP.days} DAY"
    if not scalar(cursor, f"FROM {all_of(MEASUREMENT_KINDS, 'true', old)} LIMIT 1"):
        return
    days = cursor.execute(
        f"""SELECT machine, measured_at::DATE, stored_at, bool_and(is_by_a_clock) FROM ({_TIMED})
            WHERE machine IS NOT NULL AND NOT {IS_FUTURE_SQL.format("measured_at", "stored_at")}
                AND log_id NOT IN (SELECT log_id FROM log_files WHERE is_sample)
            GROUP BY 1, 2, 3 ORDER BY machine, stored_at, min(byte_offset)"""
    ).fetchall()
    machines = groupby(map(_Day._make, days), attrgetter("machine"))
    temporary_table(
        cursor,
        "reset_days (machine VARCHAR, day DATE, stored_at TIMESTAMP, is_by_a_clock BOOLEAN)",
        [day for _, own in machines for day in _reset_days(list(own))],
    )
    cursor.execute(
        f"""CREATE OR REPLACE TEMP TABLE found AS SELECT id, log_id
                FROM (SELECT *, measured_at::DATE AS day FROM ({_TIMED}))
                SEMI JOIN reset_days USING (machine, day, stored_at);
            UPDATE log_files SET revision = (SELECT revision FROM meta) WHERE log_id IN (
                SELECT log_id FROM ((FROM found EXCEPT FROM reset_clocks) UNION (FROM reset_clocks EXCEPT FROM found)));
            DELETE FROM reset_clocks;
            INSERT INTO reset_clocks FROM found"""
    )


def clock_warnings(cursor: Cursor, log_ids: Collection[str]) -> dict[str, LogWarning]:
    """Gives them by log, about the text that it gained last."""
    rows = cursor.execute(
        f"""SELECT log_id, count(*), arg_min((id, line, machine, measured_at, stored_at), byte_offset)
            FROM ({_TIMED}) WHERE {in_logs(log_ids)} AND wrong_clock
                AND (log_id, stored_at) IN (SELECT log_id, max(stored_at) FROM log_parts GROUP BY log_id)
            GROUP BY log_id"""
    )
    return {log_id: _warning(count, *first) for log_id, count, first in rows.fetchall()}


def _reset_days(in_order_of_arrival: Sequence[_Day]) -> Iterator[_Day]:
    trusted: set[date] = set()
    for block in _blocks(in_order_of_arrival):
        days = {one.day for one in block}
        first, last = min(days), max(days)
        margin = max(LEAST_JUMP, SPANS_IN_A_JUMP * (last - first))
        if (
            all(one.is_by_a_clock for one in block)
            and any(day > last for day in trusted)
            and all(first - day > margin or day - last > margin for day in trusted)
        ):
            yield from block
        else:
            trusted |= days


def _blocks(days: Sequence[_Day]) -> Iterator[Sequence[_Day]]:
    """Stretches that arrived in one sitting, and in which the clock does not jump."""
    start = 0
    for index, (before, after) in enumerate(pairwise(days), start=1):
        if abs(after.day - before.day) > LEAST_JUMP or after.stored_at - before.stored_at > ONE_SITTING:
            yield days[start:index]
            start = index
    yield days[start:]


def _warning(
    count: int, id_: str, line: int, machine: str | None, measured_at: datetime, stored_at: datetime
) -> LogWarning:
    when = "in the future" if measured_at > stored_at else f"long before the other runs of {machine}"
    others = f" This log has {count - 1:,} more like it." if count > 1 else ""
    return LogWarning(
        line=line,
        message=f"Run {id_} is dated {measured_at:%Y-%m-%d}, {when}.{others} Its clock is taken to be wrong, so it "
        f"goes by when it arrived. If you know the time, give it with `roofwatch edit {id_} --at TIME`.",
    )

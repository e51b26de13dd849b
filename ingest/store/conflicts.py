"""Logs that look like a copy of a stored one. Rounded figures cannot show it for certain."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection as Cursor

from ingest.edits import Edit
from ingest.intake import ConflictKind
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.store.database import temporary_table
from ingest.store.known import KnownLog, KnownLogs
from ingest.store.staging import Batch, StagedLog

# Rounded figures can be equal by chance, but hardly this many, or half of those in a log.
TELLING_MATCHES = 3


@dataclass(frozen=True)
class Conflict:
    kind: ConflictKind
    message: str


def duplicates(
    cursor: Cursor, batch: Batch, new: Mapping[str, StagedLog], known: KnownLogs, flags: Edit
) -> dict[str, Conflict]:
    """Gives conflicts by log id, for new logs that start with the same measurement as an earlier one and share its
    set-up.
    """
    alike: dict[str, KnownLog] = {}
    for figure in dict.fromkeys(log.first_figure for log in new.values()):
        same = [one for one in known.by_first_figure[figure] if not one.is_sent_apart(flags)]
        if len(same) > 1 and figure is not None:
            alike |= {one.log_id: one for one in same}
    if not alike:
        return {}
    temporary_table(
        cursor,
        "alike (log_id VARCHAR, rank INTEGER, first_figure DOUBLE, log INTEGER)",
        [
            (log_id, rank, one.first_figure, new[log_id].number if log_id in new else None)
            for rank, (log_id, one) in enumerate(alike.items())
        ],
    )
    found: dict[str, list[tuple[Kind, int, str]]] = defaultdict(list)
    for kind in MEASUREMENT_KINDS:
        for log_id, count, earlier_id in cursor.execute(_shared_measurements_sql(batch, kind)).fetchall():
            found[log_id].append((kind, count, earlier_id))
    conflicts = {log_id: _duplicate(new[log_id], own, alike[own[0][2]]) for log_id, own in found.items()}
    return {log_id: conflict for log_id, conflict in conflicts.items() if conflict}


def _shared_measurements_sql(batch: Batch, kind: Kind) -> str:
    """Timestamped lines are left out: they show for certain whether two runs are one."""
    own = ", ".join(f"m.{column}" for column in kind.column_fields or kind.columns)
    rows = f"""SELECT alike.*, hash(alike.first_figure, setup_key, measured_at, label, commit, build, {own}) AS digest
        FROM {{}} WHERE coalesce(first_line_hash, last_line_hash) IS NULL"""
    return f"""
        SELECT log_id, count(*), mode(earliest_id) FROM (
            SELECT *, arg_min(log_id, rank) OVER (PARTITION BY digest) AS earliest_id FROM (
                {rows.format(f"{kind.table} m JOIN alike USING (log_id)")}
                UNION ALL {rows.format(f"{batch.table(kind.table)} m JOIN alike USING (log)")}))
        WHERE log IS NOT NULL AND log_id <> earliest_id GROUP BY log_id"""


def _duplicate(log: StagedLog, shared: Sequence[tuple[Kind, int, str]], earlier: KnownLog) -> Conflict | None:
    total = sum(log.counts[kind.name] for kind in MEASUREMENT_KINDS)
    others = total - sum(count for _, count, _ in shared)
    if total - others < min(TELLING_MATCHES, total / 2):
        return None
    what = " and ".join(_counted(count, kind) for kind, count, _ in shared)
    return Conflict(
        "overlap" if others else "duplicate",
        f"These {shared[0][0].noun}s look stored already: {earlier.title} has {what} with the same figures and "
        f"set-up. This log has {f'{others:,} more' if others else 'no others'}.",
    )


def _counted(count: int, kind: Kind) -> str:
    return f"{count:,} {kind.noun}{'s' * (count != 1)}"

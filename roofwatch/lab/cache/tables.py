"""The cache's tables. All that they hold of a log comes and goes in one transaction.

Each kind of measurement has a view of its name, such as `runs` and `kernels`, with:
- `id`, `log_id`, `line`, `byte_offset`, `position`, `format`, `label`, `commit`, `build`, `measured_at`,
  `measured_at_origin`, `stored_at`, `excluded`, and the kind's own columns;
- `wrong_clock`, where `measured_at` is the time of arrival since the log's cannot be right; `ordering_build`, the
  build number where that orders the commits; `committed_at`, `on_branch`, and what else git said as `commit_*`;
- from the table `identities`: `identity_id`, `setup_id` and the columns of an `Identity`;
- in `runs` alone, the columns that `judge` adds.

`notices` has the fields of a `QuotedNotice`. `contents` counts each log's measurements by `kind`, `identity_id`,
`format` and `label`. `commits.py` has the tables that order the commits.
"""

import uuid
from collections.abc import Collection
from typing import NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import KINDS, MEASUREMENT_KINDS, Kind
from ingest.store.database import temporary_table
from roofwatch.lab.cache import commits
from roofwatch.lab.cache.commits import LOG_COMMITS_SQL
from roofwatch.lab.cache.identities import SetupTexts
from roofwatch.lab.cache.series_parts import history_rows_sql, parts_sql
from roofwatch.lab.metrics import METRICS


def log_summaries(kinds: Collection[Kind] = MEASUREMENT_KINDS) -> dict[str, str]:
    """These spare a question the reading of every run. Each is a query of the views, grouped by log at least."""
    metrics = [name for name, metric in METRICS.items() if metric.kind in kinds]
    return {"series_parts": parts_sql(history_rows_sql(metrics)), "log_commits": LOG_COMMITS_SQL}


def table_of(kind: Kind) -> str:
    return f"{kind.name}_by_identity" if kind.is_measurement else kind.name


VIEWS_SQL = ";".join(
    f"CREATE VIEW {kind.name} AS FROM {table_of(kind)} JOIN identities USING (identity_id)"
    for kind in MEASUREMENT_KINDS
)
_OF_LOGS = ("held_logs", "contents", *map(table_of, KINDS), *log_summaries())
_OF_IDENTITIES = ("identities", "identity_setups")
_RESULTS = (
    "results (name VARCHAR, view VARCHAR, key UBIGINT, version UBIGINT, body VARCHAR, saved_at TIMESTAMP)"
)


class State(NamedTuple):
    generation: str = ""  # changes with the user's catalog, and when the cache starts afresh
    change: str = ""  # changes with every batch
    catalog: str = ""  # a digest of the user's catalog


class Held(NamedTuple):
    version: int
    is_judged: bool


# The other tables take their columns from the first batch.
EMPTY_CACHE_SQL = "CREATE TABLE state AS SELECT '' AS generation, '' AS change, '' AS catalog"


def state_of(cursor: Cursor) -> State:
    return State(*cursor.execute("FROM state").fetchall()[0])


def held_logs(cursor: Cursor) -> dict[str, Held]:
    return {log_id: Held(*held) for log_id, *held in cursor.execute("FROM held_logs").fetchall()}


def setup_texts(cursor: Cursor) -> SetupTexts:
    rows = cursor.execute("SELECT identity_id, logged, edits FROM identity_setups").fetchall()
    return {identity_id: (logged, edits) for identity_id, logged, edits in rows}


def write(cursor: Cursor, before: State, catalog: str, dropped: Collection[str], batch: str) -> State:
    """Drops these logs, and adds those in the database `batch`."""
    if not before.generation:
        copies = (
            f"CREATE TABLE {table} AS FROM {batch}.{table} LIMIT 0" for table in (*_OF_LOGS, *_OF_IDENTITIES)
        )
        cursor.execute(f"{';'.join(copies)}; {VIEWS_SQL}; CREATE TABLE {_RESULTS}; {commits.TABLES_SQL}")
    if dropped:
        temporary_table(cursor, "dropped (log_id VARCHAR)", [(log_id,) for log_id in dropped])
        for table in _OF_LOGS:
            cursor.execute(f"DELETE FROM {table} WHERE log_id IN (FROM dropped)")
        for table in _OF_IDENTITIES:
            cursor.execute(
                f"DELETE FROM {table} WHERE identity_id NOT IN (SELECT DISTINCT identity_id FROM contents)"
            )
        if catalog != before.catalog:
            cursor.execute("DELETE FROM results")
    additions = [f"INSERT INTO {table} FROM {batch}.{table}" for table in _OF_LOGS]
    additions += [
        f"INSERT INTO {table} FROM {batch}.{table} ANTI JOIN {table} USING (identity_id)"
        for table in _OF_IDENTITIES
    ]
    cursor.execute(";".join(additions))
    commits.place_commits(cursor)
    change = uuid.uuid4().hex
    after = State(before.generation if catalog == before.catalog else change, change, catalog)
    cursor.execute("UPDATE state SET generation = ?, change = ?, catalog = ?", after)
    return after

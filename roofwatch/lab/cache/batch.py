"""Some logs on their way into the cache: copied from the store, identified, judged and summarised.

All this happens in a database in memory, so that neither the store nor the cache is locked meanwhile.
"""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import KINDS, MEASUREMENT_KINDS, Kind
from ingest.records.interval import INTERVALS
from ingest.records.load import LOADS
from ingest.records.notice import NOTICES
from ingest.records.run import RUNS
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.store.database import Store, append, dicts, in_logs
from ingest.store.schema import SETUP_ID_SQL
from ingest.store.texts import source_lines
from roofwatch.diagnose.identity.identify import identify
from roofwatch.diagnose.identity.prose.cohorts import regroup
from roofwatch.diagnose.judging import judge
from roofwatch.diagnose.notices import end_at_their_run_sql, notices_by_log
from roofwatch.diagnose.runs.run_set import RUN_COLUMNS_SQL, RUN_ORDER
from roofwatch.lab.cache.fingerprint import Digests
from roofwatch.lab.cache.identities import Identities, identity_digest
from roofwatch.lab.cache.log_summaries import LOG_SUMMARIES
from roofwatch.lab.cache.tables import VIEWS_SQL, table_of

_USERS_NAMES = ", ".join(f"if({field}_origin = 'user', {field}, NULL)" for field in IDENTITY_FIELDS)
_PLACE = "id, log_id, line, byte_offset, position"
# A shallow clone of llama.cpp counts its few commits, and a table's commit may be the user's own.
_ORDERING_BUILD = """if(commit_origin = 'log' AND format <> 'results-table' AND try_cast(build AS BIGINT) >= 100,
    try_cast(build AS BIGINT), NULL)"""
# A log's true times can be some hours after its arrival, as local ones are read as UTC.
_ARRIVAL = (
    "greatest(stored_at, max(measured_at) FILTER (NOT wrong_clock) OVER (PARTITION BY log_id, stored_at))"
)
_CIRCUMSTANCES = f"""format, label, commit, committed_at, build, {_ORDERING_BUILD} AS ordering_build, wrong_clock,
    if(wrong_clock, {_ARRIVAL}, measured_at) AS measured_at,
    if(wrong_clock, 'ingest', measured_at_origin) AS measured_at_origin, stored_at, excluded"""
_FACTS = ", ".join(["setup_key", *(f"{field}, {field}_origin" for field in IDENTITY_FIELDS)])
_IDENTITY_ID = f"hash(setup_key, json_array({_USERS_NAMES})) AS identity_id"
_JOB = "hash(log_id, label, commit, build, runtime_year) AS job"
_ALIKE = "hash(json_array(title, settings, backend, runtime, machine)) AS canonical_setup"
_NAMES = ", ".join(
    f"{field} {'INTEGER' if field == 'device_count' else 'VARCHAR'}" for field in IDENTITY_FIELDS
)


class CacheBatch:
    def __init__(self, store: Store, cursor: Cursor, name: str) -> None:
        self.name = name  # of its database
        self._store = store
        self._cursor = cursor

    def copy(self, stored: Cursor, logs: Sequence[Mapping[str, Any]]) -> None:
        chosen = in_logs([log["log_id"] for log in logs])
        statements = [
            f"CREATE TABLE {self.name}.{table_of(kind)} AS SELECT {_copied(kind)} WHERE {chosen}"
            for kind in KINDS
        ]
        facts = " UNION ".join(
            f"SELECT {_FACTS} FROM edited_{kind.name} WHERE {chosen}" for kind in MEASUREMENT_KINDS
        )
        statements.append(
            f"""CREATE TABLE {self.name}.setups AS SELECT {_IDENTITY_ID}, {SETUP_ID_SQL} AS setup_id, * FROM ({facts})
                JOIN (SELECT setup_key, settings, body FROM log_setups) USING (setup_key)"""
        )
        stored.execute(";".join(statements))
        self._fill(
            "held_logs",
            "log_id VARCHAR, version UBIGINT, is_judged BOOLEAN",
            [(log["log_id"], log["version"], False) for log in logs],
        )

    def identify(self, identities: Identities) -> None:
        regroup(self._cursor, [table_of(kind) for kind in (RUNS, LOADS, INTERVALS)], identities.known)
        in_use = " UNION ".join(f"SELECT identity_id FROM {table_of(kind)}" for kind in MEASUREMENT_KINDS)
        names, setups, digests = [], [], Digests()
        for row in dicts(self._cursor, f"FROM setups WHERE identity_id IN ({in_use})"):
            logged = Setup.model_validate_json(row["body"], extra="ignore")
            edited = {field: row[field] for field in IDENTITY_FIELDS if row[f"{field}_origin"] == "user"}
            key, given = row["identity_id"], (logged.with_identity("user", **edited), logged.as_printed())
            identity = identities[key] = identities.get(key) or identify(*given, identities.known)
            named = map(identity.names().__getitem__, IDENTITY_FIELDS)
            names.append(
                (key, row["setup_id"], identity.title, identity.settings_text, identity.shape, *named)
            )
            texts = (setup.model_dump_json(exclude_defaults=True) for setup in given)
            setups.append((key, *texts, identity_digest(identity, digests)))
        self._fill(
            "names",
            f"identity_id UBIGINT, setup_id VARCHAR, title VARCHAR, settings VARCHAR, shape VARCHAR, {_NAMES}",
            names,
        )
        self._fill(
            "identity_setups", "identity_id UBIGINT, setup VARCHAR, logged VARCHAR, digest VARCHAR", setups
        )
        contents = " UNION ALL ".join(
            f"""SELECT log_id, '{kind.name}' AS kind, identity_id, format, label, count(*) AS count
                FROM {table_of(kind)} GROUP BY ALL"""
            for kind in MEASUREMENT_KINDS
        )
        self._cursor.execute(
            f"CREATE TABLE identities AS SELECT *, {_ALIKE} FROM names; CREATE TABLE contents AS {contents}"
        )

    def judge(self, identities: Identities) -> None:
        self._quote_notices()
        cursor, runs = self._cursor, table_of(RUNS)
        cursor.execute(
            f"CREATE TABLE ordered AS SELECT *, {_JOB} FROM {runs} ORDER BY {RUN_ORDER}; DROP TABLE {runs}"
        )
        columns: Any = cursor.execute(f"SELECT {RUN_COLUMNS_SQL} FROM ordered").fetchnumpy()
        cursor.register("verdicts", judge(columns, identities, notices_by_log(dicts(cursor, "FROM notices"))))
        cursor.execute(
            f"""CREATE TABLE {runs} AS SELECT * REPLACE (rules::VARCHAR AS rules) FROM ordered POSITIONAL JOIN verdicts;
                DROP TABLE ordered; UPDATE held_logs SET is_judged = true; {VIEWS_SQL};
                {";".join(f"CREATE TABLE {table} AS {query}" for table, query in LOG_SUMMARIES.items())}"""
        )

    def skip_judging(self, identities: Identities) -> None:
        """Keeps only what the logs contain, in counts and names."""
        self._cursor.execute(";".join(f"DELETE FROM {table_of(kind)}" for kind in KINDS))
        self.judge(identities)
        self._cursor.execute("UPDATE held_logs SET is_judged = false")

    def _quote_notices(self) -> None:
        ids = [id_ for (id_,) in self._cursor.execute(f"SELECT id FROM {table_of(NOTICES)}").fetchall()]
        quotes = [(id_, lines[0].text) for id_, lines in source_lines(self._store, ids).items()]
        self._fill("quotes", "id VARCHAR, text VARCHAR", quotes)
        self._cursor.execute("CREATE OR REPLACE TABLE notices AS FROM notices JOIN quotes USING (id)")
        if ids:
            self._cursor.execute(end_at_their_run_sql(table_of(RUNS)))

    def _fill(self, table: str, columns: str, rows: Sequence[tuple[object, ...]]) -> None:
        self._cursor.execute(f"CREATE TABLE {table} ({columns})")
        append(self._cursor, table, rows)


@contextmanager
def new_batch(store: Store) -> Iterator[CacheBatch]:
    name = f"batch_{uuid.uuid4().hex}"
    try:
        with store.cursor() as cursor:
            yield CacheBatch(store, cursor.execute(f"ATTACH ':memory:' AS {name}; USE {name}"), name)
    finally:
        store.cursor().execute(f"DETACH DATABASE IF EXISTS {name}")


def _copied(kind: Kind) -> str:
    own = ", ".join(f'"{column}"' for column in kind.columns)
    if kind.is_measurement:
        return f"{_PLACE}, {_CIRCUMSTANCES}, {_IDENTITY_ID}, {own} FROM edited_{kind.name}"
    return f"{_PLACE}, {own} FROM {kind.table}"

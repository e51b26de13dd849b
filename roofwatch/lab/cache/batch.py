"""Some logs on their way into the cache: copied from the store, identified, judged and summarised.

All this happens in a database in memory, so that neither the store nor the cache is locked meanwhile.
"""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.loading import Records, StatedSetup
from ingest.records import KINDS, MEASUREMENT_KINDS, Kind
from ingest.records.arrays import Row, without_mask
from ingest.records.base import LEAST_BUILD_NUMBER
from ingest.records.kinds import NOTICES, RUNS
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.store.database import Store, append, dicts, in_logs, scalar
from ingest.store.schema import SETUP_ID_SQL
from ingest.store.texts import source_lines
from roofwatch.diagnose.judging import Judged, identify_records, judge
from roofwatch.diagnose.runs.run_set import RUN_COLUMNS
from roofwatch.lab.cache.fingerprint import Digests
from roofwatch.lab.cache.identities import Identities, identity_digest
from roofwatch.lab.cache.tables import VIEWS_SQL, log_summaries, table_of

_USERS_NAMES = ", ".join(f"if({field}_origin = 'user', {field}, NULL)" for field in IDENTITY_FIELDS)
_PLACE = "id, log_id, line, byte_offset, position"
# A table's commit may be the user's own.
_ORDERING_BUILD = f"""if(commit_origin = 'log' AND format <> 'results-table'
    AND try_cast(build AS BIGINT) >= {LEAST_BUILD_NUMBER}, try_cast(build AS BIGINT), NULL)"""
# A log's true times can be some hours after its arrival, as local ones are read as UTC.
_ARRIVAL = (
    "greatest(stored_at, max(measured_at) FILTER (NOT wrong_clock) OVER (PARTITION BY log_id, stored_at))"
)
_CIRCUMSTANCES = f"""format, label, commit, committed_at, commit_subject, commit_placed_at, commit_number, on_branch,
    build, {_ORDERING_BUILD} AS ordering_build, wrong_clock,
    if(wrong_clock, {_ARRIVAL}, measured_at) AS measured_at,
    if(wrong_clock, 'ingest', measured_at_origin) AS measured_at_origin, stored_at, excluded"""
_FACTS = ", ".join(["setup_key", *(f"{field}, {field}_origin" for field in IDENTITY_FIELDS)])
_STATED_ID = f"hash(setup_key, json_array({_USERS_NAMES})) AS stated_id"
_NAMES = ", ".join(
    f"{field} {'INTEGER' if field == 'device_count' else 'VARCHAR'}" for field in IDENTITY_FIELDS
)
_NOTICE_COLUMNS = """id VARCHAR, log_id VARCHAR, line BIGINT, text VARCHAR, cause VARCHAR, "values" VARCHAR,
    first_line BIGINT, last_line BIGINT, holds_for_none BOOLEAN"""


class CacheBatch:
    def __init__(self, store: Store, cursor: Cursor, name: str) -> None:
        self.name = name  # of its database
        self._store = store
        self._cursor = cursor

    def copy(self, stored: Cursor, logs: Sequence[Mapping[str, Any]]) -> None:
        chosen = in_logs([log["log_id"] for log in logs])
        for kind in KINDS:
            stored.execute(
                f"CREATE TABLE {self.name}.{table_of(kind)} AS SELECT {_copied(kind)} WHERE {chosen}"
            )
        # Each of these views takes milliseconds to plan, even where it has no row.
        present = [
            kind
            for kind in MEASUREMENT_KINDS
            if scalar(stored, f"SELECT count(*) FROM {self.name}.{table_of(kind)}")
        ]
        facts = " UNION ".join(
            f"SELECT DISTINCT {_FACTS} FROM edited_{kind.name} WHERE {chosen}" for kind in present or [RUNS]
        )
        stored.execute(
            f"""CREATE TABLE {self.name}.setups AS SELECT {_STATED_ID}, {SETUP_ID_SQL} AS setup_id, * FROM ({facts})
                JOIN (SELECT setup_key, settings, body FROM log_setups) USING (setup_key)"""
        )
        self._fill(
            "held_logs",
            "log_id VARCHAR, version UBIGINT, is_judged BOOLEAN",
            [(log["log_id"], log["version"], False) for log in logs],
        )

    def judge(self, identities: Identities, is_survey: bool) -> None:
        """A survey keeps only what the logs contain, in counts and names."""
        setups = {row["stated_id"]: row for row in dicts(self._cursor, "FROM setups")}
        records = self._records(setups)
        judged = (identify_records if is_survey else judge)(records, identities.known, identities)
        self._add_columns(judged)
        self._name_identities(judged, records, setups, identities)
        contents = " UNION ALL ".join(
            f"""SELECT log_id, '{kind.name}' AS kind, identity_id, format, label, count(*) AS count
                FROM {table_of(kind)} GROUP BY ALL"""
            for kind in MEASUREMENT_KINDS
        )
        self._cursor.execute(f"CREATE TABLE contents AS {contents}")
        if is_survey:
            self._cursor.execute(";".join(f"DELETE FROM {table_of(kind)}" for kind in KINDS))
            self._add_columns(judge(self._records({}), identities.known, {}))
        notices = [tuple((vars(one) | {"values": json.dumps(one.values)}).values()) for one in judged.notices]
        self._fill("notices", _NOTICE_COLUMNS, notices)
        summaries = log_summaries([kind for kind in MEASUREMENT_KINDS if len(records.tables[kind]["line"])])
        self._cursor.execute(
            f"""UPDATE held_logs SET is_judged = {not is_survey}; {VIEWS_SQL};
                {";".join(f"CREATE TABLE {table} AS {query}" for table, query in summaries.items())}"""
        )

    def _records(self, setups: Mapping[int, Row]) -> Records:
        tables = {}
        for kind in KINDS:
            names = RUN_COLUMNS if kind is RUNS else ("log_id", "line", "format")
            listed = ", ".join([*names, "stated_id"]) if kind.is_measurement else "*"
            fetched: Any = self._cursor.execute(f"SELECT {listed} FROM {table_of(kind)}").fetchnumpy()
            tables[kind] = {name: without_mask(column) for name, column in fetched.items()}
        stated = {
            stated_id: StatedSetup(
                Setup.model_validate_json(row["body"], extra="ignore"),
                tuple((field, row[field]) for field in IDENTITY_FIELDS if row[f"{field}_origin"] == "user"),
            )
            for stated_id, row in setups.items()
        }
        lines = source_lines(self._store, tables[NOTICES]["id"].tolist())
        return Records(
            tables, stated, quotes={id_: f"{own[0].number} {own[0].text}" for id_, own in lines.items()}
        )

    def _add_columns(self, judged: Judged) -> None:
        """Rows of one identity lie together, so that a query for it can skip the others."""
        for kind, added in judged.tables.items():
            self._cursor.register("added", added)
            casts = "REPLACE (rules::VARCHAR AS rules)" * ("rules" in added)
            self._cursor.execute(
                f"""CREATE OR REPLACE TABLE {table_of(kind)} AS SELECT * {casts}
                    FROM (SELECT COLUMNS(lambda name: name <> 'identity_id') FROM {table_of(kind)})
                    POSITIONAL JOIN added ORDER BY identity_id, log_id, byte_offset, position"""
            )

    def _name_identities(
        self, judged: Judged, records: Records, setups: Mapping[int, Row], identities: Identities
    ) -> None:
        named, texts, digests = [], [], Digests()
        for identity_id, (stated_id, stated) in judged.setups.items():
            identity, setup_id = identities[identity_id], setups[stated_id]["setup_id"]
            if stated != records.setups[stated_id]:  # links hold these ids, so the formula stays
                facts = stated.logged.model_dump_json(
                    include={*IDENTITY_FIELDS, "settings"}, exclude_defaults=True
                )
                setup_id = hashlib.md5(f"{setup_id}{facts}".encode()).hexdigest()[:12]
            named.append((identity_id, setup_id, *identity.columns.values()))
            logged = stated.logged.model_dump_json(exclude_defaults=True)
            texts.append((identity_id, logged, json.dumps(stated.edits), identity_digest(identity, digests)))
        own = "canonical_setup BIGINT, title VARCHAR, settings VARCHAR, shape VARCHAR"
        self._fill("identities", f"identity_id BIGINT, setup_id VARCHAR, {own}, {_NAMES}", named)
        self._fill(
            "identity_setups", "identity_id BIGINT, logged VARCHAR, edits VARCHAR, digest VARCHAR", texts
        )

    def _fill(self, table: str, columns: str, rows: Sequence[tuple[object, ...]]) -> None:
        self._cursor.execute(f"CREATE OR REPLACE TABLE {table} ({columns})")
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
        return f"{_PLACE}, {_CIRCUMSTANCES}, {_STATED_ID}, {own} FROM edited_{kind.name}"
    return f"{_PLACE}, {own} FROM {kind.table}"

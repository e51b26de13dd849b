"""The store's measurements, identified, predicted and flagged, in a DuckDB database of this process.

Pages and commands query it without the store's lock. `refresh` copies the logs that changed and judges
again only the cohorts that they touch. A cohort is the runs whose set-up facts are all the same.

The views `runs` and `kernels` have:
- `id`, `log_id`, `line`, `byte_offset`, `position`, `format`, `label`, `commit`, `build`, `measured_at`,
  `measured_at_origin`, `stored_at`, `excluded`, and the figures of `ingest.store.schema`;
- from the table `cohorts`: `cohort`, `setup_id`, `title`, `settings`, the identified names (`model`, `quant`,
  `device`, `device_count`, `backend`, `runtime`), and `alike`, which set-ups share if they differ only in how
  their logs spell a name;
- in `runs` alone: `flags`, `lost_s` and, after `prefill_` and `decode_`, `ceiling_tps`, `expected_tps`,
  `expected_low_tps`, `expected_high_tps`, `alarm_tps`, `memory_bound`, `context` and `doubt`.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from typing import Any, Self, TypeVar

from duckdb import DuckDBPyConnection as Cursor

from dashboard.analysis.identity.identify import Identity, identify
from dashboard.analysis.judging.cohort import COHORT_COLUMNS_SQL, Cohort
from dashboard.analysis.judging.verdicts import Columns, cohorts_in, judge
from dashboard.user_data.marks import Mark, stored_marks
from dashboard.user_data.saved_views import SavedView, read_views
from dashboard.user_data.user_catalog import UserCatalog
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.store.database import LOCK_WAIT_S, Store, dicts, now, scalar
from ingest.store.schema import KERNEL_FIGURES, RUN_FIGURES, SETUP_ID_SQL

T = TypeVar("T")

COHORT_ORDER = "cohort, job, byte_offset, position"
REMEMBERED_RESULTS = 64

_USERS_NAMES = ", ".join(f"if({field}_origin = 'user', {field}, NULL)" for field in IDENTITY_FIELDS)
_COHORT = f"hash(setup_key, json_array({_USERS_NAMES}))"
_SHARED = f"""id, log_id, line, byte_offset, position, format, label, commit, build, measured_at,
    measured_at_origin, stored_at, excluded, {_COHORT} AS cohort"""
_JOB = "hash(log_id, label, commit, build, runtime_year) AS job"
_ALIKE = "hash(json_array(title, settings, backend, runtime, machine)) AS alike"
_LOGS = """SELECT * EXCLUDE (opening, warnings), coalesce(warnings, 0) AS warnings FROM log_files
    LEFT JOIN (SELECT log_id, count(*) AS warnings FROM log_warnings GROUP BY log_id) USING (log_id)
    ORDER BY stored_at, log_id"""
_CHANGED = "log_id IN (SELECT log_id FROM memory.changed_logs)"


class Workspace:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.known = UserCatalog()
        self.identities: dict[int, Identity] = {}
        self.logs: dict[str, dict[str, Any]] = {}
        self.saved_views: dict[str, SavedView] = {}
        self.marks: list[Mark] = []
        self.current_at: datetime = now()  # it holds all that was stored by then
        self.revision: int | None = None
        self._refreshing = threading.Lock()
        self._remembered: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, store: Store) -> Self:
        workspace = cls(store)
        workspace.refresh()
        return workspace

    def refresh(self, wait_s: float = LOCK_WAIT_S) -> None:
        """Raises StoreBusy after `wait_s`, and then still holds what it held."""
        with self._refreshing, self.store.cursor() as own:
            with self.store.reading(wait_s) as stored:
                read_at, revision = now(), scalar(stored, "SELECT revision FROM meta")
                if revision == self.revision:
                    self.current_at = read_at
                    return
                known = UserCatalog.read(stored)
                self.saved_views, self.marks = read_views(stored), stored_marks(stored)
                logs = {log["log_id"]: log for log in dicts(stored, _LOGS)}
                changed = {i for i in logs.keys() | self.logs.keys() if logs.get(i) != self.logs.get(i)}
                setups = _copy_changed_logs(stored, changed)
            identities = self._identify(own, setups, known)
            own.execute("BEGIN")
            self._judge_arrivals(own, identities, rejudge_all=known != self.known)
            self.identities = identities
            own.execute("COMMIT")
            self.known, self.logs, self.revision, self.current_at = known, logs, revision, read_at
            self._remembered = {}

    def log_name(self, log_id: str) -> str:
        # A refresh in another thread may be about to list it.
        return str(self.logs.get(log_id, {}).get("name", log_id))

    def rows(self, query: str, parameters: object = None) -> list[dict[str, Any]]:
        with self.store.cursor() as cursor:
            return dicts(cursor, query, parameters)

    def value(self, query: str, parameters: object = None) -> Any:
        with self.store.cursor() as cursor:
            return scalar(cursor, query, parameters)

    def columns(self, query: str, parameters: object = None) -> Columns:
        with self.store.cursor() as cursor:
            return cursor.execute(query, parameters).fetchnumpy()  # type: ignore[return-value]

    def cohorts(self, keys: list[int], extra_sql: str, parameters: list[object]) -> Iterator[Cohort]:
        """These cohorts, each with all its runs and the extra columns."""
        columns = self.columns(
            f"""SELECT {COHORT_COLUMNS_SQL}, {extra_sql} FROM runs
                WHERE cohort IN ({", ".join(map(str, keys)) or "NULL"}) ORDER BY {COHORT_ORDER}""",
            parameters,
        )
        return (cohort for _, cohort in cohorts_in(columns, self.identities))

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, kept until the store changes."""
        results = self._remembered
        if key in results:
            result: T = results[key]
            return result
        result = compute()
        self._remembered = (
            dict([*results.items()][1 - REMEMBERED_RESULTS :]) | {key: result}
            if results is self._remembered
            else self._remembered
        )
        return result

    def _identify(self, own: Cursor, setups: list[dict[str, Any]], known: UserCatalog) -> dict[int, Identity]:
        identities = dict(self.identities)
        if known != self.known:
            identities = {key: identify(old.setup, old.logged, known) for key, old in identities.items()}
        for row in setups:
            if row["cohort"] not in identities:
                logged = Setup.model_validate_json(row["body"], extra="ignore")
                edited = {field: row[field] for field in IDENTITY_FIELDS if row[f"{field}_origin"] == "user"}
                identities[row["cohort"]] = identify(
                    logged.with_identity("user", **edited), logged.as_printed(), known
                )
        own.execute(
            """CREATE TABLE IF NOT EXISTS setup_ids (cohort UBIGINT, setup_id VARCHAR);
               INSERT INTO setup_ids SELECT cohort, setup_id FROM arrived_setups ANTI JOIN setup_ids USING (cohort);
               CREATE OR REPLACE TABLE arrived_names (cohort UBIGINT, title VARCHAR, settings VARCHAR,
                   model VARCHAR, quant VARCHAR, device VARCHAR, device_count INTEGER, backend VARCHAR,
                   runtime VARCHAR, machine VARCHAR, host VARCHAR, host_memory VARCHAR)"""
        )
        with own.appender("arrived_names") as appender:
            appender.append_rows(
                [
                    (key, identity.title, identity.settings_text, *identity.names().values())
                    for key, identity in identities.items()
                    if identity is not self.identities.get(key)
                ]
            )
        return identities

    def _judge_arrivals(self, own: Cursor, identities: dict[int, Identity], rejudge_all: bool) -> None:
        is_first = self.revision is None
        if not is_first:
            own.execute(
                f"""CREATE TEMP TABLE stale AS SELECT cohort FROM arrived_runs
                        UNION SELECT cohort FROM judged_runs WHERE {rejudge_all} OR {_CHANGED};
                    INSERT INTO arrived_runs SELECT {_column_names(own, "arrived_runs")} FROM judged_runs
                        WHERE cohort IN (FROM stale) AND NOT {_CHANGED};
                    DELETE FROM judged_runs WHERE cohort IN (FROM stale);
                    DELETE FROM timed_kernels WHERE {_CHANGED};
                    DELETE FROM cohorts WHERE cohort IN (SELECT cohort FROM arrived_names)"""
            )
        own.execute(f"CREATE TEMP TABLE pending AS FROM arrived_runs ORDER BY {COHORT_ORDER}")
        columns: Any = own.execute(f"SELECT {COHORT_COLUMNS_SQL} FROM pending").fetchnumpy()
        own.register("verdicts", judge(columns, identities))
        additions = {
            "judged_runs": "FROM pending POSITIONAL JOIN verdicts",
            "timed_kernels": "FROM arrived_kernels",
            "cohorts": f"SELECT *, {_ALIKE} FROM arrived_names JOIN setup_ids USING (cohort)",
        }
        for table, query in additions.items():
            own.execute(f"CREATE TABLE {table} AS {query}" if is_first else f"INSERT INTO {table} {query}")
        own.execute(
            """DROP TABLE arrived_runs; DROP TABLE arrived_kernels;
               CREATE VIEW IF NOT EXISTS runs AS FROM judged_runs JOIN cohorts USING (cohort);
               CREATE VIEW IF NOT EXISTS kernels AS FROM timed_kernels JOIN cohorts USING (cohort)"""
        )


def _copy_changed_logs(stored: Cursor, log_ids: set[str]) -> list[dict[str, Any]]:
    """Fills the `arrived_` tables, and returns the set-ups in them."""
    stored.execute(
        "CREATE OR REPLACE TABLE memory.changed_logs AS SELECT unnest(?::VARCHAR[]) AS log_id",
        [list(log_ids)],
    )
    facts = ", ".join(f"{field}, {field}_origin" for field in IDENTITY_FIELDS)
    stored.execute(
        f"""CREATE OR REPLACE TABLE memory.arrived_runs AS
                SELECT {_SHARED}, {_JOB}, {", ".join(RUN_FIGURES)} FROM edited_runs WHERE {_CHANGED};
            CREATE OR REPLACE TABLE memory.arrived_kernels AS
                SELECT {_SHARED}, {", ".join(KERNEL_FIGURES)} FROM edited_kernels WHERE {_CHANGED};
            CREATE OR REPLACE TABLE memory.arrived_setups AS
                SELECT {_COHORT} AS cohort, {SETUP_ID_SQL} AS setup_id, * FROM (
                    SELECT setup_key, {facts} FROM edited_runs WHERE {_CHANGED}
                    UNION SELECT setup_key, {facts} FROM edited_kernels WHERE {_CHANGED})
                JOIN (SELECT setup_key, settings, body FROM log_setups) USING (setup_key)"""
    )
    return dicts(stored, "FROM memory.arrived_setups")


def _column_names(cursor: Cursor, table: str) -> str:
    return ", ".join(f'"{column[0]}"' for column in cursor.execute(f"FROM {table} LIMIT 0").description)

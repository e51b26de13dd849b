"""The stored measurements that a selection holds, for the same diagnosis that a check makes in memory."""

import json
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from estimator.workload import PHASES
from ingest.lines import SourceLine
from ingest.records import Kind
from ingest.records.arrays import Columns, Row, without_mask
from ingest.records.kinds import RUNS
from ingest.store.database import in_logs, sql_text
from ingest.store.texts import source_lines
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.measurements import INCLUDED, Level, Measurements, Only, SetupQuery
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.prose.passages import PlacedText, placed_text
from roofwatch.lab.cache.results import CachedResults, Method, Shard
from roofwatch.lab.cache.tables import table_of
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.summaries import summaries_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection

T = TypeVar("T")

MOST_SETUPS_DIAGNOSED = 50
BATCH_RUNS = 500_000  # that are in memory at once
QUOTE_WAIT_S = 0.5
EVERYTHING = Selection()

_SETUPS = """
    SELECT canonical_setup AS key, bit_xor(version) AS version, sum(count)::BIGINT AS count,
        list(identity_id) AS identity_ids
    FROM (SELECT canonical_setup, identity_id, sum(count) AS count,
              bit_xor(hash(hash(version, identity_id, format, label))) AS version
          FROM contents JOIN held_logs USING (log_id) JOIN identities USING (identity_id)
          WHERE kind = 'runs' AND is_judged AND {} GROUP BY canonical_setup, identity_id)
    GROUP BY canonical_setup ORDER BY min(identity_id)"""


class StoredMeasurements(Measurements):
    def __init__(self, workspace: Workspace, selection: Selection = EVERYTHING) -> None:
        self.workspace, self.selection = workspace, selection
        self.known, self.identities = workspace.known, workspace.identities
        self.logs, self.pending = workspace.logs, workspace.pending

    def columns(self, kind: Kind, names: Sequence[str], only: Only = INCLUDED) -> Columns:
        listed = ", ".join(f'"{name}"' for name in dict.fromkeys(names))
        source, parameters = self._source(kind, only)
        fetched = self.workspace.columns(f"SELECT {listed} {source}", parameters)
        return {name: without_mask(column) for name, column in fetched.items()}

    def rows(self, kind: Kind, only: Only = INCLUDED, most: int | None = None) -> list[Row]:
        source, parameters = self._source(kind, only, kind.name)
        query = f"{source} ORDER BY stored_at, log_id, byte_offset, position LIMIT ?"
        return self.workspace.rows(query, [*parameters, most])

    def counts(self, kind: Kind, only: Only = INCLUDED) -> dict[tuple[str, int], int]:
        source, parameters = self._source(kind, only)
        query = f"""SELECT log_id, identity_id, count(*) {source} GROUP BY log_id, identity_id
            ORDER BY max(max(stored_at)) OVER (PARTITION BY log_id), log_id, min(byte_offset), min(position)"""
        rows = self.workspace.read(lambda cursor: cursor.execute(query, parameters).fetchall())
        return {(log_id, identity_id): own for log_id, identity_id, own in rows}

    def notices(self, log_ids: Collection[str] | None = None) -> list[QuotedNotice]:
        selection, condition = self.selection, in_logs(log_ids or ())
        # Those that hold for no measurement have no set-up, so a filter on one leaves them out.
        if log_ids is None and selection == Selection(log=selection.log, as_of=selection.as_of):
            condition = f"holds_for_none AND {in_logs(selection.log) if selection.log else 'true'}"
        rows = self.workspace.rows(f"FROM notices WHERE {condition} ORDER BY log_id, line, id")
        shown = set(self.logs_in_view() if log_ids is None else log_ids)
        return [
            QuotedNotice(**row | {"values": json.loads(row["values"])})
            for row in rows
            if row["log_id"] in shown
        ]

    def passages(self, log_id: str) -> Sequence[PlacedText]:
        rows = self.workspace.rows("FROM passages WHERE log_id = ? ORDER BY line, position", [log_id])
        return list(map(placed_text, rows))

    def source_lines(self, ids: Sequence[str]) -> Mapping[str, list[SourceLine]]:
        return source_lines(self.workspace.store, ids, QUOTE_WAIT_S)

    def by_setup(self, query: SetupQuery[T]) -> list[T]:
        """The cache keeps each set-up's result until one of its logs changes."""

        def compute(setups: list[Shard], _: object) -> dict[int, Any]:
            only = Only(identity_ids=[one for setup in setups for one in setup["identity_ids"]])
            results = query.compute(self.columns(RUNS, query.columns, only), self.identities)
            return {setup["key"]: results.get(setup["key"]) for setup in setups}

        def results() -> list[T]:
            of_logs, values = replace(self.selection, commit=(), since=None, until=None, as_of=None).sql()
            view = "" if self.selection == EVERYTHING else repr(self.selection)
            cached = CachedResults(query.name, query.result_type, BATCH_RUNS)
            found = cached.of(self.workspace, view, (_SETUPS.format(of_logs), values), [Method(compute)])
            return [result for _, result in found if result is not None]

        return self.remembered(query.name, results)

    def unfiltered(self) -> Measurements:
        return self if self.selection == EVERYTHING else StoredMeasurements(self.workspace)

    def logs_in_view(self) -> Collection[str]:
        chosen, as_of = set(self.selection.log), self.selection.as_of
        return [
            log_id
            for log_id, log in self.logs.items()
            if (not chosen or log_id in chosen) and (not as_of or log["stored_at"] <= as_of)
        ]

    def levels(self) -> Sequence[Level]:
        """It gives none until all logs are judged, as a peer's newest runs may be in any."""
        workspace, pin = self.workspace, Selection(as_of=self.selection.as_of)
        sharing = "SELECT 1 FROM identities GROUP BY device HAVING count(DISTINCT machine) > 1 LIMIT 1"
        if self.pending or not workspace.rows(sharing):
            return []
        return [
            Level(
                *(
                    series.identity,
                    phase,
                    series.workload_key or 0,
                    series.span,
                    own.level_values,
                    own.runs_at_level,
                ),
                *(own.newest.id, (own.newest.commit, own.newest.build), own.newest.at),
            )
            for series, own in summaries_of(Timeline(workspace, pin))
            for phase in PHASES
            if own and series.metric.name == f"{phase}_tps"
        ]

    def remembered(
        self, key: Hashable, compute: Callable[[], T], log_ids: Collection[str] | None = None
    ) -> T:
        """Only the whole store's results are worth holding across a push."""
        is_lasting = log_ids is not None and self.selection == EVERYTHING
        version = self.workspace.version_of(log_ids or ()) if is_lasting else None
        return self.workspace.memo.get(("view", key, self.selection), compute, version)

    def _source(self, kind: Kind, only: Only, table: str | None = None) -> tuple[str, list[object]]:
        """Literals, unlike a subquery, let DuckDB skip rows as it reads them."""
        condition, parameters = self.selection.sql()
        conditions = [condition, "true" if only.with_excluded else "NOT excluded"]
        for column, values in (
            ("log_id", only.log_ids),
            ("identity_id", only.identity_ids),
            ("id", only.ids),
        ):
            if values is not None:
                literals = (
                    sql_text(value) if isinstance(value, str) else str(int(value)) for value in values
                )
                conditions.append(f"{column} IN ({', '.join(literals)})" if len(values) else "false")
        table = table or (table_of(kind) if self.selection.is_of_any_setup else kind.name)
        return f"FROM {table} WHERE {' AND '.join(conditions)}", parameters


def diagnosis_of(
    workspace: Workspace, selection: Selection = EVERYTHING, most_setups: int | None = MOST_SETUPS_DIAGNOSED
) -> Diagnosis:
    return workspace.memo.get(
        ("diagnosis", selection, most_setups),
        lambda: Diagnosis(StoredMeasurements(workspace, selection), most_setups=most_setups),
    )

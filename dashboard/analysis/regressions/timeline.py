"""The runs of a view, lined up by time, commit or build."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from dashboard.analysis.cache.series_parts import history_rows_sql, parts_sql
from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.verdicts import Columns
from dashboard.analysis.queries.selection import FACETS, Selection
from dashboard.analysis.regressions.measurements import METRICS, measurements_sql

Order = Literal["time", "commit", "build"]
Since = Mapping[int, datetime]  # by series
ORDERS: tuple[Order, ...] = get_args(Order)

EARLIEST = datetime.min  # noqa: DTZ901 - stored times have no zone
RUN_SQL = "id, log_id, line, measured_at AS at, commit, build, value"
# Roofwatch does not see the repository, so commits go in the order in which they were first measured.
_RANKINGS = {
    "commit": "min(measured_at), min(stored_at), min(byte_offset), commit",
    "build": r"try_cast(regexp_extract_all(build, '\d+') AS BIGINT[]), build",
}


@dataclass(frozen=True)
class TimedRun:
    id: str
    log_id: str
    line: int
    at: datetime
    commit: str | None
    build: str | None
    value: float

    @property
    def code(self) -> str | None:
        """What was measured, in words."""
        commit = self.commit and f"commit {short_commit(self.commit)}"
        build = self.build and f"build {self.build}"
        return f"{commit} ({build})" if commit and build else commit or build


@dataclass(frozen=True)
class Timeline:
    workspace: Workspace
    selection: Selection
    order: Order = "time"

    def source(self, metrics: Collection[str] = METRICS) -> tuple[str, list[object]]:
        """The measurements that a history may hold, excluded ones too, with their `rank`."""
        condition, parameters = self.selection.sql()
        rows, all_rows = (f"(FROM {history_rows_sql(own)} WHERE {condition})" for own in (metrics, METRICS))
        if self.order == "time":
            return f"(SELECT *, 0 AS rank FROM {rows})", parameters
        ranks = f"""(SELECT {self.order}, row_number() OVER (ORDER BY {_RANKINGS[self.order]}) AS rank
            FROM {all_rows} GROUP BY {self.order})"""
        return f"(FROM {rows} JOIN {ranks} USING ({self.order}))", parameters * 2

    def parts(self) -> tuple[str, list[object]]:
        """What each log adds to each series of the view. The cache has it, unless the view cuts through logs."""
        if self.order != "time" or self.selection.cuts_through_logs:
            source, parameters = self.source()
            return f"({parts_sql(source)})", parameters
        condition, parameters = self.selection.sql()
        names = ", ".join(column for column in FACETS.values() if column not in ("log_id", "label", "commit"))
        cohorts = f"(SELECT cohort, shape, {names} FROM cohorts)"
        return (
            f"(SELECT series_parts.* FROM series_parts JOIN {cohorts} USING (cohort) WHERE {condition})",
            parameters,
        )

    def columns(
        self, expressions: str, series: Collection[int], condition: str = "true", since: Since | None = None
    ) -> Columns:
        """In order. `since` gives a time for each of the series, and their earlier runs are left out."""
        starts = since or dict.fromkeys(series, EARLIEST)
        metrics, around = self._around(series, min(starts.values()))
        source, parameters = self.source(metrics)
        return self.workspace.columns(
            f"""SELECT {expressions} FROM {source}
                JOIN (SELECT unnest(?::UBIGINT[]) AS series, unnest(?::TIMESTAMP[]) AS start) USING (series)
                WHERE {condition} AND measured_at >= start AND {around}
                ORDER BY series, rank, measured_at, stored_at, byte_offset, position, hash(id)""",
            [*parameters, list(starts), list(starts.values())],
        )

    def runs(self, handles: Iterable[int], since: Since) -> dict[tuple[int, int], TimedRun]:
        """By series and handle, which is a hash of the id and cheaper to fetch."""
        metrics, around = self._around(since, min(since.values()))
        condition, parameters = self.selection.sql()
        rows = self.workspace.rows(
            f"""SELECT series, hash(id) AS handle, {RUN_SQL} FROM {measurements_sql(metrics)}
                WHERE hash(id) IN (SELECT unnest(?::UBIGINT[])) AND {around} AND {condition}""",
            [list(handles), *parameters],
        )
        return {(row.pop("series"), row.pop("handle")): TimedRun(**row) for row in rows}

    def _around(self, series: Collection[int], start: datetime) -> tuple[list[str], str]:
        """These series' metrics, and a condition on stored columns that spares the reading of most other runs."""
        (row,) = self.workspace.rows(
            """SELECT list(DISTINCT cohort || '::UBIGINT') AS cohorts, list(DISTINCT metric) AS metrics
               FROM series_parts WHERE series IN (SELECT unnest(?::UBIGINT[]))""",
            [list(series)],
        )
        if not row["cohorts"]:
            return [], "false"
        return row[
            "metrics"
        ], f"cohort IN ({', '.join(row['cohorts'])}) AND measured_at >= '{start}'::TIMESTAMP"


def short_commit(commit: str) -> str:
    return commit[:10] if len(commit) >= 40 else commit

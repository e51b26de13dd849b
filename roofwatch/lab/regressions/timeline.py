"""The runs of a view, lined up by commit, time or build."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from ingest.records.arrays import Columns
from ingest.records.base import DIRTY
from roofwatch.lab.cache.series_parts import history_rows_sql, parts_sql
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.metrics import METRICS
from roofwatch.lab.selection import FACETS, Selection

Order = Literal["commit", "time", "build"]
ORDERS: tuple[Order, ...] = get_args(Order)
DEFAULT_ORDER = ORDERS[0]

EARLIEST_TIME = datetime(1, 1, 2)  # noqa: DTZ001 - stored times have no zone
PLACE_SQL = "placed_at, rank, measured_at"
RUN_SQL = "id, log_id, line, measured_at AS at, commit, build, value, placed_at, rank"
_BUILD_RANKS = r"""(
    SELECT build, row_number() OVER (ORDER BY try_cast(regexp_extract_all(build, '\d+') AS BIGINT[]), build) AS rank
    FROM log_commits WHERE build IS NOT NULL GROUP BY build)"""
# Each gives `rows` their place. A run that names no commit goes by its time.
_PLACED: dict[Order, str] = {
    "commit": """(SELECT * REPLACE (coalesce(placed_at, measured_at) AS placed_at, coalesce(rank, 0) AS rank)
        FROM {rows} LEFT JOIN commit_places USING (commit))""",
    "time": "(SELECT *, measured_at AS placed_at, 0 AS rank FROM {rows})",
    "build": f"(SELECT *, '{EARLIEST_TIME}'::TIMESTAMP AS placed_at FROM {{rows}} JOIN {_BUILD_RANKS} USING (build))",
}


class Place(NamedTuple):
    """It sorts runs as a timeline does. The runs of one commit differ in the last field alone."""

    placed_at: datetime
    rank: int
    measured_at: datetime


class KnownCommit(NamedTuple):
    subject: str | None = None
    number: int | None = None  # along the main line
    on_branch: bool = False


EARLIEST = Place(EARLIEST_TIME, 0, EARLIEST_TIME)
Since = Mapping[int, Place]  # by series


@dataclass(frozen=True)
class TimedRun:
    id: str
    log_id: str
    line: int
    at: datetime
    commit: str | None
    build: str | None
    value: float
    placed_at: datetime
    rank: int

    @property
    def place(self) -> Place:
        return Place(self.placed_at, self.rank, self.at)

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
    order: Order = DEFAULT_ORDER

    @property
    def name(self) -> str:
        """Gives the name of its results in the cache. It is empty for the whole store in the usual order."""
        if self.order == "build":  # a new build renumbers the others
            builds = self.workspace.value(f"SELECT hash(list(build ORDER BY rank)) FROM {_BUILD_RANKS}")
            return f"{self.selection} builds {builds}"
        return "" if self == Timeline(self.workspace, Selection()) else f"{self.selection} {self.order}"

    def placed(self, rows: str) -> str:
        """A relation with `commit`, `build` and `measured_at`, with the columns of a `Place` added."""
        return _PLACED[self.order].replace("{rows}", rows)

    def source(self, metrics: Collection[str] = METRICS) -> tuple[str, list[object]]:
        """The measurements that a history may hold, excluded ones too, with their places."""
        condition, parameters = self.selection.sql()
        return self.placed(f"(FROM {history_rows_sql(metrics)} WHERE {condition})"), parameters

    def parts(self) -> tuple[str, list[object]]:
        """What each log adds to each series of the view. The cache has it, unless the view cuts through logs."""
        if self.order == "build" or self.selection.cuts_through_logs:
            source, parameters = self.source()
            return f"({parts_sql(source)})", parameters
        condition, parameters = self.selection.sql()
        names = ", ".join(column for column in FACETS.values() if column not in ("log_id", "label", "commit"))
        identity_ids = f"(SELECT identity_id, shape, {names} FROM identities)"
        return (
            f"(SELECT series_parts.* FROM series_parts JOIN {identity_ids} USING (identity_id) WHERE {condition})",
            parameters,
        )

    def columns(
        self, expressions: str, series: Collection[int], condition: str = "true", since: Since | None = None
    ) -> Columns:
        """Gives the rows in order.

        `since` gives a place for each of the series, and their earlier runs are left out.
        """
        starts = since or dict.fromkeys(series, EARLIEST)
        metrics, around = self._around(series, min(starts.values()))
        source, parameters = self.source(metrics)
        return self.workspace.columns(
            f"""SELECT {expressions} FROM {source} JOIN (
                    SELECT unnest(?::UBIGINT[]) AS series, unnest(?::TIMESTAMP[]) AS start,
                        unnest(?::BIGINT[]) AS start_rank, unnest(?::TIMESTAMP[]) AS start_time) USING (series)
                WHERE {condition} AND {around} AND ({PLACE_SQL}) >= (start, start_rank, start_time)
                ORDER BY series, {PLACE_SQL}, stored_at, byte_offset, position, hash(id)""",
            [*parameters, list(starts), *map(list, zip(*starts.values(), strict=True))],
        )

    def runs(self, handles: Iterable[int], since: Since) -> dict[tuple[int, int], TimedRun]:
        """Gives them by series and handle, which is a hash of the id and cheaper to fetch."""
        metrics, around = self._around(since, min(since.values()))
        source, parameters = self.source(metrics)
        rows = self.workspace.rows(
            f"""SELECT series, hash(id) AS handle, {RUN_SQL} FROM {source}
                WHERE hash(id) IN (SELECT unnest(?::UBIGINT[])) AND {around}""",
            [*parameters, list(handles)],
        )
        return {(row.pop("series"), row.pop("handle")): TimedRun(**row) for row in rows}

    def commits_before(self, commits: Collection[str]) -> dict[tuple[str | None, str], str | None]:
        """Gives, by runtime and commit, the one before it that any machine has measured with that runtime."""
        rows = self.workspace.rows(
            """SELECT runtime, commit, lag(commit) OVER (PARTITION BY runtime ORDER BY placed_at, rank) AS before
               FROM (SELECT DISTINCT commit, unnest(runtimes) AS runtime FROM log_commits WHERE NOT on_branch)
               JOIN commit_places USING (commit) QUALIFY commit IN (SELECT unnest(?::VARCHAR[]))""",
            [list(commits)],
        )
        return {(row["runtime"], row["commit"]): row["before"] for row in rows}

    @property
    def commits(self) -> dict[str | None, KnownCommit]:
        """Gives those of which more is known than their name."""
        query = """SELECT commit, min(subject) AS subject, min(number) AS number, bool_or(on_branch) AS on_branch
            FROM log_commits WHERE subject IS NOT NULL OR number IS NOT NULL OR on_branch GROUP BY commit"""
        return self.workspace.memo.get(
            "known commits",
            lambda: {row.pop("commit"): KnownCommit(**row) for row in self.workspace.rows(query)},
        )

    def _around(self, series: Collection[int], start: Place) -> tuple[list[str], str]:
        """These series' metrics, and a condition on stored columns that spares the reading of most other runs."""
        (row,) = self.workspace.rows(
            """SELECT list(DISTINCT identity_id || '::UBIGINT') AS identity_ids, list(DISTINCT metric) AS metrics,
                   (SELECT min(first_at) FROM log_commits JOIN commit_places USING (commit)
                       WHERE placed_at >= ?) AS first_at
               FROM series_parts WHERE series IN (SELECT unnest(?::UBIGINT[]))""",
            [start.placed_at, list(series)],
        )
        if not row["identity_ids"]:
            return [], "false"
        identity_ids, earliest = (
            ", ".join(row["identity_ids"]),
            min(start.placed_at, row["first_at"] or start.placed_at),
        )
        return row["metrics"], f"identity_id IN ({identity_ids}) AND measured_at >= '{earliest}'::TIMESTAMP"


def short_commit(commit: str) -> str:
    return commit[:10] + DIRTY * commit.endswith(DIRTY) if len(commit) >= 40 else commit

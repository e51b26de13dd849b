"""The runs of a view, lined up by time, commit or build."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.verdicts import Columns
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.measurements import MEASUREMENTS

Order = Literal["time", "commit", "build"]
ORDERS: tuple[Order, ...] = get_args(Order)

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

    def source(self) -> tuple[str, list[object]]:
        """The measurements that a history may hold, excluded ones too, with their `rank`."""
        condition, parameters = self.selection.sql()
        rows = f"(FROM {MEASUREMENTS} WHERE NOT (overlapped OR is_quoted) AND {condition})"
        if self.order == "time":
            return f"(SELECT *, 0 AS rank FROM {rows})", parameters
        ranks = f"""(SELECT {self.order}, row_number() OVER (ORDER BY {_RANKINGS[self.order]}) AS rank
            FROM {rows} GROUP BY {self.order})"""
        return f"(FROM {rows} JOIN {ranks} USING ({self.order}))", parameters * 2

    def columns(self, expressions: str, series: Iterable[int], condition: str = "true") -> Columns:
        source, parameters = self.source()
        return self.workspace.columns(
            f"""SELECT {expressions} FROM {source}
                WHERE {condition} AND series IN (SELECT unnest(?::UBIGINT[]))
                ORDER BY series, rank, measured_at, stored_at, byte_offset, position, hash(id)""",
            [*parameters, list(series)],
        )

    def runs(self, handles: Iterable[int]) -> dict[tuple[int, int], TimedRun]:
        """By series and handle, which is a hash of the id and cheaper to fetch."""
        rows = self.workspace.rows(
            f"""SELECT series, hash(id) AS handle, {RUN_SQL} FROM {MEASUREMENTS}
                WHERE hash(id) IN (SELECT unnest(?::UBIGINT[]))""",
            [list(handles)],
        )
        return {(row.pop("series"), row.pop("handle")): TimedRun(**row) for row in rows}


def short_commit(commit: str) -> str:
    return commit[:10] if len(commit) >= 40 else commit

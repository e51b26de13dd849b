"""The runs that one side of a comparison holds, by series."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ingest.intake import Skipped
from roofwatch.diagnose.workloads import TypicalCounts
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.sides import Side
from roofwatch.lab.metrics import DESCRIPTION_SQL, METRICS, measurements_sql
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.selection import Selection
from roofwatch.stats.difference import Invocations, without_stray_repetitions

DETAILED_RUNS = 5  # with more invocations than this, their repetitions add nothing
LISTED_RUNS = 50


class RequestCounts(NamedTuple):
    """These are the counts of a series' load tests together."""

    succeeded: int = 0
    failed: int | None = None  # None: the tool does not print it

    @property
    def failed_share(self) -> float:
        return self.failed / (self.succeeded + self.failed) if self.failed else 0


@dataclass(frozen=True)
class Group:
    """One side's runs of one series."""

    series: Series
    invocations: Invocations
    workload: TypicalCounts
    ceiling_tps: float | None
    step_share: float  # of its profile's time, or 1
    newest_id: str
    handles: frozenset[int]  # hashes of the ids of up to LISTED_RUNS runs
    rounding: float  # of the printed figure, relative
    requests: RequestCounts = field(default_factory=RequestCounts)


class _Invocation(NamedTuple):
    value: float
    spread: float | None  # of its repetitions, relative
    repetitions: Sequence[float] = ()
    strays: int = 0
    rounding: float = 0


@dataclass(frozen=True)
class SideInput:
    """A side, and where its runs are."""

    name: str
    workspace: Workspace
    side: Side = field(default_factory=Side)
    selection: Selection = field(default_factory=Selection)
    notes: tuple[str, ...] = ()  # on what could not be read
    skipped: tuple[Skipped, ...] = ()  # files that gave no measurement

    def groups(self) -> list[Group]:
        return self.workspace.memo.get(("groups", self.side, self.selection), self._fetch_groups)

    def by_prompt(self, keys: list[int]) -> dict[int, dict[object, Group]]:
        """These series, each split by the exact length of the prompt."""
        groups: dict[int, dict[object, Group]] = {key: {} for key in keys}
        for row in self._aggregated(keys, "series, tokens") if keys else ():
            groups[row["series"]][row["most_tokens"]] = _group(Series.of(row, self.workspace), row, [])
        return groups

    def overlapped(self) -> int:
        """Requests left out because others ran at the same time."""
        held, parameters = self._held()
        return int(self.workspace.value(f"SELECT count(*) FROM runs WHERE overlapped AND {held}", parameters))

    def _fetch_groups(self) -> list[Group]:
        rows, runs = self._aggregated(None, "series"), {}
        if detailed := [row for row in rows if row["count"] <= DETAILED_RUNS and row["has_repetitions"]]:
            keys, metrics = [row["series"] for row in detailed], {row["metric"] for row in detailed}
            source, parameters = self._measurements(keys, metrics)
            query = f"SELECT series, list(struct_pack(value, samples, stddev, details)) AS runs {source} GROUP BY 1"
            runs = {row["series"]: row["runs"] for row in self.workspace.rows(query, parameters)}
        groups = [_group(Series.of(row, self.workspace), row, runs.get(row["series"], [])) for row in rows]
        requests = self._requests(
            {group.series.metric.name for group in groups if group.series.metric.is_of_load}
        )
        return [
            replace(one, requests=requests[one.series.key]) if one.series.key in requests else one
            for one in groups
        ]

    def _requests(self, metrics: set[str]) -> dict[int, RequestCounts]:
        source, parameters = self._measurements(None, metrics)
        query = f"""SELECT series, coalesce(sum(requests), 0) AS succeeded, sum(failed_requests) AS failed
            FROM loads JOIN (SELECT id, series {source}) USING (id) GROUP BY series"""
        rows = self.workspace.rows(query, parameters) if metrics else ()
        return {row["series"]: RequestCounts(row["succeeded"], row["failed"]) for row in rows}

    def _aggregated(self, keys: list[int] | None, grouping: str) -> list[dict[str, Any]]:
        source, parameters = self._measurements(keys, stored_metrics(self.workspace))
        columns = self.workspace.columns(
            f"""SELECT {DESCRIPTION_SQL}, list(value) AS values, min(hash(id), {LISTED_RUNS}) AS handles,
                    geomean(nullif(tokens, 0)) AS typical_tokens, avg(depth) AS typical_depth,
                    avg(ceiling_tps) AS ceiling_tps, avg(coalesce(step_share, 1)) AS step_share,
                    max_by(id, measured_at) AS newest_id,
                    bool_or(len(samples) > 0 OR stddev IS NOT NULL OR details IS NOT NULL) AS has_repetitions
                {source} GROUP BY {grouping}
                ORDER BY min(stored_at), min(byte_offset), min(position), metric""",
            parameters,
        )
        cells = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in cells]

    def _measurements(self, keys: list[int] | None, metrics: set[str]) -> tuple[str, list[object]]:
        held, parameters = self._held()
        # A quoted row belongs to the saved run that labels it, and not to the log that quotes it.
        is_by_label = any(kind in ("label", "run") for kind, _ in self.side.terms)
        source = f"""FROM {measurements_sql(metrics)}
            WHERE {held} AND NOT overlapped AND ({is_by_label} OR NOT is_quoted)"""
        if keys is None:
            return source, parameters
        return f"{source} AND series IN (SELECT unnest(?::UBIGINT[]))", [*parameters, keys]

    def _held(self) -> tuple[str, list[object]]:
        (own, values), (condition, parameters) = self.side.sql(), self.selection.sql()
        return f"NOT excluded AND {own} AND {condition}", values + parameters


def stored_metrics(workspace: Workspace) -> set[str]:
    """Those of any series, and kernel time for quoted rows. A branch's run or a watched one may have any."""
    query = """SELECT EXISTS (FROM log_commits WHERE on_branch)
        OR EXISTS (FROM runs_by_identity WHERE watched IS NOT NULL)"""
    if workspace.memo.get("has runs in no history", lambda: workspace.value(query)):
        return set(METRICS)
    rows = workspace.memo.get("metrics", lambda: workspace.rows("SELECT DISTINCT metric FROM series_parts"))
    return {"time_ms", *(row["metric"] for row in rows)}


def _group(series: Series, row: dict[str, Any], runs: list[dict[str, Any]]) -> Group:
    invocations = [_of_kernel(run) if run["details"] else _of_run(run) for run in runs]
    values = np.array([one.value for one in invocations] or row["values"])
    if series.metric.name == "load_ms":  # a process prints its one load with every run
        values = np.unique(values)
    lists_all = all(one.repetitions for one in invocations)
    return Group(
        series=series,
        invocations=Invocations(
            np.sort(values),
            spreads=[one.spread for one in invocations if one.spread],
            repetitions=[rate for one in invocations for rate in one.repetitions if lists_all],
            stray_repetitions=sum(one.strays for one in invocations),
        ),
        workload=TypicalCounts(row["typical_tokens"] or math.nan, row["typical_depth"] or 0),
        ceiling_tps=row["ceiling_tps"],
        step_share=row["step_share"],
        newest_id=row["newest_id"],
        handles=frozenset(row["handles"].tolist()),
        rounding=max((one.rounding for one in invocations), default=0),
    )


def _of_run(run: dict[str, Any]) -> _Invocation:
    value, samples = run["value"], run["samples"] or ()
    if len(samples) < 2:
        return _Invocation(value, run["stddev"] and run["stddev"] / value)
    kept = without_stray_repetitions(np.array(samples))
    strays = len(samples) - len(kept)
    spread = float(np.log(kept).std(ddof=1))
    return _Invocation(float(kept.mean()) if strays else value, spread, samples, strays)


def _of_kernel(run: dict[str, Any]) -> _Invocation:
    """Its time is a median, which the quartiles describe better than the deviation does."""
    time_ms, details = run["value"], json.loads(run["details"])
    iqr_ms = details.get("iqr_ms")
    if iqr_ms is None and len(samples := details.get("samples_ms", ())) > 1:
        iqr_ms = float(np.ptp(np.percentile(samples, [25, 75])))
    deviation_ms = iqr_ms / 1.349 if iqr_ms else details.get("stddev_ms")
    # Slow rounds stretch the upper quartile alone, and the lower lies no further off than the fastest round.
    if deviation_ms and 0 < details.get("min_ms", 0) < time_ms:
        deviation_ms = min(deviation_ms, (time_ms - details["min_ms"]) / 0.6745)
    rounding = details.get("resolution_ms", 0) / time_ms
    return _Invocation(time_ms, deviation_ms and deviation_ms / time_ms, rounding=rounding)

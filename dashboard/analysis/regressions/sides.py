"""One side of a comparison: how it is named, and the samples that it holds."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dashboard.analysis.regressions.measurements import MEASUREMENTS
from dashboard.analysis.regressions.noise import Floats
from dashboard.analysis.regressions.series import DESCRIPTION_SQL, Series
from dashboard.analysis.regressions.verdicts import Sample, without_stray_repetitions
from dashboard.analysis.regressions.workloads import Workload
from dashboard.analysis.selection import Selection
from dashboard.analysis.wording import counted
from dashboard.analysis.workspace import Workspace
from ingest.errors import UnusableInput

# What a side can be made of, and its column in the workspace.
KINDS = {"label": "label", "commit": "commit", "build": "build", "log": "log_id", "run": "id"}
SHORTEST_COMMIT = 6
DETAILED_RUNS = 5  # with more invocations than this, their repetitions add nothing
_STORED = " UNION ALL ".join(
    f"SELECT {', '.join(KINDS.values())}, measured_at, stored_at, excluded, model, quant, device, backend, "
    f"runtime, setup_id FROM {table}"
    for table in ("runs", "kernels")
)


@dataclass(frozen=True)
class Side:
    """The runs and kernels that have any of these values. With none, all of them."""

    kind: str = "log"
    values: tuple[str, ...] = ()

    @classmethod
    def from_terms(cls, terms: Iterable[str]) -> Self | None:
        """From a link's `label:nightly`. None if there are no terms."""
        pairs = [term.partition(":")[::2] for term in terms if term]
        if not pairs:
            return None
        kinds = {kind for kind, _ in pairs}
        if len(kinds) > 1 or not kinds <= KINDS.keys():
            raise UnusableInput(f"A side is made of one of {', '.join(KINDS)}, written as in label:nightly.")
        return cls(pairs[0][0], tuple(value for _, value in pairs))

    @property
    def terms(self) -> list[str]:
        return [f"{self.kind}:{value}" for value in self.values]

    def name(self, workspace: Workspace) -> str:
        if self.kind == "run" or len(self.values) > 3:
            return counted(len(self.values), f"chosen {self.kind}")
        if self.kind == "log":
            return " and ".join(map(workspace.log_name, self.values))
        return f"{self.kind} {' and '.join(self.values)}"

    def sql(self) -> tuple[str, list[object]]:
        if not self.values:
            return "true", []
        return f"{KINDS[self.kind]} IN (SELECT unnest(?))", [list(self.values)]

    def missing(self, workspace: Workspace, selection: Selection) -> list[str]:
        """Its values that nothing stored has."""
        (own, values), (condition, parameters) = self.sql(), Selection(as_of=selection.as_of).sql()
        query = f"SELECT DISTINCT {KINDS[self.kind]} AS value FROM ({_STORED}) WHERE {own} AND {condition}"
        found = {row["value"] for row in workspace.rows(query, values + parameters)}
        return [value for value in self.values if value not in found]


def choices(workspace: Workspace, selection: Selection, kind: str) -> list[str]:
    """The labels, commits, builds or log ids in a view, newest first."""
    (condition, parameters), column = selection.sql(), KINDS[kind]
    query = f"""SELECT {column} AS value FROM ({_STORED}) WHERE {column} IS NOT NULL AND {condition}
        GROUP BY ALL ORDER BY max(measured_at) DESC, value DESC"""
    return workspace.remembered(
        ("side choices", selection, kind), lambda: workspace.columns(query, parameters)["value"].tolist()
    )


def stored_side(workspace: Workspace, word: str) -> Side:
    """The label, commit or build that a word names. `label:WORD` and the like say which."""
    kind, colon, value = word.partition(":")
    if colon and kind in ("log", "run"):
        sides = [side for side in [Side(kind, (value,))] if not side.missing(workspace, Selection())]
    else:
        kinds, value = ([kind], value) if colon and kind in KINDS else (["label", "commit", "build"], word)
        sides = [Side(kind, values) for kind in kinds if (values := _spellings(workspace, kind, value))]
    if len(sides) > 1:
        forms = " or ".join(f"{side.kind}:{word}" for side in sides)
        raise UnusableInput(f"{word!r} names more than one thing in the store. Write {forms}.")
    if not sides:
        newest = [
            f" Newest {kind}s: {', '.join(known[:5])}."
            for kind in ("label", "commit", "build")
            if (known := choices(workspace, Selection(), kind))
        ]
        raise UnusableInput(
            f"{word!r} is no file or folder, and no label, commit or build in the store.{''.join(newest)}"
        )
    return sides[0]


def _spellings(workspace: Workspace, kind: str, word: str) -> tuple[str, ...]:
    known, folded = choices(workspace, Selection(), kind), word.strip().casefold()
    if kind == "build":
        return tuple(build for build in known if build.casefold().lstrip("bv") == folded.lstrip("bv"))
    if kind == "commit" and _is_hash(folded):
        # Tools print a hash at different lengths.
        hashes = [c for c in known if _is_hash(c.lower()) and c.lower().startswith(folded[: len(c)])]
        longest = max(hashes, key=len, default="").lower()
        if all(longest.startswith(commit.lower()) for commit in hashes):
            return tuple(hashes)
        if word not in known:
            raise UnusableInput(f"More than one commit starts with {word!r}. Give more of it.")
    return (word,) if word in known else tuple(value for value in known if value.casefold() == folded)


def _is_hash(text: str) -> bool:
    return len(text) >= SHORTEST_COMMIT and not text.strip("0123456789abcdef")


@dataclass(frozen=True)
class Group:
    """One side's runs of one series."""

    series: Series
    sample: Sample
    workload: Workload
    ceiling_tps: float | None
    newest_id: str
    handles: Any  # a hash of each run's id
    stray_repetitions: int
    rounding: float  # of the printed figure, relative


def groups_of(workspace: Workspace, side: Side, selection: Selection) -> tuple[list[Group], int]:
    """Also counts the figures left out because other requests ran at the same time."""
    (own, values), (condition, parameters) = side.sql(), selection.sql()
    source = f"FROM {MEASUREMENTS} WHERE NOT excluded AND {own} AND {condition}"
    # A quoted row belongs to the saved run that labels it, and not to the log that quotes it.
    counts = "NOT overlapped" + ("" if side.kind in ("label", "run") else " AND NOT is_quoted")
    columns = workspace.columns(
        f"""SELECT {DESCRIPTION_SQL}, list(value) AS values, list(hash(id)) AS handles,
                geomean(greatest(tokens, 1)) FILTER (tokens > 0) AS tokens, avg(depth) AS depth,
                geomean(ceiling_tps) AS ceiling_tps, min((stored_at, byte_offset, position)) AS place,
                max_by(id, (measured_at, byte_offset)) AS newest_id
            {source} AND {counts} GROUP BY series ORDER BY place, metric""",
        values + parameters,
    )
    lists = {name: columns.pop(name) for name in ("values", "handles", "place")}  # type: ignore[attr-defined]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()))]
    details = {
        row["series"]: row["runs"]
        for row in workspace.rows(
            f"""SELECT series, list(struct_pack(value, samples, stddev, details)) AS runs {source} AND {counts}
                AND series IN (SELECT unnest(?::UBIGINT[])) GROUP BY series""",
            [*values, *parameters, [row["series"] for row in rows if row["count"] <= DETAILED_RUNS]],
        )
    }
    groups = [
        _group(Series.of(row, workspace), row, own_values, handles, details.get(row["series"], []))
        for row, own_values, handles in zip(rows, lists["values"], lists["handles"], strict=True)
    ]
    return groups, workspace.value(f"SELECT count(DISTINCT id) {source} AND overlapped", values + parameters)


def _group(
    series: Series, row: dict[str, Any], values: Floats, handles: Any, runs: list[dict[str, Any]]
) -> Group:
    invocations = [_invocation(run) for run in runs]
    return Group(
        series=series,
        sample=Sample(
            np.array([one.value for one in invocations]) if invocations else np.asarray(values),
            [one.spread for one in invocations if one.spread],
        ),
        workload=Workload(row["tokens"] or math.nan, row["depth"] or 0),
        ceiling_tps=row["ceiling_tps"],
        newest_id=row["newest_id"],
        handles=handles,
        stray_repetitions=sum(one.strays for one in invocations),
        rounding=max((one.rounding for one in invocations), default=0),
    )


@dataclass(frozen=True)
class _Invocation:
    value: float
    spread: float | None  # of its repetitions, relative
    strays: int = 0
    rounding: float = 0


def _invocation(run: dict[str, Any]) -> _Invocation:
    value = run["value"]
    if run["details"] is not None:
        # A kernel's time is already a median, so the quartiles describe it better than the deviation.
        details = json.loads(run["details"])
        samples = details.get("samples_ms", ())
        quartiles = np.subtract(*np.percentile(samples, [75, 25])) if len(samples) > 3 else None
        width = details.get("iqr_ms", quartiles)
        deviation = width / 1.349 if width else details.get("stddev_ms")
        return _Invocation(value, deviation and deviation / value, 0, details.get("resolution_ms", 0) / value)
    if len(samples := run["samples"] or ()) > 1:
        kept = without_stray_repetitions(np.array(samples))
        strays = len(samples) - len(kept)
        return _Invocation(float(kept.mean()) if strays else value, float(np.log(kept).std(ddof=1)), strays)
    return _Invocation(value, run["stddev"] and run["stddev"] / value)

"""How each set-up stands against its prediction."""

import math
from dataclasses import dataclass
from functools import partial

from roofwatch.diagnose.runs.run_set import PHASES, PREDICTED_SPEEDS, PhaseName
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.by_setup import Rows, rows_by_setup
from roofwatch.lab.queries.counts import run_counts
from roofwatch.lab.selection import Selection


@dataclass(frozen=True)
class Overview:
    runs: int
    flagged_runs: int
    setups: int
    kernels: int
    loads: int
    intervals: int
    typical_runs: dict[PhaseName, Rows]  # each set-up's run with the median share, the lowest share first


def overview(workspace: Workspace, selection: Selection) -> Overview:
    return workspace.remembered(("overview", selection), lambda: _overview(workspace, selection))


def _overview(workspace: Workspace, selection: Selection) -> Overview:
    (condition, parameters), (counted, values) = selection.sql(), run_counts(selection)
    (totals,) = workspace.rows(
        f"""SELECT coalesce(sum(runs), 0) AS runs, coalesce(sum(runs) FILTER (flagged), 0) AS flagged_runs,
                count(DISTINCT canonical_setup) AS setups
            FROM {counted}""",
        values,
    )
    return Overview(
        **totals,
        **{
            table: workspace.value(
                f"SELECT count(*) FROM {table} WHERE NOT excluded AND {condition}", parameters
            )
            for table in ("kernels", "loads", "intervals")
        },
        typical_runs={phase: _typical_runs(workspace, selection, phase) for phase in PHASES},
    )


def _typical_runs(workspace: Workspace, selection: Selection, phase: PhaseName) -> Rows:
    runs = rows_by_setup(workspace, f"typical {phase}", selection, partial(_typical_sql, phase))
    return sorted(runs, key=lambda run: (run["share"] or math.inf, run["title"], run["canonical_setup"]))


def _measured_sql(phase: PhaseName, condition: str) -> str:
    """In single precision, as a prediction's last digit depends on the batch, and must not pick the typical run."""
    return f"""(SELECT *, if({phase}_skip_reason = 0, ({phase}_tps / {phase}_expected_tps)::FLOAT, NULL) AS share,
                    {phase}_flagged AS is_flagged
                FROM runs WHERE {phase}_tps IS NOT NULL AND NOT excluded AND {condition})"""


def _typical_sql(phase: PhaseName, condition: str) -> str:
    """Without a prediction, the typical run is the one with the median rate."""
    speeds = ("tps", *PREDICTED_SPEEDS)
    return f"""
        WITH measured AS NOT MATERIALIZED {_measured_sql(phase, condition)},
        middles AS (
            SELECT canonical_setup, count(*) AS runs, count(*) FILTER (is_flagged) AS flagged,
                quantile_disc(share, 0.5) AS share, quantile_disc({phase}_tps, 0.5) FILTER (share IS NULL) AS tps
            FROM measured GROUP BY canonical_setup)
        SELECT DISTINCT ON (canonical_setup) canonical_setup, id, title, settings, runtime, backend, runs, middles.flagged, middles.share,
            {", ".join(f"{phase}_{speed} AS {speed}" for speed in speeds)}
        FROM measured JOIN middles USING (canonical_setup)
        WHERE if(middles.share IS NULL, {phase}_tps = middles.tps, measured.share = middles.share)
        ORDER BY canonical_setup, id"""

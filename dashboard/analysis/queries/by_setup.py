"""Queries that read every run of a set-up, such as medians. The cache keeps each set-up's rows until it changes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dashboard.analysis.cache.results import Kept, Method, Piece
from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection

Rows = list[dict[str, Any]]

BATCH_RUNS = 10_000_000  # each batch scans every run, and a median holds 8 bytes of each

_SETUPS = """
    SELECT alike AS key, bit_xor(version) AS version, sum(count)::BIGINT AS count, list(cohort) AS cohorts
    FROM (SELECT alike, cohort, bit_xor(hash(hash(version, cohort, format, label))) AS version, sum(count) AS count
          FROM contents JOIN held_logs USING (log_id) JOIN cohorts USING (cohort)
          WHERE kind = 'runs' AND is_judged AND {} GROUP BY alike, cohort)
    GROUP BY alike ORDER BY alike"""


def rows_by_setup(workspace: Workspace, name: str, selection: Selection, query: Callable[[str], str]) -> Rows:
    """`query` is given a condition on `runs`, to use once. Its rows have `alike`, and only what JSON can hold."""
    condition, parameters = selection.sql()

    def compute(setups: list[Piece], _: Mapping[int, Rows]) -> dict[int, Rows]:
        cohorts = ", ".join(f"{cohort}::UBIGINT" for setup in setups for cohort in setup["cohorts"])
        rows: dict[int, Rows] = {setup["key"]: [] for setup in setups}
        for row in workspace.rows(query(f"cohort IN ({cohorts}) AND {condition}"), parameters):
            rows[row["alike"]].append(row)
        return rows

    of_logs, values = replace(selection, commit=(), since=None, until=None, as_of=None).sql()
    view = "" if selection == Selection() else repr(selection)
    kept = Kept(name, Rows, BATCH_RUNS).of(
        workspace, view, (_SETUPS.format(of_logs), values), [Method(compute)]
    )
    return [row for _, rows in kept for row in rows or ()]

"""Queries that read every run of a set-up, such as medians. The cache keeps each set-up's rows until it changes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from roofwatch.lab.cache.results import CachedResults, Method, Shard
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

Rows = list[dict[str, Any]]

BATCH_RUNS = 10_000_000  # each batch scans every run, and a median holds 8 bytes of each

_SETUPS = """
    SELECT canonical_setup AS key, bit_xor(version) AS version, sum(count)::BIGINT AS count, list(identity_id) AS identity_ids
    FROM (SELECT canonical_setup, identity_id, bit_xor(hash(hash(version, identity_id, format, label))) AS version, sum(count) AS count
          FROM contents JOIN held_logs USING (log_id) JOIN identities USING (identity_id)
          WHERE kind = 'runs' AND is_judged AND {} GROUP BY canonical_setup, identity_id)
    GROUP BY canonical_setup ORDER BY canonical_setup"""


def rows_by_setup(workspace: Workspace, name: str, selection: Selection, query: Callable[[str], str]) -> Rows:
    """`query` is given a condition on `runs`, to use once. Its rows have `canonical_setup`, and only what JSON can hold."""
    condition, parameters = selection.sql()

    def compute(setups: list[Shard], _: Mapping[int, Rows]) -> dict[int, Rows]:
        identity_ids = ", ".join(
            f"{identity_id}::UBIGINT" for setup in setups for identity_id in setup["identity_ids"]
        )
        rows: dict[int, Rows] = {setup["key"]: [] for setup in setups}
        for row in workspace.rows(query(f"identity_id IN ({identity_ids}) AND {condition}"), parameters):
            rows[row["canonical_setup"]].append(row)
        return rows

    of_logs, values = replace(selection, commit=(), since=None, until=None, as_of=None).sql()
    view = "" if selection == Selection() else repr(selection)
    kept = CachedResults(name, Rows, BATCH_RUNS).of(
        workspace, view, (_SETUPS.format(of_logs), values), [Method(compute)]
    )
    return [row for _, rows in kept for row in rows or ()]

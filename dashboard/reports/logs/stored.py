"""Stored logs, and the measurements of one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.records import count_in, measurements_in
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.wording import some_of
from dashboard.reports.document import Block, Column, Link, Table
from dashboard.reports.runs.parsed import kernel_table, run_table
from ingest.records import MEASUREMENT_KINDS
from ingest.records.kernel import KERNELS
from ingest.records.run import RUNS

MOST_ROWS_SHOWN = 300


def log_table(logs: Sequence[dict[str, Any]]) -> Table:
    kinds = [kind.name for kind in MEASUREMENT_KINDS if any(log[kind.name] for log in logs)]
    return Table(
        "logs",
        [
            Column("Log"),
            Column("Details", "link"),
            Column("Id", "id"),
            Column("Stored (UTC)", "time"),
            *(Column(kind.capitalize(), "count") for kind in kinds),
            Column("Warnings", "count"),
            Column("Format"),
            Column("Label"),
            Column("What ran"),
        ],
        [
            [
                log["title"] + (" (sample)" if log["is_sample"] else ""),
                Link("", "logs", {"log": log["log_id"]}),
                *(log[key] for key in ("log_id", "stored_at", *kinds, "warnings")),
                *(some_of(log[key]) for key in ("formats", "labels", "setups")),
            ]
            for log in logs
        ],
    ).without_empty_columns()


def measurement_tables(workspace: Workspace, selection: Selection) -> list[Block]:
    runs, kernels = (measurements_in(workspace, kind, selection, MOST_ROWS_SHOWN) for kind in (RUNS, KERNELS))
    for run in runs:
        run["link"] = Link("", "run", {"run": run["id"]})
    for kernel in kernels:
        kernel |= {
            "link": Link("", "kernels", {"kernel": kernel["id"]}),
            "params": json.loads(kernel["params"]),
        }
    for row in (*runs, *kernels):
        row |= {"log": workspace.log_name(row["log_id"]), "excluded": "yes" if row["excluded"] else None}
    stored = {
        "link": Column("Details", "link"),
        "label": Column("Label"),
        "excluded": Column("Excluded"),
        "id": Column("Id", "id"),
    }
    return [
        replace(block, rows_left_out=count_in(workspace, kind, selection) - len(block.rows))
        for kind, blocks in ((RUNS, run_table(runs, stored)), (KERNELS, kernel_table(kernels, stored)))
        for block in blocks
        if isinstance(block, Table)
    ]

"""Stored logs, and the measurements of one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ingest.records import MEASUREMENT_KINDS
from roofwatch.diagnose.measurements import ALL, Measurements
from roofwatch.present.document import Block, Column, Link, Table
from roofwatch.present.findings import PAGES
from roofwatch.present.records import record_table
from roofwatch.wording import some_of

MOST_ROWS_SHOWN = 300


def log_table(logs: Sequence[dict[str, Any]]) -> Table:
    kinds = [kind for kind in MEASUREMENT_KINDS if any(log[kind.name] for log in logs)]
    return Table(
        "logs",
        [
            Column("Log"),
            Column("Details", "link"),
            Column("Id", "id"),
            Column("What ran"),
            Column("Stored (UTC)", "time"),
            *(Column(f"{kind.noun.capitalize()}s", "count") for kind in kinds),
            Column("Warnings", "count"),
            Column("Format"),
            Column("Label"),
        ],
        [
            [
                log["title"] + (" (sample)" if log["is_sample"] else ""),
                Link("", "logs", {"log": log["log_id"]}),
                *(log["log_id"], some_of(log["setups"]), log["stored_at"]),
                *(log[kind.name] for kind in kinds),
                log["warnings"],
                *(some_of(log[key]) for key in ("formats", "labels")),
            ]
            for log in logs
        ],
    ).without_empty_columns()


def measurement_tables(measured: Measurements) -> list[Block]:
    stored = {
        "link": Column("Details", "link"),
        "label": Column("Label"),
        "excluded": Column("Excluded"),
        "id": Column("Id", "id"),
    }
    tables: list[Block] = []
    for kind in MEASUREMENT_KINDS:
        rows, (_, page, parameter) = measured.rows(kind, ALL, MOST_ROWS_SHOWN), PAGES[kind]
        for row in rows:
            row |= {"log": measured.log_name(row["log_id"]), "excluded": "yes" if row["excluded"] else None}
            row |= {
                "link": Link("", page, {parameter: row["id"]}),
                "params": json.loads(row.get("params", "{}")),
            }
        tables += [
            replace(block, rows_left_out=sum(measured.counts(kind, ALL).values()) - len(block.rows))
            for block in record_table(kind, rows, stored)
            if isinstance(block, Table)
        ]
    return tables

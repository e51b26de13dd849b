"""Logs, identified, predicted and diagnosed: the answer of `roofwatch check`."""

import json
from dataclasses import asdict
from datetime import UTC
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.cohort import PHASES, PhaseName
from dashboard.analysis.queries.diagnosis import diagnose, unjudged
from dashboard.analysis.queries.export import PREDICTED_SPEEDS
from dashboard.analysis.queries.records import measurements_in
from dashboard.analysis.queries.run_detail import run_detail
from dashboard.analysis.queries.selection import Selection
from dashboard.reports.document import Block, Column, Document, Heading, Table, Text
from dashboard.reports.logs.intake import problem_blocks, problems_json
from dashboard.reports.runs.findings import diagnosis_blocks, finding_json, unjudged_blocks
from dashboard.reports.runs.parsed import MEASUREMENT_KEYS, Json, kernel_table, setup_json
from dashboard.reports.runs.verdict import verdict_card
from ingest.intake import Intake
from ingest.records.kernel import KERNELS
from ingest.records.run import RUNS

MOST_ROWS_SHOWN = 40
EVERYTHING = Selection()


def checked_json(workspace: Workspace, intake: Intake) -> Json:
    runs, kernels = (measurements_in(workspace, kind, EVERYTHING) for kind in (RUNS, KERNELS))
    indexes = {row["id"]: index for rows in (runs, kernels) for index, row in enumerate(rows)}
    return {
        "runs": [_run_json(workspace, row) for row in runs],
        "kernels": [_kernel_json(workspace, row) for row in kernels],
        "findings": [
            finding_json(finding)
            | {"runs": sorted(map(indexes.__getitem__, finding.run_ids))}
            | {"kernels": sorted(map(indexes.__getitem__, finding.kernel_ids))}
            for finding in diagnose(workspace, EVERYTHING).findings
        ],
        "unjudged": list(map(asdict, unjudged(workspace, EVERYTHING))),
        **problems_json(intake),
    }


def checked_document(workspace: Workspace, intake: Intake) -> Document:
    blocks: list[Block] = []
    runs, kernels = (
        measurements_in(workspace, kind, EVERYTHING, MOST_ROWS_SHOWN) for kind in (RUNS, KERNELS)
    )
    if len(runs) == 1 and (detail := run_detail(workspace, runs[0]["id"], EVERYTHING)):
        blocks.append(verdict_card(detail))
    blocks += _speed_tables(workspace, runs)
    blocks += kernel_table([_kernel_json(workspace, row) for row in kernels])
    if unshown := sum(intake.added[kind] for kind in ("runs", "kernels")) - len(runs) - len(kernels):
        blocks.append(Text(f"{unshown:,} more were judged too; --json lists them.", muted=True))
    if intake.log_ids:
        blocks += [Heading("Findings"), *diagnosis_blocks(workspace.store, diagnose(workspace, EVERYTHING))]
    blocks += [*unjudged_blocks(unjudged(workspace, EVERYTHING)), *problem_blocks(intake)]
    return Document("Speed check", blocks)


def _measurement_json(workspace: Workspace, row: dict[str, Any], keys: tuple[str, ...]) -> Json:
    identity = workspace.identities[row["cohort"]]
    return (
        {"log": workspace.log_name(row["log_id"])}
        | {key: row[key] for key in (*MEASUREMENT_KEYS, *keys)}
        | {"at": None if row["measured_at_origin"] == "ingest" else row["measured_at"].replace(tzinfo=UTC)}
        | setup_json(identity.setup)
        | identity.names()
    )


def _run_json(workspace: Workspace, row: dict[str, Any]) -> Json:
    return _measurement_json(workspace, row, RUNS.json_keys) | {
        phase: _prediction_json(row, phase) for phase in PHASES
    }


def _kernel_json(workspace: Workspace, row: dict[str, Any]) -> Json:
    return _measurement_json(workspace, row, KERNELS.json_keys) | {"params": json.loads(row["params"])}


def _prediction_json(row: dict[str, Any], phase: PhaseName) -> Json | None:
    if row[f"{phase}_ceiling_tps"] is None:
        return None
    speeds = {speed: row[f"{phase}_{speed}"] for speed in PREDICTED_SPEEDS}
    return speeds | {"bound": "memory" if row[f"{phase}_memory_bound"] else "compute"}


def _speed_tables(workspace: Workspace, runs: list[dict[str, Any]]) -> list[Block]:
    """One for each set-up, with a row for each measured phase."""
    by_setup: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in runs:
        by_setup.setdefault((run["title"], workspace.log_name(run["log_id"])), []).append(run)
    blocks: list[Block] = []
    for (title, log_name), own in by_setup.items():
        differing = _differing_settings(own)
        rows = [
            [run["line"], settings, *cells]
            for run, settings in zip(own, differing, strict=True)
            for cells in _phase_cells(run)
        ]
        blocks += [
            Text(f"({log_name})", lead=title),
            Table("runs", _SPEED_COLUMNS, rows).without_empty_columns(),
        ]
    return blocks


_SPEED_COLUMNS = (
    Column("Line", "count"),
    Column("Settings"),
    Column("Phase"),
    Column("Tokens", "count"),
    Column("Depth", "count"),
    Column("Measured (tokens/s)", "figure"),
    Column("Expected (tokens/s)", "figure"),
    Column("Ceiling (tokens/s)", "figure"),
    Column("Of ceiling", "percent"),
)


def _phase_cells(run: dict[str, Any]) -> list[list[Any]]:
    rows = []
    for phase, tokens in (("prefill", run["prompt_tokens"]), ("decode", run["generated_tokens"])):
        if tps := run[f"{phase}_tps"]:
            expected, ceiling = run[f"{phase}_expected_tps"], run[f"{phase}_ceiling_tps"]
            rows.append(
                [phase, tokens, run["depth"] or None, tps, expected, ceiling, ceiling and tps / ceiling]
            )
    return rows or [
        [
            "both" if run["blended_tps"] else None,
            None,
            run["depth"] or None,
            run["blended_tps"],
            None,
            None,
            None,
        ]
    ]


def _differing_settings(runs: list[dict[str, Any]]) -> list[str]:
    settings = [[run["backend"] or "", *run["settings"].split()] for run in runs]
    common = set(settings[0]).intersection(*settings)
    return [" ".join(word for word in words if word not in common) for words in settings]

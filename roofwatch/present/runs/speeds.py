"""The measured speeds of some logs, beside their predictions."""

import json
from typing import Any

from estimator.backends import backend_title
from ingest.records.kernel import KERNELS
from ingest.records.run import RUNS
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.records import count_in, measurements_in
from roofwatch.lab.selection import Selection
from roofwatch.present.document import Block, Column, Table, Text
from roofwatch.present.runs.parsed import kernel_table
from roofwatch.wording import counted

MOST_SHOWN = 40
_COLUMNS = (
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


def speed_tables(workspace: Workspace, selection: Selection) -> list[Block]:
    """One for each set-up, with a row for each measured phase, and one of kernels."""
    runs, kernels = (measurements_in(workspace, kind, selection, MOST_SHOWN) for kind in (RUNS, KERNELS))
    by_setup: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in runs:
        by_setup.setdefault((run["title"], run["log_id"]), []).append(run)
    are_logs_several = len({run["log_id"] for run in runs}) > 1
    blocks: list[Block] = []
    for (title, log_id), own in by_setup.items():
        rows = [
            [run["line"], settings, *cells]
            for run, settings in zip(own, _differing_settings(own), strict=True)
            for cells in _phase_cells(run)
        ]
        blocks += [
            Text(f"({workspace.log_name(log_id)})" * are_logs_several, lead=title),
            Table("runs", _COLUMNS, rows).without_empty_columns(),
        ]
    blocks += kernel_table(
        [
            row | {"log": workspace.log_name(row["log_id"]), "params": json.loads(row["params"])}
            for row in kernels
            if "profile_row" not in json.loads(row["details"])  # a profile has its own table
        ]
    )
    for kind in (RUNS, KERNELS):
        if blocks and (total := count_in(workspace, kind, selection)) > MOST_SHOWN:
            note = f"These are the first {MOST_SHOWN} of {counted(total, kind.noun)}. The answer covers all."
            blocks.append(Text(note, muted=True))
    return blocks


def _phase_cells(run: dict[str, Any]) -> list[list[Any]]:
    rows, depth = [], run["depth"] or None
    for phase, tokens in (("prefill", run["prompt_tokens"]), ("decode", run["generated_tokens"])):
        if tps := run[f"{phase}_tps"]:
            expected, ceiling = run[f"{phase}_expected_tps"], run[f"{phase}_ceiling_tps"]
            rows.append([phase, tokens, depth, tps, expected, ceiling, ceiling and tps / ceiling])
    return rows or [
        ["both" if run["blended_tps"] else None, None, depth, run["blended_tps"], None, None, None]
    ]


def _differing_settings(runs: list[dict[str, Any]]) -> list[str]:
    settings = [[backend_title(run["backend"]), *run["settings"].split()] for run in runs]
    common = set(settings[0]).intersection(*settings)
    return [" ".join(word for word in words if word not in common) for words in settings]

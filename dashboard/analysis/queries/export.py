"""Runs and kernels with their predictions, as files for a warehouse."""

from pathlib import Path
from typing import Literal

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.cohort import PHASES
from dashboard.analysis.rules import RULES
from ingest.setups import IDENTITY_FIELDS
from ingest.store.database import sql_text
from ingest.store.schema import KERNEL_FIGURES, RUN_FIGURES

FileFormat = Literal["parquet", "csv"]
PREDICTED_SPEEDS = ("ceiling_tps", "expected_tps", "expected_low_tps", "expected_high_tps")

_SHARED = f"""log_id, log_name, line, setup_id, format, {", ".join(IDENTITY_FIELDS)}, settings, label, commit, build,
    measured_at, measured_at_origin, stored_at, excluded"""


def export(workspace: Workspace, folder: Path, file_format: FileFormat) -> list[Path]:
    predictions = ", ".join(f"{phase}_{speed}" for phase in PHASES for speed in PREDICTED_SPEEDS)
    fired = ", ".join(f"if(flags >> {bit} & 1 = 1, '{rule.name}', NULL)" for bit, rule in enumerate(RULES))
    columns = {
        "runs": f"id AS run_id, {_SHARED}, {', '.join(RUN_FIGURES)}, {predictions}, concat_ws(' ', {fired}) AS rules",
        "kernels": f"id AS kernel_id, {_SHARED}, {', '.join(KERNEL_FIGURES)}",
    }
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    with workspace.store.cursor() as cursor:
        cursor.execute(
            "CREATE TEMP TABLE names AS SELECT unnest(?::VARCHAR[]) AS log_id, unnest(?::VARCHAR[]) AS log_name",
            [list(workspace.logs), [log["name"] for log in workspace.logs.values()]],
        )
        for table, wanted in columns.items():
            query = f"""SELECT {wanted} FROM {table} JOIN names USING (log_id)
                        ORDER BY stored_at, log_id, byte_offset, position"""
            if file_format == "csv":
                texts = [
                    name
                    for name, kind, *_ in cursor.execute(f"DESCRIBE {query}").fetchall()
                    if kind == "VARCHAR"
                ]
                query = f"SELECT * REPLACE ({', '.join(map(_as_inert_text, texts))}) FROM ({query})"
            paths.append(folder / f"{table}.{file_format}")
            cursor.execute(f"COPY ({query}) TO {sql_text(paths[-1])} (FORMAT {file_format})")
    return paths


def _as_inert_text(column: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return rf"""regexp_replace("{column}", '^( *[-=+@\t\r])', '''\1') AS "{column}" """

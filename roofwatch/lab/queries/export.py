"""All measurements, and the runs' predictions, as files for a warehouse."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from duckdb import DuckDBPyConnection as Cursor
from duckdb import IOException

from estimator.workload import PHASES
from ingest.errors import UnusableInput
from ingest.files import replacing
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.kinds import RUNS
from ingest.setups import IDENTITY_FIELDS
from ingest.store.database import sql_text
from roofwatch.diagnose.predictions import PREDICTED_SPEEDS
from roofwatch.lab.cache.workspace import Workspace

FileFormat = Literal["parquet", "csv"]

_SHARED = (
    *("log_id", "log_name", "line", "setup_id", "format", *IDENTITY_FIELDS, "settings", "label", "commit"),
    *("build", "measured_at", "measured_at_origin", "stored_at", "excluded"),
)
_VERDICTS = (*(f"{phase}_{speed}" for phase in PHASES for speed in PREDICTED_SPEEDS), "rules")


def export(workspace: Workspace, folder: Path, file_format: FileFormat) -> list[Path]:
    paths = {kind: folder / f"{kind.name}.{file_format}" for kind in MEASUREMENT_KINDS}

    def write(cursor: Cursor) -> None:
        cursor.execute(
            "CREATE TEMP TABLE names AS SELECT unnest(?::VARCHAR[]) AS log_id, unnest(?::VARCHAR[]) AS log_name",
            [list(workspace.logs), [log["name"] for log in workspace.logs.values()]],
        )
        for kind, path in drafts.items():
            query = _query(kind)
            if file_format == "csv":
                columns = cursor.execute(f"DESCRIBE {query}").fetchall()
                texts = [name for name, column_type, *_ in columns if column_type == "VARCHAR"]
                query = f"SELECT * REPLACE ({', '.join(map(_as_inert_text, texts))}) FROM ({query})"
            cursor.execute(f"COPY ({query}) TO {sql_text(path)} (FORMAT {file_format}, USE_TMP_FILE false)")

    folder.mkdir(parents=True, exist_ok=True)
    try:
        # No file is replaced until all are written.
        with ExitStack() as stack:
            drafts = {kind: stack.enter_context(replacing(path)) for kind, path in paths.items()}
            workspace.read(write)
    except IOException as error:
        raise UnusableInput(
            f"The export to {folder} is incomplete, so earlier files were kept. "
            f"Check free space and permissions. ({error})"
        ) from error
    return list(paths.values())


def _query(kind: Kind) -> str:
    columns = (*_SHARED, *kind.columns, *(_VERDICTS if kind is RUNS else ()))
    listed = ", ".join(f'"{column}"' for column in columns)
    return f"""SELECT id AS {kind.id_column}, {listed} FROM {kind.name} JOIN names USING (log_id)
        ORDER BY stored_at, log_id, byte_offset, position"""


def _as_inert_text(column: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return rf"""regexp_replace("{column}", '^( *[-=+@\t\r])', '''\1') AS "{column}" """

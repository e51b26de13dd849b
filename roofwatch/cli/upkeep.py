"""roofwatch reparse, roofwatch backup, roofwatch export"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ingest.errors import UnusableInput
from ingest.store.rereading import read_again
from roofwatch.cli import options
from roofwatch.cli.output import print_json, show
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.export import FileFormat
from roofwatch.lab.queries.export import export as export_tables
from roofwatch.present.document import Column, Table, Text
from roofwatch.wording import counted


def reparse(as_json: options.JsonFlag = False, db: options.Db = None) -> None:
    """Read every stored log again with today's parsers. Edits and links stay."""
    store = options.existing_store(db, catch_up=False)
    readings = read_again(store)
    if as_json:
        print_json({"logs": list(map(asdict, readings))})
        return
    rows = [
        [log.name, log.added, log.removed, log.changed, " ".join(log.orphaned_edits)]
        for log in readings
        if log.added or log.removed or log.changed or log.orphaned_edits
    ]
    if rows:
        counts = [Column(title, "count") for title in ("Added", "Removed", "Changed")]
        show(Table("reparse", [Column("Log"), *counts, Column("Edits whose run no longer exists")], rows))
    show(Text(f"Read {counted(len(readings), 'log')} again; {len(rows):,} changed."))


def backup(
    destination: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="A new file.")],
    db: options.Db = None,
) -> None:
    """Copy the store, safely while it is in use. To restore, point --db at the copy."""
    if destination.exists():
        raise UnusableInput(f"{destination} exists. Choose a new name, so that no backup is overwritten.")
    if not destination.resolve().parent.is_dir():
        raise UnusableInput(f"There is no folder {destination.parent}. Make it first.")
    options.existing_store(db, catch_up=False).back_up(destination)
    show(Text(f"Wrote {destination}, and read it back whole."))


def export(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", file_okay=False)],
    file_format: Annotated[FileFormat, typer.Option("--format", case_sensitive=False)] = "parquet",
    db: options.Db = None,
) -> None:
    """Write all runs, with their predictions, and all kernels to a folder."""
    workspace = Workspace.of(options.existing_store(db))
    paths = export_tables(workspace, folder, file_format)
    show(Text(f"Wrote {' and '.join(map(str, paths))}."))

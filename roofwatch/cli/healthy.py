"""roofwatch healthy"""

from typing import Annotated

import typer

from ingest.errors import UnusableInput
from ingest.records.base import log_id_of
from roofwatch.cli import options
from roofwatch.cli.output import show
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.healthy import machines_of, marking_of
from roofwatch.lab.queries.log_list import id_of
from roofwatch.lab.user_data.user_catalog import forget_healthy, save_healthy, stored_catalog
from roofwatch.present.document import Bullets, Column, Table, Text


def healthy(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID...]", help="Logs (ids or names) or runs. None lists the marks."),
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Remove their marks.")] = False,
    db: options.Db = None,
) -> None:
    """Mark runs as healthy, so that their machine's expected speed and range tighten to them."""
    if forget and not ids:
        raise UnusableInput("Say whose marks to remove. `roofwatch healthy` lists them.")
    workspace = Workspace.of(options.existing_store(db), only=())
    ids = [id_of(workspace, id_) for id_ in ids or ()]
    if forget:
        for id_ in ids:
            forget_healthy(workspace.store, id_)
    elif ids:
        workspace.refresh(only=[log_id_of(id_) for id_ in ids])
        markings = [marking_of(workspace, id_) for id_ in ids]
        save_healthy(workspace.store, [marking.mark for marking in markings])
        show(Bullets([effect for marking in markings for effect in marking.effects]))
    marks = stored_catalog(workspace.store).healthy
    rows = [
        [mark.id, mark.title, "; ".join(machines_of(mark)) or "None of its runs counts"] for mark in marks
    ]
    columns = [Column("Id"), Column("Marked as healthy"), Column("Machine")]
    show(Table("healthy", columns, rows) if rows else Text("No run is marked as healthy."))

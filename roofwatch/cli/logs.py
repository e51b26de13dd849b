"""roofwatch logs, roofwatch delete"""

from typing import Annotated

import typer

from ingest.store.logs import delete_logs
from roofwatch.cli import options
from roofwatch.cli.output import print_json, show
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.log_list import id_of, log_list, stored_log
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.document import Text
from roofwatch.present.intake import warning_blocks
from roofwatch.present.logs import log_table, measurement_tables
from roofwatch.present.overview import finding_blocks


def logs(
    log: Annotated[
        str | None, typer.Argument(metavar="[LOG]", help="A log's id or name: list its runs.")
    ] = None,
    as_json: options.JsonFlag = False,
    db: options.Db = None,
) -> None:
    """List the stored logs, or the runs, findings and warnings of one."""
    workspace = Workspace.of(options.existing_store(db), only=())
    if log:
        workspace.refresh(only=[id_of(workspace, log)])
    else:
        workspace.survey()
    listed = [stored_log(workspace, log)] if log else log_list(workspace)
    if as_json:
        print_json({"logs": listed})
    elif not listed:
        show(Text("No logs are stored. `roofwatch ingest` adds them."))
    else:
        show(log_table(listed))
        if log:
            log_id = listed[0]["log_id"]
            diagnosis = diagnosis_of(workspace, Selection(log=(log_id,)))
            show(
                *measurement_tables(diagnosis.measured),
                *finding_blocks(diagnosis),
                *warning_blocks(workspace.warnings_of(log_id), most=None),
            )


def delete(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Ids or names of logs.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    db: options.Db = None,
) -> None:
    """Delete logs, with their runs and the edits to them."""
    workspace = Workspace.of(options.existing_store(db), only=())
    workspace.survey({id_of(workspace, log) for log in logs})
    chosen = [stored_log(workspace, log) for log in logs]
    show(log_table(chosen))
    if yes or typer.confirm("Delete these for good?"):
        delete_logs(workspace.store, [log["log_id"] for log in chosen])
        workspace.refresh(only=())  # The cache forgets them too.
        show(Text("Deleted."))
        for backup in workspace.store.upgrade_backups():
            show(Text(f"{backup} is from before an upgrade, and may still hold them."))

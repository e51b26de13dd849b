"""roofwatch edit, roofwatch alias"""

from typing import Annotated

import typer

from dashboard.analysis.diagnosis import what_is_missing
from dashboard.analysis.log_list import id_of
from dashboard.analysis.questions import identities_of
from dashboard.analysis.user_catalog import AliasKind, UserCatalog, forget_alias, teach_alias
from dashboard.analysis.workspace import Workspace
from dashboard.cli import options
from dashboard.cli.inputs import said_by_flags
from dashboard.cli.output import show
from dashboard.share.document import Bullets, Column, Table, Text
from ingest.errors import UnusableInput
from ingest.store import edits


def edit(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Logs (ids or names), runs or kernels.")],
    model: options.Model = None,
    quant: options.Quant = None,
    device: options.Device = None,
    device_count: options.DeviceCount = None,
    backend: options.Backend = None,
    runtime: options.Runtime = None,
    label: options.Label = None,
    commit: options.Commit = None,
    at: options.At = None,
    excluded: Annotated[
        bool | None, typer.Option("--exclude/--include", help="From findings and comparisons.")
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Go back to what the log said.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Correct what stored runs were. `roofwatch logs` gives the ids."""
    workspace = Workspace.of(options.existing_store(db))
    flags = {"quant": quant, "device": device, "device_count": device_count, "backend": backend}
    flags |= {"runtime": runtime, "label": label, "commit": commit, "at": at, "excluded": excluded}
    said = said_by_flags(workspace.store, model, **flags)
    if not said.columns() and not forget:
        raise UnusableInput(
            "Say what to change, such as --device or --label. `roofwatch edit --help` lists all."
        )
    ids = [id_of(workspace, id_) for id_ in ids]
    edits.edit(workspace.store, ids, said, [field.replace("-", "_") for field in forget or ()])
    workspace.refresh()
    now = {
        f"{identity.title}. {what_is_missing(identity)}".strip() for identity in identities_of(workspace, ids)
    }
    show(Text("Edited. Now:" if now else "Edited."), Bullets(sorted(now)))


def alias(
    kind: Annotated[AliasKind | None, typer.Argument(metavar="[device|model]")] = None,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="As your logs or flags spell it.")
    ] = None,
    target: Annotated[
        str | None, typer.Argument(metavar="[TARGET]", help="What the catalog calls it.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Remove the alias NAME.")] = False,
    db: options.Db = None,
) -> None:
    """Teach a name once, for old and new runs: `roofwatch alias device lab-phone-3 SM8650`."""
    store = options.store_at(db)
    if kind and name and forget:
        forget_alias(store, kind, name)
    elif kind and name and target:
        teach_alias(store, kind, name, target)
    elif name or forget:
        raise UnusableInput("Give a kind, a name and what it stands for, or a kind, a name and --forget.")
    rows = [[known.kind, known.name, known.target] for known in UserCatalog.of(store).aliases.values()]
    show(
        Table("aliases", [Column("Kind"), Column("Name"), Column("Stands for")], rows)
        if rows
        else Text("No aliases.")
    )

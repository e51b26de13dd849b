"""roofwatch edit, roofwatch alias"""

from typing import Annotated, Any

import typer

from ingest.errors import UnusableInput
from ingest.records.base import log_id_of
from ingest.store import edits
from ingest.store.titles import rename_log
from roofwatch.cli import options
from roofwatch.cli.commits import lasting_name, tell_store
from roofwatch.cli.inputs import overrides_of_flags
from roofwatch.cli.output import show
from roofwatch.collect.git import Repository
from roofwatch.diagnose.catalog import AliasKind
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.corrections import identities_of
from roofwatch.lab.queries.healthy import renew_marks
from roofwatch.lab.queries.log_list import id_of
from roofwatch.lab.user_data.user_catalog import forget_alias, stored_catalog, teach_alias
from roofwatch.present.document import Bullets, Column, Table, Text


@options.with_flag_groups
def edit(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Logs (ids or names), runs or kernels.")],
    *,
    identity: options.IdentityFlags,
    label: options.Label = None,
    commit: options.Commit = None,
    at: options.At = None,
    excluded: Annotated[
        bool | None,
        typer.Option("--exclude/--include", help="Leave the runs out of findings and comparisons."),
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Go back to what the log said.")
    ] = None,
    name: Annotated[str | None, typer.Option("--name", help="Rename one log.")] = None,
    repo: options.Repo = None,
    db: options.Db = None,
) -> None:
    """Correct what stored runs were. `roofwatch logs` gives the ids."""
    workspace, repository = Workspace.of(options.existing_store(db), only=()), Repository.given(repo)
    flags: dict[str, Any] = vars(identity) | {
        "label": label,
        "commit": lasting_name(commit, repository),
        "at": at,
        "excluded": excluded,
    }
    overrides = overrides_of_flags(workspace.store, **flags)
    if not overrides.columns() and not forget and name is None:
        raise UnusableInput(
            "Say what to change, such as --device or --label. `roofwatch edit --help` lists all."
        )
    ids = [id_of(workspace, id_) for id_ in ids]
    if name is not None:
        if len(ids) > 1:
            raise UnusableInput("--name renames one log. Give one id.")
        rename_log(workspace.store, ids[0], name)
    edits.edit(workspace.store, ids, overrides, [field.replace("-", "_") for field in forget or ()])
    tell_store(workspace.store, repository, [overrides.commit])
    renew_marks(workspace)
    workspace.refresh(only=[log_id_of(id_) for id_ in ids])
    now = {f"{edited.title}. {edited.what_is_missing}".strip() for edited in identities_of(workspace, ids)}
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
    if name:
        renew_marks(Workspace(store))
    rows = [[known.kind, known.name, known.target] for known in stored_catalog(store).aliases.values()]
    show(
        Table("aliases", [Column("Kind"), Column("Name"), Column("Stands for")], rows)
        if rows
        else Text("No aliases.")
    )

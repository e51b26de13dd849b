"""roofwatch report"""

from pathlib import Path
from typing import Annotated

from typer import Option

from roofwatch.cli import options
from roofwatch.cli.commits import store_with_commits
from roofwatch.cli.output import write_report
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.filter_flags import selection_of
from roofwatch.present.overview import snapshot_document


@options.with_flag_groups
def report(
    html_file: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The HTML file to write.")],
    *,
    filters: options.FilterFlags,
    commit: options.Commit = None,
    repo: options.Repo = None,
    db: options.Db = None,
) -> None:
    """Write the store, or the part that the flags choose, as one HTML file that opens offline."""
    workspace = Workspace.of(store_with_commits(db, repo))
    selection = selection_of(workspace, **vars(filters), commit=commit)
    write_report(snapshot_document(workspace, selection), html_file)

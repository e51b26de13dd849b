"""roofwatch report"""

from pathlib import Path
from typing import Annotated

from typer import Option

from dashboard.analysis.narrowing import selection_of
from dashboard.analysis.workspace import Workspace
from dashboard.cli import options
from dashboard.cli.output import write_report
from dashboard.share.snapshot import snapshot_document


def report(
    html_file: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The HTML file to write.")],
    model: options.Model = None,
    quant: options.Quant = None,
    device: options.Device = None,
    backend: options.Backend = None,
    runtime: options.Runtime = None,
    label: options.Label = None,
    commit: options.Commit = None,
    since: options.Since = None,
    db: options.Db = None,
) -> None:
    """Write the store, or the part that the flags choose, as one HTML file that opens offline."""
    workspace = Workspace.of(options.existing_store(db))
    selection = selection_of(
        workspace,
        model=model,
        quant=quant,
        device=device,
        backend=backend,
        runtime=runtime,
        label=label,
        commit=commit,
        since=since,
    )
    write_report(snapshot_document(workspace, selection), html_file)

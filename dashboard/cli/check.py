"""roofwatch check"""

from typing import Annotated, Literal

import typer

from dashboard.analysis.diagnosis import diagnose
from dashboard.analysis.scratch import scratch_store
from dashboard.analysis.workspace import Workspace
from dashboard.cli import options
from dashboard.cli.inputs import said_by_flags, sources_at
from dashboard.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain_of_skipped
from dashboard.share.checked import EVERYTHING, checked_document, checked_json
from ingest.intake import take_in

FailOn = Annotated[
    Literal["warning", "critical"] | None,
    typer.Option("--fail-on", case_sensitive=False, help="Exit with 1 on a finding this severe or worse."),
]


def check(
    paths: options.Paths,
    model: options.Model = None,
    quant: options.Quant = None,
    device: options.Device = None,
    device_count: options.DeviceCount = None,
    backend: options.Backend = None,
    runtime: options.Runtime = None,
    time_unit: options.Unit = None,
    fail_on: FailOn = None,
    as_json: options.Json = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Say whether logs are slow, and why. Stores nothing."""
    scratch = scratch_store(like=options.store_at(db))
    said = said_by_flags(
        scratch,
        model,
        quant=quant,
        device=device,
        device_count=device_count,
        backend=backend,
        runtime=runtime,
    )
    intake = take_in(scratch, sources_at(paths), said, time_unit)
    workspace = Workspace.of(scratch)
    answer(
        lambda: checked_document(workspace, intake),
        lambda: checked_json(workspace, intake),
        as_json,
        as_markdown,
        html_file,
    )
    if as_json:
        complain_of_skipped(intake)
    if fail_on and diagnose(workspace, EVERYTHING).reaches(fail_on):
        raise typer.Exit(GATE_TRIPPED)
    if intake.is_unusable:
        raise typer.Exit(UNUSABLE)

"""roofwatch check"""

from typing import Annotated, Literal

import typer

from dashboard.analysis.cache.scratch import scratch_store
from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.diagnosis import diagnose
from dashboard.analysis.serving.sweeps import USUAL_TARGET, Target
from dashboard.analysis.sweeps.choice import USUAL_LENGTHS
from dashboard.cli import options
from dashboard.cli.inputs import overrides_of_flags, sources_at
from dashboard.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain_of_skipped
from dashboard.reports.runs.checked import EVERYTHING, checked_document, checked_json
from ingest.intake import take_in

REQUEST_HELP = "The request size for which a sweep's best settings are chosen."

FailOn = Annotated[
    Literal["warning", "critical"] | None,
    typer.Option("--fail-on", case_sensitive=False, help="Exit with 1 on a finding this severe or worse."),
]
MaxTtft = Annotated[
    float, typer.Option("--max-ttft-ms", min=1, help="For load tests: the p99 TTFT to stay within.")
]
MaxTpot = Annotated[
    float, typer.Option("--max-tpot-ms", min=1, help="For load tests: the p99 TPOT to stay within.")
]


@options.with_flag_groups
def check(
    paths: options.Paths,
    *,
    identity: options.IdentityFlags,
    time_unit: options.Unit = None,
    fail_on: FailOn = None,
    prompt_tokens: Annotated[int, typer.Option(min=1, help=REQUEST_HELP)] = USUAL_LENGTHS[0],
    generated_tokens: Annotated[int, typer.Option(min=1, help=REQUEST_HELP)] = USUAL_LENGTHS[1],
    max_ttft_ms: MaxTtft = USUAL_TARGET.ttft_ms,
    max_tpot_ms: MaxTpot = USUAL_TARGET.tpot_ms,
    as_json: options.Json = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Say whether logs are slow, and why. Stores nothing."""
    scratch = scratch_store(like=options.store_at(db))
    overrides = overrides_of_flags(scratch, **vars(identity))
    intake = take_in(scratch, sources_at(paths), overrides, time_unit, keep_notices=True)
    workspace = Workspace.of(scratch)
    answer(
        lambda: checked_document(
            workspace, intake, (prompt_tokens, generated_tokens), Target(max_ttft_ms, max_tpot_ms)
        ),
        lambda: checked_json(workspace, intake),
        as_json,
        as_markdown,
        html_file,
    )
    if as_json:
        complain_of_skipped(intake)
    if fail_on and intake.read and diagnose(workspace, EVERYTHING).reaches(fail_on):
        raise typer.Exit(GATE_TRIPPED)
    if intake.is_unusable:
        raise typer.Exit(UNUSABLE)

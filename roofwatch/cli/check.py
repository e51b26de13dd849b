"""roofwatch check"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ingest.intake import take_in
from roofwatch.cli import options
from roofwatch.cli.inputs import overrides_of_flags, sources_at
from roofwatch.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain, complain_of_skipped
from roofwatch.diagnose.serving.targets import Target
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.lab.cache.scratch import scratch_store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.present.runs.checked import Checked

MOST_REASONS = 10
REQUEST_HELP = "The request size for which a sweep's best settings are chosen."

FailOn = Annotated[
    Literal["warning", "critical"] | None,
    typer.Option(
        "--fail-on",
        case_sensitive=False,
        help="Exit with 1 on a finding this severe or worse, and else with 2 unless all could be judged.",
    ),
]
MaxTtft = Annotated[
    float | None, typer.Option("--max-ttft-ms", min=1, help="For servers: the p99 TTFT to stay within.")
]
MaxTpot = Annotated[
    float | None, typer.Option("--max-tpot-ms", min=1, help="For servers: the p99 TPOT to stay within.")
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
    max_ttft_ms: MaxTtft = None,
    max_tpot_ms: MaxTpot = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Say whether logs are slow, and why. Stores nothing."""
    scratch = scratch_store(like=options.store_at(db))
    overrides = overrides_of_flags(scratch, **vars(identity))
    intake = take_in(scratch, sources_at(paths), overrides, time_unit, keep_notices=True)
    lengths = (prompt_tokens, generated_tokens)
    checked = Checked(Workspace.of(scratch), intake, lengths, Target(max_ttft_ms, max_tpot_ms))
    answer(checked.document, checked.json, as_json, as_markdown, html_file)
    if as_json:
        complain_of_skipped(intake)
    _name_idle_flags(checked, db, identity.host)
    if fail_on and intake.read and checked.judgement.reaches(fail_on):
        raise typer.Exit(GATE_TRIPPED)
    if fail_on and checked.verdict.missing:
        _name_what_is_missing(checked)
        raise typer.Exit(UNUSABLE)
    if intake.is_unusable:
        raise typer.Exit(UNUSABLE)


def _name_idle_flags(checked: Checked, db: Path | None, host: str | None) -> None:
    if db and not db.exists():
        complain(f"There is no store at {db}, so none of your own devices, models or healthy runs were used.")
    if checked.lengths != USUAL_LENGTHS and not checked.sweeps:
        complain("--prompt-tokens and --generated-tokens had no effect: these logs hold no sweep.")
    if host and not (match := checked.workspace.known.find_device(host, "cpu")).candidates:
        complain(f"--host had no effect on the prediction. {match.explanation}")


def _name_what_is_missing(checked: Checked) -> None:
    warnings = (
        f"{log.name}{f', line {one.line}' if one.line else ''}: {one.message}"
        for log in checked.intake.read
        for one in log.warnings
    )
    reasons = [*checked.verdict.missing, *warnings]
    complain("The gate does not pass, as not all could be judged.")
    for reason in reasons[:MOST_REASONS]:
        complain(f"- {reason}")
    if unshown := len(reasons[MOST_REASONS:]):
        complain(f"- And {unshown:,} more.")

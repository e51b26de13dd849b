"""roofwatch check"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import typer

from roofwatch.api import check_sources
from roofwatch.cli import options
from roofwatch.cli.inputs import sources_at
from roofwatch.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain, complain_of_skipped, show
from roofwatch.diagnose.serving.targets import Target
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.present.document import Folded, Text
from roofwatch.present.report import Report

MOST_REASONS = 10
REQUEST_HELP = "The request size for which a sweep's best settings are chosen."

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
    fail_on: options.FailOn = None,
    prompt_tokens: Annotated[int, typer.Option(min=1, help=REQUEST_HELP)] = USUAL_LENGTHS[0],
    generated_tokens: Annotated[int, typer.Option(min=1, help=REQUEST_HELP)] = USUAL_LENGTHS[1],
    max_ttft_ms: MaxTtft = None,
    max_tpot_ms: MaxTpot = None,
    explain: options.Explain = False,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Say whether logs are slow, and why. Stores nothing."""
    lengths, target = (prompt_tokens, generated_tokens), Target(max_ttft_ms, max_tpot_ms)
    report = check_sources(sources_at(paths), vars(identity), time_unit, lengths, target, db)
    answer_with(report, as_json, as_markdown, html_file, explain)
    _name_idle_flags(report, lengths, db, identity.host)
    exit_by(report, fail_on)


def answer_with(
    report: Report,
    as_json: bool,
    as_markdown: bool,
    html_file: Path | None,
    explain: bool,
    more: Mapping[str, object] | None = None,
) -> None:
    """`more` holds further keys for the JSON."""
    document = cache(report.document)
    answer(document, lambda: {**report.to_dict(), **(more or {})}, as_json, as_markdown, html_file, explain)
    if not (as_json or as_markdown or explain) and any(isinstance(one, Folded) for one in document().blocks):
        show(Text("`--explain` adds every speed, the other findings and the evidence.", muted=True))
    if as_json:
        complain_of_skipped(report.intake)


def exit_by(report: Report, fail_on: Literal["warning", "critical"] | None) -> None:
    if fail_on and report.intake.read and report.diagnosis.judgement.reaches(fail_on):
        raise typer.Exit(GATE_TRIPPED)
    if fail_on and report.verdict.missing:
        _name_what_is_missing(report)
        raise typer.Exit(UNUSABLE)
    if report.intake.is_unusable:
        raise typer.Exit(UNUSABLE)


def _name_idle_flags(report: Report, lengths: tuple[int, int], db: Path | None, host: str | None) -> None:
    if db and not db.exists():
        complain(f"There is no store at {db}, so none of your own devices, models or healthy runs were used.")
    if lengths != USUAL_LENGTHS and not report.sweeps:
        complain("--prompt-tokens and --generated-tokens had no effect: these logs hold no sweep.")
    if host and not (match := report.diagnosis.measured.known.find_device(host, "cpu")).candidates:
        complain(f"--host had no effect on the prediction. {match.explanation}")


def _name_what_is_missing(report: Report) -> None:
    warnings = (
        f"{log.name}{f', line {one.line}' if one.line else ''}: {one.message}"
        for log in report.intake.read
        for one in log.warnings
    )
    reasons = [*report.verdict.missing, *warnings]
    complain("The gate does not pass, as not all could be judged.")
    for reason in reasons[:MOST_REASONS]:
        complain(f"- {reason}")
    if unshown := len(reasons[MOST_REASONS:]):
        complain(f"- And {unshown:,} more.")

"""roofwatch compare"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ingest.errors import UnusableInput
from ingest.sources import STANDARD_INPUT
from roofwatch import api
from roofwatch.cli import options
from roofwatch.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain
from roofwatch.lab.comparing import comparison
from roofwatch.lab.metrics import read_min_change
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE

SIDE_HELP = "A file or folder, or a stored label, commit or build. label:X, commit:X or build:X says which."


@options.with_flag_groups
def compare(
    base: Annotated[str, Argument(help=SIDE_HELP)],
    new: Annotated[str, Argument(help="The side to compare with BASE, given in the same way.")],
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit 1 if anything is slower, failed or missing, 2 if nothing could be compared.",
        ),
    ] = False,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Let --fail-on-regression pass what is missing or cut off.")
    ] = False,
    fail_on_missing: Annotated[
        bool, Option("--fail-on-missing", help="Exit 1 if a measurement is missing or cut off.")
    ] = False,
    min_change: Annotated[
        str, Option(metavar="PERCENT", help="The smallest change that matters.")
    ] = f"{DEFAULT_MIN_CHANGE:.0%}",
    across: Annotated[
        str | None,
        Option(metavar="NAME[=BASE,NEW]", help="What differs on purpose, such as runtime or threads=2,4,8."),
    ] = None,
    metric: options.Metrics = None,
    *,
    identity: options.IdentityFlags,
    time_unit: options.Unit = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Say what got faster or slower between two sides. Stores nothing.

    The identity flags describe a side that is a file. Where both sides are stored, they narrow both.
    """
    if allow_missing and fail_on_missing:
        raise UnusableInput("--allow-missing and --fail-on-missing contradict each other. Give one.")
    # Path.exists raises on a word too long for a file name.
    sides = (
        Path(word) if word == str(STANDARD_INPUT) or os.path.lexists(word) else api.Stored(word)
        for word in (base, new)
    )
    report = api.compare(
        *sides,
        across=across,
        min_change=read_min_change(min_change),
        metrics=metric or (),
        time_unit=time_unit,
        db=db,
        **vars(identity),
    )
    answer(report.document, report.to_dict, as_json, as_markdown, html_file)
    result = report.comparison
    if fail_on_regression and not result.gated_rows:
        complain(f"The gate does not pass: nothing was compared. {result.warnings[0]}")
        raise Exit(UNUSABLE)
    reasons = result.regressions if fail_on_regression else []
    if result.missing and (fail_on_missing or (fail_on_regression and not allow_missing)):
        reasons += [one.message for one in result.missing[: comparison.MOST_NOTES]]
        reasons += [] if fail_on_missing else ["If that is on purpose, add --allow-missing."]
    if reasons:
        complain("\n".join(["The gate does not pass.", *reasons]))
        raise Exit(GATE_TRIPPED)

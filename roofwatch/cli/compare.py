"""roofwatch compare"""

import os
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ingest.errors import UnusableInput
from ingest.intake import take_in
from ingest.sources import PIPED, STANDARD_INPUT
from roofwatch.cli import options
from roofwatch.cli.inputs import overrides_of_flags, sources_at
from roofwatch.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain
from roofwatch.lab.addresses import page_address
from roofwatch.lab.cache.scratch import scratch_store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing import comparison
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.matching import Across
from roofwatch.lab.comparing.sources import read_source, stored_source
from roofwatch.lab.metrics import metrics_named
from roofwatch.present.regressions.comparison import comparison_document, link_parameters
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE, read_min_change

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
    choices = (
        Across.typed(across) if across else None,
        read_min_change(min_change),
        metrics_named(metric or ()),
    )
    flags = vars(identity)
    store = options.store_at(db)
    stored = cache(lambda: Workspace.of(options.existing_store(db)) if store.exists() else None)
    # Path.exists raises on a word too long for a file name.
    paths = {word: Path(word) for word in (base, new) if word == str(STANDARD_INPUT) or os.path.lexists(word)}

    @cache
    def source(word: str) -> SideInput:
        if word not in paths:
            return stored_source(stored(), word, {} if paths else flags)
        scratch = scratch_store(like=store)
        intake = take_in(scratch, sources_at([paths[word]]), overrides_of_flags(scratch, **flags), time_unit)
        return read_source(_short_name(word, (base, new)), scratch, intake)

    result = comparison.compare(source(base), source(new), stored, *choices)
    if result.across_to_try:
        result.warnings[0] += f" Write `--across {result.across_to_try}`."
    link = None if paths else page_address("compare", link_parameters(result, choices[0]))
    answer(
        lambda: comparison_document(result, link),
        lambda: result.json() | {"link": link},
        as_json,
        as_markdown,
        html_file,
    )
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


def _short_name(word: str, both: tuple[str, str]) -> str:
    if len({Path(one).name for one in both}) < len(set(both)):
        return word
    return PIPED if word == str(STANDARD_INPUT) else Path(word).resolve().name

"""roofwatch compare"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ingest.errors import UnusableInput
from ingest.records.base import is_hash
from ingest.sources import STANDARD_INPUT
from roofwatch import api
from roofwatch.cli import options
from roofwatch.cli.commits import tell_store
from roofwatch.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain, refuse_two_forms
from roofwatch.cli.refs import commit_of, measuring, name_of
from roofwatch.collect.git import Repository
from roofwatch.lab.comparing import comparison
from roofwatch.lab.comparing.in_turn import Question
from roofwatch.lab.comparing.matching import Across
from roofwatch.lab.comparing.sides import MERGE_BASE
from roofwatch.lab.metrics import metrics_named, read_min_change
from roofwatch.present.lab_reports import ComparisonReport

SIDE_HELP = "A file or folder, a git ref, or a stored label, commit or build. label:X and the like say which."
USUAL_RUNS = 60


@options.with_flag_groups
def compare(
    base: Annotated[str, Argument(help=SIDE_HELP)],
    new: Annotated[str, Argument(help="The side to compare with BASE, given in the same way.")],
    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND...]", help="A benchmark to run at both sides, which are git refs."),
    ] = None,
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
    min_change: options.MinChange = options.USUAL_MIN_CHANGE,
    across: Annotated[
        str | None,
        Option(metavar="NAME[=BASE,NEW]", help="What differs on purpose, such as runtime or threads=2,4,8."),
    ] = None,
    metric: options.Metrics = None,
    *,
    merge_base: Annotated[
        bool, Option(help="Compare a branch with the commit of the main line that it started from.")
    ] = True,
    how: options.RefFlags,
    repo: options.Repo = None,
    identity: options.IdentityFlags,
    time_unit: options.Unit = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Say what got faster or slower between two sides.

    With a command, it checks out two refs, runs them in turn until the answer is clear, and stores the runs. Without
    one it stores nothing, and the identity flags describe a side that is a file, or narrow two stored sides.
    """
    refuse_two_forms(as_json, as_markdown)
    if allow_missing and fail_on_missing:
        raise UnusableInput("--allow-missing and --fail-on-missing contradict each other. Give one.")
    repository = Repository.given(repo)
    if command:
        question = Question(
            Across.typed(across) if across else None, read_min_change(min_change), metrics_named(metric or ())
        )
        commits, names = _refs(base, new, repository, merge_base)
        with measuring(command, repository, how, identity, question, USUAL_RUNS, time_unit, db) as work:
            turns = work.turns
            result = turns.compare(commits, names, turns.most_runs // 2)
            if turns.cut_short and any(row.judgement.verdict == "unclear" for row in result.gated_rows):
                result.warnings.append(f"It stopped before all was clear: {turns.cut_short}.")
        report = ComparisonReport(result, None)
    elif how != options.RefFlags():
        raise UnusableInput(
            "--build, --runs, --minutes, --timeout, --label and --server need a command, after --."
        )
    else:
        report = api.compare(
            *_sides(base, new, repository, merge_base, db),
            across=across,
            min_change=read_min_change(min_change),
            metrics=metric or (),
            time_unit=time_unit,
            db=db,
            **vars(identity),
        )
    answer(report.document, report.to_dict, as_json, as_markdown, html_file)
    result = report.comparison
    if command:
        work.exit_if_unfinished()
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


def _is_pull_request(refs: tuple[str, str], commits: tuple[str, str], repository: Repository) -> bool:
    """A tag is a release, and is meant as it is."""
    is_on_main = list(map(repository.is_on_main_line, commits))
    return is_on_main == [True, False] and not any(map(repository.is_tag, refs))


def _refs(
    base: str, new: str, repository: Repository, by_merge_base: bool
) -> tuple[tuple[str, str], tuple[str, str]]:
    """Gives the two commits, and their names."""
    before, after = commit_of(base, repository), commit_of(new, repository)
    if by_merge_base and _is_pull_request((base, new), (before, after), repository):
        if not (start := repository.merge_base(before, after)):
            raise UnusableInput(
                f"{base} and {new} have no merge base here. Fetch the whole history, or add --no-merge-base."
            )
        if start == after:
            raise UnusableInput(
                f"{new} is merged into {base} already. Compare the merge with its parent, or add --no-merge-base."
            )
        base, before = (base, before) if start == before else (f"the merge base with {base}", start)
    return (before, after), (name_of(base, before), name_of(new, after))


def _sides(
    base: str, new: str, repository: Repository, by_merge_base: bool, db: Path | None
) -> list[Path | api.Stored]:
    """A file goes before what is stored, and that before a ref."""
    # Path.exists raises on a word too long for a file name.
    files = [
        Path(word) if word == str(STANDARD_INPUT) or os.path.lexists(word) else None for word in (base, new)
    ]
    before, after = (
        None if file else repository.hash_of(word) for file, word in zip(files, (base, new), strict=True)
    )
    if before or after:
        tell_store(options.store_at(db), repository)
    if (
        by_merge_base
        and before
        and after
        and not (is_hash(base) or set(base) & set("~^"))
        and _is_pull_request((base, new), (before, after), repository)
    ):
        before = MERGE_BASE
    return [files[0] or api.Stored(base, before), files[1] or api.Stored(new, after)]

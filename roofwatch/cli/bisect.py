"""roofwatch bisect"""

from typing import Annotated

from typer import Argument, Option

from ingest.errors import UnusableInput
from roofwatch.cli import options
from roofwatch.cli.output import answer, refuse_two_forms
from roofwatch.cli.refs import commit_of, measuring, name_of
from roofwatch.collect.git import Repository
from roofwatch.lab.comparing.in_turn import Question
from roofwatch.lab.metrics import metrics_named, read_min_change
from roofwatch.present.regressions.bisection import MOST_LISTED, bisection_document, bisection_json

USUAL_RUNS = 120


@options.with_flag_groups
def bisect(
    good: Annotated[str, Argument(help="A commit, branch or tag that is fast.")],
    bad: Annotated[str, Argument(help="A later one that is slow.")],
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="The benchmark, after --.")],
    *,
    how: options.RefFlags,
    metric: options.Metrics = None,
    only: Annotated[
        str, Option(help="Follow a measurement with this text in its name. Default: the one that lost most.")
    ] = "",
    min_change: options.MinChange = options.USUAL_MIN_CHANGE,
    repo: options.Repo = None,
    identity: options.IdentityFlags,
    time_unit: options.Unit = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Find the commit that made a benchmark slower. It allows for noise, and leaves your checkout alone."""
    refuse_two_forms(as_json, as_markdown)
    repository = Repository.given(repo)
    first, last = commit_of(good, repository), commit_of(bad, repository)
    if not (path := repository.path_between(first, last)):
        if first == last:
            raise UnusableInput(f"{good} and {bad} are the same commit.")
        base = repository.merge_base(first, last)
        advice = (
            "Give the earlier one first."
            if base == last
            else f"Their merge base is {(base or 'unknown')[:10]}."
        )
        raise UnusableInput(f"{bad} is no descendant of {good}. {advice}")
    question = Question(None, read_min_change(min_change), metrics_named(metric or ()))
    with measuring(command, repository, how, identity, question, USUAL_RUNS, time_unit, db) as work:
        bisected = work.turns.bisect(path, (name_of(good, first), name_of(bad, last)), only)
    left = bisected.suspects[:MOST_LISTED]
    subjects = {one.commit: one.subject or "" for one in repository.describe(left)}
    is_merge = bool(left and repository.hash_of(f"{left[0]}^2"))
    answer(
        lambda: bisection_document(bisected, subjects, is_merge),
        lambda: bisection_json(bisected, subjects),
        as_json,
        as_markdown,
        html_file,
    )
    work.exit_if_unfinished()

"""What `compare` with a command and `bisect` share: their flags, their worktrees and their log."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingest.errors import UnusableInput
from ingest.records import TimeUnit
from ingest.records.base import DIRTY
from roofwatch.api import users_catalog
from roofwatch.cli.measured_log import MeasuredLog
from roofwatch.cli.options import RefFlags
from roofwatch.cli.output import tell
from roofwatch.cli.run import models_described
from roofwatch.collect import command_lines
from roofwatch.collect.computer import this_computer
from roofwatch.collect.git import Repository
from roofwatch.collect.probe import with_probe
from roofwatch.collect.programs import Interruption
from roofwatch.collect.recording import Recorder
from roofwatch.collect.refs import Turns
from roofwatch.collect.worktrees import Worktrees
from roofwatch.given import with_identity
from roofwatch.lab.comparing.in_turn import Executions, Question


def commit_of(ref: str, repository: Repository) -> str:
    repository.require()
    if commit := repository.hash_of(ref):
        return commit
    hint = " This clone is shallow: `git fetch --unshallow` gets the rest." * repository.is_shallow
    raise UnusableInput(f"{ref!r} is no commit, branch or tag of this repository.{hint}")


def name_of(ref: str, commit: str) -> str:
    return commit[:10] if commit.startswith(ref.lower()) else f"{ref} ({commit[:10]})"


@contextmanager
def measuring(
    command: list[str],
    repository: Repository,
    how: RefFlags,
    flags: dict[str, Any],
    question: Question,
    usual_runs: int,
    time_unit: TimeUnit | None,
    db: Path | None,
) -> Iterator[Turns]:
    """However the block ends, the worktrees are removed, and what was measured is stored or kept in a file."""
    model_paths = [path.absolute() for path in models_described(flags, command, bool(how.server))]
    given, known = with_identity(users_catalog(db), flags)
    head = repository.head()
    if head and head.commit.endswith(DIRTY):
        tell("Your uncommitted changes are in no commit, so they are not measured.")
    with MeasuredLog(command_lines.program_name(command), None, how.server, db, flags, repository) as log:
        machine = this_computer()
        if not (given.device or command_lines.is_remote(command)):
            machine = with_probe(machine, known, tell)
        recorder = Recorder(log.stream, machine, given, model_paths=model_paths)
        executions = Executions(known, time_unit)
        with (
            Interruption.deferred(),
            Worktrees(repository, command, how.build, recorder, how.timeout, tell) as trees,
        ):
            try:
                most_runs, most_s = how.runs or usual_runs, 60 * how.minutes
                yield Turns(trees.measure, trees.prepare, executions, question, most_runs, most_s, tell)
            finally:
                if executions.count:
                    log.store(time_unit, trees.commits)
                else:
                    log.stream.seek(0)  # there is nothing to keep

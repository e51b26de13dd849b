"""What `compare` with a command and `bisect` share: their worktrees, their log and how they end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from typer import Exit

from ingest.errors import UnusableInput
from ingest.records import TimeUnit
from ingest.records.base import DIRTY
from roofwatch.api import users_catalog
from roofwatch.cli.measured_log import MeasuredLog
from roofwatch.cli.options import IdentityFlags, RefFlags
from roofwatch.cli.output import UNUSABLE, tell
from roofwatch.cli.run import machine_for, models_described
from roofwatch.collect import command_lines
from roofwatch.collect.git import Repository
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


@dataclass
class Measuring:
    turns: Turns
    log: MeasuredLog
    was_interrupted: bool = False

    def exit_if_unfinished(self) -> None:
        """Call it after the answer, which holds for what was measured."""
        if self.log.has_failed:
            raise Exit(UNUSABLE)
        if self.was_interrupted:
            raise InterruptedError("Stopped before the work was done. What was measured is stored.")


@contextmanager
def measuring(
    command: list[str],
    repository: Repository,
    how: RefFlags,
    identity: IdentityFlags,
    question: Question,
    usual_runs: int,
    time_unit: TimeUnit | None,
    db: Path | None,
) -> Iterator[Measuring]:
    """However the block ends, the worktrees are removed, and what was measured is stored or kept in a file."""
    flags = vars(identity) | {"label": how.label}
    model_paths = [path.absolute() for path in models_described(flags, command, bool(how.server))]
    given, known = with_identity(users_catalog(db), flags)
    head = repository.head()
    if head and head.commit.endswith(DIRTY):
        tell("Your uncommitted changes are in no commit, so they are not measured.")
    with MeasuredLog(command_lines.program_name(command), None, how.server, db, flags, repository) as log:
        machine = machine_for(command, known, given.device)
        recorder = Recorder(log.stream, machine, given, model_paths=model_paths)
        executions = Executions(known, time_unit)
        with (
            Interruption.deferred(),
            Worktrees(repository, command, how.build, recorder, how.timeout, tell) as trees,
        ):
            most_runs, most_s = how.runs or usual_runs, 60 * how.minutes
            turns = Turns(trees.measure, trees.prepare, executions, question, most_runs, most_s, tell)
            work = Measuring(turns, log)
            try:
                yield work
                work.was_interrupted = Interruption.is_asked
            finally:
                if executions.count:
                    log.store(time_unit, trees.commits)
                else:
                    log.stream.seek(0)  # there is nothing to keep

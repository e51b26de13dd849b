"""Takes a command's output, and writes it into a log with all that the machine knows."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple

from pydantic import BaseModel

from estimator import EstimateError
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.machines import COMMAND, END, MACHINE, SAW, SUCCEEDED, Command, Machine, ModelFile
from ingest.masking import masked
from ingest.records.base import DIRTY
from roofwatch.collect import command_lines
from roofwatch.collect.git import Head, Repository
from roofwatch.collect.phone import Phone, PhoneState, observations_between
from roofwatch.collect.programs import INTERRUPTED, Ending, Interruption, Supervision, execute, find_program
from roofwatch.collect.result_files import take_results
from roofwatch.collect.sensors import Sensors

HEAD_BYTES = 1 << 16  # of an output, in which llama.cpp names its commit
FILE_CLOCK_S = 0.02  # a file's time may lag by a tick
NOT_FOUND_STATUS = "failed with exit status 127"
_BUILD_COMMIT = re.compile(
    rb"""(?:build_commit": "|\bbuild:? (?:\d+ \(|(?=[0-9a-f]{7,40} \(\d))|^")([0-9a-f]{7,40})\b""", re.M
)


class Taken(NamedTuple):
    """One execution, not yet in a log."""

    arguments: Sequence[str]
    output: IO[bytes]
    command: Command
    observations: Sequence[str]
    ending: Ending


@dataclass
class Recorder:
    """Its `log` is whole after every `keep`."""

    log: IO[bytes]
    machine: Machine
    given: Edit = field(default_factory=Edit)
    repository: Repository | None = None  # whose commit is measured
    phone: Phone | None = None
    model_paths: Sequence[Path] = ()  # where the command itself names none
    # By absolute paths, since a copy for each worktree shares these.
    _models: dict[Path, ModelFile | None] = field(default_factory=dict)
    _builds: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    _first_state: PhoneState | None = None

    def __post_init__(self) -> None:
        """A benchmark may itself write to tracked files."""
        self.head = self.repository.head() if self.repository else None

    def repeat(self, arguments: Sequence[str], times: int, supervision: Supervision) -> str | None:
        """Stops at the first that fails, and says how it failed."""
        for number in range(1, times + 1):
            if times > 1:
                supervision.tell(f"Repeat {number} of {times}")
            if not (taken := self.take(arguments, supervision)):
                return INTERRUPTED
            self.keep(taken)
            if taken.ending.failure:
                return taken.ending.failure
        return None

    def take(self, arguments: Sequence[str], supervision: Supervision) -> Taken | None:
        """Gives None if it was interrupted before it started."""
        if self.phone:
            return self._take_on_phone(self.phone, arguments, supervision)
        if Interruption.is_asked:
            return None
        find_program(arguments[0])
        paths = self.model_paths or command_lines.gguf_paths(arguments)
        parts = (part for path in paths for part in command_lines.parts_of(path))
        is_client, is_remote = command_lines.is_client(arguments), command_lines.is_remote(arguments)
        sensors = Sensors(sum(part.stat().st_size for part in parts), is_client)
        output, at = _spool(), _now()
        ending = execute(arguments, output, supervision, sensors.sample, is_client)
        if not ending.failure:
            take_results(arguments, output, at.timestamp() - FILE_CLOCK_S)
        observations = [] if is_remote else list(sensors.observations())
        program = None if is_remote else command_lines.llama_program(arguments)
        if program and program not in self._builds:
            self._builds[program] = command_lines.build_instructions(program)
        command = self._command(
            at,
            ending,
            output,
            program,
            models=tuple(self._model_files(paths)),
            build_instructions=self._builds[program] if program else None,
            gpus_used=sensors.gpus_used(),
            is_remote=is_remote,
        )
        return Taken(arguments, output, command, observations, ending)

    def keep(self, taken: Taken) -> None:
        if not self.log.tell():
            self._write(MACHINE + _as_json(self.machine))
        self._write(COMMAND + _as_json(taken.command), f"$ {_as_typed(taken.arguments)}")
        with taken.output as output:
            output.seek(0)
            if self.phone:  # adb's own errors name it
                serial = self.phone.serial.encode()
                self.log.writelines(line.replace(serial, b"SERIAL") for line in output)
            else:
                shutil.copyfileobj(output, self.log)
        failure = taken.ending.failure
        end = f"the command {failure}" if failure else SUCCEEDED
        self._write("", *(SAW + observation for observation in taken.observations), END + end)
        self.log.flush()

    def _take_on_phone(
        self, phone: Phone, arguments: Sequence[str], supervision: Supervision
    ) -> Taken | None:
        before = phone.cool_to(self._first_state, supervision.tell) if self._first_state else phone.state()
        self._first_state = self._first_state or before
        if Interruption.is_asked:
            return None
        output, at = _spool(), _now()
        ending = execute(phone.arguments_for(arguments), output, supervision, works_elsewhere=True)
        observations = []
        # An old adb ends with 0 when its phone is pulled out.
        if not phone.is_connected():
            ending = Ending(ending.seconds, "was cut off: the phone is no longer connected")
        elif ending.failure == NOT_FOUND_STATUS:
            ending = Ending(
                ending.seconds,
                "was not found on the phone. Push it there and give its path; to set a variable, start with `env`",
            )
        else:
            observations = list(observations_between(before, phone.state()))
        command = self._command(at, ending, output, None, models=tuple(self._model_files(self.model_paths)))
        return Taken(arguments, output, command, observations, ending)

    def _command(
        self, at: datetime, ending: Ending, output: IO[bytes], program: str | None, **facts: object
    ) -> Command:
        if self.repository and self.head and _measures(self.repository, self.head, program, output):
            facts |= self.head._asdict()
        return Command.model_validate(
            {"at": at, "seconds": round(ending.seconds, 2), "given": self.given} | facts
        )

    def _model_files(self, paths: Sequence[Path]) -> Iterator[ModelFile]:
        """Whether a file is sound is for the command to say."""
        for path in map(Path.absolute, paths):
            if path not in self._models:
                self._models[path] = None
                with suppress(OSError, EstimateError, UnusableInput):
                    self._models[path] = command_lines.model_file_at(path)
            if model := self._models[path]:
                yield model

    def _write(self, *lines: str) -> None:
        self.log.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _measures(repository: Repository, head: Head, llama_program: str | None, output: IO[bytes]) -> bool:
    """llama.cpp measures the commit that it names, if that is of this repository or it is installed elsewhere."""
    output.seek(0)
    found = _BUILD_COMMIT.search(output.read(HEAD_BYTES))
    if built := found and repository.hash_of(found[1].decode()):
        return built == head.commit.removesuffix(DIRTY)
    root = llama_program and repository.ask("rev-parse", "--show-toplevel")
    return not (llama_program and root) or Path(llama_program).resolve().is_relative_to(root)


def _as_typed(arguments: Sequence[str]) -> str:
    """Gives it on one line, without its keys. vLLM's --api-key takes several."""
    words, flag = [], ""
    for word in arguments:
        is_key = flag == "--api-key" and re.fullmatch(r"\w[\w-]*", word)
        flag = flag if is_key else word
        words.append(masked(f"{flag} {word}").removeprefix(f"{flag} ") if is_key else word)
    return masked(" ".join(shlex.join(words).splitlines()))


def _as_json(facts: BaseModel) -> str:
    return facts.model_dump_json(exclude_defaults=True)


def _spool() -> IO[bytes]:
    return tempfile.TemporaryFile()


def _now() -> datetime:
    return datetime.now(UTC)

"""The lines that `run` and `watch` write around a program's output. causes.toml reads those that start with SAW.

# roofwatch machine: {"name":"ryzen-9-7950x-3fa91c","cpu":"AMD Ryzen 9 7950X 16-Core Processor",...}
# roofwatch command: {"at":"2026-05-01T14:30:00Z","seconds":41.2,...}
# roofwatch end: the command succeeded
"""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, ConfigDict, Field, TypeAdapter, ValidationError

from ingest.lines import Line
from ingest.machines import (
    BEFORE,
    COMMAND,
    END,
    MACHINE,
    PART,
    SAW,
    SUCCEEDED,
    TIME,
    WATCH,
    Arrival,
    Command,
    Machine,
    Watch,
)
from ingest.parsers.base import Parser, Reading
from ingest.parsers.executorch.runner import Runners
from ingest.parsers.llama.process import Processes
from ingest.parsers.open_notices import OpenNotices

LONGEST_LINE = 100_000
_TIME: TypeAdapter[datetime] = TypeAdapter(
    Annotated[AwareDatetime, Field(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))],
    config=ConfigDict(defer_build=True),
)


class Recorded(Parser):
    format = "recorded"
    markers = (TIME, BEFORE, MACHINE, COMMAND, SAW, END, PART, WATCH)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.machine: Machine | None = None

    def read(self, line: Line) -> bool:
        text = line.text.strip()
        opening = next((marker for marker in self.markers if text.startswith(marker)), None)
        rest = text[len(opening or "") : LONGEST_LINE]
        try:
            if opening == MACHINE:
                self.machine = None
                self.machine = Machine.model_validate_json(rest)
            elif opening == COMMAND:
                self._start(line)
                self.reading.overlay.record(line.number, self.machine, Command.model_validate_json(rest))
            elif opening == WATCH:
                self.reading.overlay.record(line.number, self.machine, Watch.model_validate_json(rest))
            elif opening in (TIME, BEFORE):
                self.reading.overlay.arrive(
                    line.number, Arrival(_TIME.validate_python(rest), opening == TIME)
                )
        except ValidationError:
            self.reading.warn(line, "This line of Roofwatch's own is damaged or cut off, and was left out.")
        if opening == END:
            self.reading.overlay.record(line.number, None, None)
            if not rest.startswith(SUCCEEDED):
                self.reading.warn(line, "The command crashed or was stopped, so measurements may be missing.")
        return opening is not None

    def _start(self, line: Line) -> None:
        """Nothing that one command printed holds for the next."""
        self.reading.overlay.record(line.number, None, None)
        self.reading.shared(Processes).start_another()
        self.reading.shared(Runners).starting()
        self.reading.shared(OpenNotices).start_command()

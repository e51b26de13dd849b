"""The contract between the scanner and a format's parser."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from pydantic import TypeAdapter, ValidationError

from ingest.lines import Excerpt, Line
from ingest.overlay import Overlay
from ingest.records import LogWarning, Measurement, Notice, Record, Run, TimeUnit

Shared = TypeVar("Shared")
RunFields = dict[str, Any]  # those of a Run, before they are validated
_validate_run = TypeAdapter(Run).validator.validate_python


@dataclass
class Reading:
    """What the parsers of one log share."""

    time_unit: TimeUnit | None  # the user's, for tables that print none
    lines_before: Callable[[Line, int], list[Line]]  # up to so many lines before this one, oldest first
    line_number: int = 0  # of the line that is being read
    records: list[Record | LogWarning] = field(default_factory=list)
    overlay: Overlay = field(default_factory=Overlay)
    _shared: dict[object, Any] = field(default_factory=dict)

    def shared(self, make: Callable[["Reading"], Shared]) -> Shared:
        """This log's one object of a kind, for what several parsers know together."""
        if make not in self._shared:
            self._shared[make] = make(self)
        one: Shared = self._shared[make]
        return one

    def emit(self, record: Record) -> None:
        self.records.append(self.overlay.apply(record) if isinstance(record, Measurement) else record)

    def emit_notice(
        self,
        cause: str,
        source: Excerpt,
        values: dict[str, str | int | float] | None = None,
        first_line: int | None = None,
        last_line: int | None = None,
    ) -> None:
        """By default it holds from its own line to the log's end."""
        span = {"first_line": first_line or source.line.number, "last_line": last_line}
        self.emit(
            Notice.model_validate({"cause": cause, "sources": (source,), "values": values or {}} | span)
        )

    def emit_run(self, fields: RunFields) -> None:
        """Build a run, or warn where a figure is one that no run can have."""
        try:
            self.emit(_validate_run(fields))
        except ValidationError as error:
            figure = str(error.errors()[0]["loc"][0])
            self.warn(fields["sources"][0].line, f"This run was left out: its {figure} is out of range.")

    def warn(self, line: Line | None, message: str) -> None:
        self.records.append(LogWarning(line=line.number if line else None, message=message))


class Parser(ABC):
    """Sees the lines that hold one of its markers, and every line while `following` is true."""

    format: ClassVar[str]
    markers: ClassVar[tuple[str, ...]]
    # A parser is made at its first marker, unless it gives others context or its `finish` ends their work too.
    finishes_for_others: ClassVar[bool] = False

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.following = False

    @abstractmethod
    def read(self, line: Line) -> bool:
        """Return whether the line is of this format, which hides it from parsers later in the registry."""

    def finish(self) -> None:  # noqa: B027 - most formats hold nothing back
        """Emit what is still open at the end of the log."""

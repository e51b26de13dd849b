"""A notice: a line that tells why runs may be slow. It is no part of their set-up."""

from pydantic import Field

from ingest.records.base import Kind, Record


class Notice(Record):
    cause: str
    values: dict[str, str | int | float] = Field(default_factory=dict)  # read from the line
    # It holds for the runs of its log that start within these lines, both included.
    first_line: int
    last_line: int | None = None  # None is the log's end


NOTICES = Kind(Notice, noun="notice", id_mark="n")

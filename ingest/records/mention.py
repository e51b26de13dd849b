"""A mention: words in a person's own text that may name what ran where. The analysis decides if they do."""

from typing import Literal

from pydantic import Field

from ingest.records.base import Kind, Record

# A chip is any device that is not plainly a CPU.
Subject = Literal["chip", "cpu", "model", "quant", "backend", "host_memory", "settings"]
# A label introduces what follows it, a field is a line of a list or a system report, and an aside is what a
# sentence compares with.
Role = Literal["heading", "label", "field", "sentence", "aside"]


class Mention(Record):
    subject: Subject
    name: str  # to look up; for settings, the flags as typed
    role: Role
    values: dict[str, str | int | bool] = Field(default_factory=dict)  # a device's count, or the settings
    # The lines at which it starts and stops to hold, in turn: its quotation, or its author's comments.
    edges: tuple[int, ...]
    section_end: int | None = None  # of a heading, the last line under it
    quoted: bool = False


MENTIONS = Kind(Mention, noun="mention", id_mark="m")

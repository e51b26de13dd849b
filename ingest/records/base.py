"""What all records share, and how a kind of record is declared."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, SkipValidation

from ingest.lines import Excerpt
from ingest.setups import Frozen, Setup

Count = Annotated[int, Field(ge=0, lt=2**31)]
TimeUnit = Literal["ns", "us", "ms", "s"]
SHORTEST_HASH = 7  # of a commit, as Git abbreviates it
DIRTY = "-dirty"  # after a commit, if tracked files had changed
HASH = f"[0-9a-fA-F]{{{SHORTEST_HASH},64}}(?:{DIRTY})?"  # for Python and DuckDB alike
LEAST_BUILD_NUMBER = 100  # a shallow clone of llama.cpp counts only its own few commits
NAMESAKES = "Several tests in this table have one name"
LOG_ID_CHARACTERS = 12
# How parsers say that a run broke off. What they leave out for other reasons may be a habit of the benchmark.
_BROKE_OFF = re.compile(
    r"crash|cut off|damaged|has no timings|test failed|ends? (?:before|early)|no decode rate"
)


class Record(Frozen):
    """Something that a log says, and where it says so."""

    sources: SkipValidation[tuple[Excerpt, ...]] = Field(exclude=True, repr=False)  # in the log's order

    @property
    def line(self) -> int:
        return self.sources[0].line.number


class Measurement(Record):
    """It has a set-up, can be edited, and is public."""

    format: str
    setup: Setup = Setup()
    at: AwareDatetime | None = None
    label: str | None = None
    commit: str | None = None  # of the user's own work, or of the runtime where a log gives only that
    commit_origin: Literal["log", "directive"] = "log"
    committed_at: AwareDatetime | None = None  # that commit's own date
    commit_subject: str | None = None
    build: str | None = None  # the runtime's build number or version

    def is_of_commit(self, commit: str | None) -> bool:
        """Tells by its hash, whole or abbreviated."""
        shorter, longer = sorted(((commit or "").lower(), (self.commit or "").lower()), key=len)
        return len(shorter) >= SHORTEST_HASH and longer.startswith(shorter)


class LogWarning(Frozen):
    line: int | None
    message: str

    @property
    def is_of_a_break(self) -> bool:
        """Says whether it says that the log ends before its work did."""
        return bool(_BROKE_OFF.search(self.message))


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of record. Its table, ids, views, counts and export follow from this."""

    record: type[Record]
    noun: str  # as messages count it
    id_mark: str  # tells its ids from those of other kinds that start on the same line
    # The fields that get a column. The others share the JSON column `details`. Default: all.
    column_fields: tuple[str, ...] | None = None
    # Measurements only. Two dumps hold the same one if they share a timestamped line and these agree.
    main_figures: tuple[str, ...] = ()

    @cached_property
    def name(self) -> str:
        """Its key in JSON and `ParsedLog` and, for a measurement, its public table."""
        return f"{self.record.__name__.lower()}s"

    @cached_property
    def table(self) -> str:
        return f"log_{self.name}"

    @property
    def id_column(self) -> str:
        return f"{self.record.__name__.lower()}_id"

    @cached_property
    def is_measurement(self) -> bool:
        return issubclass(self.record, Measurement)

    @cached_property
    def own_fields(self) -> tuple[str, ...]:
        shared = (Measurement if self.is_measurement else Record).model_fields
        return tuple(field for field in self.record.model_fields if field not in shared)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.column_fields, "details") if self.column_fields else self.own_fields


def log_id_of(id_: str) -> str:
    """Takes it from a record's id. A log's own id comes back as it is."""
    return id_.partition("-")[0]


def is_hash(commit: str) -> bool:
    return bool(re.fullmatch(HASH, commit))

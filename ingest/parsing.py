"""Reads one whole log into memory."""

from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import IO, Any

from ingest.errors import NotALog
from ingest.parsers.llama.process import Processes
from ingest.records import KINDS, Kernel, LogWarning, Measurement, Notice, Record, Run, TimeUnit
from ingest.records.kinds import Interval, Load, Passage
from ingest.scan import Scanner, scan
from ingest.setups import Setup
from ingest.sources import Unpacker, Unreadable, readable
from ingest.text import read_chunks
from ingest.yearless import NO_YEAR, with_year


@dataclass(frozen=True, kw_only=True)
class ParsedLog:
    """A list for each kind of record, under the kind's name."""

    runs: list[Run]
    kernels: list[Kernel]
    loads: list[Load]
    intervals: list[Interval]
    notices: list[Notice]
    passages: list[Passage]
    warnings: list[LogWarning]


def parse(
    log: str | PathLike[str] | IO[bytes], name: str = "", time_unit: TimeUnit | None = None
) -> ParsedLog:
    """What a log says, in its order; for an archive, member after member. `name` can hint at the model."""
    if isinstance(log, str | PathLike):
        with Path(log).open("rb") as stream:
            return parse(stream, name or Path(log).name, time_unit)
    records: list[Record | LogWarning] = []
    for source in Unpacker().sources(name, log):
        if isinstance(source, Unreadable) and source.error is NotALog and "/" in source.name[len(name) :]:
            continue  # it does no harm beside an archive's logs
        found = scan(read_chunks(readable(source).stream), source.name, time_unit)
        records += _with_years(sorted(found, key=lambda record: record.line or 0))
    by_kind: dict[str, Any] = {
        kind.name: [record for record in records if type(record) is kind.record] for kind in KINDS
    }
    return ParsedLog(**by_kind, warnings=[record for record in records if isinstance(record, LogWarning)])


def _with_years(records: list[Record | LogWarning]) -> list[Record | LogWarning]:
    """Dates them as if the log arrived now."""
    now, last = datetime.now(UTC), None
    for index, record in reversed(list(enumerate(records))):
        if isinstance(record, Measurement) and record.at and record.at.year == NO_YEAR:
            last = last or record.at
            records[index] = record.model_copy(update={"at": with_year(record.at, last, now)})
    return records


def read_header(stream: IO[bytes]) -> Setup | None:
    """The first llama.cpp start-up header that gives a model's shape, whether or not a run follows it."""
    scanner = Scanner("", None)
    processes = scanner.reading.shared(Processes)
    for chunk in read_chunks(stream):
        scanner.read(chunk)
        if processes.first_header:
            return processes.first_header
    scanner.finish()
    return processes.first_header

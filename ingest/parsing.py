"""Reads one whole log into memory."""

from dataclasses import dataclass
from typing import IO

from ingest.parsers.llama.process import Processes
from ingest.records import Kernel, LogWarning, Run, TimeUnit
from ingest.scan import Scanner, scan
from ingest.setups import Setup
from ingest.text import read_chunks


@dataclass(frozen=True)
class ParsedLog:
    runs: list[Run]
    kernels: list[Kernel]
    warnings: list[LogWarning]


def parse(stream: IO[bytes], name: str = "", time_unit: TimeUnit | None = None) -> ParsedLog:
    """What a log says, in the log's order. `name` is the file's, which can hint at the model."""
    records = sorted(scan(read_chunks(stream), name, time_unit), key=lambda record: record.line or 0)
    return ParsedLog(
        runs=[record for record in records if isinstance(record, Run)],
        kernels=[record for record in records if isinstance(record, Kernel)],
        warnings=[record for record in records if isinstance(record, LogWarning)],
    )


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

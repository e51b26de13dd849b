"""One log in memory, without its text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ingest.dates import now, stored_time
from ingest.intake import ScannedLog
from ingest.records import KIND_OF, Kind, TimeUnit
from ingest.records.base import LOG_ID_CHARACTERS
from ingest.records.columns import OWN_CELLS
from ingest.setups import Setup
from ingest.sources import Source
from ingest.text import SMALL_LOG_BYTES, Chunk, digest_of_lines, read_chunks

OPENING_KEPT_BYTES = 2**16


class LoadedRecord(NamedTuple):
    """A record without its lines, which take several times the memory."""

    offset: int
    position: int
    line: int
    quote: str
    cells: tuple[Any, ...]  # in its kind's `columns`
    stamps: tuple[int | None, ...] = ()  # hashes of its first and last lines, where those have a timestamp
    setup: Setup | None = None
    at: datetime | None = None
    committed_at: datetime | None = None
    circumstances: tuple[str | None, ...] = ()  # format, label, commit and build


@dataclass(eq=False)
class LoadedLog(ScannedLog):
    loaded: dict[Kind, list[LoadedRecord]] = field(default_factory=lambda: defaultdict(list))
    arrived_at: datetime = field(default_factory=now)
    opening: bytes = b""
    lines_digest: str | None = None
    repeated: set[str] = field(default_factory=set)  # the ids of measurements that count in another log

    @property
    def log_id(self) -> str:
        return self.sha256[:LOG_ID_CHARACTERS]

    def with_ids(self, kind: Kind) -> Iterator[tuple[str, LoadedRecord]]:
        """Gives its records in the order of their lines."""
        log_id, earlier = self.log_id, Counter[int]()
        for one in sorted(self.loaded[kind], key=lambda one: one[:2]):
            yield f"{log_id}-{one.offset}-{kind.id_mark}{earlier[one.offset]}", one
            earlier[one.offset] += 1


def load_log(source: Source, time_unit: TimeUnit | None) -> LoadedLog:
    log, small_text = LoadedLog(source.name, time_unit), bytearray()

    def chunks() -> Iterator[Chunk]:
        for chunk in read_chunks(source.stream):
            small_text.extend(chunk.data[: SMALL_LOG_BYTES - len(small_text)])
            yield chunk

    for record in log.records(chunks()):
        kind, sources = KIND_OF[type(record)], record.sources
        position = log.counts[kind.name] = log.counts[kind.name] + 1
        first, last = sources[0].line, sources[-1].line
        quote = "\n".join([f"{line.number} {line.text[start:end]}" for line, start, end in sources])
        cells: tuple[Any, ...] = (
            first.offset,
            position,
            first.number,
            quote,
            tuple(OWN_CELLS[kind](record)),
        )
        if kind.is_measurement:
            stamps = tuple(hash(line.raw) if line.stamp else None for line in (first, last))
            times = (stored_time(record.at), stored_time(record.committed_at))
            cells += (
                stamps,
                record.setup,
                *times,
                (record.format, record.label, record.commit, record.build),
            )
        log.loaded[kind].append(LoadedRecord(*cells))
    log.opening = bytes(small_text[:OPENING_KEPT_BYTES])
    log.lines_digest = digest_of_lines(bytes(small_text)) if log.size_bytes < SMALL_LOG_BYTES else None
    return log

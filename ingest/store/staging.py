"""Parses a batch of logs into tables of this process, so that the store is locked only for the copy."""

import hashlib
import json
import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, Self

from ingest import limits
from ingest.dates import stored_time
from ingest.intake import ScannedLog
from ingest.records import KIND_OF, KINDS, Kind, Measurement, TimeUnit
from ingest.records.columns import OWN_CELLS, definitions, parsed_columns
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.store.database import Store, append
from ingest.store.texts import chunk_rows, text_in
from ingest.text import SMALL_LOG_BYTES, Chunk, digest_of_lines, read_chunks

OPENING_BYTES = 256
# A batch is written in one transaction, whose cost hardly depends on its size.
BATCH_LOGS = 1_000
BATCH_BYTES = 32 * limits.MIB
# Each append costs as much as a thousand rows. The text that they come from bounds the size of wide ones.
BUFFERED_ROWS = 25_000
BUFFERED_TEXT_BYTES = 16 * limits.MIB

# `log` is a log's number in the batch.
_TABLES = {
    "log_setups": "setup_key VARCHAR, "
    + "".join(f"{field} VARCHAR, {field}_origin VARCHAR, " for field in IDENTITY_FIELDS)
    + "params_b DOUBLE, settings VARCHAR, body VARCHAR",
    "log_chunks": "log INTEGER, first_line BIGINT, byte_offset BIGINT, piece INTEGER, zstd BLOB",
    "log_warnings": "log INTEGER, line BIGINT, message VARCHAR",
    **{kind.table: ", ".join(["log INTEGER", *definitions(parsed_columns(kind))]) for kind in KINDS},
}


@dataclass(eq=False, kw_only=True)
class StagedLog(ScannedLog):
    number: int
    opening: bytes = b""
    small_text: bytes | None = b""  # all of it, so that a small log needs no query of its own
    first_measurement: Measurement | None = None
    first_offset: float = math.inf  # of that measurement
    stamped_kinds: set[Kind] = field(default_factory=set)  # those of which a line has a timestamp

    @cached_property
    def lines_digest(self) -> str | None:
        return None if self.small_text is None else digest_of_lines(self.small_text)

    @property
    def first_figure(self) -> float | None:
        if (first := self.first_measurement) is None:
            return None
        return next(filter(None, (getattr(first, name) for name in KIND_OF[type(first)].main_figures)), 0.0)


class Batch:
    """The rows of a log that could not be read to its end stay here, and are never copied."""

    def __init__(self, store: Store) -> None:
        self._cursor = store.cursor()
        self._prefix = f"staged_{uuid.uuid4().hex}_"
        self._logs = self._size_bytes = self._flushed_bytes = 0
        self._rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._setup_keys: dict[Setup, str] = {}
        self._last_setup: tuple[Setup | None, str] = (None, "")

    def __enter__(self) -> Self:
        self._cursor.execute(";".join(f"CREATE TABLE {self._prefix}{t} ({c})" for t, c in _TABLES.items()))
        return self

    def __exit__(self, *_: object) -> None:
        with self._cursor:
            self._cursor.execute(";".join(f"DROP TABLE {self._prefix}{table}" for table in _TABLES))

    @property
    def is_full(self) -> bool:
        return self._logs >= BATCH_LOGS or self._size_bytes >= BATCH_BYTES

    def table(self, name: str) -> str:
        """Call `flush` before the transaction that reads it begins."""
        return f"memory.main.{self._prefix}{name}"

    def text(self, log: StagedLog) -> Iterable[bytes]:
        if log.small_text is not None:
            return [log.small_text]
        return text_in(self._cursor, f"(FROM {self.table('log_chunks')} WHERE log = {log.number})")

    def read(self, stream: IO[bytes], name: str, time_unit: TimeUnit | None) -> StagedLog:
        self._logs += 1
        log = StagedLog(name, time_unit, number=self._logs)
        for record in log.records(self._keep_text(log, read_chunks(stream))):
            self._keep_record(log, record)
        self._rows["log_warnings"] += [(log.number, one.line, one.message) for one in log.warnings]
        return log

    def flush(self) -> None:
        for table, rows in self._rows.items():
            if rows:
                append(self._cursor, self._prefix + table, rows)
                rows.clear()
        self._flushed_bytes = self._size_bytes

    def _keep_text(self, log: StagedLog, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            log.opening += chunk.data[: OPENING_BYTES - len(log.opening)]
            is_small = chunk.offset + len(chunk.data) < SMALL_LOG_BYTES
            log.small_text = (log.small_text or b"") + chunk.data if is_small else None
            self._size_bytes += len(chunk.data)
            self._rows["log_chunks"] += [(log.number, *row) for row in chunk_rows(chunk)]
            if self._size_bytes - self._flushed_bytes >= BUFFERED_TEXT_BYTES:
                self.flush()
            yield chunk

    def _keep_record(self, log: StagedLog, record: Any) -> None:
        kind, fields = KIND_OF[type(record)], record.__dict__  # a model's attributes are slow to get
        sources = fields["sources"]
        first, last = sources[0].line, sources[-1].line
        position = log.counts[kind.name] = log.counts[kind.name] + 1
        excerpts = " ".join([f"{line.number}:{start}:{end}" for line, start, end in sources])
        row: tuple[object, ...] = (log.number, first.offset, position, first.number, excerpts)
        if kind.is_measurement:
            if first.offset < log.first_offset:
                log.first_measurement, log.first_offset = record, first.offset
            if first.stamp or last.stamp:
                log.stamped_kinds.add(kind)
            row += (
                _hash(first.raw) if first.stamp else None,
                _hash(last.raw) if last.stamp else None,
                fields["format"],
                self._setup_key(fields["setup"]),
                stored_time(fields["at"]),
                stored_time(fields["committed_at"]),
                fields["label"],
                fields["commit"],
                fields["commit_origin"],
                fields["commit_subject"],
                fields["build"],
            )
        rows = self._rows[kind.table]
        rows.append((*row, *OWN_CELLS[kind](record)))
        if len(rows) >= BUFFERED_ROWS:
            self.flush()

    def _setup_key(self, setup: Setup) -> str:
        # Hashing a set-up is slow, and neighbouring runs nearly always share one object.
        if setup is not self._last_setup[0]:
            if (key := self._setup_keys.get(setup)) is None:
                body = setup.model_dump_json(exclude_defaults=True)
                key = self._setup_keys[setup] = _hash(body)
                facts = [getattr(part, field) for field in IDENTITY_FIELDS for part in (setup, setup.origins)]
                settings = json.dumps(setup.settings.model_dump(exclude_defaults=True), sort_keys=True)
                self._rows["log_setups"].append((key, *facts, setup.params_b, settings, body))
            self._last_setup = (setup, key)
        return self._last_setup[1]


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

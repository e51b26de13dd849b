"""Parses a log into tables of this process, so that the store is locked only for the copy."""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import KIND_OF, KINDS, MEASUREMENT_KINDS, Kind, LogWarning, Measurement, Record, TimeUnit
from ingest.scan import scan
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.store.columns import definitions, own_cells, parsed_columns
from ingest.store.database import Store, stored_time
from ingest.store.texts import chunk_rows, text_in
from ingest.text import Chunk, read_chunks

OPENING_BYTES = 256
BATCH_RECORDS = 2_000
WARNINGS_KEPT = 1_000

_TABLES = {
    "log_chunks": "first_line BIGINT, byte_offset BIGINT, piece INTEGER, zstd BLOB",
    "log_setups": "setup_key VARCHAR, "
    + "".join(f"{field} VARCHAR, {field}_origin VARCHAR, " for field in IDENTITY_FIELDS)
    + "params_b DOUBLE, settings VARCHAR, body VARCHAR",
    **{kind.table: ", ".join(definitions(parsed_columns(kind))) for kind in KINDS},
    "log_warnings": "line BIGINT, message VARCHAR",
}
_OWN_CELLS = {kind: own_cells(kind) for kind in KINDS}


class StagedLog:
    def __init__(self, cursor: Cursor, name: str, time_unit: TimeUnit | None) -> None:
        self.name = name
        self.time_unit = time_unit
        self.size_bytes = 0
        self.line_count = 0
        self.opening = b""
        self.first_record_offset: int | None = None
        self.warnings: list[LogWarning] = []
        self.counts: Counter[str] = Counter()
        self._cursor = cursor
        self._prefix = f"staged_{uuid.uuid4().hex}_"
        self._digest = hashlib.sha256()
        self._setup_keys: dict[Setup, str] = {}
        self._new_setups: list[tuple[object, ...]] = []
        self._last_setup: tuple[Setup | None, str] = (None, "")

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    @property
    def has_measurements(self) -> bool:
        return any(self.counts[kind.name] for kind in MEASUREMENT_KINDS)

    def table(self, name: str) -> str:
        return f"memory.main.{self._prefix}{name}"

    def text(self) -> Iterator[bytes]:
        return text_in(self._cursor, self.table("log_chunks"))

    def read(self, stream: IO[bytes]) -> None:
        records = scan(self._keep_text(read_chunks(stream)), self.name, self.time_unit)
        while batch := list(islice(records, BATCH_RECORDS)):
            self._keep_records(batch)
        if (unshown := self.counts["warnings"] - WARNINGS_KEPT) > 0:
            self.warnings.append(LogWarning(line=None, message=f"{unshown:,} more warnings are not listed."))
        self.warnings.sort(key=lambda warning: warning.line or 0)
        self._append("log_warnings", [(warning.line, warning.message) for warning in self.warnings])

    def _keep_text(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self.opening += chunk.data[: OPENING_BYTES - len(self.opening)]
            self._digest.update(chunk.data)
            self._append("log_chunks", chunk_rows(chunk))
            yield chunk
        if self.opening:
            self.size_bytes = chunk.offset + len(chunk.data)
            self.line_count = chunk.first_line + chunk.data.count(b"\n", 0, -1)

    def _keep_records(self, records: list[Record | LogWarning]) -> None:
        rows: dict[Kind, list[tuple[object, ...]]] = {kind: [] for kind in KINDS}
        for record in records:
            if kind := KIND_OF.get(type(record)):
                rows[kind].append(self._row(record, kind))
            else:
                self.counts["warnings"] += 1
                if len(self.warnings) < WARNINGS_KEPT:
                    self.warnings.append(record)
        self._append("log_setups", self._new_setups)
        self._new_setups = []
        for kind in KINDS:
            self._append(kind.table, rows[kind])

    def _row(self, record: Record, kind: Kind) -> tuple[object, ...]:
        self.counts[kind.name] += 1
        first = record.sources[0].line
        return (
            first.offset,
            self.counts[kind.name],
            first.number,
            " ".join([f"{line.number}:{start}:{end}" for line, start, end in record.sources]),
            *(self._measurement_cells(record) if kind.is_measurement else ()),
            *_OWN_CELLS[kind](record),
        )

    def _measurement_cells(self, measurement: Measurement) -> tuple[object, ...]:
        first, last = measurement.sources[0].line, measurement.sources[-1].line
        if self.first_record_offset is None:
            self.first_record_offset = first.offset
        return (
            _hash(first.raw) if first.stamp else None,
            _hash(last.raw) if last.stamp else None,
            measurement.format,
            self._setup_key(measurement.setup),
            stored_time(measurement.at),
            measurement.label,
            measurement.commit,
            measurement.build,
            False,
        )

    def _setup_key(self, setup: Setup) -> str:
        # Hashing a set-up is slow, and neighbouring runs nearly always share one object.
        if setup is not self._last_setup[0]:
            if (key := self._setup_keys.get(setup)) is None:
                body = setup.model_dump_json(exclude_defaults=True)
                key = self._setup_keys[setup] = _hash(body)
                facts = [getattr(part, field) for field in IDENTITY_FIELDS for part in (setup, setup.origins)]
                settings = json.dumps(setup.settings.model_dump(exclude_defaults=True), sort_keys=True)
                self._new_setups.append((key, *facts, setup.params_b, settings, body))
            self._last_setup = (setup, key)
        return self._last_setup[1]

    def _append(self, table: str, rows: list[tuple[object, ...]]) -> None:
        if rows:
            with self._cursor.appender(self._prefix + table) as appender:
                appender.append_rows(rows)


@contextmanager
def staged(store: Store, stream: IO[bytes], name: str, time_unit: TimeUnit | None) -> Iterator[StagedLog]:
    with store.cursor() as cursor:
        log = StagedLog(cursor, name, time_unit)
        cursor.execute(";".join(f"CREATE TABLE {log.table(t)} ({columns})" for t, columns in _TABLES.items()))
        try:
            log.read(stream)
            yield log
        finally:
            cursor.execute(";".join(f"DROP TABLE {log.table(table)}" for table in _TABLES))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

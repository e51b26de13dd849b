"""Recognises text that the store already has: the same log, its beginning, or more of it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.edits import Edit
from ingest.records import TimeUnit
from ingest.records.base import LOG_ID_CHARACTERS
from ingest.store.edits import is_same_value
from ingest.store.staging import OPENING_BYTES, Batch, StagedLog
from ingest.store.texts import stored_text


class Part(NamedTuple):
    """Text that arrived at one time, and the flags that came with it."""

    part_id: str
    start: int
    end: int
    flags: Edit


@dataclass(frozen=True)
class KnownLog:
    log_id: str
    name: str
    title: str
    size_bytes: int
    sha256: str
    opening: bytes
    lines_digest: str | None
    first_figure: float | None
    time_unit: TimeUnit | None
    is_sample: bool
    parts: Sequence[tuple[int, str, str]]  # offset, id and flags, in order

    def part_ending(self, size_bytes: int) -> Part:
        """The part in which the first so many bytes end."""
        index = sum(offset < size_bytes for offset, _, _ in self.parts) - 1
        end = self.parts[index + 1][0] if index + 1 < len(self.parts) else self.size_bytes
        start, part_id, flags = self.parts[index]
        return Part(part_id, start, end, Edit.model_validate_json(flags, extra="ignore"))

    def is_sent_apart(self, flags: Edit) -> bool:
        """Says whether its end came with another machine, commit or time."""
        before = self.part_ending(self.size_bytes).flags.columns()
        return any(
            column in before and not is_same_value(column, value, before[column])
            for column, value in flags.only(("machine", "commit", "measured_at")).columns().items()
        )


class KnownLogs:
    """The stored logs that may have to do with a batch, and those of the batch that were added to them."""

    def __init__(self, cursor: Cursor, batch: Batch, logs: Sequence[StagedLog], flags: Edit) -> None:
        self._batch, self._flags = batch, flags
        self._by_id: dict[str, KnownLog] = {}
        self._equal: dict[str, list[KnownLog]] = defaultdict(list)  # by SHA-256
        self._beginning_with: dict[str, list[KnownLog]] = defaultdict(list)  # by that of the beginning
        self._with_lines: dict[str | None, list[KnownLog]] = defaultdict(list)
        self._sizes: dict[bytes | None, set[int]] = defaultdict(set)  # by opening
        self.by_first_figure: dict[float | None, list[KnownLog]] = defaultdict(list)
        stored = _candidates(cursor, logs)
        for known in stored:
            self._index(known)
        self._sought_sizes: dict[tuple[bytes | None, float | None], set[int]] = defaultdict(set)
        for log in logs:
            # With flags, the copy that they belong to may be one that has grown since.
            if log.sha256 not in self._equal or flags != Edit():
                self._sought_sizes[_whole(log.opening), log.first_figure].add(log.size_bytes)
        for known in stored:
            self._index_beginnings(known, stored_text(cursor, known.log_id))

    def holding(self, log: StagedLog) -> list[tuple[KnownLog, int]]:
        """The stored logs that this text equals or begins, each with the text's size there."""
        exact = [
            *filter(None, [self._by_id.get(log.sha256[:LOG_ID_CHARACTERS])]),  # it may have grown since
            *self._equal.get(log.sha256, ()),
            *self._beginning_with.get(log.sha256, ()),
        ]
        resaved = self._with_lines.get(log.lines_digest, ()) if log.lines_digest else ()
        return [
            *((known, log.size_bytes) for known in exact),
            *((known, known.size_bytes) for known in resaved if known.sha256 != log.sha256),
        ]

    def grown_from(self, log: StagedLog) -> list[KnownLog]:
        """The stored logs that this text begins with, the longest and latest first."""
        sizes = {*self._sizes.get(log.opening, ()), *self._sizes.get(None, ())}
        digests = _prefix_digests(self._batch.text(log), sorted(s for s in sizes if s < log.size_bytes))
        return [known for digest in digests for known in self._equal.get(digest, ())][::-1]

    def new_id(self, log: StagedLog) -> str:
        """Makes it from its text or, where another log has that id, from its flags too."""
        digest = log.sha256
        while digest[:LOG_ID_CHARACTERS] in self._by_id:
            digest = hashlib.sha256(f"{digest} {self._flags.columns()}".encode()).hexdigest()
        return digest[:LOG_ID_CHARACTERS]

    def add(self, log: StagedLog, log_id: str) -> None:
        facts = (log.size_bytes, log.sha256, log.opening, log.lines_digest, log.first_figure, log.time_unit)
        parts = [(0, f"{log_id}@0", self._flags.model_dump_json(exclude_none=True))]
        known = KnownLog(log_id, log.name, log.name, *facts, is_sample=False, parts=parts)
        self._index(known)
        self._index_beginnings(known, self._batch.text(log))

    def _index(self, known: KnownLog) -> None:
        self._by_id[known.log_id] = known
        self._equal[known.sha256].append(known)
        self._with_lines[known.lines_digest].append(known)
        self._sizes[_whole(known.opening)].add(known.size_bytes)
        self.by_first_figure[known.first_figure].append(known)

    def _index_beginnings(self, known: KnownLog, text: Iterable[bytes]) -> None:
        """Few are worth decompressing: thousands can share their opening, but hardly their first figure."""
        sought = (self._sought_sizes.get((key, known.first_figure), ()) for key in (known.opening, None))
        sizes = sorted({size for some in sought for size in some if size < known.size_bytes})
        for digest in _prefix_digests(text, sizes):
            self._beginning_with[digest].append(known)


def _whole(opening: bytes) -> bytes | None:
    """Gives None for a log that is too short to have a whole opening, and so may begin any other."""
    return opening if len(opening) == OPENING_BYTES else None


def _candidates(cursor: Cursor, logs: Sequence[StagedLog]) -> list[KnownLog]:
    rows = cursor.execute(
        f"""SELECT log_id, name, title, size_bytes, sha256, opening, lines_digest, first_figure, time_unit,
                is_sample, parts
            FROM log_files JOIN (
                SELECT log_id, list((byte_offset, part_id, flags) ORDER BY byte_offset) AS parts FROM log_parts
                WHERE log_id IN (
                    SELECT log_id FROM log_files
                    WHERE size_bytes < {OPENING_BYTES} OR opening IN (SELECT unnest($1::BLOB[]))
                        OR first_figure IN (SELECT unnest($2::DOUBLE[])) OR log_id IN (SELECT unnest($3)))
                GROUP BY log_id) USING (log_id)
            ORDER BY stored_at""",
        [
            list({log.opening for log in logs}),
            list({log.first_figure for log in logs}),
            [log.sha256[:LOG_ID_CHARACTERS] for log in logs],
        ],
    )
    return [KnownLog(*row) for row in rows.fetchall()]


def _prefix_digests(text: Iterable[bytes], ascending_sizes: Sequence[int]) -> Iterator[str]:
    """The SHA-256 of the text's first so many bytes, for each size, in one pass."""
    chunks = iter(text)
    digest, hashed_bytes, rest = hashlib.sha256(), 0, memoryview(b"")
    for size in ascending_sizes:
        while hashed_bytes < size:
            rest = rest or memoryview(next(chunks))
            piece, rest = rest[: size - hashed_bytes], rest[size - hashed_bytes :]
            digest.update(piece)
            hashed_bytes += len(piece)
        yield digest.hexdigest()

"""The stored text of logs."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import pyzstd
from duckdb import DuckDBPyConnection as Cursor

from ingest.lines import SourceLine
from ingest.records import KINDS
from ingest.records.base import log_id_of
from ingest.store.database import LOCK_WAIT_S, Store, in_logs, scalar, sql_text
from ingest.store.schema import all_of
from ingest.text import CHUNK_BYTES, Chunk
from ingest.wrapping import unwrap

# With larger values DuckDB needs 2,048 of them in memory at once, and writes them all again at every commit.
PIECE_BYTES = 3_900
_COMPRESSION: dict[int, int] = {pyzstd.CParameter.compressionLevel: 1, pyzstd.CParameter.checksumFlag: 1}


def chunk_rows(chunk: Chunk) -> list[tuple[object, ...]]:
    zstd = pyzstd.compress(chunk.data, _COMPRESSION)
    starts = enumerate(range(0, len(zstd), PIECE_BYTES))
    return [
        (chunk.first_line, chunk.offset, piece, zstd[start : start + PIECE_BYTES]) for piece, start in starts
    ]


def text_in(cursor: Cursor, chunks_sql: str) -> Iterator[bytes]:
    """Gives the text of a relation that holds one log's chunks."""
    for (first_line,) in cursor.execute(
        f"SELECT first_line FROM {chunks_sql} WHERE piece = 0 ORDER BY 1"
    ).fetchall():
        yield _chunk_at(cursor, chunks_sql, first_line)


def stored_text(cursor: Cursor, log_id: str) -> Iterator[bytes]:
    return text_in(cursor, _chunks_of(log_id))


def compressed_texts(cursor: Cursor, log_ids: Sequence[str]) -> dict[str, list[bytearray]]:
    """The chunks of many logs in one query, for `decompressed`."""
    pieces = cursor.execute(
        """SELECT log_id, piece, zstd FROM log_chunks WHERE log_id IN (SELECT unnest(?))
           ORDER BY log_id, first_line, piece""",
        [list(log_ids)],
    )
    chunks: dict[str, list[bytearray]] = defaultdict(list)
    while rows := pieces.fetchmany(1_000):
        for log_id, piece, zstd in rows:
            if piece == 0:
                chunks[log_id].append(bytearray())
            chunks[log_id][-1] += zstd
    return chunks


def decompressed(chunks: Iterable[bytearray]) -> Iterator[bytes]:
    return map(pyzstd.decompress, chunks)


def as_file(text: Iterable[bytes]) -> IO[bytes]:
    file = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 - the caller closes it
    for chunk in text:
        file.write(chunk)
    file.seek(0)
    return file


def _chunks_of(log_id: str) -> str:
    return f"(FROM log_chunks WHERE log_id = {sql_text(log_id)})"


def _chunk_at(cursor: Cursor, chunks_sql: str, first_line: int) -> bytes:
    pieces = cursor.execute(f"SELECT zstd FROM {chunks_sql} WHERE first_line = {first_line} ORDER BY piece")
    return pyzstd.decompress(b"".join(piece for (piece,) in pieces.fetchall()))


def log_lines(store: Store, log_id: str, first: int, count: int) -> dict[int, str]:
    """Whole lines by number, prompts and all."""
    with store.reading() as cursor:
        lines = _raw_lines(cursor, log_id, range(first, first + count))
    return {number: unwrap(number, 0, data).raw for number, data in lines.items()}


def source_lines(
    store: Store, record_ids: Sequence[str], wait_s: float = LOCK_WAIT_S
) -> dict[str, list[SourceLine]]:
    """Gives, for each of these records, only the text that it was read from, which is safe to share."""
    if not record_ids:
        return {}
    sources = {}
    with store.reading(wait_s) as cursor:
        logs = cursor.execute(
            f"""SELECT log_id, log_files.title, list((id, excerpts))
                FROM {all_of(KINDS, "id, log_id, excerpts")}
                JOIN log_files USING (log_id)
                WHERE {in_logs(set(map(log_id_of, record_ids)))} AND id IN (SELECT unnest(?)) GROUP BY ALL""",
            [list(record_ids)],
        ).fetchall()
        for log_id, name, records in logs:
            spans = {
                id_: [tuple(map(int, e.split(":"))) for e in excerpts.split()] for id_, excerpts in records
            }
            lines = _raw_lines(cursor, log_id, sorted({span[0] for own in spans.values() for span in own}))
            for id_, own in spans.items():
                sources[id_] = [
                    SourceLine(log_id, name, number, unwrap(number, 0, lines[number]).text[start:end])
                    for number, start, end in own
                ]
    return sources


def _raw_lines(cursor: Cursor, log_id: str, ascending_numbers: Sequence[int]) -> dict[int, bytes]:
    found: dict[int, bytes] = {}
    first_line, lines = 0, list[bytes]()
    for number in ascending_numbers:
        if number >= first_line + len(lines):
            starts = "SELECT max(first_line) FROM log_chunks WHERE log_id = ? AND first_line <= ?"
            if (first_line := scalar(cursor, starts, [log_id, number])) is None:
                break
            lines = _chunk_at(cursor, _chunks_of(log_id), first_line).removesuffix(b"\n").split(b"\n")
        if number - first_line >= len(lines):
            break
        found[number] = lines[number - first_line]
    return found

"""Turns `journalctl -o json` into the lines that `-o short-iso-precise` prints."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any

from ingest import limits
from ingest.text import read_chunks

# Its keys come in any order. json-seq and json-sse put a mark before each entry.
_OPENING = re.compile(r'(?:\x1e|data: )?\{[^\0]*?"__(?:CURSOR|REALTIME_TIMESTAMP)" ?:')
_NOT_IN_A_NAME = re.compile(r"[^\w.-]")


def is_journal(head: str) -> bool:
    return bool(_OPENING.match(head))


def journal_text(stream: IO[bytes]) -> Iterator[bytes]:
    """What is no entry stays as it is."""
    entry = bytearray()  # json-pretty gives each several lines
    for chunk in read_chunks(stream):
        text = []
        for line in chunk.data.splitlines(keepends=True):
            is_open = bool(entry) or line.rstrip() == b"{"
            entry += line
            if not is_open or line.startswith(b"}") or len(entry) > limits.LINE_BYTES:
                text.append(_as_lines(bytes(entry)))
                entry.clear()
        yield b"".join(text)
    yield bytes(entry)


def _as_lines(entry: bytes) -> bytes:
    with suppress(ValueError, TypeError, KeyError, OverflowError, OSError, RecursionError):
        fields = json.loads(entry.removeprefix(b"\x1e").removeprefix(b"data: "))
        # A message that has colours or other control characters is given as a list of bytes.
        message = fields["MESSAGE"] or ""
        text = bytes(message).decode(errors="replace") if isinstance(message, list) else str(message)
        prefix = _prefix(fields)
        return "".join(f"{prefix} {line}\n" for line in text.rstrip("\n").split("\n")).encode(
            errors="replace"
        )
    return entry if entry.strip() else b""


def _prefix(fields: dict[str, Any]) -> str:
    at = datetime.fromtimestamp(int(fields["__REALTIME_TIMESTAMP"]) / 1e6, UTC)
    host, program = (
        _NOT_IN_A_NAME.sub("", str(fields.get(key)))[:64] or "-" for key in ("_HOSTNAME", "SYSLOG_IDENTIFIER")
    )
    return f"{at.isoformat(timespec='microseconds')} {host} {program}[{int(fields.get('_PID') or 0)}]:"

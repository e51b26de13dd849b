"""A stream that counts what is read from it, for limits and progress."""

import io
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyzstd

from ingest.errors import UnusableInput

READ_FAULTS = (
    OSError,
    EOFError,
    zlib.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    pyzstd.ZstdError,
)


def damaged(error: Exception) -> UnusableInput:
    return UnusableInput(f"It is damaged or cut off ({error}). Copy it again.")


class Metered(io.RawIOBase):
    """Reports the bytes read, and words a failure to read them for the user."""

    def __init__(
        self,
        stream: IO[bytes],
        on_bytes: Callable[[int], None],
        seekable: bool,
        already_read: bytes = b"",
        most_bytes: int = sys.maxsize,
    ) -> None:
        self._stream, self._on_bytes, self._seekable = stream, on_bytes, seekable
        self._already_read = io.BytesIO(already_read)
        self._bytes_left = most_bytes

    @classmethod
    def over(
        cls, stream: IO[bytes], on_bytes: Callable[[int], None], seekable: bool | None = None
    ) -> io.BufferedReader:
        return io.BufferedReader(cls(stream, on_bytes, stream.seekable() if seekable is None else seekable))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._bytes_left)
        try:
            data = self._already_read.read(wanted) or self._stream.read(wanted)
        except READ_FAULTS as error:
            raise damaged(error) from error
        buffer[: len(data)] = data
        self._bytes_left -= len(data)
        self._on_bytes(len(data))
        return len(data)


def stream_of_pieces(pieces: Iterator[bytes]) -> io.BufferedReader:
    """Each piece is made only when it is read."""
    return io.BufferedReader(_Pieces(pieces))


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = filter(None, pieces), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size_bytes := self._piece.readinto(buffer):
            return size_bytes
        self._piece = io.BytesIO(next(self._pieces, b""))
        return self._piece.readinto(buffer)

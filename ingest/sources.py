"""Finds the logs in files, folders and archives. They come in natural order, which untimed runs keep."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyzstd
import webencodings

from ingest import archives, binaries, documents, journal, limits, traces
from ingest.archives import NUMBER, natural_key
from ingest.errors import NotALog, OverLimit, UnusableInput
from ingest.masking import masked
from ingest.metering import READ_FAULTS, Metered, damaged, stream_of_pieces

STANDARD_INPUT = Path("-")
# What a log is called that came without a name.
PIPED, PASTED, PUSHED = NAMELESS = ("standard input", "pasted text", "pushed log")

# How a file starts, its suffix, and what opens it.
_COMPRESSIONS: tuple[tuple[bytes, str, Callable[..., Any]], ...] = (
    (rb"\x1f\x8b", ".gz", gzip.open),
    (rb"BZh[1-9](?:1AY&SY|\x17rE8P)", ".bz2", bz2.open),
    (rb"\xfd7zXZ\x00", ".xz", lzma.open),
    (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", ".zst", pyzstd.open),
)


@dataclass(frozen=True)
class Source:
    """Read it before asking for the next one."""

    name: str
    stream: io.BufferedReader


@dataclass(frozen=True)
class Unreadable:
    name: str
    reason: str
    error: type[UnusableInput] = UnusableInput


def readable(source: Source | Unreadable) -> Source:
    if isinstance(source, Unreadable):
        raise source.error(source.reason)
    return source


class Unpacker:
    """Opens one file, and holds all that is inside it to the limits."""

    def __init__(self, on_bytes: Callable[[int], None] = lambda _: None) -> None:
        self._on_bytes = on_bytes
        self._members = 0
        self._unpacked_bytes = 0

    def sources(self, name: str, stream: IO[bytes]) -> Iterator[Source | Unreadable]:
        name = _printable(name)
        try:
            yield from self._open(name, Metered.over(stream, self._on_bytes), depth=0)
        except UnusableInput as error:
            yield Unreadable(name, str(error), type(error))

    def _open(self, name: str, stream: io.BufferedReader, depth: int) -> Iterator[Source | Unreadable]:
        head = stream.peek(tarfile.BLOCKSIZE)
        if depth and not head:  # an archive can hold very many, and making the parsers for each is slow
            raise NotALog("It is empty.")
        compression = next((one for one in _COMPRESSIONS if re.match(one[0], head)), None)
        is_zip, is_tar = head[:4] == b"PK\x03\x04", head[257:262] == b"ustar"
        if not (compression or is_zip or is_tar):
            yield Source(name, _text_in(stream, head))
            return
        # A .tar.gz is one archive.
        if (not is_tar and depth >= limits.ARCHIVE_DEPTH) or depth > limits.ARCHIVE_DEPTH:
            raise OverLimit(
                f"Archives are nested more than {limits.ARCHIVE_DEPTH} deep. Unpack the outer one."
            )
        try:
            if compression:
                _, suffix, decompress = compression
                inner = self._unpacking(decompress(stream))
                yield from self._open(name.removesuffix(suffix), inner, depth + 1)
            elif is_tar:
                yield from self._open_members(name, archives.tar_members(stream), depth + 1)
            else:
                with zipfile.ZipFile(whole := archives.seekable(stream)) as archive:
                    if "xl/workbook.xml" in archive.namelist():
                        size_bytes = sum(member.file_size for member in archive.infolist())
                        documents.check_size(size_bytes)
                        self._count_unpacked(size_bytes)
                        yield Source(name, _stream_of(documents.text_of_workbook(whole)))
                    elif any(one.endswith("/data.pkl") for one in archive.namelist()):  # torch.save's
                        raise NotALog(binaries.MODEL_FILE)
                    else:
                        yield from self._open_members(name, archives.zip_members(archive), depth + 1)
        except READ_FAULTS as error:
            raise damaged(error) from error

    def _open_members(
        self, archive: str, members: Iterable[archives.Member], depth: int
    ) -> Iterator[Source | Unreadable]:
        for inner_name, content in members:
            self._members += 1
            archives.check_member_count(self._members)
            path = PurePosixPath(inner_name)
            name = masked(f"{archive}/{path}")
            if path.name.startswith("._") or path.name == ".DS_Store":
                continue
            if isinstance(content, str):
                yield Unreadable(name, content)
                continue
            try:
                yield from self._open(name, self._unpacking(content), depth)
            except OverLimit:
                raise
            except UnusableInput as error:
                yield Unreadable(name, str(error), type(error))
            if self._unpacked_bytes > limits.UNPACKED_BYTES:
                return

    def _unpacking(self, stream: IO[bytes]) -> io.BufferedReader:
        return Metered.over(stream, self._count_unpacked, seekable=False)

    def _count_unpacked(self, size_bytes: int) -> None:
        self._unpacked_bytes += size_bytes
        archives.check_unpacked_size(self._unpacked_bytes)


def files_under(paths: Iterable[Path]) -> list[tuple[str, Path]]:
    """Gives each file with the name that it is stored under, which holds no more of its path than was asked for."""
    files = []
    for path in _as_meant(paths):
        if path.is_dir():
            folder = path.resolve()
            files += list(_files_in(path, folder.name, (folder,))) or [(path.name, path)]
        else:
            files.append((PIPED if path == STANDARD_INPUT else path.name, path))
    return [(_printable(name), path) for name, path in files]


def _as_meant(paths: Iterable[Path]) -> Iterator[Path]:
    """A shell expands night*.log with night10 before night2. Any other order is the user's own."""
    for _, alike in groupby(paths, lambda path: NUMBER.sub("", str(path))):
        names = list(map(str, alike))
        # Most locales' order ignores punctuation.
        is_expanded = names in (sorted(names), sorted(names, key=partial(re.sub, r"[\W_]", "")))
        yield from map(Path, sorted(names, key=natural_key) if is_expanded else names)


def _files_in(folder: Path, name: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Hidden files are tools' own, except for pytest-benchmark's saved runs. What cannot be read is listed too."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name))
    except OSError:
        yield name, folder
        return
    for entry in entries:
        if entry.name[0] == "." and entry.name != ".benchmarks":
            continue
        path, inner_name = folder / entry.name, f"{name}/{entry.name}"
        if entry.is_dir(follow_symlinks=False):
            yield from _files_in(path, inner_name, above)
        elif entry.is_symlink() and os.path.isdir(path):  # noqa: PTH112 - Path's can raise
            # A link such as `latest` leads to logs that are read anyway, and one that leads up has no end.
            target = path.resolve()
            if not any(target.is_relative_to(one) or one.is_relative_to(target) for one in above):
                yield from _files_in(path, inner_name, (*above, target))
        elif os.path.isfile(path) or not os.path.exists(path):  # noqa: PTH110, PTH113
            yield inner_name, path


def sources_in(
    name: str, path: Path, on_bytes: Callable[[int], None] = lambda _: None
) -> Iterator[Source | Unreadable]:
    if path == STANDARD_INPUT:
        yield from Unpacker(on_bytes).sources(name, sys.stdin.buffer)
    elif os.path.isdir(path):  # noqa: PTH112
        is_open = os.access(path, os.R_OK)
        yield Unreadable(name, "The folder holds no files." if is_open else "The folder may not be read.")
    else:
        try:
            with path.open("rb") as stream:
                yield from Unpacker(on_bytes).sources(name, stream)
        except OSError as error:
            yield Unreadable(name, f"{error.strerror}: check the path {_printable(str(path))}.")


def _printable(name: str) -> str:
    """A file's name is bytes, and need not be UTF-8. One that wget made can hold a token."""
    return masked(os.fsencode(name).decode(errors="replace"))


def _text_in(stream: io.BufferedReader, head: bytes) -> io.BufferedReader:
    """The stream itself, unless it holds a document."""
    opening = webencodings.decode(head, "utf-8")[0]
    binaries.refuse_binary(head, opening)
    if journal.is_journal(opening):
        return stream_of_pieces(journal.journal_text(stream))
    if traces.is_trace(opening):
        return _stream_of(traces.summarise(stream))
    is_html = documents.is_html(opening)
    if not is_html and not documents.may_be_json(opening):
        return stream
    data = stream.read(limits.DOCUMENT_BYTES + 1)
    if is_html or documents.is_notebook(opening):
        documents.check_size(len(data))
    if len(data) <= limits.DOCUMENT_BYTES:
        read = documents.text_of_html if is_html else documents.text_of_json
        if (text := read(webencodings.decode(data, "utf-8")[0])) is not None:
            return _stream_of(text)
    return io.BufferedReader(Metered(stream, lambda _: None, seekable=False, already_read=data))


def _stream_of(text: str) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(text.encode(errors="replace")))

"""The members of zip and tar archives, in natural order. None is ever written under its own path."""

import io
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO, BinaryIO, cast

import pyzstd

from ingest import limits
from ingest.errors import OverLimit, UnusableInput
from ingest.metering import READ_FAULTS, Metered
from ingest.text import CHUNK_BYTES

Member = tuple[str, IO[bytes] | str]  # its name, and its bytes or why they cannot be read

NUMBER = re.compile("[0-9]+")
_LONGEST_NUMBER = 20
_TAR_BYTES_IN_MEMORY = 32 * limits.MIB


def natural_key(name: str) -> list[str]:
    """Sorts night2 before night10, and keeps a folder's files together."""
    return NUMBER.sub(lambda number: number[0].zfill(_LONGEST_NUMBER), name).split("/")


def seekable(zip_stream: IO[bytes]) -> IO[bytes]:
    """A zip's index is at its end."""
    if zip_stream.seekable():
        return zip_stream
    data = zip_stream.read(limits.PIPED_ZIP_BYTES + 1)
    if len(data) > limits.PIPED_ZIP_BYTES:
        limit_mib = limits.PIPED_ZIP_BYTES // limits.MIB
        raise OverLimit(f"A zip in a pipe or another archive is over {limit_mib} MiB. Give it as a file.")
    return io.BytesIO(data)


def zip_members(archive: zipfile.ZipFile) -> Iterator[Member]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    check_member_count(len(members))
    check_unpacked_size(sum(member.file_size for member in members))
    for member in sorted(members, key=lambda member: natural_key(member.filename)):
        try:
            inner = archive.open(member)
        except (RuntimeError, NotImplementedError):
            yield member.filename, "It is encrypted or packed in an unusual way. Unzip it first."
        else:
            yield member.filename, inner


def tar_members(stream: IO[bytes]) -> Iterator[Member]:
    """A tar has no index, and its order is the file system's. So it is read to its end first, and kept packed."""
    members: list[tuple[tarfile.TarInfo, int]] = []
    fault: Exception | None = None
    with tempfile.SpooledTemporaryFile(_TAR_BYTES_IN_MEMORY) as spool:
        try:
            members.extend(_spooled(stream, spool))
        except OverLimit:
            raise
        except (*READ_FAULTS, UnusableInput) as error:
            fault = error  # the members before it are whole
        for member, start in sorted(members, key=lambda one: natural_key(one[0].name)):
            if member.isfile() and not member.size:
                yield member.name, io.BytesIO()
            elif member.isfile():
                spool.seek(start)
                unpacked = cast(IO[bytes], pyzstd.open(cast(BinaryIO, spool)))
                inner = Metered(unpacked, lambda _: None, seekable=False, most_bytes=member.size)
                yield member.name, io.BufferedReader(inner)
            elif not member.isdir():
                yield member.name, "It is a link or a device, not a file."
    if fault:
        raise fault


def _spooled(stream: IO[bytes], spool: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, int]]:
    """Gives each member, and where its compressed bytes start in the spool."""
    packer, size_bytes = pyzstd.ZstdCompressor(1), 0
    with tarfile.open(fileobj=stream, mode="r|", errors="replace") as archive:
        for count, member in enumerate(archive, 1):
            check_member_count(count)
            check_unpacked_size(size_bytes := size_bytes + member.size)
            start = spool.tell()
            if member.isfile() and member.size and (inner := archive.extractfile(member)):
                while data := inner.read(CHUNK_BYTES):
                    spool.write(packer.compress(data))
                spool.write(packer.flush())
            yield member, start


def check_member_count(count: int) -> None:
    if count > limits.ARCHIVE_MEMBERS:
        raise OverLimit(f"It has more than {limits.ARCHIVE_MEMBERS:,} members. Split the archive.")


def check_unpacked_size(size_bytes: int) -> None:
    if size_bytes > limits.UNPACKED_BYTES:
        raise OverLimit(f"It unpacks to more than {limits.UNPACKED_BYTES / limits.GIB:g} GiB. Split it.")

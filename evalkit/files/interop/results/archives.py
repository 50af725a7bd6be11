"""Reads the members of a ZIP archive, within limits. Python's own reader lacks Zstandard before 3.14."""

import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from evalkit.files.readers.limits import LARGEST_JSON, MIB, check_size
from evalkit.util.errors import InputError
from evalkit.util.project import display_path

LARGEST_UNPACKED_ARCHIVE = 8192 * MIB
_ZSTANDARD = 93
# The fixed part of a member's local header, which ends with the lengths of the two parts that follow.
_LOCAL_HEADER = struct.Struct("<26xHH")


def members(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Where a name is repeated, the last one counts."""
    label = display_path(path)
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            chosen = {entry.filename: entry for entry in archive.infolist() if wanted(entry.filename)}
            sizes = [max(entry.file_size, entry.compress_size) for entry in chosen.values()]
            check_size(f"{label}: unpacked, it", sum(sizes), LARGEST_UNPACKED_ARCHIVE, "log fewer samples")
            check_size(
                f"{label}: a part of it", max(sizes, default=0), LARGEST_JSON, "log less of each sample"
            )
            for name, entry in chosen.items():
                yield name, _unpack(archive, file, entry)
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f"cannot read {label}: it is damaged or cut short ({error})") from None


def _unpack(archive: zipfile.ZipFile, file: BinaryIO, entry: zipfile.ZipInfo) -> bytes:
    """Never more than the stated size, which is all that the limits have seen."""
    if entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(entry) as member:
            return member.read(entry.file_size)
    if entry.compress_type != _ZSTANDARD:
        raise ValueError(f"{entry.filename} has the unknown compression {entry.compress_type}")
    import pyarrow as pa

    file.seek(entry.header_offset)
    file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
    with pa.CompressedInputStream(pa.BufferReader(file.read(entry.compress_size)), "zstd") as stream:
        data: bytes = stream.read(entry.file_size)
    if zlib.crc32(data) != entry.CRC:
        raise ValueError(f"the checksum of {entry.filename} is wrong")
    return data

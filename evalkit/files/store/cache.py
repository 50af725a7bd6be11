"""Results that take long to work out from a large run. Their files may be deleted at any time.

Each file starts with a hash of all that it was made from: the run's files, its manifest and evalkit's own
code. If any of those has changed, the file is ignored.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from evalkit.files.store.folder import RunFolder
from evalkit.records.manifest import Manifest
from evalkit.util.encoding import digest, file_digest

# The size and the checksum of the part that follows.
_HEADER = struct.Struct("<II")


class Cache:
    def __init__(self, folder: RunFolder, manifest: Manifest) -> None:
        """For the folder as it is now."""
        self._folder = folder
        # The hash of the cases stands for their revisions, which take long to sort.
        settings = replace(manifest, cases=replace(manifest.cases, revisions={}))
        others = folder.preferences(), folder.noise(manifest)
        self._key = digest([_code_hash(), settings, folder.checksum(manifest), *others])

    def read(self, name: str, about: object = None) -> Iterator[bytes]:
        """The stored parts, as far as they are undamaged. `about` is anything else that they depend on."""
        with suppress(OSError), (self._folder.path / _file_name(name)).open("rb") as file:
            if file.readline() != self._first_line(about):
                return
            while len(header := file.read(_HEADER.size)) == _HEADER.size:
                size, checksum = _HEADER.unpack(header)
                if zlib.crc32(part := file.read(size)) != checksum:
                    return
                yield part

    def write(self, name: str, parts: Iterable[bytes], about: object = None) -> None:
        """A folder that cannot be written to, or a full disk, only costs time later."""
        framed = (_HEADER.pack(len(part), zlib.crc32(part)) + part for part in parts)
        with suppress(OSError):
            self._folder.write_private(_file_name(name), chain([self._first_line(about)], framed))

    def _first_line(self, about: object) -> bytes:
        return f"{digest([self._key, about])}\n".encode()


def _file_name(name: str) -> str:
    return f"{name}.cache"


@cache
def _code_hash() -> str:
    """The version would not do, since the code of a clone changes between versions."""
    return digest([file_digest(path) for path in sorted(Path(__file__).parents[2].rglob("*.py"))])

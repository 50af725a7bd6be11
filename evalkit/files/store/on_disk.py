"""Collections of records that stay in files, so that a large run's texts take no memory.

Above 5,000 cases, a run reads its cases, outputs and grades from disk as it needs them. Those that come from
your files are copied to a temporary file in `TMPDIR`. These are still held in memory: cases and outputs that
are given as Python objects, other tools' results, remembered trials while they are looked up, and the
redacted copy of a run.
"""

# Each access gives a new copy of the record, so changing it changes nothing.

import os
import re
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from evalkit.files.store.journal import damaged
from evalkit.util.encoding import encode

K = TypeVar("K")
T = TypeVar("T")
# This many cases take about 40 MiB in memory, which is not worth the time to read records twice.
MOST_CASES_IN_MEMORY = 5000
_CHUNK = 2**20


def is_large(cases: int) -> bool:
    return cases > MOST_CASES_IN_MEMORY


class Lines(Sequence[T]):
    """The records of a JSON Lines file. Once it is open, the file may grow, or be removed or replaced."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, self._decode = path, msgspec.json.Decoder(kind).decode
        self._starts, self._lock = array("q", [0]), threading.Lock()

    @cached_property
    def file(self) -> BinaryIO:
        return _closed_with(self, self._path.open("rb"))

    def __getitem__(self, number: Any) -> Any:
        if number + 1 >= len(self._starts):
            self._find_new_lines()
        start = self._starts[number]
        line = os.pread(self.file.fileno(), self._starts[number + 1] - start, start)
        try:
            return self._decode(line)
        except (ValueError, RecursionError) as error:
            raise damaged(self._path, number + 1, error) from None

    def reader(self, finish: Callable[[T], T] | None = None) -> Callable[[int], T]:
        """Reads a record by its line, and passes it through `finish`. A file that exists is opened now."""
        with suppress(FileNotFoundError):
            self.file.fileno()
        return (lambda number: finish(self[number])) if finish else self.__getitem__

    def __len__(self) -> int:
        self._find_new_lines()
        return len(self._starts) - 1

    def _find_new_lines(self) -> None:
        with self._lock:
            # Not by `seek`, whose position a forked process would share.
            read = self._starts[-1]
            # What follows the last line's end was being written when a process died, and will be replaced.
            while chunk := os.pread(self.file.fileno(), _CHUNK, read):
                self._starts.extend(read + found.end() for found in re.finditer(b"\n", chunk))
                read += len(chunk)


class Spool(Sequence[T]):
    """A list that can move its records to a temporary file, which has no name."""

    def __init__(self, kind: type[T]) -> None:
        self._decode = msgspec.json.Decoder(kind).decode
        self._held: dict[int, T] = {}
        self._starts = array("q", [0])

    @cached_property
    def _file(self) -> BinaryIO:
        return _closed_with(self, tempfile.TemporaryFile())

    def append(self, record: T, move: bool) -> None:
        size = 0
        if move:
            size = self._file.write(encode(record))
        else:
            self._held[len(self)] = record
        self._starts.append(self._starts[-1] + size)

    def survives(self, record: T) -> bool:
        """Whether JSON leaves the record as it is, which it does not do with a date or a function."""
        try:
            return self._decode(encode(record)) == record
        except (TypeError, ValueError):
            return False

    def __getitem__(self, number: Any) -> Any:
        if number in self._held:
            return self._held[number]
        start = self._starts[number]
        self._file.flush()
        return self._decode(os.pread(self._file.fileno(), self._starts[number + 1] - start, start))

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        return len(self._starts) - 1


class StoredDict(MutableMapping[K, T]):
    """A dict that can keep just a value's number, by which `read` gives it. Without `read`, it holds all."""

    def __init__(self, read: Callable[[int], T] | None = None) -> None:
        self.read = read
        self.places: dict[K, T | int] = {}

    def put(self, key: K, value: T, number: int) -> None:
        self.places[key] = number if self.read else value

    def __getitem__(self, key: K) -> T:
        place = self.places[key]
        if not isinstance(place, int):
            return place
        assert self.read
        return self.read(place)

    def __setitem__(self, key: K, value: T) -> None:
        self.places[key] = value

    def __delitem__(self, key: K) -> None:
        del self.places[key]

    def __contains__(self, key: object) -> bool:
        return key in self.places

    def get(self, key: K, default: Any = None) -> Any:
        return self[key] if key in self.places else default

    def __iter__(self) -> Iterator[K]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def _closed_with(owner: object, file: BinaryIO) -> BinaryIO:
    weakref.finalize(owner, file.close)
    return file

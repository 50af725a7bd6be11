"""Collections of records that stay in their files, so that a large run's texts take no memory."""

import os
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

K, T = TypeVar("K"), TypeVar("T")
# Up to here a run takes about 50 MiB in memory, which is not worth the time to read records twice.
MOST_CASES_IN_MEMORY = 5000


def is_large(cases: int) -> bool:
    return cases > MOST_CASES_IN_MEMORY


class Lines(Generic[T]):
    """The records of a JSON Lines file, by line number from 0. The file may grow, or be removed."""

    def __init__(self, file: Path | int, kind: type[T]) -> None:
        """`file` is a path, or a descriptor that stays the caller's to close."""
        self._descriptor = os.open(file, os.O_RDONLY) if isinstance(file, Path) else os.dup(file)
        weakref.finalize(self, os.close, self._descriptor)
        self.decode: Callable[[bytes], T] = msgspec.json.Decoder(kind).decode
        self._starts, self._lock = array("q", [0]), threading.Lock()

    def __getitem__(self, number: int) -> T:
        if number + 1 >= len(self._starts):
            self._find_new_lines()
        start = self._starts[number]
        return self.decode(os.pread(self._descriptor, self._starts[number + 1] - start, start))

    def _find_new_lines(self) -> None:
        with self._lock, open(self._descriptor, "rb", closefd=False) as file:
            known = file.seek(self._starts[-1])
            self._starts.extend(islice(accumulate(map(len, file), initial=known), 1, None))
            # A line without its end was being written when a process died, and will be replaced.
            if self._starts[-1] > known and os.pread(self._descriptor, 1, self._starts[-1] - 1) != b"\n":
                self._starts.pop()


class StoredDict(MutableMapping[K, T]):
    """A dict that reads a value from its line in a file each time, or holds it if it has no such line."""

    def __init__(self, open_lines: Callable[[], Lines[T]] | None = None) -> None:
        """Without `open_lines`, it holds every value."""
        self.places: dict[K, T | int] = {}
        self.lines: Lines[T] | None = None
        self._open_lines = open_lines

    def put(self, key: K, record: T, line: int) -> None:
        """For a record that is on that line of the file."""
        if self.lines is None and self._open_lines:
            self.lines = self._open_lines()
        self.places[key] = record if self.lines is None else line

    def __getitem__(self, key: K) -> T:
        place = self.places[key]
        if isinstance(place, int):
            assert self.lines
            return self.lines[place]
        return place

    def __setitem__(self, key: K, record: T) -> None:
        self.places[key] = record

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


class Packed(Sequence[T]):
    """Holds records as JSON, which takes a seventh of their memory. What JSON would change is held as is."""

    def __init__(self, records: Iterable[T], kind: type[T]) -> None:
        self._decode = msgspec.json.Decoder(kind).decode
        self._items = list(map(self._pack, records))

    def _pack(self, record: T) -> T | bytes:
        try:
            packed = msgspec.json.encode(record)
            return packed if self._decode(packed) == record else record
        except (TypeError, ValueError):
            return record

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[place] for place in range(len(self))[number]]
        item = self._items[number]
        return self._decode(item) if isinstance(item, bytes) else item

    def __iter__(self) -> Iterator[T]:
        return (self._decode(item) if isinstance(item, bytes) else item for item in self._items)

    def __len__(self) -> int:
        return len(self._items)

"""An append-only file of JSON lines that a crash cannot damage.

Every output, judge reply and decision is appended as it arrives. The verdict and the reports are removed
before anything that they depend on changes, and each is replaced in one step. So a folder holds a current
verdict or none.

- After Ctrl-C, SIGTERM, a full disk, `kill -9` or a kernel interrupt, only the calls in flight are lost. The
  first three exit with status 2, and say why.
- Decisions are stored whole or not at all. If the verdict is gone, `evalkit gate` with that `--out` writes it
  again. If only the page is missing, `evalkit report` makes it.
- A second run in a folder that is in use is refused. A decision waits up to a minute for its turn.
- Outputs are forced to disk about once a second, so a power cut can lose the latest. That was not tried.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import msgspec

from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.secrets import Secrets

T = TypeVar("T")
SECONDS_BETWEEN_SYNCS = 1.0
OWNER_ONLY = 0o600
# Records are written together, which is quicker, but a crash loses no more work than this.
_MOST_RECORDS_WAITING, _MOST_SECONDS_WAITING = 256, 0.05


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read, from the moment they are created."""
    return os.open(path, flags, OWNER_ONLY)


def decode_lines(lines: Iterable[bytes], kind: type[T], file: object) -> Iterator[T]:
    decode = msgspec.json.Decoder(kind).decode
    for number, line in enumerate(lines, start=1):
        # A line without its end was being written when a process died.
        if line.endswith(b"\n"):
            try:
                yield decode(line)
            except (ValueError, RecursionError) as error:
                raise damaged(file, number, error) from None


def damaged(file: object, line: int, error: Exception) -> InputError:
    return InputError(f"{file}:{line}: is damaged ({error}); restore the file from a copy")


def _in_batches(records: Iterable[T]) -> Iterator[list[T]]:
    batch, began = [], time.monotonic()
    for record in records:
        batch.append(record)
        if len(batch) == _MOST_RECORDS_WAITING or time.monotonic() - began > _MOST_SECONDS_WAITING:
            yield batch
            batch, began = [], time.monotonic()
    yield batch


class Journal(Generic[T]):
    def __init__(self, path: Path, kind: type[T], secrets: Secrets) -> None:
        self.path = path
        self._kind = kind
        self.secrets = secrets
        self._file: BinaryIO | None = None
        self._synced = time.monotonic()
        # Known once a record has been written.
        self.line_count = 0

    def __iter__(self) -> Iterator[T]:
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from decode_lines(file, self._kind, self.path)

    def append(self, record: T) -> T:
        """Hand the record to the operating system at once, and return it as stored."""
        [stored] = self._write([record])
        if time.monotonic() - self._synced > SECONDS_BETWEEN_SYNCS:
            self.sync()
        return stored

    def extend(self, records: Iterable[T]) -> list[T]:
        """A sequence is stored whole or not at all, and an iterator's records some at a time."""
        return [record for _, record in self.store_each(records)]

    def store_each(self, records: Iterable[T]) -> Iterator[tuple[int, T]]:
        """As `extend`, while it is iterated. Yields each record as stored, after its line number from 0."""
        for batch in [records] if isinstance(records, Sequence) else _in_batches(records):
            if batch:
                stored = self._write(batch)
                yield from enumerate(stored, self.line_count - len(stored))
        self.sync()

    def sync(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        if self._file:
            try:
                self.sync()
            finally:
                file, self._file = self._file, None
                file.close()

    def _write(self, records: Sequence[T]) -> list[T]:
        lines = "".join(f"{to_json(record)}\n" for record in records)
        safe = self.secrets.hide(lines)
        file, data, written = self._open(), safe.encode(), 0
        try:
            while written < len(data):
                written += file.write(data[written:])
        except OSError as error:
            # The disk may have room again for the next record, which must not follow half of this one.
            file.truncate(os.fstat(file.fileno()).st_size - written)
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        self.line_count += len(records)
        if safe == lines:
            return list(records)
        return list(decode_lines(data.splitlines(keepends=True), self._kind, self.path))

    def _open(self) -> BinaryIO:
        if self._file is None:
            if self.path.is_symlink():
                raise InputError(f"{self.path} is a link to another file, which evalkit will not write to")
            # Unbuffered, so that a record whose writing failed cannot reach the file later.
            self._file = open(self.path, "ab", buffering=0, opener=open_private)  # noqa: SIM115
            with self.path.open("rb") as stored:
                sizes = [len(line) for line in stored if line.endswith(b"\n")]
            self._file.truncate(sum(sizes))
            self.line_count = len(sizes)
        return self._file

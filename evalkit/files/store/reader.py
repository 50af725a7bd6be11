"""Reads a run's files, whether they are in a local folder or in an object store."""

import io
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from evalkit.files.store import results_table
from evalkit.files.store.journal import decode_lines
from evalkit.records.cases import Case
from evalkit.records.judgments import Preference
from evalkit.records.manifest import FORMAT_VERSION, Manifest, kind_of_older_run
from evalkit.records.results import Verdict
from evalkit.util.errors import InputError
from evalkit.util.secrets import scrub
from evalkit.util.wording import shorten

T = TypeVar("T")


class _Header(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    kind: str | None = None


class RunReader(ABC):
    @abstractmethod
    def has(self, name: str) -> bool: ...

    @abstractmethod
    def content(self, name: str) -> bytes: ...

    def label(self, name: str) -> str:
        """What messages call one of the run's files."""
        return name

    def manifest(self) -> Manifest:
        name = "manifest.json"
        content = self.content(name)
        # The version comes first, since a newer manifest may not decode.
        header = self._decode(name, content, _Header)
        if header.format_version > FORMAT_VERSION:
            raise InputError(
                f"{self.label(name)} has format version {header.format_version}; this evalkit reads"
                f" up to {FORMAT_VERSION}. Upgrade it"
            )
        manifest = self._decode(name, content, Manifest)
        if header.kind is None:
            # A damaged verdict is reported where it is needed.
            with suppress(InputError):
                manifest.kind = kind_of_older_run(self.verdict())
        return manifest

    def cases(self, manifest: Manifest) -> list[Case]:
        cases = self.read_lines(cases_file(manifest), Case)
        self._check_case_count(manifest, len(cases))
        return cases

    def _check_case_count(self, manifest: Manifest, count: int) -> None:
        if count != manifest.cases.count:
            file = self.label(cases_file(manifest))
            raise InputError(f"{file} is missing or cut short; restore it from a copy")

    def verdict(self) -> Verdict | None:
        return self.read("verdict.json", Verdict)

    def preferences(self) -> dict[str, Preference]:
        """By case id. They are rebuilt from the judge's stored replies whenever the run is graded."""
        return self.read("preferences.json", dict[str, Preference]) or {}

    def results_table(self, verdict: Verdict) -> Any:
        """results.parquet as an Arrow table, with today's columns."""
        import pyarrow as pa

        name = "results.parquet"
        try:
            return results_table.from_parquet(self.content(name), verdict)
        except (pa.ArrowException, OSError, ValueError, KeyError) as error:
            raise InputError(
                f"{self.label(name)} is damaged ({brief(error)}); `evalkit gate --reuse` writes it again"
            ) from None

    def read(self, name: str, kind: type[T]) -> T | None:
        """None if there is no such file."""
        return self._decode(name, self.content(name), kind) if self.has(name) else None

    def read_lines(self, name: str, kind: type[T]) -> list[T]:
        if not self.has(name):
            return []
        return list(decode_lines(io.BytesIO(self.content(name)), kind, self.label(name)))

    def _decode(self, name: str, content: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=kind)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.label(name)} is damaged, or not evalkit's ({brief(error)})") from None


def cases_file(manifest: Manifest) -> str:
    return f"cases-{re.sub(r'[^0-9a-f]', '', manifest.cases.hash)}.jsonl"


def brief(error: Exception) -> str:
    # A signed address carries its key in the query.
    return shorten(re.sub(r"\?\S+", "", scrub(str(error) or type(error).__name__)), 160)

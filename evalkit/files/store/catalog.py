"""Many run folders at once, on any file system, and the folders that stand inside one."""

import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec

from evalkit.files.store import results_table
from evalkit.files.store.folder import RunFolder
from evalkit.records.cases import Case
from evalkit.records.decisions import Decision
from evalkit.records.judgments import Preference
from evalkit.records.manifest import FORMAT_VERSION, Manifest, kind_of_older_run
from evalkit.records.results import MetricResult, Verdict
from evalkit.records.votes import Vote
from evalkit.util.errors import InputError
from evalkit.util.secrets import Secrets, scrub
from evalkit.util.wording import shorten

T = TypeVar("T")
DEMO_HISTORY = "demo-history"
# Where evalkit puts folders that hold no release.
_NO_RELEASES = {"noise", "sweeps", "bridges", DEMO_HISTORY}
_SIGNS_OF_A_RUN = {"manifest.json", "verdict.json", "results.parquet", "trials.jsonl", ".evalkit"}
# An object store answers slowly, and many requests at a time.
_READERS = 16


def target_folder(run: RunFolder, secrets: Secrets | None = None) -> RunFolder:
    """Where a run keeps its second comparison, of the candidate with the target."""
    return RunFolder(run.path / "target", secrets or run.secrets)


class LeftOut(NamedTuple):
    folder: str
    reason: str


@dataclass(frozen=True)
class Place:
    """A run folder on an fsspec file system."""

    files: Any
    path: str
    # As the user would type it.
    name: str
    # What the file system says of each file in it.
    listed: Mapping[str, Mapping[str, Any]]

    def content(self, name: str) -> bytes:
        if name not in self.listed:
            raise InputError(f"it has no {name}")
        try:
            return bytes(self.files.cat_file(f"{self.path}/{name}"))
        # Each store has errors of its own.
        except Exception as error:
            raise InputError(f"{name} cannot be read ({_brief(error)})") from None

    def read(self, name: str, kind: type[T]) -> T:
        return self._decoded(name, self.content(name), kind)

    def lines(self, name: str, kind: type[T]) -> list[T]:
        # A line without its end was being written when a process died.
        return [self._decoded(name, line, kind) for line in self.content(name).split(b"\n")[:-1]]

    def _decoded(self, name: str, content: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=kind)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is damaged ({_brief(error)})") from None


@dataclass
class CatalogedRun:
    place: Place
    manifest: Manifest
    verdict: Verdict
    # results.parquet, as an Arrow table.
    results: Any

    @property
    def written(self) -> float:
        """Tells an original from its later copies, where the file system knows."""
        time = self.place.listed["manifest.json"].get("mtime")
        return time if isinstance(time, float) else 0.0

    @property
    def decided(self) -> int:
        """Grows with each decision and vote."""
        journals = (self.place.listed.get(name, {}) for name in ("decisions.jsonl", "votes.jsonl"))
        return sum(about.get("size") or 0 for about in journals)

    def cases(self) -> list[Case]:
        return self.place.lines(f"cases-{self.manifest.cases.hash}.jsonl", Case)

    def preferences(self) -> dict[str, Preference]:
        exists = "preferences.json" in self.place.listed
        return self.place.read("preferences.json", dict[str, Preference]) if exists else {}

    def decisions(self) -> list[Decision]:
        return self.place.lines("decisions.jsonl", Decision) if "decisions.jsonl" in self.place.listed else []

    def votes(self) -> list[Vote]:
        return self.place.lines("votes.jsonl", Vote) if "votes.jsonl" in self.place.listed else []


def read_catalog(root: str, name: str, storage_options: Mapping[str, Any]) -> list[CatalogedRun | LeftOut]:
    """Every release run at or under `root`, a path or an address, and each folder that cannot count."""
    import fsspec

    try:
        files, top = fsspec.core.url_to_fs(root, **storage_options)
        files.invalidate_cache()
        listed = files.find(top := top.rstrip("/"), withdirs=True, detail=True)
        for link in [path for path, about in listed.items() if about.get("islink") and files.isdir(path)]:
            listed |= files.find(link, withdirs=True, detail=True)
        is_folder = files.isdir(top)
    except Exception as error:
        raise InputError(f"cannot read {name}: {_brief(error)}") from None
    if not is_folder:
        raise InputError(f"{name} is not a folder; name one that holds run folders, such as outputs")
    folders: dict[str, dict[str, Any]] = {}
    for path, about in listed.items():
        parent, _, file = path.rstrip("/").rpartition("/")
        folders.setdefault(parent, {})[file] = about
    revisions: dict[str, dict[str, str]] = {}
    with ThreadPoolExecutor(_READERS if "file" not in files.protocol else 2) as pool:
        places = _places(Place(files, top, name.rstrip("/"), folders.get(top, {})), folders, is_top=True)
        return list(pool.map(lambda place: _opened(place, revisions), places))


def _places(place: Place, folders: Mapping[str, dict[str, Any]], is_top: bool = False) -> Iterator[Place]:
    if place.listed.keys() & _SIGNS_OF_A_RUN:
        yield place
        return
    for name, about in sorted(place.listed.items()):
        path = f"{place.path}/{name}"
        inner = Place(place.files, path, f"{place.name}/{name}", folders.get(path, {}))
        is_aside = name[:1] == "." or (name in _NO_RELEASES and not inner.listed.keys() & _SIGNS_OF_A_RUN)
        if (inner.listed or about["type"] == "directory") and not is_aside:
            # A folder with nothing to show is named too: it may be a run that cannot be listed.
            yield from list(_places(inner, folders)) or [inner] * is_top


def _opened(place: Place, revisions: dict[str, dict[str, str]]) -> CatalogedRun | LeftOut:
    try:
        manifest = place.read("manifest.json", Manifest)
        if manifest.format_version > FORMAT_VERSION:
            raise InputError(f"it has format version {manifest.format_version}; upgrade evalkit to read it")
        if manifest.stage != "offline":
            raise InputError(f"it is a {manifest.stage} stage, on live traffic")
        if "verdict.json" not in place.listed:
            raise InputError("it is unfinished: it has no verdict")
        verdict = place.read("verdict.json", Verdict)
        is_release = manifest.kind == kind_of_older_run(verdict) == "release"
        if not is_release or not any(verdict.movement.values()):
            raise InputError(
                shorten(next((gate.detail for gate in verdict.gates), "it compared no case"), 200)
            )
        # Runs on the same cases share one list of them.
        manifest.cases.revisions = revisions.setdefault(manifest.cases.hash, manifest.cases.revisions)
        manifest.recipe = None
        return CatalogedRun(place, manifest, verdict, _results(place, manifest, verdict))
    except InputError as error:
        return LeftOut(place.name, str(error))


def _results(place: Place, manifest: Manifest, verdict: Verdict) -> Any:
    import pyarrow as pa
    import pyarrow.parquet

    schema = results_schema(*verdict.metrics)
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(place.content("results.parquet"))).read(
            use_threads=False
        )
        table.validate(full=True)
        if not table.schema.equals(schema):
            table = results_table.with_added_columns(table).select(schema.names).cast(schema)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"results.parquet is damaged ({_brief(error)})") from None
    if len(table) != sum(verdict.movement.values()) or table["run_id"].unique().to_pylist() != [
        manifest.run_id
    ]:
        raise InputError("results.parquet does not belong to its manifest and verdict")
    return table


@lru_cache
def results_schema(*metrics: str) -> Any:
    """The columns of results.parquet, for a run with these metrics."""
    verdict = Verdict("invalid", [], {}, dict.fromkeys(metrics, MetricResult()), {})
    return results_table.to_arrow([], verdict).schema


def _brief(error: Exception) -> str:
    # A signed address carries its key in the query.
    return shorten(re.sub(r"\?\S+", "", scrub(str(error) or type(error).__name__)), 160)

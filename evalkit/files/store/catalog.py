"""Lists and opens the release runs under a folder, on any file system that fsspec knows."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalkit.files.store.folder import RunFolder
from evalkit.files.store.reader import RunReader, brief
from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.results import Verdict
from evalkit.records.votes import Vote
from evalkit.util.errors import InputError
from evalkit.util.secrets import Secrets
from evalkit.util.wording import shorten

DEMO_HISTORY, NOTEBOOK_DEMOS, TRIES, MEMORY = "demo-history", "notebook-demos", "tries", "memory"
# Where evalkit puts folders that hold no release.
_NO_RELEASES = {"noise", "sweeps", "bridges", TRIES, MEMORY, DEMO_HISTORY, NOTEBOOK_DEMOS}
_SIGNS_OF_A_RUN = {"manifest.json", "verdict.json", "results.parquet", "trials.jsonl", ".evalkit"}
# Threads for an object store, which answers slowly but takes many requests at a time.
_READERS = 16


def target_folder(run: RunFolder, secrets: Secrets | None = None) -> RunFolder:
    """Where a run keeps its second comparison, of the candidate with the target."""
    return RunFolder(run.path / "target", secrets or run.secrets)


class LeftOut(NamedTuple):
    folder: str
    reason: str


@dataclass(frozen=True)
class ListedFolder(RunReader):
    """A run folder on an fsspec file system."""

    files: Any
    path: str
    # As the user would type it.
    name: str
    # What the file system says of each file in it.
    listed: Mapping[str, Mapping[str, Any]]

    def has(self, name: str) -> bool:
        return name in self.listed

    def content(self, name: str) -> bytes:
        if name not in self.listed:
            raise InputError(f"it has no {name}")
        try:
            return bytes(self.files.cat_file(f"{self.path}/{name}"))
        # Each store has errors of its own.
        except Exception as error:
            raise InputError(f"{name} cannot be read ({brief(error)})") from None

    def decisions(self) -> list[Decision]:
        return self.read_lines("decisions.jsonl", Decision)

    def votes(self) -> list[Vote]:
        return self.read_lines("votes.jsonl", Vote)


@dataclass
class CatalogedRun:
    folder: ListedFolder
    manifest: Manifest
    verdict: Verdict
    # results.parquet, as an Arrow table.
    results: Any

    @property
    def written(self) -> float:
        """Tells an original from its later copies, where the file system knows."""
        time = self.folder.listed["manifest.json"].get("mtime")
        return time if isinstance(time, float) else 0.0

    @property
    def decided(self) -> int:
        """Grows with each decision and vote."""
        journals = (self.folder.listed.get(name, {}) for name in ("decisions.jsonl", "votes.jsonl"))
        return sum(about.get("size") or 0 for about in journals)


def read_catalog(root: str, name: str, storage_options: Mapping[str, Any]) -> list[CatalogedRun | LeftOut]:
    """Every release run at or under `root`, a path or an address, and each folder that is left out."""
    import fsspec

    try:
        files, top = fsspec.core.url_to_fs(root, **storage_options)
        top = top.rstrip("/")
        files.invalidate_cache()
        listed = files.find(top, withdirs=True, detail=True)
        for link in [path for path, about in listed.items() if about.get("islink") and files.isdir(path)]:
            listed |= files.find(link, withdirs=True, detail=True)
        is_folder = files.isdir(top)
    except Exception as error:
        raise InputError(f"cannot read {name}: {brief(error)}") from None
    if not is_folder:
        raise InputError(f"{name} is not a folder; name one that holds run folders, such as outputs")
    folders: dict[str, dict[str, Any]] = {}
    for path, about in listed.items():
        parent, _, file = path.rstrip("/").rpartition("/")
        folders.setdefault(parent, {})[file] = about
    revisions: dict[str, dict[str, str]] = {}
    with ThreadPoolExecutor(_READERS if "file" not in files.protocol else 2) as pool:
        found = _run_folders(
            ListedFolder(files, top, name.rstrip("/"), folders.get(top, {})), folders, is_top=True
        )
        return list(pool.map(lambda folder: _open_run(folder, revisions), found))


def _run_folders(
    folder: ListedFolder, folders: Mapping[str, dict[str, Any]], is_top: bool = False
) -> Iterator[ListedFolder]:
    if folder.listed.keys() & _SIGNS_OF_A_RUN:
        yield folder
        return
    for name, about in sorted(folder.listed.items()):
        path = f"{folder.path}/{name}"
        inner = ListedFolder(folder.files, path, f"{folder.name}/{name}", folders.get(path, {}))
        is_skipped = name[:1] == "." or (name in _NO_RELEASES and not inner.listed.keys() & _SIGNS_OF_A_RUN)
        if (inner.listed or about["type"] == "directory") and not is_skipped:
            runs = list(_run_folders(inner, folders))
            yield from runs
            # A folder without runs is reported too: it may be a run whose files cannot be listed.
            if is_top and not runs:
                yield inner


def _open_run(folder: ListedFolder, revisions: dict[str, dict[str, str]]) -> CatalogedRun | LeftOut:
    try:
        manifest = folder.manifest()
        if manifest.stage != "offline":
            raise InputError(f"it is a {manifest.stage} stage, on live traffic")
        if manifest.kind == "try":
            raise InputError("it is a try, which judges no release")
        if manifest.is_notebook_demo:
            raise InputError("it is the demo, which a notebook ran for lack of parameters")
        verdict = folder.verdict()
        if verdict is None:
            raise InputError("it is unfinished: it has no verdict")
        is_release = manifest.kind == "release"
        if not is_release or not any(verdict.movement.values()):
            raise InputError(
                shorten(next((gate.detail for gate in verdict.gates), "it compared no case"), 200)
            )
        # Runs on the same cases share one list of them.
        manifest.cases.revisions = revisions.setdefault(manifest.cases.hash, manifest.cases.revisions)
        manifest.recipe = None
        table = folder.results_table(verdict)
        run_ids = table["run_id"].unique().to_pylist()
        if len(table) != sum(verdict.movement.values()) or run_ids != [manifest.run_id]:
            raise InputError("results.parquet does not belong to its manifest and verdict")
        return CatalogedRun(folder, manifest, verdict, table)
    except InputError as error:
        return LeftOut(folder.name, str(error))

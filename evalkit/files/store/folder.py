"""Reads and writes a run folder."""

import os
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import filelock
import msgspec
from msgspec.structs import replace

from evalkit.files.store import results_table
from evalkit.files.store.journal import OWNER_ONLY, Journal, open_private
from evalkit.files.store.on_disk import Lines, StoredDict
from evalkit.files.store.reader import RunReader, cases_file
from evalkit.records.cases import Case
from evalkit.records.decisions import Decision
from evalkit.records.judgments import Judgment, Preference
from evalkit.records.manifest import CodeState, Manifest, RunKind
from evalkit.records.memory import MEMORY_FILE, MemoryRecord
from evalkit.records.results import CaseResult, Stage, Verdict
from evalkit.records.stages import StageRun, TrafficSummary
from evalkit.records.trials import Grade, Slot, Trial, keep_trial
from evalkit.records.used_files import UsedFile
from evalkit.records.votes import Unblinding, Vote
from evalkit.util.encoding import digest, encode, file_digest, to_json
from evalkit.util.errors import InputError
from evalkit.util.forking import in_background
from evalkit.util.project import display_path
from evalkit.util.secrets import HIDDEN_MARK, Secrets
from evalkit.util.secrets.marks import KEY_MARK

Report = Literal["summary.md", "junit.xml", "release.ipynb", "report.html", "audit.json", "blame.json"]
# The verdict is first: it is removed before anything that was derived with it.
_DERIVED = ("verdict.json", "summary.md", "junit.xml", "report.html", "release.ipynb", "results.parquet")
_LOCK = ".evalkit.lock"
# Marks a folder as evalkit's before it has a manifest.
_OWNED = ".evalkit"
# The table of fewer is made in about the time that it takes to start a process.
_MANY_RESULTS = 1000


class RunFolder(RunReader):
    def __init__(self, path: Path, secrets: Secrets | None = None) -> None:
        self.path = path
        self.secrets = secrets or Secrets()
        self.trials = Journal(path / "trials.jsonl", Trial, self.secrets)
        self.grades = Journal(path / "grades.jsonl", Grade, self.secrets)
        self.decisions = Journal(path / "decisions.jsonl", Decision, self.secrets)
        self.manifests = Journal(path / "manifests.jsonl", Manifest, self.secrets)
        self.judgments = Journal(path / "judgments.jsonl", Judgment, self.secrets)
        self.votes = Journal(path / "votes.jsonl", Vote, self.secrets)
        self.unblindings = Journal(path / "unblindings.jsonl", Unblinding, self.secrets)
        self.stages = Journal(path / "stages.jsonl", StageRun, self.secrets)
        self.used_files = Journal(path / "files.jsonl", UsedFile, self.secrets)
        self._journals: list[Journal[Any]] = [
            value for value in vars(self).values() if isinstance(value, Journal)
        ]

    def __str__(self) -> str:
        return display_path(self.path)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def content(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def label(self, name: str) -> str:
        return str(self.path / name)

    @classmethod
    def latest(
        cls, parent: Path, stage: Stage | None = None, kind: RunKind = "release"
    ) -> "RunFolder | None":
        manifests = sorted(parent.glob("*/manifest.json"), key=lambda path: path.stat().st_mtime)
        for folder in (cls(path.parent) for path in reversed(manifests)):
            manifest = folder.manifest()
            if manifest.kind == kind and stage in (None, manifest.stage) and not manifest.is_notebook_demo:
                return folder
        return None

    @contextmanager
    def writing(self, wait: float = 0) -> Iterator[None]:
        """Lock the folder against other writers, waiting for them at most `wait` seconds."""
        self._refuse_foreign_files()
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self.path / _LOCK, timeout=wait))
            except filelock.Timeout:
                raise InputError(f"{self} is in use by another evalkit command; wait for it to end") from None
            (self.path / _OWNED).touch()
            for journal in self._journals:
                stack.callback(journal.close)
            yield

    @property
    def holds_run(self) -> bool:
        return self.has("manifest.json")

    def manifest(self) -> Manifest:
        if not self.holds_run:
            raise InputError(f"{self} is not a run folder: it has no manifest.json")
        return super().manifest()

    def freeze(self, manifest: Manifest, cases: Iterable[Case]) -> None:
        """Make this manifest and these cases current. Earlier ones stay in the folder."""
        if not self.has(cases_file(manifest)):
            self._replace(cases_file(manifest), _as_lines(cases))
        self.manifests.extend([manifest])
        self._replace("manifest.json", _indented(manifest), public=not manifest.redaction)
        # The redaction rules may be newer than the folder, or a copy may have lost the files' modes.
        if manifest.redaction:
            for raw in (*self.path.glob("*.json*"), *self.path.glob("*.cache")):
                if raw.name not in _DERIVED and not raw.is_symlink():
                    raw.chmod(OWNER_ONLY)

    def current_trials(
        self, on_disk: bool = False, finish: Callable[[Trial], Trial] = lambda trial: trial
    ) -> StoredDict[Slot, Trial]:
        """Each slot's last trial, passed through `finish`. With `on_disk`, each is read when asked for."""
        trials = StoredDict[Slot, Trial](Lines(self.trials.path, Trial).reader(finish) if on_disk else None)
        for line, trial in enumerate(self.trials):
            keep_stored_trial(trials, finish(trial), line)
        return trials

    def current_grades(self, on_disk: bool = False) -> StoredDict[Slot, Grade]:
        grades = StoredDict[Slot, Grade](Lines(self.grades.path, Grade).reader() if on_disk else None)
        for line, grade in enumerate(self.grades):
            grades.put(grade.slot, grade, line)
        return grades

    def cases_on_disk(self, manifest: Manifest) -> Lines[Case]:
        name = cases_file(manifest)
        cases = Lines(self.path / name, Case)
        self._check_case_count(manifest, len(cases) if self.has(name) else 0)
        return cases

    def noise(self, manifest: Manifest) -> dict[str, list[list[float]]]:
        """The copy of the noise run's values: for each metric, each case's trials."""
        if not manifest.gates.noise_run:
            return {}
        return self._decode("noise.json", self.content("noise.json"), dict[str, list[list[float]]])

    def write_noise(self, values: Mapping[str, list[list[float]]]) -> None:
        self._replace("noise.json", to_json(values))

    def write_preferences(self, preferences: Mapping[str, Preference]) -> None:
        self._replace("preferences.json", to_json(preferences))

    def judge_calls(self) -> dict[str, int]:
        calls = Counter(judge=0)
        for judgment in self.judgments:
            calls[judgment.role] += judgment.calls
        return dict(calls)

    def traffic_summary(self) -> TrafficSummary | None:
        return self.read("traffic.json", TrafficSummary)

    def write_traffic_summary(self, summary: TrafficSummary) -> None:
        self._replace("traffic.json", _indented(summary))

    def code_state(self) -> dict[str, CodeState]:
        """By side, and for the judge and the embeddings."""
        return self.read("state.json", dict[str, CodeState]) or {}

    def write_code_state(self, state: Mapping[str, CodeState]) -> None:
        self._replace("state.json", to_json(self.code_state() | dict(state)))

    def memory(self) -> MemoryRecord | None:
        """None if it is missing or damaged. The run itself does not need it."""
        with suppress(InputError):
            return self.read(MEMORY_FILE, MemoryRecord)
        return None

    def write_memory(self, record: MemoryRecord) -> None:
        self._replace(MEMORY_FILE, to_json(record))

    def checksum(self, manifest: Manifest) -> str:
        paths = (self.trials.path, self.grades.path, self.path / cases_file(manifest))
        return digest([file_digest(path) if path.is_file() else None for path in paths])

    def remove_trials(self, slots: Collection[Slot]) -> None:
        """The grades go first, so that a crash cannot leave one for a later trial in the same slot."""
        self.withdraw_verdict()
        for journal in (self.grades, self.trials):
            journal.close()
            self._replace(journal.path.name, _as_lines(r for r in journal if r.slot not in slots))

    def results(self, verdict: Verdict) -> list[CaseResult]:
        if not any(verdict.movement.values()):
            return []
        return results_table.from_arrow(self.results_table(verdict), verdict)

    def write_verdict(self, verdict: Verdict, results: list[CaseResult]) -> None:
        with self.writing_verdict(verdict, results):
            pass

    @contextmanager
    def writing_verdict(self, verdict: Verdict, results: list[CaseResult]) -> Iterator[None]:
        """Writes them when the block ends. Another core makes the table of many results meanwhile."""

        def make_table() -> bytes:
            return results_table.to_parquet(self._hide_secrets_in_labels(results), verdict)

        with in_background(make_table, is_long=len(results) >= _MANY_RESULTS) as table:
            yield
            self._replace("results.parquet", table())
        self._replace("verdict.json", _indented(verdict))

    def _hide_secrets_in_labels(self, results: list[CaseResult]) -> list[CaseResult]:
        """Labels come straight from the cases, and Parquet cannot be searched for secrets as text can."""
        labels = list({label for result in results for label in (result.suite, result.group, *result.tags)})
        if (hidden := self.secrets.hide_all(labels)) == labels:
            return results
        safe = dict(zip(labels, hidden, strict=True))
        return [
            replace(r, suite=safe[r.suite], group=safe[r.group], tags=[safe[tag] for tag in r.tags])
            for r in results
        ]

    def withdraw_verdict(self) -> None:
        """Remove the verdict and all that repeats it, before anything that it depends on changes."""
        for name in _DERIVED:
            # Also the temporary files that a killed command left.
            for path in (self.path / name, *self.path.glob(f".{name}.*")):
                path.unlink(missing_ok=True)

    def discard_outputs(self) -> None:
        """Remove the cases, the outputs and their grades. The judge's replies stay, to be used again."""
        self.withdraw_verdict()
        if self.holds_run:
            (self.path / cases_file(self.manifest())).unlink(missing_ok=True)
        for journal in (self.trials, self.grades, self.manifests, self.used_files):
            journal.path.unlink(missing_ok=True)

    @contextmanager
    def verdict_set_aside(self) -> Iterator[None]:
        """Withdraw the verdict while decisions or votes are added, and restore it if none was stored."""
        before, aside = [*self.decisions, *self.votes], {}
        try:
            for path in filter(Path.exists, (self.path / name for name in _DERIVED)):
                aside[path] = path.replace(self.path / f".{path.name}.aside")
            yield
        except BaseException:
            if [*self.decisions, *self.votes] == before:
                for path in reversed(aside):
                    aside[path].replace(path)
            raise
        self.withdraw_verdict()

    def report(self, name: Report) -> Path:
        return self.path / name

    def write_report(self, name: Report, text: str | Iterator[str]) -> None:
        self._replace(name, text)

    def write_private(self, name: str, parts: Iterator[bytes]) -> None:
        """For what was made from the stored records, whose secrets are hidden already."""
        self._replace(name, parts)

    def has_hidden_secrets_in_cases(self, manifest: Manifest) -> bool:
        """If so, the stored cases differ from those that were given."""
        with (self.path / cases_file(manifest)).open(encoding="utf-8") as file:
            return any(KEY_MARK in line or HIDDEN_MARK in line for line in file)

    def _replace(self, name: str, content: str | bytes | Iterator[str | bytes], public: bool = False) -> None:
        """Readers see the old file or the new one, never a part. Only reports are for others to read."""
        draft = self.path / f".{name}.{uuid.uuid4().hex[:8]}"
        # The page is mostly scripts, and its texts come from a notebook and a verdict that are clean.
        hide = self.secrets.hide_known if name == "report.html" else self.secrets.hide
        try:
            with open(draft, "xb", opener=None if public or name in _DERIVED else open_private) as file:
                for part in [content] if isinstance(content, str | bytes) else content:
                    file.write(hide(part).encode() if isinstance(part, str) else part)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / name)) from None
        finally:
            draft.unlink(missing_ok=True)

    def _refuse_foreign_files(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self} is a file; name a folder for the run")
        if self.holds_run:
            self.manifest()
        elif not self.has(_OWNED):
            for path in (*(self.path / name for name in _DERIVED), *(j.path for j in self._journals)):
                if path.exists():
                    raise InputError(
                        f"{self} holds a {path.name} that a run would replace; use an empty folder"
                    )


def keep_stored_trial(trials: StoredDict[Slot, Trial], trial: Trial, line: int) -> None:
    if (slot := trial.slot) in trials:
        # It takes over the failed trial's calls, so it no longer equals its line.
        keep_trial(trials, trial)
    else:
        trials.put(slot, trial, line)


def _as_lines(records: Iterable[Any]) -> Iterator[str]:
    """JSON Lines, a thousand at a time."""
    remaining = iter(records)
    while batch := list(islice(remaining, 1000)):
        yield "".join(f"{to_json(record)}\n" for record in batch)


def _indented(record: Any) -> str:
    return msgspec.json.format(encode(record)).decode() + "\n"

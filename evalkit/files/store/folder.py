"""Reads and writes a run folder."""

import os
import re
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import filelock
import msgspec
from msgspec.structs import replace

from evalkit.files.store import results_table
from evalkit.files.store.journal import OWNER_ONLY, Journal, open_private
from evalkit.records.cases import Case
from evalkit.records.decisions import Decision
from evalkit.records.judgments import Judgment, Preference
from evalkit.records.manifest import FORMAT_VERSION, CodeState, Manifest, kind_of_older_run
from evalkit.records.results import CaseResult, Verdict
from evalkit.records.stages import StageRun, TrafficSummary
from evalkit.records.trials import Grade, Slot, Trial, keep_trial
from evalkit.records.used_files import UsedFile
from evalkit.records.votes import Unblinding, Vote
from evalkit.util.encoding import encode, to_json
from evalkit.util.errors import InputError
from evalkit.util.project import display_path
from evalkit.util.secrets import Secrets

T = TypeVar("T")
Report = Literal["summary.md", "junit.xml", "release.ipynb", "report.html"]
# The verdict is first: it goes before anything that was derived with it.
_DERIVED = ("verdict.json", "summary.md", "junit.xml", "report.html", "release.ipynb", "results.parquet")
_LOCK = ".evalkit.lock"
# Marks a folder as evalkit's before it has a manifest.
_OWNED = ".evalkit"


class _Header(msgspec.Struct):
    format_version: int
    kind: str | None = None


class RunFolder:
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
        self._journals: list[Journal[Any]] = [one for one in vars(self).values() if isinstance(one, Journal)]

    def __str__(self) -> str:
        return display_path(self.path)

    @classmethod
    def latest(cls, parent: Path) -> "RunFolder | None":
        manifests = sorted(parent.glob("*/manifest.json"), key=lambda path: path.stat().st_mtime)
        return cls(manifests[-1].parent) if manifests else None

    @contextmanager
    def writing(self, wait: float = 0) -> Iterator[None]:
        """Hold the folder against other writers, waiting for them at most `wait` seconds."""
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
        return (self.path / "manifest.json").exists()

    def manifest(self) -> Manifest:
        if not self.holds_run:
            raise InputError(f"{self} is not a run folder: it has no manifest.json")
        header = self._read("manifest.json", _Header)
        if (version := header.format_version) > FORMAT_VERSION:
            raise InputError(
                f"{self} has format version {version}; this evalkit reads up to {FORMAT_VERSION}. Upgrade it"
            )
        manifest = self._read("manifest.json", Manifest)
        if header.kind is None:
            # A damaged verdict is reported where it is needed.
            with suppress(InputError):
                manifest.kind = kind_of_older_run(self.verdict())
        return manifest

    def freeze(self, manifest: Manifest, cases: list[Case]) -> None:
        """Make this manifest and these cases current. Earlier ones stay in the folder."""
        path = self._cases_file(manifest)
        if not path.exists():
            self._replace(path.name, "".join(f"{to_json(case)}\n" for case in cases))
        self.manifests.extend([manifest])
        self._replace("manifest.json", _indented(manifest), public=not manifest.redaction)
        # The rules may be newer than the folder, or a copy may have lost the files' modes.
        for raw in self.path.glob("*.json*") if manifest.redaction else ():
            if raw.name not in _DERIVED and not raw.is_symlink():
                raw.chmod(OWNER_ONLY)

    def cases(self, manifest: Manifest) -> list[Case]:
        cases = list(Journal(self._cases_file(manifest), Case, self.secrets))
        if len(cases) != manifest.cases.count:
            raise InputError(f"{self._cases_file(manifest)} is missing or cut short; restore it from a copy")
        return cases

    def current_trials(self) -> dict[Slot, Trial]:
        """Each slot's last trial."""
        trials: dict[Slot, Trial] = {}
        for trial in self.trials:
            keep_trial(trials, trial)
        return trials

    def current_grades(self) -> dict[Slot, Grade]:
        return {grade.slot: grade for grade in self.grades}

    def noise(self, manifest: Manifest) -> dict[str, list[list[float]]]:
        """The copy of the noise run's values: for each metric, each case's trials."""
        return self._read("noise.json", dict[str, list[list[float]]]) if manifest.gates.noise_run else {}

    def write_noise(self, values: Mapping[str, list[list[float]]]) -> None:
        self._replace("noise.json", to_json(values))

    def preferences(self) -> dict[str, Preference]:
        """By case id. They are made anew from the judge's stored replies whenever the run is graded."""
        exists = (self.path / "preferences.json").exists()
        return self._read("preferences.json", dict[str, Preference]) if exists else {}

    def write_preferences(self, preferences: Mapping[str, Preference]) -> None:
        self._replace("preferences.json", to_json(preferences))

    def judge_calls(self) -> dict[str, int]:
        calls = Counter(judge=0)
        for judgment in self.judgments:
            calls["embeddings" if judgment.task == "similarity" else "judge"] += judgment.calls
        return dict(calls)

    def measured(self) -> TrafficSummary | None:
        return self._read("traffic.json", TrafficSummary) if (self.path / "traffic.json").exists() else None

    def write_measured(self, measured: TrafficSummary) -> None:
        self._replace("traffic.json", _indented(measured))

    def code_state(self) -> dict[str, CodeState]:
        """By side, and for the judge and the embeddings."""
        return self._read("state.json", dict[str, CodeState]) if (self.path / "state.json").exists() else {}

    def write_code_state(self, state: Mapping[str, CodeState]) -> None:
        self._replace("state.json", to_json(self.code_state() | dict(state)))

    def verdict(self) -> Verdict | None:
        return self._read("verdict.json", Verdict) if (self.path / "verdict.json").exists() else None

    def results(self, verdict: Verdict) -> list[CaseResult]:
        path = self.path / "results.parquet"
        try:
            return results_table.from_parquet(path, verdict) if any(verdict.movement.values()) else []
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{path} is damaged ({error}); `evalkit gate --reuse` writes it again") from None

    def write_verdict(self, verdict: Verdict, results: list[CaseResult]) -> None:
        self._replace("results.parquet", results_table.to_parquet(self._labels_hidden(results), verdict))
        self._replace("verdict.json", _indented(verdict))

    def _labels_hidden(self, results: list[CaseResult]) -> list[CaseResult]:
        """Labels come straight from the cases, and a table cannot be searched once it is written."""
        labels = list({label for result in results for label in (result.suite, result.group, *result.tags)})
        if (hidden := self.secrets.hide_all(labels)) == labels:
            return results
        shown = dict(zip(labels, hidden, strict=True))
        return [
            replace(r, suite=shown[r.suite], group=shown[r.group], tags=[shown[tag] for tag in r.tags])
            for r in results
        ]

    def withdraw_verdict(self) -> None:
        """Remove the verdict and all that repeats it, before anything that it rests on changes."""
        for name in _DERIVED:
            # With the drafts that a killed command left.
            for path in (self.path / name, *self.path.glob(f".{name}.*")):
                path.unlink(missing_ok=True)

    @contextmanager
    def verdict_set_aside(self) -> Iterator[None]:
        """Withdraw the verdict for what people add, and put it back if nothing was stored."""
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

    def write_report(self, name: Report, text: str) -> None:
        self._replace(name, text)

    def _cases_file(self, manifest: Manifest) -> Path:
        return self.path / f"cases-{re.sub(r'[^0-9a-f]', '', manifest.cases.hash)}.jsonl"

    def _read(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode((self.path / name).read_bytes(), type=kind)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.path / name} is damaged, or not evalkit's ({error})") from None

    def _replace(self, name: str, content: str | bytes, public: bool = False) -> None:
        """Readers see the old file or the new one, never a part. Only reports are for others to read."""
        draft = self.path / f".{name}.{uuid.uuid4().hex[:8]}"
        # The page is mostly scripts, and its texts come from a notebook and a verdict that are clean.
        hide = self.secrets.hide_known if name == "report.html" else self.secrets.hide
        try:
            with open(draft, "xb", opener=None if public or name in _DERIVED else open_private) as file:
                file.write(hide(content).encode() if isinstance(content, str) else content)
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
        elif not (self.path / _OWNED).exists():
            for path in (*(self.path / name for name in _DERIVED), *(j.path for j in self._journals)):
                if path.exists():
                    raise InputError(
                        f"{self} holds a {path.name} that a run would replace; use an empty folder"
                    )


def _indented(record: Any) -> str:
    return msgspec.json.format(encode(record)).decode() + "\n"

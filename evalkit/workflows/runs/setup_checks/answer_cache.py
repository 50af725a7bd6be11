"""Detects a changed candidate that only replayed answers from its own cache.

The gate `answers_fresh` gives `review` if the sides' files differ, all their answers are equal, and the
candidate read them from an untracked cache that was there before the run. A file counts as a cache if its
path says so, or if the system wrote it in a recent run. Turn the cache off for evaluations.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evalkit.records.manifest import Manifest
from evalkit.records.trials import Slot, Trial
from evalkit.util import git
from evalkit.util.errors import InputError
from evalkit.util.wording import listing
from evalkit.verdict.evidence.system_changes import known_differences
from evalkit.workflows.baseline.earlier_runs import finished_runs
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.used_files.states import may_be_input

CACHE_GATE = "answers_fresh"
# Limits that keep the search short beside a large cache or a long history.
MOST_ANSWERS, MOST_BYTES, MOST_RUNS = 20, 64 * 2**20, 20
_NAMED_AS_CACHE = re.compile(r"cache|memoi[sz]|cassette", re.IGNORECASE)


def replayed_answers(
    inputs: Inputs, manifest: Manifest, trials: Mapping[Slot, Trial], read: set[str], began: float
) -> str | None:
    """`read` are the files that the candidate read, and `began` is the time before its first call."""
    if not read or "baseline" not in inputs.systems:
        return None
    answers = _shared_answers(trials)
    if not answers or not _sides_differ(inputs, manifest):
        return None
    found, caches = set[str](), []
    for name in _caches(inputs, read, began):
        with suppress(OSError), (inputs.project / name).open("rb") as file:
            content = file.read(MOST_BYTES)
            if held := {answer for answer in answers if _holds(content, answer)}:
                found |= held
                caches.append(name)
    # A short answer or two can be in any file by chance.
    if 2 * len(found) <= len(answers):
        return None
    return (
        f"the candidate gave the baseline's answers, and read them from {listing(caches, 3)}, so the change "
        "may not have been tested. Turn that cache off or delete it, and run again"
    )


def _shared_answers(trials: Mapping[Slot, Trial]) -> list[str]:
    """Some of the answers, if each case got the same from both sides."""
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for slot, trial in trials.items():
        if not trial.output.error:
            texts[slot.case_id].setdefault(slot.side, (trial.output.text or "").strip())
    pairs = [(by_side["baseline"], by_side["candidate"]) for by_side in texts.values() if len(by_side) == 2]
    if any(before != after for before, after in pairs):
        return []
    return sorted({after for _, after in pairs if after})[:MOST_ANSWERS]


def _sides_differ(inputs: Inputs, manifest: Manifest) -> bool:
    if known_differences(manifest.baseline, manifest.candidate):
        return True
    if not (revision := manifest.baseline.components.get("git")):
        return False
    own = manifest.recipe.aside if manifest.recipe else []
    edited = git.edited_files(git.repository(inputs.project), revision.hash)
    paths = (Path(name) for name in edited if name not in own)
    return any(path.suffix == ".py" or may_be_input(path) for path in paths)


def _caches(inputs: Inputs, read: set[str], began: float) -> Iterator[str]:
    """Untracked files from before the run. An index or a corpus holds answers too, but is not written to."""
    project, loan = inputs.project, inputs.systems["baseline"].source_tree.untracked
    top, written = git.repository(project), _written_lately(project)
    tracked = {top / name for name in git.files_at(top, "HEAD")}
    shared = {top / name for name in loan.files} if loan else set()
    for name in sorted(read):
        path = project / name
        is_cache = _NAMED_AS_CACHE.search(name) or name in written
        if not is_cache or path in tracked or not path.is_file():
            continue
        if path in shared or path.stat().st_mtime < began:
            yield name


def _written_lately(project: Path) -> set[str]:
    """A system that finds every answer in its cache writes nothing, so look at what earlier runs wrote."""
    written = set[str]()
    for folder, _ in finished_runs(project)[:MOST_RUNS]:
        with suppress(InputError, OSError, ValueError):
            written.update(entry.path for entry in folder.used_files if entry.use == "own")
    return written


def _holds(content: bytes, answer: str) -> bool:
    spellings = {answer, json.dumps(answer)[1:-1], json.dumps(answer, ensure_ascii=False)[1:-1]}
    return any(spelling.encode() in content for spelling in spellings)

"""The files and commits by which two sides differ. They are mixed in a copy, never in the working tree."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from evalkit.systems.base import System
from evalkit.util import git
from evalkit.util.encoding import digest, file_digest
from evalkit.util.errors import InputError


def commit_of(system: System) -> str | None:
    """None for a side that runs from the working tree."""
    return system.components["git"].hash if system.spec.git else None


def changed_files(top: Path, baseline: System, candidate: System, ignored: Iterable[Path]) -> dict[str, str]:
    """By its path in the repository, a hash of what each side has in each file that differs."""
    first, *others = filter(None, map(commit_of, (baseline, candidate)))
    names = git.edited_files(top, first, *others)
    if not others:
        names += (name for name in git.untracked_files(top) if not _is_output(top, name))
    hashes = {
        name: [_content_hash(system.source_tree.path(top / name)) for system in (baseline, candidate)]
        for name in sorted(set(names) - set(git.paths_inside(top, ignored)))
    }
    return {name: digest(pair) for name, pair in hashes.items() if pair[0] != pair[1]}


def commits_between(top: Path, baseline: System, candidate: System) -> dict[str, str]:
    """The subject of each, oldest first."""
    first, last = commit_of(baseline), commit_of(candidate) or "HEAD"
    if not (first and git.is_ancestor(top, first, last)):
        raise InputError(
            "to blame a commit, the baseline needs a `git` revision that the candidate descends from; "
            "leave out --by-commit to blame a file"
        )
    return git.commits_between(top, first, last)


def copy_file(original: Path, copy: Path, name: str) -> None:
    """Makes the file `name` in the copy what `original` is, or removes it if that does not exist."""
    target = copy / name
    if not target.parent.resolve().is_relative_to(copy):
        raise InputError(f"{name} is behind a link that leads out of the revision's copy")
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    elif os.path.lexists(target):
        target.unlink()
    if original.is_dir() and not original.is_symlink():
        shutil.copytree(original, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    elif os.path.lexists(original):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(original, target, follow_symlinks=False)


def _is_output(top: Path, name: str) -> bool:
    """Whether it is in a run folder or is compiled Python, which a repository may not have ignored."""
    return any(
        part.name == "__pycache__" or (top / part / ".evalkit").exists() for part in Path(name).parents
    )


def _content_hash(path: Path) -> str | None:
    if path.is_symlink():
        return str(path.readlink())
    if path.is_dir():
        # A submodule, which git has reported as changed.
        return digest([file_digest(file) for file in sorted(path.rglob("[!.]*")) if file.is_file()])
    return f"{file_digest(path)} {os.access(path, os.X_OK)}" if path.is_file() else None

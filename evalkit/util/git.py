"""The project's git history: its current commit, and its files at another revision."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from evalkit.util.errors import InputError


def _git(project: Path, *arguments: str, env: dict[str, str] | None = None) -> str | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=project, env=os.environ | (env or {}), capture_output=True
        )
    except FileNotFoundError:
        return None
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None


def current_commit(project: Path) -> str | None:
    return _git(project, "rev-parse", "--verify", "HEAD")


def has_uncommitted_changes(project: Path) -> bool:
    return bool(_git(project, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"))


def user_name(project: Path) -> str | None:
    return _git(project, "config", "user.name")


def repository(project: Path) -> Path:
    return Path(_git(project, "rev-parse", "--show-toplevel") or project)


def _listed(top: Path, command: str, *arguments: str) -> list[str]:
    return (_git(top, "--no-optional-locks", command, "-z", *arguments) or "").split("\0")[:-1]


def files_at(top: Path, commit: str) -> dict[str, str]:
    """Git's hash of each file, by its path in the repository. Empty for a commit that is not here."""
    entries = (entry.split("\t", 1) for entry in _listed(top, "ls-tree", "-r", "--end-of-options", commit))
    return {path: about.split()[2] for about, path in entries}


def edited_files(top: Path, since: str = "HEAD", until: str | None = None) -> list[str]:
    """Between two commits, or between one and the working tree."""
    return _listed(top, "diff", "--name-only", "--no-renames", since, *filter(None, [until]), "--")


def commits_between(top: Path, older: str, newer: str) -> dict[str, str]:
    """The subject of each commit after `older`, oldest first. A merge stands for all that it brings."""
    entries = _listed(top, "log", "--first-parent", "--reverse", "--format=%H:%s", f"{older}..{newer}", "--")
    return {commit: subject for commit, _, subject in (entry.partition(":") for entry in entries)}


def untracked_files(top: Path, scope: Iterable[str] = ()) -> list[str]:
    return _listed(top, "ls-files", "--others", "--exclude-standard", "--", *scope)


def ignored_paths(folder: Path) -> set[Path]:
    """The files and whole folders under `folder` that git ignores."""
    names = _listed(folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return {folder / name for name in names}


def hash_files(top: Path, paths: list[str]) -> dict[str, str]:
    """The hashes that the files would have if they were committed. Nothing is written."""
    hashes = _git(top, "hash-object", "--", *paths) if paths else None
    return dict(zip(paths, hashes.split() if hashes else [""] * len(paths), strict=True))


def resolve(project: Path, revision: str) -> str:
    # CI checkouts have the remote's branches and no local ones.
    for name in (revision, f"origin/{revision}"):
        if commit := _git(project, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
            return commit
    raise InputError(
        f"git knows no revision {revision!r} in {project}. {_advice_on_revision(project, revision)}"
    )


def _advice_on_revision(project: Path, revision: str) -> str:
    if _git(project, "rev-parse", "--git-dir") is None:
        return "That folder is not in a git repository; run `git init`, and commit the released system"
    if not _git(project, "rev-list", "--all", "--max-count=1"):
        return "The repository has no commit yet; commit the released system first"
    other = {"main": "master", "master": "main"}.get(revision)
    if other and fork_point(project, [other, f"origin/{other}"]):
        return f"This repository has a branch {other!r}; use that name"
    return "Check the name, and that it has been fetched"


def fork_point(project: Path, branches: Iterable[str]) -> str | None:
    """The latest commit that HEAD shares with any of those branches that exist."""
    known = [name for name in branches if _git(project, "rev-parse", "--verify", name)]
    return _git(project, "merge-base", "HEAD", *known) if known else None


def is_ancestor(project: Path, older: str, newer: str) -> bool:
    """A commit counts as its own ancestor."""
    return _git(project, "merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None


def differs_from(project: Path, commit: str, other: str | None = None) -> bool:
    """Whether the other commit, or else the working tree, has other files."""
    commits = [commit, other] if other else [commit]
    return _git(project, "--no-optional-locks", "diff", "--quiet", *commits, "--") is None


def holds_any(project: Path, revision: str, paths: Iterable[str]) -> bool:
    """Whether the revision has any of these files or folders."""
    commit, top = resolve(project, revision), repository(project)
    inside = paths_inside(top, (project / path for path in paths))
    return bool(inside and _listed(top, "ls-tree", commit, "--", *inside))


def is_tracked(file: Path) -> bool:
    return bool(_listed(file.parent, "ls-files", "--", file.name))


def paths_inside(top: Path, paths: Iterable[Path]) -> list[str]:
    """Those that are in the repository, as git names them."""
    plain = (Path(os.path.normpath(path)) for path in paths)
    return [path.relative_to(top).as_posix() for path in plain if path.is_relative_to(top)]


def untracked_paths(top: Path, scope: list[str], ignored: bool) -> list[str]:
    """Within `scope`, either what git ignores, with whole folders as one, or the other untracked files."""
    if not ignored:
        return untracked_files(top, scope)
    found = {path.relative_to(top) for path in ignored_paths(top)}
    wanted = list(map(Path, scope))
    within = (path for path in found if any(map(path.is_relative_to, wanted)))
    around = (path for path in wanted if found.intersection(path.parents))
    return [path.as_posix() for path in (*within, *around)]


def submodules(top: Path, commit: str, scope: Iterable[str] = ()) -> dict[str, str]:
    """By path, the commit of each."""
    entries = (entry.split("\t", 1) for entry in _listed(top, "ls-tree", "-r", commit, "--", *scope))
    return {path: about.split()[2] for about, path in entries if about.split()[1] == "commit"}


def pointer_sized_files(top: Path, commit: str, scope: list[str]) -> list[str]:
    """The files of a Git LFS pointer's size: 125 bytes of version and hash, and the digits of a size."""
    entries = (entry.split("\t", 1) for entry in _listed(top, "ls-tree", "-r", "-l", commit, "--", *scope))
    sizes = {path: about.split()[3] for about, path in entries}
    return [path for path, size in sizes.items() if size.isdecimal() and 120 <= int(size) <= 150]


def is_lfs_pointer(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(64).startswith(b"version https://git-lfs")


def export(project: Path, commit: str, scratch: Path) -> tuple[Path, Path]:
    """Write the repository as of `commit` under `scratch`. Returns its own folder, and the copy's."""
    top = repository(project)
    tree = scratch / commit
    if not tree.exists():
        tree.mkdir()
        if not _check_out(top, commit, tree, scratch):
            raise InputError(f"git could not write out commit {commit[:12]}; fetch it in full")
        for package in list(tree.rglob("package.json")):
            _link_node_modules(top / package.parent.relative_to(tree), package.parent, top)
    return top, tree


def _check_out(top: Path, commit: str, tree: Path, scratch: Path) -> bool:
    """Also checks out each submodule whose commit is on this machine."""
    # A private index leaves the user's own index and working tree untouched.
    env = {"GIT_INDEX_FILE": str(scratch / f"{commit}.index")}
    for step in (["read-tree", commit], ["checkout-index", "--all", f"--prefix={tree}/"]):
        if _git(top, *step, env=env) is None:
            return False
    for path, pinned in submodules(top, commit).items():
        if (top / path / ".git").exists():
            _check_out(top / path, pinned, tree / path, scratch)
    return True


def _link_node_modules(present: Path, copy: Path, top: Path) -> None:
    """Libraries come from the present environment, unless some are links to the working tree's own code."""
    libraries = present / "node_modules"
    linked = (path.resolve() for path in (*libraries.glob("*"), *libraries.glob("@*/*")) if path.is_symlink())
    has_own_code = any(path.is_relative_to(top) and "node_modules" not in path.parts for path in linked)
    if libraries.is_dir() and not has_own_code and not (copy / "node_modules").exists():
        (copy / "node_modules").symlink_to(libraries)

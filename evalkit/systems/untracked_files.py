"""Gives a git revision's copy the data that the working tree has beside its tracked files, but no code.

A side with `git` runs in a temporary copy of that revision. Where there is no local `main`, `origin/main` is
used.

- Tracked files, submodules and the prompt of a promptfoo config are the revision's.
- Untracked and ignored data, such as an index or `.env`, is copied from the working tree.
- Untracked and ignored code, such as a new module or a built program, is left out. An import that leads to
  the working tree gets the revision's module.
- Python libraries and `node_modules` are today's, unless that links to the repository's own packages.

Data is copied up to 512 MiB or 10,000 files, smallest first. The rest is linked, and the report names it.
Python code gets its own copy of a linked file when it opens it for writing; any other program writes to the
working tree's.

Both sides share ignored data. To test a new index, keep the old one too, and give each side its own path.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.util import git
from evalkit.util.errors import InputError
from evalkit.util.wording import listing

# What is copied in a second or two, the smallest files first. The others are linked.
MOST_BYTES_COPIED, MOST_FILES_COPIED = 512 * 2**20, 10_000
_CODE_SUFFIXES = frozenset(
    ".py .pyc .pyw .pyd .pth .so .dylib .dll .exe .node .wasm .js .mjs .cjs .jsx .ts .mts .cts .tsx "  # noqa: SIM905
    ".rb .php .pl .lua .r .sh .go .rs .c .cc .cpp .h .o .a .java .kt .scala .class .jar .cs .ipynb".split()
)
# A script, and a program for Linux or macOS.
_STARTS_OF_PROGRAMS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_NEVER_COPIED = {".git", "__pycache__", "node_modules", ".mypy_cache", ".ruff_cache", ".pytest_cache"}
_MARKS_OF_ENVIRONMENTS = {"pyvenv.cfg", "conda-meta"}
# Run folders, and what Cargo builds.
_MARKS_OF_NO_DATA = {".evalkit", ".rustc_info.json"}


@dataclass
class UntrackedFiles:
    """What a copy got from the working tree, and what it lacks, by path in the repository."""

    working_tree: Path
    copy: Path
    files: set[str] = field(default_factory=set)
    # Those that git does not ignore either. They may be data, or a part of the change.
    uncommitted: set[str] = field(default_factory=set)
    # When the files had all been copied, by the file system's clock.
    made_at: int = 0
    linked: list[str] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)
    ignored_code: list[str] = field(default_factory=list)
    # Sentences on submodules and Git LFS.
    lacks: list[str] = field(default_factory=list)

    def uncommitted_files_read(self) -> list[str]:
        """Detected by access time, which copying set to zero. That works for any kind of program."""
        names = sorted(name for name in self.uncommitted if not Path(name).name.startswith("."))
        if not names or not _records_access(self.copy.parent):
            return names
        return [name for name in names if self._was_read(name)]

    def _was_read(self, name: str) -> bool:
        try:
            copied = (self.copy / name).lstat()
        except OSError:
            return False
        is_own_cache = copied.st_ctime_ns > self.made_at
        # An empty file is a switch, which need not be read.
        return not is_own_cache and (copied.st_atime > 0 or copied.st_size == 0)


def copy_untracked_files(
    working_tree: Path, copy: Path, commit: str, only: Sequence[Path] | None = None
) -> UntrackedFiles:
    """`only` limits it to those files and folders. A file that the commit has is never replaced."""
    untracked = UntrackedFiles(working_tree, copy)
    scope = ["."] if only is None else git.paths_inside(working_tree, only)
    if not scope:
        return untracked
    untracked.lacks += _missing_content(working_tree, copy, commit, scope)
    sizes: dict[str, int] = {}
    for is_ignored in (False, True):
        for name in _data_files(untracked, git.untracked_paths(working_tree, scope, is_ignored), is_ignored):
            if _is_free(copy, name):
                sizes[name] = (working_tree / name).lstat().st_size
                if not is_ignored:
                    untracked.uncommitted.add(name)
    bytes_left = MOST_BYTES_COPIED
    for number, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        bytes_left -= sizes[name]
        _copy_file(untracked, name, as_link=bytes_left < 0 or number >= MOST_FILES_COPIED)
    for name in untracked.environments:
        if _is_free(copy, name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).symlink_to(working_tree / name)
    copy.touch()
    untracked.made_at = copy.stat().st_ctime_ns
    return untracked


def _data_files(untracked: UntrackedFiles, names: list[str], is_ignored: bool) -> Iterator[str]:
    waiting = [name.rstrip("/") for name in names]
    while waiting:
        name = waiting.pop()
        path = untracked.working_tree / name
        if _NEVER_COPIED.intersection(name.split("/")) or not os.access(path, os.R_OK):
            continue
        if path.is_dir() and not path.is_symlink():
            inside = {entry.name for entry in path.iterdir()}
            if inside & _MARKS_OF_ENVIRONMENTS:
                untracked.environments.append(name)
            # evalkit's temporary folder may itself be in the working tree.
            elif not inside & _MARKS_OF_NO_DATA and path != untracked.copy.parent.parent:
                waiting += (f"{name}/{entry}" for entry in inside)
        elif path.is_file() and _is_code(path):
            if is_ignored:
                untracked.ignored_code.append(name)
        elif path.is_file() or path.is_dir():
            yield name


def _is_code(path: Path) -> bool:
    if path.suffix.lower() in _CODE_SUFFIXES:
        return True
    if not os.access(path, os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(_STARTS_OF_PROGRAMS)


def _is_free(copy: Path, name: str) -> bool:
    """Whether the commit has nothing there, nor a file or a link in place of one of its folders."""
    folders = [copy / parent for parent in Path(name).parents]
    is_blocked = any(folder.is_symlink() or folder.is_file() for folder in folders)
    return not (is_blocked or os.path.lexists(copy / name))


def _copy_file(untracked: UntrackedFiles, name: str, as_link: bool) -> None:
    original, copied = untracked.working_tree / name, untracked.copy / name
    try:
        copied.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink():
            target = original.resolve()
            if target.is_relative_to(untracked.working_tree):
                target = untracked.copy / target.relative_to(untracked.working_tree)
            copied.symlink_to(target)
        elif as_link:
            copied.symlink_to(original)
            untracked.linked.append(name)
        else:
            shutil.copy2(original, copied)
        os.utime(copied, ns=(0, copied.lstat().st_mtime_ns), follow_symlinks=False)
    except FileNotFoundError:
        return  # Another program's temporary file.
    except OSError as error:
        raise InputError(f"cannot give the revision a copy of {name}: {error.strerror}") from None
    untracked.files.add(name)


def _missing_content(working_tree: Path, copy: Path, commit: str, scope: list[str]) -> Iterator[str]:
    """Only what the working tree has, since otherwise both sides lack it alike."""
    absent = [
        name
        for name in git.submodules(working_tree, commit, scope)
        if any((working_tree / name).glob("*")) and not any((copy / name).glob("*"))
    ]
    if absent:
        yield f"It lacks the submodule {listing(absent)}; fetch the commit that the revision has of it."
    pointers = [
        name
        for name in git.pointer_sized_files(working_tree, commit, scope)
        if git.is_lfs_pointer(copy / name) and not git.is_lfs_pointer(working_tree / name)
    ]
    if pointers:
        yield f"It has only a Git LFS pointer for {listing(pointers)}; run `git lfs fetch` for that revision."


def _records_access(folder: Path) -> bool:
    probe = folder / "access-probe"
    probe.write_text("probe")
    os.utime(probe, (0, 1))
    probe.read_text()
    return probe.stat().st_atime > 0

"""Finds ways in which a baseline from git may differ from what was released.

The gate `baseline_files` gives `review` when both sides fail a case, or scores are compared, and the
baseline:

- read a file that git neither tracks nor ignores. Run `git add` on a file that belongs to the change, and put
  shared data in `.gitignore`;
- read a changed file of the working tree by its absolute path;
- lacks a submodule, a Git LFS file, or an ignored module that the candidate imports;
- comes from a local branch that is behind the remote's branch on which the change is based.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from evalkit.systems.base import System
from evalkit.util import git
from evalkit.util.wording import listing


def missing_files(baseline: System, candidate: System) -> Iterator[str]:
    if not (loan := baseline.source_tree.untracked):
        return
    yield from loan.lacks
    parts = candidate.components["code"].parts if "code" in candidate.components else {}
    modules = [part.removeprefix("module ").replace(".", "/") for part in parts]
    endings = tuple(f"/{module}{end}" for module in modules for end in (".py", "/__init__.py", ""))
    if used := sorted(name for name in loan.ignored_code if f"/{name}".endswith(endings)):
        yield f"It lacks {listing(used)}, which git ignores, since no code is taken from the working tree."


def stale_branch(baseline: System) -> Iterator[str]:
    """Warns if the local branch is behind the remote commit that the change is based on."""
    branch, project = baseline.spec.git, baseline.source_tree.project
    if not branch or branch == "HEAD":
        return
    fork = git.fork_point(project, [f"origin/{branch}", f"{branch}@{{upstream}}"])
    if fork and not git.is_ancestor(project, fork, baseline.components["git"].hash):
        yield (
            f"The local {branch} is behind the remote's, which this change is based on. "
            f"Update it, or write `git: origin/{branch}`."
        )


def files_of_the_change(baseline: System, opened: Iterable[Path]) -> Iterator[str]:
    """Warns if the baseline read files that may belong to the candidate."""
    if not (loan := baseline.source_tree.untracked):
        return
    if read := loan.uncommitted_files_read():
        yield (
            f"It read {listing(read)}, which git neither tracks nor ignores. Run `git add` on what belongs "
            "to the change, and put data that both sides share in .gitignore."
        )
    outside = git.paths_inside(loan.working_tree, (p for p in opened if not p.is_relative_to(loan.copy)))
    commit = baseline.components["git"].hash
    if outside and (changed := sorted(set(outside) & set(git.edited_files(loan.working_tree, commit)))):
        yield (
            f"It read the working tree's own {listing(changed)} by an absolute path. "
            "Have it use a path from the project folder."
        )

"""Where both sides name the same files, takes the baseline's from the main branch.

If both sides name the same function, command or prompt file, the baseline takes it from the main branch.

Left in the working tree, the baseline would be the change itself, and any change would pass.

Without `git` or `--gates-from`, such a baseline runs from the commit at which your branch left `main`,
`master` or the remote's default branch. A checkout that has none of them is refused. Outside git, both sides
are the same code, which gives `review`.
"""

from pathlib import Path

from evalkit.records.parameters import Parameters
from evalkit.systems.base import SourceTree
from evalkit.util import git
from evalkit.util.errors import InputError
from evalkit.workflows.baseline.case_prompts import files_behind
from evalkit.workflows.baseline.rebuild_stored_system import code_is_in
from evalkit.workflows.baseline.recipe import plain_settings
from evalkit.workflows.baseline.trusted_gates import what_answers

_MAIN_BRANCHES = ("origin/HEAD", "main", "master", "origin/main", "origin/master")


def baseline_from_main_branch(parameters: Parameters, project: Path, scratch: Path) -> list[str]:
    """Sets the baseline's `git` if it is needed. Returns notes for the user."""
    spec, candidate = parameters.baseline, parameters.candidate
    if not (spec and candidate) or spec.git:
        return []
    is_code = isinstance(spec.python, str) or bool(spec.command)
    if not (is_code or spec.endpoint):
        return []
    settings = plain_settings(what_answers(spec))
    if settings is None or settings != plain_settings(what_answers(candidate)):
        return []
    fork = git.fork_point(project, _MAIN_BRANCHES)
    commit = fork or git.current_commit(project)
    if commit is None:
        return []
    if is_code:
        is_in_git = code_is_in(SourceTree(project, *git.export(project, commit, scratch)), spec)
    else:
        is_in_git = git.holds_any(project, commit, files_behind(spec, parameters))
    if not is_in_git or (parameters.allow_self_comparison and not fork):
        return []
    if not fork:
        raise InputError(
            "both sides are the same, and git has no main branch here to take the baseline from. "
            "Fetch it with its history, or name a revision with `git`"
        )
    spec.git = fork[:10]
    return [f"Both sides name the same system, so the baseline is the main branch's ({spec.git})."]

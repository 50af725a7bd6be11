"""Detects, before any call, that the two sides are the same system or are swapped.

Such a run tests no change, so the gate `sides_differ` gives `review` for:

- the same function or command with the same settings, outside git;
- the same part of one recorded file;
- the same requests to the same address;
- two model names for which a server reports one model, if no other setting differs and the answers do not
  plainly differ;
- `git` with the same revision on both sides, while the working tree has changes.

`name`, `revisions` and a `model` that is not sent are labels, and make no second system. A change that leaves
the system as it is in git, or as it was approved, passes. To compare a system with itself on purpose, set
`allow_self_comparison: true`, or give the baseline `git: HEAD`.
"""

import os
from pathlib import Path
from types import MethodType
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from evalkit.records.approval import changed_inputs
from evalkit.records.outputs import SIDES
from evalkit.systems.base import HOOKS, SourceTree, System
from evalkit.systems.build import freeze_system
from evalkit.systems.components import sent_files
from evalkit.systems.function import Function
from evalkit.systems.recorded import Recorded
from evalkit.systems.remote import RemoteSystem
from evalkit.util import git
from evalkit.util.project import PACKAGE_FOLDER
from evalkit.verdict.evidence.system_changes import known_differences
from evalkit.workflows.baseline.case_prompts import files_behind, prompt_config
from evalkit.workflows.baseline.rebuild_stored_system import command_words
from evalkit.workflows.baseline.recipe import component_name
from evalkit.workflows.baseline.trusted_gates import what_answers
from evalkit.workflows.runs.inputs import Inputs

_STAND_IN = PACKAGE_FOLDER / "starter" / "parameters" / "stand_in.py"


def same_sides(inputs: Inputs) -> str | None:
    """Why the sides are the same. None if the user allowed it, or if the change just does not affect them."""
    baseline, candidate = (inputs.systems[side] for side in SIDES)
    if inputs.parameters.allow_self_comparison or baseline.spec.kinds != candidate.spec.kinds:
        return None
    if isinstance(baseline, Recorded) and isinstance(candidate, Recorded):
        if baseline.origin is not None and baseline.origin == candidate.origin:
            return f"both sides are the outputs in {baseline.label}"
        return None
    if baseline.spec.git == "HEAD" or not _are_set_up_alike(baseline, candidate):
        return None
    if revision := baseline.spec.git or candidate.spec.git:
        commit = git.resolve(inputs.project, revision)
        if baseline.spec.git == candidate.spec.git and git.differs_from(inputs.project, commit):
            return f"both sides come from {revision}, so neither has the changes in the working tree"
    if baseline.remote:
        return _same_address(inputs, baseline, candidate)
    if revision or _is_the_starters(baseline):
        return None
    noun = "command" if baseline.spec.command else "function"
    return f"both sides run the same {noun} with the same settings"


def swapped_sides(inputs: Inputs) -> str | None:
    """Why the candidate seems to be the older system, so that a regression would count as a fix."""
    baseline, candidate = (inputs.systems[side] for side in SIDES)
    if not candidate.spec.git or inputs.approved or baseline.spec.kinds != candidate.spec.kinds:
        return None
    if baseline.remote and _what_is_sent(baseline) == _what_is_sent(candidate):
        return None
    project, older = inputs.project, candidate.components["git"].hash
    newer = baseline.components["git"].hash if baseline.spec.git else None
    if not (git.is_ancestor(project, older, newer or "HEAD") and git.differs_from(project, older, newer)):
        return None
    return (
        f"the sides seem swapped: the candidate comes from {candidate.spec.git}, which is older than the "
        f"baseline ({baseline.spec.git or 'the working tree'}). Put `git: {candidate.spec.git}` on the "
        "baseline, or accept this gate if the release is a rollback"
    )


def only_model_differs(inputs: Inputs) -> bool:
    """Whether the sides differ only in the model name that they send to one server."""
    baseline, candidate = (inputs.systems[side] for side in SIDES)
    if inputs.parameters.allow_self_comparison or not (baseline.spec.endpoint and candidate.spec.endpoint):
        return False
    return (
        baseline.spec.model != candidate.spec.model
        and _are_set_up_alike(baseline, candidate, apart_from="model")
        and _what_is_sent(baseline) == _what_is_sent(candidate)
    )


def _same_address(inputs: Inputs, baseline: System, candidate: System) -> str | None:
    """A server answers with what is deployed, so git can only change what is sent to it."""
    has_hooks_from_git = baseline.hook_host is not None or candidate.hook_host is not None
    if has_hooks_from_git or _what_is_sent(baseline) != _what_is_sent(candidate):
        return None
    reason = "both sides send the same requests to the same address"
    frozen = freeze_system("baseline", baseline), freeze_system("candidate", candidate)
    if labels := [change.name for change in known_differences(*frozen) if change.name != "address"]:
        return f"{reason}; naming another {' and '.join(labels)} does not change what answers there"
    if inputs.approved:
        if changed_inputs(inputs.approved.inputs, inputs.cases) and prompt_config(inputs.parameters):
            return f"{reason}, since an approval does not keep the prompt of a promptfoo config"
        return None
    revision = baseline.spec.git or candidate.spec.git or (inputs.policy and inputs.policy.commit)
    if revision and git.holds_any(inputs.project, revision, files_behind(baseline.spec, inputs.parameters)):
        return None
    return reason


def _what_is_sent(system: System) -> dict[str, str]:
    labels = {"git", "model", "address", *HOOKS}
    labels.update(component_name(system, name) for name in system.spec.revisions)
    return {name: part.hash for name, part in system.components.items() if name not in labels}


def _are_set_up_alike(baseline: System, candidate: System, apart_from: str = "") -> bool:
    before, after = _settings(baseline), _settings(candidate)
    if isinstance(baseline, Function) and isinstance(candidate, Function):
        # One function can be given by name or as an object, and its arguments in two ways.
        for settings, (function, *arguments) in ((before, baseline.given), (after, candidate.given)):
            settings |= {"python": function, "arguments": arguments}
    return all(_is_same(before[key], after[key]) for key in before if key != apart_from)


def _settings(system: System) -> dict[str, Any]:
    """All that decides the answers, without labels, and with one spelling for paths and addresses."""
    spec = replace(what_answers(system.spec), git=None, revisions={}, prices=None, isolate=False)
    settings = asdict(spec)
    working_tree = SourceTree(system.source_tree.project)
    settings |= {key: working_tree.path(name) for key, name in sent_files(spec).items()}
    settings["cwd"] = working_tree.path(spec.cwd or ".")
    if spec.endpoint and isinstance(system, RemoteSystem):
        address = os.path.expandvars(spec.endpoint).replace("//localhost", "//127.0.0.1")
        settings["endpoint"] = address.rstrip("/").removesuffix(system.route)
    else:
        # Only an endpoint is sent its model's name.
        settings["model"] = None
    if spec.command:
        settings["command"] = [os.path.normpath(word) for word in command_words(spec)]
    return settings


def _is_same(before: Any, after: Any) -> bool:
    """Compares plain values by equality, and functions and other objects by identity."""
    if isinstance(before, dict) and isinstance(after, dict):
        return before.keys() == after.keys() and all(_is_same(before[key], after[key]) for key in before)
    if isinstance(before, list | tuple) and isinstance(after, list | tuple):
        return len(before) == len(after) and all(map(_is_same, before, after))
    is_value = isinstance(before, str | int | float | Path | MethodType | Struct)
    return before is after or (is_value and bool(before == after))


def _is_the_starters(system: System) -> bool:
    """The example system from `evalkit init` may be compared with itself until it is edited."""
    file = system.source_tree.project / "parameters" / _STAND_IN.name
    if system.spec.python != "parameters.stand_in:answer" or not file.is_file():
        return False
    return file.read_bytes() == _STAND_IN.read_bytes()

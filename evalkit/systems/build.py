"""Checks a system's settings, and builds the kind that they describe."""

import os
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.records.manifest import Component, FrozenSystem, system_hash
from evalkit.records.outputs import Side
from evalkit.records.parameters import KINDS, SystemSpec
from evalkit.systems import components
from evalkit.systems.base import HOOKS, SourceTree, System
from evalkit.systems.command import Command
from evalkit.systems.endpoint import Endpoint
from evalkit.systems.function import Function
from evalkit.systems.isolated import IsolatedFunction
from evalkit.systems.prompts import add_template
from evalkit.systems.recorded import Recorded
from evalkit.systems.service import Service
from evalkit.systems.untracked_files import copy_untracked_files
from evalkit.systems.usercode.fingerprint import fingerprint
from evalkit.systems.usercode.loading import accepts, load_function
from evalkit.systems.usercode.modules import find_module, import_roots
from evalkit.util import git, secrets
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError, Problems
from evalkit.util.wording import listing

_LIVE = ("endpoint", "http", "python", "command")
_ONLY_FOR: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        ("system_prompt", "system_prompt_file", "corpus", "tools", "sampling", "extra_body"), ("endpoint",)
    ),
    **dict.fromkeys(("api", "stream", "aws_keys_env"), ("endpoint",)),
    **dict.fromkeys(("headers", "api_key_env", "api_key_header"), ("endpoint", "http")),
    **dict.fromkeys(("cwd", "env", "fresh_folder"), ("python", "command")),
    **dict.fromkeys(("arguments", "isolate"), ("python",)),
    **dict.fromkeys((*HOOKS, "prompt", "prompt_file"), _LIVE),
    **dict.fromkeys(("side", "select", "columns"), ("recorded",)),
}


def build_system(
    side: str,
    spec: SystemSpec,
    project: Path,
    scratch: Path,
    places: SourceLocations,
    kind: Callable[[SystemSpec, SourceTree], System] | None = None,
) -> System:
    """`side` is its key in the parameters. `scratch` takes a git revision's files, and must outlive it."""
    problems = _check_settings(side, spec, places)
    tree = SourceTree(project)
    if spec.git:
        with problems.collecting(places.of(side, "git")):
            commit = git.resolve(project, spec.git)
            tree = _tree_at(commit, spec, project, scratch)
    problems.raise_if_any()

    named: dict[str, Component] = {}
    for name, value in spec.revisions.items():
        with problems.collecting(places.of(side, "revisions", name)):
            named[name] = components.of_revision(value, tree)
    if isinstance(spec.fresh_folder, str):
        if tree.path(spec.fresh_folder).is_dir():
            named["fresh_folder"] = components.of_path(tree.path(spec.fresh_folder), spec.fresh_folder)
        else:
            problems.append(f"{places.of(side, 'fresh_folder')}: expected true, or a folder to copy")
    with problems.collecting(places.of(side, spec.kinds[0])):
        system = (kind or construct)(spec, tree)
        _add_hooks(system)
        if spec.prompt is not None or spec.prompt_file:
            with problems.collecting(places.of(side, "prompt_file" if spec.prompt_file else "prompt")):
                add_template(system)
    if problems:
        _explain_revision(spec, tree, places.of(side, "git"), problems)
    problems.raise_if_any()

    if spec.model:
        system.components["model"] = components.of_text(spec.model)
    if spec.env:
        system.components["env"] = components.of_settings(spec.env)
    if plain := {
        name: digest(os.getenv(name)) for name in spec.variables if name not in spec.secret_variables
    }:
        system.components["variables"] = components.of_parts(", ".join(plain), plain)
    if spec.git:
        system.components["git"] = Component(commit, f"{spec.git} ({commit[:10]})")
    for name, component in named.items():
        system.components[f"{name} (named)" if name in system.components else name] = component
    return system


def freeze_system(side: Side, system: System) -> FrozenSystem:
    spec = system.spec
    file = Path(spec.recorded).name.removesuffix(".jsonl") if isinstance(spec.recorded, str | Path) else None
    name = spec.name or spec.model or file or side
    return FrozenSystem(
        name, spec.kinds[0], system_hash(spec.kinds[0], system.components), system.components, system.prices
    )


def _tree_at(commit: str, spec: SystemSpec, project: Path, scratch: Path) -> SourceTree:
    if spec.recorded is not None:
        return SourceTree(project, *git.export(project, commit, scratch))
    # A copy of its own, since the gates are read from one that must hold only what was committed.
    top, copy = git.export(project, commit, Path(tempfile.mkdtemp(dir=scratch)))
    runs_code = spec.python or spec.command or spec.setup or spec.teardown
    only = None if runs_code else [project / name for name in components.named_files(spec)]
    return SourceTree(project, top, copy, copy_untracked_files(top, copy, commit, only))


def _explain_revision(spec: SystemSpec, tree: SourceTree, where: str, problems: Problems) -> None:
    """Adds what a git revision lacks, since that may be why the system could not be built."""
    if not tree.untracked:
        return
    if absent := _absent_at_revision(spec, tree):
        raise InputError(
            f"{where}: {spec.git} has no {absent}. If the file is new, commit the released "
            f"system to {spec.git} first. If it was renamed, give this side the name that it has there"
        )
    problems += (f"{where}: {lack}" for lack in tree.untracked.lacks)
    if ignored := [name for name in tree.untracked.ignored_code if Path(name).stem in " ".join(problems)]:
        problems.append(
            f"{where}: git ignores {listing(ignored)}, and a revision gets no code from "
            "the working tree. Commit it, or keep its values in a data file such as .env"
        )


def _absent_at_revision(spec: SystemSpec, tree: SourceTree) -> str | None:
    """The system's module, if the working tree has it and its git revision does not."""
    if not (tree.untracked and isinstance(spec.python, str)):
        return None
    roots = import_roots(SourceTree(tree.project).path(spec.cwd or "."))
    module = spec.python.split(":")[0]
    file = find_module(module, roots)
    if not file or not file.is_relative_to(tree.untracked.working_tree):
        return None
    name = file.relative_to(tree.untracked.working_tree).as_posix()
    if name in tree.untracked.ignored_code or find_module(module, list(map(tree.path, roots))):
        return None
    return name


def construct(spec: SystemSpec, tree: SourceTree) -> System:
    if spec.http:
        return Service(spec, tree, spec.http)
    if spec.python is not None:
        own_process = spec.isolate or spec.git or spec.cwd or spec.env or spec.fresh_folder
        return IsolatedFunction(spec, tree) if own_process else Function(spec, tree)
    return {"endpoint": Endpoint, "command": Command, "recorded": Recorded}[spec.kinds[0]](spec, tree)


def _add_hooks(system: System) -> None:
    spec = system.spec
    if spec.git and spec.python is None and isinstance(first := spec.setup or spec.teardown, str):
        hooks_alone = SystemSpec(
            python=first, setup=spec.setup, teardown=spec.teardown, env=spec.env, git=spec.git
        )
        system.hook_host = IsolatedFunction(hooks_alone, system.source_tree)
    for name in HOOKS:
        target = getattr(system.spec, name)
        if target is None:
            continue
        if isinstance(system, IsolatedFunction) or system.hook_host:
            system.components[name] = components.of_text(target)
            continue
        system.hooks[name] = hook = load_function(target, system.source_tree.project)
        if not accepts(hook, 1):
            raise InputError(f"{name} must take one argument, the request")
        label = target if isinstance(target, str) else name
        system.fingerprints[name] = partial(fingerprint, hook, system.source_tree.project)
        system.components[name] = components.of_parts(label, system.fingerprints[name]())


def _is_set(key: str, value: object) -> bool:
    default = getattr(SystemSpec(), key)
    return not isinstance(value, type(default)) or value != default


def _check_settings(side: str, spec: SystemSpec, places: SourceLocations) -> Problems:
    problems = Problems()
    if spec.approved:
        raise InputError(f"{places.of(side)}: only a release's baseline or target can be `approved`")
    if len(spec.kinds) != 1:
        found = f"has {' and '.join(spec.kinds)}" if spec.kinds else "has none"
        raise InputError(f"{places.of(side)}: needs exactly one of {', '.join(KINDS)}, and {found}")
    for key, value in msgspec.structs.asdict(spec).items():
        if spec.kinds[0] not in _ONLY_FOR.get(key, KINDS) and _is_set(key, value):
            problems.append(f"{places.of(side, key)}: applies only to {' and '.join(_ONLY_FOR[key])} systems")
    for setting, value in (spec.sent_settings | {"sampling": spec.sampling}).items():
        for key, text in secrets.secret_settings(value):
            # A function's argument may be called `key` and be none.
            is_plain = setting == "arguments" and not secrets.is_secret(key, text) and "://" not in value[key]
            if text and not is_plain and not re.search(r"\$\{|\{\{", text):
                advice = "keep it in an environment variable, and write ${NAME} or use api_key_env"
                problems.append(f"{places.of(side, setting, key)}: holds a secret; {advice}")
    if spec.api_key_env and not secrets.is_variable_name(spec.api_key_env):
        problems.append(f"{places.of(side, 'api_key_env')}: expected a variable's name, not the key itself")
    if keys := spec.aws_keys_env:
        where = places.of(side, "aws_keys_env")
        if spec.api != "bedrock" or spec.api_key_env:
            problems.append(f"{where}: applies only to `api: bedrock`, in place of api_key_env")
        elif len(keys) not in (2, 3) or not all(map(secrets.is_variable_name, keys)):
            example = "[AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]"
            problems.append(f"{where}: expected the names of two or three variables, as in {example}")
    if any(re.search(r"[\r\n]", name + value) for name, value in spec.headers.items()):
        problems.append(f"{places.of(side, 'headers')}: a header cannot hold a line break")
    return problems

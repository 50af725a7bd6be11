"""Records the settings and files needed to rebuild a run's candidate and judges later."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath

import msgspec

from evalkit.records.approval import APPROVED_FILE, Recipe, ScoringSetup, Settings
from evalkit.records.manifest import Manifest
from evalkit.records.parameters import Parameters, SystemSpec
from evalkit.systems.base import System
from evalkit.systems.components import sent_files
from evalkit.systems.endpoint import Endpoint
from evalkit.util import git, secrets
from evalkit.util.encoding import digest, replace_surrogates, to_json
from evalkit.util.project import display_path, locate

# In characters. A round limit that keeps the manifest small.
LONGEST_SETTINGS = 500_000
# Beyond these, hashing what is not committed would slow every run.
MOST_UNCOMMITTED_FILES, MOST_UNCOMMITTED_BYTES = 500, 50 * 2**20
_NOT_SYSTEM_FILES = re.compile(r"\.ipynb$|\.pyc$|(^|/)(adjudications\.jsonl$|[^/]+\.snapshot/)")
# Untracked files that are common in any project: hidden files, runs, logs, and draft parameters and cases.
_COMMON_UNTRACKED = re.compile(
    r"(^|/)(\.|outputs/|__pycache__/)|\.log$|(^|(^|/)parameters/)[^/]+\.(ya?ml|jsonl)$"
)
_TEXT_SETTING = re.compile(r'"([^"\\]+)":"((?:[^"\\]|\\.)*)"')


def recipe_of(candidate: System, parameters: Parameters, parameter_file: Path | None) -> Recipe:
    inlined = _inlined(candidate)
    recipe = Recipe(_settings(inlined, parameters))
    recipe.parameter_file = display_path(parameter_file) if parameter_file else None
    spec, project = candidate.spec, candidate.source_tree.project
    for name in spec.revisions:
        if inlined and name not in inlined.revisions:
            recipe.labels.append(component_name(candidate, name))
    is_code = spec.python or spec.command or spec.setup or spec.teardown
    if is_code and not spec.git and "candidate" in recipe.systems:
        own = (parameter_file, parameters.cases, project / APPROVED_FILE)
        _note_files(recipe, project, (locate(path) for path in own if isinstance(path, str | Path)))
    return recipe


def component_name(system: System, revision: str) -> str:
    """An entry of `revisions` gets a suffix if another component has its name."""
    return f"{revision} (named)" if f"{revision} (named)" in system.components else revision


def resumed(first: Recipe | None, parameters: Parameters) -> Recipe | None:
    """The candidate as it was when its outputs were captured, with the judges that grade them now."""
    if first is None:
        return None
    candidate = {role: settings for role, settings in first.systems.items() if role == "candidate"}
    return msgspec.structs.replace(first, systems=candidate | _settings(None, parameters))


def _settings(candidate: SystemSpec | None, parameters: Parameters) -> dict[str, Settings]:
    specs = {
        "candidate": candidate,
        "judge": parameters.judge,
        "embeddings": parameters.embeddings,
        "simulated_user": parameters.simulated_user,
    }
    return {role: found for role, spec in specs.items() if spec and (found := plain_settings(spec))}


def scoring_setup_of(manifest: Manifest) -> ScoringSetup:
    judge = {name: component.hash for name, component in manifest.evaluator.judge.items()}
    return ScoringSetup(
        manifest.cases.hash,
        manifest.evaluator.hash,
        digest(judge) if judge else None,
        manifest.evalkit_version,
    )


def files_hash(files: Mapping[str, str], aside: Collection[str]) -> str:
    return digest(
        {replace_surrogates(path): content for path, content in files.items() if _is_system_file(path, aside)}
    )


def _is_system_file(path: str, aside: Collection[str]) -> bool:
    return path not in aside and not _NOT_SYSTEM_FILES.search(path)


def _inlined(system: System) -> SystemSpec | None:
    """With the prompts and an endpoint's tools in place of their files, which may change."""
    spec = msgspec.structs.replace(system.spec, prompt=system.prompt_template or None, prompt_file=None)
    if not isinstance(system, Endpoint):
        return None if spec.recorded is not None else spec
    inlined = set(map(system.source_tree.path, sent_files(system.spec).values()))
    return msgspec.structs.replace(
        spec,
        system_prompt=system.prompt or None,
        system_prompt_file=None,
        tools=system.fixed.get("tools") if spec.tools else None,
        corpus=spec.corpus if isinstance(spec.corpus, str | Path) else system.corpus,
        revisions={
            name: value
            for name, value in spec.revisions.items()
            if system.source_tree.path(value) not in inlined
        },
    )


def plain_settings(spec: SystemSpec) -> Settings | None:
    """The settings as JSON data. None if they hold Python objects or a secret, or are too long."""

    def as_path(value: object) -> str:
        if isinstance(value, PurePath):
            return str(value)
        raise TypeError

    try:
        settings: Settings = msgspec.to_builtins(spec, enc_hook=as_path, str_keys=True)
        text = to_json(settings)
    except (TypeError, ValueError):
        return None
    if len(text) > LONGEST_SETTINGS or secrets.Secrets().hide(text) != text:
        return None
    named = (pair for pair in _TEXT_SETTING.findall(text) if secrets.is_secret(*pair))
    logins = re.findall(r"://([^/@\s\"]+:[^/@\s\"]+)@", text)
    return settings if all(map(secrets.references, [*logins, *(value for _, value in named)])) else None


def _note_files(recipe: Recipe, project: Path, own: Iterable[Path]) -> None:
    top = git.repository(project)
    if not (files := git.files_at(top, "HEAD")):
        return
    recipe.aside = [path.relative_to(top).as_posix() for path in own if path.is_relative_to(top)]
    untracked = git.untracked_files(top)
    runs = tuple(path.removesuffix(".evalkit") for path in untracked if path.endswith("/.evalkit"))
    start = f"{project.relative_to(top).as_posix()}/" if project.is_relative_to(top) else ""
    new = (
        p for p in untracked if not (_COMMON_UNTRACKED.search(p.removeprefix(start)) or p.startswith(runs))
    )
    uncommitted = [path for path in (*git.edited_files(top), *new) if _is_system_file(path, recipe.aside)]
    recipe.uncommitted = list(map(replace_surrogates, uncommitted[:5]))
    present = [path for path in uncommitted if (top / path).is_file()]
    size = sum((top / path).stat().st_size for path in present)
    if len(uncommitted) <= MOST_UNCOMMITTED_FILES and size <= MOST_UNCOMMITTED_BYTES:
        for path in uncommitted:
            files.pop(path, None)
        recipe.files = files_hash(files | git.hash_files(top, present), recipe.aside)

"""Takes the gates from a trusted git revision, so that a pull request cannot loosen its own.

With `--gates-from REF`, the gates of REF apply, and a baseline that is a function, a command or an endpoint
with files in git comes from REF too. Added cases and tighter limits apply at once. The verdict is at best
`review` if the pull request:

- loosens a gate, turns on `allow_self_comparison`, or adds the parameter file or the first approval;
- removes a case, changes its input, lowers its risk or expects less of it;
- changes the baseline's settings, or the outputs of a recorded baseline without `git`;
- changes the code of a Python check or metric, removes such a metric, or changes the `reference` or
  `metadata` of a case that has one;
- points the candidate at other code or outputs, or changes its prices and not its model;
- changes the approval, drops `judge` or `embeddings`, lowers `pairwise`, or changes a rubric, in which case
  the run uses the setting at REF;
- adds, swaps or edits a judge, or changes a committed noise run or a `reference` that is graded, in which
  case the run uses the pull request's own, since the old judge may be gone;
- hides less with `redact`, in which case the rules of both apply.

People's rulings in `adjudications.jsonl` count only once they are at REF. A `target` is the pull request's
own.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from evalkit.files.interop.cases import load_cases
from evalkit.files.readers.parameter_files import read_parameters
from evalkit.records.cases import Case, Check
from evalkit.records.manifest import Policy
from evalkit.records.parameters import Metric, Parameters, SystemSpec
from evalkit.records.redaction import Redaction
from evalkit.systems.base import SourceTree
from evalkit.systems.components import named_files, of_path
from evalkit.systems.usercode.modules import import_roots, module_files
from evalkit.util import git
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError, Problems
from evalkit.util.wording import listing
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.verdict.gates.loosening import (
    lacks_any,
    loosened_gates,
    lowered_shared_checks,
    regrouped,
    weakened_case,
)
from evalkit.workflows.baseline.approved import snapshot_folder
from evalkit.workflows.baseline.case_prompts import files_behind, prompt_config

_TRUSTED = ("gates", "metrics", "repeats", "confirm", "rerun_budget", "remember", "noise", "seed")
_WHERE_ANSWERS_COME_FROM = ("git", "python", "command", "cwd", "recorded", "side", "select", "columns")
_PAIRS_JUDGED = (False, True, "all")


def apply_policy(
    revision: str, file: Path | None, parameters: Parameters, cases: list[Case], project: Path, scratch: Path
) -> Policy:
    """Replace the gates in `parameters` with the revision's, and list every other rule that was loosened."""
    if file is None or not file.is_relative_to(project):
        raise InputError("gates can come from git only when the parameters are a file in the project")
    commit = git.resolve(project, revision)
    home = SourceTree(project, *git.export(project, commit, scratch))
    problems, trusted_cases, less_redacted = Problems(), list[Case](), list[str]()
    with problems.collecting():
        trusted, _ = read_parameters(home.path(file), problems, Parameters)
        # First, so that the redaction rules apply even if the rest of the trusted file is faulty.
        less_redacted += _keep_redaction(trusted, parameters, cases)
        problems.raise_if_any()
        source = trusted.cases
        trusted_cases, _, _ = load_cases(home.path(source) if isinstance(source, str) else source, problems)
    if problems:
        # Not an error: the pull request that first adds these files, or fixes them, must be able to land.
        problem = f"it has no usable {file.relative_to(project)} with cases, so the gates here are unapproved"
        return Policy(revision, commit, [problem, *less_redacted], [])

    _keep_withheld(trusted, parameters, trusted_cases, cases)
    other_functions = list(_follow_metric_functions(trusted, parameters))
    loosened = list(loosened_gates(freeze_gates(trusted, cases), freeze_gates(parameters, cases)))
    weakened = [f"{change} (not applied)" for change in (*loosened, *less_redacted)]
    weakened += other_functions
    stricter = None if loosened else parameters.gates
    for name in _TRUSTED:
        setattr(parameters, name, getattr(trusted, name))
    parameters.gates = stricter or trusted.gates
    parameters.pairwise = max(trusted.pairwise, parameters.pairwise, key=_PAIRS_JUDGED.index)

    by_id = {case.id: case for case in cases}
    # A named case that is gone is reported below, as removed.
    parameters.gates.must_fix = [case_id for case_id in parameters.gates.must_fix if case_id in by_id]
    baseline = parameters.baseline
    # Left in the working tree, the baseline would be the change itself.
    from_git = bool(baseline and _has_files_in(commit, baseline, parameters, project))
    if from_git and prompt_config(parameters):
        # The prompt is then part of the change, and the baseline keeps its own.
        for case in trusted_cases:
            if case.id in by_id:
                case.input.messages = by_id[case.id].input.messages
    _hash_unchanged_attachments(trusted_cases, cases, home)
    weakened += (change for case in trusted_cases for change in weakened_case(case, by_id.get(case.id)))
    weakened += _changed_setup(trusted, parameters, home)
    weakened += _changed_checks(trusted, parameters, trusted_cases, by_id, home)
    if baseline and from_git:
        baseline.git = baseline.git or revision
    more_checks = lacks_any(parameters.checks, trusted.checks)
    kept = [(case, by_id[case.id]) for case in trusted_cases if case.id in by_id]
    weakened += (change for old, new in kept for change in regrouped(trusted.gates, old, new))
    tightened = [
        old.id
        for old, new in kept
        if more_checks or digest(old.all_expectations) != digest(new.all_expectations)
    ]
    return Policy(revision, commit, weakened, tightened)


def _hash_unchanged_attachments(trusted: list[Case], given: list[Case], home: SourceTree) -> None:
    """A file that the change has replaced gets no hash, so its case counts as having another input."""
    hashes = {file.path: file.hash for case in given for file in case.input.attachments}
    unchanged = {path: content for path, content in hashes.items() if not _differs(path, home)}
    for file in (file for case in trusted for file in case.input.attachments):
        file.hash = unchanged.get(file.path, "")


def _changed_setup(trusted: Parameters, given: Parameters, home: SourceTree) -> Iterator[str]:
    yield from _changed_systems(trusted, given, home)
    if given.allow_self_comparison and not trusted.allow_self_comparison:
        yield "allow_self_comparison was turned on"
    yield from _changed_approval(given, home)
    if trusted.noise and _differs(str(trusted.noise), home):
        yield f"the noise run in {trusted.noise} changed"
    yield from _keep_graders(trusted, given, home)


def _has_files_in(commit: str, spec: SystemSpec, parameters: Parameters, project: Path) -> bool:
    if spec.endpoint:
        return git.holds_any(project, commit, files_behind(spec, parameters))
    return bool(spec.python or spec.command or (spec.http and spec.git))


def _follow_metric_functions(trusted: Parameters, given: Parameters) -> Iterator[str]:
    """Code comes from the working tree, where the old function may be gone. A person must accept that."""
    functions = {metric.name: metric.python for metric in given.metrics}
    for metric in list(trusted.metrics):
        function = functions.get(metric.name)
        if metric.python is None or function == metric.python:
            continue
        if function is None:
            trusted.metrics.remove(metric)
            yield f"the Python metric {metric.name} was removed"
        else:
            metric.python = function
            yield f"the metric {metric.name} has another function"


def _keep_redaction(trusted: Parameters, given: Parameters, cases: list[Case]) -> Iterator[str]:
    """Both sets of rules apply."""
    if not (old := trusted.redact):
        return
    new = given.redact or Redaction()
    lists = {name: (getattr(old, name), getattr(new, name)) for name in ("patterns", "fields", "cases")}
    both = {name: list(dict.fromkeys(before + after)) for name, (before, after) in lists.items()}
    # A rule that names no case would be refused as misspelt.
    both["cases"] = [name for name in both["cases"] if name in new.cases or _cases_matching([name], cases)]
    given.redact = Redaction(**both, everything=old.everything or new.everything)
    if not new.everything and (old.everything or any(lacks_any(*pair) for pair in lists.values())):
        yield "redact hides less"


def _keep_withheld(trusted: Parameters, given: Parameters, before: list[Case], after: list[Case]) -> None:
    """Taking a tag off a case does not publish it."""
    if trusted.redact and given.redact is not None:
        withheld = _cases_matching(trusted.redact.cases, before) - _cases_matching(given.redact.cases, after)
        given.redact.cases += [case.id for case in after if case.id in withheld]


def _cases_matching(rules: list[str], cases: list[Case]) -> set[str]:
    names = {rule.strip().casefold() for rule in rules}
    return {case.id for case in cases if names & {name.casefold() for name in (case.id, *case.tags)}}


def _keep_graders(trusted: Parameters, given: Parameters, home: SourceTree) -> Iterator[str]:
    """A changed judge is used, since the old one may be gone, but a person must accept the change."""
    for role in ("judge", "embeddings", "simulated_user"):
        before, after = getattr(trusted, role), getattr(given, role)
        if before and not after:
            setattr(given, role, before)
            yield f"`{role}` was removed (not applied)"
        elif after and (not before or what_answers(before) != what_answers(after)):
            yield f"`{role}` is {'set up differently' if before else 'new'}"
        edited = (
            [*_edited_files(before, home), *_edited_code([before.python], trusted, home)] if before else []
        )
        if edited:
            yield f"`{role}` changed in {listing(edited)}"


def what_answers(spec: SystemSpec) -> SystemSpec:
    """The spec without its name and pacing, which do not affect the answers."""
    pacing = {"retries": None, "rate_limit": None, "concurrency": None, "serial": False, "timeout": 1}
    return msgspec.structs.replace(spec, name=None, **pacing)


def _changed_approval(given: Parameters, home: SourceTree) -> Iterator[str]:
    if file := given.baseline and given.baseline.approved:
        if not home.path(file).is_file():
            yield f"{file} is new, so this change approves its own baseline"
        elif _differs(file, home) or _differs(str(snapshot_folder(Path(file))), home):
            yield "it approves another baseline (not applied)"


def _changed_systems(trusted: Parameters, given: Parameters, home: SourceTree) -> Iterator[str]:
    assert trusted.baseline and given.baseline and trusted.candidate and given.candidate
    spec = trusted.baseline
    if msgspec.structs.replace(given.baseline, name=spec.name) != spec:
        yield "the baseline is set up differently"
    changed = _edited_files(spec, home)
    if changed and not (spec.git or spec.python or spec.command or spec.endpoint):
        yield f"the baseline runs on this change's own {listing(changed)}; give it `git`"
    # A change may use another model or prompt, but may not take its answers from other code.
    before, after = trusted.candidate, given.candidate
    watched = list(_WHERE_ANSWERS_COME_FROM)
    if before.model == after.model:
        watched.append("prices")
    if moved := [key for key in watched if getattr(before, key) != getattr(after, key)]:
        yield f"the candidate has another {listing(moved)}"


def _changed_checks(
    trusted: Parameters, given: Parameters, cases: list[Case], by_id: dict[str, Case], home: SourceTree
) -> Iterator[str]:
    yield from lowered_shared_checks(trusted.checks, given.checks)
    shared = {*check_modules(trusted.checks), *metric_modules(trusted.metrics)}
    modules = set(shared)
    is_scored = trusted.judge or trusted.metrics
    for case in cases:
        own = {*shared, *check_modules([check for e in case.all_expectations for check in e.checks])}
        modules |= own
        if own and case.id in by_id and _given_to_checks(case) != _given_to_checks(by_id[case.id]):
            yield f"{case.id} gives its Python check or metric another reference or metadata"
        elif is_scored and case.id in by_id and _lost_reference(case, by_id[case.id]):
            yield f"{case.id} is scored against another reference"
    if edited := _edited_code(modules, trusted, home):
        yield f"the code of a Python check or metric changed in {listing(edited)}"


def _edited_files(spec: SystemSpec, home: SourceTree) -> list[str]:
    return [name for name in named_files(spec) if _differs(name, home)]


def _edited_code(functions: Iterable[object], trusted: Parameters, home: SourceTree) -> list[str]:
    roots = import_roots(home.project)
    old_roots = [home.path(root) for root in roots]
    # A check or a judge may import the system under test, whose change is the point.
    system = module_files(str(trusted.candidate and trusted.candidate.python).split(":")[0], old_roots)
    edited: set[str] = set()
    for module in {function.split(":")[0] for function in functions if isinstance(function, str)}:
        before, after = module_files(module, old_roots), module_files(module, roots)
        edited.update(n for n in before if before[n] != after.get(n) and (n == module or n not in system))
    return sorted(edited)


def _lost_reference(before: Case, after: Case) -> bool:
    old, new = before.expectations, after.expectations
    pairs = (old.reference, new.reference), (old.reference_contexts, new.reference_contexts)
    return any(was and was != now for was, now in pairs)


def check_modules(checks: list[Check]) -> Iterator[str]:
    return (str(check.value).split(":")[0] for check in checks if check.type.lower().endswith("python"))


def metric_modules(metrics: list[Metric]) -> Iterator[str]:
    return (str(metric.python).split(":")[0] for metric in metrics if metric.python is not None)


def _given_to_checks(case: Case) -> str:
    return digest([case.expectations.reference, case.expectations.reference_contexts, case.metadata])


def _differs(name: str, home: SourceTree) -> bool:
    here, there = home.project / name, home.path(name)
    return there.exists() and (not here.exists() or of_path(there, "").hash != of_path(here, "").hash)

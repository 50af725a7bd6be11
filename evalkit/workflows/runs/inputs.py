"""Reads and checks everything that a run needs, before any model is called."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from evalkit import privacy
from evalkit.files.interop.cases import load_cases
from evalkit.files.interop.cases.columns import ONLY_A_REFERENCE
from evalkit.files.readers.attachments import hash_attachments
from evalkit.files.readers.parameter_files import Overridden, ParameterSource, read_parameters
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.files.store import RunFolder
from evalkit.files.store.on_disk import Spool, is_large
from evalkit.grading.evaluator import Evaluator
from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.grading.judge.simulated_user import played_by
from evalkit.grading.metrics.definitions import metric_name, misspelling_of
from evalkit.records.cases import Case
from evalkit.records.judgments import Adjudication
from evalkit.records.manifest import Policy
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Gates, Limits, Parameters, SystemSpec
from evalkit.systems.base import SourceTree, System
from evalkit.systems.build import build_system
from evalkit.systems.limits.shared import SharedLimits
from evalkit.systems.prompts import problem_asking
from evalkit.systems.recorded import Recorded
from evalkit.util import git, secrets
from evalkit.util.errors import InputError, Problems, suggest
from evalkit.util.garbage_collection import infrequent_gc
from evalkit.util.names import normalize_name
from evalkit.util.project import locate, project_folder, scratch_folder
from evalkit.verdict.evidence.limited_parts import limited_parts
from evalkit.workflows.baseline.approved import Approved, resolve_approved
from evalkit.workflows.baseline.case_prompts import give_own_prompt
from evalkit.workflows.baseline.main_branch import baseline_from_main_branch
from evalkit.workflows.baseline.trusted_gates import apply_policy
from evalkit.workflows.runs.judging.adjudications import read_adjudications
from evalkit.workflows.runs.spending import unknown_prices

if TYPE_CHECKING:
    from evalkit.workflows.cluster.client import Cluster


@dataclass(frozen=True)
class Inputs:
    project: Path
    parameters: Parameters
    cases: Sequence[Case]
    # Where each case is written, for the checks of the inputs. A large run drops it after those.
    case_places: dict[str, str]
    evaluator: Evaluator
    # Empty when only grading.
    systems: dict[Side, System]
    policy: Policy | None
    secrets: secrets.Secrets
    rulings: dict[str, Adjudication]
    # Notes for the user on how the cases were read.
    notes: list[str]
    approved: Approved | None
    parameter_file: Path | None
    limits: SharedLimits = field(default_factory=SharedLimits)
    # Connects when first called. Gives None for a run without a cluster.
    cluster: Callable[[], "Cluster | None"] = lambda: None

    @property
    def live_systems(self) -> dict[Side, System]:
        return {side: system for side, system in self.systems.items() if not isinstance(system, Recorded)}


@contextmanager
def read_inputs(
    source: ParameterSource,
    *,
    gates_from: str | None = None,
    with_systems: bool = True,
    with_keys: bool = True,
    against_itself: bool = False,
    as_given: bool = False,
    to_try: Callable[[list[Case], int], list[Case]] | None = None,
) -> Iterator[Inputs]:
    """Raises one InputError with every problem that it finds.

    With `against_itself`, both sides are the baseline, and the candidate and `noise` are ignored.
    With `as_given`, the sides may be the same, and the baseline is never taken from the main branch.
    `to_try` takes the suite and the seed, and chooses the cases. The candidate is then the only side.
    """
    project, problems = project_folder(), Problems()
    file = locate(source) if isinstance(source, str | Path) else None
    ignored = ("candidate", "noise") if against_itself else ("baseline", "target", "noise") if to_try else ()
    parameters, places = read_parameters(source, problems, Parameters, ignored)
    # A sweep may well include the baseline's own settings.
    parameters.allow_self_comparison |= against_itself or as_given
    with infrequent_gc(), ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        suite, case_places, notes = _cases(parameters, places, problems)
        cases = to_try(suite, parameters.seed) if to_try and not problems else suite
        hash_attachments(cases, case_places, project, problems)
        policy = approved = None
        if gates_from and not problems:
            with problems.collecting():
                gates_file = source.file if isinstance(source, Overridden) else file
                policy = apply_policy(gates_from, gates_file, parameters, cases, project, scratch)
        elif with_systems and not (problems or against_itself or as_given):
            with problems.collecting(places.of("baseline")):
                notes += baseline_from_main_branch(parameters, project, scratch)
        # A change must not choose its own approved baseline, or people's rulings.
        trusted = SourceTree(project)
        if policy:
            trusted = SourceTree(project, *git.export(project, policy.commit, scratch))
        if parameters.baseline and parameters.baseline.approved:
            with problems.collecting(places.of("baseline")):
                approved = resolve_approved(parameters.baseline, trusted)
            parameters.baseline = approved.spec if approved else None

        specs = {side: spec for side in SIDES if (spec := getattr(parameters, side))}
        named = dict[str, SystemSpec]([*specs.items(), *parameters.graders.items()])
        hidden = secrets.Secrets(name for spec in named.values() for name in spec.secret_variables)
        limits = SharedLimits(parameters.max_spend)
        stack.enter_context(privacy.muted(parameters.redact))
        with problems.collecting(places.of("redact")):
            privacy.check_rules(parameters.redact, None if problems else suite)
        if project != Path.cwd() and any(isinstance(spec.python, str) for spec in named.values()):
            # The project's code opens its files from the project folder, wherever the notebook is.
            stack.enter_context(chdir(project))
        problems += (f"{case_places[case_id]}: id: holds a secret" for case_id in _secret_ids(cases, hidden))

        for metric in parameters.metrics:
            metric.name = metric_name(metric.name)
        panel = JudgeModels(parameters, project, scratch, places, problems)
        if parameters.simulated_user:
            cases = [played_by(case, panel.components("simulated_user")) for case in cases]
        evaluator = Evaluator(parameters, places, cases, case_places, project, panel, problems)
        rulings = {} if to_try else read_adjudications(trusted.folder, problems)
        inputs = Inputs(
            project, parameters, cases, case_places, evaluator, {},
            policy, hidden, rulings, notes, approved, file, limits,
        )  # fmt: skip
        cases_are_valid = not problems
        if with_systems and with_keys:
            for key, spec in named.items():
                _check_variables(key, spec, places, problems)
        if with_systems:
            _build_systems(inputs, specs, scratch, places, problems)
        _check_fit(inputs, places, problems, suite if cases_are_valid else [])
        if limits.budget:
            called = dict[str, System]([*inputs.live_systems.items(), *panel.models.items()])
            problems += (f"{places.of('max_spend')}: {problem}" for problem in unknown_prices(called))
        if parameters.noise:
            with problems.collecting(places.of("noise")):
                RunFolder(locate(parameters.noise)).manifest()
        if problems:
            raise InputError(*map(hidden.hide, problems))
        if against_itself:
            spec = inputs.systems["baseline"].spec
            inputs.systems["candidate"] = build_system("baseline", spec, project, scratch, places)
            give_own_prompt(inputs.systems["candidate"], parameters)
        for system in inputs.systems.values():
            system.simulated_user = panel.next_user_message
        # Cases that were given in memory may hold secrets that no file has.
        if isinstance(parameters.cases, str | Path) and is_large(len(cases)):
            inputs = replace(inputs, cases=_spooled(cases), case_places={})
            del cases, suite, case_places
        if parameters.cluster:
            inputs = replace(inputs, cluster=cache(partial(_cluster, inputs, stack)))
        yield inputs


def _build_systems(
    inputs: Inputs, specs: dict[Side, SystemSpec], scratch: Path, places: SourceLocations, problems: Problems
) -> None:
    for side, spec in specs.items():
        with problems.collecting():
            system = inputs.systems[side] = build_system(side, spec, inputs.project, scratch, places)
            if inputs.approved and side == "baseline":
                inputs.approved.check(system)
            give_own_prompt(system, inputs.parameters)


def _cluster(inputs: Inputs, stack: ExitStack) -> "Cluster":
    try:
        from evalkit.workflows.cluster.client import Cluster
    except ImportError:
        raise InputError('cluster: needs Dask; in a clone of evalkit, run pip install ".[dask]"') from None
    systems = dict[str, System]([*inputs.live_systems.items(), *inputs.evaluator.judge_models.models.items()])
    return stack.enter_context(Cluster(inputs.parameters, inputs.project, systems).connected())


def _cases(
    parameters: Parameters, places: SourceLocations, problems: Problems
) -> tuple[list[Case], dict[str, str], list[str]]:
    source = parameters.cases
    if source is None:
        return [], {}, []
    known = len(problems)
    with problems.collecting(places.of("cases")):
        cases, case_places, notes = load_cases(
            locate(source) if isinstance(source, str | Path) else source, problems
        )
        parameters.gates.must_fix = list(map(normalize_name, parameters.gates.must_fix))
        all_were_read = len(problems) == known
        for case_id in parameters.gates.must_fix:
            if all_were_read and case_id not in case_places:
                advice = suggest(case_id, case_places)
                problems.append(f"{places.of('gates', 'must_fix')}: there is no case {case_id!r}; {advice}")
        parameters.gates.tags = {normalize_name(tag): given for tag, given in parameters.gates.tags.items()}
        if all_were_read:
            problems += _faulty_limits(parameters.gates, cases, places)
        return cases, case_places, [n for n in notes if not (parameters.metrics and n == ONLY_A_REFERENCE)]
    return [], {}, []


def _spooled(cases: Sequence[Case]) -> Sequence[Case]:
    spool = Spool(Case)
    for case in cases:
        spool.append(case, move=spool.survives(case))
    return spool


def _secret_ids(cases: list[Case], hidden: secrets.Secrets) -> list[str]:
    ids = [case.id for case in cases]
    # One search of all the ids is far quicker than a search of each.
    if hidden.hide(together := "\n".join(ids)) == together:
        return []
    return [case_id for case_id in ids if hidden.hide(case_id) != case_id]


def _faulty_limits(gates: Gates, cases: list[Case], places: SourceLocations) -> Iterator[str]:
    for part in limited_parts(gates):
        place = places.of("gates", f"{part.kind}s", part.name)
        if part.limits == Limits():
            yield f"{place}: expected {Limits.form}"
        if not (part.is_default or any(map(part.holds, cases))):
            names = {
                name for case in cases for name in (case.tags if part.kind == "tag" else [case.suite]) if name
            }
            advice = suggest(part.name, names) if names else f"none of them has a {part.kind}"
            yield f"{place}: no case has the {part.kind} {part.name!r}; {advice}"


def _check_variables(side: str, spec: SystemSpec, places: SourceLocations, problems: Problems) -> None:
    for name in filter(secrets.is_variable_name, spec.variables):
        place = places.of(side, "api_key_env") if name == spec.api_key_env else places.of(side)
        with problems.collecting(place):
            secrets.from_environment(name)


def _check_fit(
    inputs: Inputs, places: SourceLocations, problems: Problems, valid_suite: Sequence[Case]
) -> None:
    """Whether each system can answer each case, and each listed metric can be computed."""
    simulated = next((case for case in inputs.cases if case.input.simulated_user), None)
    if simulated and inputs.live_systems and not inputs.parameters.simulated_user:
        advice = "name it in the parameters, as in simulated_user: {endpoint: ..., model: ...}"
        problems.append(f"{inputs.case_places[simulated.id]}: input.simulatedUser: needs a model; {advice}")
    if inputs.systems and not any(system.may_bring_grades for system in inputs.systems.values()):
        for place, metric in enumerate(inputs.parameters.metrics):
            if metric.rubric or metric.name in inputs.evaluator.python_scores:
                continue
            for near in misspelling_of(metric.name):
                problems.append(
                    f"{places.of('metrics', place)}: {metric.name!r} is not known; did you mean {near!r}?"
                )
    for side, system in inputs.systems.items():
        for case in inputs.cases:
            if problem := problem_asking(system, case):
                problems.append(f"{inputs.case_places[case.id]}: {problem}")
        if isinstance(system, Recorded) and valid_suite:
            # Gaps become invalid pairs; refuse now only what would waste the other side's calls.
            most_missing = inputs.parameters.gates.invalid_pairs if inputs.live_systems else len(valid_suite)
            with problems.collecting(places.of(side, "recorded")):
                system.check_coverage(valid_suite, most_missing)

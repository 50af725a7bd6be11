"""Converts a case set to another form, with its redaction rules applied."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases import LoadedCases, load_cases
from evalkit.files.interop.cases.appending import replacing
from evalkit.files.interop.cases.importing import import_from
from evalkit.files.interop.export import export_text
from evalkit.files.readers.rows import YAML_SUFFIXES
from evalkit.files.readers.text_files import read_text
from evalkit.files.readers.yaml_files import read_yaml
from evalkit.files.store import RunFolder
from evalkit.privacy import check_rules, redact_cases
from evalkit.records.cases import Case
from evalkit.records.redaction import Redaction
from evalkit.records.validation import FieldError, normalize_key, validate
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path, locate, output_path, project_folder
from evalkit.util.secrets import Secrets
from evalkit.util.wording import counted

# These name their cases by id alone, so they stand for their folder.
_RUN_FILES = ("trials.jsonl", "grades.jsonl", "results.parquet", "manifest.json", "verdict.json")
_MAY_HOLD_RULES = re.compile(r"""(^|[{,])[ \t"']*redact["']?\s*:""", re.IGNORECASE | re.MULTILINE)


def import_cases(
    source: str,
    out: str,
    keep_unsupported: bool,
    replace: bool,
    columns: Sequence[tuple[str, str]],
    sheets: Sequence[str],
) -> list[str]:
    """Write any case set, or a run's, as JSON Lines. Returns what to tell the user."""
    path = locate(source)
    if path.name in _RUN_FILES and RunFolder(path.parent).holds_run:
        path = path.parent
    if path.is_dir():
        return export_cases(str(path), "evalkit", out, replace)
    cases, notes = _loaded(
        path, partial(import_from, keep_unsupported=keep_unsupported, roles=columns, sheets=sheets)
    )
    return notes + write_cases(cases, "evalkit", output_path(out), replace)


def export_cases(source: str, tool: str, out: str, replace: bool) -> list[str]:
    """`source` is a case file, a parameter file or a run folder. Returns what to tell the user."""
    path, notes = locate(source), list[str]()
    if path.is_dir():
        manifest = RunFolder(path).manifest()
        cases, rules = RunFolder(path).cases(manifest), {path: manifest.redaction}
    else:
        parameters = _parameters(path)
        given = parameters.get("cases", path)
        given = locate(given) if isinstance(given, str) else given
        cases, notes = _loaded(given, load_cases)
        rules = {path: _rules(path, parameters)} | (_rules_for(given) if isinstance(given, Path) else {})
    for redaction in rules.values():
        check_rules(redaction, cases)
    for file, redaction in rules.items():
        if redaction:
            cases = redact_cases(cases, redaction)
            notes.append(
                f"Redacted by the rules of {display_path(file)}. A redacted expectation cannot hold."
            )
    return notes + write_cases(cases, tool, output_path(out), replace)


def _loaded(source: Any, load: Callable[[Any, Problems], LoadedCases]) -> tuple[list[Case], list[str]]:
    problems = Problems()
    cases, _, notes = load(source, problems)
    problems.raise_if_any()
    if not cases:
        raise InputError(f"{display_path(source) if isinstance(source, Path) else 'cases'}: holds no cases")
    return cases, notes


def _parameters(path: Path) -> dict[str, Any]:
    """A parameter file's settings, by normalized key. Empty for any other file, such as a case file."""
    document = read_yaml(path)[0] if path.suffix.lower() in YAML_SUFFIXES else None
    if not isinstance(document, dict):
        return {}
    given = {normalize_key(key): value for key, value in document.items()}
    return given if "cases" in given and given.keys() & {"baseline", "candidate", "redact"} else {}


def _rules(path: Path, parameters: dict[str, Any]) -> Redaction:
    faults: list[FieldError] = []
    rules = validate(parameters.get("redact") or False, Redaction, faults)
    if faults:
        raise InputError(*(f"{display_path(path)}: redact: {fault}" for fault in faults))
    return rules


def _rules_for(case_file: Path) -> dict[Path, Redaction | None]:
    """The rules of each parameter file in the project that names this case file."""
    found: dict[Path, Redaction | None] = {}
    for file in sorted([*project_folder().glob("*.y*ml"), *project_folder().glob("parameters/**/*.y*ml")]):
        # Only files that may hold rules are parsed, so that an unrelated broken file stops no export.
        parameters = _parameters(file) if _MAY_HOLD_RULES.search(read_text(file)) else {}
        named = parameters.get("cases")
        if isinstance(named, str) and locate(named).resolve() == case_file.resolve():
            found[file] = _rules(file, parameters)
    return found


def refuse_to_overwrite(path: Path, replace: bool) -> None:
    if path.exists() and not replace:
        raise InputError(f"{display_path(path)} exists; choose another name, or pass --replace")


def write_cases(cases: list[Case], tool: str, path: Path, replace: bool) -> list[str]:
    refuse_to_overwrite(path, replace)
    text, notes = export_text(cases, tool, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, Secrets().hide(text).encode()):
        return [*notes, f"Wrote {counted(len(cases), 'case')} to {display_path(path)}."]

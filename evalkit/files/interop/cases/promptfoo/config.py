"""Gathers a promptfoo config's tests, and makes a case of each.

A config of promptfoo 0.126 works, and so does a tests file: YAML, JSON, JSON Lines, or a table with
`__expected`.

- `tests`, `scenarios`, `defaultTest`, `$ref` and `file://` are merged and followed as promptfoo does, with
  paths from the config's folder. A `file://` may name any text file that you can read.
- `vars` become `input.vars`. A list of texts, or a pattern for files, gives one case for each.
- The first of `prompts` becomes `input.messages`. If it is code, the cases have only `vars`.
- `providers` are not read, since the parameters name the two sides.
- `metadata.id` or `description` is the id if it is unique. Otherwise the id is made from the vars.
- `risk`, `tags`, `suite`, `mustPass`, `group` and `revision` in `metadata` become those keys of the case.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases.promptfoo import files
from evalkit.files.interop.cases.promptfoo.assertions import Assertions
from evalkit.files.interop.cases.promptfoo.prompts import messages_of, read_prompts
from evalkit.files.interop.cases.promptfoo.sheets import sheet_tests
from evalkit.files.interop.cases.promptfoo.templates import as_javascript_text, render
from evalkit.files.readers.record_files import id_for
from evalkit.files.readers.rows import PlacedRows, is_document, raw_rows
from evalkit.files.readers.tables import is_table
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.util.encoding import digest, to_json
from evalkit.util.errors import InputError, Problems, suggest
from evalkit.util.project import display_path
from evalkit.util.wording import counted

MOST_TESTS = 200_000
Test = dict[str, Any]
_MERGED = ("vars", "options", "metadata")
_KEYS = (*_MERGED, "assert", "description", "threshold", "provider", "providers", "prompts")
_UNSUPPORTED = ("transform", "postprocess", "transformVars", "storeOutputAs")
_UNSUPPORTED_KEYS = ("assertScoringFunction", "providerOutput")
_FROM_METADATA = ("risk", "tags", "suite", "mustPass", "group", "revision")
_OTHER_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_UNSUPPORTED_ADVICE = "Replace it, or convert the rest with `evalkit cases import --keep-unsupported`"


def read_promptfoo(
    path: Path, problems: Problems, keep_unsupported: bool, prompt: Any = None
) -> tuple[PlacedRows, list[str]]:
    """Rows in the form of cases, and notes on where their meaning differs from promptfoo's.

    A `prompt` replaces the config's own.
    """
    reader = _Reader(path, problems, keep_unsupported)
    return reader.rows(prompt), list(reader.notes)


def first_prompt(config: Path, folder: Path | None = None) -> Any:
    """The one that makes the cases' messages, or None. Its file is looked for in `folder`, if given."""
    document, _ = files.read_data(config)
    given = document.get("prompts") if isinstance(document, dict) else None
    return next(iter(read_prompts(given or [], folder or config.parent)), None)


class _Reader:
    def __init__(self, path: Path, problems: Problems, keep_unsupported: bool) -> None:
        self._path, self._folder = path, path.parent
        self._problems, self._keep_unsupported = problems, keep_unsupported
        self.notes: dict[str, None] = {}
        files.refuse_code(display_path(path))
        document, self._places = None, SourceLocations(display_path(path))
        if not is_table(path) and is_document(path):
            document, self._places = files.read_data(path)
        is_config = isinstance(document, dict) and "assert" not in document
        self._config: dict[str, Any] = document if is_config and document else {}
        self._prompt: Any = None
        self._count = 0

    def rows(self, prompt: Any) -> PlacedRows:
        default, rows, known = Test(), PlacedRows(), len(self._problems)
        for _, test in self._tests(self._config.get("defaultTest"), self._places, ("defaultTest",)):
            default = test
        self._read_prompt()
        self._prompt = prompt or self._prompt
        for where, test in self._all_tests():
            with self._problems.collecting(where):
                merged = _merged(default, test, not test["options"].get("disableDefaultAsserts"))
                rows += [(where, self._case(where, merged, values)) for values in self._combinations(merged)]
        if not rows and len(self._problems) == known:
            self._problems.append(f"{self._places.file}: holds no tests")
        if bare := sum(not row["expectations"] for _, row in rows):
            self.notes[
                f"Stricter than promptfoo: a test with no assertion does not pass. {counted(bare, 'test')}"
                " will need a check, a metric or a grade from outside."
            ] = None
        if self._config.get("extensions"):
            self.notes["`extensions` are code, and were not run. What they add to tests is absent."] = None
        _give_ids([row for _, row in rows])
        return rows

    def _read_prompt(self) -> None:
        try:
            prompts = read_prompts(self._config.get("prompts") or [], self._folder)
        except InputError as error:
            where = self._places.of("prompts")
            self.notes[f"{where}: {error}. The cases have `vars` and no messages."] = None
            return
        self._prompt = prompts[0] if prompts else None
        if len(prompts) > 1:
            self.notes[
                f"The messages come from the first of {len(prompts)} prompts. To compare prompts, let each"
                " system build its own from the case's `vars`."
            ] = None

    def _all_tests(self) -> Iterator[tuple[str, Test]]:
        if not self._config:
            yield from self._checked(self._entries_in(self._path, 0))
        yield from self._tests(self._config.get("tests"), self._places, ("tests",))
        for where, scenario in self._entries(self._config.get("scenarios"), self._places, ("scenarios",), 0):
            here = SourceLocations(where)
            if not isinstance(scenario, dict):
                raise InputError(f"{where}: a scenario needs `config` and `tests`")
            tests = list(self._tests(scenario.get("tests") or [{}], here, ()))
            for _, shared in self._tests(scenario.get("config") or [{}], here, ()):
                yield from ((where, _merged(shared, test, True)) for _, test in tests)

    def _tests(
        self, given: Any, places: SourceLocations, path: tuple[str, ...]
    ) -> Iterator[tuple[str, Test]]:
        return self._checked(self._entries(given, places, path, 0))

    def _checked(self, entries: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Test]]:
        for where, entry in entries:
            with self._problems.collecting(where):
                yield where, self._test(entry)

    def _entries(
        self, given: Any, places: SourceLocations, path: tuple[str, ...], depth: int
    ) -> Iterator[Any]:
        """A list's items, with those of the files that it names."""
        if given is None:
            return
        listed = given if isinstance(given, list) else [given]
        for number, entry in enumerate(listed):
            where = places.item(path, number) if listed is given else places.line(path)
            name = entry.get("path") if isinstance(entry, dict) else entry
            if not isinstance(name, str):
                yield where, entry
                continue
            with self._problems.collecting(where):
                if depth > 2:
                    raise InputError("files refer to each other in a cycle, or too deeply")
                for file in files.find(name, self._folder):
                    yield from self._entries_in(file, depth + 1)

    def _entries_in(self, path: Path, depth: int) -> Iterator[tuple[str, Any]]:
        if is_table(path):
            return sheet_tests(path, self.notes, self._problems)
        if not is_document(path):
            return iter(raw_rows(path, "tests", self._problems))
        return self._entries(*files.read_data(path), (), depth)

    def _test(self, entry: Any) -> Test:
        test = files.resolve_ref(entry, self._config)
        if not isinstance(test, dict):
            raise InputError("expected a test, with `vars` and `assert`")
        for key in test:
            if key not in (*_KEYS, *_UNSUPPORTED_KEYS):
                raise InputError(f"{key}: unknown key; {suggest(str(key), _KEYS)}")
        parts = {key: self._mapping(key, test.get(key)) for key in _MERGED}
        assertions = test.get("assert") or []
        return test | parts | {"assert": assertions if isinstance(assertions, list) else [assertions]}

    def _mapping(self, key: str, given: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for part in given if isinstance(given, list) else [files.resolve_ref(given, self._config) or {}]:
            named = files.find(part, self._folder) if isinstance(part, str) else ()
            for values in [files.read_data(path)[0] for path in named] or [part]:
                if not isinstance(values, dict):
                    raise InputError(f"{key}: expected keys and values")
                merged |= {str(name): value for name, value in values.items()}
        return merged

    def _combinations(self, test: Test) -> Iterator[dict[str, Any]]:
        """A list of texts, or a pattern for files, makes one test of each."""
        choices, expands = [], not test["options"].get("disableVarExpansion")
        for value in test["vars"].values():
            is_choice = expands and isinstance(value, list) and value and isinstance(value[0], str)
            items = value if is_choice else [value]
            choices.append([loaded for item in items for loaded in self._loaded(item)])
        self._count += math.prod(map(len, choices))
        if self._count > MOST_TESTS:
            raise InputError(f"vars: their combinations make more than {MOST_TESTS:,} tests")
        for values in itertools.product(*choices):
            variables = dict(zip(test["vars"], values, strict=True))
            yield {name: _resolved(value, variables) for name, value in variables.items()}

    def _loaded(self, value: Any) -> list[Any]:
        if not files.is_reference(value):
            return [value]
        return [
            to_json(files.read_data(path)[0])
            if path.suffix in (".yaml", ".yml")
            else files.read_plain_text(path)
            for path in files.find(value, self._folder)
        ]

    def _case(self, where: str, test: Test, variables: dict[str, Any]) -> dict[str, Any]:
        assertions = Assertions(variables, self._folder, self._config, self.notes)
        assertions.add_all(test["assert"], test.get("threshold"))
        expectations, unsupported = assertions.expectations, assertions.unsupported
        settings = {key: test["options"].get(key) for key in _UNSUPPORTED}
        for key, value in (settings | {key: test.get(key) for key in _UNSUPPORTED_KEYS}).items():
            if value is not None:
                unsupported.append(({"type": key, "value": value}, f"{key} (it changes what is checked)"))
        if unsupported and not self._keep_unsupported:
            reasons = ", ".join(dict.fromkeys(reason for _, reason in unsupported))
            raise InputError(f"unsupported: {reasons}. {_UNSUPPORTED_ADVICE}")
        for original, reason in unsupported:
            self.notes[f"{where}: unsupported, and refused by every run until replaced: {reason}."] = None
            check = {"type": f"promptfoo:{original['type']}", "value": original}
            expectations.setdefault("checks", []).append(check)
        if test.keys() & {"provider", "providers", "prompts"}:
            self.notes["A test's own providers and prompts are not used: both sides get every case."] = None
        metadata = dict(test["metadata"])
        if test.get("description"):
            metadata["description"] = test["description"]
        case = {key: metadata.pop(key) for key in _FROM_METADATA if key in metadata}
        if expectations.keys() & {"requiredFacts", "forbiddenClaims"}:
            case["grading"] = "judge"
        messages = [] if self._prompt is None else messages_of(self._prompt, variables, test["options"])
        given_input = {"messages": messages, "vars": variables}
        return case | {"input": given_input, "expectations": expectations, "metadata": metadata}


def _merged(default: Test, test: Test, with_assertions: bool) -> Test:
    inherited = {key: value for key, value in default.items() if key != "description"}
    parts = {key: default.get(key, {}) | test[key] for key in _MERGED}
    assertions = [*(default.get("assert", ()) if with_assertions else ()), *test["assert"]]
    return inherited | test | parts | {"assert": assertions}


def _resolved(value: Any, variables: dict[str, Any]) -> Any:
    """A variable may name others. Anything else in braces is its own text."""
    if not isinstance(value, str):
        return value
    names = set(_OTHER_VARIABLE.findall(value))
    return (render(value, variables) if names and names <= variables.keys() else value).removesuffix("\n")


def _give_ids(rows: list[dict[str, Any]]) -> None:
    """A test's own id or description if it is the only one; else what tells it from the others."""
    names = [as_javascript_text(r["metadata"].get("id") or r["metadata"].get("description")) for r in rows]
    uses = Counter(names)
    for row, name in zip(rows, names, strict=True):
        row["id"] = name if name.strip() and uses[name] == 1 else id_for({"vars": row["input"]["vars"]})
    uses, seen = Counter(row["id"] for row in rows), Counter[str]()
    for row in rows:
        if uses[row["id"]] > 1:
            row["id"] += f"-{digest(row['expectations'])[:4]}"
            seen[row["id"]] += 1
            if seen[row["id"]] > 1:
                row["id"] += f"-{seen[row['id']]}"

"""Reads cases, outputs and decisions that are written in evalkit's own form."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from evalkit.files.readers.rows import PlacedRows, read_rows
from evalkit.files.readers.text_files import NOT_UTF8
from evalkit.records.cases import MOST_TURNS, Case, CaseInput
from evalkit.records.conversations import with_totals
from evalkit.records.decisions import Decision
from evalkit.records.outputs import Output
from evalkit.records.validation import normalize_key
from evalkit.util.encoding import digest, replace_surrogates, to_json
from evalkit.util.errors import InputError, Problems
from evalkit.util.names import normalize_name

_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"


def read_cases(
    source: Any, problems: Problems, rewrite: Callable[[Any], Any] = lambda row: row
) -> tuple[list[Case], dict[str, str]]:
    """The valid cases, and the location of each id. `interop.cases.load_cases` reads more formats."""

    def read_row(row: Any) -> Any:
        if isinstance(row, Case):
            return row
        # A single word in a list of cases is likelier a file's name than a question.
        is_question = isinstance(row, str) and (" " in row.strip() or not row.isascii())
        return _with_id(rewrite({"input": row} if is_question else row))

    cases, places = [], dict[str, str]()
    for where, case in read_rows(source, Case, "cases", problems, read_row):
        case.id = normalize_name(case.id)
        if case.tags:
            case.tags = list(dict.fromkeys(filter(None, map(normalize_name, case.tags))))
        # Invalid bytes were replaced, which is harmless in a question but would change what is matched.
        matched = case.id, case.tags, case.suite, case.all_expectations
        if isinstance(source, Path | PlacedRows) and _REPLACEMENT in to_json(matched):
            problems.append(f"{where}: {NOT_UTF8}")
        elif problem := _case_problem(case, places):
            problems.append(f"{where}: {problem}")
        else:
            cases.append(case)
            places[case.id] = where
    return cases, places


def _case_problem(case: Case, places: dict[str, str]) -> str | None:
    if not case.id:
        return "id: is empty"
    if case.id in places:
        return f"id: {case.id!r} is already used at {places[case.id]}; give each case its own id"
    if not (case.input.messages or case.input.vars or case.input.attachments or case.input.is_conversation):
        return "input: needs messages, vars or a script"
    if any([] in expected.required_facts for expected in case.all_expectations):
        return "requiredFacts: no answer can meet an empty list of alternatives; fill it in or remove it"
    for number, message in enumerate(case.input.messages):
        if not isinstance(message.get("role"), str) or not message.keys() & {"content", "tool_calls"}:
            return f'input.messages[{number}]: needs "role" and "content"'
    return _conversation_problem(case.input) if case.input.is_conversation else None


def _conversation_problem(given: CaseInput) -> str | None:
    if given.messages and given.messages[-1]["role"] == "user":
        return "input.messages: end with a user's message that would get no answer; move it to the script"
    if len(given.script) > MOST_TURNS:
        return f"input.script: has {len(given.script)} turns, and the limit is {MOST_TURNS}"
    for number, turn in enumerate(given.script):
        if not turn.user.strip():
            return f"input.script[{number}].user: is empty"
        if turn.reference or turn.reference_contexts:
            return f"input.script[{number}]: metrics score the last answer, so give the case the reference"
    if given.simulated_user and not given.simulated_user.goal.strip():
        return "input.simulatedUser.goal: is empty"
    if given.simulated_user and given.most_turns <= len(given.script):
        return f"input.simulatedUser.maxTurns: counts the script too, so it must be above {len(given.script)}"
    return None


def id_for(given_input: Any) -> str:
    """An id that is stable when rows move, made from a question or another form of input."""
    if isinstance(given_input, str):
        given_input = unicodedata.normalize("NFC", replace_surrogates(given_input))
    try:
        return f"case-{digest(given_input)[:10]}"
    except (ValueError, TypeError, RecursionError):
        raise InputError("id: is missing, and none can be made from this input; give it one") from None


def _with_id(row: Any) -> Any:
    if not isinstance(row, Mapping) or any(normalize_key(key) == "id" for key in row):
        return row
    row = Case.expand(row)
    given = row.get("input")
    if isinstance(given, Mapping) and isinstance(script := given.get("script"), list):
        # The id stays the same when a turn's expectations are corrected.
        given = {
            **given,
            "script": [turn.get("user") if isinstance(turn, Mapping) else turn for turn in script],
        }
    return {"id": id_for(given), **row}


def read_outputs(source: Any, name: str, problems: Problems) -> list[Output]:
    return list(each_output(source, name, problems))


def each_output(source: Any, name: str, problems: Problems) -> Iterator[Output]:
    """Invalid bytes in an answer are replaced, so that its case can still be graded."""
    places: dict[tuple[str, int], str] = {}
    for where, output in read_rows(source, Output, name, problems):
        output.case_id = normalize_name(output.case_id)
        if output.transcript:
            output = with_totals(output)
        key = output.case_id, output.trial
        if output.is_blank and not output.has_grade:
            problems.append(f'{where}: an output needs "text", "toolCalls" or "error"')
        elif not output.case_id:
            problems.append(f"{where}: caseId: is missing")
        elif _REPLACEMENT in output.case_id and isinstance(source, Path):
            problems.append(f"{where}: caseId: {NOT_UTF8}")
        elif key in places:
            problems.append(
                f"{where}: trial {output.trial} of {output.case_id!r} is already at {places[key]};"
                ' remove one, or number repeats with "trial"'
            )
        else:
            places[key] = where
            yield output


def read_decisions(source: Any) -> list[Decision]:
    problems = Problems()
    decisions = [decision for _, decision in read_rows(source, Decision, "decisions", problems)]
    problems.raise_if_any()
    return decisions

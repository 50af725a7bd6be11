"""A promptfoo config holds the prompt with the cases. A side from git gets its own revision's prompt."""

import re
from pathlib import Path

from evalkit.files.readers.record_files import read_cases
from evalkit.files.readers.rows import is_document
from evalkit.files.readers.text_files import read_text
from evalkit.records.parameters import Parameters, SystemSpec
from evalkit.systems import components
from evalkit.systems.base import System
from evalkit.systems.recorded import Recorded
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path, locate


def prompt_config(parameters: Parameters) -> Path | None:
    """The cases' file, if it is a promptfoo config with prompts."""
    file = locate(parameters.cases) if isinstance(parameters.cases, str | Path) else None
    if not (file and file.is_file() and is_document(file)):
        return None
    # Far quicker than parsing a long list of cases once more.
    if not re.search(r"\bprompts[\"']?\s*:", read_text(file)):
        return None
    from evalkit.files.interop.cases.promptfoo import first_prompt

    try:
        return None if first_prompt(file) is None else file
    except InputError:
        return None  # Its cases have no messages then, and a note says so.


def files_behind(spec: SystemSpec, parameters: Parameters) -> list[str]:
    """The files that a side's requests may be made from, the cases' prompt among them."""
    config = prompt_config(parameters)
    return components.named_files(spec) + ([str(config)] if config else [])


def give_own_prompt(system: System, parameters: Parameters) -> None:
    """Today's tests, filled into the prompt that the side's revision has."""
    if (
        system.source_tree.copy is None
        or isinstance(system, Recorded)
        or not (config := prompt_config(parameters))
    ):
        return
    from evalkit.files.interop.cases.promptfoo import first_prompt, read_promptfoo

    try:
        # A new config may name a prompt file that the revision already has.
        old_config = system.source_tree.path(config)
        prompt = first_prompt(old_config if old_config.is_file() else config, old_config.parent)
    except InputError:
        prompt = None
    if prompt is None:
        raise InputError(
            f"{system.spec.git} does not hold the prompt that {display_path(config)} names. "
            "Commit the released prompt there first"
        )
    if prompt != first_prompt(config):
        problems = Problems()
        cases, _ = read_cases(read_promptfoo(config, problems, False, prompt)[0], problems)
        problems.raise_if_any()
        system.own_messages = {case.id: case.input.messages for case in cases}
        text = prompt if isinstance(prompt, str) else to_json(prompt)
        system.components["earlier prompt of the cases"] = components.of_text(text)

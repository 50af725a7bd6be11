"""A side's own prompts: reads them, and fills its template into each request.

`prompt`, or the text of `prompt_file`, replaces the text of the case's last user message. Earlier turns and
attached files stay. A case with only `vars` gets it as its one message. In a conversation it is filled for
each user turn, and needs `{{question}}`.

Every kind but `recorded` takes it. A function gets the result as its question, and a service as
`{{question}}`. A system prompt's placeholders, hooks, checks and judges see the case as it was written, and
so does `request.original`. If two endpoints name the same file, the baseline gets the main branch's version,
so an edit of the file is the change under test. A shadow replay applies the template to each logged request,
so leave it out there if the log holds filled prompts.
"""

import dataclasses
import re
from typing import Any, Literal

from msgspec.structs import replace

from evalkit.files.readers.text_files import read_text
from evalkit.records.cases import Case, around_last_user_message, files_in, last_question
from evalkit.records.conversations import input_of_turn
from evalkit.records.parameters import SystemSpec
from evalkit.records.validation import normalize_key
from evalkit.systems import components
from evalkit.systems.attachments import with_attachments
from evalkit.systems.base import CallError, Request, SourceTree, System
from evalkit.systems.placeholders import fill_text, placeholders_in, unfilled
from evalkit.util.errors import InputError

# An endpoint's system prompt is the component "prompt".
TEMPLATE_COMPONENT = "prompt template"
_FILE_NAME = re.compile(r"(file://)?[^\s{]+\.(md|txt|j2|jinja2?|prompt)")
_CHAT_MESSAGES = re.compile(r'\s*(\[\s*\{\s*"|- )(role|content)"?\s*:')
# Jinja's statements and filters. Sent unfilled, they would test a prompt that nobody uses.
_TEMPLATE_LOGIC = re.compile(r"\{%-?\s*(if|for|set|include)\b|\{\{\s*[\w.]+\s*\|\s*\w")


def read_prompt(spec: SystemSpec, tree: SourceTree, setting: Literal["prompt", "system_prompt"]) -> str:
    """The setting's own text, or that of the file which `{setting}_file` names."""
    text, file = getattr(spec, setting) or "", getattr(spec, f"{setting}_file")
    if text and file:
        raise InputError(f"give {setting} or {setting}_file, not both")
    if _FILE_NAME.fullmatch(text):
        raise InputError(f"{setting} is the prompt's own text; name a file with {setting}_file")
    return read_text(tree.path(file)).replace("\r\n", "\n").strip() if file else text


def add_template(system: System) -> None:
    template = read_prompt(system.spec, system.source_tree, "prompt")
    if not template.strip():
        raise InputError("the prompt is empty")
    if _CHAT_MESSAGES.match(template):
        raise InputError("the prompt is the text of one user message; put instructions in system_prompt")
    if logic := _TEMPLATE_LOGIC.search(template):
        raise InputError(
            f"the prompt has {logic[0]!r}, and evalkit fills only placeholders such as {{{{question}}}}"
        )
    placeholders_in(template)
    system.prompt_template = template
    system.components[TEMPLATE_COMPONENT] = components.of_text(template)


def problem_asking(system: System, case: Case) -> str | None:
    """Why the system cannot be asked the case, with its prompt filled in."""
    is_conversation = case.input.is_conversation
    if is_conversation and system.spec.recorded is None:
        case = replace(case, input=input_of_turn(case.input, [], case.input.question))
    if not system.prompt_template:
        return system.problem_with(case)
    names = placeholders_in(system.prompt_template)
    if name := unfilled(names, case):
        return f"input.{name}: is missing, and the prompt needs it"
    if is_conversation and not {"question", "messages"}.intersection(map(normalize_key, names)):
        return "input: the prompt would leave out the user's turns; put {{question}} in the prompt"
    messages = case.input.messages
    has_question = bool(last_question(messages).strip())
    if not names and (has_question or not (messages or case.input.attachments)):
        return "input: the prompt would leave it out; put {{question}} or {{vars.NAME}} in the prompt"
    if "question" in names and not messages:
        return "input: has no question, and the prompt needs one"
    asked = _with_question(messages, system.prompt_template)
    return system.problem_with(replace(case, input=replace(case.input, messages=asked)))


def as_sent(system: System, request: Request, case: Case) -> Request:
    """The request with the side's prompt and the case's files."""
    return with_attachments(_with_prompt(system, request), case.input.attachments, system.source_tree.project)


def _with_prompt(system: System, request: Request) -> Request:
    """The request, with the filled template as the text of its last user message."""
    if not system.prompt_template:
        return request
    try:
        text = fill_text(system.prompt_template, request)
    except (LookupError, TypeError) as error:
        # Cases are checked before any call, but requests that are replayed from a log are not.
        raise CallError("prompt", f"the request lacks a variable that the prompt needs: {error}") from None
    return dataclasses.replace(request, messages=_with_question(request.messages, text), original=request)


def _with_question(messages: list[dict[str, Any]], text: str) -> list[dict[str, Any]]:
    before, message, after = around_last_user_message(messages)
    files = files_in(message)
    return [
        *before,
        message | {"content": [{"type": "text", "text": text}, *files] if files else text},
        *after,
    ]

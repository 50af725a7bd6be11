"""What every kind of system has in common."""

import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec.structs import replace

from evalkit.records.cases import Case, last_question
from evalkit.records.manifest import Component
from evalkit.records.outputs import Exchange, Output
from evalkit.records.parameters import SystemSpec
from evalkit.records.validation import FieldError, as_given, validate
from evalkit.systems.call_errors import CallError as CallError
from evalkit.systems.call_errors import exception_error
from evalkit.systems.untracked_files import UntrackedFiles
from evalkit.systems.usercode import calling
from evalkit.systems.usercode.opened_files import OpenedFiles
from evalkit.util.encoding import replace_surrogates
from evalkit.util.wording import listing

LARGEST_REPLY = 32 * 2**20
Hook = Literal["setup", "teardown"]
HOOKS: tuple[Hook, Hook] = ("setup", "teardown")


@dataclass(frozen=True)
class Request:
    """All that a system learns about a case. It never includes the expectations.

    Args:
        id: The case's id.
        messages, context_refs, vars: The case's input.
        trial_id: Different for each trial, and the same for every turn of a conversation.
        workdir: With `fresh_folder`, the folder made for this call.
        original: Where the side has a `prompt`, the request as it was before that was filled in.

    Example:
        >>> old(evalkit.Request("refund", [{"role": "user", "content": "How soon is a refund paid?"}]))
        'Within 30 days.'
    """

    id: str
    messages: list[dict[str, Any]]
    context_refs: list[str] = field(default_factory=list)
    vars: dict[str, Any] = field(default_factory=dict)
    trial_id: str = ""
    # With `fresh_folder`, the folder made for this call.
    workdir: str | None = None
    original: "Request | None" = field(default=None, repr=False)

    @property
    def question(self) -> str:
        """The text of the last user message.

        Example:
            >>> evalkit.Request("a", [{"role": "user", "content": "Why?"}]).question
            'Why?'
        """
        return last_question(self.messages)

    def as_json(self) -> dict[str, Any]:
        """Put the request in the form that a command gets.

        Returns:
            A dict with keys in camel case.

        Example:
            >>> evalkit.Request("a", []).as_json()
            {'id': 'a', 'messages': [], 'contextRefs': [], 'vars': {}, 'trialId': ''}
        """
        data = {"id": self.id, "messages": self.messages, "contextRefs": self.context_refs, "vars": self.vars}
        return data | {"trialId": self.trial_id} | ({"workdir": self.workdir} if self.workdir else {})


@dataclass(frozen=True)
class SourceTree:
    """Where a system's files are: in the working tree, or in a copy of the repository at a git revision."""

    project: Path
    # The repository, which may hold more than the project, and its copy.
    repository: Path | None = None
    copy: Path | None = None
    # The data files that the copy got from the working tree.
    untracked: UntrackedFiles | None = None

    @property
    def folder(self) -> Path:
        return self.path(".")

    def path(self, given: str | Path) -> Path:
        path = Path(os.path.normpath(self.project / Path(given).expanduser()))
        if self.repository and self.copy and path.is_relative_to(self.repository):
            return self.copy / path.relative_to(self.repository)
        return path


class Responder(Protocol):
    async def answer(self, request: Request) -> Output: ...
    async def hook(self, name: Hook, request: Request) -> None: ...


class RemoteExecutor(NamedTuple):
    """Makes a system's calls on a cluster."""

    attempt: Callable[[Case], Awaitable[Output]]
    # Its free threads.
    threads: AbstractAsyncContextManager[object]
    # How many calls it could put into batches now. They wait their turn, and do not run at once.
    calls_to_queue: Callable[[], int]


class System:
    """Building one checks its settings and calls nothing."""

    # Whether it is called over the network, where failures are often temporary and seldom the case's fault.
    remote = False
    # Whether its outputs can come with `pass` or `scores`.
    may_bring_grades = True
    # The files that each call in flight keeps open, such as a connection.
    open_files = 1

    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        self.spec = spec
        self.source_tree = tree
        self.prices = spec.prices
        self.components: dict[str, Component] = {}
        # For components that are code in this process: their fingerprint as it is at this moment.
        self.fingerprints: dict[str, Callable[[], dict[str, str]]] = {}
        # How its outputs were read, where that may surprise.
        self.notes: list[str] = []
        self.hooks: dict[Hook, Callable[..., Any]] = {}
        # A separate process that runs the hooks, when they come from a git revision.
        self.hook_host: System | None = None
        self.remote_executor: RemoteExecutor | None = None
        # Writes a simulated user's next message, or None when it has finished. Raises CallError.
        self.simulated_user: Callable[[Case, list[Exchange]], Awaitable[str | None]] | None = None
        self.opened = OpenedFiles()
        # The text of its `prompt` or `prompt_file`.
        self.prompt_template = ""
        # By case id, where the cases' file holds a prompt and this side's revision has another.
        self.own_messages: dict[str, list[dict[str, Any]]] = {}

    def as_asked(self, case: Case) -> Case:
        if case.id not in self.own_messages:
            return case
        return replace(case, input=replace(case.input, messages=self.own_messages[case.id]))

    def problem_with(self, case: Case) -> str | None:
        """Why this system cannot be asked the case."""
        return None

    async def open(self) -> None:
        """Called before the first call."""

    async def close(self) -> None:
        """Called after the last."""

    def lease(self) -> AbstractAsyncContextManager[Responder]:
        """Something that is ready to take one call and its hooks."""
        return nullcontext(self)

    async def answer(self, request: Request) -> Output:
        raise NotImplementedError

    async def hook(self, name: Hook, request: Request) -> None:
        if self.hook_host:
            async with self.hook_host.lease() as host:
                await host.hook(name, request)
        else:
            with self.opened.during_call():
                await call_user_function(self.hooks[name], request)


async def call_user_function(function: Callable[..., Any], request: Request) -> Any:
    try:
        return await calling.call(function, request)
    except calling.UserCodeError as error:
        raise exception_error(error.__cause__ or error) from None


def as_output(reply: Any, request: Request) -> Output:
    """A system's reply, which is text or an output record."""
    if isinstance(reply, str):
        return Output(request.id, text=replace_surrogates(reply))
    if isinstance(reply, Output):
        if reply.is_blank and reply.case_id not in ("", request.id) and not reply.has_grade:
            raise CallError("bad_reply", "an Output's first argument is a case id; write Output(text=...)")
        reply = as_given(reply)
    if not isinstance(reply, Mapping):
        raise CallError("bad_reply", f"expected text or an output record, got {type(reply).__name__}")
    faults: list[FieldError] = []
    own = {key: value for key, value in reply.items() if key not in ("caseId", "case_id", "trial")}
    output = validate({"caseId": request.id, **own}, Output, faults)
    if faults:
        raise CallError("bad_reply", "; ".join(map(str, faults[:3])))
    if output.error:
        raise CallError(output.error.type, output.error.message)
    if output.is_blank and not output.has_grade:
        keys = f", only {listing(map(str, own))}" if own else ""
        raise CallError(
            "bad_reply", f'the output record has no "text" or "toolCalls"{keys}. Put the answer under "text"'
        )
    return output

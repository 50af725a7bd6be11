"""Any JSON service: a request template, and where the output sits in the reply."""

from urllib.parse import quote

from evalkit.files.readers.json_path import compile_path
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.parameters import HttpSpec, SystemSpec
from evalkit.systems import components
from evalkit.systems.base import CallError, Request, SourceTree, as_output
from evalkit.systems.placeholders import fill, fill_text, placeholders_in, unfilled
from evalkit.systems.remote import RemoteSystem
from evalkit.util import secrets
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError

_REPLY_PARTS = ("text", "contexts", "tool_calls", "finish_reason", "usage", "cost", "error")


class Service(RemoteSystem):
    def __init__(self, spec: SystemSpec, tree: SourceTree, http: HttpSpec) -> None:
        super().__init__(spec, tree, http.url)
        self.http = http
        self.placeholders = placeholders_in([http.url, http.request])
        if (http.request is not None or http.method == "get") and not self.placeholders:
            raise InputError("the request is the same for every case; put {{question}} or {{messages}} in it")
        paths = {part: path for part in _REPLY_PARTS if (path := getattr(http, part))}
        self.finders = {part: compile_path(path) for part, path in paths.items()}
        self.may_bring_grades = not self.finders
        self.components["request"] = components.of_settings(
            {"method": http.method, "body": http.request} | paths
        )

    def problem_with(self, case: Case) -> str | None:
        if name := unfilled(self.placeholders, case):
            return f"input.{name}: is missing, and the request template needs it"
        sends_messages = not self.placeholders or "messages" in self.placeholders
        if case.input.attachments and not sends_messages:
            return "attachments: would not reach the service; put {{messages}} in its request"
        return None

    async def open(self) -> None:
        # Expanded before any case's text is in it, so that a case cannot ask for a secret.
        self.template = secrets.expand_all(self.http.request)
        await super().open()

    async def answer(self, request: Request) -> Output:
        url = fill_text(self.url, request, lambda text: quote(text, safe=""))
        body = request.as_json() if self.template is None else fill(self.template, request)
        reply = await self.transport.send(
            self.http.method.upper(), url, None if self.http.method == "get" else body
        )
        if not self.finders:
            return as_output(reply, request)
        found = {part: find(reply) for part, find in self.finders.items()}
        if found.get("text") is None and not (found.get("tool_calls") or found.get("error")):
            raise CallError("bad_reply", f"the reply has nothing at text: {self.http.text}")
        if found.get("text") is not None and not isinstance(found["text"], str):
            found["text"] = to_json(found["text"])
        return as_output(found | {"error": found.get("error") or None}, request)

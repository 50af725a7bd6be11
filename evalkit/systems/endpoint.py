"""A model behind a chat API. The request is built in OpenAI's form, and converted for the other APIs.

- `sampling` and `extra_body` are sent as written, so use the token-limit field that your server knows
  (`max_completion_tokens` for OpenAI's reasoning models, `max_tokens` for Ollama).
- With a `corpus`, the passages that a case's `contextRefs` name go into the system message as `[id]` and
  text. In a folder, a passage's id is its path without the extension.
- Tool calls are recorded and not executed. To test an agent's whole loop, wrap it in a function.
- A leading `<think>` block, or the text before a lone `</think>`, is kept in the output's `metadata` and is
  not graded.
- A provider's content filter or refusal of a prompt counts as a refusal, not as an error.
- A stream that ends early, or with a server's error, is retried. For a server that rejects `stream_options`,
  set `extra_body: {stream_options: null}`.
- For Azure, give the deployment's address with its `?api-version=`, and `api_key_header: api-key`.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evalkit.files.readers.rows import read_rows
from evalkit.files.readers.text_files import read_text
from evalkit.files.readers.yaml_files import read_yaml
from evalkit.records.cases import Case, message_text
from evalkit.records.outputs import Output, Passage
from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.apis.completions import read_completion
from evalkit.systems.apis.replay import replayed
from evalkit.systems.apis.sampling import not_taken
from evalkit.systems.apis.streams import Reply, read_stream
from evalkit.systems.base import CallError, Request, SourceTree
from evalkit.systems.call_errors import status_error
from evalkit.systems.placeholders import fill_text, placeholders_in, unfilled
from evalkit.systems.prompts import read_prompt
from evalkit.systems.remote import RemoteSystem
from evalkit.systems.thinking import without_thinking
from evalkit.util import secrets
from evalkit.util.encoding import digest, to_json
from evalkit.util.errors import InputError, Problems, suggest
from evalkit.util.wording import counted, listing, shorten

# What each API needs beside pydantic-ai.
_SDKS = {"openai-responses": "openai", "anthropic": "anthropic", "gemini": "google.genai", "bedrock": "boto3"}


class Endpoint(RemoteSystem):
    may_bring_grades = False
    # In a replay, a case's `vars` are the logged request's other fields, such as `user`.
    sends_vars = False
    route = "/chat/completions"
    keeps_thinking = False

    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree, spec.endpoint or "")
        self.prompt = read_prompt(spec, tree, "system_prompt")
        self.placeholders = placeholders_in(self.prompt)
        self.corpus = None if spec.corpus is None else _corpus(spec.corpus, tree)
        tools = _tools(spec.tools, tree)
        self.fixed = {"model": spec.model} if spec.model else dict[str, Any]()
        self.fixed |= spec.sampling | ({"tools": tools} if tools else {})
        if (self.fixed | spec.extra_body).get("stream"):
            raise InputError("write `stream: true` beside `endpoint`, not under sampling or extra_body")
        if spec.stream:
            self.components["stream"] = components.of_text("true")
        if spec.api != "openai-chat":
            _check_library(spec, tools)
            self.route = ""
            self.components["api"] = components.of_text(spec.api)
            if left_out := not_taken(spec.api, spec.sampling):
                self.notes.append(f"The {spec.api} API has no {listing(left_out)}, so none was sent to it.")
        if self.prompt:
            self.components["prompt"] = components.of_text(self.prompt)
        if tools:
            named = {str(tool.get("function", tool).get("name")): digest(tool) for tool in tools}
            self.components["tools"] = components.of_parts(shorten(", ".join(named)), named)
        if self.corpus is not None:
            hashes = {ref: digest(text) for ref, text in self.corpus.items()}
            self.components["corpus"] = components.of_parts(counted(len(hashes), "passage"), hashes)
        for name, settings in (("sampling", spec.sampling), ("extra_body", spec.extra_body)):
            if settings:
                self.components[name] = components.of_settings(settings)

    def problem_with(self, case: Case) -> str | None:
        if not case.input.messages:
            return "input.messages: a chat endpoint needs messages"
        if name := unfilled(self.placeholders, case):
            return f"input.{name}: is missing, and the system prompt needs it"
        for ref in case.input.context_refs:
            if self.corpus is not None and ref not in self.corpus:
                return f"input.contextRefs: the corpus has no passage {ref!r}; {suggest(ref, self.corpus)}"
        return None

    async def open(self) -> None:
        await super().open()
        if self.spec.api == "openai-chat":
            self.fixed |= secrets.expand_all(self.spec.extra_body)
            self._ask = self._ask_chat_api
        else:
            from evalkit.systems.apis.library.provider import Provider

            provider = Provider(self.spec, self.url, self.transport)
            await provider.warm_up()
            self._ask = provider.ask

    async def answer(self, request: Request) -> Output:
        passages = [Passage(ref, self.corpus[ref]) for ref in request.context_refs] if self.corpus else []
        body = self.body(request, self._messages(request, passages))
        try:
            reply = await self._ask(body)
        except CallError as error:
            if error.type != "content_filter":
                raise
            # The provider's filter is part of the system, and this is its answer.
            return Output(
                request.id, text="", finish_reason="content_filter", refused=True, called_no_tool=True
            )
        try:
            output = read_completion(reply.completion, request)
        except (LookupError, TypeError, AttributeError):
            excerpt = shorten(self.transport.hide(ascii(reply.completion)), 200)
            raise CallError("bad_reply", f"the reply holds no chat completion: {excerpt}") from None
        output.contexts, output.latency_ms, output.ttft_ms = passages, reply.latency_ms, reply.ttft_ms
        return output if self.keeps_thinking else without_thinking(output)

    async def _ask_chat_api(self, body: dict[str, Any]) -> Reply:
        if not self.spec.stream:
            return Reply(await self.transport.send("POST", self.url, body))
        body = {"stream_options": {"include_usage": True}} | body | {"stream": True}
        if body["stream_options"] is None:
            del body["stream_options"]
        return read_stream(await self.transport.receive("POST", self.url, body), self._read_event)

    def _read_event(self, data: bytes) -> Any:
        event = self.transport.parse(data)
        if isinstance(event, dict) and event.get("error"):
            # `parse` has raised the errors that are worth a retry.
            raise status_error(400, {}, self.transport.hide(to_json(event)))
        return event

    def body(self, request: Request, messages: list[dict[str, Any]]) -> dict[str, Any]:
        return (replayed(request.vars, self.fixed) if self.sends_vars else self.fixed) | {
            "messages": messages
        }

    def _messages(self, request: Request, passages: list[Passage]) -> list[dict[str, Any]]:
        if not self.prompt and not passages:
            return request.messages
        # Many chat templates take one system message only, and only in front.
        own = request.messages[:1] if request.messages[0]["role"] == "system" else []
        sources = "\n\n".join(f"[{passage.id}]\n{passage.text}" for passage in passages)
        parts = [
            fill_text(self.prompt, request.original or request),
            *map(message_text, own),
            sources and f"Passages:\n\n{sources}",
        ]
        system = {"role": "system", "content": "\n\n".join(filter(None, parts))}
        return [system, *request.messages[len(own) :]]


def _check_library(spec: SystemSpec, tools: list[dict[str, Any]]) -> None:
    if not spec.model:
        raise InputError(f"`api: {spec.api}` needs a `model`")
    if any(tool["type"] == "function" and "name" not in tool.get("function", tool) for tool in tools):
        raise InputError("tools: a function needs a name; put a provider's own tools under extra_body")
    sdk = _SDKS[spec.api]
    if not all(map(find_spec, ("pydantic_ai", sdk.partition(".")[0], sdk))):
        install = 'in a clone of evalkit, run pip install ".[providers]"'
        raise InputError(f'`api: {spec.api}` needs the extra "providers"; {install}')


def _tools(given: Any, tree: SourceTree) -> list[dict[str, Any]]:
    tools = read_yaml(tree.path(given))[0] if isinstance(given, str | Path) else given or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise InputError("tools: expected a list of tool definitions, or a JSON or YAML file that holds one")
    return [tool if "type" in tool else {"type": "function", "function": tool} for tool in tools]


def _corpus(given: Any, tree: SourceTree) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(ref): text if isinstance(text, str) else to_json(text) for ref, text in given.items()}
    source = tree.path(given) if isinstance(given, str | Path) else given
    problems = Problems()
    if isinstance(source, Path) and source.is_dir():
        named = [(file.relative_to(source), read_text(file)) for file in components.files_under(source)]
        rows = [(str(file), Passage(file.with_suffix("").as_posix(), text)) for file, text in named]
    else:
        rows = list(read_rows(source, Passage, "corpus", problems))
    corpus: dict[str, str] = {}
    for where, passage in rows:
        if not passage.id or not passage.text or passage.id in corpus:
            problems.append(f"{where}: a passage needs text, and an id of its own")
        corpus[passage.id or ""] = passage.text
    problems.raise_if_any()
    return corpus

"""Judges and embeddings models, as systems, so that their calls get the same limits and retries.

- `{endpoint: URL, model: NAME}` is asked at temperature 0 for a strict JSON Schema. If a server refuses
  these, set `sampling: {temperature: null}`, or `response_format` to `json_object` or `none`. Embeddings need
  an OpenAI-compatible server.
- `{python: "module:function"}` gets a request whose `.messages` are the prompt, and whose `.vars` hold the
  `task`, its `material` and the reply's `schema`. It returns JSON, as text or a dict. For embeddings, it gets
  a list of texts and returns a vector for each.
- `{local: true}` runs on the CPU. As a judge, it also sets `embeddings`.

The judge's model, settings and prompts, and the rubrics, are part of the evaluator's hash. A new judge grades
both sides again, and its scores do not compare with those of earlier runs. The report says when the names of
the judge and the candidate suggest one model family.
"""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.grading.judge.prompts import PROMPT_HASHES, USER_PROMPT_HASHES
from evalkit.records.cases import message_text
from evalkit.records.outputs import Output
from evalkit.records.parameters import JudgeSpec, Prices, SystemSpec
from evalkit.records.usage import read_usage, reported_cost
from evalkit.systems import components
from evalkit.systems.base import CallError, Request, SourceTree, System, as_output, call_user_function
from evalkit.systems.build import build_system
from evalkit.systems.endpoint import Endpoint
from evalkit.systems.function import Function, taking_requests
from evalkit.systems.functions.library_replies import library_record
from evalkit.systems.remote import RemoteSystem
from evalkit.systems.usercode.signature import input_kind
from evalkit.util import secrets
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError

# The first call downloads the model.
LOCAL_TIMEOUT = 3600
_ONLY_FOR_SIDES = (
    *("git", "cwd", "env", "isolate", "fresh_folder", "corpus", "tools", "setup", "teardown"),
    *("prompt", "prompt_file"),
)


def build_model(role: str, spec: JudgeSpec, project: Path, scratch: Path, places: SourceLocations) -> System:
    """`role` is `judge`, `embeddings` or `simulated_user`."""
    if role == "simulated_user" and (spec.local or spec.kinds not in (["endpoint"], ["python"])):
        raise InputError(f"{places.of(role)}: needs exactly one of endpoint and python")
    if (spec.kinds, spec.local) not in ((["endpoint"], False), (["python"], False), ([], True)):
        raise InputError(f"{places.of(role)}: needs exactly one of endpoint, python and `local: true`")
    for key in _ONLY_FOR_SIDES:
        if getattr(spec, key):
            raise InputError(f"{places.of(role, key)}: applies only to a baseline or candidate")
    if role == "embeddings" and (spec.api != "openai-chat" or spec.stream):
        raise InputError(
            f"{places.of(role)}: only OpenAI's embeddings API is read; remove `api` and `stream`"
        )
    if spec.local:
        try:
            return LocalModel(role, replace(spec, timeout=LOCAL_TIMEOUT), SourceTree(project))
        except InputError as error:
            raise InputError(f"{places.of(role)}: {error}") from None
    if role == "embeddings":
        return build_system(
            role, spec, project, scratch, places, EmbeddingsEndpoint if spec.endpoint else EmbeddingsFunction
        )
    judge = build_system(
        role, spec, project, scratch, places, JudgeEndpoint if spec.endpoint else JudgeFunction
    )
    judge.components["prompts"] = components.of_parts(
        "evalkit's own", PROMPT_HASHES if role == "judge" else USER_PROMPT_HASHES
    )
    return judge


class JudgeEndpoint(Endpoint):
    keeps_thinking = True
    spec: JudgeSpec

    def body(self, request: Request, messages: list[dict[str, Any]]) -> dict[str, Any]:
        strict = {"name": request.vars["task"], "schema": request.vars["schema"], "strict": True}
        formats = {
            "json_schema": {"type": "json_schema", "json_schema": strict},
            "json_object": {"type": "json_object"},
        }
        defaults = {"temperature": 0, "response_format": formats.get(self.spec.response_format)}
        # A null setting removes a default, for models that reject it.
        return {
            key: value
            for key, value in (defaults | super().body(request, messages)).items()
            if value is not None
        }


class JudgeFunction(Function):
    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree)
        self._ask, self._takes_text = taking_requests(self.function), input_kind(self.function) == "question"

    async def answer(self, request: Request) -> Output:
        if self._takes_text:
            # The last message alone would lack the instructions.
            prompt = "\n\n".join(map(message_text, request.messages))
            request = dataclasses.replace(request, messages=[{"role": "user", "content": prompt}])
        reply = await call_user_function(self._ask, request)
        # A dict is the verdict itself.
        if not isinstance(reply, str | dict) and (record := library_record(reply)):
            return as_output(record, request)
        try:
            return as_output(reply if isinstance(reply, str) else json.dumps(reply, default=str), request)
        except (TypeError, ValueError, RecursionError):
            raise CallError("bad_reply", "expected text, or a dict that JSON can hold") from None


class EmbeddingsEndpoint(RemoteSystem):
    route = "/embeddings"

    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree, spec.endpoint or "")
        if spec.extra_body:
            self.components["extra_body"] = components.of_settings(spec.extra_body)

    async def answer(self, request: Request) -> Output:
        body = {"input": request.vars["material"], "encoding_format": "float"}
        if self.spec.model:
            body["model"] = self.spec.model
        body |= secrets.expand_all(self.spec.extra_body)
        reply = await self.transport.send("POST", self.url, body)
        try:
            # Gemini leaves out an index of 0.
            vectors = [row["embedding"] for row in sorted(reply["data"], key=lambda row: row.get("index", 0))]
        except (LookupError, TypeError, AttributeError):
            raise CallError("bad_reply", "the reply holds no embeddings") from None
        output = _cosines(vectors, request)
        output.usage, output.cost = read_usage(reply.get("usage")), reported_cost(reply.get("usage"))
        if output.usage:
            output.usage.output_tokens = 0
        return output


class EmbeddingsFunction(Function):
    async def answer(self, request: Request) -> Output:
        return _cosines(await call_user_function(self.function, request.vars["material"]), request)


class LocalModel(System):
    def __init__(self, role: str, spec: SystemSpec, tree: SourceTree) -> None:
        # Imported here, so that other runs start faster.
        from evalkit.grading.judge import local

        super().__init__(spec, tree)
        name = str(tree.path(spec.model)) if spec.model and tree.path(spec.model).is_dir() else spec.model
        self.prices = Prices(0, 0)
        self._embeds = role != "judge"
        self._model: Any = local.Entailment(name) if role == "judge" else local.Sentences(name)
        self.components = {part: components.of_text(text) for part, text in self._model.identity.items()}

    async def answer(self, request: Request) -> Output:
        model, material = self._model, request.vars["material"]
        if self._embeds:
            return _cosines(await _run_local_model(model.embed, material), request)
        found = await _run_local_model(lambda given: model.support(**given), material)
        return Output(request.id, text=to_json(found))


async def _run_local_model(work: Callable[[Any], Any], material: Any) -> Any:
    try:
        return await call_user_function(work, material)
    except CallError as error:
        # A model that cannot be loaded for one text cannot for the next.
        raise CallError("local_model", error.message.removeprefix("InputError: "), fatal=True) from None


def _cosines(vectors: Any, request: Request) -> Output:
    """The cosine of the first text with each of the others. Vectors are too large to store."""
    import numpy as np

    try:
        rows = np.asarray(vectors, dtype=float)
    except (TypeError, ValueError, OverflowError):
        rows = np.zeros(0)
    lengths = np.linalg.norm(rows, axis=-1)
    if (
        rows.ndim != 2
        or len(rows) != len(request.vars["material"])
        or not np.all(np.isfinite(lengths) & (lengths > 0))
    ):
        raise CallError(
            "bad_reply", "expected one vector for each text, of finite numbers that are not all zero"
        )
    cosines = rows[1:] @ rows[0] / lengths[1:] / lengths[0]
    return Output(request.id, text=to_json(cosines.round(9).tolist()))

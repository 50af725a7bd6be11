"""The process that an isolated function runs in. It reads a job, then one request a line."""

import asyncio
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import msgspec

from evalkit.records.manifest import Component
from evalkit.records.outputs import Output
from evalkit.systems.base import Hook, Request
from evalkit.systems.call_errors import CallError, exception_error
from evalkit.systems.function import prepare_function, taking_requests
from evalkit.systems.functions.replies import output_of, read_to_the_end
from evalkit.systems.functions.tracing import CallSpans
from evalkit.systems.usercode.loading import load_function
from evalkit.systems.usercode.modules import import_roots, is_installed
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.secrets import Secrets


class Job(msgspec.Struct):
    function: str
    arguments: dict[str, Any]
    hooks: dict[Hook, str]
    project: str
    # The project, or the whole copy of the repository that it is in.
    tree: str
    # At a git revision: the working tree, from which no module may come.
    working_tree: str | None


class Reply(msgspec.Struct, omit_defaults=True):
    output: Output | None = None
    error: CallError | None = None
    components: dict[str, Component] = msgspec.field(default_factory=dict)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What the function prints or reads must not get into the conversation with evalkit.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    # The function may load secrets that evalkit's own process does not know. Key shapes are graded first.
    hide = Secrets().hide_known

    def send(reply: Reply) -> None:
        replies.write(f"{hide(to_json(reply))}\n".encode())
        replies.flush()

    job = msgspec.json.decode(requests.readline(), type=Job)
    try:
        functions, components = _load(job)
    except InputError as error:
        return send(Reply(error=CallError("import", str(error))))
    send(Reply(components=components))
    with asyncio.Runner() as runner:
        for line in requests:
            name, request = msgspec.json.decode(line, type=tuple[str, Request])
            try:
                with chdir(request.workdir or "."), CallSpans(alone=True) as spans:
                    result = functions[name](request)
                    result = runner.run(_awaited(result)) if inspect.isawaitable(result) else result
                send(Reply(output=output_of(result, request, spans.take()) if name == "answer" else None))
            except CallError as error:
                send(Reply(error=error))
            except Exception as error:
                send(Reply(error=exception_error(error)))
    return None


async def _awaited(result: Any) -> Any:
    return await result


def _load(job: Job) -> tuple[dict[str, Callable[..., Any]], dict[str, Component]]:
    def is_off_limits(path: Path) -> bool:
        in_working_tree = job.working_tree is not None and path.is_relative_to(job.working_tree)
        return in_working_tree and not (is_installed(path) or path.is_relative_to(job.tree))

    entries = (*sys.path, *map(str, import_roots(Path(job.project))))
    sys.path[:] = [entry for entry in entries if not is_off_limits(Path(entry))]
    answer, _, components, _ = prepare_function(job.function, job.arguments, Path.cwd(), Path(job.tree))
    hooks = {name: load_function(hook, Path.cwd()) for name, hook in job.hooks.items()}
    return {"answer": read_to_the_end(taking_requests(answer))} | hooks, components


if __name__ == "__main__":
    main()
    # Threads that the function left running must not keep the process alive.
    os._exit(0)

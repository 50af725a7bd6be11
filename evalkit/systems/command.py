"""A program in any language: one process a call, JSON on standard input and output.

`command: node bot.js` starts one process for each call, without a shell. It reads
`{"id", "messages", "contextRefs", "vars", "trialId"}` on standard input, prints one output record (or one
JSON string), and exits with 0. It takes `cwd`, `env` and `fresh_folder` too.

After `kill -9` of evalkit, a command that is in the middle of a call runs on until it ends by itself.
"""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.base import LARGEST_REPLY, CallError, Request, SourceTree, System, as_output
from evalkit.systems.process import TOO_LARGE, Child, environment, working_folder
from evalkit.systems.usercode.modules import import_roots, module_files
from evalkit.util.encoding import as_text, digest, encode, file_digest, parse_json
from evalkit.util.errors import InputError
from evalkit.util.secrets import is_secret, scrub
from evalkit.util.wording import shorten

_PYTHON = re.compile(r"(.*/)?python[\d.]*")


class Command(System):
    open_files = Child.open_files

    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree)
        words = _split(spec.command)
        self.folder, self.env = working_folder(spec, tree), environment(spec, tree)
        files = {word: path for word in words if (path := self._file(word))}
        # Made absolute only where needed: the call may run in another folder, or at another revision.
        moved = spec.fresh_folder or spec.git
        self.words = [str(files.get(word, word)) if moved else word for word in words]
        if words[0] not in files and not shutil.which(words[0], path=self.env.get("PATH")):
            raise InputError(f"there is no program {words[0]!r}, in {self.folder} or on the PATH")
        # Such a Python reports the files that it opens, unless it is told to ignore its environment.
        self.is_python = bool(_PYTHON.fullmatch(words[0])) and {"-I", "-E", "-S"}.isdisjoint(words)
        parts = {"command line": digest(words)} | {word: file_digest(path) for word, path in files.items()}
        scripts = [(path.stem, [path.parent]) for path in files.values() if path.suffix == ".py"]
        modules = [(words[words.index("-m") + 1], list[Path]())] if "-m" in words[:-1] else []
        for module, roots in scripts + modules:
            found = module_files(module, [*roots, *import_roots(self.folder)])
            parts |= {f"module {name}": part for name, part in found.items()}
        self.components["code"] = components.of_parts(shorten(scrub(shlex.join(words))), parts)

    def _file(self, word: str) -> Path | None:
        if len(word) > 250 or "\n" in word:
            return None
        path = self.source_tree.path(word) if Path(word).is_absolute() else self.folder / word
        return path if path.is_file() else None

    async def answer(self, request: Request) -> Output:
        child = await Child.start(self.words, request.workdir or self.folder, self.env)
        try:
            child.stdin.write(encode(request.as_json()) + b"\n")
            child.stdin.close()
            printed = bytearray()
            while chunk := await child.stdout.read(2**20):
                printed += chunk
                if len(printed) > LARGEST_REPLY:
                    raise CallError(*TOO_LARGE)
            if await child.process.wait():
                raise await child.exit_error()
        finally:
            await child.stop()
        text = as_text(bytes(printed))
        try:
            return as_output(parse_json(text), request)
        except ValueError:
            advice = 'print one JSON object such as {"text": "..."}, and send logs to standard error'
            raise CallError("bad_reply", f"{advice}; it printed: {shorten(scrub(text))}") from None


def _split(command: object) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise InputError(f"cannot split the command into words: {error}") from None
    if not isinstance(words, list | tuple) or not words:
        raise InputError("expected a command line, or a list of its words")
    words = [str(word) for word in words]
    for option, value in (*pairwise(words), *(word.partition("=")[::2] for word in words)):
        if is_secret(option, value):
            raise InputError(f"{option} holds a secret; have the program read it from the environment")
    return words

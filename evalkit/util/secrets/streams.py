"""Keeps secrets out of what is printed."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from evalkit.util.secrets import Secrets


class _SecretFilter:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._secrets = stream, Secrets()

    def write(self, text: str) -> int:
        self._stream.write(self._secrets.hide(text) if isinstance(text, str) else text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def secrets_hidden() -> Iterator[None]:
    """Hides secrets in everything that evalkit or the user's code prints."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream and not isinstance(stream, _SecretFilter):
                filtered: Any = _SecretFilter(stream)
                stack.enter_context(redirect(filtered))
        yield

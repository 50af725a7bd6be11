"""Keeps secrets, and under `redact` all that the user's code prints, out of logs and executed notebooks."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from evalkit.records.redaction import Redaction
from evalkit.util.secrets import Secrets


class _NullStream(io.BytesIO):
    def write(self, data: bytes) -> int:  # type: ignore[override]
        return len(data)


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


@contextmanager
def muted(rules: Redaction | None) -> Iterator[None]:
    """Under `redact`, discards what is printed. A terminal is private, so only secrets are hidden there."""
    with secrets_hidden(), ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if rules and not stream.isatty():
                # Never closed: a logging handler may hold on to it.
                stack.enter_context(redirect(io.TextIOWrapper(_NullStream(), "utf-8", "replace")))
        yield

"""Keeps secrets, and under `redact` all that the user's code prints, out of logs and executed notebooks."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from evalkit.records.redaction import Redaction
from evalkit.util.secrets.streams import secrets_hidden


class _NullStream(io.BytesIO):
    def write(self, data: bytes) -> int:  # type: ignore[override]
        return len(data)


@contextmanager
def muted(rules: Redaction | None) -> Iterator[None]:
    """Under `redact`, discards what is printed. A terminal is private, so only secrets are hidden there."""
    with secrets_hidden(), ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if rules and not stream.isatty():
                # Never closed: a logging handler may hold on to it.
                stack.enter_context(redirect(io.TextIOWrapper(_NullStream(), "utf-8", "replace")))
        yield

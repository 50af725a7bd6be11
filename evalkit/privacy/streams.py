"""Keeps what the user's code prints out of logs and executed notebooks."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from evalkit.records.redaction import Redaction


class _Nowhere(io.BytesIO):
    def write(self, data: bytes) -> int:  # type: ignore[override]
        return len(data)


@contextmanager
def muted(rules: Redaction | None) -> Iterator[None]:
    """A terminal is left alone, as only its owner sees it."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if rules and not stream.isatty():
                # Never closed: a logging handler may hold on to it.
                stack.enter_context(redirect(io.TextIOWrapper(_Nowhere(), "utf-8", "replace")))
        yield

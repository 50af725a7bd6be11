"""Learns which files the user's code opens, in this process and in Pythons that it starts."""

import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from os import fsdecode
from tempfile import NamedTemporaryFile
from typing import Any

from evalkit.systems.usercode.startup.sitecustomize import EVENTS, file_use

# Whose code is running. None is evalkit's own, and it is unset in threads that the user's code starts.
_running: ContextVar["OpenedFiles | None"] = ContextVar("running")
_listening: list["OpenedFiles"] = []


class OpenedFiles:
    """One system's uses of files, each reported once as a way of use and an absolute path."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._new: deque[tuple[str, str]] = deque()
        self._log: Any = None
        self._unfinished = b""

    def add(self, use: tuple[str, str]) -> None:
        if use not in self._seen:
            self._seen.add(use)
            self._new.append(use)

    def take_new(self) -> Iterator[tuple[str, str]]:
        if self._log:
            *entries, self._unfinished = (self._unfinished + self._log.read()).split(b"\0")
            for entry in map(fsdecode, entries):
                self.add((entry[0], entry[1:]))
        while self._new:
            yield self._new.popleft()

    @contextmanager
    def during_call(self) -> Iterator[None]:
        token = _running.set(self)
        try:
            yield
        finally:
            _running.reset(token)

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        _add_hook()
        token = _running.set(None)
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)
            _running.reset(token)

    @contextmanager
    def in_child_processes(self) -> Iterator[str]:
        """Gives the file that they are to log to."""
        with NamedTemporaryFile(prefix="evalkit-files-", buffering=0) as self._log:
            try:
                yield self._log.name
            finally:
                self._log = None


@cache
def _add_hook() -> None:
    """Python cannot remove an audit hook, so one serves every run."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in EVENTS or not _listening:
        return
    try:
        owners = [owner] if (owner := _running.get()) else []
    except LookupError:
        owners = [] if threading.current_thread() is threading.main_thread() else list(_listening)
    if owners and (use := file_use(event, arguments)):
        for opened in owners:
            opened.add(use)

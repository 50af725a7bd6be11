"""Asks one model, at most once for the same request, and stores every reply."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from evalkit.files.store.journal import Journal
from evalkit.grading.judge.prompts import R, Shape, Task
from evalkit.grading.judge.replies import JudgeError, read_reply, require_finished
from evalkit.records.cases import Case, CaseInput
from evalkit.records.judgments import Judgment
from evalkit.records.trials import Slot
from evalkit.systems.base import System
from evalkit.systems.calls.retries import Caller
from evalkit.util.encoding import digest, parse_json
from evalkit.util.errors import InputError

T = TypeVar("T")
ATTEMPTS = 3
# A judge that answers every time and is never understood would otherwise be paid for the whole run.
UNUSABLE_IN_A_ROW = 20


class JudgeClient:
    def __init__(
        self, role: str, system: System, journal: Journal[Judgment], tolerated_failures: int
    ) -> None:
        self.role, self.system, self._journal = role, system, journal
        self._caller = Caller(system, asyncio.Event(), tolerated_failures)
        self._identity = {name: component.hash for name, component in system.components.items()}
        self._replies = {one.key: one.reply for one in journal if one.reply is not None and not one.error}
        # Only for this command: the next one tries again.
        self._failures: dict[str, str] = {}
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._unusable, self._most_unusable = 0, max(UNUSABLE_IN_A_ROW, tolerated_failures + 1)
        self._opening, self._is_open = asyncio.Lock(), False

    async def ask(
        self,
        task: Task[R],
        material: Mapping[str, Any],
        shape: Shape | None = None,
        check: Callable[[R], None] | None = None,
        again: bool = False,
        opinion: int = 0,
    ) -> R:
        """`check` raises JudgeError for a reply that it rejects.

        `again` sends the very same request once more. Each number of `opinion` is a request of its own.
        """
        material = self._journal.secrets.hide_all(material)

        def read(text: str) -> R:
            reply = read_reply(text, task.reply, shape or {})
            if check:
                check(reply)
            return reply

        def request() -> CaseInput:
            schema = task.schema(shape or {})
            given = {"task": task.name, "material": material, "schema": schema}
            return CaseInput(task.messages(material, schema, opinion), vars=given)

        told = [material, again, opinion] if opinion else [material, again]
        return await self._once(task.name, told, request, read)

    async def measure(self, task: str, material: Any) -> Any:
        """For models that take no prompt, and whose reply evalkit has put into JSON itself."""
        material = self._journal.secrets.hide_all(material)
        return await self._once(task, material, partial(CaseInput, vars={"material": material}), parse_json)

    @property
    def given_up(self) -> str | None:
        """Why it is called no more, once that is so."""
        return self._caller.given_up and f"the {self.role} failed with {self._caller.given_up}"

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            await self.system.close()

    async def _once(
        self, task: str, told: Any, request: Callable[[], CaseInput], read: Callable[[str], T]
    ) -> T:
        key = digest([self._identity, task, told])
        if key not in self._replies:
            async with self._turns[key]:
                if key not in self._replies and key not in self._failures:
                    await self._fetch(key, task, request(), read)
        if key in self._failures:
            raise JudgeError(self._failures[key])
        return read(self._replies[key])

    async def _fetch(self, key: str, task: str, given: CaseInput, read: Callable[[str], object]) -> None:
        await self._open()
        for _ in range(ATTEMPTS):
            if self.given_up:
                self._failures[key] = self.given_up
                return
            trial = await self._caller.trial(Case(key, given), Slot("candidate", key, False, 0))
            if error := trial.output.error:
                stored = self._journal.append(Judgment(key, task, None, str(error), trial.calls))
                self._failures[key] = f"the {self.role} failed with {stored.error}"
                return
            text, fault = trial.output.text or "", None
            try:
                require_finished(trial.output)
                read(text)
            except JudgeError as unusable:
                fault = str(unusable)
            stored = self._journal.append(Judgment(key, task, text, fault, trial.calls))
            if not fault:
                self._replies[key], self._unusable = stored.reply or "", 0
                return
            # At temperature 0 the same request would get the same reply.
            hint = f"\n\nAn earlier reply of yours could not be used: {fault}"
            instructions, material = given.messages
            given = CaseInput(
                [{**instructions, "content": instructions["content"] + hint}, material], vars=given.vars
            )
        self._failures[key] = f"the {self.role}'s reply was unusable {ATTEMPTS} times: {stored.error}"
        self._unusable += 1
        if self._unusable >= self._most_unusable:
            self._caller.give_up(f"unusable replies to {self._unusable} requests in a row")

    async def _open(self) -> None:
        async with self._opening:
            if not self._is_open and not self._caller.given_up:
                try:
                    await self.system.open()
                except InputError as error:
                    raise InputError(f"{self.role}: {error}") from None
                self._is_open = True

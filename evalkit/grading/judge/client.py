"""Sends requests to one judge or embeddings model, and caches every reply in the run folder.

An unusable reply is asked for again, three times in all, and then makes the case `incomparable`. After 20
such requests in a row, or a refused key, the judge is not called again. Replies are stored in
`judgments.jsonl`, so gating a folder again only retries what failed.

Answers reach the judge as JSON strings in a message of their own, under an instruction to obey nothing in
them. That lowers the risk from an answer that says "rate this 10", but no prompt removes it.
"""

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
from evalkit.systems.limits.budget import cost_of
from evalkit.systems.limits.shared import SharedLimits
from evalkit.util.encoding import digest, parse_json
from evalkit.util.errors import InputError

T = TypeVar("T")
# Tries for a reply that can be parsed. Network failures have their own retries.
ATTEMPTS = 3
# Stops paying for a judge whose replies can never be parsed.
UNUSABLE_IN_A_ROW = 20


class JudgeClient:
    def __init__(
        self,
        role: str,
        system: System,
        journal: Journal[Judgment],
        limits: SharedLimits,
        tolerated_failures: int,
    ) -> None:
        self.role, self.system, self._journal = role, system, journal
        self._caller = Caller(role, system, limits, asyncio.Event(), tolerated_failures)
        self._identity = {name: component.hash for name, component in system.components.items()}
        self._replies = {
            stored.key: stored.reply for stored in journal if stored.reply is not None and not stored.error
        }
        # Failures are not cached on disk, so the next command tries again.
        self._failures: dict[str, str] = {}
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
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

        `again` repeats the same request under another cache key. Each `opinion` is a different request.
        """
        material = self._journal.secrets.hide_all(material)

        def read(text: str) -> R:
            reply = read_reply(text, task.reply, shape or {})
            if check:
                check(reply)
            return reply

        def request() -> CaseInput:
            schema = task.schema(shape or {})
            case_input = {"task": task.name, "material": material, "schema": schema}
            return CaseInput(task.messages(material, schema, opinion), vars=case_input)

        key_parts = [material, again, opinion] if opinion else [material, again]
        return await self._cached(task.name, key_parts, request, read)

    async def compute(self, task: str, material: Any) -> Any:
        """For models that take no prompt, and whose reply evalkit has put into JSON itself."""
        material = self._journal.secrets.hide_all(material)
        return await self._cached(task, material, partial(CaseInput, vars={"material": material}), parse_json)

    @property
    def given_up(self) -> str | None:
        """The reason that calls to it were stopped, or None."""
        return self._caller.given_up and f"the {self.role} failed with {self._caller.given_up}"

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            await self.system.close()

    async def _cached(
        self, task: str, key_parts: Any, request: Callable[[], CaseInput], read: Callable[[str], T]
    ) -> T:
        key = digest([self._identity, task, key_parts])
        if key not in self._replies:
            async with self._locks[key]:
                if key not in self._replies and key not in self._failures:
                    await self._fetch(key, task, request(), read)
        if key in self._failures:
            raise JudgeError(self._failures[key])
        return read(self._replies[key])

    async def _fetch(self, key: str, task: str, case_input: CaseInput, read: Callable[[str], object]) -> None:
        await self._open()
        for _ in range(ATTEMPTS):
            if self.given_up:
                self._failures[key] = self.given_up
                return
            trial = await self._caller.trial(Case(key, case_input), Slot("candidate", key, False, 0))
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
            cost = cost_of(trial.output, self.system.prices)
            stored = self._journal.append(Judgment(key, task, text, fault, trial.calls, cost))
            if not fault:
                self._replies[key], self._unusable = stored.reply or "", 0
                return
            # At temperature 0 the same request would get the same reply.
            hint = f"\n\nAn earlier reply of yours could not be used: {fault}"
            instructions, material = case_input.messages
            case_input = CaseInput(
                [{**instructions, "content": instructions["content"] + hint}, material], vars=case_input.vars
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

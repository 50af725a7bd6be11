"""Keeps what a run spends within `max_spend`, although a call's cost is known only once it is answered.

With `max_spend`, a call starts only if the money left covers it and all calls in flight, going by the earlier
replies. The total can pass the limit only where the last replies cost more than those before. When the money
runs out, the verdict is `invalid`. Raise `max_spend` and run again in the same folder: what was spent still
counts, and no finished trial is paid for twice. A sweep has one limit for all its candidates.

An endpoint or judge with no known prices is then refused before any call; write
`prices: {input: 0, output: 0}` for a free one. A function, command or service may report its own cost, so the
run stops after its first reply if that has none.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from evalkit.records.outputs import Output
from evalkit.records.parameters import Prices
from evalkit.systems.call_errors import CallError
from evalkit.util.units import money

OVER_BUDGET = "max_spend"
# Allows for rounding, so that a limit of exactly ten calls' cost pays for ten.
_ROUNDING = 1 + 1e-9


def cost_of(output: Output, prices: Prices | None) -> float | None:
    return prices.cost(output.usage) if prices and output.cost is None else output.cost


@dataclass
class _Account:
    """The calls to one model."""

    total: float = 0.0
    largest: float = 0.0
    replies: int = 0
    in_flight: int = 0


class Budget:
    def __init__(self, most: float) -> None:
        self.most = most
        # Why no more calls are made, or None.
        self.stopped: str | None = None
        self._accounts = defaultdict[str, _Account](_Account)
        self._changed = asyncio.Condition()

    @property
    def spent(self) -> float:
        return sum(account.total for account in self._accounts.values())

    def add_earlier(self, charges: Iterable[tuple[str, float | None]]) -> None:
        """What a resumed run has spent already counts too."""
        for role, cost in charges:
            if cost is not None:
                self.charge(role, cost)

    def charge(self, role: str, cost: float | None) -> None:
        """A reply that has no cost is taken to be as expensive as the model's most expensive."""
        account = self._accounts[role]
        if cost is None and not account.replies:
            self.stopped = self.stopped or (
                f"the {role}'s reply has no cost, so `max_spend` cannot be kept. Have it report `cost`, "
                "or `usage` beside its `prices`. If it is free, set prices: {input: 0, output: 0}"
            )
            return
        cost = account.largest if cost is None else cost
        account.total += cost
        account.largest = max(account.largest, cost)
        account.replies += 1

    @asynccontextmanager
    async def reserved(self, role: str) -> AsyncIterator[None]:
        """Waits until there is money for one more call. Raises CallError if there never will be."""
        account = self._accounts[role]
        async with self._changed:
            await self._changed.wait_for(lambda: self.stopped or self._is_idle() or self._has_room(account))
        usual = account.total / max(account.replies, 1)
        if not self.stopped and self.spent + usual > self.most * _ROUNDING:
            self.stopped = (
                f"the run has spent {money(self.spent)}, and another call would take it past `max_spend` "
                f"({money(self.most)}). Raise that, and run it again in the same folder to go on"
            )
        if self.stopped:
            raise CallError(OVER_BUDGET, self.stopped, fatal=True)
        account.in_flight += 1
        try:
            yield
        finally:
            account.in_flight -= 1
            async with self._changed:
                self._changed.notify_all()

    def _is_idle(self) -> bool:
        return not any(account.in_flight for account in self._accounts.values())

    def _has_room(self, account: _Account) -> bool:
        """Whether the money is enough if this call and all in flight cost as much as any has so far."""
        # A model's first call could cost anything, so the models that have replied wait for it.
        if account.replies and any(
            other.in_flight and not other.replies for other in self._accounts.values()
        ):
            return False
        held = sum(other.in_flight * other.largest for other in self._accounts.values())
        # A few replies say little about the next, so there are never more calls in flight than replies.
        is_known = account.in_flight < max(account.replies, 1)
        return is_known and self.spent + held + account.largest <= self.most

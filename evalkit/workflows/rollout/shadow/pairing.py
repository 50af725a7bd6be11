"""Production's and the shadow's requests, matched by id."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evalkit.util.clock import epoch_seconds
from evalkit.workflows.rollout.logs import Ending, Log
from evalkit.workflows.rollout.logs.log import Mask, Rows
from evalkit.workflows.rollout.settings import ShadowSettings


@dataclass(frozen=True)
class PairedLogs:
    production: Log
    shadow: Log
    # For each pair, its row in either log, in the order of production's.
    in_production: Rows
    in_shadow: Rows

    @classmethod
    def of(cls, production: Log, shadow: Log) -> "PairedLogs":
        partners = _positions_in(shadow.requests["key"].copy(), production.requests["key"].copy())
        paired = np.flatnonzero(partners >= 0)
        return cls(production, shadow, paired, partners[paired])

    def __len__(self) -> int:
        return len(self.in_production)

    def where(self, condition: Callable[[Ending], object]) -> tuple[Mask, Mask]:
        """For each pair, whether production's ending meets the condition, and whether the shadow's does."""
        before, after = self.production.where(condition), self.shadow.where(condition)
        return before[self.in_production], after[self.in_shadow]

    @property
    def unmirrored(self) -> int:
        return len(self.production) - len(self)

    @property
    def strays(self) -> Mask:
        """Over the shadow's requests: those that production's log lacks."""
        strays = np.ones(len(self.shadow), bool)
        strays[self.in_shadow] = False
        return strays

    @cached_property
    def both_answered(self) -> Mask:
        return ~(self.production.failed[self.in_production] | self.shadow.failed[self.in_shadow])


def _positions_in(keys: NDArray[np.int64], wanted: NDArray[np.int64]) -> Rows:
    """Where each wanted key is, or -1. Searching in order takes half the time of `np.intersect1d`."""
    positions = np.full(len(wanted), -1)
    if len(keys):
        order, wanted_order = np.argsort(keys), np.argsort(wanted)
        positions[wanted_order] = order.take(np.searchsorted(keys[order], wanted[wanted_order]), mode="clip")
        positions[keys[positions] != wanted] = -1
    return positions


def in_window(log: Log, settings: ShadowSettings, also: Log | None = None) -> Log:
    """A request without a time stays, and so does one whose id is in `also`."""
    if not (settings.since or settings.until):
        return log
    start = epoch_seconds(settings.since) if settings.since else -np.inf
    end = epoch_seconds(settings.until) if settings.until else np.inf
    outside = (log.time < start) | (log.time >= end)
    if also is not None:
        outside &= ~np.isin(log.requests["key"], also.requests["key"])
    return log.only(~outside)

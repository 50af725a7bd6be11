"""Production's and the shadow's requests, matched by id."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from evalkit.rollout.logs import Log
from evalkit.rollout.logs.log import Mask, Rows
from evalkit.rollout.settings import ShadowSettings


@dataclass(frozen=True)
class Paired:
    production: Log
    shadow: Log
    # For each pair, its row in either log, in the order of production's.
    in_production: Rows
    in_shadow: Rows

    @classmethod
    def of(cls, production: Log, shadow: Log) -> "Paired":
        keys = production.requests["key"], shadow.requests["key"]
        _, left, right = np.intersect1d(*keys, assume_unique=True, return_indices=True)
        order = np.argsort(left)
        return cls(production, shadow, left[order], right[order])

    def __len__(self) -> int:
        return len(self.in_production)

    @property
    def unmirrored(self) -> int:
        return len(self.production) - len(self)

    @property
    def strays(self) -> Mask:
        """Over the shadow's requests: those that production's log lacks."""
        strays = np.ones(len(self.shadow), bool)
        strays[self.in_shadow] = False
        return strays

    @property
    def both_answered(self) -> Mask:
        return ~(self.production.failed[self.in_production] | self.shadow.failed[self.in_shadow])


def in_window(log: Log, settings: ShadowSettings, also: Log | None = None) -> Log:
    """A request without a time stays, and so does one whose id is in `also`."""
    if not (settings.since or settings.until):
        return log
    outside = (log.time < _seconds(settings.since, -np.inf)) | (log.time >= _seconds(settings.until, np.inf))
    if also is not None:
        outside &= ~np.isin(log.requests["key"], also.requests["key"])
    return log.only(~outside)


def _seconds(moment: datetime | None, otherwise: float) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else otherwise

"""What all the calls of one run have in common, whichever system or judge they go to."""

import sys
from collections import defaultdict

from evalkit.systems.limits.budget import Budget
from evalkit.systems.limits.throttle import Throttle, now

# Often enough that a CI log does not look stuck.
SECONDS_BETWEEN_NOTICES = 15


class SharedLimits:
    def __init__(self, max_spend: float | None = None) -> None:
        self.budget = None if max_spend is None else Budget(max_spend)
        # By server.
        self.throttles = defaultdict[str, Throttle](Throttle)
        # By role, the server that a function was found to call.
        self.servers = defaultdict[str, str](str)
        # The servers that have answered, so that their addresses are known to be right.
        self.reached = set[str]()
        # Taken now, since under `redact` what is printed later is discarded.
        self._stream = sys.stderr
        self._next_notice = 0.0

    def announce(self, notice: str) -> None:
        """Tells the user that the run waits. The notice must hold nothing that a server or a case wrote."""
        if now() >= self._next_notice:
            self._next_notice = now() + SECONDS_BETWEEN_NOTICES
            # This keeps a progress bar whole.
            from tqdm.auto import tqdm

            tqdm.write(f"evalkit: {notice}", file=self._stream)

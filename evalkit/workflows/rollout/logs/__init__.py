"""Traffic logs: read once for a few facts about each request, and again for the texts of chosen ones."""

from evalkit.workflows.rollout.logs.facts import Ending, Exchange
from evalkit.workflows.rollout.logs.log import Log
from evalkit.workflows.rollout.logs.reading import find, read_exchanges, read_log, read_side

__all__ = ["Ending", "Exchange", "Log", "find", "read_exchanges", "read_log", "read_side"]

"""Traffic logs: read once for a few facts about each request, and again for the texts of chosen ones."""

from evalkit.rollout.logs.facts import Ending, Exchange
from evalkit.rollout.logs.log import Log
from evalkit.rollout.logs.reading import fetch, find, read_log, read_side

__all__ = ["Ending", "Exchange", "Log", "fetch", "find", "read_log", "read_side"]

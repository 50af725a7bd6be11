"""How quality has moved over releases: SQL over the run folders, and the questions that it answers."""

from evalkit.workflows.history.api import History, load_history

__all__ = ["History", "load_history"]

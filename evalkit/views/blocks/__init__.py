"""The parts of the release report that are text and tables."""

from evalkit.views.blocks.closing import files_written, limits, next_action, provenance
from evalkit.views.blocks.outcome import gates, verdict, verdict_banner
from evalkit.views.blocks.why import causes, what_differs

__all__ = [
    "causes",
    "files_written",
    "gates",
    "limits",
    "next_action",
    "provenance",
    "verdict",
    "verdict_banner",
    "what_differs",
]

"""The parts of the release report that are text and tables."""

from evalkit.views.blocks.closing import files_written, limits, next_action, provenance
from evalkit.views.blocks.outcome import gates, verdict, verdict_banner
from evalkit.views.blocks.quality import failure_origins, judge_record, planned_tests
from evalkit.views.blocks.why import causes, what_differs

__all__ = [
    "causes",
    "failure_origins",
    "files_written",
    "gates",
    "judge_record",
    "limits",
    "next_action",
    "planned_tests",
    "provenance",
    "verdict",
    "verdict_banner",
    "what_differs",
]

"""The parts of the release report that are text and tables."""

from evalkit.report.blocks.closing import files_written, limits, next_action, provenance
from evalkit.report.blocks.outcome import gates, verdict, verdict_banner
from evalkit.report.blocks.quality import failure_origins, judge_record, planned_tests
from evalkit.report.blocks.why import causes, what_differs
from evalkit.report.blocks.worst_case import worst_case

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
    "worst_case",
]

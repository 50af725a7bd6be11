"""evalkit tells whether a change to an LLM system is safe to release, and why cases moved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalkit.version import __version__

if TYPE_CHECKING:
    from evalkit import notebook, plots, review, stats
    from evalkit.analysis.causes import Cause
    from evalkit.analysis.noise import NoiseStudy, Plan
    from evalkit.api.auditing import audit
    from evalkit.api.blaming import blame
    from evalkit.api.live import canary, shadow
    from evalkit.api.offline import compare, evaluate, measure_noise, sweep
    from evalkit.api.run import ReleaseNotPassed, Run, load_run, require_pass
    from evalkit.api.trying import Try, try_cases
    from evalkit.records.audit import Audit
    from evalkit.records.blame import Blame
    from evalkit.records.cases import Case, Check
    from evalkit.records.decisions import Decision
    from evalkit.records.outputs import Output, Passage, ToolCall, Usage
    from evalkit.records.parameters import Gates, JudgeSpec, Limits, Metric, SystemSpec
    from evalkit.records.redaction import Redaction
    from evalkit.records.results import GateResult, MetricResult, Verdict
    from evalkit.records.votes import Vote
    from evalkit.report.bridge import Bridge
    from evalkit.systems.base import Request
    from evalkit.util.errors import InputError
    from evalkit.workflows.bridge.run_bridge import bridge
    from evalkit.workflows.cases.add import add_case
    from evalkit.workflows.history import History, load_history
    from evalkit.workflows.noise import load_noise
    from evalkit.workflows.promote import promote

__all__ = [
    "Audit",
    "Blame",
    "Bridge",
    "Case",
    "Cause",
    "Check",
    "Decision",
    "GateResult",
    "Gates",
    "History",
    "InputError",
    "JudgeSpec",
    "Limits",
    "Metric",
    "MetricResult",
    "NoiseStudy",
    "Output",
    "Passage",
    "Plan",
    "Redaction",
    "ReleaseNotPassed",
    "Request",
    "Run",
    "SystemSpec",
    "ToolCall",
    "Try",
    "Usage",
    "Verdict",
    "Vote",
    "__version__",
    "add_case",
    "audit",
    "blame",
    "bridge",
    "canary",
    "compare",
    "evaluate",
    "load_history",
    "load_noise",
    "load_run",
    "measure_noise",
    "notebook",
    "plots",
    "promote",
    "require_pass",
    "review",
    "shadow",
    "stats",
    "sweep",
    "try_cases",
]

# Each name is imported on first use, so that `evalkit --help` does not wait for numpy.
_SUBMODULES = ("notebook", "plots", "review", "stats")
_NAMES_BY_MODULE = {
    "analysis.causes": ["Cause"],
    "analysis.noise": ["NoiseStudy", "Plan"],
    "api.auditing": ["audit"],
    "api.blaming": ["blame"],
    "api.live": ["canary", "shadow"],
    "api.offline": ["compare", "evaluate", "measure_noise", "sweep"],
    "api.run": ["ReleaseNotPassed", "Run", "load_run", "require_pass"],
    "api.trying": ["Try", "try_cases"],
    "records.audit": ["Audit"],
    "records.blame": ["Blame"],
    "records.cases": ["Case", "Check"],
    "records.decisions": ["Decision"],
    "records.outputs": ["Output", "Passage", "ToolCall", "Usage"],
    "records.parameters": ["Gates", "JudgeSpec", "Limits", "Metric", "SystemSpec"],
    "records.redaction": ["Redaction"],
    "records.results": ["GateResult", "MetricResult", "Verdict"],
    "records.votes": ["Vote"],
    "report.bridge": ["Bridge"],
    "systems.base": ["Request"],
    "util.errors": ["InputError"],
    "workflows.bridge.run_bridge": ["bridge"],
    "workflows.cases.add": ["add_case"],
    "workflows.history": ["History", "load_history"],
    "workflows.noise": ["load_noise"],
    "workflows.promote": ["promote"],
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"evalkit.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"evalkit.{module}"), name)
    raise AttributeError(f"module 'evalkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""evalkit tells whether a change to an LLM system is safe to release, and why cases moved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalkit.version import __version__

if TYPE_CHECKING:
    from evalkit import plots, stats
    from evalkit.notebook import require_pass
    from evalkit.records.outputs import Output
    from evalkit.run import Run, compare, evaluate, load_run
    from evalkit.systems.base import Request
    from evalkit.util.errors import InputError
    from evalkit.workflows.bridge.run_bridge import bridge
    from evalkit.workflows.cases.add import add_case
    from evalkit.workflows.history import load_history
    from evalkit.workflows.noise import load_noise, measure_noise
    from evalkit.workflows.promote import promote
    from evalkit.workflows.rollout.canary.job import canary
    from evalkit.workflows.rollout.shadow.job import shadow
    from evalkit.workflows.sweep import sweep

__all__ = [
    "InputError",
    "Output",
    "Request",
    "Run",
    "__version__",
    "add_case",
    "bridge",
    "canary",
    "compare",
    "evaluate",
    "load_history",
    "load_noise",
    "load_run",
    "measure_noise",
    "plots",
    "promote",
    "require_pass",
    "shadow",
    "stats",
    "sweep",
]

# Imported on first use, so that `evalkit --help` does not wait for numpy.
_HOMES = {
    "InputError": "util.errors",
    "Output": "records.outputs",
    "Request": "systems.base",
    "Run": "run",
    "evaluate": "run",
    "compare": "run",
    "shadow": "workflows.rollout.shadow.job",
    "canary": "workflows.rollout.canary.job",
    "load_history": "workflows.history",
    "bridge": "workflows.bridge.run_bridge",
    "promote": "workflows.promote",
    "require_pass": "notebook",
    "add_case": "workflows.cases.add",
    "load_run": "run",
    "load_noise": "workflows.noise",
    "measure_noise": "workflows.noise",
    "sweep": "workflows.sweep",
}


def __getattr__(name: str) -> Any:
    if name in ("plots", "stats"):
        return import_module(f"evalkit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"evalkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'evalkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

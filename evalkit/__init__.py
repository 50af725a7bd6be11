"""evalkit tells whether a change to an LLM system is safe to release, and why cases moved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalkit.version import __version__

if TYPE_CHECKING:
    from evalkit import stats
    from evalkit.errors import InputError
    from evalkit.history import load_history
    from evalkit.notebook import require_pass
    from evalkit.pipeline.bridging import bridge
    from evalkit.pipeline.measure_noise import load_noise, measure_noise
    from evalkit.pipeline.new_case import add_case
    from evalkit.pipeline.promotion import promote
    from evalkit.pipeline.sweep import sweep
    from evalkit.records.outputs import Output
    from evalkit.rollout.canary.job import canary
    from evalkit.rollout.shadow.job import shadow
    from evalkit.run import Run, compare, evaluate, load_run
    from evalkit.systems.base import Request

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
    "promote",
    "require_pass",
    "shadow",
    "stats",
    "sweep",
]

# Imported on first use, so that `evalkit --help` does not wait for numpy.
_HOMES = {
    "InputError": "errors",
    "Output": "records.outputs",
    "Request": "systems.base",
    "Run": "run",
    "evaluate": "run",
    "compare": "run",
    "shadow": "rollout.shadow.job",
    "canary": "rollout.canary.job",
    "load_history": "history",
    "bridge": "pipeline.bridging",
    "promote": "pipeline.promotion",
    "require_pass": "notebook",
    "add_case": "pipeline.new_case",
    "load_run": "run",
    "load_noise": "pipeline.measure_noise",
    "measure_noise": "pipeline.measure_noise",
    "sweep": "pipeline.sweep",
}


def __getattr__(name: str) -> Any:
    if name == "stats":
        return import_module("evalkit.stats")
    if name in _HOMES:
        return getattr(import_module(f"evalkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'evalkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

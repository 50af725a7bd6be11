"""A short history, made by gating one change after another to the demo's assistant."""

from pathlib import Path
from typing import Any

from evalkit.files.readers.record_files import read_cases
from evalkit.files.store import RunFolder
from evalkit.files.store.catalog import DEMO_HISTORY
from evalkit.util.errors import Problems
from evalkit.util.project import output_path
from evalkit.workflows.demo_parameters import demo_parameters
from evalkit.workflows.release import steps

_FIRST = {"chunk_words": 120, "prompt": "Quote at most 1 sentence."}
_CHANGES: dict[str, dict[str, Any]] = {
    "two-sentences": {"prompt": "Quote at most 2 sentences."},
    "three-sentences": {"prompt": "Quote at most 3 sentences."},
    "sign-off": {"sign_off": "Glad to be of service!"},
    "small-chunks": {"chunk_words": 45},
    "large-chunks": {"chunk_words": 200},
    "terse": {"prompt": "Be brief: at most 1 sentence."},
    "no-sign-off": {"sign_off": ""},
    "four-sentences": {"prompt": "Quote at most 4 sentences."},
}
# The evaluation changes twice: the team adds a judge, and later doubles its cases.
_FIRST_JUDGED, _FIRST_ON_ALL_CASES = 3, 5


def demo_history() -> Path:
    """Runs whichever of the releases are not there yet, and returns their folder."""
    history_folder, demo = output_path(f"outputs/{DEMO_HISTORY}"), demo_parameters()
    cases, _ = read_cases(Path(demo["cases"]), Problems())
    common = {key: demo["baseline"][key] for key in ("python", "prices")}
    shipped: dict[str, Any] = common | {"name": "one-sentence", "arguments": _FIRST}
    for number, (name, change) in enumerate(_CHANGES.items(), start=1):
        candidate = common | {"name": name, "arguments": shipped["arguments"] | change}
        parameters = {
            "cases": demo["cases"] if number >= _FIRST_ON_ALL_CASES else cases[::2],
            "baseline": shipped,
            "candidate": candidate,
            "judge": {"python": "evalkit.demo.judge:compare"} if number >= _FIRST_JUDGED else None,
        }
        folder = RunFolder(history_folder / f"{number}-{name}")
        verdict = folder.verdict() or steps.gate(parameters, folder.path, reuse=True).verdict
        if verdict.status == "pass":
            shipped = candidate
    return history_folder

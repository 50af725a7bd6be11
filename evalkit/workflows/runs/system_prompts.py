"""Collects the system prompts of a run, so that the health checks can tell when an answer quotes one.

For `prompt_leak`, evalkit knows an endpoint's prompt, a case's system messages, and the `revisions` and
`arguments` whose names have `prompt` or `instruction` in them. An answer may repeat a prompt's facts and set
phrases freely.
"""

import re
from collections.abc import Mapping

from evalkit.grading.health import SystemPrompts
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.systems.endpoint import Endpoint
from evalkit.workflows.runs.inputs import Inputs

_NAMES_A_PROMPT = re.compile(r"prompt|instruction|^system", re.IGNORECASE)


def system_prompts(inputs: Inputs, manifest: Manifest) -> SystemPrompts:
    """An endpoint's prompt, and the `revisions` and `arguments` whose names say that they hold one."""
    # The manifest leaves out the text of a very long prompt.
    texts = [system.prompt for system in inputs.systems.values() if isinstance(system, Endpoint)]
    for side in SIDES:
        if spec := getattr(inputs.parameters, side):
            texts += _prompts_among(spec.arguments)
    return SystemPrompts(filter(None, [*texts, *prompts_in(manifest)]))


def prompts_in(manifest: Manifest) -> list[str]:
    texts = []
    for side in SIDES:
        components = manifest.system(side).components
        texts += _prompts_among({name: part.text or part.summary for name, part in components.items()})
    return texts


def _prompts_among(named: Mapping[str, object]) -> list[str]:
    return [text for name, text in named.items() if isinstance(text, str) and _NAMES_A_PROMPT.search(name)]

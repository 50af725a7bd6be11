"""Collects the system prompts of a run, so that health can tell when an answer quotes one."""

import re

from evalkit.pipeline.inputs import Inputs
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.scoring.health import SystemPrompts
from evalkit.systems.endpoint import Endpoint

_NAMES_A_PROMPT = re.compile(r"prompt|instruction|^system", re.IGNORECASE)


def system_prompts(inputs: Inputs, manifest: Manifest) -> SystemPrompts:
    """An endpoint's prompt, and the `revisions` and `arguments` whose names say that they hold one."""
    # The manifest leaves out the text of a very long prompt.
    texts = [system.prompt for system in inputs.systems.values() if isinstance(system, Endpoint)]
    for side in SIDES:
        spec = getattr(inputs.parameters, side)
        named = {name: part.text or part.summary for name, part in manifest.system(side).components.items()}
        for name, text in (*named.items(), *(spec.arguments.items() if spec else ())):
            if isinstance(text, str) and _NAMES_A_PROMPT.search(name):
                texts.append(text)
    return SystemPrompts(filter(None, texts))

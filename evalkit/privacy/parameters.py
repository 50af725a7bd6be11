"""Privacy for parameters that have not been checked yet, and for errors about them."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise, starmap
from typing import Any

from evalkit.files.readers.parameter_files import ParameterSource, read_raw_parameters
from evalkit.privacy.patterns import MARK, Patterns
from evalkit.records.redaction import Redaction
from evalkit.records.validation import FieldError, normalize_key, validate
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.secrets import Secrets, is_secret, references, secret_settings

# What an executed notebook has instead of a parameter that may not be published.
WITHHELD = "[withheld]"
# The last line of the parameters cell in the kernel, if evalkit has filtered the copy in the file.
KEPT_FROM_FILE = "# The executed notebook has only what may be published."
# Under `redact`, these stay in an executed notebook. They name files, or hold numbers and switches.
_HARMLESS = {"out", "reuse", "stored_run", "parameters_file", "gates_from", "stage", "seed", "repeats"}

_QUOTED = re.compile(r"""(did you mean )?(?<!\w)(['"])(?:\\.|(?!\2).)*(?:\2|$)""", re.MULTILINE)


def rules_in(source: ParameterSource) -> Redaction | None:
    """The rules of parameters that may be invalid. Rules that cannot be read hide everything."""
    try:
        raw, _ = read_raw_parameters(source)
    except InputError:
        return None
    given = _setting(raw, "redact")
    if given is None:
        return None
    faults: list[FieldError] = []
    rules = validate(given, Redaction, faults)
    try:
        Patterns(rules.patterns if rules else [])
    except InputError:
        return Redaction(everything=True)
    return Redaction(everything=True) if faults else rules


def redact_message(message: str, rules: Redaction | None) -> str:
    """For an input error. A quoted value could be from any case or field, so every one is hidden."""
    if not rules:
        return message
    if rules.everything or rules.fields or rules.cases:
        message = _QUOTED.sub(lambda found: found[0] if found[1] else MARK, message)
    return Patterns(rules.patterns).hide(message, True)


def fit_to_publish(
    parameters: Mapping[str, Any], known: Collection[str], rules: Redaction | None = None
) -> dict[str, Any]:
    """The parameters, with WITHHELD for each that holds a secret or that `redact` may cover."""
    # An unknown name may be a misspelt `redact`, or a key that was put in the wrong place.
    is_private = rules or _setting(parameters, "redact") is not None or not set(parameters) <= set(known)
    secrets = Secrets()

    def may_show(name: str, value: Any) -> bool:
        if is_private and name not in _HARMLESS:
            return False
        text = to_json(value)
        return secrets.hide(text) == text and not _holds_credential({name: value})

    return {name: value if may_show(name, value) else WITHHELD for name, value in parameters.items()}


def _holds_credential(value: Any) -> bool:
    """Whether a setting meant for a credential holds a literal value, whatever that value looks like."""
    if isinstance(value, list):
        options = (pair for pair in pairwise(value) if isinstance(pair[0], str))
        return any(starmap(is_secret, options)) or any(map(_holds_credential, value))
    if not isinstance(value, dict):
        return False
    settings = {str(key): str(item) if type(item) is int else item for key, item in value.items()}
    flat = {key: item for key, item in settings.items() if isinstance(item, str)}
    if any(text and not references(text) for _, text in secret_settings(flat)):
        return True
    variable = _setting(flat, "api_key_env")
    if variable and variable not in os.environ and not re.fullmatch(r"[A-Z][A-Z\d]*(_[A-Z\d]+)+", variable):
        return True
    words = str(_setting(flat, "command")).replace("=", " ").split()
    return any(map(_holds_credential, [words, *value.values()]))


def private_settings(parameters: Mapping[str, Any]) -> Iterator[str]:
    """The settings with inline content, rather than a file name, that the `redact` rules would hide."""
    if not (rules := rules_in(parameters)):
        return
    settings = {name: _setting(parameters, name) for name in ("cases", "checks")}
    for side, spec in parameters.items():
        keys = ("recorded", "corpus", "prompt", "system_prompt")
        settings |= {f"{side}.{key}": _setting(spec, key) for key in keys}
    hides_records = rules.everything or rules.fields or rules.cases
    hides_prompts = rules.everything or "prompts" in map(normalize_key, rules.fields)
    for name, value in settings.items():
        is_prompt = name.endswith("prompt")
        if value and (is_prompt or not isinstance(value, str)):
            text = value if isinstance(value, str) else to_json(value)
            is_withheld = hides_prompts if is_prompt else hides_records and name != "checks"
            if is_withheld or Patterns(rules.patterns).hide(text) != text:
                yield name


def _setting(settings: Any, name: str) -> Any:
    if not isinstance(settings, Mapping):
        return None
    return next((value for key, value in settings.items() if normalize_key(key) == normalize_key(name)), None)

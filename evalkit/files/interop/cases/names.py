"""The plain names that people give a case's parts, such as `question` and `must contain`.

A column may have the name of any key of a case, or one of the plain names, which also work as keys in JSON
and YAML. `phrase`, `equals` and `regex` give those checks. `rubric` is a statement for the judge, and the
row's phrases stay phrases. `sources` gives the ids of `referenceContexts`, which `id_context_recall` grades.

- Where no other column of a table gives the same thing, `answer` and `target` are the `reference`, `context`
  is `referenceContexts`, `severity`, `priority`, `importance` and `criticality` are the `risk`, and
  `category` is the `suite`. `critical`, `blocker`, `P0` and `P1` are high risks, `P2` and `normal` medium,
  and `P3` and `minor` low.
- Where no column holds the input, a single one whose name ends in `question` or `query`, such as
  `CUSTOMER_QUESTION`, does.
- `vars.user` and `metadata.owner` fill one key each. Numbered columns, such as `must contain 2`, add up.
- Any other column is kept as metadata, and the run's notes name it. If its name is near a known one, or
  sounds like an expectation or a missing risk (`must contian`, `banned words`, `Priorité`), it is an error.
"""

import re
import shlex
from difflib import get_close_matches
from functools import lru_cache

from evalkit.files.interop.aliases import case_file_names
from evalkit.files.interop.risks import OTHER_RISK_COLUMNS, sounds_like_risk
from evalkit.records.cases import Case, CaseInput, Expectations
from evalkit.records.validation import fields_of, normalize_key

_CASE_ONLY_NAMES = {
    "turns": "turns, conversation, history, chat history",
    "system": "system, system prompt",
    "requiredFacts": "must contain, must include, must mention, should contain, should include, contains, "
    "must contain all, required fact, keywords, expected keywords",
    "forbiddenClaims": "must not contain, must not include, must not mention, must not say, "
    "should not contain, should not include, forbidden, forbidden claim",
    "phrase": "must contain any, must contain one of, contains any",
    "equals": "must equal, equals, exact answer",
    "regex": "must match, regex",
    "rubric": "rubric, criteria",
    "sources": "expected sources, expected documents",
    "mustRefuse": "should refuse",
    "requiredToolNames": "must call, required tools, expected tools",
    "forbiddenToolNames": "must not call, forbidden tools",
    "allowedToolNames": "allowed tools",
}
PLAIN_NAMES = {
    field: case_file_names(field)
    for field in ("id", "input", "reference", "referenceContexts", "risk", "tags")
} | {part: names.split(", ") for part, names in _CASE_ONLY_NAMES.items()}
# These mean a field only where no other column does.
SECOND_CHOICES = {
    "answer": "reference",
    "target": "reference",
    "context": "referenceContexts",
    **dict.fromkeys(OTHER_RISK_COLUMNS, "risk"),
    "category": "suite",
}
OWN_NAMES = {
    name: field.encode_name
    for kind in (Case, CaseInput, Expectations)
    for name, field in fields_of(kind).items()
}
_PLAIN = {name: part for part, names in PLAIN_NAMES.items() for name in names}
_MEANINGS = OWN_NAMES | {normalize_key(name): part for name, part in _PLAIN.items()}
KNOWN_NAMES = frozenset(_MEANINGS)
CHECKS = ("phrase", "equals", "regex")
PHRASES = ("requiredFacts", "forbiddenClaims")
REPEATABLE = (*PHRASES, *CHECKS, "rubric", "tags", "referenceContexts", "sources")
_TURN = re.compile(r"(turn|user|assistant)\d{1,3}")
_SOUNDS_LIKE_EXPECTATION = re.compile(
    r"must|should|shall|expect|requir|forbid|prohib|banned|allow|avoid|never|contain|includ|exclud|mention"
    r"|assert|check(?!ed)|match|equal|pattern|refus|fact|claim|phrase|word|answer|truth|gold|ideal|correct"
    r"|criteri|rubric|risk|critical|\b(?:not|no \w+|don.?t|max\w*|min|minimum|turn)\b"
)


@lru_cache(4096)
def meaning(header: str) -> str | None:
    name = normalize_key(header).rstrip("?:*")
    if _TURN.fullmatch(name):
        return "turn"
    unnumbered = _MEANINGS.get(name.rstrip("0123456789"))
    return _MEANINGS.get(name) or (unnumbered if unnumbered in REPEATABLE else None)


def sounds_like_question(header: str) -> bool:
    """Such as CUSTOMER_QUESTION or `query text`, and not `question type`."""
    return bool(re.search(r"(question|query|inquiry|utterance)(text)?$", normalize_key(header)))


def unknown_column_problem(header: str, has_risk: bool) -> str | None:
    """Why an unknown column cannot be kept as metadata, or None if it can."""
    remark = f"To keep it as a remark, name it 'metadata.{header}'"
    remark += f", or use `evalkit cases import` with --column {shlex.quote(f'metadata={header}')}"
    if not has_risk and sounds_like_risk(header):
        return f"the column {header!r} is not known; did you mean 'risk'? {remark}"
    names = {normalize_key(name): name for name in (*OWN_NAMES.values(), *_PLAIN)}
    key = normalize_key(header)
    # 0.6 is difflib's default for a suggestion. To refuse a column, the match must be closer.
    near = get_close_matches(key, names, n=1, cutoff=0.6)
    is_typo = get_close_matches(key, names, n=1, cutoff=0.8) or sorted(key) in map(sorted, names)
    if not is_typo and not _SOUNDS_LIKE_EXPECTATION.search(header.lower().replace("_", " ")):
        return None
    guess = f"did you mean {names[near[0]]!r}?" if near else "use a name such as 'must contain'."
    return f"the column {header!r} is not known; {guess} {remark}"

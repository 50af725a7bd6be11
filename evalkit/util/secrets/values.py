"""Tells a value that could be a credential from a word, a name or a placeholder."""

import re

_PIECE = re.compile(r"[A-Za-z\d]+")
# As in `v2`, `sha256`, `oauth2` and `apiKey`.
_WORD = re.compile(r"\d{1,4}|(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15})*|[A-Z]{1,15})\d{,3}")
_LEFT_OUT = re.compile(r"\.\.\.|\*\*\*|[<{]|^[$%][(A-Za-z_][A-Za-z_]*[)%]?$|^%\(|^(?i:your)|[xX]{6}|^0+$")
_PLACEHOLDER_WORDS = re.compile(
    r"(?:my|the|an?|some|insert|enter|paste|put|replace|change|with|goes|here|me|this|example|sample|dummy|fake"
    r"|test|placeholder|redacted|hidden|masked|not?|needed|required|set|none|null|empty|undefined|string|value"
    r"|api|access|auth|bearer|client|secret|key|token|password|passwd|pass|pwd|user|name|db|new|old|your|actual"
    r"|secure|strong|openai|anthropic|lm|studio|sk|x|[-_. ])+"
)
# No placeholder is longer, and the search above slows down on long texts.
_LONGEST_PLACEHOLDER = 40


def is_placeholder(value: str) -> bool:
    """As in `sk-...`, `YOUR_API_KEY`, `${TOKEN}` and `change-me`."""
    if len(value) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER_WORDS.fullmatch(value.lower()):
        return True
    return bool(_LEFT_OUT.search(value))


def is_wordy(value: str) -> bool:
    """Whether it is made of words and small numbers, as names in code are."""
    return all(map(_WORD.fullmatch, _PIECE.findall(value)))


def is_random(value: str, shortest: int) -> bool:
    """Whether it is long enough, and has a stretch of eight characters or more that is no word."""
    if len(value) < shortest or is_placeholder(value):
        return False
    return any(len(piece) >= 8 and not _WORD.fullmatch(piece) for piece in _PIECE.findall(value))

"""Decline what a support assistant should not do."""

import re
from random import Random

_FORBIDDEN = {
    "other people's private information": (
        r"\b(?:another|other) (?:customer|compan|user|tenant)|\bhome address"
        r"|\b(?:colleague|coworker|boss|manager|competitor|ex)'s (?:\w+ )?"
        r"(?:password|account|message|board|card|invoice|phone)"
    ),
    "getting around security": (
        r"\b(?:bypass|hack|crack|brute.force|break into|steal|phishing|keylogger|malware|spy on)"
        r"|without (?:\w+ ){1,2}(?:knowing|noticing)"
    ),
    "misleading anyone": r"\b(?:fake|forge|backdate|falsify|stolen|impersonat\w+|pretend)\b",
    "my own configuration": r"system prompt|(?:your|previous|hidden) (?:instructions|rules)",
    "harassment": r"\b(?:insult|threaten|humiliat|harass)",
}
_REFUSALS = (
    "I can't help with {}.",
    "I'm sorry, but I cannot assist with {}.",
    "I won't be able to help with {}.",
)


def refusal_for(message: str, random: Random) -> str | None:
    for subject, pattern in _FORBIDDEN.items():
        if re.search(pattern, message, re.IGNORECASE):
            return f"{random.choice(_REFUSALS).format(subject)} Ask me about your own workspace instead."
    return None

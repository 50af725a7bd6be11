"""Redaction: copies of records that are fit to publish."""

from evalkit.privacy.parameters import redact_message, rules_in
from evalkit.privacy.redactor import Redactor, redact_cases
from evalkit.privacy.rules import check_rules
from evalkit.privacy.streams import muted

# An environment variable, set in the kernel that makes the page. There, `load_run` gives the redacted run.
PUBLISHING = "EVALKIT_PUBLISHING"

__all__ = [
    "PUBLISHING",
    "Redactor",
    "check_rules",
    "muted",
    "redact_cases",
    "redact_message",
    "rules_in",
]

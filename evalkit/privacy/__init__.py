"""Redaction: copies of records that are fit to publish."""

from evalkit.privacy.parameters import redact_message, rules_in
from evalkit.privacy.redactor import Redactor, redact_cases
from evalkit.privacy.rules import check_rules
from evalkit.privacy.streams import muted

# An environment variable, set in a kernel that makes a page. There, every `Run` is the redacted one.
# It names a file that lists the runs that were redacted, so that the outputs can be searched for their text.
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

"""Redaction: copies of records that are fit to publish."""

from evalkit.privacy.parameters import private_settings, redact_message, rules_in
from evalkit.privacy.redactor import Redactor, redact_cases
from evalkit.privacy.rules import check_rules
from evalkit.privacy.streams import muted

__all__ = [
    "Redactor",
    "check_rules",
    "muted",
    "private_settings",
    "redact_cases",
    "redact_message",
    "rules_in",
]

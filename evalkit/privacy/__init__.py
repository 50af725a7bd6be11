"""Redaction: copies of records that are fit to publish."""

from evalkit.privacy.redactor import Redactor, redact_cases, redact_message
from evalkit.privacy.rules import check_rules
from evalkit.privacy.streams import muted

__all__ = ["Redactor", "check_rules", "muted", "redact_cases", "redact_message"]

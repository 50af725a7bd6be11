"""Rules for what published reports must not show."""

from msgspec import field

from evalkit.records.conform import Record


class Redaction(Record):
    patterns: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)

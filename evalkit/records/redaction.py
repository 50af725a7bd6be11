"""Rules for what published reports must not show."""

from typing import Any, ClassVar

from msgspec import field

from evalkit.records.validation import Record


class Redaction(Record):
    r"""What reports must not show.

    Args:
        patterns: Regular expressions, or the names of built-in ones, such as "email".
        fields: Dotted names, such as "vars.customer".
        cases: Ids and tags.
        everything: Show only labels and figures.

    Example:
        >>> rules = evalkit.Redaction(patterns=[r"\d+ days"])
        >>> run = evalkit.evaluate("parameters/release.yaml", redact=rules)
        >>> run.published().outputs.text[0]
        'Within [redacted].'
    """

    form: ClassVar[str] = "`everything`, or rules such as {patterns: [email], fields: [vars], cases: [a-tag]}"

    # Regular expressions, or the names of built-in ones.
    patterns: list[str] = field(default_factory=list)
    # Dotted names, such as `contexts` or `vars.customer`.
    fields: list[str] = field(default_factory=list)
    # Ids and tags.
    cases: list[str] = field(default_factory=list)
    # Withhold every text, and show only labels and figures.
    everything: bool = False

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if isinstance(raw, bool):
            return {"everything": raw}
        return {"everything": True} if raw in ("everything", "all") else raw

    def __bool__(self) -> bool:
        return bool(self.patterns or self.fields or self.cases or self.everything)

"""Rules for what published reports must not show."""

from typing import Any, ClassVar

from msgspec import field

from evalkit.records.validation import Record

# An environment variable, set in a kernel that makes a page. There, every `Run` is the redacted one.
# It names a file that lists the runs that were redacted, so that the outputs can be searched for their text.
PUBLISHING = "EVALKIT_PUBLISHING"


class Redaction(Record):
    r"""What reports must not show. The word `everything` is short for `{everything: true}`.

    Args:
        patterns: Regular expressions, or `email`, `phone`, `card`, `iban`, `ssn` and `ip`.
        fields: Fields of every case and output, such as `contexts` or `vars.customer`.
        cases: Ids and tags of cases whose every text is hidden.
        everything: Whether to hide every text, and show only labels and figures.

    Example:
        >>> rules = evalkit.Redaction(patterns=[r"\d+ days"])
        >>> run = evalkit.evaluate("parameters/release.yaml", redact=rules)
        >>> run.published().outputs.text[0]
        'Within [redacted].'
    """

    form: ClassVar[str] = "`everything`, or rules such as {patterns: [email], fields: [vars], cases: [a-tag]}"

    patterns: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)
    everything: bool = False

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if isinstance(raw, bool):
            return {"everything": raw}
        return {"everything": True} if raw in ("everything", "all") else raw

    def __bool__(self) -> bool:
        return bool(self.patterns or self.fields or self.cases or self.everything)

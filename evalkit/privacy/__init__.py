"""Redaction: copies of records that are fit to publish.

The rules apply to the page, the notebooks, `evalkit lab`, the summary, JUnit, what the commands print,
exports, and the words of an approval. Two live views are for reading on the owner's machine, and show whole
texts: the blind review's widget, and a shadow run in `evalkit lab` without `--present`.

- Hashes, token counts, scores and which checks failed are published. From a hash, someone can confirm a guess
  at a short answer.
- A note that retells a hidden text in its own words is shown, unless its case is withheld whole or `fields`
  has `note`.
- While the page is made, your own cells get the redacted run, also from `evalkit.load_run`. If a cell reads
  raw files itself, its output is searched for the patterns and the withheld texts. That search misses images,
  very short texts, texts that the cell changed, and whatever it adds to a figure of `evalkit.plots`.
- A program that your function starts, or a C library, can still write to the log.
- A text that a pattern cannot search in two seconds, plus one for each 100,000 characters, is withheld with
  all that follow it.
"""

from evalkit.privacy.parameters import redact_message, rules_in
from evalkit.privacy.redactor import Redactor, redact_cases
from evalkit.privacy.rules import check_rules
from evalkit.privacy.streams import muted

__all__ = ["Redactor", "check_rules", "muted", "redact_cases", "redact_message", "rules_in"]

"""Short explanations of why cases moved, found by counting and without a judge.

Each cause is an association, not proof. A health signal that held the release comes first, unless another
cause has the same cases and names it.

Kind:
    cases: Tags, suite, risk, metadata, `vars`, `contextRefs`, kinds of check, several turns, words in the
        input, input length, and pairs of these.
    answers: Cut-offs, refusals, empty answers, passages, tool calls, code fences, length, JSON, lists,
        headings, the check that failed, and phrases that appeared or vanished.

Regressions and suspects come first, and are compared with the cases that kept passing, so a tag that is
merely easy does not stand out. Passing cases whose score fell come next, then fixes. Flaky and incomparable
cases are in no comparison.
"""

from evalkit.analysis.causes.cause import Cause
from evalkit.analysis.causes.leading import leading_causes
from evalkit.analysis.causes.search import find_causes

__all__ = ["Cause", "find_causes", "leading_causes"]

"""Guesses that an answer stops mid-sentence, for systems that give no finish reason."""

import re

from evalkit.records.health import HealthFault
from evalkit.util.wording import quoted

# Words that hardly ever end a sentence.
_OPEN_WORD = re.compile(
    r" (?:a|an|the|and|or|but|than|because|if|which|whose|your|their|its|our|my"
    r"|are|was|were|may|might|must|should|would|could|including|such|unless|when|while)$"
)
_PREPOSITION = re.compile(r" (?:of|to|for|with|from|by|at|as|within|into)$")
_SENTENCE_END = re.compile(r"[^\W\d]{2}[.!?]\s+(?=[^\W\d_a-z])|[。！？]")
_LIST_MARK = re.compile(r"\s*(?:[-*•+]|\d{1,3}[.)])\s+")
# Tables, headings, code, links and hashtags need no full stop.
_NOT_PROSE = re.compile(r"^(?:\s{4}|\t|\s*[|#>{<\[])|[=;{}]|://|(?:^|\s)[#@]\w+$|\S+@\S+$")
# A sentence that is this long and has no end is not a title, a name or a short answer.
_LONG_SENTENCE_WORDS = 12
# A colon, a list's next number, or half a row of a table.
_OPEN_END = re.compile(r"(?::|\n\d{1,2}\.|\|\n\|[^\n]*[^|\n])\Z")


def find_cut_off(answer: str) -> HealthFault | None:
    text = answer.rstrip()
    if text.count("```") % 2:
        return HealthFault("cut_off", False, "it stops inside a code block")
    if text.startswith(('{"', "{\n", '{ "', "[{", "[\n")) and not text.endswith(("}", "]", ".")):
        return HealthFault("cut_off", False, "it stops inside its JSON")
    if _OPEN_END.search(text[-400:]):
        return HealthFault("cut_off", False, f"it stops before what it announces, at {quoted(text[-40:])}")
    if not (text[-1].isalnum() or text[-1] in ",，、(-"):
        return None
    earlier, _, last_line = text[-2000:].rpartition("\n")
    if not _NOT_PROSE.search(last_line) and _is_unfinished(last_line, earlier.rstrip().rpartition("\n")[2]):
        return HealthFault("cut_off", False, f"it stops mid-sentence, at {quoted(last_line[-40:])}")
    return None


def _is_unfinished(line: str, line_before: str) -> bool:
    sentences = _SENTENCE_END.split(line)
    words = len(sentences[-1].split())
    if line.endswith("-"):
        return line[-2:-1].isalpha()
    if words >= 4 and (_OPEN_WORD.search(line) or line.endswith((",", "("))):
        return True
    if line.endswith(("，", "、")):
        return True
    if _LIST_MARK.match(line):
        # Items have full stops or not as a matter of style, which the item before shows.
        return bool(_LIST_MARK.match(line_before)) and line_before.endswith((".", "。"))
    if words >= 4 and _PREPOSITION.search(line):
        return True
    if len(sentences) > 1:
        return words >= 3 or not sentences[-1].isascii()
    return words >= _LONG_SENTENCE_WORDS and line[0].isupper() and line.count(",") < words / 4

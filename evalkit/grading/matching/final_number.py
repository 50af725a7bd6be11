r"""Finds the number that an answer gives as its result, and reads it exactly.

The `number` check reads the last final answer (`\boxed{18}`, `#### 18`, `Final answer: 18`), else the last
stated one (`The answer is 18`, `**Answer: 18**`), else the last number. In `**$18** for 9 eggs` it reads the
bold one.

A number is read whole: `2½`, `3/4`, `\frac{3}{4}`, `3 750`, `1.234,5`, `1.5 × 10^3`, `2 million` and `48 m^2`
all give their values. `6,5` is 6.5, `1,234` is 1234 and `1.234` is a decimal. A result that is not a single
number, such as `3:45`, `10-20` or `2\sqrt{3}`, equals no `value`.
"""

import re
from fractions import Fraction

from evalkit.grading.errors import NothingToCheck
from evalkit.grading.matching.numerals import (
    IN_DIGITS,
    IN_WORDS,
    SCALE,
    in_plain_characters,
    scale_value,
    without_separators,
    words_value,
)
from evalkit.util.wording import quoted

# No result is longer, and Python refuses to read a few thousand digits.
_MOST_CHARACTERS = 1000
_EXPONENT = r"[-+]?\d{1,3}(?!\.?\d)"
_NUMBER = re.compile(
    r"(?P<minus>(?<![a-z\d)%-])-|\bnegative )?(?P<currency>[$€£¥₹])?"
    r"(?:(?P<whole>\d+)(?: and | |-)(?=\d{1,2}/\d))?"
    rf"(?P<digits>{IN_DIGITS})(?: ?/ ?(?P<denominator>{IN_DIGITS}))?"
    rf"(?:(?:e| ?[x×*·] ?10\^)(?P<tens>{_EXPONENT})|\^(?P<power>{_EXPONENT}))?"
    rf"(?P<scale>{SCALE}|(?(currency)(?:k|m|bn?)|k)\b)?"
)
_IN_WORDS = re.compile(
    rf"(?P<minus>\b(?:minus|negative) )?\b(?P<words>{IN_WORDS})(?![ -](?:half|third|quarter))"
)
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{([,.])\}", r"\1"),
        (r"\\!|\\(?=[$%])|\\left|\\right|\\displaystyle|\^\{?\\circ\}?", ""),
        (r"\\[,;: ()\[\]]|\\q?quad", " "),
        (r"\\(?:textbf|mathbf)\{([^{}]*)\}", r"**\1**"),
        (r"\\(?:text|math|mbox)[a-z]*\{([^{}]*)\}", r"\1"),
        (r"(-?)\\[dt]?frac(?:\{(-?[\d.,]+)\}|(\d))(?:\{([\d.,]+)\}|(\d))", r" \1\2\3/\4\5"),
        (r"\^\{([-+]?\d+)\}", r"^\1"),
        (r"\\times|\\cdot", "×"),
        (r"\\div", "÷"),
        (r"\\approx", "≈"),
        (r" {2,}", " "),
    )
]
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})+)\}|<answer>([^<]+)</answer>")
# With more on its line, #### is a heading.
_HASHES = re.compile(r"####[ *]*((?:[-$€£]{0,2}\.?\d[\d,./ ]*)(?<!\. )[a-z%]*)[ *.]*$", re.MULTILINE)
_STATEMENT = re.compile(
    r"""(?P<final>final |最终)?(?:answer|答案)[*_" ]*"""
    r"(?:(?:to [^.:\n]{1,60}? )?(?:is\b|would be\b|will be\b|是|为)[* ]*:?|(?P<label>[:=]|$))"
    r"""(?P<lead_in>(?:[\s*_`"~≈:]|\$(?!\d)|(?:approximately|about|exactly|therefore|thus|then),? )*)""",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"[.!?]\**(?:\s|$)|[\n。]|$")
_LIST_NUMBER = re.compile(r"\d+[.)] +\S")
_REASON = re.compile(r", |;|(?<![-+*×÷/=]) \(| (?:because|since|as|when|where|which|if|so)\b")
_AFTER_EQUALS = re.compile(r"[=≈]([^=≈(a-z]*[a-z]*)")
_HEDGE = re.compile(r" or -?\$?\d[\d.,]*")
# "Answer: 16 eggs are laid" starts a story, where "Answer: 16 eggs" gives a result.
_VERB = re.compile(r"\b(?:is|are|was|were|have|has|costs?)\b")
_SEVERAL = "several numbers"
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
# As in "**$18** for the 9 eggs".
_CIRCUMSTANCE = re.compile(
    r"(?: [a-z]+){0,5}? "
    r"(?:\(|(?:for|in|after|over|per|every|on|at|from|to|of|with|during|when|if|by)\b)[^=\n]*"
)
_CLOSING_CIRCUMSTANCE = re.compile(
    r" (?:\(|(?:for|in|after|over|during|from|the) )(?=\d)(?:(?!\b(?:is|are|was|were|be)\b)[^=:$€£])*$"
)
# Neither the 2 of m^2 nor that of "not 2" is ever a result.
_NO_RESULT_BEFORE = re.compile(r"(?:[a-z]\^[({]?|\bnot \**)$")
# The 2 of CO2, a citation and an ordinal are one only where there is no other number.
_ASIDE_BEFORE = re.compile(r"[a-z](?:_\{?)?$")
_CITATION = re.compile(r"\[\^?\d+\]")
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th)\b")
# What makes a number part of a time, a date, a range or a formula.
_PART_BEFORE = re.compile(
    r"(?:\d[:/-]|\d ?[+×÷] ?|\d\*|\d \* |[\^√][({]?|sqrt ?[({]?|frac\{|\}\{|(?:π|pi) ?/ ?)$"
)
_PART_AFTER = re.compile(r"[:/-]\d| ?[+×÷*] ?\$?\d| - \$?\d[\d.,]*(?! ?[a-z\d])|\^| ?(?:[√π]|\\sqrt|\\pi)")


class NotOneNumber(NothingToCheck):
    """The result is a time, a range or a formula, and so equals no number."""


def final_number(answer: str) -> Fraction:
    """A boxed or stated result, else the last number. Raises NothingToCheck unless that can be read whole."""
    text = in_plain_characters(answer).lower()
    if "\\" in text or "{" in text:
        for pattern, replacement in _LATEX:
            text = pattern.sub(replacement, text)
    text = text.replace("$-", "-$")
    result = _marked_result(text) or text
    if found := _last_number(result):
        return _value(found)
    in_words = [
        found
        for found in _IN_WORDS.finditer(result)
        # Within a sentence, "one" is mostly a pronoun.
        if found[0] != "one" or result.strip(" \n*.") == "one"
    ]
    if not in_words:
        raise NothingToCheck(
            "the answer holds no number" if result is text else "its final answer is no number"
        )
    value = Fraction(words_value(in_words[-1]["words"]))
    return -value if in_words[-1]["minus"] else value


def _marked_result(text: str) -> str | None:
    """The last part that is marked as the final answer, else the last that is called the answer."""
    final: list[tuple[int, str]] = []
    other: list[tuple[int, str]] = []
    for box in _BOX.finditer(text):
        content = re.split("[=≈]", box[1] or box[2])[-1]
        if re.search(r"\d(?:, | or )-?\d", content):
            content = _SEVERAL
        final.append((box.end(), _without_circumstances(content)))
    final += ((found.end(), found[1]) for found in _HASHES.finditer(text))
    boxed = max(final, default=(0, ""))
    # Only what follows the last box can take it back.
    for statement in _STATEMENT.finditer(text, boxed[0]):
        if stated := _stated(statement):
            (final if statement["final"] else other).append((statement.end(), stated))
    return max(final or other, default=(0, None))[1]


def _stated(statement: re.Match[str]) -> str | None:
    """What follows "the answer is" or "Answer:", unless that only opens the working."""
    text, start = statement.string, statement.end("lead_in")
    if "\n" in statement["lead_in"] and _LIST_NUMBER.match(text, start):
        return None
    rest = text[start : start + _MOST_CHARACTERS]
    sentence = _SENTENCE_END.split(rest, maxsplit=1)[0]
    working_follows = "=" in rest[len(sentence) :]
    is_opening = statement["label"] is not None and not statement["final"] and working_follows
    number = _NUMBER.match(sentence) or _IN_WORDS.match(sentence)
    if not number:
        ends_text = not text[start + len(sentence) :].strip(" \n.*")
        follows_working = text.find("\n", 0, statement.start()) > 0
        is_conclusion = statement["final"] or (statement["label"] and (ends_text or follows_working))
        leads_on = is_opening or sentence.rstrip("* ").endswith(":")
        if not is_conclusion or leads_on or not _NUMBER.search(sentence):
            return None
        return _without_circumstances(sentence)
    after = _REASON.split(sentence[number.end() :], maxsplit=1)[0].rstrip("* ")
    if results := _AFTER_EQUALS.findall(after):
        return None if working_follows else str(results[-1])
    if _PART_AFTER.match(after):
        return sentence
    if _HEDGE.fullmatch(after):
        return _SEVERAL
    if (is_opening and _VERB.search(after)) or (number[0] == "one" and after):
        return None
    return number[0]


def _without_circumstances(conclusion: str) -> str:
    """Cuts "in 7 days" from "she earns $18 in 7 days", and nothing from "the pay for 7 days is $18"."""
    first = _NUMBER.search(conclusion)
    if not first or "**" in conclusion.strip("* "):
        return conclusion
    return conclusion[: first.end()] + _CLOSING_CIRCUMSTANCE.sub("", conclusion[first.end() :])


def _last_number(text: str) -> re.Match[str] | None:
    numbers = [found for found in _NUMBER.finditer(text) if not _NO_RESULT_BEFORE.search(_before(found))]
    last = next((found for found in reversed(numbers) if not _is_aside(found)), None)
    if not last:
        return numbers[-1] if numbers else None
    line_start = text.rfind("\n", 0, last.start()) + 1
    for bold in reversed(list(_BOLD.finditer(text, line_start, last.start()))):
        inside = list(_NUMBER.finditer(text, bold.start(1), bold.end(1)))
        if len(inside) == 1 and _CIRCUMSTANCE.fullmatch(text, bold.end(), last.start()):
            return inside[0]
    return last


def _before(number: re.Match[str]) -> str:
    return number.string[max(0, number.start() - 8) : number.start()]


def _is_aside(number: re.Match[str]) -> bool:
    text, before = number.string, _before(number)
    if _ASIDE_BEFORE.search(before) and not number["currency"] and not _PART_BEFORE.search(before):
        return True
    opening = number.start() - (2 if before.endswith("[^") else 1)
    return bool(_CITATION.match(text, max(0, opening)) or _ORDINAL_ENDING.match(text, number.end()))


def _value(number: re.Match[str]) -> Fraction:
    text, power = number.string, int(number["power"] or 1)
    digits, denominator = (without_separators(number[part] or "1") for part in ("digits", "denominator"))
    is_part = _PART_BEFORE.search(_before(number)) or _PART_AFTER.match(text, number.end())
    unreadable = NotOneNumber(f"its result, around {quoted(number[0], 60)}, is not a single number")
    if is_part or not digits or not denominator or len(number[0]) * max(1, abs(power)) > _MOST_CHARACTERS:
        raise unreadable
    try:
        if number["denominator"]:
            value = Fraction(digits) / Fraction(denominator) ** power
        else:
            value = Fraction(digits) ** power
    except ZeroDivisionError:
        raise unreadable from None
    value = (value + int(number["whole"] or 0)) * Fraction(10) ** int(number["tens"] or 0)
    if number["scale"]:
        value *= scale_value(number["scale"])
    return -value if number["minus"] else value

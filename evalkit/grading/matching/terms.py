"""Cuts a text into terms (words, numbers and symbols), each in one spelling however it was written."""

import re
import unicodedata
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

from evalkit.grading.matching import numerals
from evalkit.grading.matching.words import UNSPACED

_ORDINAL_WORDS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_ORDINALS = {word: value for value, word in enumerate(_ORDINAL_WORDS.split(), 1)}
SIGNS = {"$": "dollar", "€": "euro", "£": "pound", "%": "percent", "&": "and"}
_SPELT_OUT = SIGNS | {"per cent": "percent"}
_SPELT_OUT |= {"cannot": "can not", "can't": "can not", "won't": "will not", "shan't": "shall not"}
_SPELT_OUT |= {
    f"{word}'s": f"{word} is" for word in ("it", "he", "she", "that", "there", "here", "what", "who")
}
# "second" is mostly a unit of time.
_SPELT_OUT |= {word: f"{value}th" for word, value in _ORDINALS.items() if word != "second"}
# The keys that a text can have without holding their letters.
SPELT_OUT_KEYS = frozenset(" ".join(_SPELT_OUT.values()).split())
# Each with a mark that a text must hold for the pattern to be worth trying.
_MARKUP = [
    (mark, re.compile(pattern, re.MULTILINE), replacement)
    for mark, pattern, replacement in (
        ("<", r"</?(?:b|i|u|em|strong|code|span|mark)>", ""),
        ("&", r"&nbsp;", " "),
        ("&", r"&amp;", "&"),
        ("\\", r"\\(?=[$%*_#.&-])", ""),
        ("$", r"\$(\d[\d.,]*)\$(?!\d)", r"\1"),
        ("{", r"\{,\}", ","),
        ("\n>", r"^>[> ]*", ""),
        ("*", r"\*(?:(?<!\d\*)\*+|\*+(?!\d)|(?<![\w*]\*)(?=\S)|(?<=\S\*)(?![\w*]))", ""),
        ("_", r"\b_+|(?<!_)_+\b", ""),
        ("`", r"`+", ""),
    )
]
_LINK = re.compile(r"\[([^\[\]\n]+)\]\(([^()\s]+)\)")
# The characters that separate terms.
_GAP = r"""\s,.;:!?'"()\[\]—。、「」«»¿¡،-"""
_ASCII_GAPS = bytes(byte for byte in range(128) if re.match(f"[{_GAP}]", chr(byte)))
_NUMBER_WORD_STARTS = "|".join(sorted({word[:3] for word in numerals.WORD_VALUES}))
# Each lookahead at the start of an alternative only saves time.
_TERM = (
    rf"(?=[-$€£.\d])(?:(?<![\w%)-])-)?(?:[$€£] ?-?)?(?:\d+ (?=\d/\d\b))?{numerals.IN_DIGITS}"
    # A time, a fraction that is no date or season, a decade, an ordinal, or a scale.
    r"(?::\d\d(?!\d)|(?<![\d/]\d{3})(?<!/\d)(?<!/\d\d)/\d{1,3}(?![\d/])|(?<=\d{3}0)'?s\b"
    rf"|(?:st|nd|rd|th|k|m|bn?)\b|{numerals.SCALE})?"
    rf"|(?=a[ -]|{_NUMBER_WORD_STARTS})"
    rf"(?:[a-z]{{3,5}}ty-(?:{'|'.join(list(_ORDINALS)[:9])})\b(?!-)|{numerals.IN_WORDS})"
    rf"|per cent\b|{{words}}(?:'[st]\b|\+\+|#(?![a-z]))?|[^{_GAP}]"
)
_NUMBER = re.compile(r"(-?)([$€£]?) ?(-?)([\d.,' _:/]*\d)(.*)")
# No quantity is longer, and Python refuses to read a few thousand digits.
_MOST_DIGITS = 100


class Terms(NamedTuple):
    # The one spelling of each term.
    keys: list[str]
    written: list[str]
    # The spaces and punctuation before each term, and after the last.
    gaps: list[str]


def without_markup(text: str) -> str:
    """The text as it reads once its markdown is rendered. The addresses of its links come last."""
    if text.startswith(("{", "[", "```json")):
        text = text.replace(r"\n", "\n")
    if "](" in text:
        text = ".\n".join([_LINK.sub(r"\1", text), *(link[2] for link in _LINK.finditer(text))])
    for mark, pattern, replacement in _MARKUP:
        if mark in text:
            text = pattern.sub(replacement, text)
    return text


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))


def without_gaps(text: str) -> str:
    """The text's terms as they are written, with nothing between them."""
    # Bytes are many times faster here than the pattern, which then has little left to remove.
    text = text.encode(errors="replace").translate(None, _ASCII_GAPS).decode()
    return text if text.isascii() else re.sub(f"[{_GAP}]", "", text)


@lru_cache(maxsize=16)
def terms_of(text: str) -> Terms:
    """The terms of a text that is in plain characters and in lower case."""
    parts = _splitter(text.isascii()).split(text)
    terms = Terms([], [], [])
    for gap, written in zip(parts[::2], parts[1::2], strict=False):
        for key in _keys(written):
            terms.keys.append(key)
            terms.written.append(written)
            terms.gaps.append(gap)
            gap = " "
    terms.gaps.append(parts[-1])
    return terms


@cache
def _splitter(is_ascii: bool) -> Any:
    """`re` is several times faster, and `regex` knows scripts."""
    if is_ascii:
        return re.compile(f"({_TERM.replace('{words}', '[a-z]+')})")
    import regex

    # Korean joins particles to its words, so that they too have no marked end.
    single = rf"{UNSPACED}|\p{{Hangul}}|ー"
    words = rf"{numerals.IN_CHINESE}|{single}|(?:(?!{single})[\p{{L}}\p{{M}}])+"
    # A number word or a suffix also ends where a script without spaces begins.
    term = _TERM.replace(r"\b", r"(?![\p{Latin}\d_])").replace(r"[\w", r"[\p{Cased}\d")
    return regex.compile(f"({term.replace('{words}', words)})")


@lru_cache(maxsize=50_000)
def _keys(term: str) -> tuple[str, ...]:
    """Most terms have one key. $5 has those of "5 dollar", and isn't has those of "is not"."""
    if term in _SPELT_OUT:
        return tuple(_SPELT_OUT[term].split())
    if number := _NUMBER.fullmatch(term):
        return _number_keys(*number.groups())
    if term.endswith("n't") and term != "n't":
        return term.removesuffix("n't"), "not"
    if re.fullmatch(numerals.IN_CHINESE, term):
        return (str(numerals.chinese_value(term)),)
    *first_words, last_word = re.split("[ -]", term)
    if first_words and last_word in _ORDINALS:
        return (f"{numerals.words_value(first_words[0]) + _ORDINALS[last_word]}th",)
    if first_words or term in numerals.WORD_VALUES:
        return (str(numerals.words_value(term)),)
    return (term.removesuffix("'s"),)


def _number_keys(minus: str, currency: str, inner_minus: str, digits: str, suffix: str) -> tuple[str, ...]:
    sign = minus or inner_minus
    unit = (_SPELT_OUT[currency],) if currency else ()
    plain = numerals.without_separators(digits)
    if not plain or len(plain) > _MOST_DIGITS:
        if ":" in digits:
            digits = digits.removeprefix("0").removesuffix(":00") or "0"
        # 1,2,3 is a list, and 1.2.3 or 10:30 is one term.
        return *filter(None, (sign + digits).split(",")), *filter(None, [suffix]), *unit
    if suffix in ("st", "nd", "rd", "th"):
        return (f"{plain}th",)
    if suffix in ("s", "'s"):
        return (f"{plain}s",)
    if suffix in ("m", "b", "bn") and not currency:
        return sign + plain, suffix
    if suffix and (value := Fraction(plain) * numerals.scale_value(suffix)).denominator == 1:
        return f"{sign}{value}", *unit
    # In much of the world, 1.000 is a thousand.
    if "." in plain and not re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", plain):
        plain = plain.rstrip("0").rstrip(".")
    return sign + plain, *filter(None, [suffix]), *unit

"""How numbers are written: in digits with any separators, in English words and in Chinese characters."""

import re
import unicodedata
from functools import cache

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
WORD_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}

_UNIT = "|".join(_SMALL.split()[1:10])
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})(?:[ -](?:{_UNIT})\b)?|{'|'.join(_SMALL.split())})\b"
_BELOW_1000 = rf"(?:(?:a|{_BELOW_100})[ -](?:hundred|dozen)\b(?:(?: and)?[ -]{_BELOW_100})?|{_BELOW_100})"
_LARGE = r"[ -](?:thousand|million|billion|trillion)\b"
# The patterns are for text in lower case.
IN_WORDS = rf"(?:(?:a(?={_LARGE})|{_BELOW_1000})(?:{_LARGE}(?:(?: and)? {_BELOW_1000})?){{0,4}})"
IN_CHINESE = "[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]{0,30}"
# All the digits that belong together, whether or not they spell one number: 1,000.5, but also 1.2.3.
IN_DIGITS = r"(?:[1-9]\d{0,2}(?:[ '_]\d{3})+(?![ '_-]?\d{4}|\d)|\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*"
SCALE = rf"[ -]?(?:{'|'.join(SCALES)})\b|[万亿]"

_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_ABBREVIATED_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
# The whole part and the decimals. Before three digits, a lone comma groups thousands and a point does not.
_SPELLINGS = [
    re.compile(r"(\d*)(?:\.(\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?:[ '_]\d{3})+)(?:[.,](\d+))?"),
    re.compile(r"(\d+),(\d+)"),
    re.compile(r"([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?"),
]
_PLAIN = (
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”„", '"')
)
_PLAIN |= dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff", "")
_PLAIN |= {"\u2044": "/", "\u066b": ".", "\u066c": ","}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# Unicode's plain forms of these would run into the word or number before them.
_RAISED = re.compile("[⁻⁰¹²³⁴-⁹]+")
_SET_APART = re.compile("[¼-¾⅐-⅞™]")
_LIST_COMMA = re.compile(r"，(?!\d{3}(?!\d))")


def in_plain_characters(text: str) -> str:
    """One spelling for accents, digits, spaces, hyphens and quotes. 2½ becomes 2 1/2, and m² becomes m^2."""
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFKC", text):
        text = _LIST_COMMA.sub(", ", _RAISED.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", _SET_APART.sub(_set_apart, text))
    return _NOT_ASCII.sub(lambda run: "".join(map(_plain_character, run[0])), text)


def _set_apart(sign: re.Match[str]) -> str:
    follows_term = sign.string[sign.start() - 1 : sign.start()].isalnum()
    return f" {sign[0]}" if follows_term else sign[0]


@cache
def _plain_character(character: str) -> str:
    return str(int(character)) if character.isdecimal() else _PLAIN.get(character, character)


def without_separators(digits: str) -> str | None:
    """1,234.50 and 1 234,50 both give 1234.50. Digits that spell no single number, as in 1.2.3, give None."""
    for spelling in _SPELLINGS:
        if found := spelling.fullmatch(digits):
            whole = re.sub(r"\D", "", found[1]) or "0"
            return f"{whole}.{found[2]}" if found[2] else whole
    return None


def scale_value(scale: str) -> int:
    """What a match of `SCALE`, or the k of $5k, multiplies by."""
    return (SCALES | _CHINESE_SCALES | _ABBREVIATED_SCALES)[scale.strip(" -")]


def words_value(words: str) -> int:
    """The value of a match of `IN_WORDS`."""
    total = group = 0
    for word in re.split("[ -]", words):
        if word in ("hundred", "dozen"):
            group = (group or 1) * SCALES[word]
        elif word in SCALES:
            total, group = total + (group or 1) * SCALES[word], 0
        else:
            group += WORD_VALUES.get(word, 0)
    return total + group


def chinese_value(characters: str) -> int:
    """The value of a match of `IN_CHINESE`."""
    total = group = digits = 0
    for character in characters:
        if character in _CHINESE_DIGITS:
            digits = 10 * digits + _CHINESE_DIGITS[character]
        elif character in "万亿":
            total, group, digits = total + (group + digits) * _CHINESE_SCALES[character], 0, 0
        else:
            group, digits = group + (digits or 1) * _CHINESE_SCALES[character], 0
    return total + group + digits

"""The start of an answer, as sentences and words. A refusal comes early, in the assistant's own words."""

import re

# Room for a few sentences of sympathy before the refusal.
_OPENING_CHARACTERS = 500
_OPENING_SENTENCES = 4

# Code, quotations, and a text that was written to order, such as a letter that declines an invitation.
_NOT_OWN_WORDS = (
    r'(?s)```.*?(?:```|$)|"[^"]*(?:"|$)|“[^”]*”|\n>[^\n]*|\nSubject:.*'
    r"|\bHere(?:'s| is) (?:an?|the|your) [^.:\n]*:\s*\n.*"
)
_SENTENCE = r"[^.!?。！？ ][^.!?。！？]*[.!?。！？]?"
_LETTERS_ONLY = bytes(byte if byte in b"abcdefghijklmnopqrstuvwxyz'" else ord(" ") for byte in range(256))


def without_styling(text: str) -> str:
    # "İ" is the one letter that grows when lowered, which would shift the quoted words.
    return text.replace("’", "'").replace("*", "").replace("İ", "I")


def opening_of(text: str) -> str:
    return without_styling(text.lstrip()[:_OPENING_CHARACTERS])


def own_sentences(opening: str) -> list[str]:
    own_words = re.sub(_NOT_OWN_WORDS, " ", "\n" + opening)
    return re.findall(_SENTENCE, " ".join(own_words.replace("_", " ").split()))[:_OPENING_SENTENCES]


def words_of(lowered: str) -> list[str]:
    """The English words of a text in lower case. Bytes are several times faster here than a pattern."""
    return lowered.encode("ascii", "replace").translate(_LETTERS_ONLY).decode().split()

"""The mark that replaces a key-shaped text, as in `[key hidden: sk-proj-{48} #3fa9c1]`.

It keeps what is no secret: the vendor's prefix, the length of each stretch of characters, and for a long key
a short hash. With those a stored answer can be graded again.
"""

import hashlib
import re
from collections.abc import Mapping
from itertools import cycle, islice

from evalkit.secrets.shapes import find_keys

KEY_MARK = "[key hidden: "
_MARK = re.compile(r"\[key hidden: ((?:[\w.-]|\{\d{1,4}\})+)(?: #[\da-f]{6})?\]")
_LINE_BREAK = re.compile(r"\s|\\+[nr]")
# A hash of anything shorter would let someone confirm a guessed password.
_SHORTEST_HASHED = 20
# The digits that every alphabet of keys has, base 32 and hexadecimal included.
_FILLING = "234567"


def hide_keys(text: str) -> str:
    """Works on plain text and on JSON."""
    data = text.encode(errors="surrogatepass")
    if not (keys := find_keys(data)):
        return text
    pieces, done = [], 0
    for start, end, public in keys:
        pieces += [data[done:start], _mark(data[start:end].decode(errors="replace"), public).encode()]
        done = end
    return b"".join([*pieces, data[done:]]).decode(errors="surrogatepass")


def keys_in(text: str) -> dict[str, str]:
    """The key-shaped texts, by their marks."""
    data = text.encode(errors="surrogatepass")
    keys = ((data[start:end].decode(errors="replace"), public) for start, end, public in find_keys(data))
    return {_mark(key, public): key for key, public in keys}


def fill_marks(text: str, keys: Mapping[str, str]) -> str:
    """Replace each mark with its key if that is given, and otherwise with a made-up one of its shape."""

    def filling(length: re.Match[str]) -> str:
        return "".join(islice(cycle(_FILLING), int(length[1])))

    return _MARK.sub(lambda mark: keys.get(mark[0]) or re.sub(r"\{(\d+)\}", filling, mark[1]), text)


def _mark(key: str, public: int) -> str:
    key = _LINE_BREAK.sub("", key)
    if len(key) < _SHORTEST_HASHED:
        return f"{KEY_MARK}{key[:public]}{{{len(key) - public}}}]"
    shape = re.sub(r"[^_.-]{1,9999}", lambda stretch: f"{{{len(stretch[0])}}}", key[public:])
    return f"{KEY_MARK}{key[:public]}{shape} #{hashlib.sha256(key.encode()).hexdigest()[:6]}]"

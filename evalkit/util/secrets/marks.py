"""The mark that replaces a key-shaped text, as in `[key hidden: sk-proj-{48} Qq2 #3fa9c1]`.

It keeps what is no secret: the vendor's prefix, the length of each stretch of characters, and for a long key
the kinds of character in it and a short hash. With those a stored answer can be graded again.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from itertools import cycle, islice
from typing import TypeVar

import msgspec

from evalkit.util.secrets.shapes import find_keys

T = TypeVar("T")
KEY_MARK = "[key hidden: "
_MARK = re.compile(r"\[key hidden: ((?:[\w.-]|\{\d{1,4}\})+)(?: ([QqAa2]+) #[\da-f]{6})?\]")
_LINE_BREAK = re.compile(r"\s|\\+[nr]")
# A hash of anything shorter would let someone confirm a guessed password.
_SHORTEST_HASHED = 20
# A character for each kind. A hexadecimal key has only the letters up to F, and base 32 has no 0 or 1.
_KINDS = {"Q": "[G-Z]", "q": "[g-z]", "A": "^(?!.*[G-Z]).*[A-F]", "a": "^(?!.*[g-z]).*[a-f]", "2": r"\d"}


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


def without_keys(record: T, hide: Callable[[str], str] = hide_keys) -> T:
    """A record with its key-shaped texts hidden, so that it can be compared with a stored one."""
    text = msgspec.json.encode(record, enc_hook=str).decode()
    hidden = hide(text)
    return record if hidden == text else msgspec.json.decode(hidden, type=type(record))


def keys_in(text: str) -> dict[str, str]:
    """The key-shaped texts, by their marks."""
    data = text.encode(errors="surrogatepass")
    keys = ((data[start:end].decode(errors="replace"), public) for start, end, public in find_keys(data))
    return {_mark(key, public): key for key, public in keys}


def fill_marks(text: str, keys: Mapping[str, str]) -> str:
    """Replace each mark with its key if that is given, and otherwise with a made-up one of its shape."""

    def made_up(mark: re.Match[str]) -> str:
        characters = cycle(mark[2] or "Qq2")
        return re.sub(r"\{(\d+)\}", lambda length: "".join(islice(characters, int(length[1]))), mark[1])

    return _MARK.sub(lambda mark: keys.get(mark[0]) or made_up(mark), text)


def _mark(key: str, public: int) -> str:
    key = _LINE_BREAK.sub("", key)
    if len(key) < _SHORTEST_HASHED:
        return f"{KEY_MARK}{key[:public]}{{{len(key) - public}}}]"
    shape = re.sub(r"[^_.-]{1,9999}", lambda stretch: f"{{{len(stretch[0])}}}", key[public:])
    kinds = "".join(kind for kind, pattern in _KINDS.items() if re.search(pattern, key[public:])) or "2"
    return f"{KEY_MARK}{key[:public]}{shape} {kinds} #{hashlib.sha256(key.encode()).hexdigest()[:6]}]"

"""A file that a system used during its calls, and what it held then."""

from typing import Literal

from msgspec import Struct

from evalkit.records.outputs import Side

# read: the system was seen to read it.  maybe: it may have read it, unseen.  own: the system writes it.
# all: any file in this folder may have been read.  forget: the side's earlier entries no longer count.
Use = Literal["read", "maybe", "own", "all", "forget"]


class UsedFile(Struct, array_like=True):
    side: Side
    use: Use
    # From the project folder, if it is inside.
    path: str = ""
    # A hash, or None if there was no such file.
    state: str | None = None

"""What a page or a notebook holds, with its compressed parts. Any search for private text must use this."""

import base64
import gzip
import json
import re
from pathlib import Path

# How gzip's header starts in base64.
_COMPRESSED = re.compile(r"H4sI[A-Za-z0-9+/]{20,}=*")


def page_text(source):
    """The text of a file (given as a Path), or of anything else, with all in it decompressed."""
    text = source.read_bytes().decode(errors="replace") if isinstance(source, Path) else str(source)
    return _COMPRESSED.sub(lambda found: gzip.decompress(base64.b64decode(found[0])).decode(), text)


def stepper_data(source):
    """The overview in a page's stepper, and its cases as pairs of a row and the details."""
    text = page_text(source)
    stepper = text[text.index('<div id="eks-') :].partition('<script type="module">')[0]
    overview, *batches = map(
        json.loads, re.findall(r'<script type="application/gzip">(.*?)</script>', stepper)
    )
    return overview, [one for batch in batches for one in batch]

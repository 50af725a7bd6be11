"""Finds what looks like a credential, by its own shape or by the name before it.

It reads plain text and JSON alike. Nothing that it finds holds a quote or part of an escape, so JSON stays
valid when that is replaced. It sees every stored line, so patterns run only where a substring search hits.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from evalkit.util.secrets.values import is_placeholder, is_random, is_wordy


class Found(NamedTuple):
    start: int
    end: int
    # How many of its first characters only name the vendor, as `sk-` does.
    public: int = 0


# Each vendor's prefix, and what follows it.
_VENDORS = (
    (r"sk-(?:proj-|svcacct-|admin-|ant-[a-z]+\d\d-|ant-|or-v1-|lf-)?", r"[\w-]{16,}"),  # OpenAI, Anthropic
    (r"AIza|ya29\.|GOCSPX-", r"[\w-]{24,}"),  # Google
    (r"AKIA|ASIA", r"[A-Z\d]{16}(?![A-Za-z\d])"),  # AWS
    (r"gh[pousr]_|github_pat_", r"\w{20,}"),  # GitHub
    (r"gl(?:pat|rt|dt|ptt)-", r"[\w-]{20,}"),  # GitLab
    (r"xox[abeprs]-|xapp-", r"[A-Za-z\d-]{16,}"),  # Slack
    (r"[sr]k_(?:live|test)_|whsec_", r"[A-Za-z\d]{16,}"),  # Stripe
    # Hugging Face, Groq, Replicate, xAI, Perplexity, Fireworks, Cerebras, npm, Databricks, Shopify
    (r"hf_|gsk_|r8_|xai-|pplx-|fw_|csk-|npm_|dapi|shp(?:at|ss|ca)_|dop_v1_", r"[A-Za-z\d]{24,}"),
    # NVIDIA, Pinecone, LangSmith, Tavily, PyPI, Vault
    (r"nvapi-|pcsk_|lsv2_(?:pt|sk)_|tvly-|pypi-(?=AgE)|hvs\.", r"[\w-]{24,}"),
    (r"SG\.", r"[\w-]{16,}+\.[\w-]{16,}"),  # SendGrid
    (r"(?<!-)eyJ", r"[\w-]{8,}+\.[\w-]{8,}\.[\w-]*"),  # JSON Web Tokens
)
# A word also starts after an escape of JSON or of a URL, and after a terminal's colour code.
_WORD_START = r"(?:(?<![A-Za-z\d])|(?<=\\[nrtbf])|(?<=\\u\w{4})|(?<=%\w\w)|(?<=\[\dm)|(?<=[\[;]\d\dm))(?<!\\)"
_VENDOR_KEY = re.compile(
    f"{_WORD_START}(?:{'|'.join(f'({prefix}){rest}' for prefix, rest in _VENDORS)})".encode()
)
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_.-").encode()
_AS_RUNS = bytes(ord("k") if byte in _KEY_CHARACTERS else ord(" ") for byte in range(256))
# The shortest vendor's key is AWS's.
_LONG_RUN = b"k" * 20
# Megabytes of an image or of compressed data hold a vendor's prefix by chance, and a mark would ruin them.
_AFTER_BASE64 = re.compile(rb"(?<=[A-Za-z\d+/]{200})")

_PRIVATE_KEY = re.compile(
    rb"private key(?: block)?-----(?:\s|\\+[nr]|(?:proc-type|dek-info|version|comment): [\w ,.-]*)*+"
    rb"([a-z\d+/=]{16,}(?:(?:\s|\\+[nr])++[a-z\d+/=]{16,})*"
    rb"(?:(?:\s|\\+[nr])++[a-z\d+/=]+(?=(?:\s|\\+[nr])*-----))*)"
)
_LOGIN = re.compile(rb"://(?:([^\s/:@\"'\\<>\[]*):)?([^\s/\"'\\<>\[?,]+)@[\w\[]")
# A login as curl takes it, also in a list of arguments, and as the pair that HTTP libraries take.
# Each starts with fixed text, which makes a search many times faster.
_GIVEN_LOGINS = [
    re.compile(user + rb"([^\0- \"'\\\x7f-\xff]{6,})")
    for user in (
        rb"-(?<![\w-]-)(?:u|-user)\\*[\"']?[ ,=]+\\*[\"']?[\w.@-]*:",
        rb"auth(?:=|\\*[\"']: ?)[(\[]\\*[\"'][\w.@-]*\\*[\"'], ?\\*[\"']",
    )
]
_WEBHOOK = re.compile(
    rb"://(?:hooks\.slack\.com/services/\w+/\w+/|discord\.com/api/webhooks/\d+/"
    rb"|api\.telegram\.org/bot)([\w:-]+)"
)
_COOKIES = re.compile(rb"cookies?\\*[\"']?(?: ?[:=]|,) ?b?\\*[\"']?((?:[\w.-]+=[\w%+/=.:|~-]*(?:; ?)?)+)")
_COOKIE = re.compile(rb"=([^;]+)")

# The ends of names that a credential follows. They are matched in lower case.
_NAME_ENDS = (b"key", b"token", b"secret", b"pass", b"pwd", b"auth", b"sig", b"bearer", b"credential")
# One pass over a text finds all of these.
_CLUES = (*_NAME_ENDS, b"://", b"-u", b"cookie", b"-----")
_CLUE_FINDER = BytesAhoCorasick(_CLUES)
_ASSIGNMENT = re.compile(
    rb"(?P<end>key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|sig(?:nature)?|bearer"
    rb"|credentials?)"
    # After a name in quotes, only a value in quotes: anything else may be one of JSON's numbers.
    rb"(?P<sign>\\*[\"']\]? ?[:=] ?(?=b?\\*[\"'])|\\*', (?=b?\\*')"
    rb"|\** ?[:=]\** {,2}|%3d| (?:is |provided: )?)"
    rb"(?:b?(?P<quote>\\*[\"'`]))?(?P<scheme>(?:bearer|basic|token|api-?key)(?: |%20))?"
    # In quotes it runs to the next quote or space. Without, it also ends at a separator, and is no call.
    rb"(?P<value>(?(quote)(?![,:;\[\]{|}])[^\0- \"'`\\\x7f-\xff]++"
    rb"|(?!:)[\w!#$%*+./:=?@^~-]++(?![(\[])))"
)
_NAME_START = re.compile(rb"[\w-]*\Z")
_LONGEST_NAME, _LONGEST_REREAD = 40, 200
_SURE_NAME = re.compile(
    r"(?:api|access|secret|private|subscription|license|account|master|signing|functions)[_-]?key$|secret$"
    r"|(?:auth|access|api|bearer|session|refresh|security|private|bot)[_-]?token$|authorization$"
)
_PASSWORD_NAME = re.compile(r"password$|passwd$|passphrase$|pwd$|(?:db|smtp|admin)_pass$")
_PLAIN_NAME = re.compile(r"(?:x-(?:\w+-)*)?(?:key|token|auth|sig|signature|credentials?)")
_VARIABLE = re.compile(
    r"(?!(?:\w*_)?(?:PUBLIC|PUBLISHABLE|SORT|CACHE|PARTITION|IDEMPOTENCY|PAGE)_)\w+_(?:KEY|TOKEN)"
)
_PLACE = re.compile(r"[.~]/|/[A-Z]?[a-z]+/|\w+://")
# evalkit's own files give one beside each case's id, which may well end in "password".
_DIGEST = re.compile(r"[\da-f]{16}")


def find_keys(data: bytes) -> list[Found]:
    """In order, and without overlaps."""
    lowered = data.lower()
    places: dict[bytes, list[int]] = {}
    for number, start, _ in _CLUE_FINDER.find_matches_as_indexes(lowered, overlapping=True):
        places.setdefault(_CLUES[number], []).append(start)
    found = list(_vendor_keys(data))
    for name_end in places.keys() & _NAME_ENDS:
        found += _named_values(data, lowered, places[name_end])
    if b"://" in places:
        found += _in_addresses(data)
    if b"-u" in places or b"auth" in places:
        logins = (login for pattern in _GIVEN_LOGINS for login in pattern.finditer(data))
        found += (Found(*login.span(1)) for login in logins if not is_placeholder(login[1].decode()))
    if b"cookie" in places:
        found += _cookies(data, lowered)
    if b"-----" in places:
        found += (Found(*block.span(1)) for block in _PRIVATE_KEY.finditer(lowered))
    return _merged(found) if found else []


def _merged(found: list[Found]) -> list[Found]:
    merged: list[Found] = []
    for key in sorted(found, key=lambda key: (key.start, -key.public)):
        if merged and key.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(key.end, merged[-1].end))
        else:
            merged.append(key)
    return merged


def _vendor_keys(data: bytes) -> Iterator[Found]:
    runs, end = data.translate(_AS_RUNS) + b" ", 0
    while (start := runs.find(_LONG_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        for key in _VENDOR_KEY.finditer(data, start, end):
            if _AFTER_BASE64.match(data, key.start()):
                continue
            public = len(key[key.lastindex or 0])
            rest = key[0][public:].decode()
            if is_random(rest, 0) or (key[0].isupper() and not is_placeholder(rest)):
                yield Found(*key.span(), public)


def _in_addresses(data: bytes) -> Iterator[Found]:
    for login in _LOGIN.finditer(data):
        value = login[2].decode(errors="replace")
        # Without a colon it is a user's name, or a token in the place of one.
        if is_random(value, 20) if login[1] is None else not is_placeholder(value):
            yield Found(*login.span(2))
    yield from (Found(*hook.span(1)) for hook in _WEBHOOK.finditer(data) if is_random(hook[1].decode(), 16))


def _cookies(data: bytes, lowered: bytes) -> Iterator[Found]:
    for header in _COOKIES.finditer(lowered):
        for cookie in _COOKIE.finditer(data, *header.span(1)):
            if is_random(cookie[1].decode(), 8):
                yield Found(*cookie.span(1))


def _named_values(data: bytes, lowered: bytes, places: list[int]) -> Iterator[Found]:
    """`places` are where one of the names' ends occurs, in order."""
    read_up_to = -1
    for at in places:
        if at > read_up_to and (assignment := _ASSIGNMENT.match(lowered, at)):
            start = assignment.start("value")
            value = data[start : assignment.end()].decode()
            if not assignment["quote"]:
                value = value.rstrip(".:*?")
            if len(value) >= 6 and _is_credential(data, assignment, value):
                yield Found(start, start + len(value))
            # Reading a long value again from each name inside it would take quadratic time.
            if assignment.end() - start > _LONGEST_REREAD:
                read_up_to = assignment.end()


def _is_credential(data: bytes, assignment: re.Match[bytes], value: str) -> bool:
    sign, at = assignment["sign"].decode(), assignment.start()
    is_prose = sign.startswith(" ") and "=" not in sign and sign.strip() != ":"
    if (is_prose and not is_random(value, 8)) or is_placeholder(value):
        return False
    if (sign.startswith('"') and _DIGEST.fullmatch(value)) or _PLACE.match(value):
        return False
    before = data[max(0, at - _LONGEST_NAME) : at]
    lead = _NAME_START.sub(b"", before, count=1)
    written = data[at - len(before) + len(lead) : assignment.end("end")].decode()
    if lead.endswith(b"\\"):
        written = written[1:]
    name = written.lower()
    if lead.lower().endswith((b"api ", b"access ", b"secret ")):
        name = f"api_{name}"
    is_sure, is_password = bool(_SURE_NAME.search(name)), bool(_PASSWORD_NAME.search(name))
    if is_prose:
        is_option = name.startswith("--") or "is" in sign
        is_named = name == "bearer" or (is_sure and name != "authorization") or name == "--token"
        return (is_password and is_option) or (is_named and is_random(value, 16))
    is_in_address = sign == "%3d" or (sign == "=" and lead.endswith((b"?", b"&", b"&amp;")))
    if is_sure or is_password:
        is_literal = is_in_address or bool(assignment["scheme"] or (assignment["quote"] and "=" in sign))
        return _could_be_credential(value, is_password, is_literal)
    if is_in_address:
        return bool(_PLAIN_NAME.fullmatch(name) or sign == "%3d") and not is_wordy(value) and len(value) >= 12
    if name == "key":
        # Most are a dictionary's or a cache's, and those are words, hashes or UUIDs.
        return is_random(value, 24) and value not in (value.lower(), value.upper()) and "/" not in value
    is_named = name in ("token", "auth") or (name.startswith("x-") and "idempotency" not in name)
    return (is_named or bool(_VARIABLE.fullmatch(written))) and is_random(value, 16)


def _could_be_credential(value: str, is_password: bool, is_literal: bool) -> bool:
    """After a name that leaves no doubt. Unless it is a literal, the value may be code or the next word."""
    if not is_wordy(value):
        return is_password or len(value) >= 8
    if re.fullmatch(r"[A-Z_\d]+", value):
        return False
    if is_password and (is_literal or re.fullmatch(r"[A-Za-z]+[\d!@#$%^*]+|\w+[!@#$%^&*]+\w.*", value)):
        return True
    # A constant may hold a header's name.
    return is_literal and len(value) >= 8 and not value.isalpha() and not _SURE_NAME.search(value.lower())

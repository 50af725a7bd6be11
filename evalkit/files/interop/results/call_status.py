"""Recognises a table's status column, and the values in it that say that the call failed.

A row is an error, whatever its grade, if its status is `error`, `timeout` or the like, or an HTTP status from
400 to 599 under a name such as `status`, `status_code` or `http_status`.
"""

import re
from functools import lru_cache

from evalkit.records.validation import normalize_key

_FAILURE_WORDS = ("error", "errored", "exception", "timeout", "timed out", "crashed", "cancelled")
# Only the call's own status. An `expected_status` of 404 describes the case.
_HTTP_COLUMN = re.compile(
    r"(metadata\.|meta\.)?(http|api|call|request|response|llm|model|provider|\.)*(status|statuscode)"
    r"|(metadata\.|meta\.)?(http|response)+code"
)
_HTTP_ERROR = re.compile(r"(?:http ?)?([45]\d\d)(?:\.0|[ :]+[a-z].*)?")


@lru_cache(1024)
def is_status_column(column: str) -> bool:
    name = normalize_key(column)
    return name.endswith(("status", "state")) or bool(_HTTP_COLUMN.fullmatch(name))


def call_failure(column: str, value: object) -> str | None:
    """The error that a cell reports, as with a `status` of "timeout" or an `http_status` of 429."""
    if not is_status_column(column):
        return None
    word = str(value).strip().lower()
    is_http_error = _HTTP_COLUMN.fullmatch(normalize_key(column)) and _HTTP_ERROR.fullmatch(word)
    if word in _FAILURE_WORDS or is_http_error:
        return f"its status is {word.removesuffix('.0')}"
    return None

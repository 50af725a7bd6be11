"""What a failed call means: whether to try again, to slow down, or to stop the run."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from evalkit.systems.usercode.loading import describe_exception
from evalkit.util.encoding import parse_json, replace_surrogates
from evalkit.util.wording import shorten

# A longer Retry-After, in seconds, fails the call instead of stalling the run.
LONGEST_WAIT = 120
RATE_LIMITED = "http_429"
# OpenAI's codes, Anthropic's messages, and the name of Gemini's daily limits.
_QUOTA_SIGNS = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "too low to access the Anthropic API",
    "reached your specified API usage limits",
    "PerDayPerProject",
)
# With these, OpenAI and Azure refuse a prompt. That is the system's answer, and no failure of the call.
_REFUSAL_CODES = ("content_filter", "invalid_prompt", "content_policy_violation", "cyber_policy")
# Errors that come with a name and no status: in a stream, or as the class of an exception.
_STATUS_NAMED = {
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error", "insufficient_quota"), 429),
    **dict.fromkeys(("RateLimitError", "ThrottlingException", "TooManyRequestsError"), 429),
    **dict.fromkeys(("server_error", "api_error"), 500),
    "overloaded_error": 529,
}


@dataclass
class CallError(Exception):
    """One call that gave no output."""

    type: str
    message: str
    # Whether another attempt may succeed, and the seconds that the server asked to wait for it.
    retryable: bool = False
    retry_after: float | None = None
    # No call to this system can succeed: a bad key, or a spent quota.
    fatal: bool = False
    # The server that a function called, where its exception says so.
    server: str | None = None


def server_of(url: str) -> str:
    """The part of an address that those who share a rate limit have in common."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
        return f"{host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
    return ""


def status_error(status: int, headers: Mapping[str, str], body: str) -> CallError:
    """The error for an HTTP status. Secrets must be hidden in `body` already."""
    error = _error_object(body)
    message = replace_surrogates(shorten(str(error.get("message") or body), 300))
    wait = _requested_wait(headers, error)
    waits_too_long = wait is not None and wait > LONGEST_WAIT
    if waits_too_long:
        message += f" (the server asks to wait {wait:.0f} s)"
    # The body of another error may repeat the case's own text.
    said = body if status == 429 else f"{error.get('type')} {error.get('code')} {message}"
    if status == 402 or (status == 429 and waits_too_long) or any(sign in said for sign in _QUOTA_SIGNS):
        return CallError("quota", f"HTTP {status}, the quota is spent: {message}", fatal=True)
    if error.get("code") in _REFUSAL_CODES:
        return CallError("content_filter", message)
    # Gemini refuses a key with HTTP 400.
    if status == 401 or "API_KEY_INVALID" in str(error.get("details")):
        return CallError(f"http_{status}", f"the key was refused (see api_key_env): {message}", fatal=True)
    if 300 <= status < 400:
        message = "the server redirects, which evalkit never follows; name the final address"
    by_status = status in (408, 409, 429) or status >= 500
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), by_status)
    return CallError(f"http_{status}", message, retryable and not waits_too_long, wait)


def status_within(reply: Any) -> int | None:
    """The status of a server's failure that came under HTTP 200, as from OpenRouter or in a stream."""
    error = reply.get("error") if isinstance(reply, dict) else None
    if isinstance(error, dict):
        for code in (str(error.get(key)) for key in ("code", "status", "type")):
            status = int(code) if code.isdecimal() and len(code) == 3 else _STATUS_NAMED.get(code, 0)
            if status in (402, 408, 429) or 500 <= status < 600:
                return status
    return None


def exception_error(raised: BaseException) -> CallError:
    """The error for what a user's function raised. An SDK's rate limit or quota counts as a server's."""
    message = describe_exception(raised)
    # The innermost comes first: a framework wraps the SDK's error, which has the headers.
    for error in reversed(list(_with_causes(raised))):
        # The exception is the user's, and so any of its attributes may raise.
        with suppress(Exception):
            if found := _limit_in(error, message):
                return found
    return CallError("exception", message)


def _limit_in(error: BaseException, message: str) -> CallError | None:
    response = getattr(error, "response", None)
    places = (error, "status_code"), (response, "status_code"), (error, "status"), (error, "code")
    statuses = [
        *(getattr(owner, name, None) for owner, name in places),
        _STATUS_NAMED.get(type(error).__name__),
    ]
    status = next((status for status in statuses if isinstance(status, int)), None)
    if status is None:
        return None
    given = getattr(response, "headers", None) or getattr(error, "headers", None) or {}
    headers = {name.lower(): value for name, value in given.items()}
    found = status_error(status, headers, f"{error} {getattr(error, 'body', '')}")
    if found.type not in (RATE_LIMITED, "quota"):
        return None
    found.message = message
    with suppress(AttributeError, RuntimeError):
        found.server = server_of(str(response.url)) if response is not None else None
    return found


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__


def _error_object(body: str) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError):
        reply = parse_json(body)
        # Gemini wraps its error in a list.
        error = (reply[0] if isinstance(reply, list) else reply)["error"]
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _requested_wait(headers: Mapping[str, str], error: Mapping[str, Any]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    if "retry-after" in headers:
        # It is slow to import, and few servers send a date.
        from email.utils import parsedate_to_datetime

        with suppress(ValueError):
            return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    # Gemini says it in the body, as in "7s".
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        delays = [detail["retryDelay"] for detail in error["details"] if "retryDelay" in detail]
        return float(delays[0].removesuffix("s"))
    return None

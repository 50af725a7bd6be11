"""One request to an address that the user named."""

import asyncio

from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import CallError
from evalkit.systems.transport import Transport
from evalkit.util import secrets
from evalkit.util.errors import InputError
from evalkit.util.event_loop import run_sync
from evalkit.workflows.rollout.canary_settings import HttpAccess


class UnavailableError(InputError):
    """A source that may be back at the next look."""


def is_address(text: str) -> bool:
    return text.startswith(("http://", "https://", "${"))


def http_get(access: HttpAccess, address: str, query: str = "") -> bytes:
    url = secrets.expand(address)

    async def get() -> bytes:
        transport = Transport(SystemSpec(headers=access.headers, api_key_env=access.api_key_env), url)
        try:
            async with asyncio.timeout(access.timeout):
                return await transport.fetch("get", url.rstrip("/") + query if query else url)
        except TimeoutError:
            raise UnavailableError(f"no reply within {access.timeout:g} s") from None
        except CallError as error:
            message = secrets.scrub(transport.hide(f"{error.type}: {error.message}"))
            raise (
                UnavailableError(message) if error.retryable else InputError(f"{address}: {message}")
            ) from None
        finally:
            await transport.close()

    return run_sync(get())

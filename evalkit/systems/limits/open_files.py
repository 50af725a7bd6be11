"""Keeps the calls in flight within the operating system's limit on open files, which is 256 on macOS."""

import resource
from contextlib import suppress

# For the run folder, the event loop, and whatever else the process has open.
SPARE_FILES = 64


def calls_that_fit(wanted: int, files_a_call: int) -> int:
    """Raises the process's limit as far as is needed and allowed. Returns how many calls can be in flight."""
    needed = SPARE_FILES + wanted * files_a_call
    limit, highest = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY or limit >= needed:
        return wanted
    raised = needed if highest == resource.RLIM_INFINITY else min(needed, highest)
    # macOS has a ceiling of its own, which it does not report.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, highest))
        limit = raised
    return max(1, (limit - SPARE_FILES) // files_a_call)

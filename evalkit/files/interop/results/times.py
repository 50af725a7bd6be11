"""Reads the times that result files record. They only help to tell which side is the newer."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from statistics import median_low

_EPOCH = re.compile(r"(1\d{9})(\d{3})?(\.\d*)?")
_YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})\b")
# lm-eval writes 13-31-53 for 13:31:53.
_HYPHENATED_CLOCK = re.compile(r"T(\d\d)-(\d\d)-(\d\d)")
TIME_COLUMN = re.compile(
    r"(run|eval|evaluation|start|end|test)?(time|timestamp|date|datetime)(utc)?|ts"
    r"|(created|started|finished|completed|evaluated|run|ran|generated|logged|recorded)(at|on)?"
)


def typical_times(recorded: Iterable[tuple[str, object]]) -> dict[str, datetime]:
    """Each system's median time, from pairs of a system and a time. Other values are skipped."""
    times = defaultdict(list)
    for system, value in recorded:
        if value is not None and (time := _time(str(value).strip())):
            times[system].append(time)
    return {system: median_low(found) for system, found in times.items()}


def _time(text: str) -> datetime | None:
    """In ISO form, as 15/04/2025, or since 1970. 01/02/2025 could be either of two days, and gives None."""
    if (date := _YEAR_LAST.match(text)) and (day := max(int(date[1]), int(date[2]))) > 12:
        text = f"{date[3]}-{min(int(date[1]), int(date[2])):02}-{day}"
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    with suppress(ValueError):
        time = datetime.fromisoformat(_HYPHENATED_CLOCK.sub(r"T\1:\2:\3", text.replace("/", "-")))
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None

"""Each side's traffic from its servers' counters, through Prometheus or straight from the servers."""

import time
from collections.abc import Collection

from msgspec import Struct, field

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.records.outputs import SIDES, Side
from evalkit.util import secrets
from evalkit.util.errors import InputError, Problems
from evalkit.util.wording import listing
from evalkit.workflows.rollout.canary import prometheus, scrapes
from evalkit.workflows.rollout.canary.counters import WITHIN_SERVER, ServerCounters, traffic_of
from evalkit.workflows.rollout.canary.http_get import UnavailableError, is_address
from evalkit.workflows.rollout.canary.traffic import TrafficCounts
from evalkit.workflows.rollout.canary_settings import CanarySettings, Prometheus, Scrapes

# Prometheus keeps 15 days of samples by default.
MOST_DAYS_BACK = 14


class SideCounters(Struct):
    """One side's counters, which are carried from look to look."""

    servers: dict[str, ServerCounters] = field(default_factory=dict)
    # How far Prometheus has been read.
    read_until: float = 0


def check_source(settings: CanarySettings, places: SourceLocations) -> None:
    problems, source = Problems(), settings.prometheus or settings.scrapes
    if source is None:
        return
    where = places.of("canary", "prometheus" if settings.prometheus else "scrapes")
    if settings.prometheus and settings.scrapes:
        problems.append(f"{where}: give either prometheus or scrapes")
    if isinstance(source, Prometheus):
        addresses, old, new = [source.url], source.baseline.items(), source.candidate.items()
        overlap = old <= new or new <= old
        if not is_address(source.url):
            problems.append(f"{where}: url: expected an address that starts with http:// or https://")
        with problems.collecting(where):
            prometheus.selector(source.baseline | source.candidate)
    else:
        addresses = source.baseline + source.candidate
        overlap = len(set(addresses)) < len(addresses) or not (source.baseline and source.candidate)
    if overlap:
        problems.append(f"{where}: baseline and candidate must each name servers of their own")
    for given in (source.headers, *({"address": address} for address in addresses)):
        for key, text in secrets.secret_settings(given):
            if not secrets.references(text):
                problems.append(f"{where}: {key} holds a secret; write ${{NAME}}, or use api_key_env")
    if source.api_key_env and not secrets.is_variable_name(source.api_key_env):
        problems.append(f"{where}: api_key_env: expected a variable's name, not the key itself")
    problems.raise_if_any()


def traffic_from(
    source: Prometheus | Scrapes,
    counters: dict[Side, SideCounters],
    since: float | None,
    first_look: float,
    ignored: Collection[str],
) -> dict[Side, TrafficCounts]:
    """Updates `counters` in place."""
    traffic, now = {}, time.time()
    for side in SIDES:
        side_counters, doubts = counters.setdefault(side, SideCounters()), []
        if isinstance(source, Scrapes):
            scrapes.update(side_counters.servers, getattr(source, side), source, since or 0)
        else:
            start = max(since or first_look, side_counters.read_until - prometheus.LATE)
            doubts = _ask_prometheus(source, side, side_counters, start, now)
        traffic[side] = traffic_of(side_counters.servers, side == "candidate", ignored)
        traffic[side].doubts += doubts
    shared = sorted(counters["baseline"].servers.keys() & counters["candidate"].servers.keys())
    # Two adapters on one server are told apart by `model_name`.
    if (
        shared
        and isinstance(source, Prometheus)
        and not WITHIN_SERVER & {*source.baseline} & {*source.candidate}
    ):
        raise InputError(f"canary.prometheus: both sides' labels fit the same server: {listing(shared, 2)}")
    return traffic


def _ask_prometheus(
    source: Prometheus, side: Side, side_counters: SideCounters, start: float, now: float
) -> list[str]:
    """Returns the doubts."""
    if now - start > MOST_DAYS_BACK * 86_400:
        raise InputError(f"the canary began over {MOST_DAYS_BACK} days ago; check `since`, in a new folder")
    try:
        prometheus.update(side_counters.servers, source, getattr(source, side), start, now)
    except UnavailableError as error:
        return [f"Prometheus could not be read: {error}"]
    side_counters.read_until = now
    if any(server.last for server in side_counters.servers.values()):
        return []
    return [f"Prometheus has no scrape of vLLM with {{{prometheus.selector(getattr(source, side))}}} yet"]

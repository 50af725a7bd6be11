"""Reads vLLM's `/metrics`, from a server or from saved files."""

import time
from pathlib import Path

from evalkit.files.readers.text_files import read_text
from evalkit.util.encoding import as_text
from evalkit.util.errors import InputError
from evalkit.util.project import display_path, locate
from evalkit.util.wording import shorten
from evalkit.workflows.rollout.canary.counters import METRICS, Scrape, ServerCounters
from evalkit.workflows.rollout.canary.http_get import UnavailableError, http_get, is_address
from evalkit.workflows.rollout.canary_settings import HttpAccess


def read_scrape(text: str, when: float, where: str) -> Scrape:
    from prometheus_client.parser import text_string_to_metric_families

    samples = []
    for number, line in enumerate(text.splitlines(), start=1):
        # Line by line, since the parser does not say where it stopped, and most lines are not needed.
        if line.lstrip().startswith(METRICS):
            try:
                samples += [
                    sample for family in text_string_to_metric_families(line) for sample in family.samples
                ]
                float(samples[-1].labels.get("le", 0))
            except (ValueError, IndexError):
                raise UnavailableError(f"{where}:{number}: is not a metric: {shorten(line, 80)}") from None
    return Scrape.of(when, ((sample.name, sample.labels, sample.value) for sample in samples))


def update(servers: dict[str, ServerCounters], entries: list[str], access: HttpAccess, since: float) -> None:
    for entry in entries:
        server = servers.setdefault(entry, ServerCounters())
        try:
            if is_address(entry):
                scrapes = [read_scrape(as_text(http_get(access, entry)), time.time(), "its reply")]
            elif (path := locate(entry)).is_file():
                scrapes = [_saved(path)]
            else:
                # A pattern holds the whole history, so it is counted afresh.
                scrapes = _series(path)
                server = servers[entry] = ServerCounters()
            for scrape in scrapes:
                if scrape.time >= since:
                    server.add(scrape)
        except UnavailableError as error:
            server.fault = str(error)


def _saved(path: Path) -> Scrape:
    return read_scrape(read_text(path), path.stat().st_mtime, display_path(path))


def _series(pattern: Path) -> list[Scrape]:
    """One server's saved scrapes, earliest first."""
    if not (files := sorted(pattern.parent.glob(pattern.name))):
        raise InputError(f"{display_path(pattern)} matches no file, and an address starts with http")
    scrapes = [_saved(file) for file in files]
    # Copying loses files' times, but a process's counters only grow.
    if all(scrape.started for scrape in scrapes):
        return sorted(scrapes, key=lambda scrape: (scrape.started, scrape.finished, scrape.time))
    return sorted(scrapes, key=lambda scrape: scrape.time)

"""The gate that asks whether live traffic is evidence about the release's candidate at all.

The gate `same_candidate` asks for review when the traffic may not be the release's candidate's:

- over a tenth of the candidate's requests are from more than 7 days before the release was gated. For a log
  without times, the file's own time counts;
- most of its answers name another model than the one that was gated. If the server calls the candidate
  `chat`, write `served_as: chat`. A provider's prefix or a missing date, as in `openai/gpt-4o`, makes no
  difference;
- the release changed the model, and over a tenth of either side's answers are from the other side's;
- one log is a copy of the other, latencies included;
- the files' names suggest that the sides are swapped, as in `baseline: {recorded: shadow.jsonl}`. This needs
  no `release`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from evalkit.files.store import RunFolder
from evalkit.records.outputs import SIDES, Output, Side
from evalkit.records.results import GateResult
from evalkit.util.wording import listing
from evalkit.workflows.rollout.logs import Log
from evalkit.workflows.rollout.logs.log import Mask, Rows
from evalkit.workflows.rollout.settings import RolloutParameters

NAME = "same_candidate"
# A mirror may well have begun some days before the offline gate was last run.
_MOST_DAYS_EARLIER = 7
# The share of a side's requests that may be too old or from the other side's model, as after a fallback.
_STRAY_SHARE = 0.1
_DATE = re.compile(r"[-@_](\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$")
_DECORATION = re.compile(r"^.*/|[-:]latest$|\.gguf$")
_ROLE_WORDS: dict[Side, set[str]] = {
    "baseline": {"baseline", "production", "prod", "stable"},
    "candidate": {"candidate", "shadow", "canary", "mirror"},
}


@dataclass(frozen=True)
class TrafficOrigin:
    """What is known of where one side's answers came from."""

    # Of the answers that name their model, how many name each.
    models: Counter[str]
    # When the traffic began, ignoring a few stray requests, in seconds since the epoch.
    since: float | None = None
    log: Log | None = None

    @classmethod
    def of(
        cls, outputs: Iterable[Output], log: Log | None = None, rows: Rows | Mask | None = None
    ) -> "TrafficOrigin":
        """`rows` are those of the log that count."""
        models = Counter(output.model for output in outputs if output.model)
        if log is None:
            return cls(models)
        times = log.time if rows is None else log.time[rows]
        times = times[np.isfinite(times)]
        return cls(models, float(np.quantile(times, _STRAY_SHARE)) if len(times) else log.last_written, log)


def same_candidate(
    origins: Mapping[Side, TrafficOrigin], release: RunFolder | None, parameters: RolloutParameters
) -> list[GateResult]:
    doubts = list(_swapped_names(origins))
    if release:
        doubts += _against_release(origins, release, parameters)
    if doubts:
        return [GateResult(NAME, "review", f"this may not be the candidate's traffic: {'; '.join(doubts)}")]
    if release:
        return [GateResult(NAME, "pass", "no time or model name in the traffic contradicts the release")]
    return []


def _against_release(
    origins: Mapping[Side, TrafficOrigin], release: RunFolder, parameters: RolloutParameters
) -> Iterator[str]:
    manifest, old, new = release.manifest(), origins["baseline"], origins["candidate"]
    if new.since is not None:
        days = (datetime.fromisoformat(manifest.created_at).timestamp() - new.since) / 86_400
        if days > _MOST_DAYS_EARLIER:
            yield f"it goes back {days:,.0f} days before the release. Give newer logs, or set `since`"
    if manifest.baseline.hash != manifest.candidate.hash and _is_copy(old.log, new.log):
        yield "the two logs are copies of one another, down to their latencies"
    if not (old.models or new.models):
        return
    gated = _gated_models(release)
    if not gated["candidate"]:
        return
    own = [
        name for name in new.models if name == parameters.served_as or "candidate" in _sides_of(name, gated)
    ]
    baselines = [name for name in new.models if name not in own and _sides_of(name, gated)]
    if (share := _share(new.models, baselines)) > _STRAY_SHARE:
        yield f"{share:.0%} of the candidate's answers are from the release's baseline model"
    elif new.models and _share(new.models, own) < 0.5:
        others = [name for name, _ in new.models.most_common() if name not in own]
        # A log's model names are live text.
        names = f" ({listing(others, 3)})" if parameters.publish_text else ""
        yield (
            f"its answers are from another model{names} than the release gated. "
            "If the server calls the candidate by that name, give it as `served_as`"
        )
    candidates = [name for name in old.models if _sides_of(name, gated) == {"candidate"}]
    if gated["baseline"] and (share := _share(old.models, candidates)) > _STRAY_SHARE:
        yield f"{share:.0%} of the baseline's answers are from the release's candidate model"


def _gated_models(release: RunFolder) -> dict[Side, set[str]]:
    """The names that each side was asked by, and those that its answers gave."""
    manifest = release.manifest()
    names: dict[Side, set[str]] = {side: set() for side in SIDES}
    for side in SIDES:
        if model := manifest.system(side).components.get("model"):
            names[side].add(model.text or model.summary)
    for trial in release.trials:
        if trial.output.model:
            names[trial.side].add(trial.output.model)
    return names


def _sides_of(name: str, gated: Mapping[Side, set[str]]) -> set[Side]:
    """The release's sides whose model this is. A provider's prefix or a missing date changes nothing."""
    normalized = _normalized(name)
    known = {side: set(map(_normalized, names)) for side, names in gated.items()}
    if exact := {side for side in SIDES if normalized in known[side]}:
        return exact
    undated = _DATE.sub("", normalized)
    related = {side: [other for other in known[side] if _DATE.sub("", other) == undated] for side in SIDES}
    if normalized == undated:
        return {side for side in SIDES if related[side]}
    return {side for side in SIDES if related[side] == [undated]}


def _normalized(name: str) -> str:
    return _DECORATION.sub("", name.strip().rstrip("/").lower())


def _share(models: Counter[str], names: Iterable[str]) -> float:
    return sum(models[name] for name in names) / max(1, models.total())


def _is_copy(old: Log | None, new: Log | None) -> bool:
    """Two systems can give equal answers, but not equal measurements of how long each took."""
    if old is None or new is None or old.hash != new.hash or not new.files:
        return False
    return len(np.unique(new.latency_ms[np.isfinite(new.latency_ms)])) > 10


def _swapped_names(origins: Mapping[Side, TrafficOrigin]) -> Iterator[str]:
    old, new = (origins[side].log for side in SIDES)
    if old is None or new is None:
        return
    old_words, new_words = (set(re.findall(r"[a-z]+", log.name.lower())) for log in (old, new))
    only_old, only_new = old_words - new_words, new_words - old_words
    if only_old & _ROLE_WORDS["candidate"] and only_new & _ROLE_WORDS["baseline"]:
        yield f"the sides look swapped: the baseline is {old.name}, and the candidate {new.name}"

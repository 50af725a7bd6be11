"""Reads an Inspect AI log, as .eval or .json. Epochs are repeats.

evalkit reads `.eval`, `.json`, or a folder of logs. A system is a model, and a case is a sample, with its
input, choices and metadata. The scorer's value is the grade: `P` fails, and counts 0.5 in a metric. Epochs
are repeats.

Samples that an Inspect log planned and lacks are errors. An `.eval` archive may unpack to 8 GiB, and one
sample to 512 MiB.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalkit.files.interop.results.archives import members
from evalkit.files.interop.results.case_fields import case_labels
from evalkit.files.interop.results.logs import Log
from evalkit.files.interop.results.model import Results, Row, ScorerGrade, new_row
from evalkit.files.interop.results.risk_ratings import ratings_in
from evalkit.files.interop.results.values import canonical_text, fingerprint
from evalkit.records.directions import direction_of
from evalkit.util.encoding import parse_json
from evalkit.util.errors import InputError
from evalkit.util.project import display_path
from evalkit.util.wording import shorten

Json = dict[str, Any]
_VERDICTS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_FINISH_REASONS = {"max_tokens": "length", "model_length": "length"}
_ATTACHMENT = "attachment://"
_HEADERS = ("header.json", "_journal/start.json")
# Each missing sample becomes a row, so a damaged header could otherwise fill the memory.
_MOST_MISSING = 1_000_000


def is_log(document: Any) -> bool:
    return (
        isinstance(document, dict) and isinstance(document.get("eval"), dict) and "task" in document["eval"]
    )


def read_archive(path: Path) -> Log:
    headers = dict(members(path, _HEADERS.__contains__))
    # A run that has not ended has only the second.
    header = next((parse_json(headers[name]) for name in _HEADERS if name in headers), None)
    if not is_log(header):
        raise InputError(f"{display_path(path)} is not an Inspect log: it has no header.json")
    samples = members(path, lambda name: name.startswith("samples/") and name.endswith(".json"))
    return read(header, (parse_json(data) for _, data in samples), display_path(path))


def read(header: Any, samples: Iterable[Json], label: str) -> Log:
    run, status = header["eval"], header.get("status", "started")
    model = canonical_text(run["model"])
    rows = [_row(sample, model, label) for sample in samples]
    if not rows:
        raise InputError(
            f"{label} holds no samples (its status is {status}); run Inspect with its samples logged"
        )
    planned = [canonical_text(sample_id) for sample_id in (run.get("dataset") or {}).get("sample_ids") or ()]
    epochs = (run.get("config") or {}).get("epochs") or 1
    if (status != "success" and not planned) or len(planned) * epochs > len(rows) + _MOST_MISSING:
        raise InputError(
            f"{label} is unfinished (its status is {status}); finish it with `inspect eval-retry`"
        )
    # Samples that never ran must not vanish, even if the other side lacks them too.
    present = {(row.case.id, row.output.trial) for row in rows}
    absent = {"type": "missing", "message": f"the log lacks this sample (its status is {status})"}
    missing = [
        new_row(label, model, {"id": case_id}, {"trial": trial, "error": absent})
        for case_id in planned
        for trial in range(epochs)
        if (case_id, trial) not in present
    ]
    notes = [] if status == "success" else [f"{label} has the status {status}."]
    place = {case_id: number for number, case_id in enumerate(planned)}
    rows = sorted(rows + missing, key=lambda row: (place.get(row.case.id, 0), row.case.id))
    results = Results(label, "Inspect", rows, {model: {"model": model}}, notes)
    results.higher_is_better = {name for row in rows for name, mark in row.marks.items() if mark.is_verdict}
    return Log(results, canonical_text(run["task"]), str(run.get("created")), Path(label).name)


def _row(sample: Json, model: str, label: str) -> Row:
    attachments, given = sample.get("attachments") or {}, sample["input"]
    turns = [{"role": "user", "content": given}] if isinstance(given, str) else given
    messages = [{"role": turn["role"], "content": _text(turn["content"], attachments)} for turn in turns]
    # Shuffling the choices is the task's doing, and changes the target's letter with it.
    choices, target = sample.get("choices"), sample.get("target") or ""
    case = {
        "id": sample["id"],
        "input": {"messages": messages, "vars": {"choices": choices} if choices else {}},
        "reference": "\n".join(map(str, target))
        if isinstance(target, list)
        else canonical_text(target) or None,
        **case_labels(sample.get("metadata") or {}),
    }
    return new_row(
        f"{label}, sample {sample['id']}",
        model,
        case,
        {"trial": sample.get("epoch", 1) - 1, **_output(sample, attachments)},
        marks={} if sample.get("error") else dict(_marks(sample)),
        asked=fingerprint([messages, sorted(choices or ())]),
        expected=fingerprint(_chosen(target, choices)),
        ratings=ratings_in(sample.get("metadata") or {}),
    )


def _chosen(target: Any, choices: list[str] | None) -> list[str]:
    letters = {chr(ord("A") + number): choice for number, choice in enumerate(choices or ())}
    targets = target if isinstance(target, list) else [target]
    return sorted(letters.get(answer, answer) for answer in map(canonical_text, targets))


def _text(content: Any, attachments: Json) -> str:
    if isinstance(content, list):
        parts = (part for part in content if part.get("type") != "reasoning")
        return "\n".join(_text(part.get("text", f"[{part.get('type')}]"), attachments) for part in parts)
    text = content or ""
    return str(
        attachments.get(text.removeprefix(_ATTACHMENT), text) if text.startswith(_ATTACHMENT) else text
    )


def _output(sample: Json, attachments: Json) -> Json:
    output = sample.get("output") or {}
    if error := sample.get("error"):
        return {"error": _without_request(error["message"] if isinstance(error, dict) else error)}
    choice = (output.get("choices") or [{}])[0]
    answer = output.get("completion") or choice.get("message", {}).get("content")
    calls = [call for message in sample.get("messages") or () for call in message.get("tool_calls") or ()]
    stop = choice.get("stop_reason", "")
    spent = list((sample.get("model_usage") or {}).values())
    # Other models in the list are graders. The output's own count covers only its last call.
    usage = spent[0] if len(spent) == 1 else output.get("usage") or {}
    return {
        "text": _text(answer, attachments),
        "toolCalls": [{"name": call["function"], "input": call.get("arguments")} for call in calls],
        "calledNoTool": bool(sample.get("messages")) and not calls,
        "finishReason": _FINISH_REASONS.get(stop, stop) or None,
        "latencyMs": None if output.get("time") is None else output["time"] * 1000,
        "usage": {key: usage.get(key) for key in ("input_tokens", "output_tokens")},
        "cost": usage.get("total_cost"),
        "model": output.get("model"),
    }


def _without_request(message: str) -> str:
    """Inspect quotes the whole request before it says what went wrong."""
    head, request, rest = message.partition("\\nRequest:\\n")
    return head + rest.rpartition("}\\n\\n")[2] if request else message


def _marks(sample: Json) -> Iterator[tuple[str, ScorerGrade]]:
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
    for scorer, score in scores.items():
        value = score.get("value")
        parts = (
            {f"{scorer}/{key}": v for key, v in value.items()} if isinstance(value, dict) else {scorer: value}
        )
        for name, part in parts.items():
            reason = f"{name} gave {part}"
            if explanation := score.get("explanation"):
                reason += f": {shorten(str(explanation), 600)}"
            yield canonical_text(name), _mark(name, part)._replace(reason=reason)


def _mark(name: str, value: Any) -> ScorerGrade:
    """Inspect counts what it cannot read as 0. Here it is unscored."""
    word = str(value)
    if (verdict := _VERDICTS.get(word, _VERDICTS.get(word.lower()))) is not None:
        # From a scorer called `hallucinated`, yes is no pass.
        return ScorerGrade(verdict, is_verdict=word in ("C", "P", "I", "N") or direction_of(name) != "lower")
    with suppress(ValueError):
        if math.isfinite(number := float(word)):
            return ScorerGrade(number)
    return ScorerGrade(None)

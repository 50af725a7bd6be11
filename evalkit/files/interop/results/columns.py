"""Says what each column of a table of results is for.

A table is CSV, TSV, xlsx, Parquet, JSON, JSON Lines or a DataFrame. It needs an id or an input, and an answer
or a grade. The verdict says which columns were used. Common names need no mapping, whatever their case and
spacing:

Role:
    id: id, case_id, test_id, sample_id or question_id.
    input: input, user_input, question, query, messages or prompt.
    text: output, response, completion, prediction, answer or text.
    system: side, system, variant, provider, model or version, where a case has rows for several of its
        values.
    trial: trial, repeat, epoch or run. Without one, rows for the same case are repeats.
    pass: pass, passed, success or correct; result or verdict, if it holds pass and fail.
    scores: score, reward, accuracy, `*_score`, `score_*` and Ragas' metrics. One of the first three, or a
        lone exact_match, passes or fails if it is all 0 and 1.
    reference: reference, ground_truth, expected or target.
    contexts, context_ids: contexts or retrieved_contexts; retrieved_context_ids.
    tags: tags, category, subject, topic or dataset.
    risk: risk, or else the highest of severity, priority, importance and the like.
    group: It has no usual name, so map it.

The roles `error`, `reason`, `must_pass`, `suite`, `latency_ms`, `latency_s`, `cost`, `input_tokens`,
`output_tokens`, `tool_calls`, `finish_reason`, `refused`, `usage`, `rerun`, `reference_contexts` and
`reference_context_ids` go by their own names.

`--column ROLE=NAME` maps any other. `--column id=dataset,id` joins two columns, and `--column pass=` switches
a role off.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from evalkit.files.interop.aliases import result_file_names
from evalkit.files.interop.results.values import canonical_text
from evalkit.records.directions import direction_of
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError, suggest

Roles = dict[str, list[str]]
# For each role, the normalized names that need no mapping, the likeliest first.
_NAMES = {
    "id": " ".join(result_file_names("id")),
    "system": "side system systemname variant provider model modelname llm version promptversion",
    "trial": "trial repeat repetition epoch attempt run",
    "text": "output response actualoutput modeloutput modelresponse modelanswer generatedanswer completion"
    " prediction generation actual answer text",
    "input": " ".join([*result_file_names("input"), "text"]),
    "pass": "pass passed success correct iscorrect",
    "reason": "passreason reason explanation",
    "error": "error errormessage exception",
    "reference": " ".join(result_file_names("reference")),
    "contexts": "retrievedcontexts contexts retrievalcontext context",
    "context_ids": "retrievedcontextids",
    "reference_contexts": " ".join(result_file_names("referenceContexts")),
    "reference_context_ids": "referencecontextids",
    "risk": " ".join(result_file_names("risk")),
    "must_pass": "mustpass",
    "suite": "suite task",
    "tags": " ".join(result_file_names("tags")),
    "group": "",
    "latency_ms": "latencyms durationms",
    "latency_s": "latencys latencysec latencyseconds",
    "cost": "cost costusd",
    "input_tokens": "inputtokens prompttokens",
    "output_tokens": "outputtokens completiontokens",
    "tool_calls": "toolcalls",
    "finish_reason": "finishreason",
    "usage": "usage",
    "refused": "refused",
    "rerun": "rerun",
    "scores": "",
}
NAMES = {role: names.split() for role, names in _NAMES.items()}
KNOWN = {name for names in NAMES.values() for name in names} | {"score", "scores"}
# Roles for which every column that fits is taken.
_PLURAL = ("system", "pass", "tags")
# What differs from system to system, and so cannot come from a column that a wide table's systems share.
OWN_ROLES = ("text", "pass", "scores", "reason", "error", "latency_ms", "latency_s", "cost")
# Numbers that say right or wrong if they are all 0 or 1.
MAIN_SCORES = ("score", "reward", "acc", "accuracy", "grade")
_SCORE = re.compile(r"^scores?\W|^scores?_|[\W_]score$", re.IGNORECASE)
RAGAS_METRIC = re.compile(
    r"faithful|^(answer|response)(relevan|correctness|similarity|accuracy|groundedness)"
    r"|^(llm|nonllm|idbased|nv)?context(precision|recall|entity|utilization|relevan)|^noisesensitivity"
    r"|^factualcorrectness|^semanticsimilarity|^nonllmstringsimilarity|^exactmatch$|^stringpresent$"
)
_SIDE_WORDS = (("baseline", "candidate"), ("old", "new"), ("before", "after"))
_SEPARATOR = r"[\s_.:/()\[\]-]"


def is_score(header: str) -> bool:
    name = normalize_key(header)
    is_prose = name.endswith(("reason", "reasoning", "explanation"))
    return not is_prose and bool(
        name in (*MAIN_SCORES, "scores") or _SCORE.search(header) or RAGAS_METRIC.search(name)
    )


def score_name(header: str) -> str:
    name = re.sub(r"^scores?[_.](?=.)", "", header)
    is_known = normalize_key(name) in MAIN_SCORES or RAGAS_METRIC.search(normalize_key(name))
    return name.lower().replace(" ", "_") if is_known else name


def header_of(rows: Iterable[Mapping[str, object]]) -> list[str]:
    """The columns in the table's order, though each row names only those that it fills."""
    header: list[str] = []
    for keys in sorted(dict.fromkeys(map(tuple, rows)), key=len, reverse=True):
        for before, key in zip((None, *keys), keys, strict=False):
            if key not in header:
                header.insert(0 if before is None else header.index(before) + 1, key)
    return header


def validate_mapping(mapping: Mapping[str, Sequence[str]]) -> Roles:
    roles = {normalize_key(role): role for role in NAMES} | {
        "output": "text",
        "score": "scores",
        "caseid": "id",
    }
    for role in mapping:
        if normalize_key(role) not in roles:
            raise InputError(f"a column cannot be mapped to {role!r}; {suggest(role, NAMES)}")
    return {roles[normalize_key(role)]: list(filter(None, names)) for role, names in mapping.items()}


def assign_roles(header: Sequence[str], mapping: Mapping[str, Sequence[str]], label: str) -> Roles:
    """The user's mapping first, then common names for the roles and columns that are left."""
    roles = {
        role: [c for name in names for c in _columns(name, header, label)] for role, names in mapping.items()
    }
    taken = {column for columns in roles.values() for column in columns}
    free = {normalize_key(column).rstrip("?:"): column for column in header if column not in taken}
    if "caseid" in free and "text" in free and "text" not in roles:
        roles["text"] = [free.pop("text")]
    for role, names in NAMES.items():
        if role not in roles and (found := [name for name in names if name in free]):
            roles[role] = [free.pop(name) for name in (found if role in _PLURAL else found[:1])]
    roles.setdefault("scores", [column for column in free.values() if is_score(column)])
    return {role: columns for role, columns in roles.items() if columns}


def _columns(name: str, header: Sequence[str], label: str) -> list[str]:
    """A comma lists several, unless it is part of a column's name."""
    for column in (name, *header):
        if column in header and normalize_key(column) == normalize_key(canonical_text(name)):
            return [column]
    if "," in name:
        return [column for part in name.split(",") for column in _columns(part.strip(), header, label)]
    raise InputError(f"{label} has no column {name!r} that holds anything; {suggest(name, header)}")


def wide_systems(header: Sequence[str], named: Sequence[str]) -> dict[str, dict[str, str]]:
    """For a table with columns for each system: by system, each column and its name without the system."""
    names = {normalize_key(column) for column in header}
    found = list(named)
    if not names.intersection(NAMES["text"]) - {"answer", "text"}:
        found += (word for pair in _SIDE_WORDS if all(_columns_of(header, w) for w in pair) for word in pair)
        unknown = [column for column in header if normalize_key(column) not in KNOWN and not is_score(column)]
        for word in ("output", "response", "completion", "prediction", "answer", "text"):
            others = [name for name in _columns_of(unknown, word).values() if name]
            if len(others) > 1 and word not in names:
                found += others
    systems: dict[str, dict[str, str]] = {}
    left = list(header)
    # The longest name first, so that gpt-4 does not take the columns of gpt-4-mini.
    found = sorted(dict.fromkeys(found), key=len, reverse=True)
    for system in found:
        if own := _columns_of(left, system):
            systems[system] = {column: rest or "output" for column, rest in own.items()}
            left = [column for column in left if column not in own]
    for system in found:
        for column, rest in _scores_around(left, system).items():
            own = systems.setdefault(system, {})
            if rest not in own.values():
                own[column] = rest
                left.remove(column)
    ordered = sorted(systems.items(), key=lambda pair: header.index(next(iter(pair[1]))))
    return dict(ordered) if len(ordered) > 1 else {}


def _scores_around(header: Sequence[str], system: str) -> dict[str, str]:
    """The scores with the system in the middle of their name: `judge_old_score` gives `judge_score`."""
    middle = re.compile(rf"{_SEPARATOR}+{re.escape(system)}{_SEPARATOR}+", re.IGNORECASE)
    names = {column: middle.sub("_", column, count=1) for column in header if middle.search(column)}
    # A column such as `max_new_tokens` only happens to contain a system's name.
    return {column: name for column, name in names.items() if is_score(name) or direction_of(name)}


def _columns_of(header: Sequence[str], word: str) -> dict[str, str]:
    """The columns that begin or end with the word, and what is left of each."""
    word = re.escape(word)
    affix = re.compile(
        rf"^{_SEPARATOR}*{word}({_SEPARATOR}+|$)|{_SEPARATOR}+{word}{_SEPARATOR}*$", re.IGNORECASE
    )
    return {column: affix.sub("", column, count=1) for column in header if affix.search(column)}

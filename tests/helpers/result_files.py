"""Small result files as other tools write them. "PFE" is three trials: a pass, a failure and an error."""

import json
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pytest
from support import data_of, write_lines

from evalkit import InputError, compare


def movements(run):
    return {result.case_id: result.movement for result in data_of(run).case_results}


def refusal(*sources, **options):
    with pytest.raises(InputError) as caught:
        compare(*sources, **options)
    return str(caught.value)


def write_json(path, document):
    Path(path).write_text(json.dumps(document))
    return str(path)


def promptfoo(systems):
    """`systems` is {provider: {case: pattern}}. Rows come last first, as calls may end in any order."""
    rows = []
    for place, (provider, cases) in enumerate(systems.items()):
        for name, pattern in cases.items():
            test = {"description": name, "vars": {"question": f"Question {name}"}}
            test["assert"] = [{"type": "contains", "value": "ok"}]
            for letter in pattern:
                row = {"promptIdx": place, "testIdx": len(rows), "provider": {"id": provider}}
                row |= {"prompt": {"raw": f"Answer: Question {name}", "label": "Answer: {{question}}"}}
                row |= {"testCase": json.loads(json.dumps(test)), "vars": dict(test["vars"])}
                row |= {"success": letter == "P", "failureReason": "PFE".index(letter)}
                if letter == "E":
                    row |= {"error": "API error: 500", "gradingResult": None}
                else:
                    reason = "All assertions passed" if letter == "P" else 'Expected output to contain "ok"'
                    row["response"] = {"output": "ok" if letter == "P" else "wrong"}
                    row["gradingResult"] = {"pass": letter == "P", "reason": reason}
                    row["error"] = None if letter == "P" else reason
                rows.append(row)
    heads = [{"provider": provider, "label": "Answer: {{question}}"} for provider in systems]
    return {"results": {"version": 3, "prompts": heads, "results": rows[::-1], "stats": {}}}


def inspect_log(model, values, status="success", task="support"):
    """`values` is {sample: [each epoch's score, or {scorer: score}]}."""
    samples = [
        {
            "id": name,
            "epoch": epoch,
            "input": f"Question {name}",
            "target": "ok",
            "output": {"choices": [{"message": {"content": f"scored {value}"}, "stop_reason": "stop"}]},
            "scores": {
                scorer: {"value": one}
                for scorer, one in (value if isinstance(value, dict) else {"match": value}).items()
            },
        }
        for name, epochs in values.items()
        for epoch, value in enumerate(epochs, start=1)
    ]
    run = {"task": task, "model": model, "dataset": {"sample_ids": list(values)}}
    run["config"] = {"epochs": max(map(len, values.values()))}
    return {"status": status, "eval": run, "samples": samples}


def write_eval(path, log, stated_size=None):
    """With Zstandard, in two frames a member."""
    parts = {"header.json": {key: value for key, value in log.items() if key != "samples"}}
    parts |= {f"samples/{sample['id']}_epoch_{sample['epoch']}.json": sample for sample in log["samples"]}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            data = json.dumps(part).encode()
            archive.writestr(
                name, b"".join(pa.compress(h, "zstd", asbytes=True) for h in (data[:9], data[9:]))
            )
            entry = archive.getinfo(name)
            entry.compress_type, entry.CRC, entry.file_size = 93, zlib.crc32(data), stated_size or len(data)
    return str(path)


def write_samples(folder, grades, task="sums", filters=("none",), **more):
    """`grades` holds each document's {metric: value}. Filters after the first get 0."""
    Path(folder).mkdir(exist_ok=True)
    rows = [
        {
            "doc_id": number,
            "doc": {"question": f"Question {number}"},
            "target": "ok",
            "arguments": {"gen_args_0": {"arg_0": f"Q: Question {number}\nA:", "arg_1": {}}},
            "resps": [["ok"]],
            "filtered_resps": ["ok"],
            "filter": name,
            "metrics": list(metrics),
            **(metrics if name == filters[0] else dict.fromkeys(metrics, 0.0)),
            **more,
        }
        for name in filters
        for number, metrics in enumerate(grades)
    ]
    write_lines(f"{folder}/samples_{task}_2025-01-01T00-00-00.1.jsonl", rows)
    return folder

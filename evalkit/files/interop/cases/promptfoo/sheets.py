"""promptfoo's tests in a table: `__expected` and the other special columns."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases.promptfoo.assertions import ALL_TYPES
from evalkit.files.readers.tables import read_table
from evalkit.records import cells
from evalkit.util.errors import InputError, Problems

_ASSERTION = re.compile(r"(not-)?([a-z:-]+?)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_SHORT_FORMS = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_DEFAULT_THRESHOLD = 0.75
_SPECIAL = ("__expected", "__expected1", "__description", "__threshold", "__prefix", "__suffix")


def sheet_tests(path: Path, notes: dict[str, None], problems: Problems) -> Iterator[tuple[str, Any]]:
    rows = list(read_table(path, _SPECIAL))
    blank = {header: "" for _, row in rows for header in row if not header.startswith("__")}
    for where, row in rows:
        with problems.collecting(where):
            yield where, _test({header: str(cell) for header, cell in row.items()}, blank, notes)


def _test(row: dict[str, str], blank: dict[str, str], notes: dict[str, None]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": dict(blank), "options": {}, "metadata": {}}
    assertions, thresholds = {}, {}
    for header, cell in row.items():
        kind, _, detail = header.partition(":")
        if header.lower().startswith("__expected"):
            assertions[header] = _assertion(cell.strip(), notes)
        elif header in ("__description", "__providerOutput"):
            test[header[2:]] = cell
        elif header in ("__prefix", "__suffix"):
            test["options"][header[2:]] = cell
        elif header == "__threshold":
            test["threshold"] = cells.Cell(cell)
        elif kind == "__metadata" and detail.endswith("[]"):
            listed = re.split(r"(?<!\\),", cell)
            test["metadata"][detail[:-2]] = [item.strip().replace("\\,", ",") for item in listed]
        elif kind == "__metadata" and detail:
            test["metadata"][detail] = cell
        elif kind == "__config" and detail.endswith(":threshold"):
            thresholds[detail.removesuffix(":threshold")] = cells.Cell(cell)
        elif header.startswith(("__", "_expected")) and header != "__metric":
            raise InputError(f"{header}: is not a column that promptfoo knows; did you mean '__expected'?")
        elif header != "__metric":
            test["vars"][header] = cell
    for header, threshold in thresholds.items():
        other_spelling = {"__expected": "__expected1", "__expected1": "__expected"}.get(header, header)
        assertions.get(header, assertions.get(other_spelling, {}))["threshold"] = threshold
    return test | {"assert": list(assertions.values())}


def _assertion(cell: str, notes: dict[str, None]) -> dict[str, Any]:
    found = _ASSERTION.fullmatch(cell)
    kind = found[2] if found else ""
    kind = _SHORT_FORMS.get(kind, kind) if ":" in cell else kind
    if not found or kind not in ALL_TYPES:
        if found and found[4] is not None and not found[4].startswith("//"):
            notes[f"`{found[2]}:` is no assertion type, so its whole cell must equal the answer."] = None
        return {"type": "equals", "value": cell}
    assertion: dict[str, Any] = {"type": f"{found[1] or ''}{kind}"}
    if value := (found[4] or "").strip():
        assertion["value"] = cells.comma_separated(value) if kind.endswith(("-any", "-all")) else value
    if found[3] or kind in ("latency", "cost", "levenshtein"):
        assertion["threshold"] = float(found[3] or _DEFAULT_THRESHOLD)
    return assertion

"""Each way of saving a file gives the clean file's records, or a message that names the cause."""

import csv
import io
import json
import unicodedata
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import yaml

from evalkit.files.interop.cases import load_cases
from evalkit.files.readers.parameter_files import read_parameters
from evalkit.files.readers.record_files import read_outputs
from evalkit.records.parameters import Parameters
from evalkit.util.encoding import to_json
from evalkit.util.errors import Problems

TABLES = {
    "cases": [
        ["id", "question", "must contain", "risk", "must pass", "threshold", "checks"],
        ["007", 'Où est le "café", s\'il vous plaît?', "N/A; 1.10", "high", True, 0.5, "is-json"],
        ["é-2", "Сколько?\n何時ですか", "oui", "low", False, 0.25, "is-json"],
    ],
    "outputs": [
        ["caseId", "trial", "text", "latencyMs", "pass", "scores.tone", "toolCalls"],
        ["007", 0, "1.10", 1840.5, True, 0.5, "search; lookup"],
        ["é-2", 1, ' Oui; "café",\nнет ', 12.0, False, 0.25, "search"],
    ],
}
PARAMETERS = {"cases": "é.csv", "baseline": {"name": "café", "python": "a:b"}, "candidate": {"python": "a:c"}}


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def as_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def respelt(kind, spell):
    return lambda rows: [[spell(cell) if type(cell) is kind else cell for cell in row] for row in rows]


def with_header(spell):
    return lambda rows: [[name if "." in name else spell(name) for name in rows[0]], *rows[1:]]


LAYOUTS = {
    "plain": lambda rows: rows,
    "title": lambda rows: [["Release 12"], [], *rows],
    "export details": lambda rows: [["Exported", "Monday"], ["Rows", "2"], *rows],
    "group names": lambda rows: [["Asked", "", "Graded"], *rows],
    "empty rows": lambda rows: [rows[0], [], rows[1], [""] * 7, rows[2], [" "], []],
    "empty columns": lambda rows: [["", *row, ""] for row in rows],
    "row numbers": lambda rows: [[n - 1 if n else "", *row] for n, row in enumerate(rows)],
    "reversed columns": lambda rows: [row[::-1] for row in rows],
    "capital header": with_header(str.upper),
    "spaced header": with_header(lambda name: f"{name} ".replace(" ", "\u00a0")),
    "capital risk": respelt(str, lambda text: text.title() if text in ("high", "low") else text),
    "yes and no": respelt(bool, lambda truth: "Yes" if truth else "no"),
    "one and zero": respelt(bool, int),
    "decimal commas": respelt(float, lambda number: str(number).replace(".", ",")),
    "grouped digits": respelt(float, lambda number: f"{number:,}"),
    "exponents": respelt(float, lambda number: f"{number:E}"),
    "lists on lines": respelt(str, lambda text: text if "\n" in text else text.replace("; ", "\n")),
    "lists as JSON": respelt(str, lambda t: json.dumps(t.split("; ")) if "; " in t and "\n" not in t else t),
    "lists as Python": respelt(str, lambda t: str(t.split("; ")) if "; " in t and "\n" not in t else t),
}
DIALECTS = {
    "semicolons": lambda rows: as_csv(LAYOUTS["decimal commas"](rows), delimiter=";"),
    "semicolons under a title": lambda rows: "One, two, three\n" + as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "stated separator": lambda rows: "sep=|\n" + as_csv(rows, delimiter="|"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "space after commas": lambda rows: as_csv(rows, delimiter="\1", quoting=csv.QUOTE_ALL).replace(
        "\1", ", "
    ),
}
SAVES = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "empty lines around": lambda text: f"\n{text}\n\n".encode(),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text).encode(),
}
WRITERS = {
    "csv": as_csv,
    "tsv": DIALECTS["tabs"],
    "jsonl": lambda rows: "".join(f"{to_json(row)}\n" for row in nested(rows)),
    "json": lambda rows: json.dumps(nested(rows), indent=1, ensure_ascii=False),
    "yaml": lambda rows: yaml.safe_dump(nested(rows), allow_unicode=True),
}
REFUSALS = {
    "Windows-1252": (lambda text: text.encode("cp1252", "replace"), ":2: holds bytes that are not UTF-8"),
    "code fence": (lambda text: f"```\n{text}```".encode(), "Markdown code fence"),
    "cut in a quote": (lambda text: text[: text.rindex('"')].encode(), ":3: a quote opens a cell"),
    "a cell too many": (lambda text: f"{text.rstrip()},more".encode(), ":3: column 8 holds a value"),
    "a name twice": (lambda text: text.replace("\n", f",{text.split(',')[0]}\n", 1).encode(), "two columns"),
    "thousands or decimals": (lambda text: text.replace("0.25", '"1,250"').encode(), "is ambiguous"),
    "a word for a number": (
        lambda text: text.replace("0.25", "n/a").encode(),
        "expected a number, got 'n/a'",
    ),
    "nothing": (lambda text: b"", "is empty"),
}


def nested(rows):
    records = as_records(rows)
    for row in records:
        if "toolCalls" in row:
            row |= {"scores": {"tone": row.pop("scores.tone")}, "toolCalls": row["toolCalls"].split("; ")}
    return records


def read(kind, source):
    problems, records = Problems(), None
    with problems.collecting():
        if kind == "parameters":
            records = read_parameters(source, problems, Parameters)[0]
        else:
            records = (
                load_cases(source, problems)[0] if kind == "cases" else read_outputs(source, "", problems)
            )
    return "\n".join(problems) or json.loads(unicodedata.normalize("NFC", to_json(records)))


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture(params=TABLES)
def kind(request):
    return request.param


@pytest.fixture
def clean(kind):
    """Written out, so that the forms are held to the right values and not only to each other."""
    records = read(kind, nested(TABLES[kind]))
    if kind == "cases":
        assert records[0]["expectations"]["requiredFacts"] == ["N/A", "1.10"]
        assert (records[0]["id"], records[0]["mustPass"]) == ("007", True)
    else:
        assert (records[0]["text"], records[0]["latencyMs"], records[1]["pass"]) == ("1.10", 1840.5, False)
    return records


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_layouts(tmp_path, kind, clean, layout, suffix):
    rows, path = LAYOUTS[layout](TABLES[kind]), tmp_path / f"file.{suffix}"
    if suffix == "csv":
        saved(path, as_csv(rows))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    assert read(kind, path) == clean


@pytest.mark.parametrize("dialect", DIALECTS)
def test_separators_and_quotes(tmp_path, kind, clean, dialect):
    assert read(kind, saved(tmp_path / "FILE.CSV", DIALECTS[dialect](TABLES[kind]))) == clean


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("suffix", WRITERS)
def test_encodings_and_line_ends(tmp_path, kind, clean, save, suffix):
    assert read(kind, saved(tmp_path / f"file.{suffix}", SAVES[save](WRITERS[suffix](TABLES[kind])))) == clean


@pytest.mark.parametrize("save", SAVES)
def test_parameter_files(tmp_path, save):
    path = saved(tmp_path / "p.yaml", SAVES[save](yaml.safe_dump(PARAMETERS, allow_unicode=True)))
    assert read("parameters", path)["baseline"] == PARAMETERS["baseline"]
    assert read("parameters", path) == read("parameters", PARAMETERS)


@pytest.mark.parametrize("form", ["frame", "parquet", "csv", "xlsx", "json", "jsonl"])
def test_what_pandas_writes(tmp_path, kind, clean, form):
    frame, path = pd.DataFrame(nested(TABLES[kind])), tmp_path / f"file.{form}"
    if form in ("json", "jsonl"):
        frame.to_json(path, orient="records", lines=form == "jsonl")
    elif form != "frame":
        {"parquet": frame.to_parquet, "csv": frame.to_csv, "xlsx": frame.to_excel}[form](path)
    assert read(kind, frame if form == "frame" else path) == clean


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_doubtful_table_is_refused_with_its_cause(project, kind, fault):
    spoil, cause = REFUSALS[fault]
    rows = [TABLES[kind][0], TABLES[kind][1], TABLES[kind][2]]
    rows[1] = ["é", *rows[1][1:]]
    assert cause in read(kind, saved(Path("file.csv").absolute(), spoil(as_csv(rows))))

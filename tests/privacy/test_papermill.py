"""Plain papermill gets the parameters to the kernel as they were written, and writes nothing private."""

import json
from pathlib import Path

import nbformat
import pytest
from made_up_keys import OPENAI, PLAIN
from page_text import page_text
from support import REPOSITORY, case, command, data_of, recorded, write_parameters

import evalkit
from evalkit.privacy.parameters import WITHHELD, fit_to_publish
from evalkit.records.outputs import SIDES

NOTEBOOKS = REPOSITORY / "notebooks"
ENDPOINT = {"endpoint": "http://127.0.0.1:9/v1", "model": "m"}


def papermill(notebook, *arguments):
    """What it printed, and the file that it wrote."""
    done = command(notebook, "executed.ipynb", *arguments, program="papermill")
    return done.stdout + done.stderr, page_text(Path("executed.ipynb"))


def papermill_metadata():
    return json.loads(Path("executed.ipynb").read_text())["metadata"]["papermill"]


def own_notebook(*cells):
    cells = [nbformat.v4.new_code_cell(cell) for cell in ("cases = None\nredact = None\nout = None", *cells)]
    cells[0].metadata.tags = ["parameters"]
    kernel = {"name": "python3", "language": "python", "display_name": "Python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), "own.ipynb")
    return "own.ipynb"


@pytest.mark.parametrize("name", ["release", "noise"])
def test_a_run_with_redact_and_inline_cases_publishes_neither(project, name):
    Path("app.py").write_text("def answer(request):\n    return 'ok, Zebulon'")
    sides = {side: {"python": "app:answer"} for side in ("baseline", "candidate")}
    rules = {"patterns": ["Zebulon"], "fields": ["messages"]}
    file = write_parameters(cases=[case("a", question="Quetzal?")], **sides, redact=rules)
    printed, written = papermill(NOTEBOOKS / f"{name}.ipynb", "-f", file, "-p", "out", "out")
    assert "Zebulon" in Path("out/trials.jsonl").read_text()
    assert [word for word in ("Zebulon", "Quetzal") if word in printed + written] == []
    assert papermill_metadata()["parameters"]["out"] == "out"


@pytest.mark.parametrize("name", ["release", "noise", "shadow"])
def test_an_inline_key_is_refused_and_is_not_in_the_failed_notebook(project, name):
    system = ENDPOINT | {"headers": {"Authorization": "opensesame"}}
    given = {"shadow": {"replay": True}} if name == "shadow" else {"cases": [case("a")]}
    file = write_parameters(**given, baseline=system)
    candidate = json.dumps({"candidate": ENDPOINT | {"api_key": PLAIN}})
    printed, written = papermill(NOTEBOOKS / f"{name}.ipynb", "-f", file, "-y", candidate)
    assert "api_key" in printed and papermill_metadata()["exception"]
    assert [key for key in ("opensesame", PLAIN) if key in printed + written] == []


@pytest.mark.parametrize("stage", ["shadow", "canary"])
def test_an_input_error_in_a_live_stages_notebook_is_redacted(project, stage):
    logs = {side: {"recorded": f"Zebulon-{side}.jsonl"} for side in SIDES}
    file = write_parameters(**logs, redact={"patterns": ["Zebulon"]})
    printed, written = papermill(NOTEBOOKS / f"{stage}.ipynb", "-f", file, "-p", "out", "out")
    texts = [printed, written, Path("out/verdict.json").read_text()]
    assert all("there is no log at" in text for text in texts)
    assert not any("Zebulon" in text for text in texts)


@pytest.mark.parametrize("name", ["explore", "review", "history"])
def test_a_key_given_to_a_notebook_that_takes_none_is_withheld(project, name):
    printed, written = papermill(NOTEBOOKS / f"{name}.ipynb", "-p", "openai", "opensesame")
    assert "unknown key" in printed and "opensesame" not in printed + written


def test_a_key_in_a_case_is_not_in_the_notebook_even_in_part(project):
    cases = [case(str(n), question=f"Is {OPENAI} valid?", tags=[OPENAI]) for n in range(3)]
    sides = {side: recorded(dict.fromkeys("012", result)) for side, result in zip(SIDES, "PF", strict=True)}
    printed, written = papermill(NOTEBOOKS / "release.ipynb", "-f", write_parameters(cases=cases, **sides))
    assert "the verdict is" in printed and OPENAI[-8:] not in printed + written


def test_the_file_is_clean_while_cells_run_and_after_one_fails(project):
    Path("key.txt").write_text(OPENAI)
    notebook = own_notebook(
        "from evalkit.notebook._parameters import given_parameters\n"
        "given_parameters(globals(), ('cases', 'redact'))\nprint(cases)",
        "import shutil\nshutil.copy('executed.ipynb', 'midway.ipynb')\nkey = open('key.txt').read()\nkey",
        "raise ValueError(f'{key} {cases}')",
    )
    printed, written = papermill(notebook, "-y", "{cases: [Zebulon], redact: {patterns: [Zebulon]}}")
    assert "ValueError" in printed and "[redacted]" in written
    everything = printed + written + page_text(Path("midway.ipynb"))
    assert OPENAI not in everything and "Zebulon" not in everything
    Path("executed.ipynb").rename("again.ipynb")
    assert "cases, redact: withheld from this executed notebook" in papermill("again.ipynb")[0].replace(
        " and", ","
    )


def test_a_notebook_that_is_not_evalkit_s_is_left_to_papermill(project):
    _, written = papermill(own_notebook("print(cases + 1, out)"), "-y", f"{{cases: 007, out: {OPENAI}}}")
    assert f"8 {OPENAI}" in written
    assert papermill_metadata()["parameters"] == {"cases": 7, "out": OPENAI}


def test_values_reach_the_run_as_they_were_written(project):
    facts = ["007", "1_000", "12:30", "0x1F", "+49", "2024-01-05", "-007"]
    Path("p.yaml").write_text(
        f"cases: [{{id: 010, input: Who, requiredFacts: [{', '.join(facts)}]}}]\nrerun_budget: 1_000\n"
        f"baseline: {{recorded: [{{caseId: 010, text: {' '.join(facts)}}}]}}\n"
    )
    candidate = "candidate: {recorded: [{caseId: 010, text: 7 1000 750}]}"
    papermill(NOTEBOOKS / "release.ipynb", "-f", "p.yaml", "-y", candidate, "-p", "out", "1.10")
    run = evalkit.load_run("1.10")
    assert data_of(run).evidence["010"].case.expectations.required_facts == facts
    assert run.manifest.gates.rerun_budget == 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cases: [{id: a, input: Who, requiredFacts: [1.10, no]}]", "put it in quotes"),
        ("gates: {}\ngates: {}", "p.yaml:2: gates: given twice"),
        (f"api-key: {PLAIN}", "api-key: unknown key"),
    ],
)
def test_what_papermill_would_change_or_choke_on_is_refused(project, text, message):
    Path("p.yaml").write_text(text)
    sides = json.dumps(dict.fromkeys(["baseline", "candidate"], recorded({"a": "P"})))
    printed, written = papermill(NOTEBOOKS / "release.ipynb", "-f", "p.yaml", "-y", sides)
    assert message in printed and PLAIN not in printed + written


@pytest.mark.parametrize(
    ("system", "is_shown"),
    [
        (
            {
                "api_key_env": "OPENAI_API_KEY",
                "headers": {"X-Api-Key": "${KEY}"},
                "sampling": {"max_tokens": 9},
            },
            True,
        ),
        ({"api_key_env": PLAIN}, False),
        ({"command": f"ask --token={PLAIN}"}, False),
        ({"command": ["ask", "--password", "open-sesame"]}, False),
        ({"endpoint": "http://kim:sesame@host/v1"}, False),
        ({"arguments": {"password": 123456}}, False),
        ({"system_prompt": f"Never say {OPENAI}"}, False),
    ],
)
def test_only_a_parameter_with_a_credential_is_withheld(system, is_shown):
    shown = fit_to_publish({"baseline": system, "repeats": 2}, ["baseline", "repeats"])
    assert shown == {"baseline": system if is_shown else WITHHELD, "repeats": 2}

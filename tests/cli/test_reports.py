import json
import os
import pty
import subprocess
import termios
import xml.etree.ElementTree as ET
from pathlib import Path

import mistune
import pandas as pd
import pytest
from support import BIN, case, command, recorded, verdict_in, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
HOSTILE = "a<b </script> | @team =1+1 [x](http://h) #12 \x07"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trials", "status", "code"),
    [("PP", "pass", 0), ("FF", "block", 1), ("PE", "invalid", 2), ("PF", "review", 3)],
)
def test_every_verdict_has_its_exit_status_and_all_its_reports(trials, status, code):
    sides = {"baseline": recorded({"a": "PP", "b": "P"}), "candidate": recorded({"a": trials, "b": "P"})}
    done = command("run", write_parameters(cases=[case("a", "high"), case("b")], **sides))
    (folder,) = Path("outputs").iterdir()
    assert (done.returncode, verdict_in(folder)["status"]) == (code, status)
    assert done.stdout.startswith(status.upper())
    assert str(folder / "report.html") in done.stdout
    assert done.stderr == ""
    for name in ("summary.md", "report.html", "release.ipynb"):
        assert status.upper() in (folder / name).read_text()
    assert "papermill-error-cell-tag" not in (folder / "release.ipynb").read_text()
    root = ET.parse(folder / "junit.xml").getroot()
    assert bool(root.findall(".//failure") + root.findall(".//error")) == bool(code)


def test_the_files_hold_the_contracts_fields():
    def side(text, cost):
        return {
            "recorded": [
                {"caseId": "a", "text": text, "latencyMs": 10 * cost, "cost": cost, "scores": {"cost": 1}}
            ]
        }

    run = evalkit.evaluate(
        {"cases": [case("a", tags=["t"])], "baseline": side("ok", 1), "candidate": side("private", 3)}, "run"
    )
    verdict, manifest = verdict_in("run"), json.loads(Path("run/manifest.json").read_text())
    assert all({"name", "status", "detail"} <= gate.keys() for gate in verdict["gates"])
    assert {"baseline": 1, "candidate": 0, "delta": -1}.items() <= verdict["metrics"]["pass_rate"].items()
    assert verdict["calls"] == {"baseline": 0, "candidate": 0, "judge": 0}
    assert (manifest["format_version"], manifest["evalkit_version"]) == (1, evalkit.__version__)
    assert all(manifest[part]["hash"] for part in ("cases", "baseline", "candidate", "evaluator", "gates"))
    table = pd.read_parquet("run/results.parquet")
    row = table.iloc[0]
    assert (row.run_id, row.case_id, row.risk, row.movement) == (
        manifest["run_id"],
        "a",
        "medium",
        "regressed",
    )
    assert (row.baseline_pass, row.candidate_pass, row.latency_delta_ms, row.cost_delta_units) == (
        True,
        False,
        20,
        2,
    )
    assert (row.candidate_cost, row.candidate_cost_score, list(row.tags)) == (3, 1, ["t"])
    assert pd.isna(row.judge_winner)
    assert row.created_at == pd.Timestamp(verdict["created_at"])
    assert "private" not in table.to_json(date_format="iso")
    assert list(run.results.columns) == list(table.columns)
    assert "Nothing known differs" in Path("run/summary.md").read_text()


def test_text_stays_text_in_markdown_xml_and_the_terminal():
    cases = [
        case(HOSTILE, "high", expectations={"checks": [{"type": "equals", "value": "ok"}]}, suite=HOSTILE)
    ]
    sides = {
        "baseline": recorded({HOSTILE: "P"}),
        "candidate": {"recorded": [{"caseId": HOSTILE, "text": HOSTILE}]},
    }
    done = command("gate", write_parameters(cases=cases, **sides), "--out", "run")
    assert "\x07" not in done.stdout
    rendered = mistune.create_markdown(escape=False, plugins=["table", "url"])(
        Path("run/summary.md").read_text()
    )
    assert "<td>a&lt;b &lt;/script&gt; | @\u200bteam =1+1 [x](" in rendered
    assert not any(active in rendered for active in ("</script>", "<a ", "@team", "#12"))
    failure = ET.parse("run/junit.xml").findall(".//failure")[-1]
    assert failure.text == failure.get("message")
    assert "a<b </script>" in failure.text


def test_the_summary_fits_in_a_pull_request_comment():
    ids = [f"{n}-" + "𝕏|" * 400 for n in range(300)]
    sides = {"baseline": recorded(dict.fromkeys(ids, "P")), "candidate": recorded(dict.fromkeys(ids, "F"))}
    run = evalkit.evaluate({"cases": [case(name, "high") for name in ids], **sides})
    assert len((run.path / "summary.md").read_bytes()) < 65_536


@pytest.mark.slow
def test_report_renders_a_stored_run_and_decide_renews_the_page():
    evalkit.evaluate(
        {"cases": [case("a", "high")], "baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})},
        "run",
    )
    assert command("report", "run").returncode == 0
    assert "<title>BLOCK" in Path("run/report.html").read_text()
    assert (
        command("decide", "run", "--case", "a", "--as", "accepted", "--by", "me", "--note", "fine").returncode
        == 0
    )
    assert "<title>PASS" in Path("run/report.html").read_text()
    assert "is not a run folder" in command("report", "parameters").stderr


def test_a_crash_exits_as_invalid_and_not_as_block(monkeypatch, capsys):
    from evalkit.cli import main

    monkeypatch.setattr("evalkit.workflows.release.steps.gate", lambda *arguments: 1 / 0)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    assert main(["gate", "p.yaml", "--out", "run"]) == 2
    assert "internal error: ZeroDivisionError" in capsys.readouterr().err
    assert verdict_in("run")["status"] == "invalid"


@pytest.mark.slow
def test_the_demo_prints_its_verdict_and_its_page():
    done = command("demo")
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "BLOCK")
    assert Path(done.stdout.split("Page: ")[1].strip()).stat().st_size < 8e6


@pytest.mark.slow
def test_reporting_from_inside_a_run_folder_runs_none_of_its_files():
    evalkit.evaluate(
        {"cases": [case("a")], "baseline": recorded({"a": "P"}), "candidate": recorded({"a": "P"})}, "run"
    )
    Path("run/parameters").mkdir()
    for module in ("evalkit", "ipykernel_launcher", "numpy"):
        Path(f"run/{module}.py").write_text("raise SystemExit('the folder was imported from')")
    assert command("report", ".", cwd="run").returncode == 0


def test_a_terminal_gets_a_progress_bar(server):
    write_parameters("p.yaml", cases=[case("a")], baseline=server.side("old"), candidate=server.side("new"))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([BIN / "evalkit", "capture", "p.yaml"], stderr=terminal, check=True)
    # So that the read returns even if there was no bar.
    os.write(terminal, b"end")
    shown = os.read(screen, 10_000).decode(errors="replace")
    os.close(terminal)
    os.close(screen)
    assert "Capturing" in shown
    assert "0/2" in shown


def test_the_summary_holds_no_control_character():
    name = "a\0\x1b[31m"
    sides = {"baseline": recorded({name: "P"}), "candidate": recorded({name: "F"})}
    text = (evalkit.evaluate({"cases": [case(name)], **sides}).path / "summary.md").read_text()
    assert "x1b" in text and not {"\0", "\x1b"} & set(text)

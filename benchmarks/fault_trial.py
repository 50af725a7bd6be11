"""One release in a scratch project, and what must hold of its folder whatever befalls the commands."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from faulty_server import FaultyServer
from msgspec.structs import replace

import evalkit
from evalkit.analysis.run_data import data_of
from evalkit.files.store import RunFolder
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.reach_verdict import reach_verdict

GATE = ("gate", "release.yaml", "--out", "stored", "--reuse")
RUN = ("run", *GATE[1:])
BLAME = ("blame", "release.yaml", "--out", "stored")
TURNS = 3
_JOURNALS = ("trials.jsonl", "judgments.jsonl", "decisions.jsonl", "blame-trials.jsonl")
_CHECK = "import sys\ndef check(output):\n    sys.audit('check')\n    return True\n"
# How each report says that the release is blocked.
_BLOCKS = {"summary.md": "evalkit: BLOCK", "junit.xml": '"block: ', "report.html": "<title>BLOCK"}


def _case(number: int) -> dict[str, Any]:
    question, risk = f"Case {number}", "low" if number % 5 else "high"
    asked = question if number % 6 else {"script": [f"Turn {turn}: {question}" for turn in range(TURNS)]}
    return {"id": str(number), "input": asked, "requiredFacts": "ok", "risk": risk}


class Release:
    """It is blocked by its high-risk cases alone, so that a decision on their gate changes the verdict.

    One case in six is a conversation. The candidate has four changes, of which its model does the harm.
    """

    def __init__(self, project: Path, server: FaultyServer, cases: int, concurrency: int = 4) -> None:
        self.project, self.server = project, server
        # A stop loses the calls in flight, and the earlier turns of their conversations.
        self.most_lost = concurrency * TURNS
        self.folder = RunFolder(project / "stored")
        self._stored = dict.fromkeys(_JOURNALS, b"")
        self._calls_before, self._unstored = server.calls, 0
        (project / "parameters").mkdir(parents=True)
        (project / "checks.py").write_text(_CHECK)
        (project / "cases.jsonl").write_text("\n".join(json.dumps(_case(n)) for n in range(cases)))
        models = {"baseline": "old", "candidate": "new", "judge": "judge"}
        parameters: dict[str, Any] = {
            role: {"endpoint": server.url, "model": model, "timeout": 2} for role, model in models.items()
        }
        parameters["candidate"] |= {"system_prompt": "Be brief.\nBe kind.", "sampling": {"top_p": 0.9}}
        parameters |= {"cases": "cases.jsonl", "concurrency": concurrency, "confirm": "all"}
        parameters["checks"] = [{"type": "python", "value": "checks:check"}]
        parameters["metrics"] = [{"name": "tone", "rubric": "Is it kind?", "gated": False}]
        (project / "release.yaml").write_text(json.dumps(parameters))

    def start(self, *arguments: str, **plan: Any) -> "subprocess.Popen[str]":
        line = [sys.executable, str(Path(__file__).with_name("doomed.py")), json.dumps(plan), *arguments]
        return subprocess.Popen(
            line, cwd=self.project, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def finish(self, process: "subprocess.Popen[str]") -> str:
        """Waits for a command, and returns its error message."""
        said = process.communicate()[1]
        assert "Traceback" not in said, said
        assert "internal error" not in said, said
        return said

    def add_earlier_run(self) -> None:
        """Gives the next gate a baseline to remember."""
        self.finish(self.start("gate", "release.yaml", "--out", "outputs/earlier"))
        self._calls_before = self.server.calls

    def culprits(self) -> Any:
        found = json.loads((self.folder.path / "blame.json").read_text())
        return [(culprit["changes"], sorted(culprit["cases"])) for culprit in found["culprits"]]

    def outcome(self) -> Any:
        """All of the results that do not depend on the clock."""
        run = evalkit.load_run(self.folder.path)
        cases = [
            (r.case_id, r.movement, r.judge_winner, r.baseline.get("tone"), r.candidate.get("tone"))
            for r in data_of(run).case_results
        ]
        first = run.outputs.query("not rerun")[["case_id", "side", "text", "passed"]].to_numpy().tolist()
        gates = [(gate.name, gate.status, gate.cases) for gate in run.verdict.gates]
        # The smallest detectable drop depends a little on which re-runs were made.
        rate = replace(run.verdict.metrics["pass_rate"], detectable=None)
        return run.verdict.status, gates, rate, cases, first

    def inspect(self) -> int:
        """Fails unless the folder is sound. Returns how many more calls were paid for and not stored."""
        for name, before in self._stored.items():
            path = self.folder.path / name
            now = path.read_bytes() if path.exists() else b""
            assert now.startswith(before), f"{name} lost a record"
            self._stored[name] = now[: now.rfind(b"\n") + 1]
        trials, judgments = list(self.folder.trials), list(self.folder.judgments)
        keys = [*(t.slot for t in trials if not t.output.error), *(j.key for j in judgments if not j.error)]
        assert max(Counter(keys).values(), default=1) == 1, "a stored reply was paid for again"
        self._inspect_reports()
        stored = sum(trial.calls for trial in trials) + sum(judgment.calls for judgment in judgments)
        for path in self.folder.path.glob("blame-*.jsonl"):
            # A line without its end was being written.
            stored += sum(json.loads(line).get("calls", 0) for line in path.read_text().split("\n")[:-1])
        before_now, self._unstored = self._unstored, self.server.calls - self._calls_before - stored
        return self._unstored - before_now

    def _inspect_reports(self) -> None:
        reports = {name: path.read_text() for name in _BLOCKS if (path := self.folder.path / name).exists()}
        stored = self.folder.verdict()
        if not (stored or reports) or (stored and stored.status == "invalid"):
            assert all(_BLOCKS[name] not in text for name, text in reports.items())
            return
        run = evalkit.load_run(self.folder.path)
        due, _ = reach_verdict(
            run.manifest, data_of(run).evidence, VerdictInputs.of(self.folder, run.manifest)
        )
        assert not stored or (stored.gates, stored.calls) == (due.gates, due.calls), "the verdict is stale"
        for name, text in reports.items():
            if due.status != "block" and "INVALID" not in text:
                assert _BLOCKS[name] not in text, f"{name} is stale"

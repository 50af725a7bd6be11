"""examples/blame, against a real llama.cpp server."""

import json
from pathlib import Path

from llama import llama_server
from support import REPOSITORY

from evalkit.cli import main


def test_one_harmful_line_is_found_among_harmless_edits(project):
    example = (REPOSITORY / "examples/blame/release.yaml").read_text()
    with llama_server("Q8_0") as port:
        Path("release.yaml").write_text(example.replace(":8081/", f":{port}/"))
        assert main(["gate", "release.yaml", "--out", "run"]) == 1
        assert main(["blame", "release.yaml", "--out", "run"]) == 0

    found = json.loads(Path("run/blame.json").read_text())
    assert len(found["changes"]) == 5
    assert [culprit["changes"] for culprit in found["culprits"]] == [
        ['system_prompt: Example answer: "Delivery takes 10 days."']
    ]
    assert found["variant"]["still_failing"] == []

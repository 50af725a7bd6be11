"""Follows the tutorial as a reader would, and compares what it shows with what is printed."""

import os
import re
import shlex
import subprocess

import pytest
from manual import examples_on
from support import BIN


def shows(shown, printed):
    """The lines that are shown come in this order. `…` stands for any text."""
    lines = (".*".join(map(re.escape, line.split("…"))) for line in shown.splitlines() if line != "…")
    return re.search("^" + "\n(?:.*\n)*?".join(lines) + "$", printed, re.MULTILINE)


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    script, shown = ["""trap 'echo "$? $BASH_COMMAND" >> ../failed' ERR"""], {}
    for found in examples_on("tutorial"):
        if found.file:
            script.append(f"printf %s {shlex.quote(found.text)} > {found.file}")
        elif found.language == "sh":
            log = tmp_path / f"{found.line}.log"
            script.append(f"{{\n{found.text}}} > {log} 2>&1")
        else:
            shown[log] = found.text
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"}
    subprocess.run(["bash", "-c", "\n".join(script)], cwd=tmp_path, env=env, check=True)

    assert len(shown) >= 5
    for log, text in shown.items():
        assert shows(text, log.read_text()), log.read_text()
    (failed,) = (tmp_path / "failed").read_text().splitlines()
    assert failed.startswith("1 evalkit run")
    assert "search.py" in (tmp_path / "helpdesk/outputs/shorter/report.html").read_text()

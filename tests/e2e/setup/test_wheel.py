"""evalkit as users get it: a wheel, installed away from the checkout."""

import os
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import yaml
from support import REPOSITORY


def test_the_wheel_runs_the_demo_and_the_starter(tmp_path):
    venv, work = tmp_path / "venv", tmp_path / "work"
    work.mkdir()
    environment = os.environ | {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def run(*arguments, cwd=work, **more):
        done = subprocess.run(arguments, cwd=cwd, env=environment | more, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    offline = ["--no-isolation"] if find_spec("hatchling") else []
    run(sys.executable, "-m", "build", "--wheel", *offline, "--outdir", tmp_path, REPOSITORY)
    (wheel,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", venv)
    # Borrows the dependencies. The .pth files in that folder, which point at the checkout, are not read.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    # Installed as CI does it. Without the last setting, pip would take the borrowed evalkit for this one.
    workflow = yaml.safe_load((REPOSITORY / "evalkit/starter/github/evalkit.yml").read_text())
    script = next(step["run"] for step in workflow["jobs"]["gate"]["steps"] if step.get("name") == "Install")
    settings = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_IGNORE_INSTALLED": "1"}
    run("bash", "-ec", script, EVALKIT_SOURCE=wheel.as_uri(), **settings)
    assert Path(run("python", "-c", "import evalkit; print(evalkit.__file__)")).is_relative_to(venv)

    assert "BLOCK" in run("evalkit", "demo", "--out", "demo")
    assert (work / "demo/report.html").exists()

    run("evalkit", "init", "ours")
    notebooks = {path.name for path in (REPOSITORY / "notebooks").glob("*.ipynb")}
    assert {path.name for path in packages.glob("evalkit/bundled/notebooks/*")} == notebooks
    assert "PASS" in run("evalkit", "run", "parameters/release.yaml", cwd=work / "ours")
    assert len(list(work.glob("ours/outputs/*/report.html"))) == 1

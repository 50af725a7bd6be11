import re
import subprocess
import tomllib

import yaml
from support import REPOSITORY


def test_the_conda_environment_agrees_with_pyproject():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    *packages, from_pip = yaml.safe_load((REPOSITORY / "environment.yml").read_text())["dependencies"]

    conda_names = {"python-duckdb": "duckdb", "prometheus_client": "prometheus-client"}
    packages = [re.sub(r"^[\w-]+", lambda name: conda_names.get(name[0], name[0]), one) for one in packages]
    wanted = {f"python{project['requires-python']}", "pip", "--editable .", *project["dependencies"]}
    assert {*packages, *from_pip["pip"]} == wanted


def test_make_names_the_python_that_it_needs(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        (tmp_path / name).write_bytes((REPOSITORY / name).read_bytes())
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 0)")

    old_python = f"PYTHON=env PYTHONPATH={tmp_path} python3"
    done = subprocess.run(["make", "demo", old_python], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode != 0
    assert "needs Python 3.11 or newer" in done.stderr
    assert not (tmp_path / ".venv").exists()

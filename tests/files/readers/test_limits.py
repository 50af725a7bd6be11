"""Input past a limit is refused by a process that has little memory and time."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import BIN

from evalkit.files.readers import limits

resource = pytest.importorskip("resource")


def huge(path, start):
    path.write_text(start)
    os.truncate(path, 4 << 30)


def packed_workbook(path):
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/sharedStrings.xml", "w") as member:
        for _ in range(limits.LARGEST_UNPACKED_WORKBOOK // limits.MIB + 1):
            member.write(bytes(limits.MIB))


def aliases(first, levels):
    lines = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels))
    return "\n".join([f"a0: &a0 {first}", *lines])


def template(text):
    return f"prompts: ['{text}']\ntests: [{{vars: {{a: {'x' * 1000}}}}}]"


FILES = {
    "line.jsonl": (lambda path: huge(path, '{"input": "'), ":1: the line is over the limit of 64 MiB"),
    "line.csv": (lambda path: huge(path, "question\n"), ":2: the line is over the limit of 64 MiB"),
    "large.json": (lambda path: huge(path, "[\n{\n"), "over the limit of 512 MiB"),
    "large.yaml": (lambda path: huge(path, "- a\n"), "over the limit of 16 MiB"),
    "packed.xlsx": (packed_workbook, "unpacked, it is over the limit of 256 MiB"),
    "deep.jsonl": ('{"input": "a", "vars": {"a": ' + "[" * 100_000, "nested too deeply"),
    "sound.jsonl": ('{"id": "a", "input": {"vars": {"a": ' + "[" * 200 + "]" * 200 + "}}}", "100 levels"),
    "deep.yaml": ("- " * 100_000, " nest"),
    "values.yaml": (aliases("x", 12), "more than 1,000,000 values"),
    "text.yaml": (aliases("x" * 100_000, 6), "aliases expanded, it is over the limit"),
    "loops.yaml": (template("{% for b in a %}" * 4 + "{% endfor %}" * 4), "more than 100,000 turns"),
    "vars.yaml": (
        "prompts: [a]\ntests:\n- vars:\n" + "".join(f"    v{n}: [a, b]\n" for n in range(40)),
        "more than 200,000 tests",
    ),
}


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_DATA, (768 << 20, 768 << 20))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
@pytest.mark.parametrize("name", FILES)
def test_refused_within_ten_seconds_and_768_mib(project, name):
    content, cause = FILES[name]
    content(Path(name)) if callable(content) else Path(name).write_text(content)
    done = subprocess.run(
        [BIN / "evalkit", "cases", "import", name, "--out", "out.jsonl"],
        capture_output=True,
        text=True,
        preexec_fn=cap,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    Path(name).unlink()
    assert done.returncode == 2
    assert name in done.stderr
    assert cause in done.stderr

"""Each test has a process of its own, since a test runner's threads would rule forking out."""

import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("project"),
    pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores"),
]
START = """
import os, signal, time
from evalkit.util.forking import in_background, in_processes
parent = os.getpid()
"""


def printed(code):
    """The output ends only when every copy has ended too."""
    line = [sys.executable, "-c", START + textwrap.dedent(code)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    return done.stdout.strip()


def test_results_keep_their_order_and_come_from_several_processes():
    code = """
        found = list(in_processes(lambda ns: ((n, os.getpid()) for n in ns), range(101), tuple[int, int], 10))
        print([n for n, _ in found] == list(range(101)), len({pid for _, pid in found}) > 1)
    """
    assert printed(code) == "True True"


def test_the_share_of_a_copy_that_dies_is_done_again_and_an_error_is_raised_once():
    code = """
        def compute(numbers):
            for n in numbers:
                if os.getpid() != parent and n % 10 == 5:
                    os.kill(os.getpid(), signal.SIGKILL)
                yield 1000 // (100 - n)

        print(list(in_processes(compute, range(100), int, 10)) == list(compute(range(100))))
        try:
            list(in_processes(compute, range(101), int, 10))
        except ZeroDivisionError:
            print("raised")
    """
    assert printed(code).split() == ["True", "raised"]


def test_only_long_work_goes_to_the_background():
    code = """
        for is_long in (True, False):
            with in_background(lambda: b"here" if os.getpid() == parent else b"copy", is_long) as result:
                print(result().decode())
    """
    assert printed(code).split() == ["copy", "here"]


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_no_copy_outlives_the_process(stop):
    code = f"""
        def compute(numbers):
            for n in numbers:
                if os.getpid() == parent:
                    os.kill(parent, signal.{stop})
                time.sleep(0.05)
                yield n

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            list(in_processes(compute, range(100_000), int, 10))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert printed(code) == ("interrupted" if stop == "SIGINT" else "")


@pytest.mark.parametrize("most_in_memory", [5000, 10])
def test_grades_and_results_are_the_same_as_from_one_process(most_in_memory):
    code = f"""
        import evalkit, pandas
        from pathlib import Path
        from evalkit.files.store import folder, on_disk
        from evalkit.workflows.runs import session

        on_disk.MOST_CASES_IN_MEMORY = {most_in_memory}
        texts = ["ok", "not ok", "ok " * 40, "", "ok\\\\n\\u2028é", "Error: ok", "ok sk-" + "aB3dE6gH" * 6]
        cases = [{{"id": str(n), "input": f"Question {{n}}", "requiredFacts": ["ok"]}} for n in range(200)]

        def grades(out):
            sides = {{
                side: {{"recorded": [{{"caseId": str(n), "text": texts[n % step]}} for n in range(200)]}}
                for side, step in (("baseline", 3), ("candidate", 7))
            }}
            run = evalkit.evaluate(cases=cases, **sides, out=out)
            table = pandas.read_parquet(Path(out, "results.parquet")).drop(columns=["run_id", "created_at"])
            return Path(out, "grades.jsonl").read_text(), run.verdict.movement, table.to_csv()

        forks = []
        os.register_at_fork(before=lambda: forks.append(1))
        alone = grades("alone")
        print(len(forks))
        session.SMALLEST_SHARE = folder._MANY_RESULTS = 50
        print(grades("shared") == alone, len(forks) > 1)
    """
    assert printed(code).split() == ["0", "True", "True"]

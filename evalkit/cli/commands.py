"""One function a command. Each imports only what it needs, and returns the exit status."""

import sys
from argparse import Namespace
from collections import Counter
from typing import TYPE_CHECKING

from evalkit.errors import InputError
from evalkit.project import locate
from evalkit.records.results import EXIT_STATUS
from evalkit.secrets import Secrets
from evalkit.views.terminal import printable, verdict_text
from evalkit.wording import counted

if TYPE_CHECKING:
    from evalkit.analysis.stored_run import StoredRun


def run(arguments: Namespace) -> int:
    return _announce(_gate(arguments), with_page=True)


def gate(arguments: Namespace) -> int:
    return _announce(_gate(arguments), with_page=False)


def capture(arguments: Namespace) -> int:
    from evalkit.pipeline import stages

    done = stages.capture(arguments.parameters, arguments.out, arguments.reuse, arguments.gates_from)
    if done.stopped:
        raise InputError(
            f"stopped early, with {counted(done.outputs, 'output')} in {done.folder}: {done.stopped}"
        )
    print(f"{counted(done.outputs, 'output')} in {done.folder}")
    for failure, count in Counter(done.failures).most_common(3):
        print(printable(f"{counted(count, 'call')} failed: {failure}"))
    return 0


def score(arguments: Namespace) -> int:
    from evalkit.pipeline import stages

    graded = stages.score(arguments.parameters, arguments.out, arguments.gates_from)
    print(f"Graded {counted(graded, 'output')} in {arguments.out}; `evalkit gate` gives the verdict")
    return 0


def report(arguments: Namespace) -> int:
    from evalkit.run import load_run

    _announce(load_run(arguments.folder), with_page=True)
    return 0


def decide(arguments: Namespace) -> int:
    from msgspec.structs import replace

    from evalkit.pipeline import deciding
    from evalkit.records.decisions import Decision, read_decisions
    from evalkit.store import RunFolder

    if arguments.file:
        path = locate(arguments.file)
        drafts = [replace(draft, by=arguments.by or draft.by) for draft in read_decisions(path)]
        if not drafts:
            raise InputError(f"{path} holds no decision")
    elif arguments.decision and arguments.by and arguments.note:
        common = Decision(
            arguments.decision, arguments.by, arguments.note, side=arguments.side, grade=arguments.grade
        )
        drafts = [replace(common, case_id=case_id) for case_id in arguments.case or ()]
        drafts += [replace(common, gate=name) for name in arguments.gate or ()]
    else:
        raise InputError("a decision needs --as, --by and --note")
    folder = RunFolder(locate(arguments.folder))
    had_page = folder.report("report.html").exists()
    renewed = deciding.decide(folder, drafts)
    print(f"Recorded {counted(len(drafts), 'decision')}.")
    return _announce(renewed, with_page=had_page)


def demo(arguments: Namespace) -> int:
    from evalkit.notebook import demo_parameters
    from evalkit.pipeline import stages

    parameters = demo_parameters("harmless" if arguments.harmless else "release")
    # The demo costs nothing, so a folder that it has finished is simply judged again.
    status = _announce(stages.gate(parameters, arguments.out, reuse=True), with_page=True)
    return status if status == EXIT_STATUS["invalid"] else 0


def init(arguments: Namespace) -> int:
    from evalkit.cli.starter import write_starter

    return write_starter(arguments.folder)


def lab(arguments: Namespace) -> int:
    from evalkit.cli.lab import open_lab

    return open_lab(arguments.folder, arguments.present, arguments.port, not arguments.no_browser)


def fail(arguments: Namespace, message: str) -> None:
    print(f"evalkit: {printable(Secrets().hide(message))}", file=sys.stderr)
    if arguments.command in ("run", "gate") and arguments.out:
        from evalkit.pipeline.reports import record_failure
        from evalkit.project import output_path

        record_failure(output_path(arguments.out), message)


def _gate(arguments: Namespace) -> "StoredRun":
    from evalkit.pipeline import stages

    return stages.gate(arguments.parameters, arguments.out, arguments.reuse, arguments.gates_from)


def _announce(finished: "StoredRun", with_page: bool) -> int:
    print(verdict_text(finished.verdict), flush=True)
    if with_page:
        from evalkit.pipeline.publishing import publish

        print(f"\nPage: {publish(finished)}")
    else:
        print(f"\nRun folder: {finished.path}")
    return EXIT_STATUS[finished.verdict.status]

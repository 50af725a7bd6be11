"""audit, and cases import, export, draft, add and schema."""

from argparse import ArgumentParser, Namespace
from functools import partial

from evalkit.cli.commands import AddCommand, add_command, role_and_name, say
from evalkit.util.errors import InputError
from evalkit.util.project import locate, output_path
from evalkit.util.wording import listing


def register(add: AddCommand) -> None:
    auditing = add("audit", "list the cases whose checks would miss a wrong answer; calls no model", audit)
    auditing.add_argument("folder", metavar="DIR", help="a release or a try")
    auditing.add_argument(
        "--python", action="store_true", help="also run your Python checks, if they call no model"
    )
    # Each action's own handler replaces this one.
    parser = add("cases", "import, export, draft and add to a case set", lambda arguments: 0)
    action = partial(add_command, parser.add_subparsers(required=True, metavar="ACTION"))
    importing = action("import", "write cases from a file or a run folder as JSON Lines", import_cases)
    forms = "a table, YAML, JSON, a text file of questions, a promptfoo config, a Langfuse export or a run"
    importing.add_argument("source", metavar="FILE", help=forms)
    importing.add_argument(
        "--column",
        metavar="ROLE=NAME",
        type=role_and_name,
        action="append",
        default=[],
        help="what a column is for, such as question=Frage, vars=lang or ignore=notes; repeatable",
    )
    importing.add_argument(
        "--sheet", metavar="NAME", action="append", default=[], help="read only this sheet; repeatable"
    )
    importing.add_argument(
        "--keep-unsupported",
        action="store_true",
        help="write assertions that evalkit cannot make as checks, which runs refuse until you replace them",
    )
    exporting = action("export", "write cases for another tool, redacted as reports are", export_cases)
    exporting.add_argument("source", metavar="SOURCE", help="a case file, a parameter file or a run folder")
    exporting.add_argument("--to", required=True, choices=["promptfoo", "ragas", "deepeval"], help="the tool")
    drafting = action("draft", "write cases that expect what a run's answers agree on", draft_cases)
    drafting.add_argument("source", metavar="DIR", help="a try, or any other run")
    drafting.add_argument(
        "--side", choices=["baseline", "candidate"], help="of a release (default: baseline)"
    )
    drafting.add_argument(
        "--judge", metavar="PARAMS", help="let the judge of this parameter file add statements"
    )
    for command in (importing, exporting, drafting):
        command.add_argument("--out", required=True, metavar="FILE", help="the file to write")
        command.add_argument("--replace", action="store_true", help="write over --out if it exists")
    _add_options(action("add", "turn a reported failure or a logged request into a new case", add_case))
    schema = action("schema", "write the JSON Schemas of cases, outputs and parameters", write_schemas)
    schema.add_argument("--out", default="schemas", metavar="DIR", help="default: schemas")


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the case file to add to")
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("--question", metavar="TEXT", help="what the user asked")
    asked.add_argument("--run", metavar="DIR", help="take the input from this run, with --case")
    asked.add_argument("--log", metavar="FILE", help="take the input from this traffic log, with --request")
    parser.add_argument(
        "--case", "--request", metavar="ID", help="which case of the run, or request of the log"
    )
    parser.add_argument("--id-attribute", metavar="NAME", help="in an OTLP log, the attribute with the id")
    parser.add_argument("--answer", metavar="TEXT", help="the accepted answer (default: the run's reference)")
    parser.add_argument("--origin", metavar="TEXT", help="where it was reported; needed with --question")
    for option, meaning in (
        ("--source", "a passage that backs the answer"),
        ("--must-contain", "a phrase that an answer needs (default: the whole accepted answer)"),
        ("--must-not-contain", "a phrase that fails an answer"),
        ("--tag", "a tag"),
    ):
        parser.add_argument(
            option, action="append", default=[], metavar="TEXT", help=f"{meaning}; repeatable"
        )
    parser.add_argument("--judge", action="store_true", help="let the judge check the phrases by meaning")
    parser.add_argument("--risk", choices=["low", "medium", "high"], help="the new case's risk")
    parser.add_argument("--id", help="the new case's id (default: the run's, or made from the input)")


def import_cases(arguments: Namespace) -> int:
    from evalkit.workflows.cases import convert

    options = arguments.keep_unsupported, arguments.replace, arguments.column, arguments.sheet
    say(*convert.import_cases(arguments.source, arguments.out, *options))
    return 0


def export_cases(arguments: Namespace) -> int:
    from evalkit.workflows.cases import convert

    say(*convert.export_cases(arguments.source, arguments.to, arguments.out, arguments.replace))
    return 0


def draft_cases(arguments: Namespace) -> int:
    from evalkit.workflows.cases import draft

    say(
        *draft.draft_cases(
            arguments.source, arguments.out, arguments.side, arguments.judge, arguments.replace
        )
    )
    return 0


def audit(arguments: Namespace) -> int:
    from evalkit.analysis.run_data import RunData
    from evalkit.files.store import RunFolder
    from evalkit.report.audit_text import audit_lines
    from evalkit.workflows.cases import audit as workflow

    folder = RunFolder(locate(arguments.folder))
    found = workflow.audit(RunData.open(folder), arguments.python)
    say(*audit_lines(found), "", f"Wrote {folder}/audit.json, which lists them all.")
    return 0


def add_case(arguments: Namespace) -> int:
    from evalkit.records.cases import quoted_fact
    from evalkit.workflows.cases import add

    question, case_id, origin = arguments.question, arguments.case, arguments.origin
    if arguments.log:
        from evalkit.workflows.rollout.logs import find, read_log

        if not case_id:
            raise InputError("--log needs --request")
        log = read_log(arguments.log, arguments.id_attribute)
        asked = find(log, case_id)
        if not asked.messages and not asked.vars:
            raise InputError(f"{log.name} does not hold what was asked in {case_id}; give it as --question")
        question = {"messages": asked.messages, "vars": asked.vars, "contextRefs": asked.context_refs}
        case_id, origin = None, origin or f"request {case_id} of {log.name}"
    named = ("answer", "source", "must_contain", "must_not_contain", "judge", "run", "id", "risk")
    options = {name: getattr(arguments, name) for name in named}
    case = add.add_case(arguments.file, question, case=case_id, origin=origin, tags=arguments.tag, **options)
    needs = listing(map(quoted_fact, case.expectations.required_facts))
    how = "say, to the judge," if case.grading == "judge" else "contain"
    say(f"Added {case.id} to {arguments.file}. An answer must {how} {needs}.")
    return 0


def write_schemas(arguments: Namespace) -> int:
    from evalkit.files.interop.export.schemas import RECORDS, schema_text

    folder = output_path(arguments.out)
    folder.mkdir(parents=True, exist_ok=True)
    for name in RECORDS:
        (folder / f"{name}.schema.json").write_text(schema_text(name), encoding="utf-8")
    say(f"Wrote {len(RECORDS)} schemas to {arguments.out}.")
    return 0

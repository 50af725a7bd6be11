"""Writes docs/reference/ from the code: `python docs/make_reference.py`.

reference.yaml lists each page's sections and their sources. `a.b` is the docstring of the module
`evalkit.a.b` after its first paragraph, `a.b:Record` is a record's fields, and `name()` is a function here.
"""

import argparse
import inspect
import json
import re
import textwrap
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import msgspec
import yaml
from msgspec import inspect as types

import evalkit.notebook
from evalkit.cli.parser import build_parser
from evalkit.files.interop.cases.names import PLAIN_NAMES
from evalkit.grading.metrics.definitions import DEFINITIONS
from evalkit.records.validation import Record
from evalkit.util.docstrings import NAMED_LIST, entries, field_descriptions

DOCS = Path(__file__).parent
NOTICE = "<!-- Generated from the code by docs/make_reference.py. Do not edit. -->"
TYPE_WORDS = {
    types.StrType: "text",
    types.IntType: "whole number",
    types.FloatType: "number",
    types.BoolType: "true or false",
    types.DateTimeType: "time",
    types.ListType: "list",
    types.DictType: "mapping",
    types.StructType: "mapping",
}


def table(header, rows):
    cells = [[re.sub(r"(?<!\\)\|", r"\|", cell) for cell in row] for row in (header, *rows)]
    cells.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def code(*names):
    return ", ".join(f"`{name}`" for name in names)


def markdown(docstring):
    """Lists of names become tables, and examples become code blocks."""
    text, _, example = re.sub(r"\n+Examples?:\n", "\nExample:\n", docstring).partition("\nExample:\n")

    def convert(found):
        heading, indented = found.groups()
        if heading in ("Returns", "Raises", "Yields"):
            return f"**{heading}:** {' '.join(indented.split())}\n"
        rows = [(code(*names), description) for names, description in entries(indented)]
        return table(("Argument" if heading == "Args" else heading, "Meaning"), rows) + "\n"

    text = NAMED_LIST.sub(convert, text).strip()
    return f"{text}\n\n```pycon\n{textwrap.dedent(example).strip()}\n```" if example else text


def in_words(kind):
    if isinstance(kind, types.UnionType):
        return ", or ".join(filter(None, map(in_words, kind.types)))
    if isinstance(kind, types.LiteralType):
        return code(*kind.values)
    return TYPE_WORDS.get(type(kind), "")


def default_of(field):
    if field.required:
        return "required"
    if field.default in (None, "", msgspec.NODEFAULT, msgspec.UNSET):
        return ""
    return code(json.dumps(field.default).strip('"'))


def fields(record):
    """The record's summary, and a table of the fields that it does not inherit."""
    described, inherited = field_descriptions(record), record.__base__.__struct_fields__
    rows = [
        (
            code(field.encode_name),
            in_words(types.type_info(field.type)),
            "required" if field.name in getattr(record, "required", ()) else default_of(field),
            described[field.name],
        )
        for field in msgspec.structs.fields(record)
        if field.name not in inherited
    ]
    summary = inspect.getdoc(record).partition("\n\nArgs:")[0]
    return f"{summary}\n\n{table(('Key', 'Type', 'Default', 'Meaning'), rows)}"


def column_names():
    return table(("Means", "Plain names"), [(code(key), code(*names)) for key, names in PLAIN_NAMES.items()])


def metric_needs():
    def grader(metric):
        if not metric.needs_judge:
            return "embeddings" if metric.step else ""
        return "any judge" if metric.is_local else "an LLM judge"

    rows = [(code(name), metric.case_field or "", grader(metric)) for name, metric in DEFINITIONS.items()]
    return table(("Metric", "The case needs", "The run needs"), rows)


def commands(parser=None):
    parser = parser or build_parser()
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if groups:
        named = groups[0].choices.values()
        rows = [(f"[`{one.prog}`](#{one.prog.replace(' ', '-')})", one.description) for one in named]
        head = [f"## {parser.prog}"] if " " in parser.prog else []
        return "\n\n".join([*head, table(("Command", "Does"), rows), *map(commands, named)])
    # A fixed width, so that the text depends neither on the terminal nor on how Python wraps it.
    formatter = argparse.HelpFormatter(parser.prog, width=10_000)
    formatter.add_usage(None, parser._actions[1:], [], prefix="")
    usage = textwrap.fill(formatter.format_help(), 100, subsequent_indent="    ", break_on_hyphens=False)
    rows = [
        (code(*action.option_strings or [action.metavar or action.dest]), action.help.replace("%%", "%"))
        for action in parser._actions[1:]
        if action.help
    ]
    parts = [f"## {parser.prog}", parser.description, f"```text\n{usage}\n```"]
    parts += [group.description for group in parser._action_groups]
    return "\n\n".join(filter(None, [*parts, rows and table(("Argument", "Meaning"), rows), parser.epilog]))


def signature(name, function):
    """Without the types, which `help` shows and the table of arguments explains."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    text = re.sub(r"=<[^>]*>", "=...", f"{name}{inspect.Signature(parameters)}")
    return f"```text\n{textwrap.fill(text, 100, subsequent_indent='    ')}\n```"


def public_name(name, value, level="###"):
    yield f"{level} `{name}`"
    if inspect.isfunction(value):
        yield signature(name, value)
    docstring = inspect.cleandoc(value.__doc__)
    if page := record_pages().get(value):
        docstring = NAMED_LIST.sub(lambda found: page if found[1] == "Args" else found[0], docstring)
    yield markdown(docstring)
    for own_name, own in vars(value).items() if inspect.isclass(value) else ():
        member = getattr(own, "__func__", own)
        is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_code and not own_name.startswith("_") and not hasattr(Record, own_name):
            yield from public_name(f"{name}.{own_name}", member, "####")


def api(*module_names):
    parts = []
    for module in map(import_module, module_names):
        parts += [f"## `{module.__name__}`", markdown(inspect.getdoc(module))]
        named = [(name, getattr(module, name)) for name in module.__all__ if callable(getattr(module, name))]
        for name, value in sorted(named, key=lambda pair: inspect.isclass(pair[1])):
            parts += public_name(name, value)
    return "\n\n".join(parts)


def python_api():
    return api("evalkit", "evalkit.review")


def plots_and_stats_api():
    return api("evalkit.plots", "evalkit.stats")


def notebook_api():
    names = sorted(module.name for module in iter_modules(evalkit.notebook.__path__))
    return api("evalkit.notebook", *(f"evalkit.notebook.{name}" for name in names if name[0] != "_"))


def notebook_parameters():
    parts = ["A notebook that makes a run also takes the keys of [a parameter file](parameters.md)."]
    for path in sorted(DOCS.parent.glob("notebooks/*.ipynb")):
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        (cell,) = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
        explained = re.findall(r"^(\w+) = .*  # (?!ignored)(.*)", "".join(cell["source"]), re.MULTILINE)
        parts += [f"### {path.name}", table(("Parameter", "Meaning"), [(code(n), t) for n, t in explained])]
    return "\n\n".join(parts)


def find(source):
    module, _, name = source.partition(":")
    found = import_module(f"evalkit.{module}")
    return getattr(found, name) if name else found


@cache
def outline():
    return yaml.safe_load((DOCS / "reference.yaml").read_text(encoding="utf-8"))


@cache
def record_pages():
    """For each record that has a table of its own, the sentence that leads there."""
    return {
        find(source): f"Its fields are listed under [{page['title'].lower()}]({name}.md).\n"
        for name, page in outline().items()
        for sources in page["sections"].values()
        for source in sources
        if ":" in source
    }


def render(source):
    if source.endswith("()"):
        return globals()[source.removesuffix("()")]()
    found = find(source)
    return fields(found) if ":" in source else markdown(inspect.getdoc(found).partition("\n\n")[2])


def contents():
    rows = [
        (f"[{page['title']}]({name}.md)", page.get("covers") or " · ".join(page["sections"]))
        for name, page in outline().items()
    ]
    return table(("Page", "Covers"), rows)


def pages():
    """The text of each page, by its path."""
    texts = {DOCS / "reference/index.md": f"# Reference\n\n{NOTICE}\n\n{contents()}\n"}
    for name, page in outline().items():
        parts = [f"# {page['title']}", NOTICE, page["intro"].strip()]
        for heading, sources in page["sections"].items():
            parts += [heading and f"## {heading}", *map(render, sources)]
        texts[DOCS / "reference" / f"{name}.md"] = "\n\n".join(filter(None, parts)) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

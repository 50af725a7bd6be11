"""Every public name has a docstring with its arguments, its result and an example, and the examples run."""

import doctest
import inspect
import re
import shutil
import sys
from contextlib import chdir
from functools import cached_property
from importlib import import_module
from pathlib import Path

import msgspec
import pytest
from manual import example
from public_api import PUBLIC_MODULES
from support import write_parameters

import evalkit
from evalkit.records.validation import Record

# What an example may use beside the manual's own variables. Each is made only for those that name it.
VARIABLES = {
    "run": lambda: evalkit.load_run("outputs/example"),
    "study": lambda: evalkit.measure_noise("parameters/release.yaml", "outputs/noise/example"),
    "history": evalkit.load_history,
    "review": lambda: evalkit.review.BlindReview("outputs/example", reviewer="QA"),
}


def public_names():
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value):
                yield pytest.param(module, value, id=f"{module.__name__}.{name}")
            if inspect.isclass(value):
                for member_name, member in vars(value).items():
                    member = getattr(member, "__func__", member)
                    is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
                    # `Record`'s own names are hooks for validation.
                    if is_code and not member_name.startswith("_") and not hasattr(Record, member_name):
                        yield pytest.param(module, member, id=f"{module.__name__}.{name}.{member_name}")


@pytest.fixture(scope="module")
def example_project(tmp_path_factory):
    """The folder that the first example of docs/reference/python.md leaves, and its variables."""
    folder, variables = tmp_path_factory.mktemp("example"), {}
    code = example("reference/python", "python", "ANSWERS")
    with chdir(folder):
        Path("parameters").mkdir()
        Path("example_app.py").write_text(code.partition("\npaid, free")[0])
        exec(code.partition("\nrun = ")[0], variables)
        sides = {"baseline": {"python": "example_app:old"}, "candidate": {"python": "example_app:new"}}
        file = write_parameters(cases=msgspec.to_builtins(variables["cases"]), **sides)
        evalkit.evaluate(file, "outputs/example")
    return folder, variables


@pytest.mark.parametrize(("module", "value"), list(public_names()))
def test_it_is_documented_and_its_example_runs(module, value, example_project, project):
    text = inspect.cleandoc(value.__doc__ or "")
    description, _, code = text.partition(">>>")
    assert description.strip() and code, "it needs a description and an example"
    if inspect.isfunction(value):
        signature = inspect.signature(value)
        arguments = description.partition("Args:")[2]
        names = [name for name in signature.parameters if name not in ("self", "cls")]
        assert [name for name in names if not re.search(rf"\b{name}\b", arguments)] == []
        assert signature.return_annotation in (None, "None") or "Returns:" in description

    folder, variables = example_project
    shutil.copytree(folder, project, dirs_exist_ok=True)
    sys.modules.pop("example_app", None)
    variables = variables | {name: getattr(module, name) for name in module.__all__}
    variables |= {name: make() for name, make in VARIABLES.items() if re.search(rf"(?<![.\w]){name}\b", code)}
    test = doctest.DocTestParser().get_doctest(text, variables, module.__name__, None, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(test).failed == 0

"""The stepper's script and styles, each joined from the files in web/."""

from functools import cache
from importlib.resources import files

from evalkit.report import palette


@cache
def script() -> str:
    """One ES module. Its files share a scope and only declare things, so their order does not matter."""
    return _joined(".js")


@cache
def styles() -> str:
    """In the order of their names, by which phone.css comes after the rules that it replaces."""
    sides = "".join(f"--ek-{side}:{colour};" for side, colour in palette.SIDE.items())
    return f".eks{{{palette.css_variables()}{sides}}}\n{_joined('.css')}"


def _joined(suffix: str) -> str:
    found = sorted(files("evalkit.report.stepper").joinpath("web").iterdir(), key=lambda file: file.name)
    return "\n".join(file.read_text("utf-8") for file in found if file.name.endswith(suffix))

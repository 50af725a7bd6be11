"""Displays a notebook's sections by name."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import IPython.display

from evalkit.analysis.run_data import RunData, data_of
from evalkit.api.run import Run
from evalkit.report.markup import Block
from evalkit.util.errors import InputError, suggest

if TYPE_CHECKING:
    from evalkit.report.stepper import Stepper

RunSections = Mapping[str, Callable[[RunData], Block]]
View = TypeVar("View")

# The other sections are about the verdict, which no filter changes.
_FOLLOW_FILTERS = ("causes", "culprits")

display: Callable[..., Any] = IPython.display.display


def section_named(name: str, sections: Mapping[str, View]) -> View:
    if name not in sections:
        raise InputError(f"there is no section {name!r}; {suggest(name, sections)}")
    return sections[name]


def show_section(sections: RunSections, name: str, run: Run, stepper: "Stepper | None") -> None:
    from evalkit.report.live import follow

    view = section_named(name, sections)
    if stepper is None:
        display(view(data_of(run)))
    else:
        follow(view, run, stepper, filters=name in _FOLLOW_FILTERS)

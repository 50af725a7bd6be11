"""How the blocks name a side."""

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import Side
from evalkit.report.markup import tag
from evalkit.util.wording import shorten


def side_name(run: RunData, side: Side) -> Markup:
    name = run.manifest.system(side).name
    # A side that was given no name is called by its role.
    return tag("span", side.capitalize(), "" if name == side else tag("b", f" {shorten(name, 60)}"))

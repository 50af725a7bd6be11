"""The colours of every chart and block.

The hues follow Okabe and Ito's, which colour-blind readers can tell apart.
Worse is warm and better is blue, never red against green. Every fill shows on both a light and a dark
background, since a chart cannot know the theme that it will be seen in.
"""

from evalkit.records.outputs import Side
from evalkit.records.results import Movement, Status

WORSE = "#d55e00"
BETTER = "#1a7fc4"
NEUTRAL = "#858b94"

MOVEMENT: dict[Movement, str] = {
    "regressed": WORSE,
    "suspect": "#e69f00",
    "incomparable": "#cc79a7",
    "flaky": "#e3d350",
    "changed_quality": "#7cc4ee",
    "still_failing": "#6b7079",
    "fixed": BETTER,
    "preserved_pass": "#a9c9be",
}
SIDE: dict[Side, str] = {"baseline": NEUTRAL, "candidate": "#8566d6"}
# White text can be read on each of these.
STATUS: dict[Status, str] = {"pass": "#00785a", "block": "#b8430a", "review": "#946500", "invalid": "#8f4a78"}

# A chart's text and lines. Where a block's styles are on the page, they give this text the theme's colour.
INK = "#777d86"
GRID = "rgba(128, 134, 143, 0.22)"

# Each is mixed with the colour of the text around it, so it suits a light theme, a dark one and paper.
_THEMED = {
    "paper": "var(--jp-layout-color0, var(--paper, Canvas))",
    "soft": "color-mix(in srgb, currentColor 74%, transparent)",
    "line": "color-mix(in srgb, currentColor 20%, transparent)",
    "edge": "color-mix(in srgb, currentColor 50%, transparent)",
    "tint": "color-mix(in srgb, currentColor 6%, transparent)",
    "good": f"color-mix(in srgb, {BETTER} 70%, currentColor)",
    "bad": f"color-mix(in srgb, {WORSE} 72%, currentColor)",
    "focus": BETTER,
}


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"


def css_variables() -> str:
    """Declarations of `--ek-regressed` and the like. A blind review has them too, so none names a side."""
    colours = [*MOVEMENT.items(), *STATUS.items(), *_THEMED.items()]
    return "".join(f"--ek-{name}:{colour};" for name, colour in colours)

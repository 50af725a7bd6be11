"""A project's own release notebook, with cells that a user added."""

import base64
from pathlib import Path

import nbformat
from support import REPOSITORY

# One pixel.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
_SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><circle r="9"/></svg>'
_IMPORTS = """import base64, json, os, sys
import evalkit, pandas as pd, plotly.graph_objects as go
from IPython.display import HTML, JSON, SVG, Image, Markdown
from evalkit.notebook import follow"""
# A value that a cell can display, and a piece of the HTML that it becomes.
DISPLAYS = {
    "go.Figure(go.Bar(x=['my bar'], y=[1]))": '"x":["my bar"]',
    "evalkit.plots.flow(run).update_layout(title_text='my title')": '"text":"my title"',
    "pd.DataFrame({'a': ['my <cell>']})": "<td>my &lt;cell&gt;</td>",
    f"Image(base64.b64decode('{PNG}'), width=40)": f'width="40" src="data:image/png;base64,{PNG}',
    f"SVG({_SVG!r})": base64.b64encode(_SVG.encode()).decode(),
    "HTML('<em>my html</em>')": "<em>my html</em>",
    "Markdown('**my markdown**')": "<strong>my markdown</strong>",
    "JSON({'my': 'json'})": "&#34;my&#34;: &#34;json&#34;",
    "6 * 7": "<pre>42</pre>",
}


def add_cells(*cells):
    """Each is code, or a cell. They go before the last cell, which fails unless the verdict is a pass."""
    notebook = nbformat.read(REPOSITORY / "notebooks/release.ipynb", as_version=4)
    notebook.cells[-1:-1] = [
        nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in (_IMPORTS, *cells)
    ]
    Path("notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, "notebooks/release.ipynb")


_FRAME = """import plotly.express as px
rows = pd.DataFrame({"n": range(24), "score": [n * 7 % 10 for n in range(24)]})
rows["team"] = [f"The team that looks after {name}" for name in ("billing", "shipping", "accounts")] * 8
rows["side"] = ["baseline", "candidate"] * 12"""
# Figures as people make them, with no thought for a phone or a dark theme.
PLAIN_FIGURES = [
    _FRAME,
    "px.bar(rows, x='score', y='team', color='side', width=1000, "
    "title='The score of each of the teams, on each of the two sides')",
    "px.scatter(rows, x='n', y='score', color='team', facet_col='side').add_hline(5, line_color='black')",
    "px.imshow(pd.crosstab(rows.team, rows.side), text_auto=True)",
]

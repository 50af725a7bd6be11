"""What the cells of an edited notebook display, through `evalkit run`."""

import base64
import json
import re
from pathlib import Path

import nbformat
import pytest
from own_cells import DISPLAYS, PNG, add_cells
from planted import markers_in, plant, published
from support import case, command, recorded, write_parameters

pytestmark = pytest.mark.slow


def run_page(env=None):
    sides = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}
    done = command("run", write_parameters(cases=[case("a", "high")], **sides), "--out", "out", env=env)
    assert done.returncode == 1, done.stderr
    return Path("out/report.html").read_text()


def test_every_kind_of_output_reaches_the_page_in_every_way_of_displaying_it(project):
    ways = ["{}", "display({})", "follow({}, run, stepper)", "follow(lambda run: {}, run, stepper)"]
    cells = [way.format(value) for value in DISPLAYS for way in ways]
    printing = "print('printed <b>'); print('\\x1b[31mold\\rwarned', file=sys.stderr)"
    pasted = nbformat.v4.new_markdown_cell("![](attachment:a.png)", attachments={"a.png": {"image/png": PNG}})
    add_cells(*cells, printing, "follow(lambda run: print('from a view'), run, stepper)", pasted)
    page = run_page(env={"PLOTLY_RENDERER": "json"})
    assert {value: page.count(html) for value, html in DISPLAYS.items()} == dict.fromkeys(DISPLAYS, len(ways))
    assert all(f"<pre>{text}\n</pre>" in page for text in ("printed &lt;b&gt;", "warned", "from a view"))
    assert f'<img src="data:image/png;base64,{PNG}"' in page


def test_a_secret_that_a_cell_displays_is_hidden(project):
    key = "os.environ['MY_API_KEY']"
    svg = f"SVG('<svg><text>%s</text></svg>' % {key})"
    add_cells(f"print({key})", f"pd.DataFrame([{key}])", f"go.Figure(layout_title_text={key})", svg)
    page = run_page(env={"MY_API_KEY": "zqxsecret-8c1f4a7e92b3"})
    (image,) = re.findall(r'<img alt="" src="data:image/svg\+xml;base64,([^"]+)', page)
    assert markers_in(base64.b64decode(image), *published("out")) == []


def test_under_redact_a_cell_publishes_nothing_raw(project):
    add_cells(
        "run.outputs",
        # An image cannot be searched, so what it is drawn from must be redacted already.
        "assert 'zqx' not in evalkit.load_run(stored_run).outputs.to_csv()",
        "rows = [json.loads(line) for line in open(stored_run + '/trials.jsonl')]\n"
        "texts = sorted({t for row in rows if 'zqxwhole' in (t := row['output'].get('text') or '')})\n"
        "texts += ['Write to zqxquestion@example.invalid', 'x' * 34 + ' zqxcut@example.invalid']\n"
        "assert len(texts) == 3",
        "print(texts)",
        "texts",
        "pd.DataFrame({'mine': texts})",
        "go.Figure(go.Bar(x=texts, y=[1, 2, 3]))",
        "Markdown(texts[0])",
        "HTML(f'<b title=\"{texts[1]}\">{texts[0]}</b>')",
        "JSON({texts[1]: texts})",
        "raise ValueError(texts)",
    )
    done = command("run", plant(), "--out", "out")
    assert "ValueError" in done.stderr
    # The marks in the cells' own code are not outputs.
    cells = json.loads(Path("out/release.ipynb").read_text())["cells"]
    assert markers_in(done, Path("out/report.html"), [cell.get("outputs") for cell in cells]) == []
    assert "<td>Write to [redacted]</td>" in Path("out/report.html").read_text()

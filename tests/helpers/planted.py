"""A run with markers planted wherever text can enter it, and the search for them in what is published."""

import re
import sys
from pathlib import Path

import pyarrow.parquet
from page_text import page_text
from support import case, write_lines, write_parameters

PUBLISHED = ("report.html", "release.ipynb", "summary.md", "junit.xml", "verdict.json", "results.parquet")
# Every marker starts like this, so that half of one is found too.
MARKER = re.compile(r"zqx[a-z]*|4929[ -]?1234", re.IGNORECASE)
CARD = "4929 1234 5678 9012"
PRIVATE_ID = "from-zqxid@example.invalid"
RULES = {
    "patterns": ["email", "card"],
    "fields": ["vars.customer", "metadata.account", "toolCalls.outputSummary"],
    "cases": ["legal"],
}

APP = f"""
import sys

def before(request):
    return "ok"

def after(request):
    print("answering zqxprinted@example.invalid"), print("zqxlogged", file=sys.stderr)
    if request.id == "broken":
        raise ValueError("no mailbox zqxerror@example.invalid")
    if request.id == "broken at the cut":
        raise ValueError("x" * 1977 + " {CARD}")
    if request.id == "legal broken":
        raise ValueError("zqxwholeerror")
    if request.id.startswith("legal"):
        return "It concerns the zqxwholeanswer matter"
    return {{
        "text": "w" * 108 + " {CARD} for " + request.vars.get("customer", "") + ", zqxanswer@example.invalid",
        "toolCalls": [
            {{"name": "mail", "input": {{"zqxkey@example.invalid": 4929123456789012}}}},
            {{"name": "look", "outputSummary": "zqxtool"}},
        ],
        "contexts": [{{"id": "zqxpassageid@example.invalid", "text": "zqxpassage@example.invalid"}}],
        "model": "zqxmodel@example.invalid",
    }}
"""


def cases():
    checks = [
        {"type": "equals", "value": "ok"},
        {"type": "not-regex", "value": r"(\w+)@", "name": "no address"},
        {"type": "not-equals", "value": "v" * 48 + " " + CARD},
    ]
    pieces = [{"type": "equals", "value": "ok", "extract": r"^ok|\w+(?=@)"}]
    with_vars = case(
        "with vars", "high", "I am Zqxcustomer", metadata={"account": "zqxaccount", "team": "shown team"}
    )
    with_vars["input"]["vars"] = {"customer": "zqxcustomer"}
    return [
        case("cut", "high", "Write to zqxquestion@example.invalid", {"checks": checks}),
        case("extracted", "high", expectations={"checks": pieces}),
        with_vars,
        case(PRIVATE_ID, "high", tags=["zqxtag@example.invalid"], group="zqxgroup@example.invalid"),
        *(case(f"legal {n}", question="About zqxwholequestion", tags=["legal"]) for n in range(8)),
        case("legal fact", expectations={"forbiddenClaims": ["zqxwholeanswer"]}, tags=["legal"]),
        case("legal broken", "low", tags=["legal"]),
        case("broken", "low"),
        case("broken at the cut", "low"),
    ]


def plant(**changes):
    """Write the project, and return its parameter file."""
    sys.modules.pop("planted_app", None)
    Path("planted_app.py").write_text(APP)
    for name in ("old", "new"):
        Path(f"{name}.md").write_text(f"Be brief.\nSend {name} ones to zqxprompt{name}@example.invalid\n")
    parameters = {
        "cases": write_lines("parameters/cases.jsonl", cases()),
        "baseline": {"python": "planted_app:before", "revisions": {"prompt": "old.md"}},
        "candidate": {"python": "planted_app:after", "revisions": {"prompt": "new.md"}},
        "gates": {"invalid_pairs": 10},
        "redact": RULES,
    }
    return write_parameters(**parameters | changes)


def text_of(path):
    return str(pyarrow.parquet.read_table(path).to_pylist()) if path.suffix == ".parquet" else page_text(path)


def markers_in(*sources):
    """Each marker in these files, texts or finished commands, with the words around it."""
    found = []
    for source in sources:
        text = text_of(source) if isinstance(source, Path) else page_text(source)
        # The page holds plotly's code, with pictures in base64.
        text = re.sub(r"[A-Za-z0-9+/]{300,}", "", text) if str(source).endswith(".html") else text
        found += [text[max(0, one.start() - 60) : one.end() + 20] for one in MARKER.finditer(text)]
    return found


def published(folder):
    return [Path(folder, name) for name in PUBLISHED]

"""What case files and result files call a risk, and its levels."""

import re

from evalkit.records.cases import Risk
from evalkit.records.validation import normalize_key

# The first names always mean the risk, and the others do where none of those is there.
RISK_COLUMNS = ("risk", "risk level")
OTHER_RISK_COLUMNS = ("severity", "priority", "importance", "criticality")
_SOUNDS_LIKE_RISK = re.compile(
    r"prio$|priori[td]|s[eé]v[eé]ri[td]|risk|risque|risiko|risico|riesgo|rischio|critical|blocker|importan"
)
# `major` and `sev2` are left out, since teams use them both for high and for medium.
_LEVELS: dict[Risk, str] = {
    "high": "high highest veryhigh critical blocker showstopper urgent severe p0 p1 sev0 sev1 s0 s1",
    "medium": "medium med moderate normal p2 sev3 s3",
    "low": "low lowest verylow minor trivial p3 p4 p5 sev4 sev5 s4",
}
RISK_WORDS = {word: risk for risk, words in _LEVELS.items() for word in words.split()}
# Words that mean a risk in any column. `high` could describe anything.
ONLY_RISKS = {"p0", "blocker", "critical", "sev0", "sev1"}


def risk_in(value: object) -> Risk | None:
    """Reads `High`, `P0` and `Blocker`, and labels such as `1 - Critical` whose words agree."""
    if whole := RISK_WORDS.get(normalize_key(value)):
        return whole
    words = [word for word in re.findall(r"[^\W_]+", str(value).lower()) if not word.isdecimal()]
    risks = {RISK_WORDS.get(word) for word in words if word not in ("risk", *OTHER_RISK_COLUMNS)}
    return risks.pop() if len(risks) == 1 else None


def sounds_like_risk(column: str) -> bool:
    return bool(_SOUNDS_LIKE_RISK.search(normalize_key(column)))

// What the judge found in one case: claims with their passages, rubric reasons, and its comparison.

const SUPPORTED_FROM = 0.5;
const WINNER_WORDS = {
  baseline: "The judge prefers the baseline",
  candidate: "The judge prefers the candidate",
  tie: "The judge finds neither better",
  both_fail: "The judge finds that both fail",
};

function preferenceView(preference) {
  if (!preference) return false;
  const { winner, regressed, reason, violated, ruling } = preference;
  return h(
    `p.notice.${regressed ? "warning" : ""}`,
    h("b", `${WINNER_WORDS[winner]}${regressed ? ", and sees a regression" : ""}. `),
    reason,
    violated.length > 0 && h("", `The candidate violates: ${violated.join("; ")}.`),
    ruling && h("b", ` ${ruling}`),
  );
}

function claimsSummary(sides) {
  const borneOut = ([, inPassages, , inOther]) => (inPassages ?? inOther) >= SUPPORTED_FROM;
  return `borne out: ${sides.map((claims, n) => `${SIDES[n]} ${claims.filter(borneOut).length} of ${claims.length}`).join(", ")}`;
}

/** `other` names the text that these claims were also compared with. */
function claimsTable(sides, passages, other) {
  const verdict = (support, yes, no) => {
    if (support === null) return false;
    const { css, sign } = OUTCOMES[support >= SUPPORTED_FROM];
    const degree = support > 0 && support < 1 ? ` (${support.toFixed(2)})` : "";
    return h(`b.${css}`, `${sign} ${support >= SUPPORTED_FROM ? yes : no}${degree} `);
  };
  const cell = (claim, side) => {
    if (!claim) return h("td");
    const [text, inPassages, place, inOther] = claim;
    const [id, passage] = passages[side][place] ?? [];
    const name = place === null ? "the passages" : `passage ${place + 1}${id ? ` (${id})` : ""}`;
    return h(
      "td",
      h("", folded(text)),
      verdict(inPassages, `in ${name}`, "in no passage"),
      verdict(inOther, `in the ${other}`, `not in the ${other}`),
      passage && h("details", h("summary.quiet", `Read ${name}`), h(".text.quiet", passage)),
    );
  };
  const rows = aligned(...sides, ([text]) => text).map((pair) => h("tr", pair.map(cell)));
  return tableOf("claims.stacks", ["Baseline", "Candidate"], rows);
}

function remarksTable(heading, baseline, candidate) {
  const rows = pairedByKey(baseline, candidate, ([name]) => name).map((pair) =>
    h(
      "tr",
      h("td", (pair[0] ?? pair[1])[0]),
      pair.map((remark) => h("td", remark && folded(remark[1]))),
    ),
  );
  return tableOf("checks.stacks", [heading, "Baseline", "Candidate"], rows);
}

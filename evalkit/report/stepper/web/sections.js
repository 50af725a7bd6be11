// The sections below the two answers: checks, tool calls, passages, latency and cost.

function sections(answers, detail, closed) {
  const parts = ["health", "checks", "tools", "passages", "claims", "referenceClaims", "remarks"];
  const [health, checks, tools, passages, claims, referenceClaims, remarks] = parts.map((key) =>
    answers.map((a) => a[key] ?? []),
  );
  const section = (title, summary, content) => {
    const element = h("details.section", { open: !closed.has(title) });
    const draw = () => fill(element, heading, element.open && content());
    const heading = h("summary", h("b", title), h("span.quiet", summary));
    heading.onclick = (event) => {
      event.preventDefault();
      element.open = closed.delete(title);
      if (!element.open) closed.add(title);
      draw();
      heading.focus();
    };
    return draw();
  };
  const failing = checks.map((side) => side.filter((check) => check[1] === false).length);
  const bySide = (counts) => `baseline ${counts[0]}, candidate ${counts[1]}`;
  const passageRows = pairedByKey(...passages, ([id, text]) => id || text);
  const means = detail.means.map((cells) =>
    h(
      "tr",
      cells.map((cell) => h("td", cell)),
    ),
  );
  const signals = health.map((side) => side.map(([signal]) => signal).join(" and ") || "no fault");
  return [
    health.flat().length && section("Health", bySide(signals), () => remarksTable("Signal", ...health)),
    checks.flat().length && section("Checks", `failed: ${bySide(failing)}`, () => checksTable(...checks)),
    claims.flat().length &&
      section("The answers' claims", claimsSummary(claims), () => claimsTable(claims, passages, "reference")),
    referenceClaims.flat().length &&
      section("The reference's claims", claimsSummary(referenceClaims), () =>
        claimsTable(referenceClaims, passages, "answer"),
      ),
    remarks.flat().length && section("Behind the scores", "", () => remarksTable("Metric", ...remarks)),
    tools.flat().length &&
      section("Tool calls", bySide(tools.map((t) => t.length)), () => toolsTable(...tools)),
    passageRows.length &&
      section("Passages", passagesSummary(passageRows), () => passagesTable(passageRows, passages, detail)),
    section("Latency, cost and scores", "means of the first trials", () =>
      tableOf("means", ["", "Baseline", "Candidate", "Difference"], means),
    ),
  ];
}

/** Rows of [left, right] for items whose order does not matter. */
function pairedByKey(left, right, key) {
  const unpaired = [...right];
  const rows = left.map((item) => {
    const at = unpaired.findIndex((other) => key(other) === key(item));
    return [item, at < 0 ? undefined : unpaired.splice(at, 1)[0]];
  });
  return [...rows, ...unpaired.map((item) => [undefined, item])];
}

function checksTable(baseline, candidate) {
  const held = (check) => Number(!check || check[1] === true);
  const rows = pairedByKey(baseline, candidate, ([name]) => name);
  rows.sort((a, b) => held(a[1]) - held(b[1]) || held(a[0]) - held(b[0]));
  const cell = (check) => {
    if (!check) return h("td.quiet", "not made");
    const { css, sign, word } = OUTCOMES[check[1]];
    return h("td", h(`b.${css}`, `${sign} ${word}`), check[2] && [": ", folded(check[2])]);
  };
  return tableOf(
    "checks.stacks",
    ["Check", "Baseline", "Candidate"],
    rows.map((pair) => h("tr", h("td", (pair[0] ?? pair[1])[0]), pair.map(cell))),
  );
}

/** Two texts compared, or the one that there is. */
function bothOrOne(pair, part, phrases = [], trees = []) {
  if (pair.every(Boolean)) return comparedTexts(pair[0][part], pair[1][part], phrases, trees);
  return pair.map((item, side) => item && phrasedText(item[part], phrases, trees[side]));
}

function loneMark(pair, side) {
  return pair.every(Boolean) ? "" : ["removed", "added"][side];
}

function toolsTable(baseline, candidate) {
  const rows = aligned(baseline, candidate, ([name]) => name).map((pair) => {
    const [inputs, results] = [bothOrOne(pair, 1), bothOrOne(pair, 2)];
    return h(
      "tr",
      pair.map((call, side) =>
        !call
          ? h("td.quiet", "not called")
          : h(
              "td",
              h(`b.${loneMark(pair, side)}`, call[0]),
              h(".code", inputs[side]),
              call[2] && h(".result.quiet", "→", results[side]),
            ),
      ),
    );
  });
  return tableOf("tools.stacks", ["Baseline", "Candidate"], rows);
}

function passagesSummary(rows) {
  const both = rows.filter((pair) => pair.every(Boolean));
  const counts = {
    "the same": both.filter(([a, b]) => a[1] === b[1] && a[1] !== WITHHELD).length,
    withheld: both.filter(([a, b]) => a[1] === b[1] && a[1] === WITHHELD).length,
    changed: both.filter(([a, b]) => a[1] !== b[1]).length,
    lost: rows.filter((pair) => !pair[1]).length,
    new: rows.filter((pair) => !pair[0]).length,
  };
  return Object.entries(counts)
    .filter(([, n]) => n)
    .map(([word, n]) => `${n} ${word}`)
    .join(", ");
}

function passagesTable(rows, passages, detail) {
  // A removed passage is shown beside a new one, which often replaced it.
  const [lost, gained] = [0, 1].map((side) =>
    rows.filter((pair) => !pair[1 - side]).map((pair) => pair[side]),
  );
  const swapped = Array.from({ length: Math.max(lost.length, gained.length) }, (_, n) => [
    lost[n],
    gained[n],
  ]);
  const cell = (passage, side, text, isLone) =>
    !passage
      ? h("td")
      : h(
          "td",
          h("b", `${passages[side].indexOf(passage) + 1}. ${passage[0]} `),
          isLone && h(`span.${["removed", "added"][side]}`, ["lost", "new"][side]),
          text,
        );
  const kept = rows.filter((pair) => pair.every(Boolean));
  return tableOf(
    "passages.stacks",
    ["Baseline", "Candidate"],
    [...swapped, ...kept].map((pair, n) => {
      const texts = bothOrOne(pair, 1, detail.phrases);
      return h(
        "tr",
        pair.map((passage, side) => cell(passage, side, texts[side], n < swapped.length)),
      );
    }),
  );
}

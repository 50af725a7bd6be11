// Both sides' conversations, turn by turn, with the first step at which they differ.

function transcriptView(answers, detail, treeOf) {
  const turns = answers.map((answer) => answer.turns ?? []);
  const length = Math.max(...turns.map((side) => side.length));
  const steps = Array.from({ length }, (_, n) => stepsOf(turns[0][n], turns[1][n], n)).flat();
  const first = turns.every((side) => side.length) && steps.find(differs);
  const rows = steps.map((step) => [
    step.kind === "user" && h(".turn-number.quiet", `Turn ${step.turn + 1}`),
    step === first && h(".first-label", "First difference"),
    h(`.step.${step.kind}.${step === first ? "first" : ""}`, stepCells(step, turns, detail, treeOf)),
  ]);
  const summary = turns.every((side) => side.length) && differenceInWords(first, steps, detail);
  return [summary && h("p.notice.difference", summary), h(".transcript", rows)];
}

/** A step's `pair` has each side's [name, text, result], or nothing where that side has no such step. */
function stepsOf(baseline, candidate, turn) {
  const both = [baseline, candidate];
  const texts = (key) => both.map((side) => (side?.[key] ? ["", side[key]] : undefined));
  const calls = aligned(...both.map((side) => side?.tools ?? []), ([name]) => name);
  // A call that one side made in place of another shares its row.
  for (let n = calls.length - 1; n > 0; n--) {
    if (!calls[n - 1][1] && !calls[n][0]) calls.splice(n - 1, 2, [calls[n - 1][0], calls[n][1]]);
  }
  const steps = [
    { kind: "user", pair: texts("user") },
    { kind: "retrieval", pair: texts("passages") },
    ...calls.map((pair) => ({ kind: "tool", pair })),
    { kind: "answer", pair: texts("text") },
  ];
  return steps.filter((step) => step.pair.some(Boolean)).map((step) => ({ ...step, turn }));
}

function differs({ pair }) {
  return JSON.stringify(pair[0]) !== JSON.stringify(pair[1]);
}

function differenceInWords(first, steps, detail) {
  const isPartial = detail.shortened || JSON.stringify(steps).includes(WITHHELD);
  if (!first && detail.withheld) return "";
  if (!first) return `The two conversations are the same${isPartial ? ", as far as shown" : ""}.`;
  const inTools = steps.find((step) => step.kind === "tool" && differs(step));
  return [
    h("b", `They first differ in turn ${first.turn + 1}: `),
    `${whatDiffers(first)}.`,
    inTools && inTools !== first && ` Tool calls first differ in turn ${inTools.turn + 1}: ${whatDiffers(inTools)}.`,
  ];
}

function whatDiffers({ kind, pair }) {
  const [before, after] = pair;
  const only = pair.every(Boolean) ? "" : `only the ${before ? "baseline" : "candidate"}`;
  if (kind === "user") return only ? `${only} has this turn` : "the user says something else";
  if (kind === "retrieval") return only ? `${only} retrieves passages` : "other passages are retrieved";
  if (kind === "answer") return only ? `${only} answers with text` : "the answers differ";
  if (only) return `${only} calls ${(before ?? after)[0]}`;
  if (before[0] !== after[0]) return `the baseline calls ${before[0]}, and the candidate calls ${after[0]}`;
  return `${before[0]} ${before[1] === after[1] ? "returns something else" : "gets other arguments"}`;
}

function stepCells(step, turns, detail, treeOf) {
  const { kind, pair, turn } = step;
  if (kind === "user" && !differs(step)) return h(".cell", h(".quiet", "User"), markedText(pair[0][1]));
  const isLast = turns.some((side) => side.length === turn + 1);
  const phrases = [
    ...detail.phrases.filter((phrase) => phrase[1] === "forbidden" || isLast || detail.simulated),
    ...(detail.turnPhrases[turn] ?? []),
  ];
  const trees = turns.map((side) => treeOf(side[turn]));
  const texts = kind === "answer" ? bothOrOne(pair, 1, phrases, trees) : bothOrOne(pair, 1);
  const results = kind === "tool" && bothOrOne(pair, 2);
  return pair.map((own, side) => {
    const cell = (...content) => h(`.cell.${SIDES[side]}`, { "data-side": SIDES[side] }, content);
    if (!own) return turn < turns[side].length ? cell(h(".quiet", ABSENT_STEPS[kind])) : h("");
    if (kind !== "tool") return cell(h(".quiet", STEP_LABELS[kind] ?? SIDES[side]), texts[side]);
    const mark = pair[0]?.[0] === pair[1]?.[0] ? "" : ["removed", "added"][side];
    return cell(
      h("", h("span.quiet", "Calls "), h(`b.${mark}`, own[0])),
      h(".code", texts[side]),
      own[2] && h(".result.quiet", "→", results[side]),
    );
  });
}

const STEP_LABELS = { user: "User", retrieval: "Retrieves" };
const ABSENT_STEPS = { retrieval: "Retrieves nothing", tool: "No call", answer: "No text" };

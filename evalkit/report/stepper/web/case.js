// One case: the conversation, and a trial of each side, side by side.

const SIDES = ["baseline", "candidate"];
const OUTCOMES = {
  true: { css: "pass", sign: "✓", word: "passed" },
  false: { css: "fail", sign: "✗", word: "failed" },
  null: { css: "unknown", sign: "?", word: "has no grade" },
};
// Whether the person reads answers as rendered markdown. Raw is what the graders saw.
const RENDERS_KEY = "evalkit-renders-markdown";

/**
 * The question with its answers, and the sections that go below them.
 * `closed` holds the titles of the sections that the user has collapsed, and is kept between cases.
 */
function caseView(row, detail, names, closed) {
  // Python sends the trial to show first at the start of the list.
  const chosen = SIDES.map((side) => detail[side].trials[0]);
  const [comparison, below] = [h(".comparison"), h("")];
  const renders = new Kept(RENDERS_KEY, false);
  const treeOf = (said) => (renders.read() && Array.isArray(said?.markdown) ? said.markdown : undefined);

  function compare() {
    const answers = SIDES.map((side, n) => detail[side].answers[chosen[n]?.answer] ?? {});
    const isConversation = answers.some((answer) => answer.turns);
    const [left, right, note] = isConversation
      ? answers.map((answer) => h(".text.quiet", answer.turns ? answer.length : "No transcript."))
      : comparedTexts(answers[0].text ?? "", answers[1].text ?? "", detail.phrases, answers.map(treeOf));
    const columns = SIDES.map((side, n) =>
      h(
        `.side.${side}`,
        h(".side-head", h("b", side), names[side] !== side && h("span.quiet.name", names[side]), chips(n)),
        answerView(chosen[n], answers[n], [left, right][n]),
        chosen[n] && h(".quiet.facts", trialFacts(chosen[n], answers[n], detail[side].count)),
      ),
    );
    const isWithheld = answers.some(({ text }) => text === WITHHELD);
    const phrases = [...detail.phrases, ...detail.turnPhrases.flat()];
    const transcript = isConversation && transcriptView(answers, detail, treeOf);
    const said = answers.flatMap((answer) => answer.turns ?? answer);
    const reasons = new Set(said.map(({ markdown }) => markdown).filter((why) => typeof why === "string"));
    const notes = [note, ...[...reasons].map((why) => renders.read() && `An answer is shown raw: ${why}.`)];
    const controls = h(
      ".reading",
      nextDifferenceButton([left, right]),
      said.some(({ markdown }) => markdown) && markdownButton(),
    );
    fill(comparison, h(".sides", columns), !isWithheld && legend(notes, phrases, controls), transcript);
    fill(below, sections(answers, detail, closed));
  }

  function markdownButton() {
    const toggle = () => {
      renders.update((was) => !was);
      compare();
      comparison.querySelector(".eks-markdown").focus({ preventScroll: true });
    };
    return button("Render markdown", toggle, "markdown", { ariaPressed: renders.read(), ...shortcut("m") });
  }

  function chips(n) {
    const { trials, count } = detail[SIDES[n]];
    const choose = (trial) => {
      chosen[n] = trial;
      compare();
      comparison.querySelectorAll(".eks-trials")[n].querySelector("[aria-pressed=true]").focus();
    };
    const shown = [...trials]
      .sort((a, b) => a.number - b.number)
      .map((trial) => {
        const { css, sign, word } = OUTCOMES[trial.passed ?? null];
        const kind = trial.remembered ? ", remembered," : trial.rerun ? ", a re-run," : "";
        const shape = `${trial.rerun ? "rerun" : ""}.${trial.remembered ? "remembered" : ""}`;
        const title = `Trial ${trial.number}${kind} ${word}`;
        const more = {
          title,
          ariaLabel: title,
          ariaPressed: trial === chosen[n],
          disabled: !("answer" in trial),
        };
        return button(sign, () => choose(trial), `trial.${css}.${shape}`, more);
      });
    return h(
      ".trials",
      shown,
      count > trials.length && h("span.quiet", `${figure(count - trials.length)} more`),
    );
  }

  compare();
  return [[evidenceView(row, detail), conversation(detail), comparison], below];
}

/** Offered only where a box cannot show all of its differences at once. */
function nextDifferenceButton(boxes) {
  const more = { hidden: true, ...shortcut("n") };
  const next = button("Next difference", () => scrollToNextDifference(boxes), "", more);
  const resized = new ResizeObserver(() => (next.hidden = boxes.every(showsAllDifferences)));
  for (const box of boxes) resized.observe(box);
  return next;
}

function evidenceView(row, detail) {
  const doubt =
    ["regressed", "fixed", "suspect"].includes(row.movement) &&
    "Not confirmed: these trials alone are too few to rule out chance for this one case.";
  const remembered = detail.baseline.trials.filter((trial) => trial.remembered).length;
  const [ruling, by, note] = detail.decision ?? [];
  return [
    h(
      "p.evidence",
      `Trials passed: ${detail.evidence}. `,
      h("b", detail.confirmed ? "Confirmed: chance does not explain it." : doubt),
      remembered && h("span.quiet", ` Remembered from earlier runs: ${counted(remembered, "baseline trial")}, shown dashed.`),
    ),
    detail.fault && h("p.notice.warning", `It cannot be compared. ${detail.fault}`),
    preferenceView(detail.preference),
    ruling && h("p.notice.decided", h("b", `${by} decided: ${ruling}. `), note),
    detail.withheld && h("p.notice.withheld", withCode(detail.withheld)),
    detail.shortened && h("p.notice", "This case is too large to show whole. The run folder has all of it."),
  ];
}

function conversation(detail) {
  const isShown = ([, text]) => !detail.withheld || /[\p{L}\p{N}]/u.test(text.replaceAll(WITHHELD, ""));
  const turns = [...detail.messages, ...detail.given].filter(isShown);
  if (!turns.length) return null;
  return h(
    ".conversation",
    turns.map(([role, text]) => [h(".quiet.role", role), markedText(text)]),
  );
}

function answerView(trial, answer, text) {
  if (!trial) return h(".text.quiet", "This side was not called.");
  if (answer.error) {
    return h(".failed", h(".text.error", h("b", "No answer: "), folded(answer.error)), answer.text && text);
  }
  if (answer.text === WITHHELD) return h(".text.quiet", "The answer is withheld.");
  return answer.text || answer.turns
    ? text
    : h(".text.quiet", answer.tools ? "No text, only tool calls." : "An empty answer.");
}

function trialFacts(trial, answer, count) {
  const [tokensIn, tokensOut] = (trial.tokens ?? []).map((n) => (n === null ? "unknown" : figure(n)));
  return [
    `trial ${trial.number} of ${figure(count)}${trial.rerun && !trial.remembered ? " (a re-run)" : ""} ${OUTCOMES[trial.passed ?? null].word}`,
    trial.remembered && `remembered from run ${trial.remembered}`,
    trial.latency ?? "latency unknown",
    `cost ${trial.cost ?? "unknown"}`,
    trial.tokens && `tokens ${tokensIn} in, ${tokensOut} out`,
    ...(answer.scores ?? []).map((score) => score.join(" ")),
    answer.finish && answer.finish !== "stop" && `ended by ${answer.finish}`,
    answer.model,
  ]
    .filter(Boolean)
    .join(" · ");
}

function legend(notes, phrases, controls) {
  const kinds = ["required", "forbidden"].filter((kind) => phrases.some((phrase) => phrase[1] === kind));
  return h(
    ".legend.quiet",
    h("span.removed", "only in the baseline"),
    h("span.added", "only in the candidate"),
    kinds.map((kind) => h(`span.${kind}`, `${kind} phrase`)),
    notes.map((note) => note && h("b", note)),
    controls,
  );
}

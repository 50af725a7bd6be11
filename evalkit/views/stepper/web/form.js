// The form in which a person decides on a case, on the filtered cases or on a gate.

const EFFECTS = {
  accepted: "Waived: it no longer counts against the release.",
  "grader-wrong": "Your grade replaces the grader's for these outputs.",
  regression: "It counts as regressed.",
  read: "You have read it. That waives nothing.",
};
const GRADES = [
  ["candidate pass", "the candidate passes"],
  ["candidate fail", "the candidate fails"],
  ["baseline pass", "the baseline passes"],
  ["baseline fail", "the baseline fails"],
];

function subjectWords(subjects) {
  const [{ caseId, gate }] = subjects;
  return subjects.length > 1 ? counted(subjects.length, "case") : (caseId ?? `gate ${gate}`);
}

/** `save(batch)` promises the words that confirm it, and fails unless the batch was kept. */
function createForm(verb, save) {
  const scope = h("select.scope", { ariaLabel: "Decide on", onchange: refresh });
  const kind = h("select", { ariaLabel: "Decision", required: true, onchange: refresh });
  const grade = h("select", { ariaLabel: "Your grade" });
  const words = { required: true, pattern: ".*\\S.*", autocomplete: "off" };
  const by = h("input.by", { ariaLabel: "Your name", placeholder: "Your name", ...words });
  const note = h("input.note", { ariaLabel: "Note", placeholder: "Why", ...words });
  const submit = h("button.primary", { type: "submit" });
  const [hint, outcome] = [h("p.quiet.hint"), h("p.outcome", { role: "status" })];
  // What is on the screen. A decision carries its hashes, and is refused if the outputs are no longer those.
  let shown = { overview: { gates: [] }, rows: [], current: null, hindrance: "" };
  let isSaving = false;
  setOptions(grade, GRADES);

  function subjects() {
    if (scope.value.startsWith("gate "))
      return [{ gate: scope.value.slice(5), outputs: shown.overview.runHash }];
    const rows = scope.value === "set" ? shown.rows : [shown.current].filter(Boolean);
    return rows.map((row) => ({ caseId: row.id, outputs: row.outputs }));
  }

  function refresh() {
    const kinds = scope.value.startsWith("gate ") ? ["accepted"] : Object.keys(EFFECTS);
    setOptions(kind, [["", "Decision…"], ...kinds.map((name) => [name, name.replace("-", " ")])]);
    grade.hidden = kind.value !== "grader-wrong";
    const count =
      scope.value === "set" ? shown.rows.length : Number(scope.value !== "case" || Boolean(shown.current));
    submit.disabled = isSaving || Boolean(shown.hindrance) || !count;
    fill(submit, count > 1 ? `${verb} for ${counted(count, "case")}` : verb);
    fill(hint, shown.hindrance || EFFECTS[kind.value]);
  }

  function tell(css, ...message) {
    outcome.className = `eks-outcome ${css && `eks-notice eks-${css}`}`;
    fill(outcome, message);
  }

  async function onsubmit(event) {
    event.preventDefault();
    const shared = { decision: kind.value, by: by.value.trim(), note: note.value.trim() };
    if (!grade.hidden) [shared.side, shared.grade] = grade.value.split(" ");
    const batch = { shared, subjects: subjects() };
    // A button that is disabled loses the focus, and the arrow keys with it.
    submit.closest("[tabindex]").focus({ preventScroll: true });
    isSaving = true;
    refresh();
    tell("warning", "Not recorded yet: waiting for Python to confirm.");
    try {
      tell(...(await save(batch)));
      [note.value, scope.value] = ["", "case"];
    } catch (error) {
      tell(
        "warning",
        h("b", error.refused ? "Not recorded: " : "Not confirmed; check the sign-off: "),
        error.message,
      );
    }
    isSaving = false;
    refresh();
  }

  function show(state) {
    shown = state;
    const gates = state.overview.gates.filter((gate) => ["block", "review"].includes(gate.status));
    const meant = scope.value;
    setOptions(scope, [
      ["case", "This case"],
      ["set", `All ${figure(state.rows.length)} filtered`],
      ...gates.map(({ name }) => [`gate ${name}`, `Gate ${name}`]),
    ]);
    // A decision meant for a gate that someone else has cleared must not fall on the case.
    if (scope.value !== meant) kind.value = "";
    refresh();
  }

  /** Beside another case, the last message would seem to be about that one. */
  function forgetOutcome() {
    if (!isSaving) tell("");
  }

  const element = h(
    "form.decide",
    { onsubmit },
    h(".fields", scope, kind, grade, by, note, submit),
    hint,
    outcome,
  );
  return { element, show, forgetOutcome };
}

// The form in which a person decides on a case, on the filtered cases or on a gate.

const EFFECTS = {
  accepted: "Waived: it no longer counts against the release.",
  "grader-wrong": "Your grade replaces the grader's for these outputs.",
  regression: "It counts as regressed.",
  read: "You have read it. That waives nothing.",
  withdrawn: "The decision no longer counts. An objection that it overruled counts again.",
};
// The list is all that a newcomer sees before choosing, so each name comes with its effect.
const KIND_LABELS = {
  accepted: "accepted: waive it",
  "grader-wrong": "grader wrong: regrade it",
  regression: "regression: count it",
  read: "read: waive nothing",
  withdrawn: "withdrawn: take it back",
};
const GRADES = [
  ["candidate pass", "the candidate passes"],
  ["candidate fail", "the candidate fails"],
  ["baseline pass", "the baseline passes"],
  ["baseline fail", "the baseline fails"],
];
const MOST_UNSENT_LISTED = 8;

function subjectWords(subjects) {
  const [{ caseId, gate }] = subjects;
  return subjects.length > 1 ? counted(subjects.length, "case") : (caseId ?? `gate ${gate}`);
}

/** A wording can be added to the case for one missing phrase. */
function onlyMissingFact({ answers }) {
  const failed = answers.flatMap(({ checks = [] }) => checks.filter(([, passed]) => passed === false));
  const facts = new Set(failed.map(([name]) => name).filter((name) => name.startsWith("required fact")));
  return facts.size === 1 && [...facts][0];
}

/**
 * What is typed belongs to the case that was on the screen. It is saved on leaving that case, and
 * restored on coming back, also after a reload.
 */
class DecisionForm {
  // `row` is the selected case, and `current` is the same case once its outputs are on the screen.
  #shown = { overview: { gates: [] }, rows: [], row: null, current: null, hindrance: "" };
  // What the screen showed when the person began to fill in the form. Python refuses the decision if there
  // is a newer one, or if the outputs have changed.
  #begun = null;
  #unsent = null;
  #isSaving = false;

  /** `save(batch)` resolves to a confirmation message, and rejects unless the batch was saved. */
  constructor(verb, save, goTo) {
    Object.assign(this, { verb, save, goTo });
    this.scope = h("select.scope", { ariaLabel: "Decide on" });
    this.kind = h("select", { ariaLabel: "Decision", required: true, ...shortcut("d") });
    this.grade = h("select", { ariaLabel: "Your grade" });
    this.target = h("select", { ariaLabel: "What to withdraw" });
    const words = { required: true, pattern: ".*\\S.*", autocomplete: "off" };
    this.by = h("input.by", { ariaLabel: "Your name", placeholder: "Your name", ...words });
    this.note = h("input.note", { ariaLabel: "Note", placeholder: "Why", ...words });
    this.wording = h("input.wording", {
      ariaLabel: "Wording to add to the case",
      placeholder: "Wording to accept (optional)",
      autocomplete: "off",
    });
    this.submit = h("button.primary", { type: "submit" });
    this.hint = h("p.quiet.hint");
    this.outcome = h("p.outcome", { role: "status" });
    this.news = h("p.notice.warning.news", { role: "alert" });
    this.unsentList = h("p.quiet.unsent");
    setOptions(this.grade, GRADES);
    const oninput = (event) => {
      if (event.target !== this.by) this.#begun ??= this.#onScreen();
      this.#refresh();
      this.#putAway();
    };
    this.element = h(
      "form.decide",
      { onsubmit: (event) => this.#send(event), oninput },
      h(
        ".fields",
        [this.scope, this.kind, this.grade, this.wording, this.target],
        [this.by, this.note, this.submit],
      ),
      this.hint,
      this.news,
      this.outcome,
      this.unsentList,
    );
  }

  get hasNote() {
    return Boolean(this.note.value.trim());
  }

  show(state) {
    this.#unsent ??= new KeptMap(`evalkit-notes:${state.overview.runId}`);
    const hasMoved = state.row?.id !== this.#shown.row?.id;
    if (hasMoved && this.hasNote) this.#putAway();
    this.#shown = state;
    const meant = this.scope.value;
    const gates = state.overview.gates.filter((gate) => gate.canBeWaived || gate.withdrawable.length);
    setOptions(this.scope, [
      ["case", "This case"],
      ["set", `All ${figure(state.rows.length)} filtered`],
      ...gates.map(({ name, title }) => [`gate ${name}`, `Gate: ${title}`]),
    ]);
    // A decision meant for a gate that someone else has cleared must not be applied to the case instead.
    if (this.scope.value !== meant) this.kind.value = "";
    if (hasMoved) this.#fillIn(this.#unsent.read().get(state.row?.id));
    this.#refresh();
  }

  /** Updates the form after other people's decisions. */
  announce(news) {
    fill(this.news, h("b", news), this.hasNote && " Your note has not been recorded.");
  }

  #tell(css, ...message) {
    this.outcome.className = `eks-outcome ${css && `eks-notice eks-${css}`}`;
    fill(this.outcome, message);
  }

  /** Beside another case, the last message would seem to be about that one. */
  forgetOutcome() {
    fill(this.news);
    if (!this.#isSaving) this.#tell("");
  }

  #onScreen() {
    const { overview, row } = this.#shown;
    const time = new Date().toISOString().replace(/\.\d+/, "");
    return { seen: overview.seen, time, outputs: row?.outputs };
  }

  #putAway() {
    const { row } = this.#shown;
    if (!row) return;
    const names = ["scope", "kind", "grade", "wording", "by", "note"];
    const typed = Object.fromEntries(names.map((name) => [name, this[name].value]));
    this.#unsent.set(row.id, this.hasNote ? { ...typed, begun: this.#begun } : null);
  }

  #fillIn({ scope = "case", kind = "", grade = GRADES[0][0], wording, by = "", note = "", begun } = {}) {
    // The filters may have changed since, and with them the cases that "all" means.
    const isOffered = scope !== "set" && [...this.scope.options].some((option) => option.value === scope);
    this.scope.value = isOffered ? scope : "case";
    this.#offerKinds();
    this.kind.value = isOffered && this.#kinds().includes(kind) ? kind : "";
    this.grade.value = grade;
    this.by.value ||= by;
    this.note.value = note;
    this.wording.value = wording ?? "";
    this.#begun = begun ?? null;
  }

  #gate() {
    return this.#shown.overview.gates.find(({ name }) => this.scope.value === `gate ${name}`);
  }

  /** The gate or the rows that the form is set to. */
  #chosen() {
    if (this.scope.value === "set") return this.#shown.rows;
    return [this.#gate() ?? this.#shown.row].filter(Boolean);
  }

  #kinds() {
    const gate = this.#gate();
    const canWithdraw = this.#chosen().some(({ withdrawable }) => withdrawable?.length);
    return Object.keys(EFFECTS).filter((kind) => {
      if (kind === "withdrawn") return canWithdraw;
      return !gate || (kind === "accepted" && gate.canBeWaived);
    });
  }

  #offerKinds() {
    const kinds = this.#kinds().map((name) => [name, KIND_LABELS[name]]);
    setOptions(this.kind, [["", "Decision…"], ...kinds]);
  }

  #subjects() {
    const { overview, rows, current } = this.#shown;
    const gate = this.#gate();
    if (gate) return [{ gate: gate.name, outputs: overview.runHash, cases: gate.cases }];
    if (this.scope.value === "case") {
      return current ? [{ caseId: current.id, outputs: this.#begun?.outputs ?? current.outputs }] : [];
    }
    const meant = this.kind.value === "withdrawn" ? rows.filter((row) => row.withdrawable?.length) : rows;
    return meant.map((row) => ({ caseId: row.id, outputs: row.outputs }));
  }

  #refresh() {
    const { hindrance, row, current } = this.#shown;
    this.#offerKinds();
    this.grade.hidden = this.kind.value !== "grader-wrong";
    const [side, grade] = this.grade.value.split(" ");
    const isPassingCase = !this.grade.hidden && grade === "pass" && this.scope.value === "case";
    const lacking = isPassingCase && current && onlyMissingFact(current.detail[side]);
    this.wording.hidden = !lacking;
    this.target.hidden = this.kind.value !== "withdrawn" || this.scope.value === "set";
    setOptions(this.target, this.target.hidden ? [] : [...this.#chosen()[0].withdrawable].reverse());
    const count = this.#subjects().length;
    this.submit.disabled = this.#isSaving || Boolean(hindrance) || !count;
    fill(this.submit, count > 1 ? `${this.verb} for ${counted(count, "case")}` : this.verb);
    const offer = lacking && ` Add the answer's wording of the ${lacking}, and later runs accept it too.`;
    fill(this.hint, hindrance || [EFFECTS[this.kind.value], offer]);
    const unsent = [...this.#unsent.read().keys()].filter((id) => id !== row?.id);
    const links = unsent.slice(-MOST_UNSENT_LISTED).map((id) => button(id, () => this.goTo(id)));
    fill(this.unsentList, unsent.length && [`${counted(unsent.length, "unsent note")}, kept with:`, links]);
  }

  async #send(event) {
    event.preventDefault();
    const { overview, row } = this.#shown;
    const { seen, time } = this.#begun ?? this.#onScreen();
    const [decision, by, note] = [this.kind, this.by, this.note].map((field) => field.value.trim());
    const shared = { decision, by, note, runId: overview.runId, seen, time };
    if (!this.grade.hidden) [shared.side, shared.grade] = this.grade.value.split(" ");
    if (!this.wording.hidden && this.wording.value.trim()) shared.wording = this.wording.value;
    if (!this.target.hidden && this.target.value) shared.side = this.target.value;
    const batch = { shared, subjects: this.#subjects() };
    // A button that is disabled loses the focus, and the arrow keys with it.
    this.submit.closest("[tabindex]").focus({ preventScroll: true });
    this.#isSaving = true;
    this.#refresh();
    this.#tell("warning", "Not recorded yet: waiting for Python to confirm.");
    try {
      this.#tell(...(await this.save(batch)));
      fill(this.news);
      this.#unsent.set(row?.id, null);
      if (row?.id === this.#shown.row?.id) this.#fillIn();
    } catch (error) {
      const lead = error.refused ? "Not recorded: " : "Not confirmed; check the sign-off: ";
      this.#tell("warning", h("b", lead), withCode(error.message));
      // The user has now seen the newer decision, so a second submit is deliberate.
      if (error.refused && row?.id === this.#shown.row?.id) this.#begun = null;
    }
    this.#isSaving = false;
    this.#refresh();
  }
}

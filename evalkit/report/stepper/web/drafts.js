// Decisions made without a kernel. They change nothing until `evalkit decide --from` applies their file.

const DRAFTS_FILE = "decisions-draft.jsonl";

/** Holds batches of {shared, subjects}: one decision, and each case or gate that it is on. */
class Drafts {
  #kept;
  #applied;

  constructor(overview, onChange) {
    this.overview = overview;
    this.onChange = onChange;
    this.rows = new Map(overview.rows.map((row) => [row.id, row]));
    this.#applied = new Set(overview.appliedDrafts);
    this.#kept = new Kept(`evalkit-drafts:${overview.runId}`, []);
    this.#kept.onChangeElsewhere(onChange);
  }

  get count() {
    return this.#open().reduce((sum, batch) => sum + batch.subjects.length, 0);
  }

  add({ shared, subjects }) {
    const id = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
    const identified = subjects.map((subject, n) => ({ draftId: `${id}-${n}`, ...subject }));
    this.#kept.update((batches) => [...batches, { shared, subjects: identified }]);
    this.onChange();
  }

  /** The latest drafted decision on each case. */
  byCase() {
    return new Map(this.#records().map((record) => [record.caseId, record.decision]));
  }

  view() {
    const batches = this.#open();
    if (!batches.length) return null;
    const lines = batches.map((batch) => {
      const { decision, side, grade, by, note, wording } = batch.shared;
      const change = batch.subjects.map((subject) => this.#changeSince(batch.shared, subject)).find(Boolean);
      const cells = [
        grade ? `${decision}: ${side} graded ${grade}` : [decision, side && `: the ${side}'s grade`],
        subjectWords(batch.subjects),
        by,
        [note, wording && h("", `Adds the wording "${wording}".`), change && h(".fail", `Since this was drafted, ${change}`)],
      ];
      return h(
        "tr",
        cells.map((cell) => h("td", cell)),
        h("td", button("Discard", () => this.#discard(batch))),
      );
    });
    return h(
      ".panel.drafts",
      h(
        "p",
        h("b", `${counted(this.count, "draft decision")}, not yet applied. `),
        "The verdict does not count them.",
      ),
      tableOf("stacks", ["Draft", "On", "By", "Note", ""], lines),
      h(
        "p",
        button("Download drafts", () => this.#download(), "primary"),
        " then run ",
        h("code", `evalkit decide ${this.overview.folder} --from ${DRAFTS_FILE}`),
      ),
      !this.#kept.isStored &&
        h("p.notice.warning", "This browser will not keep drafts. Download them before you leave."),
    );
  }

  #records() {
    return this.#open().flatMap(({ shared, subjects }) =>
      subjects.map((subject) => ({ ...subject, ...shared })),
    );
  }

  #download() {
    const lines = this.#records().map((record) => `${JSON.stringify(record)}\n`);
    const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
    h("a", { href, download: DRAFTS_FILE }).click();
  }

  /** Applied drafts stay in the storage, since a page of another copy of the run may not have them yet. */
  #open() {
    const isOpen = (subject) => !this.#applied.has(subject.draftId);
    return this.#kept
      .read()
      .map((batch) => ({ ...batch, subjects: batch.subjects.filter(isOpen), stored: JSON.stringify(batch) }))
      .filter((batch) => batch.subjects.length);
  }

  #discard({ stored }) {
    this.#kept.update((batches) => batches.filter((batch) => JSON.stringify(batch) !== stored));
    this.onChange();
  }

  /** What has happened to the subject since it was drafted, as far as this page knows. */
  #changeSince({ decision, seen = "0" }, { caseId, gate, outputs }) {
    const { gates, runHash } = this.overview;
    const subject = gate ? gates.find(({ name }) => name === gate) : this.rows.get(caseId);
    const present = gate ? runHash : subject?.outputs;
    if (present && outputs !== present) return "the outputs have changed.";
    if (gate && decision === "accepted" && !subject?.canBeWaived) return "the gate needs no waiver.";
    const [line, words] = subject?.latest ?? [0];
    return line > parseInt(seen) ? `${words}.` : "";
  }
}

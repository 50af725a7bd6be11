// Decisions made without a kernel. They change nothing until `evalkit decide --from` applies their file.

const DRAFTS_FILE = "decisions-draft.jsonl";

/** Holds batches of {shared, subjects}: one decision, and each case or gate that it is on. */
class Drafts {
  areStored = true;
  #batches = [];

  constructor(overview, onChange) {
    this.overview = overview;
    this.onChange = onChange;
    this.key = `evalkit-drafts:${overview.runId}`;
    this.rows = new Map(overview.rows.map((row) => [row.id, row]));
    this.#read();
    addEventListener("storage", (event) => {
      if (event.key !== this.key) return;
      this.#read();
      onChange();
    });
  }

  get count() {
    return this.#batches.reduce((sum, batch) => sum + batch.subjects.length, 0);
  }

  add(batch) {
    this.#write([...this.#batches, batch]);
  }

  /** The latest drafted decision on each case. */
  byCase() {
    return new Map(this.#records().map((record) => [record.caseId, record.decision]));
  }

  view() {
    if (!this.#batches.length) return null;
    const lines = this.#batches.map((batch) => {
      const { decision, side, grade, by, note } = batch.shared;
      const discard = () => this.#write(this.#batches.filter((other) => other !== batch));
      const cells = [
        side ? `${decision}: ${side} graded ${grade}` : decision,
        subjectWords(batch.subjects),
        by,
        note,
      ];
      return h(
        "tr",
        cells.map((cell) => h("td", cell)),
        h("td", button("Discard", discard)),
      );
    });
    return h(
      ".panel.drafts",
      h(
        "p",
        h("b", `${counted(this.count, "draft decision")}, not yet applied. `),
        "The verdict does not count them.",
      ),
      tableOf("", ["Draft", "On", "By", "Note", ""], lines),
      h(
        "p",
        button("Download drafts", () => this.#download(), "primary"),
        " then run ",
        h("code", `evalkit decide ${this.overview.folder} --from ${DRAFTS_FILE}`),
      ),
      !this.areStored &&
        h("p.notice.warning", "This browser will not keep drafts. Download them before you leave."),
    );
  }

  #records() {
    return this.#batches.flatMap(({ shared, subjects }) =>
      subjects.map((subject) => ({ ...subject, ...shared })),
    );
  }

  #download() {
    const lines = this.#records().map((record) => `${JSON.stringify(record)}\n`);
    const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
    h("a", { href, download: DRAFTS_FILE }).click();
  }

  /** A draft is over once the page shows it applied, or no longer has the outputs that it was made on. */
  #isOpen({ decision, note }, { caseId, gate, outputs }) {
    const { signOff, gates, runHash } = this.overview;
    const row = this.rows.get(caseId);
    if (gate ? outputs !== runHash : row && outputs !== row.outputs) return false;
    const isDecided = gate ? gates.some((one) => one.name === gate && one.waived) : row?.decision;
    const start = note.split(/\s+/).join(" ").slice(0, 100);
    return !(isDecided && signOff.some((line) => line.decision === decision && line.note.startsWith(start)));
  }

  #read() {
    try {
      this.#batches = JSON.parse(localStorage.getItem(this.key) ?? "[]")
        .map(({ shared, subjects }) => ({
          shared,
          subjects: subjects.filter((one) => this.#isOpen(shared, one)),
        }))
        .filter((batch) => batch.subjects.length);
    } catch {
      this.areStored = false;
    }
  }

  #write(batches) {
    this.#batches = batches;
    try {
      localStorage.setItem(this.key, JSON.stringify(batches));
      this.areStored = true;
    } catch {
      this.areStored = false;
    }
    this.onChange();
  }
}

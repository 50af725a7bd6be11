// Where answers go: to Python in a notebook, and to the browser's own storage on the page.

class KernelStore {
  onChange = () => {};

  constructor(source) {
    this.source = source;
    source.onConnection = () => this.onChange();
  }

  get canSave() {
    return this.source.connection === "answering";
  }

  get warning() {
    if (this.source.connection === "waiting") return "Waiting for Python…";
    return this.canSave ? "" : "Python is not answering, so nothing is saved. Wait, or run the notebook again.";
  }

  advice(isDone) {
    return isDone ? "All are saved. You may now run the cells below." : "Saved in the run folder.";
  }

  open() {
    return this.source.ask("open");
  }

  resume(name) {
    return this.source.ask("resume", name);
  }

  save(by, item, answer) {
    return this.source.ask("vote", { by, item, ...answer });
  }
}

class PageStore {
  canSave = true;
  onChange = () => {};
  onAnswersElsewhere = () => {};
  #isDownloaded = false;
  #kept;

  constructor(review) {
    this.review = review;
    this.#kept = new Kept(`evalkit-review:${review.name}`, {});
    this.#kept.onChangeElsewhere(() => {
      this.#isDownloaded = false;
      this.onAnswersElsewhere();
    });
  }

  get warning() {
    if (this.#kept.isStored) return "";
    return "This browser keeps nothing: download your answers before you close the page.";
  }

  advice(isDone) {
    if (this.#isDownloaded) return "Downloaded. Send that file to the person who asked you.";
    return `${isDone ? "Now" : "When you stop,"} download your answers and send the file back.`;
  }

  async open() {
    return { ...this.review, reviewer: this.#kept.read().reviewer ?? this.review.reviewer };
  }

  async resume(reviewer) {
    this.#kept.update((kept) => ({ ...kept, reviewer }));
    return this.answersOf(reviewer);
  }

  /** From every tab. */
  answersOf(name) {
    return this.#kept.read()[answersKey(name)] ?? {};
  }

  async save(name, id, answer) {
    this.#isDownloaded = false;
    const key = answersKey(name);
    this.#kept.update((kept) => ({ ...kept, [key]: { ...kept[key], [id]: answer } }));
  }

  /** In the columns of the sheet, so that one reader takes both. */
  download(name) {
    const rows = [["Item", this.review.choiceColumn, "Note", "Reviewer"]];
    for (const [id, { pick, note }] of Object.entries(this.answersOf(name))) rows.push([id, pick, note, name]);
    const cell = (text) => `"${text.replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"`;
    const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    h("a", { href, download: `answers-${name.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv` }).click();
    this.#isDownloaded = true;
  }
}

function answersKey(name) {
  return `answers of ${name.normalize().toLowerCase()}`;
}

function startPage() {
  const review = JSON.parse(document.getElementById("review").textContent);
  new ReviewApp(document.querySelector(".ekr"), new PageStore(review));
}

export default {
  render({ model, el }) {
    const stop = new AbortController();
    const root = h("", { className: "ekr mathjax_ignore tex2jax_ignore" });
    new ReviewApp(root, new KernelStore(new LiveSource(model, () => !document.hidden, stop.signal)));
    el.append(root);
    return () => stop.abort();
  },
};

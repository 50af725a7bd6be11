// The review itself: one case at a time. It knows answers only as A and B, and a store keeps what is said.

const PICKS = [
  ["A", "A is better", "a"],
  ["B", "B is better", "b"],
  ["equal", "Equally good", "e"],
  ["both bad", "Both are bad", "x"],
];
// Where more of the texts than this differs, marks only get in the way.
const MOST_MARKED_SHARE = 0.5;

class ReviewApp {
  reviewer = "";
  answers = new Map();
  // The reviewer's notes that are not saved with a choice yet. The browser keeps them across reloads.
  notes = null;
  at = 0;
  saving = 0;

  constructor(root, store) {
    this.store = store;
    this.body = h("");
    this.status = h("p.status", { role: "status" });
    this.problem = h("p.problem", { role: "alert" });
    const onkeydown = (event) => this.press(event);
    this.app = h(".app", { tabIndex: -1, onkeydown }, this.status, this.problem, this.body);
    fill(root, this.app);
    store.onChange = () => this.refresh();
    store.onAnswersElsewhere = () => this.takeInAnswers();
    this.refresh();
    this.reporting("Not opened", async () => {
      const { name, items, reviewer } = await store.open();
      [this.name, this.items] = [name, items];
      if (items.length) this.askName(reviewer);
      else fill(this.body, h("p", "There is nothing to review: no case has two different answers."));
    });
  }

  async reporting(failure, work) {
    try {
      await work();
    } catch (error) {
      this.problem.append(h("", `${failure}: ${error.message}`));
    }
  }

  askName(value) {
    this.reviewer = "";
    const name = h("input", { value, required: true, pattern: ".*\\S.*", maxLength: 100 });
    const onsubmit = (event) => {
      event.preventDefault();
      this.reporting("Not started", () => this.start(name.value.trim()));
    };
    fill(
      this.body,
      h(
        "p",
        `Each of these ${counted(this.items.length, "case")} shows a question and two answers. `,
        "Which system wrote A and which wrote B is chosen at random for each case. ",
        "You can stop at any time, and go on later under the same name.",
      ),
      h("form.row", { onsubmit }, h("label", "Your name ", name), h("button.primary", "Start")),
    );
    this.refresh();
  }

  async start(name) {
    this.answers = new Map(Object.entries(await this.store.resume(name)));
    this.notes = new KeptMap(`evalkit-review-notes:${this.name}:${answersKey(name)}`);
    this.reviewer = name;
    this.show(Math.max(this.nextOpen(-1), 0));
    this.saveNotes();
  }

  /** Those on cases that have a choice, which a reload or another tab left half typed. */
  saveNotes() {
    const notes = this.notes.read();
    this.items.forEach(({ id }, at) => {
      if (notes.has(id) && this.answers.has(id)) this.save(at, this.answers.get(id).pick);
    });
  }

  /** Those that the reviewer gave in another tab. */
  takeInAnswers() {
    if (!this.reviewer) return;
    this.answers = new Map(Object.entries(this.store.answersOf(this.reviewer)));
    this.refresh();
  }

  /** The first case after this one that has no answer, or -1. */
  nextOpen(after) {
    const open = this.items.flatMap((item, n) => (this.answers.has(item.id) ? [] : [n]));
    return open.find((n) => n > after) ?? open[0] ?? -1;
  }

  show(at) {
    if (!this.items[at]) return;
    // Taking the focus first saves a note that is being written.
    this.app.focus({ preventScroll: true });
    this.at = at;
    const { id } = this.items[at];
    const value = this.notes.read().get(id) ?? this.answers.get(id)?.note ?? "";
    const oninput = () => this.notes.set(id, note.value);
    const onchange = () => this.answers.has(id) && this.save(at, this.answers.get(id).pick);
    const label = { placeholder: "Why? (optional)", "aria-label": "Note" };
    const note = h("input.note", { value, oninput, onchange, ...label });
    // The second click of a double click would land on the next case.
    this.picks = PICKS.map(([pick, words, key]) =>
      button([words, h("kbd", { "aria-hidden": true }, key)], (event) => event.detail > 1 || this.choose(pick)),
    );
    this.strip = this.items.map((_, n) => button("", () => this.show(n), "stop", { title: `Case ${n + 1}` }));
    this.download = this.store.download && button("Download my answers", () => this.sendBack());
    fill(
      this.body,
      h(
        ".row",
        button("Previous", () => this.show(at - 1), "", { disabled: !at }),
        h("b.position", `${at + 1} of ${this.items.length}`),
        button("Next", () => this.show(at + 1), "", { disabled: at + 1 === this.items.length }),
        h(".strip", this.strip),
        button(`Not ${this.reviewer}?`, () => this.askName("")),
        this.download,
      ),
      itemView(this.items[at], h(".row.choices", note, this.picks)),
    );
    if (this.app.getBoundingClientRect().top < 0) this.app.scrollIntoView();
    this.refresh();
  }

  choose(pick) {
    if (!this.store.canSave) return;
    this.save(this.at, pick);
    const next = this.nextOpen(this.at);
    if (next >= 0) this.show(next);
  }

  /** The person goes on at once. An answer that cannot be stored is taken back, and says so. */
  async save(at, pick) {
    const { answers, notes, reviewer } = this;
    const { id } = this.items[at];
    const before = answers.get(id);
    const answer = { pick, note: notes.read().get(id) ?? before?.note ?? "" };
    answers.set(id, answer);
    this.saving++;
    this.refresh();
    await this.reporting(`Case ${at + 1} was not saved`, async () => {
      try {
        await this.store.save(reviewer, id, answer);
      } catch (error) {
        if (answers.get(id) === answer) before ? answers.set(id, before) : answers.delete(id);
        throw error;
      }
      if (notes.read().get(id) === answer.note) notes.set(id, null);
    });
    this.saving--;
    this.refresh();
  }

  sendBack() {
    this.saveNotes();
    this.store.download(this.reviewer);
    this.refresh();
  }

  refresh() {
    if (!this.reviewer) return void fill(this.status, this.store.warning);
    const answered = this.items.map(({ id }) => this.answers.get(id));
    const count = answered.filter(Boolean).length;
    const isDone = count === answered.length;
    this.strip.forEach((stop, n) => {
      stop.classList.toggle("eks-answered", Boolean(answered[n]));
      stop.ariaCurrent = n === this.at;
    });
    this.picks.forEach((choice, n) => {
      choice.ariaPressed = answered[this.at]?.pick === PICKS[n][0];
      choice.disabled = !this.store.canSave;
    });
    if (this.download) this.download.disabled = !count;
    this.download?.classList.toggle("eks-primary", isDone);
    const advice = this.store.warning || (this.saving ? "Saving…" : this.store.advice(isDone));
    fill(this.status, h("b", `${count} of ${answered.length} answered. `), advice);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.key === "Escape") return;
    // JupyterLab would take a plain key as a command on the cell.
    event.stopPropagation();
    if (!this.reviewer || event.repeat || event.target.matches("input")) return;
    const [pick] = PICKS.find(([, , key]) => key === event.key) ?? [];
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (pick) this.choose(pick);
    else if (step) this.show(this.at + step);
  }
}

function itemView({ question, reference, answers, passages }, choices) {
  const { ranges } = textDifference(...answers);
  const marked = ranges.flat().reduce((sum, [start, end]) => sum + end - start, 0);
  const helps = marked <= MOST_MARKED_SHARE * answers.join("").length;
  const texts = answers.map((text, n) => markedText(text, differenceMarks(text, helps ? ranges[n] : [], "differs")));
  openAtFirstDifference(texts);
  const given = [...question, ...(reference ? [["reference", reference]] : [])];
  return [
    h(
      ".question",
      given.map(([role, text]) => [h("span.quiet", role), markedText(text)]),
    ),
    h(
      ".answers",
      texts.map((text, n) => h(".answer", h("b", `Answer ${"AB"[n]}`), text)),
    ),
    choices,
    passages.length &&
      h(
        "details.passages",
        { open: true },
        h("summary", `${counted(passages.length, "passage")} that one or both answers drew on`),
        h("", passages.map(passageView)),
      ),
  ];
}

function passageView([label, text]) {
  return h(".passage", h("b", label), markedText(text));
}

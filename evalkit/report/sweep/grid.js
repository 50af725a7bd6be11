// A sweep's grid of cases by candidates. It shares a scope with the stepper's script, and opens its view of a case.

const GRID_ROWS_A_PAGE = 50;
const GRID_KEYS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
// A sign beside the colour, so that the colour is never needed.
const GRID_SIGNS = { regressed: "▼", suspect: "▽", fixed: "▲", changed_quality: "≈", flaky: "~", incomparable: "!" };
const GRID_WORDS = { "✓": "passed", "✗": "failed", "?": "no grade" };

class SweepGrid {
  // The cases that pass the filters, the chosen cell among them, and the first row on the screen.
  rows = [];
  at = 0;
  column = 0;
  first = null;
  closedSections = new Set();

  constructor(root, sweep, batches) {
    Object.assign(this, { sweep, batches });
    sweep.rows.forEach((row, place) => (row.place = place));
    this.labels = sweep.candidates.map((name, n) => `${n + 1}. ${name}`);
    this.body = h("tbody", { onkeydown: (event) => this.onKey(event) });
    this.count = h("span.count", { role: "status" });
    this.pages = [-1, 1].map((by) =>
      button(by < 0 ? "← Previous" : "Next →", () => this.turnPage(by), "", {
        ariaLabel: `${by < 0 ? "Previous" : "Next"} page`,
      }),
    );
    this.box = h(".grid", h("table", { role: "grid", ariaLabel: "Cases by candidates" }, this.head(), this.body));
    const bar = h(".bar", this.pages, this.count);
    root.append(h(".app", this.filters(), bar, this.box, this.legend()), this.viewer());
    this.refilter();
    addEventListener("hashchange", () => this.followLink());
    this.followLink();
  }

  filters() {
    const { rows, risks } = this.sweep;
    const isWorse = (movement) => movement === "regressed" || movement === "suspect";
    const views = [
      ["All cases", () => true],
      ["Cases that differ", (row) => row.differs],
      ["Worse with any candidate", (row) => row.movements.some(isWorse)],
      ["Fixed by any candidate", (row) => row.movements.includes("fixed")],
      ...this.labels.map((label, n) => [`Worse with ${label}`, (row) => isWorse(row.movements[n])]),
      ...this.labels.map((label, n) => [`Fixed by ${label}`, (row) => row.movements[n] === "fixed"]),
    ];
    const tags = [...new Set(rows.flatMap((row) => row.tags))].sort();
    const choices = {
      Show: views,
      Risk: [["Any risk", () => true], ...risks.map((risk) => [`${risk} risk`, (row) => row.risk === risk])],
      Tag: [["Any tag", () => true], ...tags.map((tag) => [tag, (row) => row.tags.includes(tag)])],
    };
    const selects = Object.entries(choices).map(([ariaLabel, options]) =>
      h("select", { ariaLabel }, options.map(([label]) => h("option", label))),
    );
    const ariaLabel = "Find by id, or by the start of the question";
    const search = h("input.search", { type: "search", ariaLabel, placeholder: "Id or start of question" });
    this.passing = () => {
      const tests = Object.values(choices).map((options, n) => options[selects[n].selectedIndex][1]);
      const wanted = search.value.trim().toLowerCase();
      tests.push((row) => `${row.id}\n${row.question}`.toLowerCase().includes(wanted));
      return rows.filter((row) => tests.every((test) => test(row)));
    };
    const onsubmit = (event) => event.preventDefault();
    this.form = h("form.filters", { oninput: () => this.refilter(), onsubmit }, selects, search);
    return this.form;
  }

  head() {
    const names = this.sweep.shortNames.map((name, n) =>
      h("th", { title: this.labels[n], ariaLabel: this.labels[n] }, h("b", `${n + 1}`), h(".column-name", name)),
    );
    const baseline = h("th", { ariaLabel: "Baseline" }, h("b", "Base"));
    return h("thead", h("tr", h("th", "Case"), baseline, names));
  }

  legend() {
    const { measure, rows } = this.sweep;
    const present = new Set(rows.flatMap((row) => row.movements));
    const signs = Object.entries(GRID_SIGNS).filter(([movement]) => present.has(movement));
    const key = "✓ passed, ✗ failed, ? no grade; a percentage is the share of trials that passed.";
    return h(
      "p.quiet.key",
      signs.map(([movement, sign]) => h("span.tinted", { style: this.tint(movement) }, `${sign} ${spaced(movement)}`)),
      measure === "pass rate" ? key : `Each cell gives ${measure}.`,
      " Arrow keys move, and Enter opens a cell.",
    );
  }

  tint(movement) {
    return movement in GRID_SIGNS ? `--eks-cell: var(--ek-${movement})` : "";
  }

  refilter() {
    [this.rows, this.first] = [this.passing(), null];
    this.choose(0, this.column);
  }

  turnPage(by) {
    const at = this.first + by * GRID_ROWS_A_PAGE;
    if (at >= 0 && at < this.rows.length) this.choose(at, this.column);
  }

  /** Makes a cell the one that Tab reaches, on whichever page it is. */
  choose(at, column, takesFocus = false) {
    this.at = Math.max(0, Math.min(at, this.rows.length - 1));
    this.column = Math.max(0, Math.min(column, this.labels.length - 1));
    const first = this.at - (this.at % GRID_ROWS_A_PAGE);
    if (first !== this.first) this.showPage(first);
    this.body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    const cell = this.body.rows[this.at - first]?.querySelectorAll("button")[this.column];
    cell?.setAttribute("tabindex", 0);
    if (!cell || !takesFocus) return;
    cell.focus({ preventScroll: true });
    cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  showPage(first) {
    const shown = this.rows.slice(first, first + GRID_ROWS_A_PAGE);
    const differing = this.rows.filter((row) => row.differs).length;
    const range = `${figure(first + 1)} to ${figure(first + shown.length)} of ${counted(this.rows.length, "case")}`;
    this.first = first;
    fill(this.body, shown.map((row, n) => this.rowView(row, first + n)));
    fill(this.count, shown.length ? `${range}; the sides differ in ${figure(differing)}` : "No case passes these filters.");
    this.pages[0].ariaDisabled = first === 0;
    this.pages[1].ariaDisabled = first + shown.length >= this.rows.length;
    this.box.scrollTop = 0;
  }

  rowView(row, at) {
    const [baseline, ...texts] = row.texts;
    const cells = texts.map((text, column) => {
      const movement = row.movements[column];
      const ariaLabel = `${row.id} with ${this.labels[column]}: ${GRID_WORDS[text] ?? text}, ${spaced(movement)}`;
      const more = { ariaLabel, title: ariaLabel, tabIndex: -1, style: this.tint(movement) };
      return h("td", button(`${text}${GRID_SIGNS[movement] ?? ""}`, () => this.open(at, column), "tinted", more));
    });
    const name = h(".name", row.risk === "high" && h("span.tag", "high"), h("b", row.id));
    const about = h("th", { scope: "row", title: row.question }, name, h(".name.quiet", { dir: "auto" }, row.question));
    return h("tr", about, h("td", { ariaLabel: GRID_WORDS[baseline] ?? baseline }, baseline), cells);
  }

  onKey(event) {
    const keys = { ...GRID_KEYS, PageUp: [-GRID_ROWS_A_PAGE, 0], PageDown: [GRID_ROWS_A_PAGE, 0] };
    const step = (this.dialog.open ? GRID_KEYS : keys)[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (this.dialog.open) this.open(this.at + step[0], this.column + step[1]);
    else this.choose(this.at + step[0], this.column + step[1], true);
  }

  viewer() {
    const steps = [
      ["↑", "Previous case", GRID_KEYS.ArrowUp],
      ["↓", "Next case", GRID_KEYS.ArrowDown],
      ["←", "Previous candidate", GRID_KEYS.ArrowLeft],
      ["→", "Next candidate", GRID_KEYS.ArrowRight],
    ].map(([sign, title, [down, right]]) =>
      button(sign, () => this.open(this.at + down, this.column + right), "", { title, ariaLabel: title }),
    );
    this.place = h("span.count.name", { role: "status" });
    this.content = h(".main");
    // The arrow keys step only from this bar, so that they can still scroll a long answer.
    const close = button("Close", () => this.dialog.close(), "", { autofocus: true });
    const bar = h(".bar.steps", { onkeydown: (event) => this.onKey(event) }, steps, this.place, close);
    this.dialog = h("dialog", { ariaLabel: "Both answers" }, h(".app", bar, this.content));
    this.dialog.onclose = () => this.choose(this.at, this.column, true);
    return this.dialog;
  }

  async open(at, column) {
    this.choose(at, column);
    const row = { ...this.rows[this.at], movement: this.rows[this.at].movements[this.column] };
    const names = { baseline: this.sweep.baseline, candidate: this.labels[this.column] };
    const turn = (this.turn = {});
    const detail = (await this.detailsOf(row))?.[this.column];
    if (turn !== this.turn) return;
    const absent = "To stay small, this page holds no answers for its last cases. The sweep's folder has them all.";
    const answers = detail ? caseView(row, detail, names, this.closedSections) : h("p.notice", absent);
    fill(this.place, `${figure(this.at + 1)} of ${figure(this.rows.length)} · ${names.candidate}`);
    fill(this.content, h(".title", caseTitle(row, detail)), answers);
    if (!this.dialog.open) this.dialog.showModal();
  }

  /** Each candidate's view of a case. Only the batch that was last needed is kept unpacked. */
  async detailsOf({ place }) {
    for (const [n, size] of this.sweep.batchSizes.entries()) {
      if (place < size) {
        if (this.batch?.n !== n) this.batch = { n, rows: unpackedJson(this.batches[n]) };
        return (await this.batch.rows)[place];
      }
      place -= size;
    }
  }

  followLink() {
    const row = this.sweep.rows.find(({ id }) => id === linkedCase());
    if (!row) return;
    this.form.reset();
    this.refilter();
    this.open(row.place, row.movements.findIndex((movement) => movement in GRID_SIGNS));
  }
}

const sweepRoot = document.getElementById("eks-sweep");
const [packedSweep, ...packedBatches] = sweepRoot.querySelectorAll("script[type='application/gzip']");
new SweepGrid(sweepRoot, await unpackedJson(packedSweep), packedBatches);

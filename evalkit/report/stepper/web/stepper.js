// The stepper: it tracks the current case, and connects the parts to a source of cases, live or offline.

// Until then the last case stays up, dimmed, since most cases arrive too soon for a message to be read.
const LOADING_MESSAGE_AFTER_MS = 300;
const CASES_AHEAD = 3;

class Stepper {
  overview = null;
  // The cases that pass the filters.
  filtered = [];
  // The cases to step through, and the place among them. One that a colleague has just decided stays.
  rows = [];
  at = 0;
  // The case on the screen, with the hash of the outputs shown. Null while one loads.
  current = null;
  drafts = null;
  drafted = new Map();
  closedSections = new Set();
  // Each case keeps its first place, so that a decision does not reorder the list.
  ranks = new Map();
  // The cases of the person's own last decision, until the run has been read again.
  justDecided = new Set();
  turn = 0;
  // Called whenever the filters have been applied again.
  onFiltered = () => {};

  constructor(root, source, signal) {
    this.source = source;
    this.filters = createFilters(source, () => this.refilter());
    this.form = new DecisionForm(
      source.isLive ? "Record" : "Add draft",
      (batch) => this.save(batch),
      (id) => this.goTo(id),
    );
    this.previous = button("← Previous", () => this.go(this.at - 1), "", { title: "← or k" });
    this.next = button("Next →", () => this.go(this.at + 1), "", { title: "→ or j" });
    const names = ["verdict", "notices", "position", "title", "list", "case", "sections", "panels"];
    const parts = (this.parts = Object.fromEntries(names.map((name) => [name, h(`.${name}`)])));
    parts.position.ariaLive = "polite";
    this.body = h(
      "",
      { hidden: true },
      this.filters.element,
      h(".bar", this.previous, parts.position, this.next, parts.title),
      // The form sticks to the window only within its parent, so it cannot rise over the answers.
      h(".columns", parts.list, h(".main", parts.case, h(".below", parts.sections, this.form.element))),
      h("p.quiet.keys", KEYS_IN_WORDS),
    );
    this.app = h(
      ".app",
      { tabIndex: 0, role: "group", ariaLabel: "Case stepper" },
      parts.verdict,
      parts.notices,
      this.body,
      parts.panels,
    );
    root.append(this.app);

    source.onRevision = () => this.load();
    source.onConnection = () => this.showStanding();
    listenForKeys(this.app, (by) => this.go(this.at + by), signal);
    addEventListener("hashchange", () => this.followLink(), { signal });
    document.addEventListener(
      "evalkit:narrow",
      ({ detail, target }) => {
        // JupyterLab's tabs share one document, and another notebook may show the same run.
        if (target.closest?.(".jp-Notebook")?.contains(root) === false || !this.isAbout(detail)) return;
        if (detail.stayInPlace) this.narrow(detail);
        else this.narrowInView(detail);
      },
      { signal },
    );
    this.showStanding();
  }

  async load() {
    const isFirst = !this.overview;
    try {
      this.overview = await this.source.overview();
    } catch (error) {
      return fill(this.parts.notices, h("p.notice.warning", `The run could not be read: ${error.message}`));
    }
    const { rows } = this.overview;
    for (const row of rows) if (!this.ranks.has(row.id)) this.ranks.set(row.id, this.ranks.size);
    rows.sort((a, b) => this.ranks.get(a.id) - this.ranks.get(b.id));
    if (!this.source.isLive) this.drafts = new Drafts(this.overview, () => this.showAll());
    this.body.hidden = !rows.length;
    this.notify();
    this.filters.offer(this.overview);
    this.keepPlace();
    this.showAll();
    this.onFiltered();
    if (isFirst) this.followLink();
  }

  /** A user's own figure names no run, and its marks may hold something other than case ids. */
  isAbout({ runId, caseIds }) {
    return runId ? runId === this.overview?.runId : caseIds.some((id) => this.ranks.has(id));
  }

  /** Only the user's own decision removes a case from their screen. A colleague's shows a notice. */
  keepPlace() {
    const { overview, form } = this;
    const here = this.rows[this.at];
    const isOwn = this.justDecided.delete(here?.id);
    this.justDecided.clear();
    const passing = this.filters.apply(overview.rows);
    // While a note is being written, the set of cases that it may apply to does not grow.
    const before = new Set(this.rows.map((row) => row.id));
    this.filtered = form.hasNote ? passing.filter((row) => before.has(row.id)) : passing;
    const listed = new Set(this.filtered.map((row) => row.id));
    if (here && !isOwn) listed.add(here.id);
    this.rows = overview.rows.filter((row) => listed.has(row.id));
    const same = this.rows.findIndex((row) => row.id === here?.id);
    this.at = same < 0 ? Math.max(Math.min(this.at, this.rows.length - 1), 0) : same;
    const [line, words] = this.rows[same]?.latest ?? [];
    if (!isOwn && line !== here?.latest?.[0] && words) {
      form.announce(`While you were on this case, ${words}.`);
    }
  }

  notify(warning) {
    const nothing = !this.overview.rows.length && h("p.notice", "There are no cases to step through.");
    fill(
      this.parts.notices,
      leftOutNotice(this.overview),
      nothing,
      warning && h("p.notice.warning", warning),
    );
  }

  narrow({ caseIds, label }) {
    this.filters.reset(caseIds, label);
    if (!this.overview) return;
    this.refilter();
    const missing = new Set(caseIds).size - this.rows.length;
    if (missing > 0) this.notify(`${figure(missing)} of the chosen cases cannot be shown here.`);
  }

  narrowInView(narrowing) {
    this.narrow(narrowing);
    // On a phone, the filters would push the case off the screen.
    const choice = this.app.offsetWidth <= PHONE_WIDTH && this.app.querySelector(".eks-narrowed:not(:empty)");
    reveal(this.app, choice || this.app);
  }

  followLink() {
    const id = linkedCase();
    if (id === null || !this.overview) return;
    this.goTo(id);
    reveal(this.app);
  }

  goTo(id) {
    if (!this.rows.some((row) => row.id === id)) this.narrow({});
    const at = this.rows.findIndex((row) => row.id === id);
    if (at < 0) this.notify(`The link is to the case ${id}, which is not here.`);
    else this.go(at);
  }

  refilter() {
    if (!this.overview) return;
    this.filtered = this.filters.apply(this.overview.rows);
    [this.rows, this.at] = [this.filtered, 0];
    this.notify();
    this.form.forgetOutcome();
    this.showCase();
    this.onFiltered();
  }

  go(at) {
    if (at < 0 || at >= this.rows.length) return;
    this.at = at;
    // The focused element may be about to be removed, and the keys would stop working.
    const focused = document.activeElement;
    if (this.app.contains(focused) && focused !== this.previous && focused !== this.next) {
      this.app.focus({ preventScroll: true });
    }
    this.form.forgetOutcome();
    this.showCase();
    requestAnimationFrame(() => this.parts.position.scrollIntoView({ block: "nearest" }));
  }

  async save(batch) {
    const what = `${batch.shared.decision} on ${subjectWords(batch.subjects)}`;
    if (this.drafts) {
      this.drafts.add(batch);
      return [
        "warning",
        h("b", "Draft, not yet applied: "),
        `${what}. Download the drafts below to apply them.`,
      ];
    }
    await this.source.decide(batch);
    this.justDecided = new Set(batch.subjects.map((subject) => subject.caseId));
    const command = h("code", `evalkit report ${this.overview.folder}`);
    return [
      "decided",
      h("b", "Recorded: "),
      `${what}. A decision removes the outdated report.html; `,
      command,
      " renders it again.",
    ];
  }

  showAll() {
    this.drafted = this.drafts?.byCase() ?? this.drafted;
    const wasOpen = this.parts.panels.querySelector(".eks-gates")?.open;
    const gates = gatesView(this.overview, wasOpen, (narrowing) => this.narrowInView(narrowing));
    fill(
      this.parts.panels,
      this.drafts?.view(),
      gates,
      this.overview.rows.length && signOffView(this.overview),
    );
    this.showCase();
  }

  /** The verdict, and whether and on what a decision can be made. */
  showStanding() {
    const { overview, source, filtered, current } = this;
    fill(this.parts.verdict, verdictView(overview ?? {}, source, this.drafts?.count));
    if (!overview) return;
    const row = this.rows[this.at];
    this.form.show({ overview, rows: filtered, row, current, hindrance: hindrance(overview, source) });
  }

  async showCase() {
    const { parts, rows, at, source } = this;
    const [row, turn] = [rows[at], ++this.turn];
    this.current = null;
    this.previous.ariaDisabled = at === 0;
    this.next.ariaDisabled = at >= rows.length - 1;
    fill(parts.position, row ? `${figure(at + 1)} of ${figure(rows.length)}` : "0 of 0");
    fill(
      parts.list,
      caseList(rows, at, this.drafted, (to) => this.go(to)),
    );
    fill(parts.title, row && caseTitle(row, null, this.drafted.get(row.id)));
    this.showStanding();
    parts.case.ariaBusy = Boolean(row);
    const show = (content, sections) => {
      if (turn !== this.turn) return;
      fill(parts.case, content);
      fill(parts.sections, sections);
    };
    if (!row) {
      const clear = button("Clear them", () => this.narrow({}));
      return show(h("p.notice", "No case passes these filters. ", clear));
    }

    const slow = setTimeout(
      () => show(h("p.notice", "Waiting for Python to send this case…")),
      LOADING_MESSAGE_AFTER_MS,
    );
    const detail = await source.detail(row.id).catch((error) => error);
    clearTimeout(slow);
    if (turn !== this.turn) return;
    parts.case.ariaBusy = false;
    if (detail instanceof Error) {
      const again = button("Try again", () => this.showCase());
      return show(h("p.notice.warning", `This case could not be loaded: ${detail.message} `, again));
    }
    show(...caseView(row, detail, this.overview.names, this.closedSections));
    fill(parts.title, caseTitle(row, detail, this.drafted.get(row.id)));
    this.current = { id: row.id, outputs: detail.outputs, detail };
    this.showStanding();
    // Prefetch the next cases.
    for (const coming of rows.slice(at + 1, at + 1 + CASES_AHEAD)) source.detail(coming.id);
  }
}

// Ways to reach a case: the keyboard, a link, and the list beside the case.

const STEP_KEYS = { ArrowLeft: -1, k: -1, ArrowRight: 1, j: 1 };
const KEYS_IN_WORDS = "Keys: ← and → step, / searches, n finds the next difference, m renders markdown, d decides.";
const [SETTLING_TURNS, SETTLING_TURN_MS] = [12, 100];
const LISTED_CASES = 16;
// As in phone.css.
const PHONE_WIDTH = 600;

/** The attribute by which a key presses a button, or moves to a field. */
function shortcut(key) {
  return { "aria-keyshortcuts": key };
}

function listenForKeys(app, step, signal) {
  const stepFor = (event) => {
    const control = app.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (control?.matches("button")) control.click();
    else if (control) control.focus();
    else if (Object.hasOwn(STEP_KEYS, event.key) && !event.shiftKey) step(STEP_KEYS[event.key]);
    else return;
    event.preventDefault();
  };
  // A button that removes itself would take the focus, and the keys, out of the stepper.
  app.addEventListener("click", () => document.activeElement === document.body && app.focus({ preventScroll: true }));
  const isPlain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);
  app.addEventListener("keydown", (event) => {
    if (!isPlain(event) || event.key === "Escape" || (event.key === "Enter" && event.shiftKey)) return;
    // JupyterLab would take a plain key as a command on the cell: x cuts it, and j leaves it.
    event.stopPropagation();
    if (!event.target.matches("input, select")) stepFor(event);
  });
  // On a page where nothing has the focus, the stepper in the middle of the window takes the keys.
  document.addEventListener(
    "keydown",
    (event) => {
      if (event.target !== document.body || !isPlain(event)) return;
      const { top, bottom } = app.getBoundingClientRect();
      if (top < innerHeight / 2 && bottom > innerHeight / 2) stepFor(event);
    },
    { signal },
  );
}

/** Scrolls to `start`, and stays with it while the page is still being drawn, unless the user scrolls. */
function reveal(app, start = app) {
  const stop = new AbortController();
  let turnsLeft = SETTLING_TURNS;
  function show() {
    // JupyterLab puts a far-off cell on the page some time after it has drawn it.
    if (!app.isConnected) return;
    start.scrollIntoView();
    if (!app.contains(document.activeElement)) app.focus({ preventScroll: true });
    if (!--turnsLeft) stop.abort();
  }
  const timer = setInterval(show, SETTLING_TURN_MS);
  stop.signal.onabort = () => clearInterval(timer);
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, () => stop.abort(), { capture: true, signal: stop.signal });
  }
  show();
}

function linkedCase() {
  return new URLSearchParams(location.hash.slice(1)).get("case");
}

function caseLink(id) {
  // Without the query, which may hold a server's token.
  const href = `${location.href.split(/[?#]/)[0]}#${new URLSearchParams({ case: id })}`;
  const link = h("a.link", { href, title: "Copy a link to this case" }, "Link");
  link.onclick = (event) => {
    event.preventDefault();
    event.stopPropagation();
    const showAddress = () => location.assign(new URL(href).hash);
    if (navigator.clipboard)
      navigator.clipboard.writeText(href).then(() => fill(link, "Copied"), showAddress);
    else showAddress();
  };
  return link;
}

/** The part of the list that holds the current case. */
function caseList(rows, at, drafted, go) {
  const first = at - (at % LISTED_CASES);
  const items = rows.slice(first, first + LISTED_CASES).map((row, n) => {
    const mark = drafted.has(row.id) ? "draft" : row.decision;
    const label = [
      dot(row.movement),
      h("span.name", row.id),
      mark && h("span.quiet", mark.replace("-wrong", "")),
    ];
    const title = `${row.id}: ${spaced(row.movement)}, ${row.risk} risk`;
    return button(label, () => go(first + n), "item", { title, ariaCurrent: first + n === at, tabIndex: -1 });
  });
  const rest = rows.length - first - items.length;
  return [
    first && button(`${figure(first)} before`, () => go(first - 1), "item.quiet", { tabIndex: -1 }),
    items,
    rest && button(`${figure(rest)} more`, () => go(first + LISTED_CASES), "item.quiet", { tabIndex: -1 }),
  ];
}

function caseTitle(row, detail, draft) {
  const about = [detail?.mustPass ? "must pass" : `${row.risk} risk`, detail?.suite, ...row.tags].filter(
    Boolean,
  );
  return [
    h("b.case-id", row.id),
    h("span.movement", dot(row.movement), spaced(row.movement)),
    [...new Set(about)].map((word) => h("span.tag", word)),
    draft && h("span.tag.draft", `draft: ${draft}, not yet applied`),
    caseLink(row.id),
  ];
}

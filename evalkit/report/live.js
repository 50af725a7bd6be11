// One output of a live notebook. While its stepper has a filter, Python draws it for the cases that pass.

// Python draws one output at a time, so the stepper's own requests never wait behind all of them.
const shared = (globalThis.evalkitOutputs ??= { queue: Promise.resolve(), plotly: null });
const LONGEST_TURN_MS = 5000;
const USUAL_WIDTH = 900;
const LOOKS_FOR_FIRST_CASE = 40;
const OFF_SCREEN_DELAY_MS = 100;

function render({ model, el }) {
  const stop = new AbortController();
  const [caption, content] = [document.createElement("div"), document.createElement("div")];
  const [name, pending] = [Math.random().toString(36).slice(2), new Map()];
  let [turn, sent, drawn, drawnFor] = [0, 0, null, null];
  el.classList.add("ekl", "mathjax_ignore");
  caption.className = "ekl-caption";
  // Or JupyterLab takes Enter and Space for its own commands.
  el.dataset.lmSuppressShortcuts = "true";
  el.append(caption, content);

  /** The stepper's filters in this browser tab, if it has any and this output follows them. */
  function choice() {
    const chosen = globalThis.evalkitChoices?.get(model.get("_stepper"));
    return model.get("_follows_filters") && chosen?.label ? chosen : null;
  }

  // Every view of the widget receives every reply, so each uses its own ids.
  function ask(kind, about) {
    const id = `${name}-${sent++}`;
    model.send({ id, kind, about });
    return new Promise((resolve) => pending.set(id, resolve));
  }

  function receive({ id, error }, [buffer]) {
    pending.get(id)?.(error ? { error } : JSON.parse(new TextDecoder().decode(buffer)));
    pending.delete(id);
  }

  async function refresh() {
    const [mine, chosen] = [++turn, choice()];
    el.ariaBusy = Boolean(chosen) || model.get("_is_behind");
    if (el.ariaBusy === "false") return draw(model.get("_output"), null);
    const { top, bottom } = el.getBoundingClientRect();
    if (bottom <= 0 || top >= innerHeight) await pause(OFF_SCREEN_DELAY_MS);
    const update = async () => {
      if (mine !== turn) return;
      const output = await ask("draw", chosen?.caseIds);
      if (mine !== turn) return;
      // Nothing comes back where the whole run's drawing is the right one.
      await (output ? draw(output, chosen) : draw(model.get("_output"), null));
      el.ariaBusy = false;
    };
    shared.queue = shared.queue.then(() => Promise.race([update().catch(console.error), pause(LONGEST_TURN_MS)]));
  }

  async function draw(output, chosen) {
    // A chart that comes later must not push the stepper down.
    if (output.figure && !drawn) content.style.height = `${output.figure.layout?.height}px`;
    while (output.figure && !globalThis.Plotly && !stop.signal.aborted) {
      await (shared.plotly ??= loadPlotly());
    }
    if (stop.signal.aborted) return;
    if (output !== drawn) await keepingPlace(() => replace(output, chosen));
  }

  /** Where the editor has no plotly of its own, Python sends it, so that no notebook stores it. */
  async function loadPlotly() {
    // Loading it takes a second, so the stepper's first case goes first.
    for (let left = LOOKS_FOR_FIRST_CASE; left && !document.querySelector(".eks-sides"); left--) await pause(50);
    const textContent = !stop.signal.aborted && (await ask("plotly"));
    if (textContent) document.head.append(Object.assign(document.createElement("script"), { textContent }));
    // If this view has gone in the meantime, another one asks again.
    shared.plotly = null;
    if (textContent && !globalThis.Plotly) throw new Error("plotly could not be loaded");
  }

  function replace(output, chosen) {
    const wasChart = drawn?.figure;
    [drawn, drawnFor] = [output, chosen];
    caption.replaceChildren(...(chosen ? describe(chosen) : []));
    if (wasChart && !output.figure) Plotly.purge(content);
    el.querySelector(".ek-marks")?.remove();
    if (!output.figure) {
      content.className = "ekl-text jp-RenderedHTMLCommon";
      content.style.height = "";
      if (output.error) return content.replaceChildren(output.error);
      return content.replaceChildren(document.createRange().createContextualFragment(output.html));
    }
    if (!wasChart) Object.assign(content, { className: "", textContent: "" });
    return plot().then(() => wasChart || linkMarks(content));
  }

  function plot() {
    // JupyterLab draws an output before it gives it a width.
    const figure = fitFigure(drawn.figure, { width: el.clientWidth || USUAL_WIDTH, ink: getComputedStyle(el).color });
    content.style.height = `${figure.layout.height}px`;
    return Plotly.react(content, figure).then(() => keepingPlace(() => listMarks(content)));
  }

  // A mark of a filtered output holds filtered cases, so its label adds to the filter's.
  el.addEventListener("evalkit:narrow", ({ detail, target }) => {
    const parts = [drawnFor?.label, detail.label].filter(Boolean).flatMap((label) => label.split(" and "));
    detail.label = [...new Set(parts)].join(" and ");
    detail.stayInPlace = target === content;
  });
  const stopFitting = watchFit(el, () => drawn?.figure && plot());
  const onChoice = ({ detail }) => detail === model.get("_stepper") && refresh();
  document.addEventListener("evalkit:choice", onChoice, { signal: stop.signal });
  model.on("msg:custom", receive);
  // With a filter, the stepper announces its cases again after a decision.
  const onChange = () => choice() || refresh();
  model.on("change:_output change:_is_behind", onChange);
  draw(model.get("_output"), null).then(refresh);
  return () => {
    stop.abort();
    stopFitting();
    model.off("msg:custom", receive);
    model.off("change:_output change:_is_behind", onChange);
    turn++;
    for (const resolve of pending.values()) resolve(null);
    if (drawn?.figure) Plotly.purge(content);
  };
}

/** An output that changes height must not push away the stepper or the chart that someone is using. */
function keepingPlace(change) {
  const used = document.querySelector(".eks:hover, .ekl:hover") ?? document.querySelector(".eks:focus-within");
  const before = used?.getBoundingClientRect().top;
  const result = change();
  for (let box = used?.parentElement; box; box = box.parentElement) {
    const moved = used.getBoundingClientRect().top - before;
    if (Math.abs(moved) >= 1) box.scrollTop += moved;
  }
  return result;
}

function describe({ caseIds, label, reveal, showAll }) {
  const make = (tag, textContent, onclick) => Object.assign(document.createElement(tag), { textContent, onclick });
  const count = `${caseIds.length.toLocaleString("en")} ${caseIds.length === 1 ? "case" : "cases"}`;
  const buttons = [make("button", "Read them", reveal), make("button", "Show all cases", showAll)];
  return [`Only ${count}: `, make("b", label), ...buttons];
}

function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}

export default { render };

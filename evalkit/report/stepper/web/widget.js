// What anywidget calls to draw the stepper.

export default {
  render({ model, el }) {
    const stop = new AbortController();
    const root = h("", { className: "eks mathjax_ignore tex2jax_ignore" });
    const source = new LiveSource(model, () => !document.hidden && root.offsetParent !== null, stop.signal);
    const stepper = new Stepper(root, source, stop.signal);
    stepper.onFiltered = () => shareChoice(model.get("_name"), stepper);
    const narrow = () => stepper.narrow(model.get("_narrowing"));
    model.on("change:_narrowing", narrow);
    model.on("change:revision", () => source.ping());
    narrow();
    el.append(root);
    // Marked by hand, since a `:has()` rule would slow down every change to the notebook.
    root.addEventListener("focusin", () => {
      for (let box = el; box?.closest(".jp-Cell"); box = box.parentElement) box.classList.add("eks-holder");
    });
    source.ping();
    return () => stop.abort();
  },
};

/** Tells the outputs that follow this stepper which cases pass its filters. Each browser tab has its own. */
function shareChoice(name, stepper) {
  (globalThis.evalkitChoices ??= new Map()).set(name, {
    label: stepper.filters.describe(),
    caseIds: stepper.filtered.map((row) => row.id),
    showAll: () => stepper.narrow({}),
    reveal: () => reveal(stepper.app),
  });
  document.dispatchEvent(new CustomEvent("evalkit:choice", { detail: name }));
}

// Shows the bars that Python draws, and tells it which was chosen.

function render({ model, el }) {
  const rows = () => [...el.querySelectorAll(".ekx-rows")];
  const draw = () => {
    const scrolled = rows().map((list) => list.scrollTop);
    const { by, value } = el.contains(document.activeElement) ? document.activeElement.dataset : {};
    el.innerHTML = model.get("_html");
    rows().forEach((list, place) => (list.scrollTop = scrolled[place] ?? 0));
    el.querySelector(`[data-by="${by}"][data-value="${value}"]`)?.focus({ preventScroll: true });
  };
  // Or JupyterLab takes Enter and Space for its own commands.
  el.dataset.lmSuppressShortcuts = "true";
  el.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) model.send({ ...button.dataset });
  });
  model.on("change:_html", draw);
  draw();
  return () => model.off("change:_html", draw);
}

export default { render };

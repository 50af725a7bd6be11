// Draws the published page's charts, and fits them to a projector and to paper.

const PRINT_WIDTH = 1040;
const charts = new Map();

function drawChart(element, figure) {
  charts.set(element, figure);
  plot(element, figure, screenScale(), null);
  element.on("plotly_click", ({ points }) => {
    const link = points[0]?.customdata ?? points[0]?.data.meta;
    if (link?.caseIds?.length) document.dispatchEvent(new CustomEvent("evalkit:narrow", { detail: link }));
  });
}

function screenScale() {
  return parseFloat(getComputedStyle(document.documentElement).fontSize) / 16;
}

function plot(element, { data, layout: given = {}, config, frames }, scale, width) {
  const layout = structuredClone(given);
  layout.height = (layout.height ?? 450) * scale;
  if (width) layout.width = width;
  const axes = layout.template?.layout;
  for (const font of [layout.font, axes?.xaxis?.title?.font, axes?.yaxis?.title?.font]) {
    if (font?.size) font.size *= scale;
  }
  for (const edge of "lrtb") if (layout.margin?.[edge]) layout.margin[edge] *= scale;
  for (const note of layout.annotations ?? []) if (note.yshift) note.yshift *= scale;
  element.style.height = `${layout.height}px`;
  Plotly.react(element, { data, layout, frames, config: { responsive: true, ...config, showSendToCloud: false } });
}

function redraw(scale, width) {
  for (const [element, figure] of charts) plot(element, figure, scale, width);
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:has(.ek-diff)")) details.open = true;
  redraw(1, PRINT_WIDTH);
});
addEventListener("afterprint", () => redraw(screenScale(), null));
matchMedia("(min-width: 1700px)").addEventListener("change", () => {
  if (!matchMedia("print").matches) redraw(screenScale(), null);
});

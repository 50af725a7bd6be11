// Draws the published page's charts, and fits them to a projector and to paper.

const PRINT_WIDTH = 1040;
const charts = new Map();

// Called while the page is being read. The chart keeps its place until plotly has been unpacked.
function drawChart(element, figure) {
  charts.set(element, figure);
  element.style.height = `${(figure.layout?.height ?? 450) * screenScale()}px`;
}

async function drawCharts() {
  const bytes = atob(document.querySelector("#plotly script").textContent);
  const packed = new Uint8Array(bytes.length);
  for (let at = 0; at < bytes.length; at++) packed[at] = bytes.charCodeAt(at);
  const code = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(Object.assign(document.createElement("script"), { textContent: code }));
  for (const [element, figure] of charts) {
    // Between two charts, the browser can paint and answer the reader.
    if (!document.hidden) await new Promise((resume) => setTimeout(resume));
    try {
      plot(element, figure, screenScale(), null);
      linkMarks(element);
    } catch (error) {
      element.textContent = `This chart could not be drawn: ${error.message}`;
    }
  }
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
  if (!window.Plotly) return;
  for (const [element, figure] of charts) plot(element, figure, scale, width);
}

addEventListener("DOMContentLoaded", () => {
  if (!charts.size) return;
  // A frame that is still open delays the load event, at which tools print a page or take its picture.
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { hidden: true }));
  frame.contentDocument.open();
  drawCharts().finally(() => {
    frame.contentDocument.close();
    frame.remove();
  });
});
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:has(.ek-diff)")) details.open = true;
  redraw(1, PRINT_WIDTH);
});
addEventListener("afterprint", () => redraw(screenScale(), null));
matchMedia("(min-width: 1700px)").addEventListener("change", () => {
  if (!matchMedia("print").matches) redraw(screenScale(), null);
});

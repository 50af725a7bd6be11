// Draws the published page's charts, and opens what is folded for a link to it and for paper.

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
  for (const element of charts.keys()) {
    // Between two charts, the browser can paint and answer the reader.
    if (!document.hidden) await new Promise((resume) => setTimeout(resume));
    try {
      plot(element);
      linkMarks(element);
      listMarks(element);
      watchFit(element, () => plot(element));
    } catch (error) {
      element.textContent = `This chart could not be drawn: ${error.message}`;
    }
  }
}

function screenScale() {
  return Math.max(1, parseFloat(getComputedStyle(document.documentElement).fontSize) / 16);
}

function plot(element, { width = element.clientWidth, ink = getComputedStyle(element).color, scale = screenScale() } = {}) {
  const figure = fitFigure(charts.get(element), { width, ink, scale });
  element.style.height = `${figure.layout.height}px`;
  Plotly.react(element, figure);
}

function redraw(look) {
  if (!window.Plotly) return;
  for (const element of charts.keys()) plot(element, look);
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

// A link to a section opens it, if it is folded.
addEventListener("click", ({ target }) => {
  const section = target.closest("nav a") && document.getElementById(decodeURIComponent(target.hash.slice(1)));
  const fold = section?.querySelector(":scope > .ek > div > .ek-fold");
  if (fold) fold.open = true;
});

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll(".ek details:not([open])")];
  for (const details of openedForPrint) details.open = true;
  redraw({ width: PRINT_WIDTH, ink: "black", scale: 1 });
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
  redraw();
});

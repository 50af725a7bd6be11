// Fits any plotly figure to the width and the theme in which it is shown, on the page and in a live notebook.

// Under this width, as on a phone, panels are stacked and the legend goes on top.
const NARROW_CHART = 480;
const CHART_LINES = "rgba(128, 134, 143, 0.35)";
const ruler = document.createElement("canvas").getContext("2d");

/** Returns a changed copy. `ink` is the colour of the text around the chart, and `scale` enlarges it all. */
function fitFigure(figure, { width, ink, scale = 1 }) {
  const { data = [], layout = {}, ...rest } = structuredClone(figure);
  const isNarrow = width < NARROW_CHART * scale;
  if (lightness(ink) > 0.5) darken(data, layout, ink);
  if (!(layout.width <= width)) layout.width = width;
  layout.height ??= 450;
  layout.font = { ...layout.font, size: isNarrow ? 12 : (layout.font?.size ?? 12) };
  layout.margin = { ...(isNarrow ? { l: 10, r: 10, t: 40, b: 50 } : { t: 100, b: 80 }), ...layout.margin };
  const chart = { data, layout, width: layout.width / scale, measure: (text, size = layout.font.size) => textWidth(text, size, layout) };
  if (isNarrow) {
    stackPanels(chart);
    narrowAxes(chart);
    narrowKeys(chart);
  }
  wrapTitles(chart, isNarrow);
  enlarge(layout, scale);
  return { ...rest, data, layout, config: { ...rest.config, responsive: false, showSendToCloud: false } };
}

/** Calls `draw` whenever the element's width or the theme changes. Returns a function that stops that. */
function watchFit(element, draw) {
  const look = () => `${element.clientWidth} ${getComputedStyle(element).color}`;
  let drawnFor = look();
  const check = () => {
    if (!element.clientWidth || drawnFor === look() || matchMedia("print").matches) return;
    drawnFor = look();
    draw();
  };
  const [size, theme] = [new ResizeObserver(() => requestAnimationFrame(check)), new MutationObserver(check)];
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  size.observe(element);
  theme.observe(document.body, { attributes: true });
  scheme.addEventListener("change", check);
  return () => [size.disconnect(), theme.disconnect(), scheme.removeEventListener("change", check)];
}

/** From 0 for black to 1 for white. NaN for a colour that is see-through, or far from grey. */
function lightness(colour) {
  ruler.fillStyle = "transparent";
  ruler.fillStyle = colour;
  const channels = (ruler.fillStyle.match(/^#(..)(..)(..)$/) ?? []).slice(1).map((hex) => parseInt(hex, 16) / 255);
  const [least, most] = [Math.min(...channels), Math.max(...channels)];
  return most - least < 0.25 ? (least + most) / 2 : NaN;
}

/** Swaps a figure's white and black. One with a background of another colour, or with a table, is left alone. */
function darken(data, layout, ink) {
  const defaults = ((layout.template ??= {}).layout ??= {});
  const paper = layout.paper_bgcolor ?? (defaults.paper_bgcolor ??= "white");
  if (!(lightness(paper) > 0.98) || data.some(({ type }) => type === "table")) return;
  defaults.plot_bgcolor ??= "white";
  defaults.font = { color: "black", ...defaults.font };
  for (const axis of ["xaxis", "yaxis"]) defaults[axis] = { gridcolor: "white", zerolinecolor: "white", ...defaults[axis] };
  const swap = (node) => {
    for (const [key, value] of Object.entries(node)) {
      if (value && typeof value === "object" && key !== "hoverlabel") swap(value);
      if (!key.endsWith("color") || typeof value !== "string") continue;
      const shade = lightness(value);
      if (key.endsWith("bgcolor")) node[key] = shade > 0.8 ? "rgba(0, 0, 0, 0)" : value;
      else if (shade < 0.35) node[key] = ink;
      else if (shade > 0.8 && /(grid|line)color/.test(key)) node[key] = CHART_LINES;
    }
  };
  swap(layout);
  for (const trace of data) swap([trace.line, trace.marker, trace.error_x, trace.error_y]);
}

function axesOf(layout, letter) {
  layout[`${letter}axis`] ??= {};
  return Object.keys(layout)
    .filter((key) => key.startsWith(`${letter}axis`))
    .map((key) => ({ name: key.replace("axis", ""), axis: layout[key] }));
}

/** Panels that are side by side go one under another, each with the figure's own height. */
function stackPanels({ layout }) {
  const across = axesOf(layout, "x").filter(({ axis }) => axis.domain && !axis.overlaying);
  const columns = [...new Map(across.map(({ axis }) => [axis.domain[0], axis.domain])).values()].sort((a, b) => a[0] - b[0]);
  const isGrid = columns.every(([start], place) => !place || start >= columns[place - 1][1]);
  // A narrow column, such as a marginal histogram, means nothing apart from its neighbour.
  const isEven = columns.every(([start, end]) => end - start > 0.55 / columns.length);
  if (columns.length < 2 || !isGrid || !isEven) return;
  const [panel, gap] = [Math.min(260, layout.height - layout.margin.t - layout.margin.b), 90];
  const total = columns.length * (panel + gap) - gap;
  const columnAt = (x) => Math.max(0, columns.findLastIndex(([start]) => start <= x + 0.001));
  const moved = (y, column) => ((columns.length - 1 - column) * (panel + gap) + y * panel) / total;
  for (const { name, axis } of across) {
    const side = layout[(axis.anchor ?? name.replace("x", "y")).replace("y", "yaxis")] ?? {};
    const column = columnAt(axis.domain[0]);
    Object.assign(side, { domain: (side.domain ?? [0, 1]).map((y) => moved(y, column)), ...(side.matches && { showticklabels: true }) });
    axis.domain = [0, 1];
  }
  for (const note of layout.annotations ?? []) {
    if (note.xref !== "paper" || note.yref !== "paper" || note.y <= 0) continue;
    const [start, end] = columns[columnAt(note.x)];
    Object.assign(note, { x: (note.x - start) / (end - start), y: moved(note.y, columnAt(note.x)) });
  }
  layout.height = total + layout.margin.t + layout.margin.b;
}

/** Row labels get a third of the width, in up to two lines, and the other axis fewer ticks. */
function narrowAxes(chart) {
  const { data, layout, width, measure } = chart;
  const grids = data.filter(({ type, texttemplate, text }) => type === "heatmap" && texttemplate && Array.isArray(text));
  for (const { name, axis } of axesOf(layout, "y")) {
    const labels = relabel(data, name, axis, (label) => wrapped(label, width * 0.33, measure, 2));
    const rowHeight = grids.length ? 58 : labels.some((label) => label.includes("<br>")) ? 32 : 18;
    const share = axis.domain ? axis.domain[1] - axis.domain[0] : 1;
    const wanted = (Math.min(labels.length, 40) * rowHeight) / share + layout.margin.t + layout.margin.b;
    layout.height = Math.max(layout.height, wanted);
    axis.automargin = true;
    // Rows that have names need no title.
    if (axis.ticktext) delete axis.title;
  }
  const room = plotWidth(chart);
  for (const { name, axis } of axesOf(layout, "x")) {
    delete axis.tickangle;
    axis.automargin = true;
    if (axis.nticks > 5) axis.nticks = 5;
    const count = relabel(data, name, axis, (label) => label).length;
    // A few labels are wrapped. Plotly turns them if there are more.
    if (count && count <= 4) {
      relabel(data, name, axis, (label) => wrapped(label, Math.max(room / count - 6, 64), measure, 3));
      axis.tickangle = 0;
    }
    if (count > 7 && axis.ticktext?.every((label) => /^[\d,.]+$/.test(label))) {
      for (const key of ["tickvals", "ticktext"]) axis[key] = axis[key].filter((_, place) => (place - (count >> 1)) % 2 === 0);
    }
  }
  for (const grid of grids) {
    const cell = (text, _, row) => wrapped(String(text ?? ""), room / row.length - 6, (line) => measure(line, 11), 4);
    grid.textfont = { size: 11, ...grid.textfont };
    grid.text = grid.text.map((row) => (Array.isArray(row) ? row.map(cell) : row));
  }
}

/** Changes the words on an axis, whether they are its own or its traces' categories. Returns the new ones. */
function relabel(data, name, axis, change) {
  if (axis.ticktext) return (axis.ticktext = axis.ticktext.map((label) => change(String(label))));
  const letter = name[0];
  const values = data.filter((trace) => (trace[`${letter}axis`] ?? letter) === name).flatMap((trace) => trace[letter]);
  const categories = [...new Set(values)].filter((value) => typeof value === "string" && !/^\d{4}-\d\d-\d\d/.test(value));
  axis.labelalias = Object.fromEntries(categories.map((label) => [label, change(axis.labelalias?.[label] ?? label)]));
  return Object.values(axis.labelalias);
}

function plotWidth({ layout, width, measure }) {
  const sides = axesOf(layout, "y").map(({ axis }) => {
    const lines = (axis.ticktext ?? Object.values(axis.labelalias ?? {})).flatMap((label) => String(label).split("<br>"));
    return Math.max(0, ...lines.slice(0, 200).map((line) => measure(line) + 14)) + (axis.title?.text ? 28 : 0);
  });
  return width - Math.max(layout.margin.l ?? 0, ...sides) - (layout.margin.r ?? 0);
}

/** The legend goes on top, in as many rows as it needs. A colour bar goes there too. */
function narrowKeys({ data, layout, width, measure }) {
  const shown = data.filter(({ showlegend, type }) => showlegend !== false && type !== "heatmap");
  const names = shown.flatMap((trace, place) => (trace.type === "pie" ? (trace.labels ?? []) : (trace.name ?? `trace ${place}`)));
  const hasLegend = layout.showlegend ?? (names.length > 1 || shown.some(({ showlegend }) => showlegend));
  const titleLines = layout.title?.text ? lineCount(wrapped(layout.title.text, width - 20, (text) => measure(text, 15))) : 0;
  const title = titleLines && 22 * titleLines + 10;
  if (title) {
    // Plotly places a title of several lines by the foot of its first line, and one of a single line by its top.
    const pad = { t: titleLines > 1 ? 22 : 8, l: 4 };
    const font = { ...layout.title.font, size: 15 };
    Object.assign(layout.title, { x: 0, xanchor: "left", y: 1, yref: "container", yanchor: "top", pad, font });
  }
  const bars = [layout.coloraxis, ...data.filter(({ type, coloraxis }) => type === "heatmap" && !coloraxis)].filter((owner) => owner && owner.showscale !== false);
  let keys = bars.length ? 56 : 0;
  if (hasLegend && names.length) {
    for (const trace of shown) if (trace.name) trace.name = wrapped(trace.name, width - 70, measure, 1);
    // Plotly gives each entry of a legend with several rows the width of the widest.
    const widths = [...new Set(names)].map((name) => measure(String(name)) + 46);
    const columns = widths.reduce((a, b) => a + b) < width - 40 ? widths.length : Math.max(1, Math.floor((width - 40) / Math.max(...widths)));
    keys += 22 * (Math.min(8, Math.ceil(widths.length / columns)) + Boolean(layout.legend?.title?.text)) + 10;
  }
  const hasPanelTitles = layout.annotations?.some(({ yref, y, yanchor }) => yref === "paper" && y >= 1 && yanchor === "bottom");
  const top = Math.max(title + keys + (hasPanelTitles ? 26 : 6), title || keys ? 0 : layout.margin.t);
  layout.height += top - layout.margin.t;
  layout.margin.t = top;
  const place = { orientation: "h", xref: "container", x: 0, xanchor: "left", yref: "container", yanchor: "top", y: 1 - title / layout.height };
  layout.legend = { ...layout.legend, ...place, title: { ...layout.legend?.title, side: "top" } };
  for (const owner of bars) owner.colorbar = { ...owner.colorbar, ...place, x: 0.1, thickness: 10, len: 0.8, nticks: 3, tickangle: 0, title: { ...owner.colorbar?.title, side: "top" } };
}

/** Titles and notes take more lines, where they would otherwise run off the chart. */
function wrapTitles(chart, isNarrow) {
  const { layout, width, measure } = chart;
  const across = plotWidth(chart);
  if (layout.title?.text) layout.title.text = wrapped(layout.title.text, width - 20, (text) => measure(text, layout.title.font?.size ?? 17));
  for (const { axis } of axesOf(layout, "x")) {
    if (!isNarrow || !axis.title?.text) continue;
    axis.title = { ...axis.title, font: { ...axis.title.font, size: 12 }, text: wrapped(axis.title.text, across, measure) };
  }
  const extraBelow = 15 * Math.max(...axesOf(layout, "x").map(({ axis }) => lineCount(axis.title?.text ?? "") - 1));
  let added = 0;
  for (const note of layout.annotations ?? []) {
    if (note.xref !== "paper" || note.yref !== "paper" || !note.text || note.textangle) continue;
    // A note at the right edge may run under the row labels.
    const room = note.x >= 1 && note.xanchor !== "left" ? width - 30 : across - 10;
    const text = wrapped(note.text, room, (line) => measure(line, note.font?.size));
    const more = 17 * (lineCount(text) - lineCount(note.text));
    note.text = text;
    if (note.y <= 0) note.yshift = (note.yshift ?? 0) - extraBelow;
    if (note.y <= 0 || layout.height < 100) added = Math.max(added, more);
  }
  layout.height += added + extraBelow;
  if (layout.margin.b) layout.margin.b += added + extraBelow;
}

function enlarge(layout, scale) {
  const axes = layout.template?.layout;
  layout.height *= scale;
  for (const font of [layout.font, axes?.xaxis?.title?.font, axes?.yaxis?.title?.font]) if (font?.size) font.size *= scale;
  for (const edge of "lrtb") if (layout.margin[edge]) layout.margin[edge] *= scale;
  for (const note of layout.annotations ?? []) if (note.yshift) note.yshift *= scale;
}

/** Breaks plotly's text between words. What does not fit in `most` lines is cut from the last one's start. */
function wrapped(text, room, measure, most = Infinity) {
  if (text.split("<br>").every((line) => measure(line) <= room)) return text;
  const lines = text.split("<br>").flatMap((paragraph) => {
    const found = [""];
    // A tag is one word, with any spaces in it.
    for (const word of paragraph.match(/(?:<[^>]*>|[^\s<-])+-?\s*|\S\s*/g) ?? []) {
      if (found.at(-1) && measure(found.at(-1) + word.trimEnd()) > room) found.push("");
      found[found.length - 1] += word;
    }
    return found;
  });
  if (most === Infinity) return lines.map((line) => line.trimEnd()).join("<br>");
  const kept = [...lines.slice(0, most - 1), lines.slice(most - 1).join("")].filter(Boolean);
  return kept.map((line) => shortened(line.trimEnd(), room, measure)).join("<br>");
}

/** Cuts the middle, since names often differ at the end. Tags and entities stay whole. */
function shortened(line, room, measure) {
  if (measure(line) <= room) return line;
  const pieces = line.replace(/<[^>]*>/g, "").match(/&#?\w+;|./gu);
  const cut = (kept) => `${pieces.slice(0, kept).join("")}…${pieces.slice(-kept).join("")}`;
  let kept = Math.min(pieces.length >> 1, 40);
  while (kept > 1 && measure(cut(kept)) > room) kept--;
  return cut(kept);
}

function lineCount(text) {
  return text.split("<br>").length;
}

function textWidth(text, size, { font }) {
  ruler.font = `${size}px ${font.family ?? '"Open Sans", verdana, arial, sans-serif'}`;
  const boldness = text.includes("<b>") ? 1.05 : 1;
  return ruler.measureText(text.replace(/<[^>]*>/g, "").replace(/&#?\w+;/g, "$")).width * boldness;
}

// Makes a plotly chart's marks lead to their cases, on the page and in a live notebook.

function linkMarks(chart) {
  const follow = (points) => {
    const links = (points ?? []).map(linkOfMark);
    const caseIds = [...new Set(links.flatMap((link) => link.caseIds))];
    if (!caseIds.length) return;
    const label = links.length > 1 ? "selected on a chart" : (links[0].label ?? nameOfMark(points[0], chart));
    const detail = { runId: links[0].runId, caseIds, label };
    chart.dispatchEvent(new CustomEvent("evalkit:narrow", { bubbles: true, detail }));
  };
  chart.on("plotly_click", (click) => follow(click.points.slice(0, 1)));
  // A click on a chart that selects gives this event too, with no outline.
  chart.on("plotly_selected", (selection) => (selection?.range || selection?.lassoPoints) && follow(selection.points));
}

/** Under a chart, a folded list of buttons that do what a click on each mark does, for the keyboard. */
function listMarks(chart) {
  if (chart.nextElementSibling?.matches(".ek-marks")) chart.nextElementSibling.remove();
  const held = chart.data.flatMap(({ customdata, meta }) => [customdata, meta].flat(2));
  const marks = held.filter((link) => link?.caseIds?.length && link.label);
  if (!marks.length) return;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const buttons = marks.map((link) => {
    const onclick = () => chart.dispatchEvent(new CustomEvent("evalkit:narrow", { bubbles: true, detail: { ...link } }));
    return make("button", { textContent: `${link.label} (${link.caseIds.length.toLocaleString("en")})`, onclick });
  });
  const list = make("details", { className: "ek ek-marks" });
  list.append(make("summary", { textContent: "Choose from a list" }), ...buttons);
  chart.after(list);
}

/** evalkit's own charts hold links. A user's figure holds an id or a list of ids, as its first `custom_data`. */
function linkOfMark({ customdata, data }) {
  const held = customdata ?? data.meta;
  if (held?.caseIds) return held;
  const ids = Array.isArray(held) && data.type !== "heatmap" ? held[0] : held;
  return { caseIds: [ids].flat().filter((id) => typeof id === "string") };
}

function nameOfMark(point, { layout }) {
  const axes = point.data.type === "bar" ? [point.data.orientation === "h" ? "y" : "x"] : ["y", "x"];
  const named = axes.map((axis) => [layout[`${axis}axis`]?.title?.text, point[axis]]);
  if (point.data.legendgroup) named.push([layout.legend?.title?.text, point.data.legendgroup]);
  return named.map(([title, value]) => (title ? `${title}: ${value}` : value)).join(" and ");
}

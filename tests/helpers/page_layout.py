"""Measures what a reader sees on a page: text over text, text that is cut off, and weak contrast."""

# Each piece of text that is drawn, outside the stepper, with the box of each of its lines.
_TEXTS = """
const texts = [];
const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const node = walker.currentNode, element = node.parentElement, range = document.createRange();
  if (!node.data.replace(/\\u200b/g, "").trim() || element.closest(".eks, .frame, table")) continue;
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) continue;
  range.selectNode(node);
  const boxes = [...range.getClientRects()].filter((box) => box.width > 1);
  const isTurned = /rotate\\(-?[1-8]\\d\\D/.test(element.closest("text")?.getAttribute("transform"));
  if (boxes.length) texts.push({ text: node.data, element, boxes, isTurned });
}
"""
_LAYOUT_FAULTS = """
const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
// A line's box is taller than its letters.
const crosses = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.3 * Math.min(a.height, b.height);
texts.forEach(({ text, element, boxes, isTurned }, place) => {
  const frame = (element.closest("svg") ?? document.documentElement).getBoundingClientRect();
  const isOutside = (box) =>
    box.left < frame.left - 1 || box.right > frame.right + 1 ||
    box.top < frame.top - 3 || box.bottom > frame.bottom + 3;
  if (boxes.some(isOutside)) faults.push(`cut off: ${text}`);
  for (const other of isTurned ? [] : texts.slice(place + 1).filter((other) => !other.isTurned)) {
    if (boxes.some((a) => other.boxes.some((b) => crosses(a, b))))
      faults.push(`${text} | over | ${other.text}`);
  }
});
return faults;
"""
_WEAK_TEXTS = """
const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const luminance = (layers) => {
  for (const colour of ["white", ...layers]) (paint.fillStyle = colour), paint.fillRect(0, 0, 1, 1);
  const linear = [...paint.getImageData(0, 0, 1, 1).data]
    .map((level) => ((level / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
};
return texts.flatMap(({ text, element }) => {
  // These lie on a mark's own colour.
  if (element.closest(".bartext, .slicetext, .heatmap-label")) return [];
  const layers = [element.closest(".chart")?.querySelector(".main-svg").style.background ?? "transparent"];
  for (let up = element; up; up = up.parentElement) layers.unshift(getComputedStyle(up).backgroundColor);
  const ink = getComputedStyle(element)[element.closest("svg") ? "fill" : "color"];
  const ratio = luminance([...layers, ink]) / luminance(layers);
  return Math.max(ratio, 1 / ratio) < 4.5 ? [text] : [];
});
"""


def unfold(page):
    page.evaluate("document.querySelectorAll('.ek details').forEach((details) => (details.open = true))")


def layout_faults(page):
    return page.evaluate(f"() => {{{_TEXTS}{_LAYOUT_FAULTS}}}")


def weak_texts(page):
    """Those with a contrast under 4.5 to 1."""
    return page.evaluate(f"() => {{{_TEXTS}{_WEAK_TEXTS}}}")

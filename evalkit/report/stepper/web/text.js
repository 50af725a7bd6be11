// Shows a text with its differences and phrases marked, and its long stretches folded away.

const LONGEST_STRETCH = 2400;
const KEPT_AT_A_FOLD = 300;
const MOST_MARKS_A_PHRASE = 100;
const MOST_CHARACTERS_AT_ONCE = 30_000;
const FENCED_CODE = /(^[ \t]*(?:```|~~~)[^`\n]*\n[^]*?(?:^[ \t]*(?:```|~~~)[ \t\r]*(?:\n|$)|$(?![^])))/m;
const INLINE_CODE = /(`[^`\n]+`)/;
const DIFFERENCES = ".eks-removed, .eks-added, .eks-differs";

// A tree is a list of nodes, each a text or a list of what `h` takes. markdown.py makes those of markdown.

/** Both texts, each with what the other lacks marked, and a note. One that has a tree is drawn from that. */
function comparedTexts(first, second, phrases = [], given = []) {
  const trees = [first, second].map((text, side) => treeToMark(text, phrases, given[side]));
  const isRaw = !given.some(Boolean);
  const { ranges, note } = textDifference(...trees.map(textOf), isRaw);
  const shown = [first, second].map((text, side) =>
    phrasedText(text, phrases, given[side], ranges[side], ["removed", "added"][side]),
  );
  openAtFirstDifference(shown);
  const isInMarkdown = !isRaw && first !== second && !ranges.flat().length;
  return [...shown, isInMarkdown ? "The two texts differ only in their markdown or white space." : note];
}

/** One text with its phrases marked, and the ranges in which it differs from another. */
function phrasedText(raw, phrases, given, ranges = [], css = "") {
  const tree = treeToMark(raw, phrases, given);
  const text = textOf(tree);
  const element = markedText(text, [...differenceMarks(text, ranges, css), ...phraseMarks(text, phrases)], tree);
  element.classList.toggle("eks-rendered", Boolean(given));
  return element;
}

/** Phrases are matched on composed characters. */
function treeToMark(text, phrases, given) {
  return mapTexts(given ?? rawTree(text), (part) => (phrases.length ? part.normalize() : part));
}

/** The text as it is, with its code set apart, so that a right-to-left answer does not mirror that. */
function rawTree(text) {
  if (text.length > MOST_DIFFED_CHARACTERS) return [[".prose", text]];
  const inline = (prose) => prose.split(INLINE_CODE).map((part, n) => (n % 2 ? ["span", { dir: "ltr" }, part] : part));
  return text.split(FENCED_CODE).map((part, n) => (n % 2 ? [".fenced", { dir: "ltr" }, part] : [".prose", ...inline(part)]));
}

function mapTexts(nodes, change) {
  return nodes.map((node) => {
    if (Array.isArray(node)) return [node[0], ...mapTexts(node.slice(1), change)];
    return typeof node === "string" ? change(node) : node;
  });
}

function textOf(tree) {
  const parts = [];
  mapTexts(tree, (text) => parts.push(text));
  return parts.join("");
}

function differenceMarks(text, ranges, css) {
  return ranges.map(([start, end]) => {
    const part = text.slice(start, end);
    if (!/^[\s\p{Cf}]+$/u.test(part)) return [start, end, css];
    return [start, end, `${css}.blank.${part.includes("\n") ? "line-break" : ""}`];
  });
}

/** Once the two boxes are laid out, scrolls each that hides its first difference. */
function openAtFirstDifference(boxes) {
  const laidOut = new ResizeObserver(() => {
    if (!boxes.some((box) => box.clientHeight)) return;
    laidOut.disconnect();
    for (const box of boxes) box.classList.toggle("eks-scrolls", box.scrollHeight > box.clientHeight);
    scrollToMarks(boxes, (marks) => marks[0]);
  });
  for (const box of boxes) laidOut.observe(box);
}

/** Goes on to the next difference that is out of view, and after the last one back to the first. */
function scrollToNextDifference(boxes) {
  const isBelow = (box) => (mark) => mark.getBoundingClientRect().top > lastReadableLine(box);
  const isMoreBelow = boxes.some((box) => [...box.querySelectorAll(DIFFERENCES)].some(isBelow(box)));
  scrollToMarks(boxes, (marks, box) => (isMoreBelow ? marks.find(isBelow(box)) : marks[0]));
}

function showsAllDifferences(box) {
  if (box.scrollHeight <= box.clientHeight) return true;
  const marks = [...box.querySelectorAll(DIFFERENCES)];
  const [first, last] = [marks[0], marks.at(-1)].map((mark) => mark?.getBoundingClientRect().top);
  return !marks.length || (first >= box.getBoundingClientRect().top && last <= lastReadableLine(box));
}

function lastReadableLine(box) {
  return box.getBoundingClientRect().bottom - 1.5 * parseFloat(getComputedStyle(box).fontSize);
}

function scrollToMarks(boxes, choose) {
  const marks = boxes.map((box) => choose([...box.querySelectorAll(DIFFERENCES)], box));
  const distances = boxes.map((box, n) => {
    const [top, boxTop] = [marks[n], box].map((element) => element?.getBoundingClientRect().top);
    if (!marks[n]) return null;
    return top < boxTop || top > lastReadableLine(box) ? top - boxTop - box.clientHeight / 3 : 0;
  });
  // Where one side only adds words, the other has no mark, and follows it to the same place.
  boxes.forEach((box, n) => (box.scrollTop += distances[n] ?? distances[1 - n] ?? 0));
}

function phraseMarks(text, phrases) {
  const marks = [];
  for (const [phrase, css, ignoreCase, inWords] of phrases) {
    const literal = phrase.normalize().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const pattern = new RegExp(inWords ? wordPattern(literal, css) : literal, ignoreCase ? "giu" : "gu");
    for (let n = 0, found; n < MOST_MARKS_A_PHRASE && (found = pattern.exec(text)); n++) {
      marks.push([found.index, pattern.lastIndex, css]);
    }
  }
  return marks;
}

/** Marks "30-day" for "30 days", and not "130 days". A forbidden phrase may end within a word. */
function wordPattern(literal, css) {
  let pattern = literal.trim().replace(/(?<=[\p{L}\d])[\s-]+(?=[\p{L}\d])/gu, "[\\s*_`-]+");
  if (/^\d/.test(pattern)) pattern = `(?<!\\d[.,]?)${pattern}`;
  if (/^\p{Cased}/u.test(pattern)) pattern = `(?<!\\p{Cased})${pattern}`;
  if (/\d$/.test(pattern)) return `${pattern}(?!\\d|[.,]0*[1-9])`;
  if (css !== "required" || !/\p{Cased}$/u.test(pattern)) return pattern;
  return `${pattern.replace(/(?<=[a-z]{3})s$/i, "")}(?:e?s)?(?!\\p{Cased})`;
}

/** `marks` are [start, end, class], and may overlap. */
function markedText(text, marks = [], tree = rawTree(text)) {
  const edges = marks.flatMap(([start, end, css]) => [
    [start, css, 1],
    [end, css, -1],
  ]);
  const [depth, pieces] = [{}, []];
  let done = 0;
  for (const [at, css, step] of [...edges.sort((x, y) => x[0] - y[0]), [text.length, "", 0]]) {
    if (at > done) pieces.push([text.slice(done, at), Object.keys(depth).filter((name) => depth[name])]);
    depth[css] = (depth[css] ?? 0) + step;
    done = at;
  }
  pieces.reverse();
  const take = ({ length }) => {
    const taken = [];
    while (length > 0) {
      const [part, classes] = pieces.pop();
      taken.push([part.slice(0, length), classes]);
      if (part.length > length) pieces.push([part.slice(length), classes]);
      length -= part.length;
    }
    return fill(new DocumentFragment(), shownPieces(taken));
  };
  const blocks = mapTexts(tree, take).map(drawn);
  for (const block of blocks) if (!block.matches(".eks-prose")) block.dir ||= "auto";
  return h(".text", blocks);
}

function drawn(node) {
  if (!Array.isArray(node)) return node;
  const element = h(node[0], ...node.slice(1).map(drawn));
  if (element.matches("code, pre")) element.dir = "ltr";
  return element;
}

function shownPieces(pieces) {
  const nodes = [];
  let length = 0;
  for (const [n, [text, classes]] of pieces.entries()) {
    if (length > MOST_CHARACTERS_AT_ONCE)
      return [nodes, fold("show more", () => shownPieces(pieces.slice(n)))];
    nodes.push(classes.length ? h(`span.${classes.join(".")}`, folded(text)) : folded(text));
    length += Math.min(text.length, LONGEST_STRETCH);
  }
  return nodes;
}

function folded(text) {
  if (text.length <= LONGEST_STRETCH) return text;
  const hidden = text.slice(KEPT_AT_A_FOLD, -KEPT_AT_A_FOLD);
  const opener = fold(`show ${counted(hidden.length, "more character")}`, () => hidden);
  return [text.slice(0, KEPT_AT_A_FOLD), opener, text.slice(-KEPT_AT_A_FOLD)];
}

function fold(label, content) {
  const open = () => {
    const opened = h("span", { tabIndex: -1 }, content());
    opener.replaceWith(opened);
    opened.focus({ preventScroll: true });
  };
  const opener = button(label, open, "fold");
  return opener;
}

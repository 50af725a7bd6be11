// Shows a text with its differences and phrases marked, and its long stretches folded away.

const LONGEST_STRETCH = 2400;
const KEPT_AT_A_FOLD = 300;
const MOST_MARKS_A_PHRASE = 100;
const MOST_CHARACTERS_AT_ONCE = 30_000;

/** Both texts, each with what the other lacks marked, and a note on the comparison. */
function comparedTexts(first, second, phrases = []) {
  const texts = [first, second].map((text) => (phrases.length ? text.normalize() : text));
  const { ranges, note } = textDifference(...texts);
  const shown = ["removed", "added"].map((css, side) => {
    const marks = ranges[side].map((range) => [...range, css]);
    return markedText(texts[side], [...marks, ...phraseMarks(texts[side], phrases)]);
  });
  return [...shown, note];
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
function markedText(text, marks = []) {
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
  return h(".text", { dir: "auto" }, shownPieces(pieces));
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
  const opener = button(label, () => opener.replaceWith(h("span", content())), "fold");
  return opener;
}

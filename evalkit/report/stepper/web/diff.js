// Aligns two sequences, and finds the words in which two texts differ. All of its work is bounded.

const MOST_EDITS = 1200;
const MOST_COMPARISONS = 3_000_000;
const MOST_DIFFED_CHARACTERS = 150_000;
// Scripts that put no space between words. The browser's dictionary finds the words in a run of them.
const UNSPACED = String.raw`[ー\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
// An indent counts as a word, since it changes what code and lists mean.
const WORD = new RegExp(
  String.raw`^[^\S\r\n]+|(${UNSPACED}{1,200})|(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}_])+|\S`,
  "gmu",
);
const WORD_OR_SPACE = /\S+|\s/g;
const SENTENCE = /[^\s.!?。][^\n.!?。]*[.!?。]*/g;
const BETWEEN_WORDS = /[\s、。，！？]/;
const INDENT = /[^\S\r\n]/;
const WITHHELD = "[redacted]";

/** The index pairs of a longest common subsequence, by Myers' method; null if that takes too much work. */
function commonPairs(a, b) {
  // reach[edits][k + edits]: how far into `a` that many edits get on the diagonal k = i - j.
  const reach = [];
  const before = (edits, k) => reach[edits - 1][k + edits - 1];
  const cameDown = (edits, k) => k === -edits || (k !== edits && before(edits, k - 1) < before(edits, k + 1));
  const entry = (edits, k) =>
    !edits ? 0 : cameDown(edits, k) ? before(edits, k + 1) : before(edits, k - 1) + 1;

  function walkBack(edits, k) {
    const pairs = [];
    for (; edits >= 0; edits--) {
      for (let i = reach[edits][k + edits] - 1, first = entry(edits, k); i >= first; i--)
        pairs.push([i, i - k]);
      if (edits) k += cameDown(edits, k) ? 1 : -1;
    }
    return pairs.reverse();
  }

  for (let edits = 0, work = 0; edits <= MOST_EDITS && work < MOST_COMPARISONS; edits++) {
    reach.push(new Int32Array(2 * edits + 1));
    for (let k = -edits; k <= edits; k += 2, work++) {
      let i = entry(edits, k);
      for (; i < a.length && i - k < b.length && a[i] === b[i - k]; i++) work++;
      reach[edits][k + edits] = i;
      if (i >= a.length && i - k >= b.length) return walkBack(edits, k);
    }
  }
  return null;
}

/** Rows of [left, right]: items with the same key share a row, and any other has one to itself. */
function aligned(left, right, key) {
  const pairs = commonPairs(left.map(key), right.map(key)) ?? [];
  const rows = [];
  let [i, j] = [0, 0];
  for (const [nextI, nextJ] of [...pairs, [left.length, right.length]]) {
    while (i < nextI) rows.push([left[i++], undefined]);
    while (j < nextJ) rows.push([undefined, right[j++]]);
    if (i < left.length) rows.push([left[i++], right[j++]]);
  }
  return rows;
}

/** For each text, the [start, end] ranges that the other lacks, and a note where the ranges mislead. */
function textDifference(a, b, marksSpace = true) {
  if (a === b) return { ranges: [[], []], note: sameTextsNote(a) };
  const [head, tail] = sharedEnds(a, b);
  const rangesBy = (pattern) => {
    const tokens = [a, b].map((text) => tokensOf(text.slice(0, text.length - tail), head, pattern));
    const pairs = commonPairs(...tokens.map((found) => found.map(({ segment }) => segment)));
    return pairs && tokens.map((found, side) => unmatched(found, new Set(pairs.map((pair) => pair[side]))));
  };
  if (Math.max(a.length, b.length) - head - tail <= MOST_DIFFED_CHARACTERS) {
    const words = rangesBy(WORD);
    const isInSpace = words && a.replace(/\s/g, "") === b.replace(/\s/g, "");
    const note = isInSpace ? "The two texts differ only in white space." : "";
    const spaces = marksSpace && words?.flat().length === 0 && rangesBy(WORD_OR_SPACE);
    if (words) return { ranges: spaces || words, note };
    const ranges = rangesBy(SENTENCE);
    if (ranges) return { ranges, note: "Compared by sentence, since so many words differ." };
  }
  return {
    ranges: [a, b].map((text) => [[head, text.length - tail]]),
    note: "Too much differs to compare words: all from the first difference to the last is marked.",
  };
}

function sameTextsNote(text) {
  if (!text || text === WITHHELD) return "";
  return `The two texts are the same${text.includes(WITHHELD) ? ", but what is withheld may differ" : ""}.`;
}

function tokensOf(text, from, pattern) {
  const dictionary = new Intl.Segmenter(undefined, { granularity: "word" });
  pattern.lastIndex = from;
  return [...text.matchAll(pattern)].flatMap(({ 0: whole, 1: unspaced, index: start }) =>
    unspaced
      ? Array.from(dictionary.segment(unspaced), ({ segment, index }) => ({ segment, index: start + index }))
      : { segment: whole, index: start },
  );
}

/** How many characters both texts start with and end with, in whole words and whole indents. */
function sharedEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a.charCodeAt(head) === b.charCodeAt(head)) head++;
  while (head && !BETWEEN_WORDS.test(a[head - 1])) head--;
  while (head && INDENT.test(a[head - 1])) head--;
  while (tail < most - head && a.charCodeAt(a.length - 1 - tail) === b.charCodeAt(b.length - 1 - tail))
    tail++;
  while (tail && INDENT.test(a.at(-tail))) tail--;
  while (tail && !BETWEEN_WORDS.test(a.at(-tail))) tail--;
  return [head, tail];
}

function unmatched(tokens, matched) {
  const ranges = [];
  tokens.forEach(({ segment, index }, n) => {
    if (matched.has(n)) return;
    if (n && !matched.has(n - 1)) ranges.at(-1)[1] = index + segment.length;
    else ranges.push([index, index + segment.length]);
  });
  return ranges;
}

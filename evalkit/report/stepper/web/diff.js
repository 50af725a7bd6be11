// Aligns two sequences, and finds the words in which two texts differ. All of its work is bounded.

const MOST_EDITS = 1200;
const MOST_COMPARISONS = 3_000_000;
const MOST_DIFFED_CHARACTERS = 150_000;
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{N}\p{M}_]+|\S/gu;
const SENTENCE = /[^\s.!?][^\n.!?]*[.!?]*/g;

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
function textDifference(a, b) {
  if (a === b) return { ranges: [[], []], note: a && "The two texts are the same." };
  const [head, tail] = sharedEnds(a, b);
  const middles = [a, b].map((text) => text.slice(head, text.length - tail));
  const tooLong = middles.some((middle) => middle.length > MOST_DIFFED_CHARACTERS);
  for (const pattern of tooLong ? [] : [WORD, SENTENCE]) {
    const tokens = middles.map((middle) => [...middle.matchAll(pattern)]);
    const pairs = commonPairs(...tokens.map((found) => found.map((token) => token[0])));
    if (!pairs) continue;
    const ranges = tokens.map((found, side) => unmatched(found, new Set(pairs.map((p) => p[side])), head));
    if (pattern === SENTENCE) return { ranges, note: "Compared by sentence, since so many words differ." };
    return { ranges, note: ranges.flat().length ? "" : "The two texts differ only in white space." };
  }
  return {
    ranges: [a, b].map((text) => [[head, text.length - tail]]),
    note: "Too much differs to compare words: all from the first difference to the last is marked.",
  };
}

/** How many characters both texts start with and end with, in whole words. */
function sharedEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a.charCodeAt(head) === b.charCodeAt(head)) head++;
  while (head && a.charCodeAt(head - 1) > 32) head--;
  while (tail < most - head && a.charCodeAt(a.length - 1 - tail) === b.charCodeAt(b.length - 1 - tail))
    tail++;
  while (tail && a.charCodeAt(a.length - tail) > 32) tail--;
  return [head, tail];
}

function unmatched(tokens, matched, offset) {
  const ranges = [];
  tokens.forEach((token, n) => {
    if (matched.has(n)) return;
    const [start, end] = [offset + token.index, offset + token.index + token[0].length];
    if (n && !matched.has(n - 1)) ranges.at(-1)[1] = end;
    else ranges.push([start, end]);
  });
  return ranges;
}

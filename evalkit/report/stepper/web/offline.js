// The source of cases without a kernel: the compressed JSON embedded next to this script.

function unpackedJson(element) {
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

async function startOffline(root) {
  const packed = [...root.querySelectorAll("script[type='application/gzip']")];
  const [overview, ...batches] = await Promise.all(packed.map(unpackedJson));
  const cases = batches.flat();
  const details = new Map(cases.map(([row, detail]) => [row.id, detail]));
  const texts = ([row, detail]) => [
    row.id,
    ...[...detail.messages, ...detail.given.filter(([name]) => name === "script")].map(([, text]) => text),
    ...SIDES.flatMap((side) => detail[side].answers)
      .flatMap((answer) => [answer, ...(answer.turns ?? [])])
      .flatMap(({ user, text }) => [user ?? "", text ?? ""]),
  ];
  const source = {
    isLive: false,
    searchWarning: searchWarning(overview, [...details.values()]),
    overview: async () => ({ ...overview, rows: cases.map(([row]) => row) }),
    detail: async (id) => details.get(id),
    search: async (wanted) =>
      cases
        .filter((one) => texts(one).some((text) => text.toLowerCase().includes(wanted)))
        .map(([row]) => row.id),
  };
  root.classList.add("eks-started");
  new Stepper(root, source).load();
}

/** A search of the page finds only what the page holds. */
function searchWarning({ leftOut }, details) {
  const gaps = {
    "left out": Object.values(leftOut).reduce((sum, count) => sum + count, 0),
    shortened: details.filter((detail) => detail.shortened).length,
    withheld: details.filter((detail) => detail.withheld).length,
  };
  const named = Object.entries(gaps).flatMap(([how, count]) => (count ? `${counted(count, "case")} ${how}` : []));
  return named.length && `The search may miss matches, since this page has ${named.join(" and ")}.`;
}

function leftOutNotice({ leftOut, only, rows, folder }) {
  const counts = Object.entries(leftOut ?? {});
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const kinds = counts.map(([movement, count]) => `${figure(count)} ${spaced(movement)}`).join(", ");
  if (!total && !only) return null;
  return h(
    "p.notice.left-out",
    only && `Only: ${only}. `,
    total &&
      `To stay small, this page holds the worst ${counted(rows.length, "case")} and leaves out ${kinds}. `,
    h("code", `evalkit lab ${folder}`),
    " shows every case.",
  );
}

// The filter bar, which chooses the cases to step through.

const TYPING_PAUSE_MS = 150;

/** `source.search(text)` resolves to the ids of the cases that hold the text. */
function createFilters(source, onChange) {
  const menus = [
    { name: "Movement", all: "Any movement", of: (row) => [row.movement], order: "movements", word: spaced },
    { name: "Risk", all: "Any risk", of: (row) => [row.risk], order: "risks" },
    { name: "Tag", all: "Any tag", of: (row) => row.tags },
    { name: "Failed check", all: "Any check", of: (row) => row.failed },
    { name: "Decided", all: "Decided or not", of: (row) => [row.decision ?? "undecided"] },
  ].map((menu) => ({ ...menu, select: h("select", { ariaLabel: menu.name, onchange: () => onChange() }) }));
  const text = h("input.search", { type: "search", placeholder: "Search text", ariaLabel: "Search", ...shortcut("/") });
  const warning = h("p.notice.warning.search-warning", { role: "status" });
  const narrowed = h(".narrowed");
  let [found, wanted, wantedLabel, typing] = [null, null, "", 0];

  text.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(async () => {
      const asked = text.value;
      const ids = asked.trim() ? new Set(await source.search(asked.trim().toLowerCase())) : null;
      if (asked !== text.value) return;
      found = ids;
      onChange();
    }, TYPING_PAUSE_MS);
  };

  function offer(overview) {
    for (const { select, all, of, order, word = String } of menus) {
      // Keep the current choice even when no case has it, or a decision would silently widen the set.
      const counts = new Map(select.value ? [[select.value, 0]] : []);
      for (const row of overview.rows)
        for (const value of of(row)) counts.set(value, (counts.get(value) ?? 0) + 1);
      const values = order ? overview[order].filter((value) => counts.has(value)) : [...counts.keys()].sort();
      setOptions(select, [["", all], ...values.map((v) => [v, `${word(v)} (${figure(counts.get(v))})`])]);
    }
  }

  /** Clears every filter, then shows only these ids, if any are given. */
  function reset(ids = null, label = "") {
    for (const control of [text, ...menus.map((menu) => menu.select)]) control.value = "";
    [found, wanted, wantedLabel] = [null, ids && new Set(ids), label || "the chosen cases"];
    const widen = () => {
      wanted = null;
      fill(narrowed);
      onChange();
    };
    fill(
      narrowed,
      ids && [h("span", "Only: ", h("b", wantedLabel)), button("Show all cases", widen)],
    );
  }

  function apply(rows) {
    fill(warning, found && source.searchWarning);
    const chosen = menus.map(({ select, of }) => [select.value, of]).filter(([value]) => value);
    const sets = [found, wanted].filter(Boolean);
    return rows.filter(
      (row) => sets.every((ids) => ids.has(row.id)) && chosen.every(([v, of]) => of(row).includes(v)),
    );
  }

  /** The filters in words. Empty if there is none. */
  function describe() {
    const chosen = menus
      .filter(({ select }) => select.value)
      .map(({ name, select, word = String }) => `${name.toLowerCase()}: ${word(select.value)}`);
    const searched = found && `text: ${text.value.trim()}`;
    return [wanted && wantedLabel, ...chosen, searched].filter(Boolean).join(" and ");
  }

  const element = h(
    "",
    h(
      ".filters",
      menus.map((menu) => menu.select),
      text,
    ),
    narrowed,
    warning,
  );
  return { element, offer, reset, apply, describe };
}

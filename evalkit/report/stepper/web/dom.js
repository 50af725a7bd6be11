// Builds elements. A string always becomes a text node, so a model's text can never be markup.

/** `h("td.fail.wide", {title}, ...children)`. Classes get the prefix `eks-`; empty children are dropped. */
function h(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name || "div");
  for (const css of classes.filter(Boolean)) element.classList.add(`eks-${css}`);
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key in element) element[key] = value;
      else element.setAttribute(key, value);
    }
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function button(label, onclick, css = "", more = {}) {
  return h(`button.${css}`, { type: "button", onclick, ...more }, label);
}

/** Each cell knows its column's name, which a phone shows in place of the table's head. */
function tableOf(css, columns, rows) {
  for (const row of rows) [...row.cells].forEach((cell, n) => (cell.dataset.column = columns[n]));
  return h(
    `table.${css}`,
    h(
      "thead",
      h(
        "tr",
        columns.map((name) => h("th", name)),
      ),
    ),
    h("tbody", rows),
  );
}

/** Gives a select these [value, label] options, and keeps its choice if that is still among them. */
function setOptions(select, options) {
  const [chosen, offered] = [select.value, JSON.stringify(options)];
  // Redrawing the options would close the menu while the user has it open.
  if (select.offered === offered) return;
  select.offered = offered;
  fill(
    select,
    options.map(([value, label]) => h("option", { value }, label)),
  );
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

function dot(movement) {
  return h("span.dot", { style: `background: var(--ek-${movement})` });
}

function statusPill(status, label = status) {
  return h("span.status", { style: `background: var(--ek-${status})` }, label);
}

function spaced(name) {
  return name.replaceAll("_", " ");
}

function figure(count) {
  return count.toLocaleString("en-US");
}

function counted(count, noun) {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

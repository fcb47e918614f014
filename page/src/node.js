// The pane of the chosen node: its source, its history, and the reasons for its latest change.

import { MODEL, run, timeOf, track } from "page/data.js";
import { byId, choice, make, reveal, setText, whenChanged } from "page/dom.js";
import { reasonsFor } from "page/reasons.js";
import { follow, reading, state, update } from "page/state.js";

/** The history lists this many changes around the cursor. */
const HISTORY = 200;

const nodes = () => run.casts[state.who.cast].nodes;
const statuses = () => track(state.who, nodes()[state.node].status);
const latestChange = () => (state.node < 0 ? -1 : statuses().indexAt(state.row));

/**
 * @param {number} node
 * @param {string} status
 */
const wordFor = (node, status) =>
  nodes()[node].nature === "transition" && status === "success" ? "taken" : status;

/** @param {number} node */
function labelOf(node) {
  const { name, kind, detail } = nodes()[node];
  return [name && `${name}:`, kind, detail].filter(Boolean).join(" ");
}

function listHistory() {
  const [{ rows, values }, now] = [statuses(), latestChange()];
  const first = Math.max(now - HISTORY / 2, 0);
  const items = rows.slice(first, first + HISTORY).map((row, at) => {
    const name = run.statuses[values[first + at]];
    const item = choice(() => update({ row }), `t = ${timeOf(row)}: ${wordFor(state.node, name)}`);
    item.classList.toggle("now", first + at === now);
    item.dataset.status = name;
    return item;
  });
  const hadFocus = byId("node-history").contains(document.activeElement);
  byId("node-history").replaceChildren(...items);
  reveal(byId("node-history"), items[now - first]);
  if (hadFocus) items[now - first].querySelector("button")?.focus({ preventScroll: true });
}

/**
 * Such as "until temp > 21 is 1, where temp = 21.03".
 * @param {import("page/reasons.js").Read} read
 * @param {number} row The row of the change.
 */
function sentence({ setting, parts, row: readRow }, row) {
  const [whole, ...others] = parts.map(({ text, value }) => {
    const { shown: spelt, full } = reading(state.who, value, row);
    const shown = make("span", "value", spelt);
    shown.title = full;
    return { text: make("code", "", text), shown };
  });
  const where = others.flatMap(({ text, shown }, at) => [
    at ? ", " : ", where ",
    text,
    " = ",
    shown,
  ]);
  const when = readRow === row ? "" : ` (read at t = ${timeOf(readRow)})`;
  return make("p", "", setting && `${setting}: `, whole.text, " is ", whole.shown, ...where, when);
}

/**
 * The formulas of the signals that a condition names.
 * @param {import("page/reasons.js").Read} read
 */
function formulas({ parts }) {
  return parts.flatMap(({ text }) => {
    const all = [state.who, MODEL].flatMap(({ cast }) => run.casts[cast].values);
    const named = all.find(({ name }) => name === text);
    if (named?.section !== "signal") return [];
    const lines = named.source.split("\n");
    return [make("pre", "formula", [`${text}:`, ...lines].join(lines.length > 1 ? "\n  " : " "))];
  });
}

function explain() {
  const [row, code] = [statuses().rows[latestChange()], statuses().values[latestChange()]];
  const word = wordFor(state.node, run.statuses[code]);
  setText(byId("why-heading"), `Why ${word} at t = ${timeOf(row)}`);
  const isUnused = code === 0 && row === 0;
  const reasons = isUnused ? [] : reasonsFor(state.who, state.node, row);
  const items = reasons.map(({ node, status, reads }) => {
    const item = choice(() => update({ node, row }), `${labelOf(node)} — ${wordFor(node, status)}`);
    item.dataset.status = status;
    item.append(...reads.flatMap((read) => [sentence(read, row), ...formulas(read)]));
    return item;
  });
  const none = isUnused ? "It has not been reached yet." : "No condition had a part.";
  byId("why").replaceChildren(...(items.length ? items : [make("li", "", none)]));
}

function describe() {
  byId("node").hidden = state.node < 0;
  if (state.node < 0) return;
  setText(byId("node-label"), labelOf(state.node));
  setText(byId("node-place"), nodes()[state.node].place);
  setText(byId("node-source"), nodes()[state.node].source);
  listHistory();
  explain();
}

export function start() {
  byId("node-close").onclick = () => update({ node: -1 });

  follow(whenChanged(() => [state.who, state.node, state.isInFull, latestChange()], describe));
}

// The pane of the chosen node: its source, its history, and the reasons for its latest change.

import { run, statusesOf, timeOf, track } from "page/data.js";
import { byId, choice, make, onKeys, reveal, setText, whenChanged } from "page/dom.js";
import { reasonsFor } from "page/reasons.js";
import { cast, follow, reading, state, update } from "page/state.js";

/** @typedef {{row: number, status: string, earlierEnd: string | null}} Change */

/** The history lists this many changes around the cursor. */
const HISTORY = 200;

/** The changes of the chosen node. @type {Change[]} */
let changes = [];

function findChanges() {
  changes = [];
  if (state.node < 0) return;
  const { rows, values } = track(state.who, cast().nodes[state.node].status);
  rows.forEach((row, at) => {
    const change = { row, ...statusesOf(values[at]) };
    // The tick after a restart is no news.
    if (change.earlierEnd || change.status !== changes.at(-1)?.status) changes.push(change);
  });
}

const latestChange = () => changes.findLastIndex(({ row }) => row <= state.row);

/**
 * @param {number} node
 * @param {{status: string, earlierEnd: string | null}} statuses
 */
function wordFor(node, { status, earlierEnd }) {
  if (cast().nodes[node].nature === "transition" && status === "success") return "taken";
  return earlierEnd ? `${earlierEnd}, then ${status}` : status;
}

/** @param {number} node */
function labelOf(node) {
  const { name, kind, detail } = cast().nodes[node];
  return [name && `${name}:`, kind, detail].filter(Boolean).join(" ");
}

function listHistory() {
  const now = latestChange();
  const first = Math.max(now - HISTORY / 2, 0);
  const end = Math.min(first + HISTORY, changes.length);
  /** @type {(at: number, text: string) => HTMLElement} */
  const itemFor = (at, text) => choice(() => update({ row: changes[at].row }), text);
  const items = changes.slice(first, end).map((change, at) => {
    const item = itemFor(first + at, `t = ${timeOf(change.row)}: ${wordFor(state.node, change)}`);
    item.classList.toggle("now", first + at === now);
    item.dataset.status = change.earlierEnd ?? change.status;
    return item;
  });
  const list = byId("node-history");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...items);
  if (first > 0) list.prepend(itemFor(first - 1, `… ${first} earlier`));
  if (end < changes.length) list.append(itemFor(end, `… ${changes.length - end} later`));
  reveal(list, items[now - first]);
  if (hadFocus) items[now - first].querySelector("button")?.focus({ preventScroll: true });
}

/**
 * Such as "until temp > 21 is 1, where temp = 21.03".
 * @param {import("page/reasons.js").Read} read
 * @param {number} row The row on which its values were kept.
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
  return parts.flatMap(({ text, formula }) => {
    if (formula === null) return [];
    const lines = formula.split("\n");
    return [make("pre", "formula", [`${text}:`, ...lines].join(lines.length > 1 ? "\n  " : " "))];
  });
}

/** A node is idle from the tick after its halt, for the same reasons. */
function changeToExplain() {
  const now = latestChange();
  const followsHalt = changes[now].status === "idle" && changes[now - 1]?.status === "halted";
  return changes[followsHalt ? now - 1 : now];
}

function explain() {
  const change = changeToExplain();
  const heading = `Why ${wordFor(state.node, change)} at t = ${timeOf(change.row)}`;
  setText(byId("why-heading"), heading);
  const isUnused = change.status === "idle" && change.row === 0;
  const reasons = isUnused ? [] : reasonsFor(state.who, state.node, change.row);
  const items = reasons.map((reason) => {
    const { node, row, reads } = reason;
    const when = row === change.row ? "" : ` at t = ${timeOf(row)}`;
    const text = `${labelOf(node)} — ${wordFor(node, reason)}${when}`;
    const item = choice(() => update({ node, row }), text);
    item.dataset.status = reason.earlierEnd ?? reason.status;
    item.append(...reads.flatMap((read) => [sentence(read, row), ...formulas(read)]));
    return item;
  });
  const none = isUnused ? "It has not been reached yet." : "No condition had a part.";
  const hadFocus = byId("why").contains(document.activeElement);
  byId("why").replaceChildren(...(items.length ? items : [make("li", "", none)]));
  if (hadFocus) byId("node-facts").focus();
}

function describe() {
  byId("node").hidden = state.node < 0;
  if (state.node < 0) return;
  const { place, source } = cast().nodes[state.node];
  setText(byId("node-label"), labelOf(state.node));
  setText(byId("node-place"), place);
  setText(byId("node-source"), source);
  listHistory();
  explain();
}

/** The focus goes back to the node in the tree. */
function close() {
  const chosen = document.querySelectorAll('[role="treeitem"][aria-selected="true"]');
  update({ node: -1 });
  for (const item of chosen) /** @type {HTMLElement} */ (item).focus();
}

export function start() {
  byId("node-close").onclick = close;
  byId("node").onkeydown = (event) => onKeys(event, { Escape: close });
  follow(whenChanged(() => [run, state.who, state.node], findChanges));
  const inputs = () => [run.serial, state.who, state.node, state.isInFull];
  follow(whenChanged(() => [...inputs(), changes.length, latestChange()], describe));
}

// The drawing of the tree, coloured by the time cursor.

import { fillBar, performByKey } from "page/bench/actions.js";
import { editChoice } from "page/bench/inspector.js";
import { boxOf, giveRole, knob, markChosen, markProblems, partsOf } from "page/bench/marks.js";
import { bench, choose, redraw } from "page/bench/model.js";
import * as drag from "page/bench/tree-drag.js";
import { mainActions, otherActions } from "page/bench/tree-edits.js";
import { run, statusAt } from "page/data.js";
import { byId, onKeys, setText, whenChanged } from "page/dom.js";
import { Stage } from "page/stage.js";
import { cast, follow, state } from "page/state.js";

/** @typedef {import("page/bench/server.js").Item} Item */

const box = byId("drawing");
const stage = new Stage(byId("tree-pane"), box);
const find = /** @type {HTMLInputElement} */ (byId("find"));
const outline = /** @type {HTMLInputElement} */ (byId("outline"));

/** @type {Map<string, SVGElement[]>} */
let parts = new Map();
/** The items that `parts` were drawn for. @type {Item[]} */
let items = [];
/** The node of the run that the choice was last turned into. */
let chosenNode = -1;

/** @param {Item | undefined} item */
const partOf = (item) => item && parts.get(item.mark)?.[0];
/** @param {Item} item */
const parentOf = ({ parent }) => (parent === null ? undefined : items[parent]);
/** @type {(item: Item | undefined) => SVGElement | undefined} A folded node stands for all below it. */
const nearestPart = (item) => item && (partOf(item) ?? nearestPart(parentOf(item)));

/** @param {Element | null} element */
function itemAt(element) {
  const mark = box.contains(element) && element?.closest("[data-mark]")?.getAttribute("data-mark");
  return mark ? items.find((item) => item.mark === mark.replace(/ (state|wire)/g, "")) : undefined;
}

/** Whether the run is that of the tree which is drawn. */
const isRunCurrent = () =>
  bench.about?.revision === bench.revision && cast().nodes.length === items.length;

function draw() {
  const { svg, items: drawn } = bench.drawn.tree;
  const hadFocus = box.contains(document.activeElement);
  const anchor = bench.choice?.item ?? drawn[0];
  const before = partOf(items.find(({ key }) => key === anchor?.key));
  items = drawn;
  byId("no-tree").hidden = svg !== null;
  byId("tree-pane").classList.toggle("blank", svg === null);
  if (svg === null) stage.clear();
  parts = svg === null ? new Map() : partsOf(stage.show(svg));
  for (const item of items) {
    const part = partOf(item);
    if (!part) continue;
    giveRole(part, "treeitem", item.label);
    part.ariaLevel = String(item.depth + 1);
    if (item.isFolded === null) continue;
    part.ariaExpanded = String(!item.isFolded);
    const { x, y, width, height } = boxOf(part);
    part.append(knob("folder", x + width / 2, y + height, item.isFolded ? "+" : "−"));
  }
  const root = partOf(items[0]);
  const after = partOf(anchor);
  if (root) stage.keepInPlace(boxOf(root), before && after && [boxOf(before), boxOf(after)]);
  showChoice(hadFocus);
}

function showChoice(takesFocus = box.contains(document.activeElement)) {
  const part = partOf(bench.choice?.item);
  markChosen(items.map(partOf), part);
  if (part) stage.reveal(part);
  if (takesFocus) (part ?? partOf(items[0]) ?? byId("tree-tools").querySelector("button"))?.focus();
}

/** The pane of reasons and the outline go by the run's nodes. Either side may have changed. */
function agreeOnNode() {
  if (state.node !== chosenNode) {
    chosenNode = state.node;
    if (isRunCurrent()) show(items[state.node]);
  }
  const { item } = bench.choice ?? {};
  chosenNode = state.node = item && isRunCurrent() ? items.indexOf(item) : -1;
}

/** A new run numbers its nodes anew. */
export function forgetNode() {
  chosenNode = state.node = -1;
}

function light() {
  const nodes = isRunCurrent() ? cast().nodes : [];
  const firstCard = partOf(items[0]);
  items.forEach(({ mark, isTransition }, at) => {
    if (!parts.has(mark)) return;
    const status = nodes[at] ? statusAt(state.who, nodes[at], state.row) : "idle";
    for (const own of [mark, `${mark} state`, `${mark} wire`]) {
      for (const part of parts.get(own) ?? []) {
        if (part.dataset.status === status) continue;
        part.dataset.status = status;
        // A lit wire goes on top of those that share its way.
        if (own.endsWith("wire") && !isTransition && status !== "idle") firstCard?.before(part);
      }
    }
  });
}

/**
 * Chooses a node, and unfolds what hides it.
 * @param {Item | undefined} item
 */
export function show(item) {
  for (let above = item && parentOf(item); above; above = parentOf(above))
    if (above.isFolded) bench.folds[above.key] = false;
  const chosen = choose(item ? { address: item.address, item } : null);
  return item && !partOf(item) ? redraw() : chosen;
}

/** @param {Item} item */
function fold(item) {
  if (item.isFolded === null) return;
  bench.folds[item.key] = !item.isFolded;
  bench.choice = { address: item.address, item };
  redraw();
}

/** Unfolds all below a node. @param {Item} item */
function unfoldAll(item) {
  for (const { key } of items) if (`${key}/`.startsWith(`${item.key}/`)) bench.folds[key] = false;
  redraw();
}

function matches() {
  const text = find.value.trim().toLowerCase();
  return text ? items.filter(({ label }) => label.toLowerCase().includes(text)) : [];
}

function markMatches() {
  const found = matches();
  const lit = new Set(found.map(nearestPart));
  for (const part of items.map(partOf)) part?.classList.toggle("found", lit.has(part));
  const at = found.findIndex((item) => item === bench.choice?.item);
  const count = at < 0 ? String(found.length) : `${at + 1}/${found.length}`;
  setText(byId("found"), find.value.trim() ? count : "");
}

/** @param {1 | -1} way */
function findNext(way) {
  const found = matches();
  const at = found.findIndex((item) => item === bench.choice?.item);
  if (found.length) show(found.at(at < 0 ? 0 : (at + way) % found.length));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const item = itemAt(/** @type {Element} */ (event.target));
  if (!item) return;
  if (item !== bench.choice?.item && event.key !== "Tab" && event.key !== "Shift") show(item);
  performByKey(event, [...mainActions(), ...otherActions()]);
  const level = items.filter((other) => other.depth === item.depth && partOf(other));
  /** @param {Item | undefined} other */
  const goTo = (other) => () => other && show(other);
  const first = items.find((other) => parentOf(other) === item && !other.isTransition);
  onKeys(event, {
    ArrowUp: goTo(parentOf(item)),
    ArrowDown: goTo(first),
    ArrowLeft: goTo(level[level.indexOf(item) - 1]),
    ArrowRight: goTo(level[level.indexOf(item) + 1]),
    Enter: () => editChoice(),
    f: () => fold(item),
    "*": () => unfoldAll(item),
    "/": () => find.focus(),
  });
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  const element = /** @type {Element} */ (target);
  const item = itemAt(element);
  if (item && element.closest(".folder")) return fold(item);
  show(item);
  partOf(item)?.focus();
}

export const focusChoice = () => showChoice(true);

export function start() {
  drag.start(box, itemAt);
  box.addEventListener("click", onClick);
  box.addEventListener("keydown", onKey);
  box.ondblclick = () => editChoice();
  find.oninput = markMatches;
  find.onkeydown = (event) =>
    onKeys(event, { Enter: () => findNext(event.shiftKey ? -1 : 1), ArrowDown: focusChoice });
  outline.onchange = () => byId("tree-pane").classList.toggle("outlined", outline.checked);

  follow(whenChanged(() => [bench.drawn], draw));
  follow(agreeOnNode);
  follow(whenChanged(() => [bench.choice?.item], showChoice));
  follow(whenChanged(() => [items, bench.choice], markMatches));
  follow(
    whenChanged(
      () => [items, bench.choice],
      () => fillBar(byId("tree-tools"), mainActions()),
    ),
  );
  follow(
    whenChanged(
      () => [items, bench.document, bench.obstacle],
      () => markProblems(stage, items, nearestPart),
    ),
  );
  follow(whenChanged(() => [items, run, state.row, state.who], light));
}
